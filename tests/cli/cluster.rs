//! Many ranks on one home, and `compare`.

use crate::support::*;

#[test]
#[ignore = "needs Open MPI"]
fn of_eight_mpi_ranks_one_measures_and_all_report_its_figures() {
    let lab = Lab::new()
        .gpus([small("A")])
        .with("OMPI_ALLOW_RUN_AS_ROOT", "1")
        .with("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    // With the known clock's fixed date, no rank starts too late to count as part of the launch.
    lab.write(
        "rank.sh",
        format!(
            "export LD_PRELOAD=./known-clock.so KNOWN_CLOCK_LOADAVG=loadavg
             exec '{STARPU}' calibrate-bus --format json > rank$OMPI_COMM_WORLD_RANK.json"
        ),
    );
    lab.other("mpirun", "--oversubscribe --mca oob_tcp_if_include lo -n 8 sh rank.sh").exits(0);
    let reports: Vec<Value> = (0..8)
        .map(|rank| serde_json::from_str(&lab.read(&format!("rank{rank}.json"))).unwrap())
        .collect();
    assert_eq!(reports.iter().filter(|report| report["measured"] == true).count(), 1);
    link(&reports[0]["links"], "NUMA 0", "OpenCL 0", "pinned");
    assert!(reports.iter().all(|report| report["links"] == reports[0]["links"]));
    lab.load_in_starpu("");
}

#[test]
fn a_rank_takes_its_host_name_from_starpus_list() {
    Lab::new()
        .run("STARPU_MPI_HOSTNAMES=a␣b␣c OMPI_COMM_WORLD_RANK=1 machine-display -i")
        .says("/b.bandwidth");
}

#[test]
fn killing_the_measuring_rank_blocks_nobody_and_hosts_do_not_wait_for_each_other() {
    let lab = Lab::new().gpus([small("A")]);
    let stuck =
        Spec::of([Gpu { fault: Some(Fault::Hang), ..small("S") }]).install(&lab.path(""), "stuck");
    let holder =
        lab.start(&format!("calibrate-bus --timeout 1h --icd {}", stuck.display()), "holder.log");
    wait_until("the first process holds the lock", || {
        std::fs::read_to_string("/proc/locks").unwrap().contains(&format!(" {} ", holder.id()))
    });
    lab.run("STARPU_HOSTNAME=other calibrate-bus --quick").exits(0);
    let waiter = lab.start("calibrate-bus --quick", "waiter.log");
    wait_until("the second process says that it waits", || {
        lab.read("waiter.log").contains("Waiting for another process")
    });
    drop(holder);
    assert!(waiter.wait().success(), "{}", lab.read("waiter.log"));
    lab.load_in_starpu("");
}

#[test]
fn each_kind_of_odd_host_is_found_alone() {
    for (slowdown, edit, words) in [
        (2.0, ("", ""), "50 % slower"),
        (1.0, ("presence = \"used\"", "presence = \"gone\""), "lacks a device"),
        (1.0, ("driver_version = \"580", "driver_version = \"535"), "another driver"),
        (1.0, ("lanes = 16", "lanes = 8"), "narrower link"),
        (1.0, ("cores = 16", "cores = 14"), "fewer cores"),
        (1.0, ("memory_bytes = 135", "memory_bytes = 100"), "less memory"),
    ] {
        let lab = Lab::new();
        (0..7).for_each(|index| {
            host(
                &lab,
                &format!("fleet/n{index}"),
                &format!("n{index}"),
                1.0 + 0.004 * f64::from(index),
                &[],
            )
        });
        lab.run("compare fleet").exits(0).says("No outlier among 7 hosts");
        host(&lab, "fleet/odd", "odd", slowdown * 1.012, &[edit]);
        lab.write("fleet/broken.toml", "format = ");
        let report =
            lab.run("compare fleet --format json").exits(1).says(words).says("broken.toml").json();
        assert_eq!(column(&report["outliers"], "host"), json!(["odd"]));
    }
}

#[test]
fn among_a_thousand_noisy_hosts_every_slow_one_is_found() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(7));
    let mut slow = Vec::new();
    for index in 0..1000 {
        let (cores, rate) = [(16, 12e3), (64, 25e3), (96, 52e3)][index % 3];
        slow.extend((index % 47 == 0).then(|| json!(format!("n{index:04}"))));
        let mut figure = || {
            rate * if index % 47 == 0 { 0.8 } else { 1.0 }
                * (1.0 + 0.02 * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0))
        };
        lab.write(&format!("fleet/n{index:04}.config"), format!("{cores}\n1\n1\n0\n0\n0\n"));
        lab.write(
            &format!("fleet/n{index:04}.bandwidth"),
            format!("0\t{}\r\n{}\t0", figure(), figure()),
        );
        lab.write(&format!("fleet/n{index:04}.latency"), "0\t9\n9\t0\n");
    }
    let report = lab.json("compare fleet", 1);
    let found = column(&report["outliers"], "host").as_array().unwrap().clone();
    assert!(
        slow.iter().all(|host| found.contains(host)) && found.len() <= slow.len() + 1,
        "{found:?}"
    );
    assert_eq!(
        (report["groups"].as_array().unwrap().len(), &report["hosts"][0]["links"][0]["to"]),
        (3, &json!("CUDA 0"))
    );
}

