//! `burn-in` on PoCL, behind a wrapper that gives it faults, and with a fake NVML beside it.

use std::process::Stdio;

use crate::support::*;

/// The wrapper's late faults come after 5 s.
const LONG_ENOUGH: &str = "burn-in --duration 12s";
const SHORT: &str = "burn-in --duration 1s";

fn lab_with(cards: usize) -> Lab {
    Lab::roomy().faulty_pocl(cards)
}

/// Requires that the second of two cards fails with this code and these words, and the first
/// passes.
#[track_caller]
fn second_fails(lab: &Lab, line: &str, code: &str, words: &str) {
    let report = lab.json(line, 1);
    assert_eq!(
        column(&report["devices"], "verdict"),
        json!(["pass", "fail"]),
        "{}",
        report["findings"]
    );
    let (first, next) = (&report["findings"][0], &report["findings"][1]);
    assert_eq!(
        (&first["code"], column(&first["cards"], "index")),
        (&json!(code), json!([1])),
        "{first}"
    );
    assert!(first["summary"].as_str().unwrap().contains(words), "{first}");
    assert_eq!(next["severity"], "ok", "{next}");
}

#[test]
fn sound_cards_pass_with_every_part_tested() {
    let report = lab_with(2).json(LONG_ENOUGH, 0);
    for device in report["devices"].as_array().unwrap() {
        assert_eq!(column(&device["peaks"], "kind"), json!(["fp64", "fp32", "memory"]));
        let memory = |field: &str| device["memory"][field].as_u64().unwrap();
        assert_eq!(memory("tested_bytes"), memory("total_bytes") / 4 * 3);
        assert_eq!(memory("read_late_bytes"), memory("tested_bytes") / 2);
    }
}

#[test]
fn a_cpu_device_is_loaded_only_on_request_and_takes_little_memory() {
    let lab = Lab::new().pocl();
    lab.run(SHORT).exits(3).says("only with --opencl-on-cpus");
    let device = &lab.json(&format!("{SHORT} --opencl-on-cpus"), 0)["devices"][0];
    let memory = |field: &str| device["memory"][field].as_u64().unwrap();
    assert!(memory("tested_bytes") > 0 && memory("tested_bytes") <= memory("total_bytes") / 16);
}

#[test]
fn faulty_memory_is_told_by_address_and_bit() {
    let lab = lab_with(2);
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:stuck-bit {SHORT}"),
        "wrong-memory",
        "at 0x200, in bit 37 (",
    );
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:alias {SHORT}"),
        "wrong-memory",
        "at 0x2200, in bit",
    );
}

#[test]
fn a_wrong_result_is_told_by_unit_and_format() {
    let lab = lab_with(2);
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:bad-unit {SHORT}"),
        "wrong-result",
        "in FP32 on work-group 1",
    );
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:flip-once {LONG_ENOUGH}"),
        "wrong-result",
        "1 wrong result in FP",
    );
    second_fails(&lab, &format!("FAULTY_POCL=1:idle {SHORT}"), "device-fails", "did nothing");
}

#[test]
fn a_card_that_slows_or_lags_fails() {
    let lab = lab_with(2);
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:slows {LONG_ENOUGH}"),
        "rate-sags",
        "slows under load",
    );
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:slow {LONG_ENOUGH}"),
        "rate-lags",
        "lags its siblings",
    );
}

#[test]
fn a_card_that_hangs_or_crashes_is_named_and_the_other_finishes() {
    let lab = lab_with(2);
    second_fails(
        &lab,
        &format!("FAULTY_POCL=1:hang {LONG_ENOUGH} {HANG_TIMEOUT}"),
        "device-hung",
        "no answer within 10s",
    );
    second_fails(&lab, &format!("FAULTY_POCL=1:crash {LONG_ENOUGH}"), "device-fails", "SIGABRT");
}

#[test]
fn nvml_can_keep_a_card_from_being_loaded_or_fail_it() {
    let sound = Health::default;
    let with = |health| {
        let mut spec = cards_with(&[sound(), health]);
        spec.devices.iter_mut().for_each(|gpu| gpu.uuid = None);
        lab_with(2).nvml(spec)
    };
    let verdicts = |health, status| column(&with(health).json(SHORT, status)["devices"], "verdict");
    assert_eq!(
        verdicts(Health { throttle_reasons: 0x4, temperature_c: 70, ..sound() }, 0),
        json!(["pass", "pass"])
    );
    assert_eq!(
        verdicts(Health { process_id: Some(7), ..sound() }, 3),
        json!(["pass", "not-tested"])
    );
    assert_eq!(
        verdicts(Health { job_arrives_with: Some("job".into()), ..sound() }, 0),
        json!(["pass", "pass"])
    );
    second_fails(
        &with(Health { temperature_c: 93, ..sound() }),
        SHORT,
        "overheats",
        "unloaded at 93 C",
    );
    second_fails(
        &with(Health { throttle_reasons: 0x20, ..sound() }),
        SHORT,
        "slowdown-thermal",
        "thermal slowdown",
    );
    second_fails(
        &with(Health { later_error: Some(15), ..sound() }),
        SHORT,
        "card-lost",
        "the GPU is lost",
    );
}

