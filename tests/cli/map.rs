//! The map of GPUs and network cards, and the lines for Slurm and `numactl` that follow from it.

use std::os::unix::fs::symlink;

use crate::support::*;

const MELLANOX: u32 = 0x15b3;
const DISPLAY: &str = "machine-display --no-calibrate";
/// Two sockets of eight cores, whose second threads are numbered after all the first ones.
const HOST: &str = "pack:2 numa:1(memory=4GB) core:8 pu:2(indexes=2*16:1*2)";

fn gpu_bus(gpu: u32) -> u32 {
    0x13 + 0x20 * (gpu / 2) + gpu % 2
}

/// Each socket has two host bridges. Each of those has a switch with two GPUs and a network card.
fn eight_gpus() -> Lab {
    let lab = Lab::roomy().with("HWLOC_SYNTHETIC", HOST);
    for switch in 0..4 {
        let top = 0x10 + 0x20 * switch;
        let node = (switch / 2).to_string();
        let above = format!("pci0000:{top:02x}/0000:{top:02x}:01.0/0000:{:02x}:00.0", top + 1);
        let path =
            |port, bus: u32| format!("{above}/0000:{:02x}:0{port}.0/0000:{bus:02x}:00.0", top + 2);
        for gpu in [2 * switch, 2 * switch + 1] {
            let card = lab.pci(&path(gpu % 2, gpu_bus(gpu)), NVIDIA, 0x20b2).bound_to("nvidia");
            card.with("numa_node", &node).link((16.0, 16), (2.5, 16));
            // As on real boards, the device files do not follow the addresses.
            let minor = gpu ^ 2;
            let about = format!("root/proc/driver/nvidia/gpus/0000:{:02x}:00.0", gpu_bus(gpu));
            lab.write(&format!("{about}/information"), format!("Device Minor: \t {minor}\n"));
            lab.device_files(&format!("nvidiactl nvidia-uvm nvidia{minor}"));
        }
        lab.pci(&path(2, top + 5), MELLANOX, 0x101b)
            .with("class", "0x020700")
            .with("numa_node", &node)
            .with(&format!("infiniband/mlx5_{switch}/ports/1/state"), "4: ACTIVE")
            .with(&format!("net/ib{switch}/operstate"), "up")
            .link((16.0, 16), (16.0, 16));
    }
    lab
}

fn its_cards() -> Spec {
    let mut spec = cards(8);
    for (index, gpu) in (0..).zip(&mut spec.devices) {
        gpu.pci_bus = Some(gpu_bus(index));
    }
    spec
}

