//! Editing a person's text file, so that what was not edited keeps its bytes.

use std::collections::{HashMap, VecDeque};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// A byte that is not UTF-8, such as Latin-1 in a comment, stands in the text as this private-use
/// code point plus its value.
const FIRST_STRAY_BYTE: u32 = 0x10_FF00;

/// A file's text, with what is needed to save it the way it was saved before.
pub struct EditedText {
    byte_order_mark: Vec<u8>,
    encoding: &'static Encoding,
    lines: Vec<Line>,
}

struct Line {
    text: String,
    /// The characters that end the line. The last line of a file may have none.
    end: Option<&'static str>,
}

impl EditedText {
    pub fn new(bytes: &[u8]) -> Self {
        let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (byte_order_mark, body) = bytes.split_at(mark_length);
        let text = if encoding == UTF_8 {
            decode_keeping_stray_bytes(body)
        } else {
            let (text, _had_errors) = encoding.decode_without_bom_handling(body);
            text.into()
        };
        Self { byte_order_mark: byte_order_mark.into(), encoding, lines: split_lines(&text) }
    }

    /// Returns the text to edit, in which every line ends with `\n`.
    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
    }

    /// Returns the bytes to save for the edited text, in the file's encoding and with its line
    /// ends.
    pub fn encode(&self, edited: &str) -> Vec<u8> {
        let text = self.restore_line_ends(edited);
        let body = if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            encode_restoring_stray_bytes(&text)
        };
        [self.byte_order_mark.as_slice(), &body].concat()
    }

    /// An unchanged line keeps the end that it had, and a new line takes the end of the one before.
    fn restore_line_ends(&self, edited: &str) -> String {
        let mut old_ends: HashMap<&str, VecDeque<Option<&str>>> = HashMap::new();
        for line in &self.lines {
            old_ends.entry(&line.text).or_default().push_back(line.end);
        }
        let mut current_end = self.lines.iter().find_map(|line| line.end).unwrap_or("\n");
        let mut text = String::new();
        let mut lines = edited.lines().peekable();
        while let Some(line) = lines.next() {
            text += line;
            if let Some(old_end) = old_ends.get_mut(line).and_then(VecDeque::pop_front) {
                // A last line that had no end gets one only if another line now follows it.
                if old_end.is_none() && lines.peek().is_none() {
                    break;
                }
                current_end = old_end.unwrap_or(current_end);
            }
            text += current_end;
        }
        text
    }
}

fn decode_keeping_stray_bytes(bytes: &[u8]) -> String {
    let stand_in = |&byte: &u8| char::from_u32(FIRST_STRAY_BYTE + u32::from(byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

fn encode_restoring_stray_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        match u32::from(character).checked_sub(FIRST_STRAY_BYTE) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

fn split_lines(mut text: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        let end = ["\r\n", "\r", "\n"].into_iter().find(|end| rest.starts_with(end));
        lines.push(Line { text: line.into(), end });
        text = &rest[end.map_or(0, str::len)..];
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
