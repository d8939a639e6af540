//! What `doctor` makes of NVML's answers and sysfs, each fault beside its healthy twin.

use crate::support::*;

const IDLE: u64 = 0x1;
const POWER_CAP: u64 = 0x4;
const HARDWARE_SLOWDOWN: u64 = 0x8;
const SOFTWARE_THERMAL: u64 = 0x20;
const HARDWARE_THERMAL: u64 = 0x40;
const POWER_BRAKE: u64 = 0x80;

fn lab_with(healths: &[Health]) -> Lab {
    node(cards_with(healths))
}

fn sound() -> Health {
    Health::default()
}

fn throttled(throttle_reasons: u64) -> Health {
    Health { throttle_reasons, ..sound() }
}

fn nvlinks(up: usize, down: usize) -> Health {
    Health { nvlinks: [vec![true; up], vec![false; down]].concat(), ..sound() }
}

#[test]
fn each_fault_is_one_finding_about_its_card() {
    for (health, problem) in [
        (
            Health {
                uncorrected_errors: 2,
                remapping_is_pending: true,
                recovery_action: Some(1),
                ..sound()
            },
            "error ecc-uncorrected",
        ),
        (Health { corrected_errors: 1 << 33, ..sound() }, "error ecc-corrected"),
        (Health { remapping_is_pending: true, ..sound() }, "error remap-pending"),
        (Health { remapping_has_failed: true, ..sound() }, "error memory-worn-out"),
        (Health { remapped_rows: 300, ..sound() }, "error remapped-rows"),
        (Health { recovery_action: Some(2), ..sound() }, "error reset-required"),
        (Health { error: Some(15), ..sound() }, "error card-lost"),
        (Health { later_error: Some(15), ..sound() }, "error card-lost"),
        (Health { handle_error: Some(999), ..sound() }, "error card-lost"),
        (Health { error: Some(16), ..sound() }, "error reset-required"),
        (Health { error: Some(8), ..sound() }, "error power-cables"),
        (Health { error: Some(999), ..sound() }, "warning nvml-error"),
        (throttled(HARDWARE_SLOWDOWN), "error slowdown-hardware"),
        (throttled(HARDWARE_SLOWDOWN | POWER_BRAKE), "error slowdown-power"),
        (
            throttled(HARDWARE_SLOWDOWN | HARDWARE_THERMAL | SOFTWARE_THERMAL),
            "error slowdown-thermal",
        ),
        (throttled(SOFTWARE_THERMAL), "warning slowdown-thermal"),
        (Health { pcie_replays: 40 * UPTIME_S as u32 / 60, ..sound() }, "warning pcie-replays"),
        (Health { compute_mode: 2, ..sound() }, "error compute-prohibited"),
        (Health { fabric: (2, 0), ..sound() }, "error fabric-down"),
        (Health { fabric: (3, 999), ..sound() }, "error fabric-down"),
        (Health { nvlink_recoveries: 3, ..nvlinks(18, 0) }, "warning nvlink-errors"),
        (Health { power_limit_w: Some(200), ..sound() }, "error power-limit-low"),
        (Health { clock_mhz: Some(900), ..sound() }, "error clocks-low"),
        (Health { has_ecc_off: true, ..sound() }, "error ecc-off"),
        (Health { vbios: "96.00.30".into(), ..sound() }, "warning vbios-differs"),
        (Health { used_bytes: 70 << 30, ..sound() }, "warning memory-held"),
        (Health { licence: Some(false), ..sound() }, "error unlicensed"),
    ] {
        let lab = lab_with(&[sound(), health, sound()]);
        let findings = lab.finds("doctor", &[problem]);
        assert_eq!(column(&findings[0]["cards"], "index"), json!([1]), "{problem}");
        let is_called_sound = |finding: &Value| {
            finding["code"] == "card-sound" && column(&finding["cards"], "index") != json!([0, 2])
        };
        assert!(!findings.iter().any(is_called_sound), "{problem}");
        // The fault of another job's card is not this job's.
        lab.finds("CUDA_VISIBLE_DEVICES=0 doctor --passive", &[]);
    }
}

