//! Editing a person's text file, so that what was not edited keeps its bytes.

use std::collections::{HashMap, VecDeque};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// A byte that is not UTF-8, such as Latin-1 in a comment, stands in the text as this private-use
/// code point plus its value.
const STRAY_BYTES: u32 = 0x10_FF00;

/// A file's text, with what is needed to save it the way it was saved before.
pub struct EditedText {
    byte_order_mark: Vec<u8>,
    encoding: &'static Encoding,
    /// Each line without its end, and that end.
    lines: Vec<(String, &'static str)>,
}

impl EditedText {
    pub fn new(bytes: &[u8]) -> Self {
        let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (byte_order_mark, body) = bytes.split_at(mark_length);
        let text = if encoding == UTF_8 {
            decode_keeping_stray_bytes(body)
        } else {
            encoding.decode_without_bom_handling(body).0.into()
        };
        Self { byte_order_mark: byte_order_mark.into(), encoding, lines: split_lines(&text) }
    }

    /// The text to edit, with `\n` line ends.
    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|(line, _)| [line, "\n"]).collect()
    }

    /// The file's new bytes. An unchanged line keeps its own end, and a new line takes the end of
    /// the line before it.
    pub fn encode(&self, edited: &str) -> Vec<u8> {
        let mut old_ends: HashMap<&str, VecDeque<&str>> = HashMap::new();
        for (line, end) in &self.lines {
            old_ends.entry(line).or_default().push_back(end);
        }
        let mut usual_end =
            self.lines.iter().map(|&(_, end)| end).find(|end| !end.is_empty()).unwrap_or("\n");
        let mut text = String::new();
        let mut lines = edited.lines().peekable();
        while let Some(line) = lines.next() {
            text += line;
            match old_ends.get_mut(line).and_then(VecDeque::pop_front) {
                Some("") if lines.peek().is_none() => break,
                Some("") | None => {}
                Some(end) => usual_end = end,
            }
            text += usual_end;
        }

        let mut bytes = self.byte_order_mark.clone();
        if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            for character in text.chars() {
                match u32::from(character).checked_sub(STRAY_BYTES) {
                    Some(byte) => bytes.push(byte as u8),
                    None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
                }
            }
        }
        bytes
    }
}

fn decode_keeping_stray_bytes(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        let stray_bytes = chunk.invalid().iter();
        text.extend(stray_bytes.filter_map(|&byte| char::from_u32(STRAY_BYTES + u32::from(byte))));
    }
    text
}

fn split_lines(mut text: &str) -> Vec<(String, &'static str)> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        let end = ["\r\n", "\r", "\n"].into_iter().find(|end| rest.starts_with(end)).unwrap_or("");
        lines.push((line.into(), end));
        text = &rest[end.len()..];
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_not_edited_keeps_every_byte() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for saved in [&b"# gr\xf6\xdfe\r\na\n\nb\rb\r\nc"[..], b"\xef\xbb\xbfa\n", b"", &utf16] {
            let file = EditedText::new(saved);
            assert_eq!(file.encode(&file.text()), saved);
        }
    }

    #[test]
    fn new_lines_end_as_their_neighbours_do() {
        let file = EditedText::new(b"a = 1 # \xe9\r\nb");
        let edited = file.text().replace('1', "2") + "c\n";
        assert_eq!(file.encode(&edited), b"a = 2 # \xe9\r\nb\r\nc\r\n");
    }
}
