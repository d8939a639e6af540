//! Words for commands that people will paste into a shell.

use std::ffi::OsStr;

/// `word` as one word of any POSIX shell, in printable characters on one line.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let printable = word.to_str().filter(|text| !text.contains(char::is_control));
    if let Some(quoted) = printable.and_then(|text| shlex::try_quote(text).ok()) {
        return quoted.into();
    }
    let spell = |&byte: &u8| match byte {
        b'/' | b'.' | b'_' => char::from(byte).into(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"$(printf '{}')\"", word.as_encoded_bytes().iter().map(spell).collect::<String>())
}

/// A command that makes `line` the only line of a file that belongs to root.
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
