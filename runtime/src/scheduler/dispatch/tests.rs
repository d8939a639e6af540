//! Models of workers that linger and sleep while tasks arrive. A task that nobody is woken for
//! leaves its submitter waiting, which loom reports as a deadlock.

use std::sync::Arc;

use loom::thread;

use super::*;
use crate::dataflow::{Eligible, Node};
use crate::sync::check_model;

const ANY_CPU: Eligible = Eligible::of(true, 0, None);

/// Starts the workers, calls `submit`, and stops them.
fn with_workers(count: usize, device_count: usize, submit: impl FnOnce(&Arc<Dispatcher>)) {
    let dispatcher = Arc::new(Dispatcher::new(count, device_count, Policy::Eager));
    let start = |worker| {
        let dispatcher = dispatcher.clone();
        thread::spawn(move || {
            while let Some(Ready { node, mut job, .. }) = dispatcher.take(worker) {
                assert!(job.eligible.includes(worker, device_count));
                if let Some(other) = job.inputs.value.take() {
                    other.downcast::<Arc<Node>>().unwrap().wait().unwrap();
                }
                node.finish(Ok(None), &mut Vec::new());
            }
        })
    };
    let workers: Vec<_> = (0..count).map(start).collect();
    submit(&dispatcher);
    dispatcher.stop();
    workers.into_iter().for_each(|worker| worker.join().unwrap());
}

fn task(eligible: Eligible) -> Ready {
    Node::new().start(Job::for_test(Vec::new(), eligible)).unwrap()
}

fn run(dispatcher: &Dispatcher, task: Ready) {
    let node = task.node.clone();
    dispatcher.push(task);
    node.wait().unwrap();
}

#[test]
fn a_worker_sees_the_tasks_of_two_submitters() {
    check_model(3, || {
        with_workers(1, 0, |dispatcher| {
            let shared = dispatcher.clone();
            let other = thread::spawn(move || run(&shared, task(ANY_CPU)));
            run(dispatcher, task(ANY_CPU));
            other.join().unwrap();
            assert_eq!(dispatcher.taken(), 2);
        });
    });
}

#[test]
fn a_task_gets_the_idle_worker_while_the_other_is_busy() {
    check_model(2, || {
        with_workers(2, 0, |dispatcher| {
            let (mut blocked, second) = (task(ANY_CPU), task(ANY_CPU));
            blocked.job.inputs.value = Some(Box::new(second.node.clone()));
            dispatcher.push(blocked);
            run(dispatcher, second);
        });
    });
}

#[test]
fn a_lingering_worker_does_not_stand_in_for_the_only_one_that_can_run_a_task() {
    for (device_count, eligible) in
        [(1, Eligible::of(false, 1, None)), (0, Eligible::of(true, 0, Some(1)))]
    {
        check_model(2, move || {
            with_workers(2, device_count, |dispatcher| {
                run(dispatcher, task(eligible));
                run(dispatcher, task(ANY_CPU));
            });
        });
    }
}

#[test]
fn a_task_that_arrives_during_a_pause_runs_after_it() {
    check_model(4, || {
        with_workers(1, 0, |dispatcher| {
            dispatcher.pause();
            let task = task(ANY_CPU);
            let node = task.node.clone();
            dispatcher.push(task);
            assert_eq!(dispatcher.taken(), 0);
            dispatcher.resume();
            node.wait().unwrap();
        });
    });
}