#[test]
fn what_healthy_cards_show_is_no_problem() {
    for (health, words) in [
        (
            Health { is_unsupported: true, uncorrected_errors: 1, ..sound() },
            "does not report its ECC errors",
        ),
        (Health { corrected_errors: 40_000, remapped_rows: 8, ..sound() }, "no fault"),
        (Health { pcie_replays: 31 * UPTIME_S as u32 / 60, ..sound() }, "no fault"),
        (throttled(IDLE | POWER_CAP), "no fault"),
        (Health { fabric: (3, 0), recovery_action: Some(0), ..nvlinks(18, 0) }, "no fault"),
        (
            Health { power_limit_w: Some(200), clock_mhz: Some(900), has_ecc_off: true, ..sound() },
            "no fault",
        ),
        (Health { licence: Some(true), temperature_c: 60, ..sound() }, "no fault"),
        (Health { compute_mode: 3, ..sound() }, "exclusive compute mode"),
        (
            Health { is_partitioned: true, down_links_know_their_end: true, ..nvlinks(0, 12) },
            "MIG mode",
        ),
        (
            Health { process_id: Some(4711), used_bytes: 70 << 30, temperature_c: 85, ..sound() },
            "PID 4711",
        ),
    ] {
        lab_with(&[health.clone(), health]).run("doctor --strict").exits(0).says(words);
    }
}

#[test]
fn an_idle_card_that_does_not_cool_has_lost_its_cooling() {
    let lab = lab_with(&[Health { temperature_c: 82, ..sound() }]);
    lab.finds("doctor", &["error hot-while-idle"]);
    assert_eq!(unchecked(&lab.finds("doctor --passive", &[]), "hot-while-idle"), "passive");
}

#[test]
fn links_that_are_down_are_a_fault_only_if_something_shows_that_they_should_be_up() {
    let switched = |up, down| Health { down_links_know_their_end: true, ..nvlinks(up, down) };
    let bridged = |up, down| Health { nvlinked_bus: Some(4), ..nvlinks(up, down) };
    let fault = ["error nvlink-down"].as_slice();
    for (name, healths, problems) in [
        ("G", vec![nvlinks(18, 0), nvlinks(17, 1)], fault),
        ("G", vec![nvlinks(18, 0), nvlinks(18, 0), nvlinks(0, 18)], fault),
        ("G", vec![switched(14, 4); 2], fault),
        ("G", vec![switched(0, 18); 2], fault),
        ("NVIDIA H100 80GB HBM3", vec![bridged(12, 6); 4], fault),
        ("G", vec![bridged(12, 0), bridged(12, 0), bridged(0, 12)], &["warning nvlink-down"]),
        ("NVIDIA H800", vec![switched(8, 10); 4], &[]),
        ("NVIDIA H100 NVL", vec![bridged(12, 6); 4], &[]),
        ("NVIDIA H100 80GB HBM3", vec![nvlinks(0, 18)], &[]),
    ] {
        let mut spec = cards_with(&healths);
        spec.devices.iter_mut().for_each(|gpu| gpu.name = name.into());
        node(spec).finds("doctor --passive", problems);
    }

    let lab = lab_with(&vec![bridged(4, 8); 2]);
    assert_eq!(unchecked(&lab.finds("doctor --passive", &[]), "nvlink-down"), "nothing-tells");
    lab.finds("doctor --passive --require nvlink-down", fault);
    let lab = lab.nvml(cards_with(&vec![bridged(12, 0); 2]));
    lab.run("calibrate-bus --quick").exits(0);
    let lab = lab.nvml(cards_with(&vec![bridged(4, 8); 2]));
    lab.finds("doctor --passive", fault);
    // Links come up late after a boot.
    lab.write("root/proc/uptime", "90.0 1.0");
    lab.finds("doctor --passive", &["warning nvlink-down"]);
}

