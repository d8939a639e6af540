//! The jobs that a helper process accepts.

use starpu_machine::api;
use starpu_machine::bus;
use starpu_machine::helper::{self, Handler};

use crate::{doctor, kernel};

/// The whole life of a helper. It returns only if its parent is gone, or never was one.
pub fn serve() -> std::io::Result<()> {
    let mut handlers = vec![
        Handler::of::<api::List>(),
        Handler::of::<kernel::Build>(),
        Handler::of::<kernel::Prepare>(),
        Handler::of::<kernel::Upload>(),
        Handler::of::<kernel::Run>(),
        Handler::of::<kernel::Download>(),
        Handler::of::<kernel::Finish>(),
        Handler::of::<doctor::Probe>(),
    ];
    handlers.extend(bus::job_handlers());
    helper::serve(&handlers)
}
