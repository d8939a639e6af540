//! Reductions, which let many tasks add to the same data at once.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::access::Access;
use super::rows::{Rows, RowsMut};
use super::storage::{Shape, Storage};
use crate::error::Error;
use crate::panics::drop_quietly;

/// How tasks' contributions to some data are combined, element by element.
///
/// Only tasks that were given clones of one `Reduction` run side by side, so make it once.
///
/// ```
/// use starpu_runtime::{Codelet, Reduction, Runtime, Settings};
///
/// let runtime = Runtime::start(&Settings::default().opencl_workers(0).cuda_devices(0))?;
/// let add_up = Codelet::new("add up").cpu(|task| {
///     task.write::<u64>(1)?[0] += task.read::<u64>(0)?.iter().sum::<u64>();
///     Ok(())
/// });
/// let (sum, total) = (Reduction::new(0u64, |a, b| a + b), runtime.variable(0));
/// for piece in runtime.vector(&[2u64; 100]).split(10) {
///     runtime.task(&add_up).read(&piece).reduce(&total, &sum).submit()?;
/// }
/// assert_eq!(total.gather()?, [200]);
/// # Ok::<(), starpu_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Reduction<T> {
    pub(crate) operator: Operator,
    element: PhantomData<T>,
}

/// A reduction of any type.
#[derive(Clone)]
pub(crate) struct Operator(Arc<Held>);

/// It is empty only while it is dropped.
struct Held(Option<Box<dyn Combine>>);

trait Combine: Send + Sync {
    fn identities(&self, shape: Shape) -> Result<Storage, Error>;

    /// # Safety
    /// As for [`Operator::fold`].
    unsafe fn fold(&self, total: &Access, partial: &Access);
}

struct Typed<T, F> {
    identity: T,
    combine: F,
}

impl<T: Pod + Send + Sync> Reduction<T> {
    /// `combine` must give the same in any order and grouping, and `identity` must change nothing,
    /// as 0 does in a sum. It runs on the host, and cannot use the runtime.
    pub fn new(identity: T, combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Self {
        let operator = Operator(Arc::new(Held(Some(Box::new(Typed { identity, combine })))));
        Self { operator, element: PhantomData }
    }
}

impl<T> fmt::Debug for Reduction<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reduction").finish_non_exhaustive()
    }
}

impl Operator {
    /// Makes a partial result that nothing has been added to, with no gaps between its rows.
    pub(super) fn identities(&self, (rows, columns): (usize, usize)) -> Result<Storage, Error> {
        self.combine().identities(Shape { rows, columns, stride: columns })
    }

    /// # Safety
    /// Both must hold the reduction's type on the host, in one shape, and nobody else may use
    /// either.
    pub(super) unsafe fn fold(&self, total: &Access, partial: &Access) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.combine().fold(total, partial) }
    }

    fn combine(&self) -> &dyn Combine {
        self.0.0.as_deref().expect("the reduction is alive")
    }
}

impl PartialEq for Operator {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The destructor of the user's closure may panic, and a worker may be the one to run it.
impl Drop for Held {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}

impl<T: Pod + Send + Sync, F: Fn(T, T) -> T + Send + Sync> Combine for Typed<T, F> {
    fn identities(&self, shape: Shape) -> Result<Storage, Error> {
        Storage::copy_of(&vec![self.identity; shape.span()], shape)
    }

    unsafe fn fold(&self, total: &Access, partial: &Access) {
        // SAFETY: the caller promises that both hold `T`, and that nobody else uses them.
        let (mut total, partial) = unsafe { (RowsMut::<T>::of(total), Rows::<T>::of(partial)) };
        for (total, &part) in total.iter_mut().flatten().zip(partial.iter().flatten()) {
            *total = (self.combine)(*total, part);
        }
    }
}
