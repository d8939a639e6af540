//! The order in which tasks run, and what a failure spreads to.

use std::thread;

use super::*;

/// Each element is `None` in the model while its last writer has failed.
#[test]
fn overlapping_readers_and_failing_writers_match_sequential_execution() {
    const SIDE: usize = 6;
    let runtime = on_cpus(3);
    let sum_and_fill = Codelet::new("sum and fill").cpu(|task| {
        let &(expected_sum, fill): &(u64, Option<u64>) = task.value()?;
        thread::yield_now();
        assert_eq!(task.read_rows::<u64>(0)?.iter().flatten().sum::<u64>(), expected_sum);
        let fill = fill.ok_or(Error::codelet("planned"))?;
        task.write_rows::<u64>(1)?.iter_mut().for_each(|row| row.fill(fill));
        Ok(())
    });
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let data =
            [(); 2].map(|()| runtime.matrix(&[0u64; SIDE * SIDE], SIDE, SIDE, SIDE).unwrap());
        let mut model = [[[Some(0u64); SIDE]; SIDE]; 2];
        // With few shapes, the same rectangle is often read again.
        let mut band = || {
            let start = random.usize(..SIDE);
            if random.u8(..4) == 0 { 0..SIDE } else { start..random.usize(start..=SIDE) }
        };
        let shapes: Vec<_> = (0..3 + seed % 20).map(|_| (band(), band())).collect();
        let mut tasks = Vec::new();
        if seed % 2 == 0 {
            runtime.pause();
        }
        for number in 1..300 {
            let [from, to] = [(); 2].map(|()| random.choice(&shapes).unwrap().clone());
            let (source, target) = (random.usize(..2), random.usize(..2));
            let rows = &model[source][from.0.clone()];
            let sum: Option<u64> = rows.iter().flat_map(|row| &row[from.1.clone()]).copied().sum();
            let fill = (random.u8(..60) > 0).then_some(number);
            let task = runtime.task(&sum_and_fill).value((sum.unwrap_or(0), fill));
            let task = task.read(&data[source].block(from.0, from.1).unwrap());
            let task = task.write(&data[target].block(to.0.clone(), to.1.clone()).unwrap());
            let Ok(task) = task.priority(number as i32).submit() else { continue };
            model[target][to.0].iter_mut().for_each(|row| row[to.1.clone()].fill(sum.and(fill)));
            tasks.push((task, sum, fill));
            if seed % 2 == 1 && random.u8(..20) == 0 {
                data[target].set(&[number; SIDE * SIDE]).unwrap();
                model[target] = [[Some(number); SIDE]; SIDE];
            }
        }
        runtime.resume();
        for (task, sum, fill) in tasks {
            match (task.wait(), sum, fill) {
                (Ok(_), Some(_), Some(_)) | (Err(Error::Codelet(_)), Some(_), None) => {}
                (Err(Error::Dependency(_)), None, _) => {}
                other => panic!("seed {seed}: {other:?}"),
            }
        }
    }
}

#[test]
fn threads_that_submit_at_once_lose_no_task_and_see_no_half_done_one() {
    const ROUNDS: u32 = 2000;
    let runtime = start(&[
        ("STARPU_NOPENCL", "0"),
        ("STARPU_NCPU", "3"),
        ("STARPU_LIMIT_MAX_SUBMITTED_TASKS", "64"),
    ]);
    let [a, b] = [(); 2].map(|()| runtime.vector(&[0u32; 8]));
    let add_to_both = Codelet::new("add").cpu(|task| {
        for index in 0..2 {
            task.write::<u32>(index)?.iter_mut().for_each(|value| *value += 1);
        }
        Ok(())
    });
    let compare = Codelet::new("compare").cpu(|task| {
        assert_eq!(task.read::<u32>(0)?, task.read::<u32>(1)?);
        Ok(())
    });
    thread::scope(|scope| {
        for (first, second) in [(&a, &b), (&b, &a), (&a, &b), (&b, &a)] {
            let (runtime, add_to_both, compare) = (&runtime, &add_to_both, &compare);
            scope.spawn(move || {
                for round in 0..ROUNDS as usize {
                    let [x, y] = [first, second].map(|data| data.split(4).swap_remove(round % 4));
                    runtime.task(add_to_both).read_write(&x).read_write(&y).submit().unwrap();
                    runtime.task(compare).read(first).read(second).submit().unwrap();
                    if round % 100 == 0 {
                        assert!(x.gather().unwrap()[0] as usize > round / 4);
                    }
                }
            });
        }
    });
    runtime.wait_all().unwrap();
    assert_eq!([a, b].map(|data| data.into_vec().unwrap()), [[ROUNDS; 8]; 2]);
}

#[test]
fn counts_and_schedulers_are_checked_however_they_are_set() {
    let plain = || Settings::default().opencl_workers(0).cuda_devices(0);
    let dmda = plain().cpu_workers(3).scheduler(starpu_runtime::Scheduler::Dmda);
    assert!(format!("{dmda:?}").contains("dmda"));
    assert_eq!(Runtime::start(&dmda).unwrap().workers().len(), 3);
    for (settings, name) in [
        (plain().cpu_workers(usize::MAX), "STARPU_NCPU"),
        (plain().with("STARPU_SCHED", "heft").unwrap(), "STARPU_SCHED"),
        (plain().with("STARPU_LIMIT_MAX_SUBMITTED_TASKS", "many").unwrap(), "SUBMITTED_TASKS"),
    ] {
        assert!(Runtime::start(&settings).unwrap_err().to_string().contains(name));
    }
}

