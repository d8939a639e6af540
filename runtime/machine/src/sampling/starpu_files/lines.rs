//! The syntax that StarPU's plain text files share.

/// The lines that hold data, without their `#` comments and the spaces around them.
pub(super) fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .filter(|line| !line.is_empty())
}
