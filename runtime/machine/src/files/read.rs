//! Reading files within a size limit, however their text was saved.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use bytesize::ByteSize;

/// The size in bytes of the largest kernel, manifest, config or sampling file that is read.
pub const TEXT_LIMIT: u64 = 16 << 20;

/// Reads all of `source`, unless it holds more than `limit` bytes.
pub fn read_limited(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

/// Reads a whole file, unless it holds more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large(limit));
    }
    // A pipe or a device has no length, so the limit still has to be kept while reading.
    read_limited(file, limit)
}

/// Reads and [decodes](decode) a text file that the user named, which may be a pipe.
pub fn read_text(path: &Path) -> io::Result<String> {
    read_bytes(path, TEXT_LIMIT).map(|bytes| decode(&bytes))
}

/// Reads and [decodes](decode) a text file that we found by its name, which must be a
/// [regular file](open_regular).
pub fn read_found_text(path: &Path) -> io::Result<String> {
    read_limited(open_regular(path)?, TEXT_LIMIT).map(|bytes| decode(&bytes))
}

/// Opens a file that we found by its name, and refuses anything but a regular file. Nobody is going
/// to write to a pipe that happens to have that name, so waiting for one would never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let kind = file.metadata()?.file_type();
    if kind.is_file() {
        Ok(file)
    } else if kind.is_dir() {
        Err(io::Error::from_raw_os_error(libc::EISDIR))
    } else {
        Err(not_a_regular_file())
    }
}

/// Decodes UTF-8, or what a byte order mark announces, and ends every line with `\n`. Stray bytes,
/// such as Latin-1 in a comment, become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

/// Tells whether `path` ends in `.extension`, in any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

pub(super) fn not_a_regular_file() -> io::Error {
    io::Error::other("it is a pipe or a device, not a regular file")
}

fn too_large(limit: u64) -> io::Error {
    let message = format!("it is larger than the limit of {}", ByteSize(limit));
    io::Error::new(io::ErrorKind::FileTooLarge, message)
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