#[test]
fn a_library_that_gives_no_answer_leaves_the_cards_unchecked() {
    let mut lab = lab_with(&[sound()]);
    for (spec, problems) in [
        (Spec { init_result: Some(9), ..cards(1) }, [].as_slice()),
        (Spec { init_result: Some(18), ..cards(1) }, &["warning nvml-error"]),
        (Spec { fault: Some(Fault::Crash), ..cards(1) }, &["warning nvml-error"]),
        (cards_with(&[Health { later_error: Some(999), ..sound() }]), &["warning nvml-error"]),
    ] {
        lab = lab.nvml(spec);
        let findings = lab.finds("doctor", problems);
        assert_eq!(unchecked(&findings, "nvml-error"), "query-failed");
        assert!(findings.iter().all(|finding| finding["code"] != "card-sound"));
        lab.finds("doctor --require ecc-uncorrected", &["error nvml-error"]);
    }
}

#[test]
fn a_card_that_nvml_hangs_on_is_named_and_hides_no_other() {
    let lab = lab_with(&[
        Health { hangs: true, ..sound() },
        Health { remapping_is_pending: true, ..sound() },
    ]);
    let findings = lab.finds(
        &format!("doctor --passive {HANG_TIMEOUT}"),
        &["error card-stuck", "error remap-pending"],
    );
    assert_eq!(column(&findings[0]["cards"], "index"), json!([0]));
}

#[test]
fn a_site_can_waive_a_finding_and_require_a_check() {
    let lab = lab_with(&[sound(), Health { power_limit_w: Some(200), ..sound() }]);
    lab.run("doctor --strict --ignore power-limit-low")
        .exits(0)
        .says("ignored Device 1")
        .says("1 ignored");
    lab.write("site.toml", "ignore = [\"power-limit-low\"]\nrequire = [\"xid\"]\n");
    lab.finds("doctor --config site.toml", &["error xid"]);
    lab.kernel_log(&[(9, "Linux version 6")]);
    lab.finds("doctor --config site.toml", &[]);
    lab.finds("doctor --config site.toml --passive --require link-slow", &["error device-fails"]);
    lab.run("doctor --ignore no-such").exits(2).says("is not the code of a finding");
    lab.write("typo.toml", "\nrequire = [\"xids\"]\n");
    lab.run("doctor --config typo.toml")
        .exits(2)
        .says("typo.toml:2: require: \"xids\" is not the code");
}

#[test]
fn what_is_unchecked_is_counted_in_every_format() {
    let lab = lab_with(&[Health { recovery_action: Some(0), ..sound() }]);
    lab.run("doctor --quiet").exits(0).says("No problem found. 2 unchecked: 2 not supported.");
    assert_eq!(lab.json("doctor", 0)["unchecked"], 2);
    lab.run("doctor --format prometheus").says("starpu_checks_unchecked 2").says(
        r#"starpu_unchecked{reason="not-supported",index="",name="",pci_address="",code="xid"} 1"#,
    );
}

#[test]
fn the_manual_lists_every_code() {
    let manual = std::fs::read_to_string(project("docs/codes.md")).unwrap();
    for code in starpu_machine::finding::Code::ALL {
        assert!(manual.contains(&format!("`{code}`")), "{code}");
    }
}

#[test]
fn pcie_errors_are_judged_by_their_kind_and_rate() {
    let lab = lab_with(&[sound()]);
    for (file, text, problems) in [
        ("aer_dev_correctable", "BadTLP 900\nTOTAL_ERR_COR 900", [].as_slice()),
        ("aer_dev_correctable", "BadTLP 9000000\nTOTAL_ERR_COR 9000000", &["warning pcie-errors"]),
        ("aer_dev_nonfatal", "UnsupReq 4\nTOTAL_ERR_NONFATAL 4", &[]),
        ("aer_dev_nonfatal", "CmpltTO 4\nTOTAL_ERR_NONFATAL 4", &["warning pcie-errors"]),
        ("aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 1", &["error pcie-errors"]),
    ] {
        let file = lab.write(&format!("root/sys/bus/pci/devices/0000:03:00.0/{file}"), text);
        assert_eq!(unchecked(&lab.finds("doctor --passive", problems), "pcie-errors"), Value::Null);
        std::fs::remove_file(file).unwrap();
    }
}

