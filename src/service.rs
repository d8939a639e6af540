//! The jobs that a helper process accepts.

use starpu_machine::api;
use starpu_machine::burn_in;
use starpu_machine::bus;
use starpu_machine::health;
use starpu_machine::helper::{self, Handler};

use crate::{doctor, kernel};

/// Does the parent's jobs for the rest of this process's life. It returns only if the parent has
/// gone, or if the process was not started as a helper.
pub fn serve() -> std::io::Result<()> {
    let mut handlers = vec![
        Handler::of::<api::List>(),
        Handler::of::<health::ReadHealth>(),
        Handler::of::<kernel::Build>(),
        Handler::of::<kernel::BuildAhead>(),
        Handler::of::<kernel::PlaceFields>(),
        Handler::of::<kernel::AskMacros>(),
        Handler::of::<kernel::Prepare>(),
        Handler::of::<kernel::Upload>(),
        Handler::of::<kernel::Run>(),
        Handler::of::<kernel::Reupload>(),
        Handler::of::<kernel::Download>(),
        Handler::of::<kernel::Finish>(),
        Handler::of::<burn_in::StartLoad>(),
        Handler::of::<burn_in::PollLoad>(),
        Handler::of::<doctor::Probe>(),
        Handler::of::<doctor::FindRefusal>(),
    ];
    handlers.extend(bus::job_handlers());
    helper::serve(&handlers)
}
