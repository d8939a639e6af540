//! The jobs that start a load and ask how it is going. The helper stays free to answer, whatever
//! the card does, and the load ends with the helper.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::results::{Ending, Results};
use super::shared::Shared;
use super::stages;
use crate::api::DeviceAddress;
use crate::helper::{Job, State};

#[derive(Serialize, Deserialize)]
pub struct StartLoad {
    pub device: DeviceAddress,
    pub duration: Duration,
}

impl Job for StartLoad {
    type Error = std::io::Error;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> std::io::Result<()> {
        let shared = state.get::<Option<Arc<Shared>>>().insert(Arc::new(Shared::new())).clone();
        std::thread::Builder::new().spawn(move || {
            let load = AssertUnwindSafe(|| stages::run(self.device, self.duration, &shared));
            match catch_unwind(load) {
                Ok(result) => shared.end(result.err().unwrap_or(Ending::Finished)),
                // The command then tells of a crash, and quotes the message.
                Err(_) => std::process::abort(),
            }
        })?;
        Ok(())
    }
}

/// A load rests unless it gets this job every few seconds.
#[derive(Serialize, Deserialize)]
pub struct PollLoad;

impl Job for PollLoad {
    type Error = Infallible;
    type Event = ();
    type Output = Results;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Results, Infallible> {
        Ok(state
            .get::<Option<Arc<Shared>>>()
            .as_ref()
            .map(|shared| shared.poll())
            .unwrap_or_default())
    }
}
