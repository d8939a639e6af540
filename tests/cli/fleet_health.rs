//! What `compare` says of the cards' health and pairs, and of hosts that it cannot compare.

use crate::support::*;

fn joined(count: u32) -> Spec {
    Spec { driver_version: "550.54.15".into(), ..cards(count).all_joined(9000.0) }
}

/// Calibrates a host with these cards into the lab's `folder`.
fn add(lab: &Lab, folder: &str, name: &str, spec: Spec) {
    let own = node(spec);
    own.run(&format!("STARPU_HOSTNAME={name} calibrate-bus --quick")).exits(0);
    lab.write(
        &format!("{folder}/{name}.toml"),
        own.read(&format!("home/.starpu/sampling/bus/{name}.toml")),
    );
}

fn fleet_of_three() -> Lab {
    let lab = Lab::new();
    ["a", "b", "c"].into_iter().for_each(|name| add(&lab, "fleet", name, joined(3)));
    lab
}

#[test]
fn an_odd_card_or_pair_is_named() {
    let lab = fleet_of_three();
    let changed = |change: fn(&mut Spec)| {
        let mut spec = joined(3);
        change(&mut spec);
        spec
    };
    add(&lab, "fleet", "d", joined(3));
    lab.run("compare fleet").exits(0).says("No outlier among 4 hosts");
    for (spec, words) in [
        (
            changed(|spec| spec.driver_version = "550.127.05".into()),
            "another driver: 550.127.05 against 550.54.15",
        ),
        (
            changed(|spec| spec.devices[1].health.vbios = "96.1".into()),
            "another VBIOS on G at 0000:04:00.0",
        ),
        (changed(|spec| spec.devices[1].health.power_limit_w = Some(300)), "300 against 700 W"),
        (changed(|spec| spec.devices[1].health.uncorrected_errors = 2), "2 uncorrected ECC errors"),
        (changed(|spec| spec.peers.clear()), "through the host"),
        (
            changed(|spec| {
                spec.peers
                    .iter_mut()
                    .filter(|peer| peer.from == 2 || peer.to == 2)
                    .for_each(|peer| peer.mb_s = 3000.0)
            }),
            "slow to all its peers, G at 0000:05:00.0",
        ),
    ] {
        add(&lab, "fleet", "d", spec);
        lab.run("compare fleet").exits(1).says("1 outlier d ").says(words);
    }
}

#[test]
fn a_replaced_card_and_a_new_driver_are_told_and_are_no_fault() {
    let lab = Lab::new();
    let with_serial = |serial: &str, release: &str| {
        let mut spec = Spec { driver_version: release.into(), ..joined(2) };
        spec.devices[1].health.serial = serial.into();
        spec
    };
    add(&lab, "before", "a", with_serial("111", "550.54.15"));
    add(&lab, "after", "a", with_serial("222", "550.127.05"));
    lab.run("compare before after")
        .exits(0)
        .says("G at 0000:04:00.0 was replaced: it is 222, and was 111")
        .says("driver 550.54.15 to 550.127.05");
}

#[test]
fn only_the_pairs_that_both_hosts_have_are_compared() {
    let lab = Lab::new();
    let mesh = |count| {
        let mut spec = joined(count);
        spec.peers.retain(|peer| peer.from / 2 == peer.to / 2);
        spec
    };
    add(&lab, ".", "whole", mesh(4));
    add(&lab, ".", "half", mesh(2));
    assert_eq!(
        column(&lab.json("compare whole.toml half.toml", 1)["outliers"], "host"),
        json!(["half"])
    );
}

#[test]
fn what_could_not_be_compared_is_never_counted_as_sound() {
    let lab = fleet_of_three();
    lab.write("fleet/d.toml", &lab.read("fleet/a.toml")[..400]);
    lab.run("compare fleet").exits(2).says("d.toml");

    add(&lab, "fleet", "d", Spec::of([Gpu { pci_bus: Some(3), ..small("Other") }]));
    lab.run("compare fleet")
        .exits(0)
        .says("No outlier among 3 hosts. 1 host unchecked (no other host is alike): d.");

    add(&lab, "fleet", "d", cards(0));
    lab.run("compare fleet").exits(0).says("d: no GPU, while other hosts with that CPU have some");
    lab.run("compare fleet --expect-devices 3")
        .exits(1)
        .says("d lacks a device: it has 0 of the 3 expected");

    let dead = node(cards(1)).cuda(cards(0));
    dead.run("STARPU_HOSTNAME=d calibrate-bus --quick").exits(0);
    lab.write("fleet/d.toml", dead.read("home/.starpu/sampling/bus/d.toml"));
    lab.run("compare fleet").exits(1).says("no driver shows the GPU on its bus at 0000:03:00.0");
}
