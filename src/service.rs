//! The jobs that a helper process accepts.

use starpu_machine::api;
use starpu_machine::bus;
use starpu_machine::helper::{self, Handler};

use crate::{doctor, kernel};

/// The whole life of a helper. It returns only if its parent is gone, or never was one.
pub fn serve() -> std::io::Result<()> {
    helper::serve(&[
        Handler::of::<api::List>(),
        Handler::of::<bus::Open>(),
        Handler::of::<bus::Measure>(),
        Handler::of::<bus::TimeLaunch>(),
        Handler::of::<bus::UploadTogether>(),
        Handler::of::<bus::CopyOnHost>(),
        Handler::of::<kernel::Build>(),
        Handler::of::<kernel::Prepare>(),
        Handler::of::<kernel::Upload>(),
        Handler::of::<kernel::Run>(),
        Handler::of::<kernel::Download>(),
        Handler::of::<kernel::Finish>(),
        Handler::of::<doctor::Probe>(),
    ])
}