#[test]
fn two_records_or_a_baseline_give_before_and_after() {
    let lab = Lab::new();
    host(&lab, "old/a", "a", 1.0, &[]);
    host(&lab, "new/a", "a", 1.25, &[]);
    lab.run("compare old/a.toml new/a.toml").exits(1).says("-20.0 %");
    lab.run("compare new --baseline old --threshold 25%").exits(0).says("-20.0 %");
    lab.run("compare new nowhere").exits(2).says("nowhere");
    lab.write("cut.toml", "format = ");
    lab.run("compare new cut.toml").exits(2).says("1 path could not be read");
    host(&lab, "old/b", "b", 1.0, &[]);
    host(&lab, "new/b", "b", 1.25, &[]);
    let outliers = |line| column(&lab.json(line, 1)["outliers"], "index");
    assert_eq!(outliers("compare old new"), json!([2, 3]));
    assert_eq!(outliers("compare new/a.toml old/b.toml"), json!([0]));
    assert_eq!(outliers("compare old/b.toml new/a.toml"), json!([1]));
    lab.run("compare new/a.toml old/a.toml").exits(0).says("+25.0 %");
}

#[test]
fn a_slow_half_of_a_group_does_not_pass_for_noise() {
    let lab = Lab::new();
    for (name, slowdown) in [("a", 1.0), ("b", 3.0), ("c", 1.01), ("d", 3.1)] {
        host(&lab, &format!("fleet/{name}"), name, slowdown, &[]);
    }
    assert_eq!(column(&lab.json("compare fleet", 1)["outliers"], "host"), json!(["b", "d"]));
}

#[test]
fn a_host_without_pinned_figures_is_set_against_everyones_pageable_ones() {
    let lab = Lab::new().gpus([small("A")]);
    for (name, flags) in [("a", ""), ("b", ""), ("c", ""), ("d", "--quick")] {
        lab.run(&format!("STARPU_HOSTNAME={name} calibrate-bus {flags}")).exits(0);
    }
    let report = lab.json("compare --threshold 99", 0);
    let pageable = &report["groups"][0]["measures"][0];
    assert_eq!(pageable["name"], "host > OpenCL 0 pageable");
    let values = pageable["values_mb_s"].as_array().unwrap();
    assert!(values.len() == 4 && values.iter().all(Value::is_f64), "{values:?}");
}

/// A GPU and the odd host of a fleet, both named to be taken for a formula, markup or a command.
fn lab_with_awkward_names() -> Lab {
    const NAME: &str = "=1+<img src=x>\u{1b}[2J";
    let lab = Lab::new().gpus([small(NAME)]);
    ["a", "b", "c"].iter().for_each(|name| host(&lab, &format!("fleet/{name}"), name, 1.0, &[]));
    host(&lab, "fleet/z", NAME, 2.0, &[]);
    lab
}

#[test]
fn names_stay_text_in_a_spreadsheet_a_terminal_and_a_page() {
    let lab = lab_with_awkward_names();
    assert!(lab.run("compare fleet --format csv").out.contains("\n'=1+<img"));
    assert!(!lab.run("compare fleet").exits(1).says("=1+<img").out.contains('\x1b'));
    for line in ["compare fleet --format html", "machine-display --format html"] {
        assert!(!lab.run(line).says("=1+&lt;img src=x&gt;").out.contains("<img"));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text_in_a_browser() {
    let lab = lab_with_awkward_names();
    for (line, part) in
        [("compare fleet", "<tr class=\"odd\"><td>=1+&lt;img"), ("machine-display", "<polyline")]
    {
        let page = lab.write("page.html", lab.run(&format!("{line} --format html")).out);
        let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
        let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync --user-data-dir=browser";
        let dom = lab
            .other("chromium", &format!("{flags} {as_root} --dump-dom file://{}", page.display()))
            .exits(0)
            .out;
        assert!(
            dom.contains(part) && dom.contains("=1+&lt;img src=x&gt;") && !dom.contains("<img"),
            "{dom}"
        );
        if line == "compare fleet" {
            let position = |text| dom.find(text).unwrap_or_else(|| panic!("no {text} in {dom}"));
            assert!(position("<tr class=\"odd\">") < position("<td>a</td>"), "{dom}");
        }
    }
}

#[test]
fn a_launch_shares_a_measurement_between_ranks_but_not_between_one_ranks_commands() {
    let lab = Lab::new()
        .gpus([small("A"), small("B")])
        .with("SLURM_JOB_ID", "4")
        .with("SLURM_STEP_ID", "0");
    let measured = |(rank, flags)| {
        lab.json(&format!("SLURM_PROCID={rank} calibrate-bus --quick {flags}"), 0)["measured"]
            == true
    };
    assert_eq!(
        [(0, ""), (1, ""), (0, ""), (0, "--device 1"), (1, "")].map(measured),
        [true, false, true, true, true]
    );
}
