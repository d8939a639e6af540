//! Reading files within a size limit, however their text was saved.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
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

/// Opens a file that was found by its name, not given by the user. Nobody is going to write to a
/// pipe that happens to have that name, so waiting for one would never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
        _ => Err(io::Error::other("it is a pipe or a device, not a regular file")),
    }
}

/// As [`read_text`], for a file that must be a [regular one](open_regular).
pub fn read_found_text(path: &Path) -> io::Result<String> {
    read_limited(open_regular(path)?, TEXT_LIMIT).map(|bytes| decode(&bytes))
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

/// Names what a mail, a web page or a word processor left in a line that could not be parsed.
pub fn pasting_damage(line: &str) -> Option<String> {
    if line.starts_with("```") {
        return Some("the line is a Markdown fence; remove it".into());
    }
    line.chars().zip(1..).find_map(|(character, column)| {
        let (what, remedy) = match character {
            '\u{a0}' | '\u{202f}' | '\u{2000}'..='\u{200a}' => {
                ("a non-breaking or other special space", "type a plain one")
            }
            '\u{200b}'..='\u{200f}' | '\u{feff}' | '\u{ad}' => {
                ("an invisible character", "remove it")
            }
            '\u{2018}'..='\u{201f}' => ("a typographic quote", "type a plain one"),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "type a plain one"),
            _ => return None,
        };
        Some(format!("column {column} holds {what} (U+{:04X}); {remedy}", u32::from(character)))
    })
}

/// The line of a TOML error, and its message with any [`pasting_damage`] in that line.
pub fn explain_toml_error(text: &str, error: &toml::de::Error) -> (usize, String) {
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    match text.lines().nth(line - 1).and_then(pasting_damage) {
        Some(damage) => (line, format!("{}: {damage}", error.message())),
        None => (line, error.message().into()),
    }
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
