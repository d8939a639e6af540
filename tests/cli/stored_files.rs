//! A host's sampling files stay their owner's, and nothing that lies among them gets in the way.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::os::unix::process::CommandExt;

use crate::kernels::SCALE;
use crate::support::*;

const NOBODY: u32 = 65534;
const FOLDER: &str = "home/.starpu/sampling/bus";

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn names_in_folder(lab: &Lab) -> Vec<String> {
    let entries = fs::read_dir(lab.path(FOLDER)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// A lab whose home belongs to an ordinary user: nobody if the tests run as root.
fn lab_of_a_user() -> Lab {
    let lab = Lab::new().gpus([small("A")]);
    fs::set_permissions(lab.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    fs::copy(STARPU, lab.path("starpu")).unwrap();
    if is_root() {
        lchown(lab.path("home"), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    lab
}

fn calibrate_as_the_user(lab: &Lab) -> Done {
    let mut command = lab.command("sh", "-c ./starpu␣calibrate-bus␣--quick");
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    finish(&mut command)
}

#[test]
fn replaced_files_keep_their_modes_and_links() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    for extension in ["toml", "config"] {
        fs::rename(lab.path(&lab.stored(extension)), lab.path(extension)).unwrap();
        symlink(lab.path(extension), lab.path(&lab.stored(extension))).unwrap();
        fs::set_permissions(lab.path(extension), PermissionsExt::from_mode(0o662)).unwrap();
    }
    let lab = lab.gpus([small("A"), small("B")]);
    lab.run("calibrate-bus --quick").exits(0);
    for (extension, words) in [("toml", "name = \"B\""), ("config", "2 # Number of OpenCL")] {
        assert!(lab.path(&lab.stored(extension)).is_symlink());
        assert!(lab.read(extension).contains(words));
        assert_eq!(lab.path(extension).metadata().unwrap().mode() & 0o777, 0o662);
    }
}

/// Without root this still shows that one user's two runs leave the files that user's.
#[test]
fn a_run_as_root_leaves_a_users_files_that_users() {
    for user_runs_first in [true, false] {
        let lab = lab_of_a_user();
        let user = lab.path("home").metadata().unwrap().uid();
        if user_runs_first {
            calibrate_as_the_user(&lab).exits(0);
        }
        lab.run("calibrate-bus --quick").exits(0);
        for file in EXTENSIONS.iter().chain(&["toml"]).map(|extension| lab.stored(extension)) {
            assert_eq!(lab.path(&file).metadata().unwrap().uid(), user, "{file}");
        }
        calibrate_as_the_user(&lab).exits(0);
    }
}

#[test]
fn another_users_leftovers_block_nothing() {
    let lab = lab_of_a_user();
    calibrate_as_the_user(&lab).exits(0);
    fs::remove_file(lab.path(&lab.stored("lock"))).unwrap();
    for leftover in ["toml.new", "config.new", "latency.a1B2c3.new", "lock"] {
        let path = lab.write(&lab.stored(leftover), "");
        fs::set_permissions(path, PermissionsExt::from_mode(0o444)).unwrap();
    }
    calibrate_as_the_user(&lab).exits(0).says("Stored");
    assert!(!lab.path(&lab.stored("latency.a1B2c3.new")).exists());
}

#[test]
fn a_signal_leaves_no_new_file_behind() {
    let lab = Lab::new().pocl().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    let (names, before) = (names_in_folder(&lab), lab.snapshot());
    // The system sends a signal just as the first file grows past the limit.
    let script = format!("ulimit -f 1; exec {STARPU} calibrate-bus --quick");
    finish(lab.command("sh", "-c").arg(script)).exits(-1);
    assert_eq!((names_in_folder(&lab), lab.snapshot()), (names, before));

    lab.write("work/k.cl", SCALE);
    let script = format!(
        "ulimit -f 20000; exec {STARPU} run-kernel work/k.cl -d pthread -a 'x[6000000]' --global 1 --save x=work/x.bin"
    );
    finish(lab.command("sh", "-c").arg(script)).exits(-1);
    assert_eq!(fs::read_dir(lab.path("work")).unwrap().count(), 1);
}

#[test]
fn a_pipe_with_a_files_name_is_named_and_never_waited_for() {
    let run = |lab: &Lab, line: &str| lab.other("timeout", &format!("60 {STARPU} {line}"));
    let lab = Lab::new().gpus([small("A")]);
    lab.other("mkfifo", "vendors/pipe.icd").exits(0);
    run(&lab, "doctor").exits(1).says("pipe.icd cannot be read: it is a pipe");

    for extension in ["toml", "config", "latency", "affinity"] {
        let lab = Lab::new().gpus([small("A")]);
        lab.run("calibrate-bus --quick").exits(0);
        fs::remove_file(lab.path(&lab.stored(extension))).unwrap();
        lab.other("mkfifo", &lab.stored(extension)).exits(0);
        run(&lab, "doctor --strict").exits(1);
        run(&lab, "machine-display").exits(0);
        run(&lab, "calibrate-bus --quick").exits(3).says("it is a pipe");
        if extension == "toml" {
            run(&lab, "compare").exits(3).says("it is a pipe");
            run(&lab, "predict 1MB").exits(3).says("it is a pipe");
        }
    }
}

#[test]
fn a_record_from_the_future_is_not_called_new() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("machine-display").exits(0).says("calibrated just now");
    let in_2100 = |line: &str| match line.starts_with("measured_at") {
        true => "measured_at = 4102444800\n".into(),
        false => format!("{line}\n"),
    };
    lab.write(
        &lab.stored("toml"),
        lab.read(&lab.stored("toml")).lines().map(in_2100).collect::<String>(),
    );
    lab.run("machine-display").exits(0).says("days in the future");
}
