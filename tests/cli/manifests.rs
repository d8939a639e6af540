//! Tests of `run-kernel` with manifests, `--init` and `--bless`.

use crate::kernels::{SCALE, kernel, lab_with};
use crate::support::*;

#[test]
fn a_manifest_is_written_blessed_and_then_catches_a_change() {
    let lab = lab_with(SCALE);
    lab.run("run-kernel k.cl --init").exits(0);
    lab.run("run-kernel k.cl --init").exits(2).says("exists already");
    lab.run("run-kernel k.toml --bless").exits(0);
    lab.run("run-kernel k.toml --strict").exits(0);
    lab.write("k.cl", SCALE.replace("*=", "+="));
    lab.run("run-kernel k.toml").exits(1).says("mismatch");
    lab.write("bad.toml", "source = 'k.cl'\n[[case]]\n[case.args]\nfactor = 2\nnn = 3\n");
    lab.run("run-kernel bad.toml").exits(2).says("bad.toml:5: scale has no argument");
}

#[test]
fn a_reduction_passes_unaided_whole_and_in_pieces_unless_it_ignores_its_offset() {
    let lab = Lab::new().pocl();
    let [code, manifest] = ["reduce.cl", "manifest-1.toml"]
        .map(|name| std::fs::read_to_string(project("tests/fixtures").join(name)).unwrap());
    lab.write("reduce.cl", &code);
    lab.write("m.toml", &manifest);
    lab.run("run-kernel reduce.cl --strict").exits(0);
    lab.run("run-kernel m.toml --strict")
        .exits(0)
        .says("the same whole and in 10 pieces")
        .says("[0]: 200");
    lab.write("reduce.cl", code.replace(" + out_offset", ""));
    lab.run("run-kernel m.toml").exits(1).says("out[0] is 20, expected 200");
}

#[test]
fn a_folder_runs_the_manifests_that_init_wrote_with_their_expectations() {
    let lab = Lab::new().pocl();
    lab.write("kernels/k.cl", SCALE);
    lab.write("kernels/x.csv", "2\n4\n");
    lab.run("run-kernel kernels/k.cl --init -a x=@kernels/x.csv -e x=1,2").exits(0);
    std::fs::rename(lab.path("kernels"), lab.path("moved")).unwrap();
    lab.run("run-kernel moved").exits(0).says("k.toml");
    lab.write("moved/k.cl", SCALE.replace("*=", "+="));
    lab.run("run-kernel moved").exits(1).says("mismatch");
}

#[test]
fn an_argument_is_one_whether_it_is_named_or_numbered() {
    let lab = lab_with(&kernel("k", "x[i] = i ? 99 : 5;"));
    lab.run("run-kernel k.cl -a 0[8]=fill:0 -e x=fill:7").exits(1).says("8 of 8 values");
    lab.run("run-kernel k.cl -a 0=1 -a x=2").exits(2).says("x is set twice");
    lab.write("k.toml", "source = 'k.cl'\n[[case]]\nkernel = 'k'\nargs.0 = '1,2'\nexpect.0 = 3\n");
    lab.run("run-kernel k.toml --bless").exits(0);
    lab.run("run-kernel k.toml").exits(0).says("matched: 2 values of x");
    lab.write("k.cl", kernel("k", "x[i] = 5;"));
    lab.run("run-kernel k.toml").exits(1).says("x[1] is 5, expected 99");
}

#[test]
fn what_init_and_bless_write_passes_as_it_stands() {
    for case in
        ["", "args.x = 2 # kept", "args = { x = { count = 300 } }", "local = 8\nexpect.x.ulp = 1"]
    {
        let lab = lab_with(SCALE);
        lab.write("k.toml", format!("source = 'k.cl'\n[[case]]\nkernel = 'scale'\n{case}\n"));
        // An expectation without values gets a warning until it is blessed.
        let awaits_blessing = case.contains("expect");
        lab.run("run-kernel k.toml --strict").exits(awaits_blessing.into());
        lab.run("run-kernel k.toml --bless").exits(0);
        lab.run("run-kernel k.toml --strict").exits(0).says("matched");
        assert!(
            ["global = ", "factor = ", "n = "].iter().all(|key| lab.read("k.toml").contains(key))
        );
        assert_eq!(lab.read("k.toml").contains("# kept"), case.contains("# kept"));
    }
    let lab = lab_with(SCALE);
    lab.write("inline.toml", "source = 'k.cl'\ncase = [{ kernel = 'scale' }]");
    lab.run("run-kernel inline.toml --bless").exits(0);
    lab.run("run-kernel inline.toml").exits(0).says("matched");
    lab.run("run-kernel k.cl -a x=fill:2 -a factor=3 -e x=fill:6 --init").exits(0);
    lab.run("run-kernel k.toml").exits(0).says("matched: 256 values");
    lab.run("run-kernel k.cl").exits(0).says("k.toml was not used");
    assert_eq!(lab.run("run-kernel k.cl --bless").exits(2).out, "");
}

#[test]
fn a_seed_gives_the_values_that_it_gave_when_a_manifest_was_blessed() {
    let manifest = project("tests/fixtures/manifest-1-seeded.toml");
    let report = Lab::new().pocl().json(&format!("run-kernel {}", manifest.display()), 0);
    assert_eq!(column(&report["results"][0]["matched"], "compared"), json!([3, 6, 4]));
}

#[test]
fn blessing_again_keeps_comments_and_the_launch() {
    let lab = lab_with(
        "kernel void k(write_only image2d_t to, global float *y) {
           write_imagef(to, (int2)(get_global_id(0), get_global_id(1)),
                        (float4)(get_image_width(to)));
           *y = 0.5f; }",
    );
    let expect = "[case.expect]\n# above\nto = 2 # beside\n\
                  y = { type = 'uint', data = 0, ulp = 1 } # last\n";
    lab.write(
        "k.toml",
        format!("source = 'k.cl'\n[[case]]\nkernel = 'k'\nglobal = [2, 2]\n{expect}"),
    );
    lab.run("run-kernel k.toml --bless --strict").exits(0);
    lab.run("run-kernel k.toml").exits(0).says("matched: 16 values of to");
    let text = lab.read("k.toml");
    assert!(
        ["# above\nto = \"2.0, ", "# beside", "ulp = 1 } # last"]
            .iter()
            .all(|kept| text.contains(kept)),
        "{text}"
    );
}
