//! The options that a program is built with.
//!
//! Drivers split options at blanks and agree on no quoting. So a word with a blank in it is quoted
//! here as for a shell, and reaches the compiler by another way.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Default)]
pub struct BuildOptions {
    /// Each like `NAME` or `NAME=VALUE`. Of several for one name, the last counts.
    pub definitions: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    /// The version of OpenCL C that `-cl-std` asks for, like `CL2.0`.
    pub standard: Option<String>,
    /// Whether a number like `0.5` is a `float`.
    pub has_single_constants: bool,
    /// All but the folders, and the definitions that have a blank.
    pub for_driver: String,
}

impl BuildOptions {
    pub fn parse(text: &str) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\S)+"#).expect("a valid pattern")
        });
        let unquoted = |word: &str| match shlex::split(word).as_deref() {
            Some([only]) if has_blank(only) => only.clone(),
            _ => word.to_owned(),
        };
        let mut words = WORD.find_iter(text).map(|word| unquoted(word.as_str()));
        let (mut options, mut for_driver) = (Self::default(), Vec::new());
        while let Some(word) = words.next() {
            let Some((flag @ ("-D" | "-I"), joined)) = word.split_at_checked(2) else {
                options.has_single_constants |= word == "-cl-single-precision-constant";
                options.standard =
                    word.strip_prefix("-cl-std=").map(Into::into).or(options.standard);
                for_driver.push(word);
                continue;
            };
            let value =
                if joined.is_empty() { words.next().unwrap_or_default() } else { joined.into() };
            if flag == "-I" {
                options.include_folders.push(value.trim_matches('"').into());
                continue;
            } else if !has_blank(&value) {
                for_driver.push(format!("-D{value}"));
            }
            options.definitions.retain(|earlier| parts(earlier).0 != parts(&value).0);
            options.definitions.push(value);
        }
        Self { for_driver: for_driver.join(" "), ..options }
    }

    /// The option that defines a macro, which is given like `NAME=VALUE`.
    pub fn defining(definition: &str) -> String {
        let option = format!("-D{}", definition.replace(['\n', '\r'], " "));
        match shlex::try_quote(&option) {
            Ok(quoted) if has_blank(&option) => quoted.into(),
            _ => option,
        }
    }

    pub fn value_of(&self, name: &str) -> Option<&str> {
        let mut defined = self.definitions.iter().map(|definition| parts(definition));
        defined.find_map(|(own, value)| (own == name).then_some(value))
    }

    /// The definitions that have a blank, as lines to put before the code.
    pub fn lines(&self) -> String {
        let line = |definition: &String| {
            let (name, value) = parts(definition);
            let bare = name.split('(').next().unwrap_or(name);
            format!("#undef {bare}\n#define {name} {value}\n")
        };
        self.definitions.iter().filter(|definition| has_blank(definition)).map(line).collect()
    }
}

fn has_blank(text: &str) -> bool {
    text.contains(char::is_whitespace)
}

/// The name and the value.
fn parts(definition: &str) -> (&str, &str) {
    definition.split_once('=').unwrap_or((definition, "1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_with_blanks_are_unquoted_and_kept_from_the_driver() {
        let blank = BuildOptions::defining("S=\"it's so\"");
        let text = format!("-w -D C='a' -DT=\"long long\" -I 'my headers' {blank} -DU='a b' -DU=c");
        let options = BuildOptions::parse(&text);
        assert_eq!(options.for_driver, "-w -DC='a' -DU=c");
        assert_eq!(options.include_folders, [PathBuf::from("my headers")]);
        assert_eq!(
            options.lines(),
            "#undef T\n#define T long long\n#undef S\n#define S \"it's so\"\n"
        );
        assert_eq!(options.value_of("U"), Some("c"));
    }
}
