//! What a codelet and its program need in order to work with BLAS, CLBlast and their own memory.

use std::ffi::c_void;
use std::ptr::null_mut;

use starpu_runtime::opencl3::memory::ClMem;

use super::*;

#[test]
fn cholesky_is_right_on_cpu_workers_and_a_device_with_uneven_tiles() {
    for variables in
        ["STARPU_NOPENCL=0", "STARPU_SCHED=dmda", "STARPU_SCHED=dmda STARPU_LIMIT_OPENCL_MEM=1"]
    {
        let lab =
            copying_pocl().with("STARPU_NCPU", "2").with("POCL_WORK_GROUP_SPECIALIZATION", "0");
        let output = lab.other(example("cholesky"), &format!("{variables} 603 7")).exits(0);
        assert!(!output.says("The factor is right").out.contains("OpenCL 0: 0 tasks"));
    }
    Lab::new().other(example("cholesky"), "4 5").exits(1).says("usage");
}

#[test]
fn clblast_works_on_pieces_through_the_tasks_queue() {
    if !inside(copying_pocl) {
        return;
    }
    type Handle = *mut c_void;
    type Saxpy = unsafe extern "C" fn(
        usize,
        f32,
        Handle,
        usize,
        usize,
        Handle,
        usize,
        usize,
        *mut Handle,
        *mut Handle,
    ) -> i32;
    // SAFETY: loading CLBlast has no conditions, and that is the routine's signature.
    let saxpy: Saxpy = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new("libclblast.so.1").unwrap()));
        *library.get("CLBlastSaxpy").unwrap()
    };
    let add_twice = Codelet::new("saxpy").opencl(move |task| {
        let (x, y, mut queue) = (task.piece(0)?, task.piece(1)?, task.queue().get());
        assert_eq!(task.context().get(), task.queue().context().unwrap());
        // SAFETY: both pieces have that length, and the task writes `y`.
        let status = unsafe {
            saxpy(
                x.shape().1,
                2.0,
                x.buffer().get(),
                x.offset(),
                1,
                y.buffer().get(),
                y.offset(),
                1,
                &mut queue,
                null_mut(),
            )
        };
        if status == 0 { Ok(()) } else { Err(Error::codelet(format!("CLBlast gave {status}"))) }
    });
    let runtime = start(&[]);
    let vector = runtime.vector_from((0..9).map(|index| index as f32).collect());
    let pieces = vector.split(3);
    runtime.task(&add_twice).read(&pieces[2]).read_write(&pieces[1]).run().unwrap();
    assert_eq!(vector.into_vec().unwrap(), [0.0, 1.0, 2.0, 15.0, 18.0, 21.0, 6.0, 7.0, 8.0]);
}

#[test]
fn a_vec_is_used_where_it_is_and_comes_back_itself() {
    if !inside(|| Lab::new().gpus([small("A")])) {
        return;
    }
    let runtime = start(&[]);
    let values: Vec<u32> = (0..14).collect();
    let address = values.as_ptr();
    let matrix = runtime.matrix_from(values, 3, 3, 5).unwrap();
    let tiles = matrix.tiles(3, 2);
    runtime.task(&affine()).read_write(&tiles[1][0]).submit().unwrap();
    let seen = tiles[1][0]
        .view(|rows| (rows.as_ptr(), rows.shape(), rows.leading_dimension(), rows[0].to_vec()));
    assert_eq!(seen.unwrap(), (address.wrapping_add(5), (1, 2), 5, vec![11, 13]));
    assert!(matches!(tiles[0][0].clone().into_vec(), Err(Error::Misuse(_))));

    runtime.task(&affine()).read_write(&tiles[2][1]).submit().unwrap();
    let expected = [0, 1, 2, 3, 4, 11, 13, 7, 8, 9, 10, 11, 25, 13];
    assert_eq!(
        matrix.clone().into_vec().unwrap(),
        expected,
        "a copy, while there are other handles"
    );
    drop(tiles);
    let returned = matrix.into_vec().unwrap();
    assert_eq!((returned.as_ptr(), &returned[..]), (address, &expected[..]));
    assert!(matches!(runtime.matrix_from(returned, 3, 5, 5), Err(Error::Misuse(_))));
}
