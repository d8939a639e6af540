//! The half of a back end that moves bytes.

use std::any::Any;
use std::error::Error;

use super::{DeviceGone, HugePages, PinnedMemory};

/// An open device, as far as measuring needs one.
///
/// Every copy returns only when its bytes have arrived, because the caller times the call. For the
/// same reason a copy does nothing else: the caller fills the buffers and checks the data. Copies
/// begin at the start of each device buffer.
pub trait Transfers: Any + Send + Sync {
    /// Allocates memory on the device.
    fn allocate(&self, bytes: usize) -> Result<DeviceBuffer, DeviceError>;

    /// Pins host memory for this device. A back end that can pin memory in place uses `spare`, if
    /// that is large enough, which saves touching new pages.
    fn pin(
        &self,
        bytes: usize,
        spare: Option<HugePages>,
    ) -> Result<Box<dyn PinnedMemory>, DeviceError>;

    fn upload(&self, host: &[u8], to: &DeviceBuffer) -> Result<(), DeviceError>;

    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError>;

    /// Uploads while another thread is in [`Self::download_concurrently`]. The defaults suit a back
    /// end whose uploads and downloads never wait for each other.
    fn upload_concurrently(&self, host: &[u8], to: &DeviceBuffer) -> Result<(), DeviceError> {
        self.upload(host, to)
    }

    /// The first call is never timed, so it may set up a second queue.
    fn download_concurrently(
        &self,
        from: &DeviceBuffer,
        host: &mut [u8],
    ) -> Result<(), DeviceError> {
        self.download(from, host)
    }

    /// Copies between two buffers of this device.
    fn copy_within(
        &self,
        from: &DeviceBuffer,
        to: &DeviceBuffer,
        bytes: usize,
    ) -> Result<(), DeviceError>;

    /// Prepares for copies to another device of the same driver, and says which way they will take.
    /// An API that has no such copy keeps this default and the next.
    fn connect_to_peer(&self, _peer: &dyn Transfers) -> Result<PeerPath, DeviceError> {
        Err(DeviceError::NoPeerCopy)
    }

    fn copy_to_peer(
        &self,
        _from: &DeviceBuffer,
        _peer: &dyn Transfers,
        _to: &DeviceBuffer,
        _bytes: usize,
    ) -> Result<(), DeviceError> {
        Err(DeviceError::NoPeerCopy)
    }

    /// Makes the start of a buffer readable by the host, in the API's cheapest way, and then gives
    /// it back to the device.
    fn map(&self, _buffer: &DeviceBuffer, _bytes: usize) -> Result<(), DeviceError> {
        Err(DeviceError::NoMapping)
    }

    /// Compiles or loads the kernel of [`Self::launch_empty`] ahead of its first launch.
    fn prepare_launch(&self) -> Result<(), DeviceError>;

    /// Launches a kernel that does nothing, and waits for its end.
    fn launch_empty(&self) -> Result<(), DeviceError>;
}

/// Memory on a device. Only the back end that allocated it knows the type inside.
pub struct DeviceBuffer(Box<dyn Any + Send + Sync>);

impl DeviceBuffer {
    pub fn new(buffer: impl Any + Send + Sync) -> Self {
        Self(Box::new(buffer))
    }

    /// The value that was given to [`Self::new`].
    pub fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("a buffer is used only with the back end that allocated it")
    }
}

/// The way that a copy between two devices took.
#[derive(
    Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum PeerPath {
    Direct,
    /// The driver staged the bytes in the host's memory.
    ThroughHost,
}

/// Why a device could not be opened, or could not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    #[error(transparent)]
    Gone(#[from] DeviceGone),
    /// The back end's own error, which names the call that failed.
    #[error(transparent)]
    Driver(Box<dyn Error + Send + Sync>),
    /// It allows one context at a time, and there is one already.
    #[error("it is in use: it allows one process at a time, and {0}")]
    Taken(Box<dyn Error + Send + Sync>),
    #[error("its memory is full: {0}")]
    NoMemory(Box<dyn Error + Send + Sync>),
    /// It has refused a context for want of something, which may be memory that others hold.
    #[error("no context could be opened: {0}")]
    NoResources(Box<dyn Error + Send + Sync>),
    #[error("its API has no copy between devices")]
    NoPeerCopy,
    #[error("its API cannot map a device's memory")]
    NoMapping,
    #[error("its compute mode is \"prohibited\"")]
    Prohibited,
}

impl DeviceError {
    pub fn driver(error: impl Error + Send + Sync + 'static) -> Self {
        Self::Driver(Box::new(error))
    }
}
