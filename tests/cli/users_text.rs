//! Users' text stays text: in commands to paste, and in XML.

use std::os::unix::fs::PermissionsExt;

use crate::kernels::lab_with;
use crate::support::*;

const FOLDER: &str = "a folder with a name so long that no line of a terminal holds it/$(touch trap) `touch trap` it's \\t\t;";

/// Pastes the line that `doctor` prints under a fix into a shell.
fn paste_fix(lab: &Lab, advice: &str) {
    let table = lab.run("doctor").exits(1).out;
    let mut lines = table.lines().skip_while(|line| !line.contains(advice));
    let command = lines.find(|line| line.contains("sudo")).unwrap_or_else(|| panic!("{table}"));
    finish(lab.command("sh", "-ec").arg(format!("sudo() {{ \"$@\"; }}\n{command}"))).exits(0);
    assert!(!lab.path("trap").exists(), "{command}");
}

#[test]
fn the_commands_that_doctor_prints_can_be_pasted() {
    let lab = Lab::new();
    let folder = lab.path(FOLDER);
    std::fs::create_dir_all(&folder).unwrap();
    let library = Spec::of([small("A")]).install(&folder, "gpu");
    let lab = lab.with("OCL_ICD_VENDORS", &folder);
    lab.write(&format!("{FOLDER}/gpu.icd"), format!("{}\r\n", library.display()));
    paste_fix(&lab, "Write the file again");
    lab.run("doctor --strict").exits(0).says("Device 0 (A) works");

    lab.other("mkfifo", "pipe").exits(0);
    std::fs::rename(lab.path("pipe"), folder.join("pipe.icd")).unwrap();
    paste_fix(&lab, "Remove it");
    lab.run("doctor --strict").exits(0);
}

#[test]
fn the_command_that_registers_a_library_can_be_pasted() {
    let lab = Lab::new();
    let (vendors, root) =
        (lab.path(&format!("{FOLDER}/vendors")), lab.path(&format!("{FOLDER}/root")));
    std::fs::create_dir_all(&vendors).unwrap();
    let library = root.join("usr/lib/libnvidia-opencl.so.1");
    std::fs::create_dir_all(root.join("usr/lib")).unwrap();
    let built = Spec::of([small("A")]).install(&lab.path(""), "x");
    std::fs::rename(&built, &library).unwrap();
    std::fs::rename(built.with_extension("json"), library.with_extension("json")).unwrap();
    std::fs::set_permissions(&library, PermissionsExt::from_mode(0o755)).unwrap();
    let card = root.join("sys/bus/pci/devices/0000:03:00.0");
    std::fs::create_dir_all(&card).unwrap();
    for (name, value) in [("class", "0x030200"), ("vendor", "0x10de"), ("device", "0x2330")] {
        std::fs::write(card.join(name), value).unwrap();
    }
    let lab = lab.with("OCL_ICD_VENDORS", vendors).with("STARPU_SYSROOT", root);
    paste_fix(&lab, "Give its path to --icd");
    lab.run("doctor --strict").exits(0).says("Device 0 (A) works");
}

#[test]
fn what_pasting_left_in_a_file_is_named() {
    let lab = lab_with("kernel void k(global int *x) {\n  *x = 1 \u{2013} 2;\n}");
    lab.write("k.toml", "source = \u{201c}k.cl\u{201d}\n");
    lab.write("site.toml", "ncpu =\u{a0}1\n");
    lab.run("run-kernel k.cl").exits(1).says("column 10 holds a typographic dash (U+2013)");
    lab.run("run-kernel k.toml").exits(2).says("column 10 holds a typographic quote");
    lab.run("doctor --config site.toml").exits(2).says("column 7 holds a non-breaking");
}

#[track_caller]
fn assert_well_formed(xml: &str) {
    // These are the characters that XML 1.0 allows.
    let is_allowed = |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    assert!(xml.contains("odd") && xml.chars().all(is_allowed), "{xml}");
}

#[test]
fn characters_that_xml_forbids_reach_no_xml() {
    let lab = Lab::new().gpus([small("odd \u{ffff}\u{fffe}\u{1}")]);
    lab.run("calibrate-bus --quick --plot bus.svg").exits(0);
    for file in ["bus.svg", &lab.stored("platform.xml"), &lab.stored("platform.v4.xml")] {
        assert_well_formed(&lab.read(file));
    }
    let lab = lab_with("kernel void k() { printf(\"odd \u{ffff}\\n\"); }");
    lab.write("k.toml", "source = 'k.cl'\n[[case]]\nname = 'odd \u{ffff}'\nglobal = 1\n");
    assert_well_formed(&lab.run("run-kernel k.toml \u{fffe}.cl --format junit").exits(2).out);
}
