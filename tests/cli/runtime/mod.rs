//! The task runtime. It loads drivers into its process, so each test starts itself again in a lab.

mod costs;
mod cuda;
mod device_memory;
mod libraries;
mod order;
mod scheduling;
mod sharing;
mod soundness;
mod waiting;

use std::sync::{Arc, Mutex};

use starpu_runtime::{Argument, Codelet, Data, Error, Program, Runtime, Settings, WorkSize};

use crate::support::*;

const CODE: &str = "
kernel void affine(global uint *data, ulong at, uint factor, uint term) { data[at + get_global_id(0)] = data[at + get_global_id(0)] * factor + term; }";

/// Returns true in the copy that should do the work.
fn inside(lab: impl FnOnce() -> Lab) -> bool {
    if std::env::var_os("IN_LAB").is_some() {
        return true;
    }
    let line = format!("IN_LAB=1 --exact {}", std::thread::current().name().unwrap());
    lab().other(std::env::current_exe().unwrap(), &line).exits(0).says("1 passed");
    false
}

fn start(variables: &[(&str, &str)]) -> Runtime {
    Runtime::start(
        &variables.iter().fold(Settings::from_env().unwrap(), |settings, (name, value)| {
            settings.with(name, value).unwrap()
        }),
    )
    .unwrap()
}

fn on_cpus(count: usize) -> Runtime {
    Runtime::start(&Settings::default().opencl_workers(0).cuda_devices(0).cpu_workers(count))
        .unwrap()
}

fn nothing() -> Codelet {
    Codelet::new("nothing").cpu(|_| Ok(()))
}

/// PoCL as a device with memory of its own.
fn copying_pocl() -> Lab {
    Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1").with("STARPU_OPENCL_ZERO_COPY", "0")
}

/// Lets the dynamic linker find the lab's `libcuda.so.1`.
fn with_libraries(lab: Lab) -> Lab {
    let folder = lab.path("root/usr/lib");
    lab.with("LD_LIBRARY_PATH", folder)
}

fn example(name: &str) -> std::path::PathBuf {
    std::path::Path::new(STARPU).with_file_name("examples").join(name)
}

/// Doubles a vector and adds one, on a device.
fn affine() -> Codelet {
    let program = Program::from_source(CODE);
    Codelet::new("affine").opencl(move |task| {
        let piece = task.piece(0)?;
        // SAFETY: one work-item for each element of the piece.
        unsafe {
            task.launch(
                &program,
                "affine",
                WorkSize::new([piece.shape().1]),
                &[piece.into(), Argument::value(2u32), Argument::value(1u32)],
            )
        }
    })
}

#[test]
fn the_examples_are_right_on_every_kind_of_device() {
    for (lab, variables) in [
        (Lab::new().pocl(), "STARPU_NCPU=0"),
        (Lab::new().pocl(), "STARPU_NCPU=2"),
        (Lab::new().pocl(), "STARPU_NCPU=0 POCL_DEVICES=pthread␣pthread"),
        (Lab::new().oclgrind(), "STARPU_NCPU=0"),
    ] {
        let run = |name| {
            lab.other(example(name), &format!("STARPU_OPENCL_ON_CPUS=1 {variables}")).exits(0)
        };
        run("vector_scal").says("2999997");
        run("partitioned_reduction").says("whole: 200 in 10 pieces: 200");
        run("image_filter").says("occupied");
        if variables == "STARPU_NCPU=2" {
            run("histogram").says("holds 10000");
        }
    }
    Lab::new().other(example("task_overhead"), "1000 chain").exits(0).says("Per task:");
    for pattern in [
        "swap",
        "alternate",
        "forward",
        "reverse",
        "shuffled",
        "diagonal",
        "scratch",
        "handles",
        "crossed",
    ] {
        copying_pocl().other(example("workloads"), &format!("{pattern} 50")).exits(0);
    }
}

