//! Feeds libFuzzer's inputs to the parser that the variable `PARSER` names.

#![no_main]

use std::sync::LazyLock;

use starpu::fuzz::{Parser, parser};

static PARSER: LazyLock<Parser> =
    LazyLock::new(|| parser(&std::env::var("PARSER").expect("PARSER is not set")));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    PARSER(input);
});