#[test]
fn a_failure_stays_with_the_piece_that_was_to_be_written() {
    let runtime = on_cpus(1);
    let vector = runtime.vector_from(vec![1, 2]);
    let pieces = vector.split(2);
    let fails = Codelet::new("fails").cpu(|_| Err(Error::codelet("planned")));
    runtime.task(&fails).write(&pieces[0]).submit().unwrap();
    assert!(matches!(vector.clone().into_vec(), Err(Error::Dependency(_))));
    assert_eq!(pieces[1].gather().unwrap(), [2]);
    pieces[0].set(&[7]).unwrap();
    assert_eq!(vector.into_vec().unwrap(), [7, 2]);
}

#[test]
fn a_failure_that_was_received_and_mended_is_not_told_again() {
    let fails = Codelet::new("fails").cpu(|_| Err(Error::codelet("planned")));
    for (is_received, is_mended) in [(true, true), (true, false), (false, true)] {
        let runtime = on_cpus(1);
        let [data, derived] = [(); 2].map(|()| runtime.variable(0));
        runtime.task(&fails).write(&data).submit().unwrap();
        runtime.task(&nothing()).read(&data).write(&derived).submit().unwrap();
        if is_received {
            derived.gather().unwrap_err();
        }
        data.set(&[1]).unwrap();
        if is_mended {
            runtime.task(&nothing()).write(&derived).run().unwrap();
        }
        assert_eq!(runtime.shutdown().is_ok(), is_received && is_mended);
    }

    // One that is mended does not hide a later one.
    let (runtime, panics) = (on_cpus(1), Codelet::new("panics").cpu(|_| panic!("unseen")));
    runtime.task(&fails).run().unwrap_err();
    runtime.task(&panics).submit().unwrap();
    assert!(matches!(runtime.shutdown(), Err(Error::Panic(_))));
}

#[test]
fn a_task_takes_any_number_of_pieces() {
    if !inside(|| Lab::new().gpus([Gpu { latency_us: 0.0, ..small("A") }])) {
        return;
    }
    const COUNT: usize = 5000;
    let runtime = start(&[("STARPU_NCPU", "1")]);
    let vector = runtime.vector(&[0u32; COUNT]);
    let with_all = |codelet| {
        vector.split(COUNT).iter().fold(runtime.task(codelet), |task, piece| task.read_write(piece))
    };
    let number = Codelet::new("number").cpu(|task| {
        (0..COUNT)
            .try_for_each(|index| task.write::<u32>(index).map(|piece| piece[0] = index as u32))?;
        assert!(task.write::<u32>(COUNT - 1).is_err());
        Ok(())
    });
    let on_device = affine();
    with_all(&number).run().unwrap();
    with_all(&on_device).run().unwrap();
    assert_eq!(vector.gather().unwrap(), Vec::from_iter([1].into_iter().chain(1..COUNT as u32)));
    let aliased = with_all(&number).read(&vector.block(0..1, 77..78).unwrap()).submit();
    assert!(aliased.unwrap_err().to_string().contains("data 77 and 5000 overlap"));
}

#[test]
fn strips_that_cross_match_sequential_execution() {
    const SIDE: usize = 24;
    let runtime = on_cpus(3);
    let check_and_fill = Codelet::new("check and fill").cpu(|task| {
        let &(expected_sum, fill): &(u64, Option<u64>) = task.value()?;
        let sum = match fill {
            None => task.read_rows::<u64>(0)?.iter().flatten().sum(),
            Some(fill) => task
                .write_rows(0)?
                .iter_mut()
                .flatten()
                .map(|value| std::mem::replace(value, fill))
                .sum::<u64>(),
        };
        assert_eq!(sum, expected_sum);
        Ok(())
    });
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let matrix = runtime.matrix(&[0u64; SIDE * SIDE], SIDE, SIDE, SIDE).unwrap();
        let (mut model, mut number) = ([[0u64; SIDE]; SIDE], 0);
        runtime.pause();
        for _ in 0..8 {
            let (is_rows, writes, width) = (random.bool(), random.u8(..3) > 0, random.usize(1..3));
            let length =
                if random.bool() { 0..SIDE } else { random.usize(..6)..random.usize(7..=SIDE) };
            let mut starts = Vec::from_iter((0..SIDE).step_by(width));
            random.shuffle(&mut starts);
            for start in starts.into_iter().skip(random.usize(..4)) {
                let [rows, columns] = if is_rows {
                    [start..start + width, length.clone()]
                } else {
                    [length.clone(), start..start + width]
                };
                let cells =
                    model[rows.clone()].iter_mut().flat_map(|row| &mut row[columns.clone()]);
                number += 1;
                let sum: u64 = cells
                    .map(|cell| std::mem::replace(cell, if writes { number } else { *cell }))
                    .sum();
                let task = runtime.task(&check_and_fill).value((sum, writes.then_some(number)));
                let strip = matrix.block(rows, columns).unwrap();
                // The latest task that may run goes first, which shows a missing edge.
                let task = if writes { task.read_write(&strip) } else { task.read(&strip) };
                task.priority(number as i32).submit().unwrap();
            }
        }
        runtime.resume();
        runtime.wait_all().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