#[test]
fn random_graphs_match_sequential_execution() {
    let opencl = |lab: Lab| {
        lab.with("STARPU_OPENCL_ON_CPUS", "1").with("POCL_WORK_GROUP_SPECIALIZATION", "0")
    };
    let fast = Gpu { latency_us: 0.0, launch_us: 0.0, ..Gpu::default() };
    let two_cards = Spec::of([fast.clone(), fast]);
    for (lab, kinds) in [
        (Lab::new().pocl().oclgrind().with("POCL_DEVICES", "pthread pthread"), &["opencl"][..]),
        (Lab::new().pocl().cuda(two_cards.clone()), &["opencl", "cuda"]),
        (Lab::new().cuda(two_cards.all_joined(50_000.0)), &["cuda"]),
    ] {
        let output = with_libraries(opencl(lab)).other(example("random_graphs"), "16").exits(0);
        for kind in kinds.iter().chain(&["cpu"]) {
            let line =
                output.out.lines().find(|line| line.ends_with(&format!("on {kind} workers")));
            let tasks: u32 = line.unwrap().split(' ').next().unwrap().parse().unwrap();
            assert!(tasks > 100, "{}", output.out);
        }
    }
}

#[test]
fn a_cpu_device_copies_nothing() {
    if inside(|| Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1")) {
        let runtime = start(&[]);
        let data = runtime.vector(&[1u32; 1000]);
        assert_eq!(
            runtime.task(&affine()).read_write(&data.split(3)[1]).run().unwrap().bytes_moved,
            0
        );
        assert_eq!(data.gather().unwrap(), [vec![1; 334], vec![3; 333], vec![1; 333]].concat());
    }
}

#[test]
fn data_moves_only_when_needed_even_on_a_driver_that_never_finishes_a_polled_copy() {
    if inside(|| Lab::new().gpus([Gpu { fault: Some(Fault::LazyCopies), ..Gpu::default() }])) {
        let (runtime, affine) =
            (start(&[("STARPU_LIMIT_OPENCL_MEM", "1"), ("STARPU_TRACE", "1")]), affine());
        let [data, rival] = [(); 2].map(|()| runtime.vector(&vec![1u32; 150_000]));
        let moved =
            |data: &Data<u32>| runtime.task(&affine).read_write(data).run().unwrap().bytes_moved;
        assert_eq!([moved(&data), moved(&data), moved(&data.split(2)[1])], [600_000, 0, 0]);
        data.split(3)[0].set(&[0; 50_000]).unwrap();
        assert_eq!(moved(&data), 200_000);
        assert_eq!(moved(&rival), 1_200_000, "the first goes home to make room");
        assert_eq!(
            data.gather().unwrap(),
            [vec![1; 50_000], vec![15; 25_000], vec![31; 75_000]].concat()
        );
        runtime.write_trace("trace.json").unwrap();
        let trace: Value = serde_json::from_slice(&std::fs::read("trace.json").unwrap()).unwrap();
        assert_eq!(
            trace["traceEvents"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|event| event["ph"] == "X")
                .count(),
            5 + 3
        );
    }
}

#[test]
fn a_device_error_fails_its_task() {
    if inside(|| Lab::new().gpus([Gpu { fault: Some(Fault::Error), ..Gpu::default() }])) {
        let runtime = start(&[]);
        let error = runtime.task(&affine()).read_write(&runtime.variable(1u32)).run().unwrap_err();
        assert!(matches!(error, Error::Driver(_)));
        assert!(error.to_string().starts_with("codelet affine: cl"), "{error}");
    }
}

#[test]
fn dmda_keeps_tasks_off_a_device_behind_a_slow_bus() {
    if inside(|| {
        // The stored latency is a minute, which no delay to a CPU task on a busy machine outweighs.
        // The known clock measures it at once, and the tasks then get a device without it.
        let lab = Lab::new().gpus([Gpu { latency_us: 60e6, ..small("Far") }]);
        lab.run("calibrate-bus --quick").exits(0);
        lab.gpus([small("Far")])
    }) {
        let (runtime, codelet) =
            (start(&[("STARPU_SCHED", "dmda"), ("STARPU_NCPU", "1")]), affine().cpu(|_| Ok(())));
        (0..40).for_each(|_| {
            _ = runtime.task(&codelet).read_write(&runtime.variable(1u32)).run().unwrap()
        });
        assert_eq!(
            runtime.profile().iter().map(|worker| worker.tasks).collect::<Vec<_>>(),
            [2, 38],
            "two trials, then no more"
        );
    }
}

