//! Every format of the record opens whole, and versions that share a folder lose nothing.

use starpu_machine::sampling::{AttemptOutcome, Record};
use toml::Table;

use crate::support::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(project("tests/fixtures").join(name)).unwrap()
}

/// What a record holds after it has been read and written again.
fn rewritten(text: &str) -> Table {
    Record::parse(text).unwrap().to_toml().parse().unwrap()
}

fn entries<'a>(record: &'a mut Table, list: &str) -> &'a mut Vec<toml::Value> {
    record[list].as_array_mut().unwrap()
}

fn stored_record(lab: &Lab) -> Table {
    lab.read(&lab.stored("toml")).parse().unwrap()
}

#[test]
fn every_figure_of_format_1_survives_migration() {
    for name in ["h100-format-1.toml", "record-1.toml"] {
        let text = fixture(name);
        let mut expected: Table = text.parse().unwrap();
        expected["format"] = 2.into();
        expected.entry("partial").or_insert(false.into());
        for device in entries(&mut expected, "devices") {
            device.as_table_mut().unwrap().insert("api".into(), "opencl".into());
        }
        assert_eq!(rewritten(&text), expected, "{name}");
    }
}

#[test]
fn a_record_of_format_1_is_rewritten_only_when_there_is_something_to_store() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus").exits(0);
    let mut record = stored_record(&lab);
    let extras = record["devices"][0]["figures"]["extras"].as_table_mut().unwrap();
    extras.retain(|key, _| !matches!(key, "both_ways_up_mb_s" | "both_ways_down_mb_s"));
    let first_device = record["devices"][0].clone();
    record["format"] = 1.into();
    record.remove("last_attempt").unwrap();
    record["devices"][0].as_table_mut().unwrap().remove("api").unwrap();
    let format_1 = record.to_string();
    lab.write(&lab.stored("toml"), &format_1);

    for line in ["machine-display", "doctor --strict", "predict 1MB"] {
        lab.run(line).exits(0);
        assert_eq!(lab.read(&lab.stored("toml")), format_1, "{line}");
    }

    let lab = lab.gpus([small("A"), small("B")]);
    lab.run("machine-display").exits(0);
    let record = stored_record(&lab);
    assert_eq!(record["format"], 2.into());
    assert_eq!(record["last_attempt"]["outcome"], "succeeded".into());
    assert_eq!(record["devices"][0], first_device);
}

#[test]
fn a_record_of_format_2_opens_whole() {
    let text = fixture("record-2.toml");
    assert_eq!(rewritten(&text), text.parse().unwrap());

    let record = Record::parse(&text).unwrap();
    let attempt = record.last_attempt.unwrap();
    assert_eq!(attempt.outcome, AttemptOutcome::Failed);
    assert_eq!(attempt.failures[0].device, Some(record.devices[1].identity()));
    assert_eq!(record.device_pairs[0].from, record.devices[0].identity());

    let lab = Lab::new();
    lab.write(&lab.stored("toml"), text);
    let transfers = &lab.json("predict 32MiB", 0)["transfers"];
    assert_eq!(link(transfers, "NUMA 0", "OpenCL 1", "pageable")["time_us"], 3200.0);
}

#[test]
fn calibrating_keeps_the_entries_of_an_api_that_it_does_not_know() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    let mut record = stored_record(&lab);
    let mut foreign = record["devices"][0].clone();
    foreign["api"] = "future".into();
    foreign.as_table_mut().unwrap().insert("unknown_key".into(), 7.into());
    entries(&mut record, "devices").insert(0, foreign.clone());
    lab.write(&lab.stored("toml"), record.to_string());

    lab.run("calibrate-bus --quick").exits(0);
    let devices = entries(&mut stored_record(&lab), "devices").clone();
    assert_eq!(devices.len(), 2);
    assert_eq!(devices[0]["api"], "opencl".into());
    assert_eq!(devices[1], foreign);
}

#[test]
fn a_newer_format_is_refused_and_never_overwritten() {
    let lab = Lab::new().gpus([small("A")]);
    lab.run("calibrate-bus --quick").exits(0);
    let set = lab.snapshot();
    let readable_but_for_its_number =
        lab.read(&lab.stored("toml")).replace("format = 2", "format = 3");

    for newer in [readable_but_for_its_number.as_str(), "format = 3\n"] {
        lab.write(&lab.stored("toml"), newer);
        for (line, status) in [
            ("machine-display", 0),
            ("doctor", 0),
            ("calibrate-bus --quick", 3),
            ("calibrate-bus --quick --overwrite", 3),
            ("predict 1MB", 3),
            ("compare", 3),
        ] {
            lab.run(line).exits(status).says("it has format 3, from a newer starpu; upgrade");
            assert_eq!(lab.read(&lab.stored("toml")), newer, "{line}");
            assert_eq!(lab.snapshot(), set, "{line}");
        }
        lab.run("machine-display").exits(0).says("NUMA 0 > OpenCL 0");
    }
}
