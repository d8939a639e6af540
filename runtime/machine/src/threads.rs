//! Running a few things at once.

/// Runs `work` on every item at once, and `meanwhile` on this thread.
pub fn side_by_side_with<T: Send, R: Send, M>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
    meanwhile: impl FnOnce() -> M,
) -> (Vec<R>, M) {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> =
            items.into_iter().map(|item| scope.spawn(move || work(item))).collect();
        let other = meanwhile();
        let results = threads.into_iter().map(|thread| thread.join());
        (
            results.map(|r| r.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect(),
            other,
        )
    })
}

/// Runs `work` on every item at once.
pub fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    side_by_side_with(items, work, || ()).0
}