fn lines(lab: &Lab, variables: &str, format: &str) -> Vec<String> {
    let done = lab.run(&format!("{variables} machine-display --format {format}")).exits(0);
    done.out
        .lines()
        .filter(|line| !line.starts_with('#') && !line.starts_with("AutoDetect"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn eight_gpus_have_the_right_paths_cpus_and_network_cards() {
    let lab = eight_gpus();
    lab.run(DISPLAY)
        .exits(0)
        .says("GPU 0 X PIX NODE NODE SYS SYS SYS SYS")
        .says("GPU 5 SYS SYS SYS SYS PIX X NODE NODE")
        .says("NIC 1 NODE NODE PIX PIX SYS SYS SYS SYS")
        .says("GPU 7 nvidia5 0000:74:00.0 1 8-15,24-31 4 x16 mlx5_3 none")
        .says("GPU 0-7: NVIDIA GA100 [A100 SXM4 80GB]")
        .says("NIC 0-3: Mellanox MT28908 Family [ConnectX-6]")
        .says("NVLinks are not shown, because NVML is not installed");
    let pci = &lab.json(DISPLAY, 0)["pci"];
    assert_eq!(pci[3]["cpus"], json!(Vec::from_iter((0..8).chain(16..24))));
    assert_eq!((&pci[11]["kind"], &pci[11]["numa_nodes"]), (&json!("nic"), &json!([1])));
}

#[test]
fn switches_in_a_row_and_within_a_card_are_told_apart() {
    let lab = Lab::new();
    let top = "pci0000:00/0000:00:01.0/0000:01:00.0";
    lab.pci(&format!("{top}/0000:02:00.0/0000:03:00.0"), NVIDIA, 0x20b2);
    lab.pci(&format!("{top}/0000:02:01.0/0000:04:00.0/0000:05:00.0/0000:06:00.0"), NVIDIA, 0x20b2);
    let inner = format!("{top}/0000:02:02.0/0000:07:00.0/0000:08:00.0");
    lab.pci(&inner, AMD, 0x14c7).bridge();
    lab.pci(&format!("{inner}/0000:09:00.0"), AMD, 0x740f);
    lab.pci("pci0000:00/0000:00:02.0/0000:0a:00.0", NVIDIA, 0x20b2);
    lab.run(DISPLAY).says("GPU 0 X PXB PIX PHB");
}

#[test]
fn a_network_card_that_is_down_or_for_management_is_passed_over() {
    let lab = eight_gpus();
    let nic = lab.path("root/sys/bus/pci/devices/0000:15:00.0");
    std::fs::write(nic.join("infiniband/mlx5_0/ports/1/state"), "1: DOWN").unwrap();
    let switch = "pci0000:10/0000:10:01.0/0000:11:00.0";
    lab.pci(&format!("{switch}/0000:12:03.0/0000:16:00.0"), INTEL, 0x1521)
        .with("class", "0x020000")
        .with("net/eno1/operstate", "up");
    for function in 1..4 {
        let share =
            lab.pci(&format!("{switch}/0000:12:02.0/0000:15:00.{function}"), MELLANOX, 0x101c);
        symlink("../0000:15:00.0", share.with("class", "0x020700").0.join("physfn")).unwrap();
    }
    lab.run(DISPLAY).says("[ConnectX-6], with 3 virtual functions, down").never_says("15:00.1");
    assert!(lines(&lab, "", "numactl")[0].ends_with("UCX_NET_DEVICES=mlx5_1:1"));
}

#[test]
fn nvlinks_come_from_nvml_with_what_was_measured_over_them() {
    let mut spec = its_cards();
    for (index, gpu) in (0..).zip(&mut spec.devices) {
        gpu.health.nvlinks = vec![true, true, index > 1];
        gpu.health.nvlinked_bus = (index < 4).then_some(gpu_bus(index ^ 1));
    }
    let lab = eight_gpus().cuda(spec.clone()).nvml(spec);
    let shown = lab
        .run("machine-display")
        .exits(0)
        .says("GPU 0 X NV2 NODE NODE SYS")
        .says("GPU 2 NODE NODE X NV3 SYS")
        .says("GPU 4 SYS SYS SYS SYS X NV3 NV3 NV3")
        .says("NV2: 2 NVLinks; measured")
        .says("Device 0-7 G (GPU)");
    assert!(shown.out.lines().all(|line| line.chars().count() <= 80), "{}", shown.out);
    assert_eq!(
        lines(&lab, "", "gres")[2],
        "Name=gpu Type=g File=/dev/nvidia0 Cores=0-7 Links=0,0,-1,3,0,0,0,0"
    );
}

#[test]
fn xgmi_comes_from_the_kernel() {
    let lab = Lab::new();
    for node in 1..4 {
        lab.pci(&format!("0000:0{node}:00.0"), AMD, 0x74a1).with("class", "0x120000");
        let folder = format!("root/sys/class/kfd/kfd/topology/nodes/{node}");
        lab.write(
            &format!("{folder}/properties"),
            format!("location_id {}\ndomain 0\n", node << 8),
        );
        let kind = if node == 1 { 11 } else { 2 };
        lab.write(&format!("{folder}/io_links/0/properties"), format!("type {kind}\nnode_to 2\n"));
    }
    lab.run(DISPLAY).says("GPU 1 XGMI X PHB").says("AMD Aqua Vanjaram [Instinct MI300X]");
}

#[test]
fn each_gpu_gets_its_own_near_cores_and_a_job_only_its_gpus() {
    let lab = eight_gpus();
    assert_eq!(
        lines(&lab, "", "numactl")[5],
        "numactl --physcpubind=10-11,26-27 --membind=1 env CUDA_DEVICE_ORDER=PCI_BUS_ID \
         CUDA_VISIBLE_DEVICES=5 UCX_NET_DEVICES=mlx5_2:1"
    );
    let lab = lab.cuda(its_cards());
    let uuid = "GPU-00000000-0000-0000-0000-00000000000";
    assert_eq!(
        lines(&lab, "CUDA_VISIBLE_DEVICES=1,6,7", "numactl"),
        [("0-7,16-23", 0, 2, 0), ("8-11,24-27", 1, 7, 3), ("12-15,28-31", 1, 8, 3)].map(
            |(cpus, node, last_digit, nic)| format!(
                "numactl --physcpubind={cpus} --membind={node} env \
                 CUDA_VISIBLE_DEVICES={uuid}{last_digit} UCX_NET_DEVICES=mlx5_{nic}:1"
            )
        )
    );
    assert!(!lab.path("home/.starpu/sampling/bus/lab.toml").exists());
    Lab::new().run("machine-display --format numactl").exits(3).says("no GPU to bind to");
}

#[test]
fn slurm_gets_whole_sockets_and_no_gpu_that_jobs_cannot_have() {
    let lab = eight_gpus();
    std::fs::remove_file(lab.path("root/sys/bus/pci/devices/0000:74:00.0/driver")).unwrap();
    lab.run("HWLOC_SYNTHETIC=pack:1␣numa:2␣core:8␣pu:2 machine-display --format gres")
        .exits(0)
        .says("Gres=gpu:a100_sxm4_80gb:7")
        .says("File=/dev/nvidia7 Cores=0-15")
        .says("# /dev/nvidia7: cores 8-15")
        .says("at 0000:74:00.0 is left out");
}

#[test]
fn slurm_gets_gpus_by_address_and_a_type_that_is_part_of_the_drivers_name() {
    let mut spec = its_cards();
    spec.devices.iter_mut().for_each(|gpu| gpu.name = "NVIDIA A100-SXM4-80GB".into());
    let lab = eight_gpus().cuda(spec);
    let lines = lines(&lab, "CUDA_VISIBLE_DEVICES=3", "gres");
    let wanted = |gpu: usize| {
        format!(
            "Name=gpu Type=a100-sxm4-80gb File=/dev/nvidia{} Cores={}",
            gpu ^ 2,
            ["0-7", "8-15"][gpu / 4]
        )
    };
    assert_eq!(lines, Vec::from_iter((0..8).map(wanted)));
    lab.run("machine-display --format gres").says("AutoDetect=off Name=gpu");
}

#[test]
fn a_card_in_mig_mode_is_left_to_slurms_detection() {
    let mut spec = its_cards();
    spec.devices[1].name = "NVIDIA A100-SXM4-80GB MIG 1g.10gb".into();
    eight_gpus()
        .cuda(spec)
        .run("machine-display --format gres")
        .exits(0)
        .says("0000:14:00.0 is in MIG mode")
        .says("AutoDetect=nvml")
        .says("File=/dev/nvidia2")
        .never_says("/dev/nvidia3")
        .never_says("Cores=");
}

#[test]
fn amds_cards_are_numbered_as_its_kernel_driver_numbers_them() {
    let lab = Lab::new().with("HWLOC_SYNTHETIC", HOST);
    // The second card has two partitions.
    for (bus, kfd_nodes) in [(1, &[5][..]), (2, &[2, 3]), (3, &[4])] {
        let render_node = format!("renderD{}", 128 + bus);
        let card = lab.pci(&format!("0000:0{bus}:00.0"), AMD, 0x74a1).with("class", "0x120000");
        card.bound_to("amdgpu").with(&format!("drm/{render_node}/dev"), "226");
        lab.device_files(&format!("kfd dri/{render_node}"));
        for (partition, node) in kfd_nodes.iter().enumerate() {
            let file = format!("root/sys/class/kfd/kfd/topology/nodes/{node}/properties");
            lab.write(&file, format!("location_id {}\ndomain 0\n", (bus << 8) + partition));
        }
    }
    let last_words = |format| {
        Vec::from_iter(
            lines(&lab, "", format).iter().map(|line| line.rsplit('=').next().unwrap().to_owned()),
        )
    };
    assert_eq!(last_words("numactl"), ["3", "0", "2"]);
    assert_eq!(last_words("gres"), ["amd_gpu_env"; 3]);
    assert!(lines(&lab, "", "gres")[2].contains("renderD129"));
}

#[test]
fn a_slow_port_is_no_ranks_network_card_and_a_fast_one_is() {
    let lab = Lab::new();
    lab.pci("pci0000:00/0000:00:01.0/0000:01:00.0", NVIDIA, 0x20b2);
    let port = |path: &str, name: &str, megabits: &str| {
        let card = lab.pci(path, INTEL, 0x1521).with("class", "0x020000");
        card.with(&format!("net/{name}/operstate"), "up")
            .with(&format!("net/{name}/speed"), megabits);
    };
    let chosen =
        || Some(lines(&lab, "", "numactl")[0].split_once("UCX_NET_DEVICES=")?.1.to_owned());
    let near = "pci0000:00/0000:00:02.0/0000:02:00.0";
    port(near, "near", "1000");
    assert_eq!(chosen(), None);
    port("pci0000:80/0000:80:01.0/0000:81:00.0", "far", "200000");
    for (megabits, wanted) in [("25000", "far"), ("100000", "near"), ("-1", "near")] {
        lab.write("root/sys/bus/pci/devices/0000:02:00.0/net/near/speed", megabits);
        assert_eq!(chosen().as_deref(), Some(wanted), "{megabits}");
    }
}

#[test]
fn a_gpu_beside_half_a_numa_node_is_offered_all_of_it() {
    let lab = Lab::new().with("HWLOC_SYNTHETIC", "pack:1 numa:2 l3:2 core:4 pu:1");
    lab.pci("0000:03:00.0", AMD, 0x740f).with("numa_node", "1").with("local_cpulist", "12-15");
    lab.run("machine-display --format gres").says("Cores=0-15").says("renderD128: cores 8-15");
}

#[test]
fn simulated_routes_follow_the_pci_tree_unless_they_are_nvlinks() {
    let route = |peer_mb_s: f64, variables: &str, from: &str, to: &str| {
        let mut spec = its_cards();
        spec.devices.truncate(3);
        let lab = eight_gpus().cuda(spec.all_joined(peer_mb_s)).with("STARPU_BUILD", "cuda");
        lab.run(&format!("{variables} calibrate-bus --quick")).exits(0);
        let file = lab.read(&lab.stored("platform.v4.xml"));
        let start = format!(r#"<route src="{from}" dst="{to}""#);
        let line = file.lines().find(|line| line.contains(&start)).unwrap();
        let ids = Vec::from_iter(
            line.split("<link_ctn id=\"").skip(1).map(|rest| rest.split('"').next().unwrap()),
        );
        assert!(ids.iter().all(|id| file.contains(&format!("<link id=\"{id}\""))), "{file}");
        ids[1..].join(", ").replace("PCI:0000:", "")
    };
    assert_eq!(
        route(2e3, "", "RAM", "CUDA1"),
        "10 down, 10:01.0 down, 11:00.0 down, 12:01.0 down, 14:00.0 down"
    );
    assert_eq!(
        route(2e3, "", "CUDA0", "CUDA1"),
        "13:00.0 up, 12:00.0 up, 12:01.0 down, 14:00.0 down"
    );
    assert_eq!(route(200e3, "", "CUDA0", "CUDA2"), "");
    assert_eq!(route(2e3, "STARPU_PCI_FLAT=1", "CUDA1", "RAM"), "Interconnect");
}

#[test]
fn xml_gives_the_same_map_however_it_was_saved() {
    let lab = Lab::new();
    let clean = std::fs::read_to_string(project("tests/fixtures/two-gpus.xml")).unwrap();
    let shown = |text: &str| {
        lab.write("node.xml", text);
        lab.json(&format!("STARPU_HWLOC_INPUT=node.xml {DISPLAY}"), 0)["pci"].clone()
    };
    let saved = clean
        .replace('\n', "\r\n")
        .replace('"', "'")
        .replace("<topology", "<!-- node17 -->\r\n<topology");
    assert_eq!(shown(&format!("\u{feff}{saved}")), shown(&clean));
}

#[test]
fn a_node_that_measures_better_than_the_firmwares_is_named() {
    for (share, is_named) in [(0.5, true), (0.97, false)] {
        let mut spec = cards(1);
        spec.devices[0].far_nodes = vec![(0, share)];
        let lab = Lab::roomy().cuda(spec);
        lab.pci("0000:03:00.0", NVIDIA, 0x2330).with("numa_node", "0");
        let report = lab.json(&format!("{} machine-display", numa_host(2)), 0);
        assert_eq!(report["pci"][0]["faster_numa_node"], json!(is_named.then_some(1)));
        let done = lab.run(&format!("{} machine-display --format numactl", numa_host(2)));
        assert_eq!(done.err.contains("GPU 0 measures best from OS node 1"), is_named);
    }
}

#[test]
fn a_laptop_has_no_map_unless_it_is_asked_for() {
    let lab = Lab::new();
    lab.pci("0000:00:02.0", INTEL, 0xa7a0).with("class", "0x030000");
    lab.pci("0000:01:00.0", NVIDIA, 0x25a0);
    lab.pci("0000:02:00.0", INTEL, 0x51f1).with("class", "0x028000").with("net/wlan0/mtu", "1");
    lab.run(DISPLAY).never_says("Map").never_says("wlan0");
    lab.run(&format!("{DISPLAY} --verbose")).says("PCI tree").says("wlan0");
}

#[test]
fn described_cards_have_the_systems_numbers_and_their_nvlinks() {
    let lab = Lab::new().with("STARPU_HWLOC_INPUT", project("tests/fixtures/two-gpus.xml"));
    let report = lab.json(DISPLAY, 0);
    assert_eq!(column(&report["pci"], "cpus"), json!([[0, 2], [1, 3], [1, 3]]));
    assert_eq!(column(&report["pci"], "numa_nodes"), json!([[0], [4, 5], [4, 5]]));
    assert_eq!(column(&report["connections"], "path"), json!(["NV4", "SYS", "PHB"]));
    lab.run(DISPLAY).says("CPU Arm Neoverse V2").says("HBM").says("10 21 23");
    assert!(lines(&lab, "", "numactl")[1].contains("--physcpubind=1,3 --membind=4 "));
    assert!(lines(&lab, "", "gres")[1].ends_with("File=/dev/nvidia1 Cores=2-3 Links=4,-1"));
}

#[test]
fn xml_that_is_too_new_is_called_that() {
    let lab = Lab::new();
    lab.write("new.xml", "<?xml version=\"1.0\"?>\n<topology version=\"9.0\">\n</topology>\n");
    lab.run("STARPU_HWLOC_INPUT=new.xml machine-display").exits(2).says("too new").says("v2");
    lab.write("cut.xml", "<?xml version=\"1.0\"?>\n<topology version=\"2.0\">\n");
    lab.run("STARPU_HWLOC_INPUT=cut.xml machine-display").exits(2).never_says("too new");
}

#[test]
#[ignore = "needs numactl"]
fn numactl_runs_a_program_with_the_binding() {
    let lab = Lab::new();
    lab.pci("0000:03:00.0", AMD, 0x740f);
    let line = lines(&lab, "", "numactl").remove(0);
    let arguments = line.strip_prefix("numactl ").unwrap();
    let shown = lab.other("numactl", &format!("{arguments} printenv ROCR_VISIBLE_DEVICES"));
    assert_eq!(shown.exits(0).out, "0\n");
}
