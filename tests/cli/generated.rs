//! Files that are generated from the code, and the docs' examples.

use crate::support::*;

const REPORTS: [(&str, &str); 8] = [
    ("machine-display", ""),
    ("calibrate-bus", ""),
    ("predict", "1MB"),
    ("predict-costs", ""),
    ("run-kernel", "k.cl --device pthread -e x=5"),
    ("doctor", ""),
    ("burn-in", "--duration 1s --device pthread"),
    ("compare", ""),
];

/// `UPDATE=1` writes them anew.
#[test]
fn completions_and_schemas_are_up_to_date() {
    let shells = [("bash", "starpu.bash"), ("zsh", "_starpu"), ("fish", "starpu.fish")]
        .map(|(shell, file)| (format!("completions {shell}"), format!("completions/{file}")));
    for (line, file) in
        shells.into_iter().chain(REPORTS.map(|(command, _)| {
            (format!("schema {command}"), format!("docs/schema/{command}.json"))
        }))
    {
        let current = Lab::new().run(&line).exits(0).out;
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(project(&file), &current).unwrap();
        }
        assert!(
            std::fs::read_to_string(project(&file)).unwrap() == current,
            "{file} is out of date; run the tests with UPDATE=1"
        );
    }
}

fn lab_for_reports() -> Lab {
    let lab = Lab::new().pocl().gpus([small("A"), small("B")]);
    lab.write("k.cl", "kernel void k(global int *x) { x[get_global_id(0)] = 0; }");
    lab
}

#[test]
#[ignore = "needs Python's jsonschema"]
fn each_command_keeps_to_its_schema() {
    let lab = lab_for_reports();
    for (command, arguments) in REPORTS {
        let line = format!("{} {arguments} --format json", command.replace("-costs", " --costs"));
        lab.write("report.json", lab.run(&line).out);
        lab.other(
            "/usr/bin/python3",
            &format!(
                "-m jsonschema -i report.json {}",
                project(&format!("docs/schema/{command}.json")).display()
            ),
        )
        .exits(0);
    }
}

#[test]
fn each_command_keeps_to_80_columns_and_has_examples_and_a_man_page() {
    let lab = lab_for_reports();
    lab.run("man pages").exits(0);
    for (command, arguments) in REPORTS.into_iter().filter(|(name, _)| *name != "predict-costs") {
        let table = lab.run(&format!("{command} {arguments}")).out;
        assert!(!table.is_empty(), "{command} printed nothing");
        let text = table + &lab.run(&format!("{command} --help")).says("Examples:").out;
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        assert!(lab.read(&format!("pages/starpu-{command}.1")).contains("\\-\\-format"));
    }
}

#[test]
fn the_docs_examples_run() {
    assert!(run_examples(|script| !script.contains("lstopo")) >= 3);
}

#[test]
#[ignore = "needs hwloc's lstopo"]
fn the_docs_examples_with_lstopo_run() {
    assert!(run_examples(|script| script.contains("lstopo")) >= 1);
}

/// Goes through each page in order. It writes the blocks marked `file=NAME`, runs the wanted ones
/// of those marked `sh tested`, and returns how many it ran.
fn run_examples(is_wanted: impl Fn(&str) -> bool) -> usize {
    let mut ran = 0;
    for page in
        std::fs::read_dir(project("docs")).unwrap().flatten().filter(|entry| entry.path().is_file())
    {
        let lab = Lab::new().pocl().with(
            "PATH",
            format!("{}:/usr/bin:/bin", std::path::Path::new(STARPU).parent().unwrap().display()),
        );
        for (info, body) in std::fs::read_to_string(page.path())
            .unwrap()
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.split_once('\n'))
        {
            if let Some((_, name)) = info.split_once("file=") {
                lab.write(name, body);
            } else if info == "sh tested" && is_wanted(body) {
                finish(lab.command("sh", "-ec").arg(body)).exits(0);
                ran += 1;
            }
        }
    }
    ran
}
