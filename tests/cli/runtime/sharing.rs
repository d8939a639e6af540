//! Reductions and commuting writes, which let tasks share data without forming a chain.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, mpsc};

use starpu_runtime::Reduction;

use super::*;

fn add() -> Codelet {
    Codelet::new("add").cpu(|task| {
        let &term: &u32 = task.value()?;
        task.write::<u32>(0)?.iter_mut().for_each(|value| *value += term);
        Ok(())
    })
}

#[test]
fn the_tasks_of_a_reduction_run_side_by_side() {
    let (runtime, meeting) = (on_cpus(3), Barrier::new(3));
    let meet = Codelet::new("meet").cpu(move |task| {
        meeting.wait();
        task.write::<u32>(0).map(|total| total[0] += 1)
    });
    let (total, sum) = (runtime.variable(10u32), Reduction::new(0, |a, b| a + b));
    (0..30).for_each(|_| drop(runtime.task(&meet).reduce(&total, &sum).submit().unwrap()));
    assert_eq!(total.gather().unwrap(), [40]);
}

#[test]
fn a_reduction_is_folded_for_whoever_uses_any_of_its_elements_next() {
    let (runtime, add, sum) = (on_cpus(2), add(), Reduction::new(0u32, |a, b| a + b));
    let vector = runtime.vector_from(vec![1u32; 4]);
    let contribute = |piece: &Data<u32>, term: u32| {
        (0..10).for_each(|_| {
            drop(runtime.task(&add).reduce(piece, &sum).value(term).submit().unwrap())
        });
    };
    contribute(&vector, 1);
    vector.split(4)[0].set(&[0]).unwrap();
    contribute(&vector.split(2)[0], 10);
    contribute(&vector, 100);
    assert_eq!(vector.gather().unwrap(), [1100, 1111, 1011, 1011]);
    contribute(&vector, 1);
    vector.set(&[5; 4]).unwrap();
    contribute(&vector, 2);
    assert_eq!(vector.into_vec().unwrap(), [25; 4]);
}

#[test]
fn a_failed_contribution_or_fold_spoils_the_total() {
    let (runtime, add, sum) = (on_cpus(2), add(), Reduction::new(0u32, |a, b| a + b));
    let total = runtime.variable(0u32);
    for index in 0..20 {
        let task = runtime.task(&add).reduce(&total, &sum);
        if index == 3 { task } else { task.value(1u32) }.submit().unwrap();
    }
    assert!(total.gather().unwrap_err().to_string().contains("not given a value"));
    total.set(&[0]).unwrap();
    let panics = Reduction::new(0u32, |_, _| panic!("in the fold"));
    runtime.task(&add).reduce(&total, &panics).value(1u32).submit().unwrap();
    assert!(total.gather().unwrap_err().to_string().contains("in the fold"));
    total.set(&[7]).unwrap();
    runtime.shutdown().unwrap();
    assert_eq!(total.gather().unwrap(), [7]);
}

#[test]
fn a_task_that_commutes_overtakes_one_whose_input_is_late() {
    let (runtime, (sender, receiver)) = (on_cpus(2), mpsc::channel::<()>());
    let receiver = Mutex::new(receiver);
    let late =
        Codelet::new("late").cpu(move |_| receiver.lock().unwrap().recv().map_err(Error::codelet));
    let (input, total) = (runtime.variable(0u32), runtime.variable(0u32));
    runtime.task(&late).write(&input).submit().unwrap();
    let first = runtime.task(&add()).commute(&total).read(&input).value(1u32).submit().unwrap();
    runtime.task(&add()).commute(&total).value(2u32).run().unwrap();
    assert!(!first.is_finished());
    sender.send(()).unwrap();
    assert_eq!(total.gather().unwrap(), [3]);
}

#[test]
fn tasks_that_commute_on_several_pieces_take_turns_on_each() {
    for scheduler in ["eager", "lws"] {
        let runtime =
            start(&[("STARPU_NOPENCL", "0"), ("STARPU_NCPU", "4"), ("STARPU_SCHED", scheduler)]);
        let (vector, is_held) =
            (runtime.vector(&[0u32; 5]), [(); 5].map(|()| AtomicBool::new(false)));
        let both = Codelet::new("both").cpu(move |task| {
            let pair: &[usize; 2] = task.value()?;
            assert!(pair.iter().all(|&piece| !is_held[piece].swap(true, Ordering::SeqCst)));
            std::thread::yield_now();
            pair.iter().for_each(|&piece| is_held[piece].store(false, Ordering::SeqCst));
            (0..2).try_for_each(|index| task.write::<u32>(index).map(|piece| piece[0] += 1))
        });
        let pieces = vector.split(5);
        for round in 0..2000 {
            let pair = [round % 5, (round + 1 + round / 5 % 4) % 5];
            runtime
                .task(&both)
                .commute(&pieces[pair[0]])
                .commute(&pieces[pair[1]])
                .value(pair)
                .submit()
                .unwrap();
        }
        assert_eq!(vector.gather().unwrap(), [800; 5]);
    }
}