#[test]
fn an_infiniband_port_is_held_to_its_siblings_and_the_record() {
    let lab = lab_with(&[sound()]);
    let set = |adapter: u32, port: u32, state: &str, rate: u32| {
        let folder = format!("root/sys/class/infiniband/mlx5_{adapter}/ports/{port}");
        lab.write(&format!("{folder}/state"), state);
        lab.write(&format!("{folder}/rate"), format!("{rate} Gb/sec (4X NDR)"));
    };
    for adapter in 0..4 {
        set(adapter, 1, "4: ACTIVE", 400);
        set(adapter, 2, "1: DOWN", 10);
    }
    assert_eq!(unchecked(&lab.finds("doctor --passive", &[]), "port-down"), "nothing-tells");
    lab.run("calibrate-bus --quick").exits(0);
    std::fs::rename(lab.path("home"), lab.path("calibrated")).unwrap();
    set(2, 1, "4: ACTIVE", 100);
    lab.finds("doctor --passive", &["error port-narrow"]);
    set(2, 1, "1: DOWN", 10);
    lab.finds("doctor --passive", &["error port-down"]);
    (0..4).for_each(|adapter| set(adapter, 1, "1: DOWN", 10));
    lab.finds("doctor --passive", &[]);
    lab.finds("STARPU_HOME=calibrated doctor --passive", &["error port-down"]);
}

#[test]
fn a_host_link_is_held_to_its_siblings() {
    for (share, problems) in [(0.05, ["error link-slow"].as_slice()), (0.5, &[])] {
        let mut spec = cards(3).all_joined(9000.0);
        spec.devices[0].up_mb_s *= share;
        node(spec).finds("doctor", problems);
    }
}

#[test]
fn corrupt_copies_between_cards_are_one_finding() {
    let mut spec = cards(4).all_joined(9000.0);
    spec.peers.iter_mut().for_each(|peer| peer.corrupts = true);
    let findings = node(spec.clone()).finds("doctor", &["error pair-fails"]);
    assert_eq!(column(&findings[0]["cards"], "index"), json!([0, 1, 2, 3]));
    spec.peers.iter_mut().for_each(|peer| peer.corrupts = peer.from == 2);
    let findings = node(spec).finds("doctor", &["error pair-fails"]);
    assert_eq!(column(&findings[0]["cards"], "index"), json!([2]));
}

#[test]
fn partitions_count_as_their_cards_and_an_empty_card_blames_only_mig() {
    let partitioned = |partitions| Health { is_partitioned: true, partitions, ..sound() };
    let partition = |card: u32, number: u32| Gpu {
        uuid: Some((100 + 10 * card + number).into()),
        pci_bus: Some(card + 3),
        ..small("G MIG 1g.5gb")
    };
    let nvml = |release: &str, healths: &[Health]| Spec {
        driver_version: release.into(),
        ..cards_with(healths)
    };

    let old = node(nvml("535.104.05", &[partitioned(2), partitioned(2), sound()]))
        .cuda(Spec::of([partition(0, 0)]));
    let findings = old.finds("doctor --whole-node --expect-devices 3", &[]);
    assert_eq!(unchecked(&findings, "mig-hides-cards"), "not-supported");

    let all = Spec::of([partition(0, 0), partition(0, 1), partition(1, 0), partition(1, 1)]);
    let new = node(nvml("570.124.06", &[partitioned(2), partitioned(2)])).cuda(all);
    new.run("doctor --strict --expect-devices 2").exits(0).never_says("Copies between devices");
    new.finds("doctor --expect-devices 3", &["error too-few-devices"]);

    let empty = node(nvml("535.104.05", &[sound(), partitioned(0)]));
    let empty = empty.cuda(cards(1));
    empty.finds("doctor", &["error mig-empty"]);
    empty.cuda(Spec { init_result: Some(3), ..cards(1) }).finds("doctor", &["error mig-empty"]);
}
