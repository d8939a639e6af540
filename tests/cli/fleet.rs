//! `compare` on a fleet of 50 hosts that the binary has calibrated, before and after an upgrade.

use std::collections::BTreeMap;

use crate::support::*;

/// The known clock's date, in seconds since 1970.
const NOW: i64 = 1_800_000_000;
const DAY: i64 = 86_400;

/// Each planted fault, by its host, with words that its reason must have.
const FAULTS: [(&str, &str); 11] = [
    ("gpu03", "failed its last calibration just now: The driver libfake-gpu.so"),
    ("gpu05", "at 0000:02:00.0: returned wrong bytes"),
    ("gpu07", "has never calibrated"),
    ("gpu09", "is missing"),
    ("gpu11", "is stale: it was last measured 30 days ago"),
    ("gpu13", "times slower at"),
    ("gpu15", "has less memory on H100 at 0000:02:00.0: 4 MiB against 8 MiB"),
    ("gpu17", "pageable (H100 at 0000:02:00.0)"),
    ("gpu19", "times slower at host memory copy"),
    ("gpu21", "times slower at OpenCL 1 on device (H100 at 0000:02:00.0)"),
    ("gpu23", "lacks a device: it has lost H100 at 0000:01:00.0"),
];

/// A host's three cards, whose slots differ in speed. Each figure has its own noise: 2 % for pinned
/// copies, and more for the others.
fn cards(host: u128, speed: f64, random: &mut fastrand::Rng) -> Vec<Gpu> {
    let card = |(index, slot_speed): (u32, f64)| {
        let mut noise =
            |share: f64| 1.0 + share * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0);
        let pageable = noise(0.08);
        Gpu {
            name: "H100".into(),
            memory_bytes: 8 << 20,
            pci_bus: Some(index + 1),
            uuid: Some(host * 8 + u128::from(index)),
            up_mb_s: 1000.0 * slot_speed * pageable * noise(0.014),
            down_mb_s: 1200.0 * slot_speed * pageable * noise(0.014),
            pinned_gain: 3.0 * speed / pageable * noise(0.014),
            latency_us: 10.0 * noise(0.08),
            launch_us: 12.0 * noise(0.1),
            within_device_mb_s: 400_000.0 * noise(0.05),
            ..Gpu::default()
        }
    };
    (0..).zip([1.0, 0.68, 1.0]).map(card).collect()
}

fn calibrate(lab: Lab, host: &str, spec: Spec, status: i32) -> Lab {
    let lab = lab.fake("gpu", spec);
    lab.run(&format!("STARPU_HOSTNAME={host} calibrate-bus")).exits(status);
    lab
}

fn edit_record(lab: &Lab, host: &str, edit: impl FnOnce(&mut toml::Table)) {
    let file = format!("home/.starpu/sampling/bus/{host}.toml");
    let mut record: toml::Table = lab.read(&file).parse().unwrap();
    edit(&mut record);
    lab.write(&file, record.to_string());
}

/// Calibrates every host, keeps that as the folder `before`, and calibrates again under a driver
/// that is 7 % slower from pinned memory, with each of the [`FAULTS`] planted once.
fn upgraded_fleet() -> Lab {
    let mut lab = Lab::new().with("HWLOC_SYNTHETIC", "core:8 pu:1");
    let mut random = fastrand::Rng::with_seed(5);
    let hosts = || (1..=50).map(|number| (number, format!("gpu{number:02}")));
    for (number, host) in hosts().filter(|(number, _)| ![7, 9].contains(number)) {
        let spec =
            Spec { driver_version: "550".into(), ..Spec::of(cards(number, 1.0, &mut random)) };
        lab = calibrate(lab, &host, spec, 0);
    }
    edit_record(&lab, "gpu11", |record| record["measured_at"] = (NOW - 30 * DAY).into());
    lab.other("cp", "-r home/.starpu/sampling/bus before").exits(0);
    for (number, host) in hosts().filter(|(number, _)| ![9, 11].contains(number)) {
        let mut spec =
            Spec { driver_version: "570".into(), ..Spec::of(cards(number, 0.93, &mut random)) };
        let second = &mut spec.devices[1];
        match number {
            3 => spec.fault = Some(Fault::Crash),
            5 | 7 => second.fault = Some(Fault::Corrupt),
            13 => second.latency_us *= 8.0,
            15 => second.memory_bytes /= 2,
            17 => {
                second.up_mb_s *= 0.4;
                second.down_mb_s *= 0.4;
                second.pinned_gain /= 0.4;
            }
            21 => second.within_device_mb_s /= 10.0,
            23 => _ = spec.devices.remove(0),
            _ => {}
        }
        lab = calibrate(lab, &host, spec, [3, 5, 7].contains(&number).into());
    }
    edit_record(&lab, "gpu19", |record| {
        for column in ["median_us", "low_us", "high_us"] {
            for time in record["host_copies"][0]["curve"][column].as_array_mut().unwrap() {
                *time = (time.as_float().unwrap() * 4.0).into();
            }
        }
    });
    lab
}

