//! Reads and writes buffers as files. A file's name decides its format: NumPy's `.npy` (`npy`),
//! `.csv`, `.tsv` or `.txt` (`text`), or else the bytes themselves (`raw`).

pub mod npy;
mod raw;
mod records;
mod shape;
pub mod text;

use std::io;
use std::path::Path;

use starpu_machine::files::{self, has_extension};

use super::MAX_BUFFER_BYTES;
use super::element::Element;

const MAX_TEXT_BYTES: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum DataFileError {
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Npy(#[from] npy::NpyError),
    #[error(transparent)]
    Text(#[from] text::TextError),
    #[error(transparent)]
    Raw(#[from] raw::RawError),
}

fn is_text(path: &Path) -> bool {
    ["csv", "tsv", "txt"].iter().any(|extension| has_extension(path, extension))
}

/// Whatever was left out of the file is described in `notes`.
pub fn load(
    path: &Path,
    element: Element,
    notes: &mut Vec<String>,
) -> Result<Vec<u8>, DataFileError> {
    if is_text(path) {
        let content = files::decode(&files::read_bytes(path, MAX_TEXT_BYTES)?);
        let parsed = text::parse(&content, has_extension(path, "tsv"), element)?;
        notes.extend(parsed.notes.iter().map(|note| format!("{}: {note}", path.display())));
        return Ok(parsed.data);
    }
    let bytes = files::read_bytes(path, MAX_BUFFER_BYTES)?;
    if has_extension(path, "npy") || bytes.starts_with(npy::MAGIC) {
        let mut left_out = Vec::new();
        let data = npy::parse(bytes, element, &mut left_out)?;
        notes.extend(left_out.iter().map(|note| format!("{}: {note}", path.display())));
        return Ok(data);
    }
    raw::check(path, &bytes, element)?;
    Ok(bytes)
}

pub fn save(path: &Path, element: Element, data: &[u8]) -> io::Result<()> {
    files::replace_with(path, |file| {
        if is_text(path) {
            let separator = if has_extension(path, "csv") { "," } else { "\t" };
            text::write(file, separator, element, data)
        } else if has_extension(path, "npy") {
            npy::write(file, element, data)
        } else {
            file.write_all(data)
        }
    })
}
