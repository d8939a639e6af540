//! Hands what one case of a manifest leaves behind to the later cases that take it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::kernel::check::Output;
use crate::kernel::data::{Fill, Values};
use crate::kernel::spec::{Case, refers_to};
use crate::outputs::FileId;

/// What the cases so far have left, on one device.
pub struct Handover<'a> {
    cases: &'a [Case],
    /// The cases that have passed, by their indexes.
    passed: HashMap<usize, Passed<'a>>,
}

struct Passed<'a> {
    /// Those of its outputs that are wanted.
    outputs: HashMap<&'a str, Values>,
    /// Whether guesses went into them.
    is_guess: bool,
}

pub enum Missing {
    /// The case with this name did not pass, so the one that needs it is skipped.
    Failed(String),
    NoSuchOutput {
        case: String,
        argument: String,
    },
}

impl<'a> Handover<'a> {
    pub fn new(cases: &'a [Case]) -> Self {
        Self { cases, passed: HashMap::new() }
    }

    /// The arguments of a case that later ones take.
    pub fn wanted_of(&self, index: usize) -> Vec<&'a str> {
        let name = self.cases[index].name.as_ref();
        let wanted = |fill: &'a Fill| match fill {
            Fill::Earlier { case, argument } if Some(case) == name => Some(argument.as_str()),
            _ => None,
        };
        self.cases[index + 1..].iter().flat_map(Case::fills).filter_map(wanted).collect()
    }

    pub fn note_pass(&mut self, index: usize, outputs: &[Output], is_guess: bool) {
        let values = |name: &'a str| {
            let output =
                outputs.iter().find(|output| refers_to(name, output.index, &output.name))?;
            let data = Arc::new(output.data[..output.used_bytes].to_vec());
            Some((name, Values { element: output.element, data }))
        };
        let outputs = self.wanted_of(index).into_iter().filter_map(values).collect();
        self.passed.insert(index, Passed { outputs, is_guess });
    }

    /// Puts earlier outputs into a case, which is the one with this index or a variant of it.
    pub fn supply(&self, index: usize, case: &mut Case) -> Result<(), Missing> {
        for spec in &mut case.arguments {
            let expected = spec.expect.as_mut().map(|expect| (&mut expect.fill, false));
            for (fill, is_input) in
                spec.fill.as_mut().map(|fill| (fill, true)).into_iter().chain(expected)
            {
                let Fill::Earlier { case, argument } = &*fill else { continue };
                let giver =
                    self.cases[..index].iter().position(|other| other.name.as_ref() == Some(case));
                let passed = giver.and_then(|giver| self.passed.get(&giver));
                let passed = passed.ok_or_else(|| Missing::Failed(case.clone()))?;
                if is_input && passed.is_guess {
                    spec.is_fill_guess = true;
                    spec.is_count_guess |= spec.extent.is_none() && spec.extent_formula.is_none();
                }
                let values = passed.outputs.get(argument.as_str());
                let missing =
                    || Missing::NoSuchOutput { case: case.clone(), argument: argument.clone() };
                *fill = Fill::Given(values.ok_or_else(missing)?.clone());
            }
        }
        Ok(())
    }

    /// The earlier case that should have saved a file that this one reads, and did not pass. Such a
    /// file is stale, or wrong.
    pub fn failed_saver(&self, index: usize) -> Option<String> {
        let files = self.cases[index].fills().filter_map(|fill| match fill {
            Fill::File(path) => FileId::of(path),
            _ => None,
        });
        let saver_of = |file: FileId| {
            self.cases[..index].iter().rposition(|other| {
                other.arguments.iter().any(|spec| {
                    spec.save.as_ref().and_then(|path| FileId::of(path)).as_ref() == Some(&file)
                })
            })
        };
        let failed = files.filter_map(saver_of).find(|saver| !self.passed.contains_key(saver))?;
        Some(self.cases[failed].name.clone().unwrap_or(format!("case {}", failed + 1)))
    }
}
