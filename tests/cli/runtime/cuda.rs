//! CUDA workers, on simulated cards whose commands happen only when they are waited for.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use starpu_runtime::{CudaArgument, CudaProgram, CudaTask, Grid, WorkerKind};

use super::*;

fn cuda_lab(spec: Spec) -> Lab {
    with_libraries(Lab::new().cuda(spec))
}

fn kernels() -> CudaProgram {
    CudaProgram::from_ptx(include_str!("../../../runtime/examples/kernels.ptx"))
}

fn launch_affine(task: &CudaTask, program: &CudaProgram) -> Result<(), Error> {
    let (piece, count) = (task.piece(0)?, task.piece(0)?.shape().1);
    let arguments = [
        piece.into(),
        CudaArgument::value(count),
        CudaArgument::value(2u32),
        CudaArgument::value(1u32),
    ];
    // SAFETY: the kernel keeps to the piece's elements.
    unsafe { task.launch(program, "affine", Grid::covering([count], [64]), &arguments) }
}

/// Doubles a vector and adds one.
fn cuda_affine() -> Codelet {
    let program = kernels();
    Codelet::new("affine").cuda(move |task| launch_affine(task, &program))
}

fn launching(program: CudaProgram, kernel: &'static str, threads: usize) -> Codelet {
    // SAFETY: the simulated card touches no memory for a kernel that is given none.
    Codelet::new("tried")
        .cuda(move |task| unsafe { task.launch(&program, kernel, Grid::new([1], [threads]), &[]) })
}

/// # Safety
/// `F` must be the function's type.
unsafe fn of_driver<F: Copy>(name: &str) -> F {
    // SAFETY: the runtime has loaded the library for good, and the caller promises the type.
    unsafe { *libloading::Library::new("libcuda.so.1").unwrap().get(name).unwrap() }
}

#[test]
fn the_workers_are_those_of_machine_display() {
    if !inside(|| with_libraries(Lab::new().nvidia(cards(3)))) {
        return;
    }
    for variables in [
        &[][..],
        &[("STARPU_NCUDA", "1")],
        &[("STARPU_NCUDA", "0")],
        &[("STARPU_NOPENCL", "0"), ("STARPU_NWORKER_PER_CUDA", "2")],
        &[("STARPU_WORKERS_CUDAID", "2 0"), ("STARPU_NOPENCL", "1")],
        &[("STARPU_BUILD", "opencl")],
    ] {
        let mut display = std::process::Command::new(STARPU);
        display
            .args(["machine-display", "--no-calibrate", "--format=json"])
            .envs(variables.iter().copied());
        let shown = finish(&mut display).json();
        let runtime = start(variables);
        let workers = runtime.workers().iter();
        let own = json!(Vec::from_iter(workers.clone().map(|worker| &worker.name)));
        assert_eq!(own, column(&shown["workers"], "name"), "{variables:?}");
        assert_eq!(
            json!(Vec::from_iter(workers.map(|worker| worker.core))),
            column(&shown["workers"], "core")
        );
    }
}

#[test]
fn a_card_with_both_views_runs_both_kinds_within_one_budget() {
    let mut spec = cards(1);
    spec.devices[0].memory_bytes = 32 << 20;
    if !inside(|| with_libraries(Lab::new().nvidia(spec))) {
        return;
    }
    let runtime = start(&[("STARPU_LIMIT_CUDA_MEM", "1")]);
    let worker = &runtime.workers()[0];
    assert!(
        worker.name == "CUDA 0" && worker.runs(WorkerKind::Cuda) && worker.runs(WorkerKind::OpenCl)
    );
    let [first, second] = [(); 2].map(|()| runtime.vector(&vec![0u32; 150_000]));
    let moved = |codelet, data| {
        runtime.task(&codelet).read_write(data).run().unwrap().bytes_moved / 600_000
    };
    assert_eq!(
        [moved(affine(), &first), moved(cuda_affine(), &second), moved(cuda_affine(), &first)],
        [1, 2, 2]
    );
    for codelet in [affine(), cuda_affine(), cuda_affine(), affine()] {
        runtime.task(&codelet).read_write(&first).submit().unwrap();
    }
    assert!(first.gather().unwrap() == [63; 150_000] && second.gather().unwrap() == [1; 150_000]);

    let refused = start(&[("STARPU_NOPENCL", "0")]).task(&affine()).submit().unwrap_err();
    assert!(refused.to_string().contains("STARPU_NOPENCL is 0"), "{refused}");
}

