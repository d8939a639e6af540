//! Models of threads that link, run and free nodes at once. Each element is one of loom's cells,
//! which fails the model if two uses of it are not ordered.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::thread;

use super::{Access, Eligible, Followers, Job, Mode, Node, Ready, Rect, Shape, Storage};
use crate::sync::{Mutex, check_model};

struct Vector {
    storage: Arc<Storage>,
    elements: [UnsafeCell<u32>; 2],
    link_lock: Mutex<()>,
}

// SAFETY: loom runs one thread at a time, and reports any race on the cells.
unsafe impl Sync for Vector {}

impl Vector {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            storage: Arc::new(Storage::copy_of(&[0u32; 2], Shape::vector(2)).unwrap()),
            elements: [0, 0].map(UnsafeCell::new),
            link_lock: Mutex::new(()),
        })
    }

    fn link(&self, columns: Range<usize>, mode: Mode) -> (Arc<Node>, Vec<Access>) {
        let accesses = vec![Access {
            storage: self.storage.clone(),
            rect: Rect { rows: 0..1, columns },
            mode,
        }];
        let node = Node::new();
        node.link(&accesses, &self.link_lock);
        (node, accesses)
    }

    fn submit(&self, columns: Range<usize>, mode: Mode) -> (Arc<Node>, Option<Ready>) {
        let (node, accesses) = self.link(columns, mode);
        let ready = node.start(Job::for_test(accesses, Eligible::default()));
        (node, ready)
    }

    /// Runs a task and all that it releases. A writer adds one to its elements.
    fn run(&self, task: Option<Ready>) {
        let mut tasks = Vec::from_iter(task);
        while let Some(Ready { node, job }) = tasks.pop() {
            let access = &job.inputs.accesses[0];
            for element in &self.elements[access.rect.columns.clone()] {
                if access.writes() {
                    // SAFETY: loom has just checked that nobody else uses the cell.
                    element.with_mut(|value| unsafe { *value += 1 });
                } else {
                    element.with(|_| ());
                }
            }
            node.finish(Ok(None), &mut tasks);
        }
    }

    fn run_elsewhere(self: &Arc<Self>, task: Option<Ready>) -> thread::JoinHandle<()> {
        let vector = self.clone();
        thread::spawn(move || vector.run(task))
    }

    fn values(&self) -> [u32; 2] {
        // SAFETY: loom has just checked that nobody writes the cell.
        self.elements.each_ref().map(|element| element.with(|value| unsafe { *value }))
    }
}

#[test]
fn readers_of_the_whole_come_between_the_writers_of_its_pieces() {
    check_model(2, || {
        let vector = Vector::new();
        let mut threads = Vec::new();
        for piece in [0..1, 1..2] {
            threads.push(vector.run_elsewhere(vector.submit(piece, Mode::Write).1));
        }
        threads.push(vector.run_elsewhere(vector.submit(0..2, Mode::Read).1));
        vector.run(vector.submit(0..2, Mode::Read).1);
        let (last, ready) = vector.submit(1..2, Mode::Write);
        vector.run(ready);
        last.wait().unwrap();
        assert_eq!(vector.values(), [1, 2]);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn two_threads_may_submit_at_once_and_every_node_is_freed() {
    check_model(3, || {
        let vector = Vector::new();
        let submitters =
            [[Mode::Read, Mode::ReadWrite], [Mode::ReadWrite, Mode::Read]].map(|modes| {
                let vector = vector.clone();
                thread::spawn(move || {
                    let nodes = modes.map(|mode| {
                        let (node, ready) = vector.submit(0..2, mode);
                        vector.run(ready);
                        Arc::downgrade(&node)
                    });
                    // This takes the last task's place among the thread's recent nodes.
                    Node::new();
                    nodes
                })
            });
        let nodes = submitters.map(|thread| thread.join().unwrap());
        assert_eq!(vector.values(), [2, 2]);
        drop(vector);
        assert!(nodes.iter().flatten().all(|node| node.strong_count() == 0));
    });
}

#[test]
fn a_turn_that_is_given_up_still_orders_the_tasks_around_it() {
    check_model(3, || {
        let vector = Vector::new();
        let first = vector.run_elsewhere(vector.submit(0..2, Mode::Write).1);
        let (turn, _) = vector.link(0..2, Mode::ReadWrite);
        turn.ask_for_turn();
        let (last, _) = vector.submit(0..2, Mode::Write);
        if !turn.give_up_turn() {
            assert!(turn.wait_for_turn(Duration::MAX));
            assert_eq!(vector.values(), [1, 1]);
            let mut released = Vec::new();
            turn.finish(Ok(None), &mut released);
            vector.run(released.pop());
        }
        last.wait().unwrap();
        assert_eq!(vector.values(), [2, 2]);
        first.join().unwrap();
    });
}

#[test]
fn a_column_waits_for_all_the_rows_before_it_through_one_edge() {
    const SIDE: usize = 16;
    for modes in [[Mode::Write, Mode::Read], [Mode::Read, Mode::Write], [Mode::Write, Mode::Write]]
    {
        check_model(0, move || {
            let shape = Shape { rows: SIDE, columns: SIDE, stride: SIDE };
            let (storage, lock) =
                (Arc::new(Storage::copy_of(&[0u8; SIDE * SIDE], shape).unwrap()), Mutex::new(()));
            let link = |rows, columns, mode: &Mode| {
                let node = Node::new();
                node.link(
                    &[Access {
                        storage: storage.clone(),
                        rect: Rect { rows, columns },
                        mode: mode.clone(),
                    }],
                    &lock,
                );
                node
            };
            let rows = Vec::from_iter((0..SIDE).map(|row| link(row..row + 1, 0..SIDE, &modes[0])));
            let columns = Vec::from_iter(
                (0..SIDE).map(|column| link(0..SIDE, column..column + 1, &modes[1])),
            );
            assert!(columns.iter().all(|column| column.blockers() == 2));
            for row in rows {
                assert!(row.successors().len() == 1 && !columns[0].waits_for_nobody());
                row.finish(Ok(None), &mut Vec::new());
            }
            assert!(columns.iter().all(|column| column.waits_for_nobody()));
        });
    }
}

#[test]
fn a_stream_takes_a_task_early_only_if_it_has_all_that_the_task_waits_for() {
    check_model(3, || {
        let vector = Vector::new();
        let [queued, elsewhere] =
            [0..1, 1..2].map(|piece| vector.submit(piece, Mode::Write).1.unwrap());
        let (last, _) = vector.submit(0..2, Mode::ReadWrite);
        let other = vector.run_elsewhere(Some(elsewhere));
        let mut followers = Followers::default();
        followers.note_queued(&queued.node, |_, _| true);
        let early = followers.take();
        vector.run(Some(queued));
        vector.run(early);
        last.wait().unwrap();
        other.join().unwrap();
        assert_eq!(vector.values(), [2, 2]);
    });
}
