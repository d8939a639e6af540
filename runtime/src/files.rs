//! Reading what people saved, within a size limit, and writing without leaving half a file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bytesize::ByteSize;

/// The largest kernel, manifest, config or sampling file that is read.
pub const TEXT_LIMIT: u64 = 16 << 20;

/// Reads all of `source`, unless it holds more than `limit` bytes.
pub fn read_limited(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

/// Reads a whole file, unless it holds more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit { Err(too_large(limit)) } else { read_limited(file, limit) }
}

fn too_large(limit: u64) -> io::Error {
    let message = format!("it is larger than the limit of {}", ByteSize(limit));
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// Reads a text file with [`decode`].
pub fn read_text(path: &Path) -> io::Result<String> {
    read_bytes(path, TEXT_LIMIT).map(|bytes| decode(&bytes))
}

/// UTF-8, or what a byte order mark says, with `\n` line ends. Stray bytes, such as Latin-1 in a
/// comment, become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Whether `path` ends in `.extension`, in any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Names a path that a walk through folders could not read, and the cause.
pub fn unwalkable(error: &walkdir::Error) -> String {
    match error.path().zip(error.io_error()) {
        Some((path, cause)) => format!("cannot read {}: {cause}", path.display()),
        None => error.to_string(),
    }
}

/// Replaces the file at `path` in one step. A device or pipe, such as `/dev/stdout`, is written
/// in place, and a symbolic link is followed.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let permissions = old.map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
    let mut file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(path.parent().unwrap_or(&path))
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
            kind => kind.into(),
        })?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}a\r\né".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["a\né".as_bytes(), "\u{feff}a\r\né".as_bytes(), "a\ré".as_bytes(), &utf16]
        {
            assert_eq!(decode(saved), "a\né");
        }
    }

    #[test]
    fn an_endless_source_is_refused() {
        let error = read_bytes(Path::new("/dev/zero"), 1000).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::FileTooLarge);
    }
}
