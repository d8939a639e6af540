//! The kinds of bug, as flags, manifests and reports name them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Registration;

/// Those that other modules ask for by name are listed here. A checker may have one of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// Of several findings, those of a low rank are told first. Causes come before their effects.
    pub rank: u8,
    /// Its name in flags, manifests and JSON.
    pub word: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
}

impl Kind {
    pub const UNINITIALISED: Self = Self::new(10, "uninitialised", "uninitialised value");
    pub const UNSIGNED_WRAP: Self = Self::new(18, "unsigned-wrap", "unsigned wrap");
    pub const WRONG_STRIDE: Self = Self::new(20, "wrong-stride", "wrong stride");
    pub const MISSING_GUARD: Self = Self::new(30, "missing-guard", "missing guard");
    pub const WRONG_COUNT: Self = Self::new(35, "wrong-count", "wrong count");
    pub const OFF_BY_ONE: Self = Self::new(40, "off-by-one", "off by one");
    pub const OUT_OF_BOUNDS: Self = Self::new(50, "out-of-bounds", "out of bounds");
    pub const MISALIGNED: Self = Self::new(60, "misaligned", "misaligned access");
    pub const IGNORED_OFFSET: Self = Self::new(70, "ignored-offset", "ignored offset");
    pub const NARROW_INDEX: Self = Self::new(75, "narrow-index", "narrow index");
    pub const DIVERGENT_BARRIER: Self = Self::new(80, "divergent-barrier", "divergent barrier");
    pub const RACE: Self = Self::new(90, "race", "data race");
    pub const CRASH: Self = Self::new(100, "crash", "crash");

    /// The kinds that take several runs to show, or a device, and so have no checker.
    const OF_PROBES: [Self; 7] = [
        Self::WRONG_COUNT,
        Self::NARROW_INDEX,
        Self::WRONG_STRIDE,
        Self::MISSING_GUARD,
        Self::OFF_BY_ONE,
        Self::IGNORED_OFFSET,
        Self::CRASH,
    ];

    pub const fn new(rank: u8, word: &'static str, title: &'static str) -> Self {
        Self { rank, word, title }
    }

    fn words() -> Vec<&'static str> {
        Self::value_variants().iter().map(|kind| kind.word).collect()
    }
}

impl ValueEnum for Kind {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
            let checked = inventory::iter::<Registration>().map(|registered| registered.kind);
            BTreeSet::from_iter(checked.chain(Kind::OF_PROBES)).into_iter().collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let american = (*self == Self::UNINITIALISED).then_some("uninitialized");
        Some(PossibleValue::new(self.word).aliases(american))
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.title)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word)
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        let unknown =
            |_| de::Error::custom(format!("`{word}` is none of {}", Self::words().join(", ")));
        Self::from_str(&word, false).map_err(unknown)
    }
}

impl schemars::JsonSchema for Kind {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "SuspicionKind".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "description": "A kind of bug.", "type": "string", "enum": Self::words() })
    }
}
