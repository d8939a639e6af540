//! Chooses a task's windows: the bytes of each storage that its buffer on a device covers.

use std::ops::Range;

use super::access::Access;
use super::device::OpenDevice;

/// Tells whether the device has room for these accesses once everything else has been evicted.
pub(crate) fn fits_on_device(accesses: &[Access], device: &OpenDevice) -> bool {
    choose_windows(accesses, device).is_some()
}

/// Returns a window for each access, or `None` if the data does not fit on the device. Accesses to
/// the same storage get the same window.
///
/// Windows cover their whole storages if that fits, so that tasks on other pieces can use the same
/// buffers. Otherwise they cover only what this task touches.
pub(super) fn choose_windows(
    accesses: &[Access],
    device: &OpenDevice,
) -> Option<Vec<Range<usize>>> {
    let whole: Vec<_> = accesses.iter().map(|access| 0..access.storage.bytes()).collect();
    if fit(&whole, accesses, device) {
        return Some(whole);
    }
    let touched: Vec<_> = accesses.iter().map(|access| touched_window(access, accesses)).collect();
    fit(&touched, accesses, device).then_some(touched)
}

/// Returns the first access before the one at `index` that uses the same storage, and so the same
/// buffer.
pub(super) fn earlier_use_of_storage(accesses: &[Access], index: usize) -> Option<usize> {
    accesses[..index].iter().position(|earlier| earlier.shares_storage_with(&accesses[index]))
}

/// Returns the smallest window that holds all of a task's accesses to the storage of `access`.
fn touched_window(access: &Access, all: &[Access]) -> Range<usize> {
    let Range { mut start, mut end } = access.span();
    for other in all.iter().filter(|other| other.shares_storage_with(access)) {
        let span = other.span();
        start = start.min(span.start);
        end = end.max(span.end);
    }
    // In a matrix the window starts at a whole row, or a piece's rows would wrap around in a
    // rectangular copy.
    let pitch = access.region().pitch;
    let has_several_rows = access.storage.bytes() > pitch;
    if has_several_rows {
        start -= start % pitch.max(1);
    }
    // OpenCL has no empty buffers.
    start..end.max(start + 1)
}

fn fit(windows: &[Range<usize>], accesses: &[Access], device: &OpenDevice) -> bool {
    if windows.iter().any(|window| window.len() as u64 > device.max_buffer_bytes) {
        return false;
    }
    if device.zero_copy {
        return true;
    }
    let distinct =
        (0..accesses.len()).filter(|&index| earlier_use_of_storage(accesses, index).is_none());
    distinct.map(|index| windows[index].len()).sum::<usize>() <= device.budget_bytes
}