#[test]
fn every_planted_fault_is_found_and_no_other_host() {
    let lab = upgraded_fleet();
    let line = "compare --expect-hosts gpu[01-50] --max-age 7d";
    for line in [line.into(), format!("{line} --baseline before")] {
        let report = lab.json(&line, 1);
        let outliers = report["outliers"].as_array().unwrap().iter();
        let reasons: BTreeMap<_, _> = outliers
            .map(|one| (one["host"].as_str().unwrap(), one["reason"].as_str().unwrap()))
            .collect();
        assert!(reasons.keys().eq(FAULTS.iter().map(|(host, _)| host)), "{line}: {reasons:#?}");
        for (host, words) in FAULTS {
            assert!(reasons[host].contains(words), "{line}: {host} {}", reasons[host]);
        }
        assert!(reasons["gpu13"].contains("latency") && !reasons["gpu23"].contains("slower"));
        let page = lab.run(&line).exits(1).out;
        assert!(page.lines().count() <= 45, "{page}");
    }

    let done = lab
        .run("compare --baseline before")
        .exits(1)
        .says("H100, driver 550 to 570: pinned 7 % slower");
    done.says("on 45 hosts").says("gpu11 was not measured since the baseline");
    let report = lab.json("compare --baseline before", 1);
    assert_eq!(report["not_measured"], json!(["gpu11"]));
    let changed = column(&report["changes"], "host");
    assert!(
        ["gpu03", "gpu05", "gpu11"]
            .iter()
            .all(|host| !changed.as_array().unwrap().contains(&json!(host)))
    );
    assert!(lab.run("compare --baseline before --verbose").out.lines().count() > 1000);

    // The host that lost its first card has figures for the other two in the heat map.
    let page = lab.run("compare --format html").out;
    let row =
        page.lines().find(|row| row.contains("<td>gpu23</td>") && row.contains("hsl(")).unwrap();
    assert!(row.matches("hsl(").count() > 2 * row.matches("<td>-</td>").count(), "{row}");
}

#[test]
fn a_failure_leaves_the_figures_and_stands_until_that_card_is_measured() {
    let sound = || [small("A"), Gpu { uuid: Some(2), ..small("B") }];
    let lab = Lab::new().gpus(sound());
    lab.run("calibrate-bus").exits(0);
    let (files, links) = (lab.snapshot(), lab.json("compare", 0)["hosts"][0]["links"].clone());
    let [first, second] = sound();
    let lab =
        lab.gpus([Gpu { up_mb_s: 5.0, ..first }, Gpu { fault: Some(Fault::Corrupt), ..second }]);
    lab.run("calibrate-bus").exits(1).says("The record notes the failure");
    assert_eq!((lab.snapshot(), &lab.json("compare", 1)["hosts"][0]["links"]), (files, &links));

    let lab = lab.gpus(sound());
    lab.run("doctor --strict").exits(1).says("The last calibration failed");
    lab.run("calibrate-bus --device A,").exits(0);
    assert_eq!(lab.json("compare", 1)["outliers"][0]["kinds"], json!(["failed"]));
    lab.run("calibrate-bus --device 1").exits(0);
    lab.run("compare").exits(0);
}

#[test]
fn a_host_that_has_only_failed_has_no_figures_and_recovers() {
    let lab = Lab::new().gpus([Gpu { fault: Some(Fault::Corrupt), ..small("A") }]);
    lab.run("calibrate-bus").exits(1);
    assert!(!lab.path(&lab.stored("config")).exists());
    lab.run("predict 1MB").exits(3).says("no calibration");
    lab.run("compare").exits(1).says("lab has never calibrated");
    let lab = lab.gpus([small("A")]);
    assert_eq!(lab.json("machine-display", 0)["measured"], true);
    lab.run("compare --expect-hosts lab.example.org --max-age 1h").exits(0);
}

#[test]
fn a_slow_fleet_is_one_entry_and_bad_criteria_are_refused() {
    let lab = Lab::new();
    for number in 1..=50 {
        let name = format!("n{number:02}");
        host(&lab, &format!("old/{name}"), &name, 1.0, &[]);
        host(
            &lab,
            &format!("new/{name}"),
            &name,
            1.25,
            &[("driver_version = \"580", "driver_version = \"590")],
        );
    }
    let done = lab.run("compare new --baseline old").exits(1).says("50 hosts are alike: n[01-50]");
    assert!(done.out.lines().count() + done.err.lines().count() < 15, "{}{}", done.out, done.err);
    assert_eq!(lab.json("compare new --baseline old", 1)["outliers"].as_array().unwrap().len(), 50);
    lab.run("compare --expect-hosts n[1-2]").exits(1).says("2 outliers");
    lab.run("compare new --expect-hosts n[01-").exits(2).says("brackets");
    lab.run("compare new --max-age 7").exits(2).says("with its unit");
}
