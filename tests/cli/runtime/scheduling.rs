//! Which worker runs a task, and on which CPUs.

use std::sync::{Barrier, mpsc};
use std::thread;

use super::*;

fn under(scheduler: &str, workers: &str) -> Runtime {
    start(&[("STARPU_NOPENCL", "0"), ("STARPU_NCPU", workers), ("STARPU_SCHED", scheduler)])
}

/// Returns a codelet that waits for a message if its task has a value.
fn waits_if_told(name: &str) -> (Codelet, mpsc::Sender<()>) {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    let wait = move |task: &starpu_runtime::CpuTask| match task.value::<()>() {
        Ok(()) => receiver.lock().unwrap().recv().map_err(Error::codelet),
        Err(_) => Ok(()),
    };
    (Codelet::new(name).cpu(wait), sender)
}

#[test]
fn dmda_leaves_no_task_behind_a_long_one_while_a_worker_is_idle() {
    if !inside(Lab::new) {
        return;
    }
    let (runtime, (codelet, sender)) = (under("dmda", "2"), waits_if_told("uneven"));
    (0..10).for_each(|_| _ = runtime.task(&codelet).run().unwrap());
    runtime.pause();
    let long = runtime.task(&codelet).value(()).priority(1).submit().unwrap();
    let short = Vec::from_iter((0..100).map(|_| runtime.task(&codelet).submit().unwrap()));
    runtime.resume();
    wait_until("the short tasks have ended", || short.iter().all(|task| task.is_finished()));
    assert!(!long.is_finished());
    sender.send(()).unwrap();
}

#[test]
fn lws_runs_what_a_task_has_released_before_older_tasks() {
    if !inside(Lab::new) {
        return;
    }
    for (scheduler, expected) in [("eager", [1, 3, 2]), ("lws", [1, 2, 3])] {
        let (runtime, order) = (under(scheduler, "1"), Arc::new(Mutex::new(Vec::new())));
        let log = order.clone();
        let note = Codelet::new("note")
            .cpu(move |task| task.value::<i32>().map(|&number| log.lock().unwrap().push(number)));
        let [chained, other] = [(); 2].map(|()| runtime.variable(0));
        runtime.pause();
        for (number, data) in [(1, &chained), (2, &chained), (3, &other)] {
            runtime.task(&note).read_write(data).value(number).submit().unwrap();
        }
        runtime.shutdown().unwrap();
        assert_eq!(*order.lock().unwrap(), expected);
    }
}

#[test]
fn lws_lets_idle_workers_steal() {
    if !inside(Lab::new) {
        return;
    }
    let (runtime, meeting) = (under("lws", "3"), Barrier::new(3));
    let (data, meet) =
        (runtime.variable(0), Codelet::new("meet").cpu(move |_| Ok(_ = meeting.wait())));
    runtime.pause();
    runtime.task(&nothing()).write(&data).submit().unwrap();
    (0..3).for_each(|_| drop(runtime.task(&meet).read(&data).submit().unwrap()));
    runtime.resume();
    runtime.wait_all().unwrap();
    assert!(runtime.profile().iter().all(|worker| worker.tasks > 0));
}

#[test]
fn threads_that_a_codelet_starts_may_use_every_cpu() {
    if !inside(|| with_libraries(Lab::new().nvidia(cards(1)))) {
        return;
    }
    let allowed = || rustix::thread::sched_getaffinity(None).unwrap();
    let of_process = allowed();
    let check = move || {
        assert_eq!(thread::spawn(allowed).join().unwrap(), of_process);
        Ok(())
    };
    let runtime = start(&[("STARPU_NCPU", "1")]);
    for codelet in [
        nothing().cpu(move |_| check()),
        Codelet::new("a").opencl(move |_| check()),
        Codelet::new("b").cuda(move |_| check()),
    ] {
        runtime.task(&codelet).run().unwrap();
    }
}
