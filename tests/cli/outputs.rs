//! No flag destroys a file.

use std::fs::{self, File};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use crate::kernels::{SCALE, lab_with};
use crate::support::*;

/// Runs a command that must be refused, and requires that `file` is as it was.
#[track_caller]
fn assert_spared(lab: &Lab, line: &str, file: &str, words: &str) {
    let before = fs::read(lab.path(file)).unwrap();
    let done = lab.run(line).exits(2).says(words).says("nothing was run");
    assert_eq!(done.out, "", "{line}");
    assert_eq!(fs::read(lab.path(file)).unwrap(), before, "{line}");
}

#[test]
fn an_output_never_replaces_a_kernel_a_header_or_a_manifest() {
    let lab = lab_with(&format!("#include \"sizes.inc\"\n{SCALE}"));
    lab.write("sizes.inc", "#define N 4\n");
    lab.write("first.cl", "MAKE_KERNELS(float)\n");
    lab.write("kernel.txt", SCALE);
    lab.write("other.toml", "source = 'k.cl'\n");
    lab.write("self.toml", "source = 'k.cl'\n[[case]]\nsave.x = 'self.toml'\n");
    lab.write("site.conf", "ncpu = 1\n");
    symlink("first.cl", lab.path("link.json")).unwrap();
    for (line, file, words) in [
        ("--trace first.cl k.cl", "first.cl", "looks like a kernel"),
        ("k.cl --trace link.json", "first.cl", "looks like a kernel"),
        ("k.cl --trace kernel.txt", "kernel.txt", "looks like a kernel"),
        ("k.cl --save x=k.cl", "k.cl", "is also a file to run"),
        ("other.toml --trace k.cl", "k.cl", "is also a kernel to run"),
        ("k.cl --save x=sizes.inc", "sizes.inc", "included by k.cl"),
        ("k.cl --save x=other.toml", "other.toml", "or a manifest"),
        ("self.toml", "self.toml", "self.toml:2: saving x"),
        ("k.cl --config site.conf --trace site.conf", "site.conf", "the config file"),
    ] {
        assert_spared(&lab, &format!("run-kernel {line}"), file, words);
    }
    assert_spared(&lab, "calibrate-bus --plot k.cl", "k.cl", "looks like a kernel");
    lab.run("calibrate-bus --quick").exits(0);
    let matrix = lab.stored("bandwidth");
    assert_spared(&lab, &format!("calibrate-bus --plot {matrix}"), &matrix, "sampling files");
}

#[test]
fn an_output_is_never_an_input_by_any_path_or_link() {
    let lab = lab_with(SCALE);
    lab.write("data/gold.csv", "9\n9\n");
    symlink("data/gold.csv", lab.path("soft.csv")).unwrap();
    symlink("data", lab.path("alias")).unwrap();
    fs::hard_link(lab.path("data/gold.csv"), lab.path("hard.csv")).unwrap();
    for output in
        ["data/gold.csv", "./data/../data/gold.csv", "soft.csv", "alias/gold.csv", "hard.csv"]
    {
        for (flag, words) in [("-e", "expected to hold"), ("-a", "the input of x")] {
            let line = format!("run-kernel k.cl {flag} x=@data/gold.csv --save x={output}");
            assert_spared(&lab, &line, "data/gold.csv", words);
        }
    }
    lab.run("run-kernel k.cl --save x=new.csv --trace new.csv").exits(2).says("also written by");
    assert!(!lab.path("new.csv").exists());
}

#[test]
fn a_case_may_hand_its_output_on_but_not_become_its_own_expectation() {
    let lab = lab_with(&(SCALE.to_owned() + &SCALE.replace("scale", "twin")));
    let manifest = |first: &str, second_kernel: &str, second: &str| {
        let text = format!(
            "source = 'k.cl'\n[[case]]\nkernel = 'scale'\n{first}\n[[case]]\nkernel = '{second_kernel}'\n{second}\n"
        );
        lab.write("k.toml", text);
    };
    let saves = "args.x = '4,8'\nsave.x = 'middle.csv'";
    manifest(saves, "scale", "args.x = '@middle.csv'\nexpect.x = '1,2'");
    (0..2).for_each(|_| _ = lab.run("run-kernel k.toml").exits(0).says("2 passed"));
    let expects = "args.x = '4,8'\nexpect.x = '@middle.csv'";
    manifest(saves, "twin", expects);
    lab.run("run-kernel k.toml").exits(0).says("matched: 2 values");
    manifest(saves, "scale", expects);
    assert_spared(&lab, "run-kernel k.toml", "middle.csv", "expected to hold");
    manifest("args.x = '@middle.csv'", "twin", saves);
    assert_spared(&lab, "run-kernel k.toml", "middle.csv", "the input of x");
}

