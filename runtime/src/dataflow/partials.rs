//! The partial results of reductions. Each worker adds to one of its own, wherever it computes, and
//! whoever uses the data next in another way folds them all into it, on the host.

use std::mem;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::access::{Access, Mode};
use super::coherence::take_on_host;
use super::failures::{Failure, check_inputs, note_outputs};
use super::rect::Rect;
use super::rect_map::RectMap;
use super::reduction::Operator;
use super::storage::Storage;
use crate::error::Error;
use crate::panics::catch_panic;

#[derive(Default)]
pub(super) struct Partials {
    /// Whether there are any, so that tasks on other data take no lock.
    any: AtomicBool,
    by_piece: Mutex<Option<Box<RectMap<OfPiece>>>>,
}

#[derive(Clone)]
struct OfPiece {
    operator: Operator,
    partials: Vec<(Contributor, Arc<Storage>)>,
}

/// Tasks of one contributor run one after another, and so can share a partial result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Contributor {
    pub worker: usize,
    pub memory_node: Option<usize>,
    /// Whether a task must have ended before the next one's data is taken.
    pub takes_turns: bool,
}

/// The accesses of a task that have been replaced by partial results, with their indexes.
#[derive(Default)]
pub(crate) struct Totals(Vec<(usize, Access)>);

impl Partials {
    pub fn any(&self) -> bool {
        self.any.load(Ordering::Acquire)
    }
}

impl Totals {
    /// Replaces each access of a reduction by one to the contributor's partial result.
    pub fn set_aside(&mut self, accesses: &mut [Access], by: Contributor) -> Result<(), Error> {
        for (index, access) in accesses.iter_mut().enumerate() {
            if let Mode::Reduce(operator) = &access.mode
                && !access.rect.is_empty()
            {
                let partial = whole(partial_for(access, operator, by)?);
                self.0.push((index, mem::replace(access, partial)));
            }
        }
        Ok(())
    }

    pub fn put_back(self, accesses: &mut [Access]) {
        self.0.into_iter().for_each(|(index, total)| accesses[index] = total);
    }
}

fn whole(storage: Arc<Storage>) -> Access {
    Access { rect: storage.whole.clone(), storage, mode: Mode::ReadWrite }
}

fn partial_for(
    total: &Access,
    operator: &Operator,
    by: Contributor,
) -> Result<Arc<Storage>, Error> {
    let Partials { any, by_piece } = &total.storage.partials;
    let mut by_piece = by_piece.lock();
    let by_piece = by_piece.get_or_insert_default();
    any.store(true, Ordering::Release);
    if by_piece.exactly(&total.rect).is_none() {
        by_piece.set(&total.rect, OfPiece { operator: operator.clone(), partials: Vec::new() });
    }
    let partials = &mut by_piece.exactly_mut(&total.rect).expect("it was just set").value.partials;
    let is_usable = |(owner, partial): &&(Contributor, Arc<Storage>)| {
        *owner == by && !(by.takes_turns && Arc::strong_count(partial) > 1)
    };
    if let Some((_, partial)) = partials.iter().find(is_usable) {
        return Ok(partial.clone());
    }
    let mut partial = operator.identities(total.rect.shape())?;
    partial.expected_stride = total.storage.stride;
    let partial = Arc::new(partial);
    partials.push((by, partial.clone()));
    Ok(partial)
}

/// Ends the reductions that these accesses meet and do not continue. Their turn must have come.
/// Returns the bytes moved. A fold that fails marks its piece, as a task's failure does.
pub(crate) fn fold_partials(accesses: &[Access]) -> usize {
    let mut bytes_moved = 0;
    for access in accesses.iter().filter(|access| access.storage.partials.any()) {
        let Partials { any, by_piece } = &access.storage.partials;
        // The lock also holds back those who use other elements of a piece that is being folded.
        let mut by_piece = by_piece.lock();
        let by_piece = by_piece.get_or_insert_default();
        let is_continued = |rect: &Rect, piece: &OfPiece| matches!(&access.mode, Mode::Reduce(own) if *own == piece.operator && *rect == access.rect);
        let met = by_piece.overlapping(&access.rect);
        let ended = met.filter(|cell| !is_continued(&cell.rect, &cell.value));
        for (rect, piece) in
            Vec::from_iter(ended.map(|cell| (cell.rect.clone(), cell.value.clone())))
        {
            by_piece.remove(&rect);
            let is_overwritten = !access.reads() && access.rect.contains(&rect);
            let total = [Access { storage: access.storage.clone(), rect, mode: Mode::ReadWrite }];
            if !is_overwritten {
                match fold(&total[0], piece) {
                    Ok(bytes) => bytes_moved += bytes,
                    Err(error) => {
                        // A task's own failure is the better cause.
                        let failure = check_inputs(&total).err();
                        note_outputs(&total, Some(&failure.unwrap_or_else(|| Failure::new(error))));
                    }
                }
            }
        }
        any.store(!by_piece.is_empty(), Ordering::Release);
    }
    bytes_moved
}

fn fold(total: &Access, OfPiece { operator, partials }: OfPiece) -> Result<usize, Error> {
    let mut bytes_moved = take_on_host(slice::from_ref(total))?;
    for (_, partial) in partials {
        let partial = whole(partial);
        bytes_moved += take_on_host(slice::from_ref(&partial))?;
        catch_panic(|| {
            // SAFETY: the reduction's type is that of its data and of its partial results. Its
            // tasks have ended, and every later user of the piece waits for the caller's lock.
            unsafe { operator.fold(total, &partial) };
            Ok(())
        })?;
    }
    Ok(bytes_moved)
}
