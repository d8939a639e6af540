//! Time spent stopped counts against no deadline, and ends up in no figure.

use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::kernels::lab_with;
use crate::support::*;

/// Longer than the `--timeout` that these tests give.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Stopped {
    /// As by Ctrl-Z: helpers are outside the terminal's process group.
    Command,
    /// As by a batch system's suspension.
    Everything,
    Helpers,
}

fn helpers_of(command: &Child) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", command.id())).unwrap().flatten();
    let children: String = threads
        .flat_map(|thread| std::fs::read_to_string(thread.path().join("children")))
        .collect();
    children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}

/// Runs a command, pauses it once it `has_begun`, and returns its JSON.
fn run_with_pause(
    lab: &Lab,
    line: &str,
    stopped: Stopped,
    has_begun: impl Fn(&Child) -> bool,
) -> Value {
    let mut command = lab.command(STARPU, &format!("{line} --timeout 4s --format json"));
    // A pause shows only on the real clock.
    command.env_remove("LD_PRELOAD");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the work has begun", || has_begun(&child));
    let processes = match stopped {
        Stopped::Command => vec![Pid::from_child(&child)],
        Stopped::Everything => [vec![Pid::from_child(&child)], helpers_of(&child)].concat(),
        Stopped::Helpers => helpers_of(&child),
    };
    processes.iter().for_each(|&process| _ = kill_process(process, Signal::STOP));
    std::thread::sleep(PAUSE);
    // A batch system resumes one process after another.
    for &process in &processes {
        _ = kill_process(process, Signal::CONT);
        std::thread::sleep(Duration::from_millis(300));
    }
    let output = child.wait_with_output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{report}\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_str(&report).unwrap()
}

/// The CPU time that the helpers have had, in hundredths of a second.
fn helpers_ticks(command: &Child) -> u64 {
    let ticks = |pid: Pid| {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(11)?.parse::<u64>().ok()
    };
    helpers_of(command).into_iter().filter_map(ticks).sum()
}

fn a_paused_kernel_passes_and_is_timed_without_the_pause(stopped: Stopped) {
    let lab = lab_with(
        "kernel void k(global volatile uint *x) { for (int i = 0; i < 30000000; i++) *x = *x * 3 + 1; }",
    );
    // This fills the compiler's cache, so that the helper's time goes to the kernel below.
    lab.run("run-kernel k.cl --global 1").exits(0);
    let line = "run-kernel k.cl --global 1 --repeat 8";
    let report = run_with_pause(&lab, line, stopped, |command| helpers_ticks(command) > 15);
    let result = &report["results"][0];
    for time in [&result["kernel_us"]["high"], &result["compile_us"], &result["build_us"]] {
        assert!(time.as_f64().unwrap() < PAUSE.as_secs_f64() * 1e6, "{result}");
    }
}

#[test]
fn ctrl_z_does_not_time_a_kernel_out() {
    a_paused_kernel_passes_and_is_timed_without_the_pause(Stopped::Command);
}

#[test]
fn a_suspended_job_does_not_time_a_kernel_out() {
    a_paused_kernel_passes_and_is_timed_without_the_pause(Stopped::Everything);
}

#[test]
fn a_stopped_helper_does_not_time_a_kernel_out() {
    a_paused_kernel_passes_and_is_timed_without_the_pause(Stopped::Helpers);
}

/// A device that writes the file `moving` when data first moves, and whose copies take long enough
/// for the pause to fall among them.
fn slow_device() -> Lab {
    let lab = Lab::new();
    let on_load = Some((lab.path("moving"), String::new()));
    lab.gpus([Gpu { latency_us: 30e3, up_mb_s: 2.0, down_mb_s: 2.0, on_load, ..small("A") }])
}

#[test]
fn a_suspended_doctor_blames_no_driver() {
    let lab = slow_device();
    let report =
        run_with_pause(&lab, "doctor", Stopped::Everything, |_| lab.path("moving").exists());
    assert_eq!(column(&report["devices"], "working"), json!([true]));
}

#[test]
fn a_suspended_calibration_stores_no_sample_of_the_pause() {
    let lab = slow_device();
    let line = "calibrate-bus --quick";
    let report = run_with_pause(&lab, line, Stopped::Everything, |_| lab.path("moving").exists());
    let links = report["links"].as_array().unwrap();
    assert_eq!(links.len(), 2);
    for point in links.iter().flat_map(|link| link["curve"].as_array().unwrap()) {
        assert!(point["high_us"].as_f64().unwrap() < PAUSE.as_secs_f64() * 1e6, "{point}");
    }
}