/// Starts a long run, and returns once its cards have been under load for a while.
fn under_load(lab: &Lab) -> std::process::Child {
    let child = lab
        .command(STARPU, "burn-in --duration 10min --format json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the load has run for a while", || lab.path("late").exists());
    child
}

#[test]
fn a_job_that_arrives_or_ctrl_c_ends_the_load_as_incomplete() {
    let spec = cards_with(&[Health { job_arrives_with: Some("job".into()), ..Health::default() }]);
    for cause in ["the process 4242 came to it", "was interrupted"] {
        let lab = lab_with(1).nvml(spec.clone()).with("FAULTY_POCL", "0:says-late");
        let child = under_load(&lab);
        match cause {
            "was interrupted" => _ = lab.other("kill", &format!("-INT {}", child.id())).exits(0),
            _ => _ = lab.write("job", ""),
        }
        let output = child.wait_with_output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &report["verdict"]), (Some(3), &json!("incomplete")));
        assert!(report["findings"][0]["summary"].as_str().unwrap().contains(cause), "{report}");
        assert!(!lab.path(&lab.stored("toml")).exists());
    }
}

#[test]
fn no_load_outlives_a_command_that_is_killed() {
    let lab = lab_with(1).with("FAULTY_POCL", "0:says-late");
    let mut child = under_load(&lab);
    wait_until("the helper has given its number", || !lab.read("late").is_empty());
    let helper = format!("/proc/{}/stat", lab.read("late"));
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until("the helper has ended", || {
        std::fs::read_to_string(&helper).ok().is_none_or(|stat| stat.contains(") Z "))
    });
}

#[test]
fn a_failure_stands_until_the_card_passes_a_run_that_is_as_long() {
    let lab = lab_with(2);
    lab.run("FAULTY_POCL=1:stuck-bit burn-in --duration 2s").exits(1);
    lab.run("calibrate-bus --quick").exits(0);
    lab.run(SHORT).exits(0);
    lab.finds("doctor --passive", &["error burn-in-failed"]);
    lab.run("compare").exits(1).says("failed a burn-in").says("in bit 37");
    lab.run("burn-in --duration 2s --device 1").exits(0);
    lab.finds("doctor --passive", &[]);
    lab.run("compare").exits(0);
}

#[test]
fn compare_finds_the_slow_or_hot_card_of_a_fleet() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    let add = |host: &str, tflops: u32, degrees: u32| {
        let run = format!(
            "{{ ended_at = 1, duration_s = 60, api = 'cuda', tested_bytes = 1, highest_temperature_c = {degrees}, \
             peaks = [{{ kind = 'bf16', best_per_s = 1e15, settled_per_s = {tflops}e12 }}] }}"
        );
        let record =
            lab.read(&lab.stored("toml")).replace("host = \"lab\"", &format!("host = '{host}'"));
        lab.write(
            &format!("fleet/{host}.toml"),
            record.replace("[end]", &format!("[[burn_ins]]\nname = 'H200'\npassed = {run}\n[end]")),
        );
    };
    [("a", 880, 70), ("b", 860, 74), ("c", 870, 66), ("d", 845, 78)]
        .into_iter()
        .for_each(|(host, rate, degrees)| add(host, rate, degrees));
    lab.run("compare fleet").exits(0);
    add("d", 700, 72);
    lab.run("compare fleet")
        .exits(1)
        .says("d has a slow card in its burn-in, H200: 700 TFLOP/s in BF16, against 865 TFLOP/s");
    add("d", 850, 89);
    lab.run("compare fleet")
        .exits(1)
        .says("d has a hot card in its burn-in, H200: 89 C against 72 C");
}

#[test]
fn the_report_of_eight_cards_fits_a_screen() {
    let page = lab_with(8).run(SHORT).exits(0).says("8 cards passed").out;
    assert!(
        page.lines().count() <= 40 && page.lines().all(|line| line.chars().count() <= 80),
        "{page}"
    );
}

#[test]
fn each_format_tells_the_verdict_and_keeps_text_as_text() {
    let mut spec =
        cards_with(&[Health { serial: "<b>16".into(), temperature_c: 60, ..Health::default() }]);
    spec.devices[0].uuid = None;
    let lab = lab_with(1).nvml(spec);
    lab.run(&format!("{SHORT} --format html"))
        .exits(0)
        .says("Accepted")
        .says("&lt;b&gt;16")
        .says("<polyline")
        .says("Temperature, C");
    lab.run(&format!("FAULTY_POCL=0:alias {SHORT} --format prometheus"))
        .exits(1)
        .says("starpu_burn_in_passed 0")
        .says(r#"pci_address="0000:03:00.0",code="wrong-memory"} 1"#);
}
