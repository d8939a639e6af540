//! When a user's thread waits, and that it never does so for ever.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::*;

fn limited_to(tasks: &str) -> Runtime {
    start(&[
        ("STARPU_NOPENCL", "0"),
        ("STARPU_NCPU", "1"),
        ("STARPU_LIMIT_MAX_SUBMITTED_TASKS", tasks),
    ])
}

#[test]
fn a_submitter_stays_within_the_limit_of_the_workers() {
    for (limit, is_held) in [("40", true), ("0", false), ("-1", false)] {
        let (runtime, done) = (limited_to(limit), Arc::new(AtomicUsize::new(0)));
        let (go, wait) = mpsc::channel::<()>();
        let (counter, wait) = (done.clone(), Mutex::new(wait));
        let slow = Codelet::new("slow").cpu(move |_| {
            _ = wait.lock().unwrap().recv_timeout(Duration::from_millis(if is_held {
                1
            } else {
                60_000
            }));
            counter.fetch_add(1, Ordering::SeqCst);
            Ok(())
        });
        let lead = |submitted: usize| {
            runtime.task(&slow).submit().unwrap();
            submitted - done.load(Ordering::SeqCst)
        };
        let longest_lead = (1..=300).map(lead).max().unwrap();
        drop(go);
        assert!(if is_held { longest_lead <= 40 } else { longest_lead == 300 }, "{longest_lead}");
    }
}

#[test]
fn the_limit_holds_back_nobody_whom_the_workers_wait_for() {
    let runtime = Arc::new(limited_to("8"));
    let data = runtime.variable(0);
    let submit_many = move |runtime: &Runtime, data: &Data<i32>, count| {
        (0..count).try_for_each(|_| runtime.task(&nothing()).read_write(data).submit().map(drop))
    };
    runtime.pause();
    submit_many(&runtime, &data, 5000).unwrap();
    runtime.resume();

    let (inner, own) = (runtime.clone(), data.clone());
    let parent = Codelet::new("parent").cpu(move |_| submit_many(&inner, &own, 5000));
    runtime.task(&parent).read_write(&data).run().unwrap();
    data.view(|_| submit_many(&runtime, &data, 5000)).unwrap().unwrap();
    runtime.wait_all().unwrap();

    let (go, wait) = mpsc::channel::<()>();
    let blocked = Codelet::new("blocked")
        .cpu(|task| task.value::<mpsc::Receiver<()>>()?.recv().map_err(Error::codelet));
    runtime.task(&blocked).value(wait).submit().unwrap();
    submit_many(&runtime, &data, 12).unwrap();
    go.send(()).unwrap();
    runtime.wait_all().unwrap();
    assert_eq!(runtime.profile()[0].tasks, 15_014);
}

#[test]
fn waiting_for_data_on_a_paused_runtime_is_an_error_that_loses_nothing() {
    let runtime = on_cpus(2);
    let add = Codelet::new("add").cpu(|task| task.write::<i32>(0).map(|values| values[0] += 1));
    let (data, idle) = (runtime.variable(0), runtime.variable(7));
    runtime.pause();
    runtime.task(&add).read_write(&data).submit().unwrap();
    assert_eq!(idle.gather().unwrap(), [7]);
    thread::scope(|scope| {
        let set = scope.spawn(|| data.set(&[50]));
        for error in [data.gather().unwrap_err(), set.join().unwrap().unwrap_err()] {
            assert!(
                matches!(error, Error::Misuse(text) if text.contains("paused") && text.contains("resume"))
            );
        }
    });
    runtime.task(&add).read_write(&data).submit().unwrap();
    runtime.resume();
    assert_eq!(data.gather().unwrap(), [2]);
}

#[test]
fn a_pause_does_not_fail_the_wait_for_a_task_that_is_running() {
    let runtime = on_cpus(1);
    let (data, (started, has_started)) = (runtime.variable(0), mpsc::channel());
    let slow = Codelet::new("slow").cpu(move |task| {
        started.send(()).unwrap();
        thread::sleep(Duration::from_millis(2500));
        task.write::<i32>(0).map(|values| values[0] = 1)
    });
    runtime.task(&slow).write(&data).submit().unwrap();
    has_started.recv().unwrap();
    runtime.pause();
    assert_eq!(data.gather().unwrap(), [1]);
}

#[test]
fn a_view_holds_writers_back_and_cannot_wait_for_them() {
    let runtime = on_cpus(2);
    let add = Codelet::new("add").cpu(|task| task.write::<i32>(0).map(|values| values[0] += 1));
    let [data, other] = [1, 5].map(|value| runtime.variable(value));
    let look = |rows: starpu_runtime::Rows<i32>| {
        let writer = runtime.task(&add).read_write(&data).submit().unwrap();
        runtime.task(&add).read_write(&other).submit().unwrap();
        assert_eq!(other.view(|rows| rows[0][0]).unwrap(), 6);
        assert!(matches!(writer.wait(), Err(Error::Misuse(_))));
        assert!(matches!(data.gather(), Err(Error::Misuse(text)) if text.contains("view")));
        rows[0][0]
    };
    assert_eq!(data.view(look).unwrap(), 1);
    assert!(thread::scope(|scope| scope
        .spawn(|| data.view(|_| panic!("in a view")))
        .join()
        .is_err()));
    runtime.task(&add).read_write(&data).run().unwrap();
    assert_eq!(data.gather().unwrap(), [3]);
}
