//! The messages between a parent and its helper.
//!
//! The parent sends a job's name followed by the job. The helper answers with any number of events
//! and then a result. Each message is encoded with postcard, and sent after its length.

use serde::{Deserialize, Serialize};

use super::job::Job;

/// The first and only argument that makes the binary a helper.
pub const HELPER_ARGUMENT: &str = "--opencl-helper";

/// Sent in place of a job's name, this has the helper end as any program does.
pub(super) const EXIT: &str = "exit";

/// The length of a message, as it is sent ahead of the message.
pub(super) type Header = [u8; HEADER_BYTES];
pub(super) const HEADER_BYTES: usize = size_of::<u64>();

#[derive(Serialize, Deserialize)]
pub(super) enum Reply<Event, Output> {
    Event(Event),
    Done(Output),
    /// The job returned an error with this text.
    Failed(String),
}

/// Both ends are the same binary, so a type's name is enough to tell which job is meant.
pub(super) fn job_name<J: Job>() -> &'static str {
    std::any::type_name::<J>()
}

/// Encodes a message behind its header.
pub(super) fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame =
        postcard::to_extend(message, vec![0; HEADER_BYTES]).expect("messages are plain data");
    let length = (frame.len() - HEADER_BYTES) as u64;
    frame[..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    frame
}

pub(super) fn message_length(header: Header) -> usize {
    u64::from_le_bytes(header) as usize
}
