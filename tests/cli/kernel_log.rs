//! What `doctor` makes of the kernel's log, and of a driver that does not start.

use crate::support::*;

const LOADED: &str = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.124.06";
const DAY_S: u64 = 86_400;

fn xid(number: u32) -> String {
    format!("NVRM: Xid (PCI:0000:04:00): {number}, pid=901, name=solver, text")
}

#[test]
fn an_xid_is_judged_by_the_action_that_it_calls_for() {
    let lab = node(cards(2));
    for number in [8, 13, 31, 43, 45, 63, 92, 94] {
        lab.kernel_log(&[(DAY_S, LOADED), (60, &xid(number))]);
        lab.finds("doctor --passive", &[]);
    }
    lab.finds("doctor --passive --require xid", &[]);
    lab.finds("doctor --passive --require xid-94", &["error xid-94"]);
    for number in [48, 62, 74, 79, 95, 119, 109] {
        lab.kernel_log(&[(DAY_S, LOADED), (60, &xid(number))]);
        let findings = lab.finds("doctor --passive", &[&format!("error xid-{number}")]);
        assert_eq!(column(&findings[0]["cards"], "index"), json!([1]));
    }
    lab.finds("CUDA_VISIBLE_DEVICES=0 doctor --passive", &[]);
    lab.finds("doctor --passive --ignore xid-109", &[]);
    lab.finds("doctor --passive --ignore xid-95", &["error xid-109"]);
    for (line, problems) in [
        ("NVRM: Xid (PCI:0000:04:00): 145, RLW_RXPIPE Nonfatal XC0 i0 Link 03", [].as_slice()),
        ("NVRM: Xid (PCI:0000:04:00): 145, RLW_RXPIPE Fatal XC0 i0 Link 03", &["error xid-145"]),
        ("NVRM: Xid (PCI:0000:04:00): 999, new", &["warning xid-999"]),
        (
            r"NVRM: The NVIDIA GPU 0000:04:00.0\x0aNVRM: in this system has\x0aNVRM: fallen off the bus",
            &["error xid-79"],
        ),
        ("nvidia-nvswitch3: SXid (PCI:0000:c3:00.0): 12028, Non-fatal, Link 32", &[]),
        (
            "nvidia-nvswitch3: SXid (PCI:0000:c3:00.0): 20034, Fatal, Link 30 LTSSM",
            &["error sxid-20034"],
        ),
    ] {
        lab.kernel_log(&[(DAY_S, LOADED), (60, line)]);
        lab.finds("doctor --passive", problems);
    }
}

#[test]
fn an_xid_that_may_have_been_cured_does_not_drain_the_node() {
    let lab = node(cards(2));
    lab.kernel_log(&[(120, &xid(95)), (60, LOADED)]);
    lab.finds("doctor", &[]);
    lab.kernel_log(&[(3 * DAY_S, LOADED), (2 * DAY_S, &xid(95))]);
    lab.finds("doctor", &["warning xid-95"]);
    let mut broken = cards(2);
    broken.devices[1].fault = Some(Fault::Error);
    let lab = lab.cuda(broken);
    let findings = lab.finds("doctor", &["error xid-95"]);
    assert_eq!(column(&findings[0]["effects"], "code"), json!(["device-fails"]));
    lab.finds("doctor --ignore xid", &["error device-fails"]);

    let asking_for = |action| {
        cards_with(&vec![Health { recovery_action: Some(action), ..Health::default() }; 2])
    };
    let notice = "NVRM: Xid (PCI:0000:04:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)";
    lab.kernel_log(&[(DAY_S, LOADED), (61, &xid(95)), (60, notice)]);
    let lab = lab.cuda(cards(2)).nvml(asking_for(0));
    lab.finds("doctor", &[]);
    lab.nvml(asking_for(1)).finds("CUDA_VISIBLE_DEVICES=1 doctor", &["error xid-95"]);
}

#[test]
fn a_log_that_is_absent_or_empty_is_unchecked() {
    let lab = node(cards(1));
    assert_eq!(unchecked(&lab.finds("doctor --passive", &[]), "xid"), "not-supported");
    lab.kernel_log(&[]);
    lab.finds("doctor --passive --require xid-79", &["error xid"]);
}

#[test]
fn a_driver_that_does_not_start_has_its_cause_named() {
    let failing = |code| node(cards(1)).cuda(Spec { init_result: Some(code), ..cards(1) });
    let lab = failing(999);
    lab.write("root/sys/module/nvidia_uvm/parameters/uvm_disable_hmm", "N\n");
    lab.run("doctor").exits(1).says("CUDA_ERROR_UNKNOWN").never_says("suspended");
    lab.kernel_log(&[(DAY_S, LOADED), (60, "PM: suspend exit")]);
    lab.finds("doctor", &["error after-suspend"]);
    let lab = lab.cuda(cards(1));
    lab.finds("doctor", &[]);

    lab.kernel_log(&[(DAY_S, LOADED)]);
    lab.write("root/proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module");
    lab.cuda(Spec { init_result: Some(3), ..cards(1) }).finds("doctor", &["error uvm-hmm"]);
    failing(805)
        .run("doctor")
        .exits(1)
        .says("CUDA_ERROR_MPS_CONNECTION_FAILED")
        .says("nvidia-cuda-mps-control");

    let lab = node(cards(2)).cuda(cards(1)).nvml(cards(1));
    lab.finds("doctor", &["error card-not-shown"]);
    lab.kernel_log(&[
        (DAY_S, LOADED),
        (60, "NVRM: GPU 0000:04:00.0: RmInitAdapter failed! (0x26:0xffff:1290)"),
    ]);
    lab.finds("doctor", &["error card-not-started"]);
}

#[test]
fn a_module_that_is_installed_and_not_loaded_is_not_called_missing() {
    let lab = Lab::roomy().cuda(Spec { init_result: Some(100), ..cards(1) });
    lab.pci("0000:03:00.0", NVIDIA, 0x2330);
    lab.write("root/proc/sys/kernel/osrelease", "6.8.0-45\n");
    lab.finds("doctor", &["error card-unbound"]);
    let says = |words: &str| {
        let findings = lab.finds("doctor", &["error module-refused"]);
        assert!(findings[0]["summary"].as_str().unwrap().contains(words), "{}", findings[0]);
    };
    lab.write("root/lib/modules/6.8.0-40/modules.dep", "updates/dkms/nvidia.ko.zst:\n");
    says("built for the kernel 6.8.0-40, and 6.8.0-45 is running");
    lab.write("root/lib/modules/6.8.0-45/modules.dep", "updates/dkms/nvidia.ko.zst:\n");
    lab.write("root/sys/kernel/security/lockdown", "none [integrity] confidentiality\n");
    says("Secure Boot");
    lab.write("root/etc/modprobe.d/prime.conf", "blacklist nvidia\n");
    says("prime.conf");
    lab.kernel_log(&[(60, "Loading of module with unavailable key is rejected")]);
    says("not signed with a key that the kernel trusts");
}

#[test]
fn a_variable_is_blamed_only_if_the_device_works_without_it() {
    let lab = node(Spec { breaks_under: Some("CUDA_DISABLE_PTX_JIT".into()), ..cards(2) });
    lab.finds("CUDA_FORCE_PTX_JIT=1 doctor", &[]);
    lab.finds("CUDA_DISABLE_PTX_JIT=1 doctor", &["error driver-override"]);
    let mut broken = cards(1);
    broken.devices[0].fault = Some(Fault::Corrupt);
    node(broken).finds("CUDA_DISABLE_PTX_JIT=1 doctor", &["error device-fails"]);
}
