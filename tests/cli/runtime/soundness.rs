//! Codelets, sizes and drivers that do their worst.

use std::panic::panic_any;

use super::*;

/// Dropping it panics with another of its kind.
#[derive(Debug, thiserror::Error)]
#[error("a bomb")]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_any(Bomb);
    }
}

#[test]
fn destructors_that_panic_stop_no_worker() {
    let runtime = on_cpus(1);
    let data = runtime.variable(0);
    let in_payload = Codelet::new("payload").cpu(|_| panic_any(Bomb));
    assert!(matches!(runtime.task(&in_payload).write(&data).run(), Err(Error::Panic(_))));

    runtime.pause();
    let held = Bomb;
    let in_closure = Codelet::new("closure").cpu(move |_| Ok(_ = &held));
    let task = runtime.task(&in_closure).value(Bomb).submit().unwrap();
    drop(in_closure);
    runtime.resume();
    assert!(matches!(task.wait(), Err(Error::Panic(_))));

    let in_error = Codelet::new("error").cpu(|_| Err(Error::codelet(Bomb)));
    for _ in 0..10 {
        runtime.task(&in_error).write(&data).submit().unwrap();
        runtime.task(&nothing()).read(&data).submit().unwrap();
    }
    assert!(matches!(runtime.wait_all(), Err(Error::Codelet(_))));
    data.set(&[4]).unwrap();
    // A thread lets go of a task's record only after it has submitted many more.
    (0..2000).for_each(|_| drop(runtime.task(&nothing()).submit().unwrap()));
    runtime.task(&in_error).submit().unwrap();
    drop(runtime);
    assert_eq!(data.gather().unwrap(), [4]);
}

#[test]
fn a_kernel_ends_before_its_data_is_freed_whatever_its_codelet_throws() {
    if inside(|| Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1")) {
        let (runtime, program) = (start(&[]), Program::from_source(CODE));
        let throws = Codelet::new("throws").opencl(move |task| {
            let piece = task.piece(0)?;
            let arguments = [piece.into(), Argument::value(2u32), Argument::value(1u32)];
            for _ in 0..10 {
                // SAFETY: one work-item for each element of the piece.
                unsafe {
                    task.launch(&program, "affine", WorkSize::new([piece.shape().1]), &arguments)
                }?;
            }
            panic_any(Bomb)
        });
        let task = runtime.task(&throws).read_write(&runtime.vector_from(vec![0u32; 10 << 20]));
        assert!(matches!(task.run(), Err(Error::Panic(_))));
        let data = runtime.variable(1u32);
        runtime.task(&affine()).read_write(&data).run().unwrap();
        assert_eq!(data.gather().unwrap(), [3]);
    }
}

#[test]
fn memory_that_a_lost_device_may_still_use_is_never_freed() {
    if inside(|| Lab::new().gpus([Gpu { fault: Some(Fault::LostInKernel), ..Gpu::default() }])) {
        let runtime = start(&[]);
        let values = vec![1u32; 1000];
        let (address, data) = (values.as_ptr(), runtime.vector_from(values));
        // The first fails in its kernel, and the second while its data is copied.
        for start in ["codelet affine: kernel affine: ", "codelet affine: cl"] {
            let error = runtime.task(&affine()).read_write(&data).run().unwrap_err();
            assert!(
                matches!(error, Error::Driver(_)) && error.to_string().starts_with(start),
                "{error}"
            );
            data.set(&[5; 1000]).unwrap();
        }
        let returned = data.into_vec().unwrap();
        assert_eq!(returned, [5; 1000]);
        assert_ne!(returned.as_ptr(), address);
    }
}

#[test]
fn empty_pieces_at_every_edge_lie_within_their_buffers() {
    if !inside(|| Lab::new().pocl().with("STARPU_OPENCL_ON_CPUS", "1")) {
        return;
    }
    let check = Codelet::new("check")
        .cpu(|task| {
            task.write_rows::<u32>(0)
                .map(|mut rows| assert!(rows.iter_mut().all(|row| row.is_empty())))
        })
        .opencl(|task| {
            use starpu_runtime::opencl3::memory::ClMem;
            let piece = task.piece(0)?;
            assert!(piece.offset() * size_of::<u32>() < piece.buffer().size().unwrap());
            Ok(())
        });
    for zero_copy in ["0", "1"] {
        let runtime = start(&[
            ("STARPU_NCPU", "1"),
            ("STARPU_OPENCL_ZERO_COPY", zero_copy),
            ("STARPU_LIMIT_OPENCL_MEM", "1"),
        ]);
        let large = runtime.matrix(&vec![1u32; 1 << 20], 1024, 1000, 1024).unwrap();
        let one_row = runtime.matrix(&[1u32; 4], 1, 4, usize::MAX).unwrap();
        for data in [large, one_row, runtime.vector(&[])] {
            let (rows, columns) = data.shape();
            for (rows, columns) in [
                (rows..rows, columns..columns),
                (rows..rows, 0..columns),
                (0..rows, columns..columns),
            ] {
                let empty = data.block(rows, columns).unwrap();
                for worker in runtime.workers() {
                    runtime.task(&check).read_write(&empty).on(worker.id).run().unwrap();
                }
                assert_eq!(empty.gather().unwrap(), [0u32; 0]);
            }
            assert_eq!(data.gather().unwrap(), vec![1; rows * columns]);
        }
    }
}

#[test]
fn scratch_space_is_taken_when_its_task_runs_and_too_much_is_an_error() {
    let runtime = on_cpus(1);
    let dirty = Codelet::new("dirty").cpu(|task| {
        let space = task.write::<u64>(0)?;
        assert_eq!(*space, [0; 500]);
        space.fill(1);
        Ok(())
    });
    assert!(matches!(
        runtime.task(&dirty).scratch::<u64>(usize::MAX).submit(),
        Err(Error::Misuse(_))
    ));
    let beyond_any_machine = runtime.task(&dirty).scratch::<u64>(1 << 58).submit().unwrap();
    assert!(
        matches!(beyond_any_machine.wait(), Err(Error::Resource(text)) if text.contains("scratch"))
    );
    for _ in 0..3 {
        runtime.task(&dirty).scratch::<u64>(500).run().unwrap();
    }
}
