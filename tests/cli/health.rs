//! What `doctor` makes of NVML's answers, each fault beside its healthy twin.

use crate::support::*;

const IDLE: u64 = 0x1;
const POWER_CAP: u64 = 0x4;
const HARDWARE_SLOWDOWN: u64 = 0x8;
const SOFTWARE_THERMAL: u64 = 0x20;
const HARDWARE_THERMAL: u64 = 0x40;
const POWER_BRAKE: u64 = 0x80;

fn lab_with(healths: &[Health]) -> Lab {
    let mut spec = cards(healths.len() as u32);
    for (gpu, health) in spec.devices.iter_mut().zip(healths) {
        gpu.health = health.clone();
    }
    Lab::roomy().cuda(spec.clone()).nvml(spec).with("STARPU_API", "cuda")
}

fn throttled(throttle_reasons: u64) -> Health {
    Health { throttle_reasons, ..Health::default() }
}

fn nvlinks(up: usize, down: usize) -> Health {
    Health { nvlinks: [vec![true; up], vec![false; down]].concat(), ..Health::default() }
}

#[test]
fn each_fault_is_one_finding_about_its_card() {
    let sound = Health::default;
    for (health, severity, words) in [
        (Health { uncorrected_errors: 2, ..sound() }, "error", "2 uncorrected ECC errors"),
        (Health { remapping_is_pending: true, ..sound() }, "error", "pending"),
        (Health { remapping_has_failed: true, ..sound() }, "error", "remapping that failed"),
        (throttled(HARDWARE_SLOWDOWN), "error", "hardware slowdown"),
        (throttled(HARDWARE_SLOWDOWN | POWER_BRAKE), "error", "power brake"),
        (throttled(HARDWARE_SLOWDOWN | HARDWARE_THERMAL | SOFTWARE_THERMAL), "error", "thermal"),
        (throttled(SOFTWARE_THERMAL), "warning", "thermal slowdown"),
        (Health { pcie_replays: 9000, ..sound() }, "warning", "9000 PCIe replays"),
        (Health { compute_mode: 2, ..sound() }, "error", "prohibited"),
        (nvlinks(16, 2), "warning", "2 of its 18 NVLinks down: link 16-17"),
    ] {
        let lab = lab_with(&[sound(), health]);
        let report = lab.json("doctor --strict", 1);
        let mut problems = report["findings"].as_array().unwrap().clone();
        problems.retain(|finding| finding["severity"] != "ok");
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert_eq!(problems[0]["severity"], severity, "{words}");
        assert!(problems[0]["summary"].as_str().unwrap().contains(words), "{problems:?}");
        assert_eq!(column(&problems[0]["cards"], "index"), json!([1]));
        // The fault of another job's card is not this job's.
        lab.run("CUDA_VISIBLE_DEVICES=0 doctor --strict").exits(0);
        lab.run("CUDA_VISIBLE_DEVICES=0 doctor --strict --whole-node").exits(1);
    }
}

#[test]
fn what_healthy_cards_show_is_no_problem() {
    let sound = Health::default;
    for (health, words) in [
        (Health { is_unsupported: true, uncorrected_errors: 1, ..sound() }, "no fault"),
        (Health { corrected_errors: 40, pcie_replays: 7, ..sound() }, "no fault"),
        (throttled(IDLE | POWER_CAP), "no fault"),
        (Health { compute_mode: 3, ..sound() }, "exclusive compute mode"),
        (Health { is_partitioned: true, ..nvlinks(0, 12) }, "MIG mode"),
        (Health { process_id: Some(4711), ..sound() }, "PID 4711"),
    ] {
        lab_with(&[health]).run("doctor --strict").exits(0).says(words);
    }
}

#[test]
fn links_that_are_down_are_judged_by_the_cards_likes() {
    for (links, status) in [
        (vec![nvlinks(18, 0), nvlinks(17, 1)], 1),
        (vec![nvlinks(18, 0), nvlinks(18, 0), nvlinks(18, 0), nvlinks(0, 18)], 1),
        (vec![nvlinks(0, 12); 2], 0),
        (vec![nvlinks(4, 8); 2], 0),
        (vec![nvlinks(5, 1); 4], 0),
    ] {
        lab_with(&links).run("doctor --strict").exits(status);
    }
}

#[test]
fn a_library_that_gives_no_answer_leaves_the_cards_unchecked() {
    let lab = lab_with(&[Health::default()]);
    let lab = lab.nvml(Spec { init_result: Some(9), ..cards(1) });
    lab.run("doctor --strict").exits(0).says("unchecked, because NVML did not start");
    let lab = lab.nvml(Spec { init_result: Some(18), ..cards(1) });
    lab.run("doctor --strict").exits(1).says("another release than the kernel module");
    let lab = lab.nvml(Spec { fault: Some(Fault::Crash), ..cards(1) });
    lab.run("doctor --strict").exits(1).says("NVML crashed").says("through CUDA works");
}