#[test]
fn a_card_that_only_starpu_leaves_out_keeps_its_worker() {
    if inside(|| {
        with_libraries(
            Lab::new().gpus([Gpu { vendor_id: 0x8086, ..small("Other") }]).cuda(cards(1)),
        )
    }) {
        let runtime = start(&[("STARPU_NCPU", "0")]);
        assert_eq!(
            Vec::from_iter(runtime.workers().iter().map(|worker| &worker.name)),
            ["CUDA 0", "OpenCL 0"]
        );
        assert_eq!(
            runtime
                .task(&affine())
                .read_write(&runtime.variable(1u32))
                .run()
                .unwrap()
                .worker
                .index(),
            1
        );
    }
}

#[test]
fn tasks_that_depend_on_each_other_are_queued_before_the_first_has_run() {
    if !inside(|| cuda_lab(cards(1))) {
        return;
    }
    const COUNT: usize = 20;
    static CALLED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn hold_the_stream(_: *mut c_void) {
        wait_until("every codelet has been called", || CALLED.load(Ordering::SeqCst) == COUNT);
    }
    let program = kernels();
    let codelet = Codelet::new("held").cuda(move |task| {
        type Enqueue =
            unsafe extern "C" fn(*mut c_void, extern "C" fn(*mut c_void), *mut c_void) -> i32;
        // SAFETY: that is the function's type, and the stream is valid.
        let status = unsafe {
            of_driver::<Enqueue>("cuLaunchHostFunc")(
                task.stream(),
                hold_the_stream,
                std::ptr::null_mut(),
            )
        };
        assert_eq!(status, 0);
        CALLED.fetch_add(1, Ordering::SeqCst);
        launch_affine(task, &program)
    });
    for scheduler in ["eager", "lws", "dmda"] {
        CALLED.store(0, Ordering::SeqCst);
        let runtime = start(&[("STARPU_SCHED", scheduler)]);
        let data = [(); 2].map(|()| runtime.variable(0u32));
        runtime.pause();
        for round in 0..COUNT {
            runtime
                .task(&codelet)
                .read_write(&data[round % 2])
                .read(&data[1 - round % 2])
                .submit()
                .unwrap();
        }
        runtime.resume();
        assert_eq!(data.map(|data| data.gather().unwrap()), [[1023]; 2]);
    }
}

#[test]
fn a_long_chain_is_right_and_a_failure_in_it_spreads() {
    if !inside(|| cuda_lab(Spec::of([Gpu { launch_us: 0.0, ..Gpu::default() }]))) {
        return;
    }
    let (runtime, affine) = (start(&[]), cuda_affine());
    let data = runtime.variable(0u32);
    let chain = |count| {
        Vec::from_iter(
            (0..count).map(|_| runtime.task(&affine).read_write(&data).submit().unwrap()),
        )
    };
    chain(10_000);
    assert_eq!(data.gather().unwrap(), [u32::MAX]);
    runtime.pause();
    let before = chain(100);
    runtime
        .task(&Codelet::new("fails").cuda(|_| panic!("planned")))
        .read_write(&data)
        .submit()
        .unwrap();
    let after = chain(100);
    runtime.task(&affine).write(&data).submit().unwrap();
    let mended = chain(100);
    runtime.resume();
    assert!(before.iter().chain(&mended).all(|task| task.wait().is_ok()));
    assert!(after.iter().all(|task| matches!(task.wait(), Err(Error::Dependency(_)))));
}

#[test]
fn cards_with_peer_access_copy_directly() {
    let joined = |mb_s| Peer { from: 0, to: 1, mb_s, corrupts: false };
    if !inside(|| {
        cuda_lab(Spec {
            peers: vec![joined(1e4), Peer { from: 1, to: 0, ..joined(1e4) }],
            ..cards(3)
        })
    }) {
        return;
    }
    let (runtime, affine) = (start(&[]), cuda_affine());
    let data = runtime.vector(&[0u32; 250]);
    let on = |card: usize| {
        runtime
            .task(&affine)
            .read_write(&data)
            .on(runtime.workers()[card].id)
            .run()
            .unwrap()
            .bytes_moved
    };
    assert_eq!([0, 1, 0, 2].map(on), [1000, 1000, 1000, 2000]);
    assert_eq!(data.gather().unwrap(), [15; 250]);
}