#[test]
fn a_panic_fails_its_task_and_those_that_need_its_result() {
    let runtime = on_cpus(2);
    let (data, other, fine) = (runtime.variable(1), runtime.variable(1), nothing());
    let failed = runtime
        .task(&Codelet::new("bad").cpu(|_| panic!("boom")))
        .read(&other)
        .write(&data)
        .submit()
        .unwrap();
    let chain: Vec<_> =
        (0..50_000).map(|_| runtime.task(&fine).read_write(&data).submit().unwrap()).collect();
    assert!(matches!(failed.wait(), Err(Error::Panic(message)) if message == "boom"));
    assert!(
        matches!(chain[49_999].wait(), Err(Error::Dependency(cause)) if matches!(*cause, Error::Panic(_)))
    );
    assert!(data.gather().is_err() && runtime.wait_all().is_err());
    runtime.task(&fine).read_write(&other).run().unwrap();
    data.set(&[5]).unwrap();
    assert_eq!(data.gather().unwrap(), [5]);
}

#[test]
fn a_paused_runtime_resumes_in_order_of_priority() {
    let (runtime, order) = (on_cpus(1), Arc::new(Mutex::new(Vec::new())));
    let log = order.clone();
    let note = Codelet::new("note")
        .cpu(move |task| task.value::<i32>().map(|&value| log.lock().unwrap().push(value)));
    runtime.pause();
    let tasks = [0, 5, -1, 2].map(|priority: i32| {
        runtime.task(&note).value(priority).priority(priority).scratch::<u8>(10).submit().unwrap()
    });
    assert!(!tasks[0].is_finished());
    runtime.shutdown().unwrap();
    assert_eq!(*order.lock().unwrap(), [5, 2, 0, -1]);
}

#[test]
fn what_would_alias_or_hang_is_an_error() {
    let runtime = on_cpus(1);
    let data = runtime.vector(&[0u32; 4]);
    let own = data.clone();
    for codelet in [
        Codelet::new("twice").cpu(|task| task.write::<u32>(0).and(task.write::<u32>(0)).map(drop)),
        Codelet::new("read while written").cpu(|task| task.read::<u32>(0).map(drop)),
        Codelet::new("wrong type").cpu(|task| task.write::<u64>(0).map(drop)),
        Codelet::new("waits").cpu(move |_| own.gather().map(drop)),
    ] {
        assert!(matches!(runtime.task(&codelet).write(&data).run(), Err(Error::Misuse(_))));
    }
    let fine = nothing();
    assert!(matches!(
        runtime.task(&fine).read(&data).write(&data.split(2)[1]).submit(),
        Err(Error::Misuse(_))
    ));
    assert!(matches!(on_cpus(1).task(&fine).read(&data).submit(), Err(Error::Misuse(_))));
    assert!(
        matches!(runtime.task(&affine()).submit(), Err(Error::NoWorker { reason, .. }) if reason.contains("STARPU_NOPENCL"))
    );
}

#[test]
fn a_finished_task_frees_what_it_held() {
    let (runtime, held) = (on_cpus(2), Arc::new(()));
    let (data, fine) = (runtime.variable(0), nothing());
    (0..1000).for_each(|_| {
        std::mem::forget(runtime.task(&fine).read(&data).value(held.clone()).submit().unwrap())
    });
    runtime.wait_all().unwrap();
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn dmda_gives_up_on_an_implementation_that_keeps_failing() {
    if inside(|| Lab::new().gpus([small("A")])) {
        let runtime = start(&[("STARPU_SCHED", "dmda"), ("STARPU_NCPU", "1")]);
        let codelet =
            Codelet::new("half broken").cpu(|_| Ok(())).opencl(|_| Err(Error::codelet("no")));
        assert_eq!((0..20).filter(|_| runtime.task(&codelet).run().is_err()).count(), 2);
    }
}

#[test]
fn idle_workers_are_never_scheduled() {
    if inside(|| Lab::new().gpus([small("A")])) {
        let runtime = start(&[("STARPU_NCPU", "3")]);
        let codelet = affine().cpu(|_| Ok(()));
        (0..100).for_each(|_| {
            drop(runtime.task(&codelet).read_write(&runtime.variable(1u32)).submit().unwrap())
        });
        runtime.wait_all().unwrap();
        // Each worker's state and its counts of context switches.
        let activity = || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            let statuses =
                threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("status")));
            statuses
                .filter(|status| {
                    status.contains("Name:\tCPU ") || status.contains("Name:\tOpenCL ")
                })
                .map(|status| {
                    status
                        .lines()
                        .filter(|line| line.starts_with("State") || line.contains("ctxt"))
                        .collect::<String>()
                })
                .collect::<Vec<_>>()
        };
        let is_at_rest = || {
            let before = activity();
            before.len() == 5
                && before.iter().all(|status| status.contains("sleeping"))
                && before == activity()
        };
        wait_until("the workers are at rest", is_at_rest);
    }
}
