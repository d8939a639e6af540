//! The costs of codelets, which last from run to run.

use std::time::Duration;

use super::*;

const FILE: &str = "home/.starpu/sampling/costs/lab.toml";

/// Runs one program's tasks under `dmda`, and returns its trials and its notes.
fn run_program(codelet: &Codelet) -> (u64, String) {
    run_tasks(codelet, 12)
}

fn run_tasks(codelet: &Codelet, count: usize) -> (u64, String) {
    let runtime = start(&[("STARPU_SCHED", "dmda"), ("STARPU_NCPU", "1")]);
    (0..count)
        .for_each(|_| _ = runtime.task(codelet).read_write(&runtime.variable(1u32)).run().unwrap());
    // A task's report may reach the scheduler just after its end.
    runtime.task(&nothing()).run().unwrap();
    (runtime.profile().iter().map(|worker| worker.trials).sum(), runtime.notes().join("\n"))
}

fn on_both() -> Codelet {
    affine().cpu(|_| Ok(()))
}

fn starpu(arguments: &str) -> Done {
    finish(std::process::Command::new(STARPU).args(arguments.split(' ')))
}

fn stored(field: &str) -> Vec<Value> {
    let report = starpu("predict --costs --format json").exits(0).json();
    let costs =
        report["costs"].as_array().unwrap().iter().filter(|cost| cost["codelet"] == "affine");
    costs.map(|cost| cost[field].clone()).collect()
}

fn lab() -> Lab {
    Lab::new().gpus([small("A")])
}

#[test]
fn a_later_run_tries_nothing_out_until_the_costs_are_cleared() {
    if !inside(lab) {
        return;
    }
    starpu("predict --costs").exits(0).says("None is stored");
    // Five runs are too few for a busy machine's noise to pass for a drift.
    assert_eq!([run_program(&on_both()).0, run_tasks(&on_both(), 5).0], [4, 0]);
    starpu("predict --costs").exits(0).says("affine").says("opencl A");
    starpu("predict --costs --format csv").exits(0).says("affine,0,opencl A,4,");
    starpu("predict --clear-costs afine").exits(2).says("no costs of \"afine\"");
    starpu("predict --clear-costs affine").exits(0).says("Cleared 2 stored costs");
    starpu("predict --costs").exits(0).says("nothing").never_says("affine");
    assert_eq!(run_program(&on_both()).0, 4);
    starpu("predict --clear-costs").exits(0);
    starpu("predict --costs").says("None is stored");
}

#[test]
fn another_version_is_learned_again() {
    if !inside(lab) {
        return;
    }
    run_program(&on_both());
    let (trials, notes) = run_program(&on_both().version(2));
    assert!(trials == 4 && notes.contains("codelet affine is of version 2"), "{trials}: {notes}");
    assert_eq!(stored("version"), [2, 2]);
}

#[test]
fn times_that_have_drifted_are_learned_again_on_every_worker() {
    if !inside(lab) {
        return;
    }
    run_program(&on_both());
    // The CPU seems far the better, and has since become slow.
    let mut file: toml::Table = std::fs::read_to_string(FILE).unwrap().parse().unwrap();
    for cost in file["cost"].as_array_mut().unwrap() {
        let is_cpu = cost["worker"].as_str().unwrap().starts_with("cpu");
        cost["time_us"] = toml::Value::Float(if is_cpu { 1.0 } else { 1e9 });
    }
    std::fs::write(FILE, file.to_string()).unwrap();
    let slow = affine().cpu(|_| {
        std::thread::sleep(Duration::from_millis(2));
        Ok(())
    });
    let (trials, notes) = run_program(&slow);
    assert!(trials == 2 && notes.contains("codelet affine now takes"), "{trials}: {notes}");
    let times = Vec::from_iter(stored("time_us").iter().map(|time| time.as_f64().unwrap()));
    assert!(times[0] >= 2000.0 && times[1] < 1e8, "{times:?}");
}

#[test]
fn a_damaged_file_is_named_and_kept_and_a_newer_one_is_left_alone() {
    if !inside(lab) {
        return;
    }
    run_program(&on_both());
    let sound = std::fs::read_to_string(FILE).unwrap();
    for damaged in
        ["", &sound[..sound.len() - 8], &sound.replace("time_us = ", "time_us = -"), "\0\0"]
    {
        std::fs::write(FILE, damaged).unwrap();
        starpu("predict --costs").exits(3).says("lab.toml is damaged");
        let (trials, notes) = run_program(&on_both());
        assert!(trials == 4 && notes.contains("lab.toml is damaged"), "{trials}: {notes}");
        assert_eq!(std::fs::read_to_string(format!("{FILE}.damaged")).unwrap(), damaged);
        assert_eq!(stored("bytes"), [4, 4]);
    }
    std::fs::write(FILE, "format_version = 2").unwrap();
    assert!(run_program(&on_both()).1.contains("newer release"));
    assert_eq!(std::fs::read_to_string(FILE).unwrap(), "format_version = 2");
}

#[test]
fn runtimes_that_overlap_keep_each_others_costs() {
    if !inside(lab) {
        return;
    }
    let runtimes = ["first", "second"].map(|name| {
        let runtime = start(&[("STARPU_SCHED", "dmda"), ("STARPU_NCPU", "1")]);
        runtime.task(&Codelet::new(name).cpu(|_| Ok(()))).run().unwrap();
        runtime
    });
    std::thread::scope(|scope| runtimes.map(|runtime| drop(scope.spawn(|| drop(runtime)))));
    starpu("predict --costs").says("first").says("second");
}
