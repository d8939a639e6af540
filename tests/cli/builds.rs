//! Which build of StarPU the files are written for, and when they are left alone.

use std::os::unix::fs::symlink;

use crate::support::*;

const CUDA_HEADER: &str = "\
#define STARPU_MAJOR_VERSION 1
#define STARPU_MINOR_VERSION 4
#define STARPU_USE_CUDA 1
/* #undef STARPU_USE_OPENCL */
#define STARPU_MAXCUDADEVS 2
#define STARPU_MAXOPENCLDEVS 8
#define STARPU_MAXNUMANODES 2
";

/// The counts of NUMA nodes, CUDA devices and OpenCL devices in the stored set.
fn counts(lab: &Lab) -> Vec<usize> {
    let config = lab.read(&lab.stored("config"));
    let count = |line: &str| line.split(' ').next().unwrap().parse().unwrap();
    config.lines().skip(2).take(3).map(count).collect()
}

/// Makes the stored set look as if StarPU had written it, and removes the record.
fn hand_over_to_starpu(lab: &Lab) {
    std::fs::remove_file(lab.path(&lab.stored("toml"))).unwrap();
    for file in ["config", "bandwidth", "latency"].map(|extension| lab.stored(extension)) {
        lab.write(&file, lab.read(&file).replace("derived from", "").replace("StarPU build", ""));
    }
}

fn large_lab() -> Lab {
    let mut lab = Lab::roomy().nvidia(cards(6).all_joined(20_000.0));
    for (name, value) in numa_host(3).split(' ').filter_map(|word| word.split_once('=')) {
        lab = lab.with(name, value.replace('␣', " "));
    }
    lab
}

#[test]
fn a_list_gives_the_back_ends_and_the_limits() {
    let lab = large_lab();
    lab.run("calibrate-bus --quick")
        .exits(0)
        .says("no StarPU was found")
        .says("0 of 6 CUDA devices");
    assert_eq!(counts(&lab), [3, 0, 6]);
    for (list, expected) in [
        ("cpu", [3, 0, 0]),
        ("cuda", [3, 4, 0]),
        ("cuda,opencl,max-cuda=8,max-numa=2", [2, 6, 6]),
        ("cuda,opencl,max-opencl=3,max-nodes=8", [3, 4, 3]),
        ("opencl,version=1.3", [1, 0, 6]),
    ] {
        lab.run(&format!("calibrate-bus --quick --starpu-build {list}")).exits(0).says("says so");
        assert_eq!(counts(&lab), expected, "{list}");
        // A job that is not told the build goes by the set.
        let before = lab.snapshot();
        lab.run("machine-display").exits(0);
        lab.run("doctor --strict").exits(0).says("the stored set was written for it");
        assert_eq!(lab.snapshot(), before);
        lab.run("STARPU_BUILD=cuda,max-cuda=1 doctor --strict")
            .exits(1)
            .says("StarPU would reject it");
    }
    lab.run("calibrate-bus --starpu-build cude").exits(2).says("--starpu-build: \"cude\"");
    lab.run("calibrate-bus --starpu-build ./home").exits(2).says("neither StarPU's");
}

#[test]
fn each_cell_has_the_figure_for_the_way_that_starpu_copies() {
    let lab = Lab::roomy().nvidia(cards(2).all_joined(20_000.0));
    lab.run("calibrate-bus --quick --starpu-build cuda,opencl").exits(0);
    let row = |line: &str| {
        line.split('\t').take(5).map(|cell| cell.parse::<f64>().unwrap().round()).collect()
    };
    let rows: Vec<Vec<f64>> =
        lab.read(&lab.stored("bandwidth")).lines().skip(2).take(4).map(row).collect();
    assert_eq!(
        rows,
        [
            [0.0, 1600.0, 1600.0, 1000.0, 1000.0],
            [2000.0, 0.0, 20_000.0, 667.0, 667.0],
            [2000.0, 20_000.0, 0.0, 667.0, 667.0],
            [1250.0, 702.0, 702.0, 0.0, 556.0],
        ]
    );
    assert_eq!(
        lab.read(&lab.stored("affinity")),
        "# GPU\tNUMA0\t\n0\t0\t\n1\t0\t\n0\t0\t\n1\t0\t\n"
    );
    let platform = lab.read(&lab.stored("platform.v4.xml"));
    assert!(platform.contains("memcpy_peer") && platform.contains("<link id=\"CUDA1-CUDA0\""));
}

#[test]
fn an_installation_is_found_through_the_users_variables() {
    let lab = large_lab();
    lab.write("prefix/include/starpu/1.4/starpu_config.h", CUDA_HEADER);
    lab.write("prefix/bin/starpu_machine_display", "");
    lab.write("prefix/lib/pkgconfig/starpu-1.4.pc", "");
    lab.write("prefix/lib/libstarpu-1.4.so.6", "");
    for way in [
        "PATH=prefix/bin",
        "LD_LIBRARY_PATH=prefix/lib",
        "PKG_CONFIG_PATH=prefix/lib/pkgconfig",
        "STARPU_BUILD=prefix",
        "STARPU_BUILD=prefix/bin/starpu_machine_display",
        "STARPU_BUILD=prefix/include/starpu/1.4/starpu_config.h",
    ] {
        lab.run("calibrate-bus --quick --starpu-build cpu").exits(0);
        lab.run(&format!("{way} doctor --strict")).exits(1).says("StarPU would reject it");
        lab.run(&format!("{way} calibrate-bus --quick")).exits(0).says("starpu_config.h");
        assert_eq!(counts(&lab), [2, 2, 0], "{way}");
    }
}

