//! Has the thread that made a node be the one to free it, as a rule. A worker that frees another
//! thread's memory takes that thread's allocator lock, and puts it to sleep.
//!
//! Nodes are never used again, only freed later, so nothing but speed depends on this.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::graph::Node;

/// The models make few nodes, and must see some let go.
const MAX_KEPT: usize = if cfg!(test) { 1 } else { 1024 };

crate::sync::thread_local! {
    static KEPT: RefCell<VecDeque<Arc<Node>>> = RefCell::default();
}

pub(super) fn keep(node: &Arc<Node>) {
    // The oldest node is dropped only after the borrow has ended. It may hold a codelet's error,
    // whose destructor may do anything.
    let _oldest = KEPT.try_with(|kept| {
        let mut kept = kept.borrow_mut();
        let oldest = if kept.len() == MAX_KEPT { kept.pop_front() } else { None };
        kept.push_back(node.clone());
        oldest
    });
}
