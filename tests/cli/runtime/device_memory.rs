//! What is kept on a device whose memory is short, and what is moved.

use super::*;

const MIB: u64 = 1 << 20;

#[test]
fn tiles_of_matrices_that_do_not_fit_together_move_about_once() {
    for (budget, tiles, most_mib) in [(48, 4, 48), (47, 4, 64), (47, 8, 64), (24, 8, 64)] {
        let lab = copying_pocl().with("STARPU_LIMIT_OPENCL_MEM", budget.to_string());
        let output = lab.other(example("workloads"), &format!("tiles {tiles}")).exits(0);
        let moved: u64 = output.out.split_whitespace().nth(2).unwrap().parse().unwrap();
        assert!(moved / MIB <= most_mib, "{moved} bytes under {budget} MiB in {tiles} tiles");
    }
}

#[test]
fn the_data_that_was_used_longest_ago_is_evicted() {
    if inside(|| Lab::new().gpus([small("A")])) {
        let (runtime, affine) = (start(&[("STARPU_LIMIT_OPENCL_MEM", "1")]), affine());
        let data = [(); 4].map(|()| runtime.vector(&vec![0u32; 75_000]));
        let moved = |index: usize| {
            runtime.task(&affine).read_write(&data[index]).run().unwrap().bytes_moved / 300_000
        };
        assert_eq!([0, 1, 2, 0, 3, 0, 2, 1].map(moved), [1, 1, 1, 0, 2, 0, 0, 2]);
        assert_eq!(data.map(|data| data.gather().unwrap()[74_999]), [7, 3, 3, 1]);
    }
}

#[test]
fn memory_that_another_program_holds_is_made_up_for_by_eviction() {
    if inside(|| Lab::new().gpus([Gpu { free_bytes: 1_000_000, ..Gpu::default() }])) {
        let (runtime, affine) = (start(&[]), affine());
        let data = [(); 5].map(|()| runtime.vector(&vec![0u32; 100_000]));
        let too_large = runtime.vector(&vec![0u32; 400_000]);
        for piece in data.iter().chain(&too_large.split(4)).chain(&data) {
            runtime.task(&affine).read_write(piece).submit().unwrap();
        }
        runtime.task(&affine).scratch::<u32>(200_000).submit().unwrap();
        runtime.wait_all().unwrap();
        assert!(data.iter().all(|data| data.gather().unwrap() == [3; 100_000]));
        assert!(too_large.gather().unwrap() == [1; 400_000]);
        let failure = runtime.task(&affine).read_write(&too_large).run().unwrap_err();
        assert!(failure.to_string().contains("CL_MEM_OBJECT_ALLOCATION_FAILURE"), "{failure}");
    }
}

#[test]
fn far_ends_of_a_vector_fit_a_device_that_the_vector_does_not() {
    if inside(|| Lab::new().gpus([small("A")])) {
        let runtime = start(&[("STARPU_LIMIT_OPENCL_MEM", "1")]);
        let vector = runtime.vector(&vec![1u32; 1_000_000]);
        let pieces = vector.split(10);
        let task = runtime.task(&affine()).read_write(&pieces[9]).read(&pieces[0]);
        assert_eq!(task.run().unwrap().bytes_moved, 800_000);
        assert!(vector.gather().unwrap() == [vec![1; 900_000], vec![3; 100_000]].concat());
        let all = runtime.task(&affine()).read_write(&vector).submit();
        assert!(
            matches!(all, Err(Error::NoWorker { reason, .. }) if reason.contains("fit no device"))
        );
    }
}

#[test]
fn uneven_bands_of_a_matrix_that_fits_come_to_stay() {
    if inside(copying_pocl) {
        let runtime = start(&[("STARPU_LIMIT_OPENCL_MEM", "6")]);
        let [idle, matrix] =
            [(); 2].map(|()| runtime.matrix_from(vec![1u32; 1_000_000], 1000, 1000, 1000).unwrap());
        let on_device = Codelet::new("nothing").opencl(|_| Ok(()));
        let moved =
            |data: &Data<u32>| runtime.task(&on_device).read_write(data).run().unwrap().bytes_moved;
        moved(&idle);
        let sweeps = [(); 3].map(|()| matrix.split(3).iter().map(moved).sum::<u64>());
        assert_eq!(sweeps[2], 0, "{sweeps:?}");
        assert!(matrix.gather().unwrap() == vec![1; 1_000_000]);
    }
}

#[test]
fn narrow_bands_are_packed_only_where_they_could_not_run_before() {
    if !inside(copying_pocl) {
        return;
    }
    const SIDE: usize = 1024;
    let program = Program::from_source(
        "kernel void add(global uint *data, ulong at, ulong stride) { data[at + get_global_id(1) * stride + get_global_id(0)] += 1; }",
    );
    let strides = Arc::new(Mutex::new(Vec::new()));
    let add = |asks: bool| {
        let (program, strides) = (program.clone(), strides.clone());
        Codelet::new("add").opencl(move |task| {
            let piece = task.piece(0)?;
            let stride = if asks { piece.leading_dimension() } else { SIDE };
            strides.lock().unwrap().push(stride);
            let size = WorkSize::new([piece.shape().1, piece.shape().0]);
            // SAFETY: one work-item for each element of the piece, if the launch is not refused.
            unsafe { task.launch(&program, "add", size, &[piece.into(), Argument::value(stride)]) }
        })
    };
    let runtime = start(&[("STARPU_LIMIT_OPENCL_MEM", "1"), ("STARPU_NCPU", "1")]);
    let matrix =
        runtime.matrix_from(Vec::from_iter(0..(SIDE * SIDE) as u32), SIDE, SIDE, SIDE).unwrap();
    let bands = matrix.split(16);
    // The tile lies in a packed band, and fits with the matrix's own layout.
    for piece in bands.iter().chain([&bands[15].block(0..8, 0..8).unwrap()]) {
        runtime.task(&add(true)).read_write(piece).run().unwrap();
    }
    assert_eq!(*strides.lock().unwrap(), [vec![64; 16], vec![SIDE]].concat());
    for (index, value) in matrix.gather().unwrap().into_iter().enumerate() {
        let is_in_tile = index / SIDE < 8 && (960..968).contains(&(index % SIDE));
        assert_eq!(value as usize, index + 1 + usize::from(is_in_tile));
    }

    let on_device = |codelet: &Codelet| {
        runtime.task(codelet).read(&bands[0]).run().map(|profile| profile.worker.index() == 0)
    };
    let either = add(false).cpu(|_| Ok(()));
    assert!((0..20).all(|_| !on_device(&either).unwrap()), "it keeps to the CPU, as it always has");
    assert!(on_device(&add(false)).unwrap_err().to_string().contains("leading_dimension()"));
    let (tile, sum) =
        (matrix.block(0..2, 0..2).unwrap(), starpu_runtime::Reduction::new(0, |a, b| a + b));
    let refused = runtime.task(&add(false)).reduce(&tile, &sum).run().unwrap_err();
    assert!(refused.to_string().contains("leading_dimension()"));
}
