//! Cards that other programs use, and how long a check may take.

use crate::support::*;

#[test]
fn a_refusal_is_a_fault_unless_nvml_shows_another_user() {
    let idle = Health::default;
    let job = |compute_mode, used_bytes| Health {
        compute_mode,
        process_id: Some(7),
        used_bytes,
        ..idle()
    };
    let fault = ["error device-refuses", "error too-few-devices"].as_slice();
    for (refusal, health, problems) in [
        (Fault::Taken, job(3, 1 << 30), [].as_slice()),
        (Fault::Taken, Health { compute_mode: 3, used_bytes: 1 << 30, ..idle() }, &[]),
        (Fault::Full, job(0, 80 << 30), &[]),
        (Fault::Taken, idle(), fault),
        (Fault::Taken, Health { compute_mode: 3, ..idle() }, fault),
        (Fault::Taken, job(0, 1 << 30), fault),
        (Fault::Full, idle(), fault),
    ] {
        let mut spec = cards_with(&[idle(), health]);
        spec.devices[1].fault = Some(refusal);
        let findings = node(spec).finds("doctor --whole-node --expect-devices 2", problems);
        assert_eq!(unchecked(&findings, "device-in-use") == "in-use", problems.is_empty());
    }
}

#[test]
fn a_passive_check_opens_no_context() {
    let mut spec = cards(2);
    spec.devices[1].on_load = Some(("opened".into(), String::new()));
    let lab = node(spec);
    let report = lab.json("doctor --passive --strict --expect-devices 2", 0);
    assert_eq!(column(&report["devices"], "tried"), json!([false, false]));
    assert!(!lab.path("opened").exists());
    lab.finds("doctor --passive --expect-devices 3", &["error too-few-devices"]);
    lab.run("doctor").exits(0);
    assert!(lab.path("opened").exists());
}

#[test]
fn another_users_mps_server_does_not_hold_the_check_up() {
    let lab = node(cards(1)).cuda(Spec { has_mps_server: true, ..cards(1) });
    lab.finds(&format!("CUDA_MPS_PIPE_DIRECTORY=. doctor --whole-node {HANG_TIMEOUT}"), &[]);
}

#[test]
fn advice_for_the_runtime_never_fails_a_strict_check() {
    node(cards(2))
        .run("STARPU_NCPU=40 STARPU_NCUDA=3 doctor --strict")
        .exits(0)
        .says("Several workers share");
}

/// One after another, the last three would come after the default deadline.
#[test]
fn eight_hung_cards_are_all_found_within_the_deadline() {
    let mut spec = cards(8);
    spec.devices.iter_mut().for_each(|gpu| gpu.fault = Some(Fault::Hang));
    let lab = node(spec);
    let findings = lab.finds(&format!("doctor {HANG_TIMEOUT}"), &["error device-hung"]);
    assert_eq!(findings[0]["cards"].as_array().unwrap().len(), 8);
    let findings =
        lab.finds("doctor --deadline 5s", &["warning nvml-error", "warning device-fails"]);
    assert_eq!(unchecked(&findings, "device-fails"), "out-of-time");
}

#[test]
fn a_driver_that_takes_longer_to_start_than_a_job_may_is_only_slow() {
    let lab = node(cards(2)).cuda(Spec { start_s: 11, ..cards(2) });
    finish(lab.command(STARPU, "doctor --strict").env_remove("STARPU_TIMEOUT")).exits(0);
}

#[test]
fn an_idle_cards_figures_outrank_a_busy_cards() {
    let state = |up_mb_s, is_busy: bool| {
        let mut spec =
            cards_with(&[Health { process_id: is_busy.then_some(7), ..Health::default() }]);
        spec.devices[0].up_mb_s = up_mb_s;
        spec
    };
    let with = |lab: Lab, spec: Spec| lab.cuda(spec.clone()).nvml(spec);
    let stored = |lab: &Lab, line: &str| {
        let report = lab.json(line, 0);
        let up = link(&report["links"], "NUMA 0", "CUDA 0", "pinned");
        (
            (up["bandwidth_mb_s"].as_f64().unwrap() / 1600.0 * 10.0).round(),
            up["beside_other_work"] == true,
        )
    };
    let look = "machine-display --no-calibrate";

    let lab = node(state(500.0, true));
    lab.run("calibrate-bus").exits(0).says("another program was using the card");
    lab.run("predict 1MB").exits(0).says("another program was using the card");
    lab.run("compare").exits(0).says("unchecked");
    assert_eq!(stored(&lab, "machine-display"), (5.0, true));

    let lab = with(lab, state(1000.0, false));
    lab.finds("doctor", &["warning calibration-too-low"]);
    assert_eq!(stored(&lab, "machine-display"), (10.0, false));

    let lab = with(lab, state(500.0, true));
    lab.run("calibrate-bus").exits(3).says("figures of the idle card were kept");
    assert_eq!(stored(&lab, look), (10.0, false));
    lab.run("calibrate-bus --overwrite").exits(0);
    assert_eq!(stored(&lab, look), (5.0, true));

    let lab = with(lab, state(700.0, false));
    lab.run("calibrate-bus").exits(0);
    assert_eq!(stored(&lab, look), (7.0, false));
}
