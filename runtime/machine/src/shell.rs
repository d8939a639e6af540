//! Quoting for the commands that we suggest, which people will paste into a shell.

use std::ffi::OsStr;

/// Writes `word` as one word of any POSIX shell, in printable characters on one line.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    if let Some(text) = word.to_str()
        && !text.contains(char::is_control)
        && let Ok(quoted) = shlex::try_quote(text)
    {
        return quoted.into();
    }
    // POSIX quotes have no escapes, so `printf` has to make the bytes that cannot be shown.
    let escaped: String = word.as_encoded_bytes().iter().copied().map(escape_for_printf).collect();
    format!("\"$(printf '{escaped}')\"")
}

fn escape_for_printf(byte: u8) -> String {
    if byte.is_ascii_alphanumeric() || matches!(byte, b'/' | b'.' | b'_') {
        char::from(byte).into()
    } else {
        format!("\\{byte:03o}")
    }
}

/// Returns a command that makes `line` the only line of a file that belongs to root.
pub fn write_as_root(line: &str, file: impl AsRef<OsStr>) -> String {
    // Some shells' `echo` obeys backslashes.
    let print = if line.contains('\\') { "printf '%s\\n'" } else { "echo" };
    format!("{print} {} | sudo tee {}", quote(line), quote(file))
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_shell_reads_back_the_same_bytes() {
        for word in [&b"/a b/$(x)`y`'\"!*"[..], b"tab\there\nline 7%d\\", b"caf\xe9", b"", b"~"] {
            let quoted = quote(OsStr::from_bytes(word));
            assert!(!quoted.contains(char::is_control), "{quoted:?}");
            let script = format!("printf %s {quoted}");
            let shell = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(shell.stdout, word, "{quoted}");
        }
    }
}