#[test]
fn a_link_to_this_program_is_no_installation() {
    let lab = Lab::roomy().nvidia(cards(1));
    lab.write("prefix/include/starpu/1.4/starpu_config.h", CUDA_HEADER);
    std::fs::create_dir(lab.path("prefix/bin")).unwrap();
    symlink(STARPU, lab.path("prefix/bin/starpu_machine_display")).unwrap();
    lab.run("PATH=prefix/bin calibrate-bus --quick").exits(0).says("no StarPU was found");
}

#[test]
fn debians_library_is_read_without_its_header() {
    let lab = Lab::roomy().pocl().cuda(cards(1)).with("STARPU_OPENCL_ON_CPUS", "1");
    let host = "HWLOC_SYNTHETIC=pack:2␣numa:1(memory=4GB)␣core:2␣pu:1 STARPU_WORKERS_NOBIND=1 \
                STARPU_WORKERS_GETBIND=0";
    let report = lab.json(&format!("{host} calibrate-bus --quick --starpu-build /usr"), 0);
    assert!(report["starpu_build"]["list"].as_str().unwrap().starts_with("opencl,"));
    assert_eq!(lab.load_in_starpu(host)[0].len(), 2);
}

#[test]
fn the_counts_in_starpus_set_tell_its_build() {
    for (list, expected) in [("cuda,opencl,max-numa=2", [2, 4, 6]), ("cpu", [3, 0, 0])] {
        let lab = large_lab();
        lab.run(&format!("calibrate-bus --quick --starpu-build {list}")).exits(0);
        hand_over_to_starpu(&lab);
        let before = lab.snapshot();
        assert_eq!(lab.json("machine-display", 0)["measured"], false);
        assert_eq!(lab.snapshot(), before);
        lab.run("calibrate-bus --quick").exits(0).says("the set that StarPU wrote");
        assert_eq!(counts(&lab), expected);
        lab.run("calibrate-bus --quick").exits(0);
        assert_eq!(counts(&lab), expected);
    }
}

#[test]
fn a_look_from_a_job_with_one_gpu_leaves_the_nodes_set() {
    let lab = Lab::roomy().nvidia(cards(4).all_joined(20_000.0));
    lab.run("calibrate-bus --quick --starpu-build cuda,opencl").exits(0);
    for is_starpus in [false, true] {
        if is_starpus {
            hand_over_to_starpu(&lab);
        }
        let before = lab.snapshot();
        for line in ["CUDA_VISIBLE_DEVICES=2 machine-display", "machine-display --api cuda"] {
            lab.run(line).exits(0).says("CUDA 0");
            assert_eq!(lab.snapshot(), before, "{line}");
        }
    }
    lab.run("CUDA_VISIBLE_DEVICES=2 calibrate-bus --quick").exits(0);
    assert_eq!(counts(&lab), [1, 1, 1]);
}

#[test]
fn an_installed_starpu_without_cuda_does_not_undo_a_set_with_it() {
    let lab = Lab::roomy().nvidia(cards(1));
    lab.write("root/usr/include/starpu/1.3/starpu_config.h", "#define STARPU_USE_OPENCL 1\n");
    lab.write("root/usr/bin/starpu_machine_display", "");
    let first_worker =
        || lab.json("PATH=/usr/bin machine-display", 0)["workers"][0]["name"].clone();
    assert_eq!(first_worker(), "OpenCL 0");

    lab.run("calibrate-bus --quick --starpu-build cuda").exits(0);
    assert_eq!((first_worker(), counts(&lab)), (json!("CUDA 0"), vec![1, 1, 0]));
    hand_over_to_starpu(&lab);
    lab.run("PATH=/usr/bin calibrate-bus --quick").exits(0).says("--overwrite");
    assert_eq!(counts(&lab), [1, 1, 0]);
    lab.run("PATH=/usr/bin calibrate-bus --quick --overwrite").exits(0);
    assert_eq!(counts(&lab), [1, 0, 1]);
}

#[test]
fn workers_are_placed_by_the_affinity_file() {
    let lab = Lab::roomy().gpus([small("A")]);
    let host = numa_host(2);
    lab.run(&format!("{host} calibrate-bus --quick")).exits(0);
    hand_over_to_starpu(&lab);
    for (order, pu) in [("0\t1", 0), ("1\t0", 2)] {
        lab.write(&lab.stored("affinity"), format!("# GPU\tNUMA0\tNUMA1\t\n0\t{order}\t\n"));
        assert_eq!(lab.json(&format!("{host} machine-display"), 0)["workers"][0]["pu"], pu);
    }
}
