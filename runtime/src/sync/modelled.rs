//! loom's locks, with the part of parking_lot's interface that this crate uses.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(crate) use loom::thread_local;

/// Tries every order of the threads' steps in which they are interrupted at most this often.
pub(crate) fn check_model(interruptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound = Some(interruptions);
    checker.max_branches = 10_000;
    checker.check(model);
}

/// A model has no time, and one look stands for any number.
pub(crate) fn poll(_: Duration, _: Duration, is_done: impl Fn() -> bool) {
    is_done();
}

#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

pub(crate) struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    held: Option<loom::sync::MutexGuard<'a, T>>,
}

#[derive(Default)]
pub(crate) struct Condvar(loom::sync::Condvar);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard { mutex: self, held: Some(self.0.lock().unwrap()) }
    }
}

impl<T> MutexGuard<'_, T> {
    pub fn unlocked(guard: &mut Self, work: impl FnOnce()) {
        guard.held = None;
        work();
        *guard = guard.mutex.lock();
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().unwrap()
    }
}

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, condition: impl Fn(&mut T) -> bool) {
        while condition(guard) {
            guard.held = guard.held.take().map(|held| self.0.wait(held).unwrap());
        }
    }

    /// It never times out, so that a lost signal shows as a deadlock.
    pub fn wait_while_for<T>(
        &self,
        guard: &mut MutexGuard<T>,
        condition: impl Fn(&mut T) -> bool,
        _: Duration,
    ) {
        self.wait_while(guard, condition);
    }
}
