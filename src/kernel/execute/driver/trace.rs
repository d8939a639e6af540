//! Writes a launch's runs as events in Chrome's trace format, which Perfetto opens.

use serde_json::json;

const KERNEL_TRACK: u32 = 1;
const TRANSFER_TRACK: u32 = 2;

/// One run of a kernel. Its times are counted from the opening of the device.
pub struct TracedRun<'a> {
    pub device: &'a str,
    pub kernel: &'a str,
    pub start_us: f64,
    pub length_us: f64,
    /// Only the first run of a launch has an upload before it.
    pub upload: Option<TracedUpload>,
}

pub struct TracedUpload {
    pub bytes: usize,
    pub length_us: f64,
}

impl TracedRun<'_> {
    pub fn events(&self) -> Vec<String> {
        let mut events = Vec::new();
        if let Some(upload) = &self.upload {
            events.push(track_name(KERNEL_TRACK, self.device));
            events.push(track_name(TRANSFER_TRACK, &format!("{} transfers", self.device)));
            let start_us = self.start_us - upload.length_us;
            events.push(self.slice(TRANSFER_TRACK, start_us, upload.length_us));
        }
        events.push(self.slice(KERNEL_TRACK, self.start_us, self.length_us));
        events
    }

    fn slice(&self, track: u32, start_us: f64, length_us: f64) -> String {
        let bytes_moved = self.upload.as_ref().map_or(0, |upload| upload.bytes);
        let event = json!({
            "ph": "X", "name": self.kernel, "pid": std::process::id(), "tid": track,
            "ts": start_us, "dur": length_us,
            "args": { "delay_us": 0.0, "bytes_moved": bytes_moved },
        });
        event.to_string()
    }
}

fn track_name(track: u32, name: &str) -> String {
    let event = json!({
        "ph": "M", "name": "thread_name", "pid": std::process::id(), "tid": track,
        "args": { "name": name },
    });
    event.to_string()
}
