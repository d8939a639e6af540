//! Running a few things at once, each on a thread of its own.

use std::panic::resume_unwind;

/// Runs `work` on every item at once, and returns the results in the order of the items.
pub fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (results, ()) = side_by_side_with(items, work, || ());
    results
}

/// Does what [`side_by_side`] does while this thread runs `meanwhile`, and returns that result too.
/// A panic in any thread continues in this one.
pub fn side_by_side_with<T: Send, R: Send, M>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
    meanwhile: impl FnOnce() -> M,
) -> (Vec<R>, M) {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> =
            items.into_iter().map(|item| scope.spawn(move || work(item))).collect();
        let meanwhile_result = meanwhile();
        let results = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect();
        (results, meanwhile_result)
    })
}