#[test]
fn yesterdays_outputs_are_replaced_and_keep_their_modes_and_links() {
    let lab = lab_with(SCALE);
    symlink("real.npy", lab.path("x.npy")).unwrap();
    for factor in [2, 3] {
        lab.run(&format!(
            "run-kernel k.cl -a x=1,2 -a factor={factor} --save x=x.npy --trace t.json"
        ))
        .exits(0);
        lab.run("calibrate-bus --quick --plot bus.svg").exits(0);
        if factor == 2 {
            fs::set_permissions(lab.path("real.npy"), PermissionsExt::from_mode(0o662)).unwrap();
        }
    }
    lab.run("run-kernel k.cl -a x=1,2 -a factor=3 -e x=@real.npy").exits(0);
    assert!(lab.path("x.npy").is_symlink());
    assert_eq!(lab.path("real.npy").metadata().unwrap().permissions().mode() & 0o777, 0o662);
}

#[test]
fn a_read_only_file_is_refused() {
    let lab = lab_with(SCALE);
    lab.write("k.toml", "source = 'k.cl'\n[[case]]\nkernel = 'scale'\n");
    lab.write("kept.json", "{}");
    for file in ["k.toml", "kept.json"] {
        fs::set_permissions(lab.path(file), PermissionsExt::from_mode(0o444)).unwrap();
    }
    for line in ["run-kernel k.cl --trace kept.json", "calibrate-bus --plot kept.json"] {
        assert_spared(&lab, line, "kept.json", "read-only");
    }
    lab.run("run-kernel k.toml --bless").exits(2).says("read-only");
    assert!(!lab.read("k.toml").contains("expect"));
}

#[test]
fn a_jobs_log_is_written_to_and_never_replaced() {
    let lab = lab_with(SCALE);
    for (command, start) in [
        ("calibrate-bus --quick --plot /dev/stdout", "<svg"),
        ("run-kernel k.cl --trace /dev/stderr", "{\"traceEvents\""),
        ("run-kernel k.cl --trace /dev/fd/3", "{\"traceEvents\""),
        ("run-kernel k.cl --trace job.log", "{\"traceEvents\""),
    ] {
        for redirection in [">>", ">"] {
            let script = format!(
                "rm -f job.log; {{ echo before; {STARPU} {command}; echo after; }} {redirection} job.log 2>&1 3>&1"
            );
            finish(lab.command("sh", "-c").arg(script)).exits(0);
            let log = lab.read("job.log");
            assert!(log.starts_with("before\n") && log.ends_with("\nafter\n"), "{command}: {log}");
            assert!(log.contains(&format!("\n{start}")), "{command}: {log}");
        }
    }
}

#[test]
fn a_pipe_stays_a_pipe() {
    let lab = lab_with(SCALE);
    lab.other("mkfifo", "x.csv").exits(0);
    // With a writer open here too, opening the pipe waits for nobody.
    let mut pipe = File::options().read(true).write(true).open(lab.path("x.csv")).unwrap();
    lab.run("run-kernel k.cl -a x=2,4 --save x=x.csv").exits(0);
    assert!(lab.path("x.csv").metadata().unwrap().file_type().is_fifo());
    rustix::io::ioctl_fionbio(&pipe, true).unwrap();
    let mut saved = [0; 8];
    std::io::Read::read_exact(&mut pipe, &mut saved).unwrap();
    assert_eq!(&saved, b"1.0\n2.0\n");
}

#[test]
fn blessing_keeps_line_ends_and_the_bytes_of_comments() {
    let lab = lab_with(SCALE);
    let lines: [&[u8]; 6] = [
        b"\xef\xbb\xbf# Gr\xf6\xdfe",
        b"source = 'k.cl'",
        b"[[case]]",
        b"kernel = 'scale'",
        b"args.x = '2,4'",
        b"expect.x = 0 # \xb5m",
    ];
    lab.write("k.toml", lines.join(&b"\r\n"[..]));
    lab.run("run-kernel k.toml --bless").exits(0);
    let blessed = fs::read(lab.path("k.toml")).unwrap();
    assert!(blessed.starts_with(&lines[..4].join(&b"\r\n"[..])), "{}", blessed.escape_ascii());
    let mut new_lines = blessed.split_inclusive(|&byte| byte == b'\n');
    assert!(new_lines.clone().all(|line| line.ends_with(b"\r\n")), "{}", blessed.escape_ascii());
    assert!(new_lines.any(|line| line == b"expect.x = \"1.0, 2.0\" # \xb5m\r\n"));
    lab.run("run-kernel k.toml --strict").exits(0).says("matched: 2 values");
}

#[test]
fn blessing_does_not_replace_a_recorded_file_that_has_become_an_input() {
    let lab = lab_with(SCALE);
    lab.run("run-kernel k.cl -a x[100] --init").exits(0);
    (0..2).for_each(|_| _ = lab.run("run-kernel k.toml --bless").exits(0));
    let recorded = "k.expected/case1-x.npy";
    lab.write("k.toml", lab.read("k.toml").replace("\"random\"", &format!("'@{recorded}'")));
    assert_spared(&lab, "run-kernel k.toml --bless", recorded, "the input of x");
}
