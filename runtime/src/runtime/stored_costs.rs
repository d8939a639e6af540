//! Loads the costs of codelets when a runtime starts under `dmda`, and stores them when it stops.

use starpu_machine::sampling::{Cost, CostFile};
use starpu_machine::settings::{Environment, Settings};

use crate::scheduler::{Dispatcher, Models};

pub(super) struct StoredCosts {
    file: CostFile,
    /// Why the file could not be read, or cannot be written.
    pub notes: Vec<String>,
}

impl StoredCosts {
    pub fn load(settings: &Settings) -> (Self, Vec<Cost>) {
        // Settings that were made in code have no variables, and the file belongs in the user's
        // home.
        let file = CostFile::find(&Settings {
            environment: Environment::of_process(),
            ..settings.clone()
        });
        let loaded = file.load();
        let problems = loaded.as_ref().err().map(ToString::to_string).into_iter();
        let notes =
            problems.chain(file.check_writable().err().map(|error| error.to_string())).collect();
        (Self { file, notes }, loaded.unwrap_or_default())
    }

    /// Costs only save trials, so a failure to store them fails no program. The next start names
    /// it.
    pub fn store(&self, dispatcher: &Dispatcher) {
        if let Some(lessons) =
            dispatcher.with_models(Models::lessons).filter(|lessons| !lessons.is_empty())
        {
            _ = self.file.change(|costs| lessons.apply_to(costs));
        }
    }
}
