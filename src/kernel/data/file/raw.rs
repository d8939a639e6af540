//! Refuses a file that is plainly not raw bytes. Any bytes make numbers, so nothing else would.

use std::path::Path;

use starpu_machine::files::{self, has_extension};

use crate::kernel::data::element::Element;

/// Archives and containers that people keep arrays in.
const UNSUPPORTED_EXTENSIONS: [&str; 9] =
    ["npz", "gz", "zip", "xlsx", "xls", "ods", "mat", "h5", "parquet"];
/// This much of a file is looked at to tell whether it is text.
const SAMPLE_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum RawError {
    #[error(
        "it holds text, and its name says raw bytes; name it .csv or .txt, or .bin if it is raw"
    )]
    IsText,
    #[error(
        "that format is not read; save one array as .npy or .csv, or name it .bin if it is raw"
    )]
    UnsupportedFormat,
    #[error(
        "its {bytes} raw bytes do not make whole elements of {element}; \
         name it .csv or .npy if it is one"
    )]
    PartialElement { bytes: usize, element: Element },
}

pub fn check(path: &Path, bytes: &[u8], element: Element) -> Result<(), RawError> {
    // A kernel that takes single bytes may well be meant to work on text or on an archive.
    if element.scalar.bytes() > 1 {
        let is_named_raw = has_extension(path, "bin") || has_extension(path, "raw");
        if !is_named_raw && looks_like_written_numbers(bytes) {
            return Err(RawError::IsText);
        }
        if UNSUPPORTED_EXTENSIONS.iter().any(|extension| has_extension(path, extension)) {
            return Err(RawError::UnsupportedFormat);
        }
    }
    if !bytes.len().is_multiple_of(element.bytes()) {
        return Err(RawError::PartialElement { bytes: bytes.len(), element });
    }
    Ok(())
}

fn looks_like_written_numbers(bytes: &[u8]) -> bool {
    let text = files::decode(&bytes[..bytes.len().min(SAMPLE_BYTES)]);
    text.trim().contains([' ', '\t', '\n', ',', ';'])
        && text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
}