#[test]
fn data_is_pinned_once_it_has_moved_enough_and_unpinned_before_it_is_freed() {
    if !inside(|| cuda_lab(Spec::of([Gpu::default()]))) {
        return;
    }
    let runtime = start(&[]);
    // SAFETY: that is the function's type.
    let pinned_mib =
        || unsafe { of_driver::<extern "C" fn() -> usize>("fake_pinned_bytes")() >> 20 };
    let [moved, asked] = [1, 2].map(|mib| runtime.vector_from(vec![0u32; mib << 18]));
    runtime.task(&cuda_affine()).read_write(&moved).run().unwrap();
    assert_eq!(pinned_mib(), 0);
    assert_eq!((moved.gather().unwrap()[9], pinned_mib()), (1, 1));
    assert_eq!((asked.pin(), pinned_mib()), (true, 3));
    let _values = asked.into_vec().unwrap();
    drop(moved);
    assert_eq!(pinned_mib(), 0);
}

#[test]
fn a_users_thread_keeps_its_own_context() {
    if inside(|| cuda_lab(cards(1))) {
        let (runtime, mut current) = (start(&[]), 7usize);
        let data = runtime.variable(1u32);
        runtime.task(&cuda_affine()).read_write(&data).submit().unwrap();
        assert_eq!(data.gather().unwrap(), [3]);
        // SAFETY: that is the function's type.
        unsafe { of_driver::<extern "C" fn(&mut usize) -> i32>("cuCtxGetCurrent")(&mut current) };
        assert_eq!(current, 0);
    }
}

#[test]
fn errors_name_their_codelet_their_kernel_and_their_cause() {
    if !inside(|| cuda_lab(cards(1))) {
        return;
    }
    let runtime = start(&[("STARPU_NCPU", "1")]);
    for (codelet, expected) in [
        (
            launching(CudaProgram::from_ptx("no PTX"), "nothing", 1),
            "Missing .version directive\n(in codelet tried)",
        ),
        (
            launching(CudaProgram::from_file("absent.cubin"), "nothing", 1),
            "cannot read absent.cubin",
        ),
        (launching(kernels(), "nothin", 1), "no kernel \"nothin\""),
        (launching(kernels(), "affine", 1), "parameters of [8, 8, 4, 4] bytes and was given []"),
        (
            launching(kernels(), "nothing", 2048),
            "codelet tried: kernel nothing: cuLaunchKernel failed",
        ),
        (affine(), "the G has only its CUDA driver here"),
        (
            launching(kernels(), "stray", 1),
            "codelet tried: kernel stray: cuEventSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS",
        ),
        (launching(kernels(), "nothing", 1), "the G has failed"),
    ] {
        let error = runtime.task(&codelet).run().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let on_either = cuda_affine().cpu(|_| Ok(()));
    assert!((0..20).all(|_| runtime.task(&on_either).run().is_ok()));
}

#[test]
fn a_card_that_another_process_has_fails_only_the_tasks_that_need_it() {
    if inside(|| cuda_lab(Spec::of([Gpu { fault: Some(Fault::Taken), ..Gpu::default() }]))) {
        let runtime = start(&[("STARPU_NCPU", "1")]);
        let error = runtime.task(&cuda_affine()).submit().unwrap_err().to_string();
        assert!(error.contains("Fake GPU did not open"), "{error}");
        assert_eq!(runtime.task(&cuda_affine().cpu(|_| Ok(()))).run().unwrap().worker.index(), 1);
    }
}

#[test]
fn the_examples_run_on_two_cards() {
    let lab = cuda_lab(Spec::of([Gpu::default(), Gpu::default()]));
    lab.other(example("histogram"), "STARPU_NCPU=2")
        .exits(0)
        .says("CUDA 0: 25 tasks CUDA 1: 25 tasks");
    lab.other(example("cuda_overhead"), "100").exits(0).says("Per bare launch");
    let source = project("runtime/examples/kernels.cu");
    let built = lab.other(example("histogram"), &source.display().to_string().replace(' ', "␣"));
    assert!(
        built.out.contains("holds 10000") || built.err.contains("needs NVRTC"),
        "{}",
        built.err
    );
}
