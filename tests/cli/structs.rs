//! Structs by field, types for `void` buffers, and sizes from other arguments.

use crate::support::*;

const CODE: &str = "
typedef struct { char tag; float3 at; } Inner;
typedef struct { short n; double gain; Inner inner[2]; float w[3]; } Params;
typedef struct __attribute__((packed)) { uchar flag; float mass; int id; } Body;
kernel void read(global float *x, Params p) {
    x[0] = p.n; x[1] = p.gain; x[2] = p.inner[1].at.z; x[3] = p.w[1];
}
kernel void grow(global Body *b) { size_t i = get_global_id(0); b[i].mass *= 2; b[i].id += b[i].flag; }
kernel void copy(global void *from, global void *to) {
    ((global short *)to)[get_global_id(0)] = ((global short *)from)[get_global_id(0)];
}
kernel void rows(global int *x, int m, int n) {
    if (get_global_id(0) < m * n) x[get_global_id(0)] = m;
}
";

fn lab() -> Lab {
    let lab = Lab::new().pocl().oclgrind();
    lab.write("k.cl", CODE);
    lab
}

fn run(lab: &Lab, flags: &str) -> Done {
    lab.run(&format!("run-kernel k.cl --quick {flags}"))
}

#[test]
fn fields_lie_where_each_compiler_puts_them() {
    let lab = lab();
    let fields = "-a p.n=3 -a p.gain=0.25 -a p.inner[1].at.z=7 -a p.w=4,5,6";
    for driver in ["", "--check-memory"] {
        run(&lab, &format!("-k read --global 1 {fields} -e x=3,0.25,7,5 {driver}")).exits(0);
        let bodies = "-k grow -a b[4].mass=range -a b.flag=1 -a b.id=5,6,7,8";
        run(&lab, &format!("{bodies} -e b.mass=0,2,4,6 -e b.id=range:6 {driver}")).exits(0);
        run(&lab, &format!("{bodies} -e b.mass=0,2,5,6 {driver}"))
            .exits(1)
            .says("b[2].mass is 4.0, expected 5.0");
    }
    run(&lab, "-k read -a p.gian=1").exits(2).says("no field \"gian\"; it has n, gain, inner, w");
    run(&lab, "-k read -a p.w=1,2").exits(2).says("for its field w");
    run(&lab, "-k read -a x.w=1").exits(2).says("float, which has no field `w`");
}

#[test]
fn a_manifest_takes_fields_and_init_writes_them() {
    let lab = lab();
    run(&lab, "-k read --global 1 -a p.gain=0.25 -a p.n=3 --init").exits(0);
    assert!(lab.read("k.toml").contains("p = { n = 3, gain = 0.25, "), "{}", lab.read("k.toml"));
    lab.run("run-kernel k.toml --bless --quick").exits(0);
    lab.run("run-kernel k.toml --quick").exits(0).says("matched");
    let case = "kernel = \"read\"\nglobal = 1\nargs = { p.n = 1, p.gain = 2, \"p.inner[1].at\" = [0, 0, 3], p.w = 4 }";
    lab.write("m.toml", format!("source = \"k.cl\"\n[[case]]\n{case}\nexpect.x = [1, 2, 3, 4]"));
    lab.run("run-kernel m.toml --quick").exits(0).says("matched");
}

/// A structured array of two records, whose order, types and padding are not the struct's.
fn records(id_name: &str) -> Vec<u8> {
    let fields = format!("[('{id_name}', '>i2'), ('', '|V6'), ('mass', '<f8'), ('flag', '|u1')]");
    let header = format!("{{'descr': {fields}, 'fortran_order': False, 'shape': (2,), }}\n");
    let mut file = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    for (id, mass) in [(10i16, 1.5f64), (20, 4.0)] {
        file.extend([&id.to_be_bytes()[..], &[0xff; 6], &mass.to_le_bytes(), &[1]].concat());
    }
    file
}

#[test]
fn structured_arrays_are_read_by_the_names_of_their_fields() {
    let lab = lab();
    lab.write("b.npy", records("id"));
    run(&lab, "-k grow -a b=@b.npy -e b.mass=3,8 -e b.id=11,21").exits(0);
    run(&lab, "-k grow -a b=@b.npy -e b=@b.npy").exits(1).says("b[0].mass is 3.0, expected 1.5");
    lab.write("other.npy", records("key"));
    run(&lab, "-k grow -a b=@other.npy").exits(2).says("no number for the field id");
}

#[test]
fn a_void_buffer_takes_a_type() {
    run(&lab(), "-k copy -a from:short[3]=1,-2,3 -a to:short[3] -e to=1,-2,3").exits(0);
}

#[test]
fn lengths_and_launches_follow_from_scalars_and_macros() {
    let lab = lab();
    run(
        &lab,
        "-k rows -a m=3 -a n=5 -a x[m*n] --global (m*n+G-1)/G*G --local G -D G=4 -e x=fill:3",
    )
    .exits(0)
    .says("15 values of x");
    run(&lab, "-k rows -a m=2 -a x[m*n] --global m*n")
        .exits(0)
        .says("4 work-items, x[4]=random, n=2");
    run(&lab, "-k rows -a x[m*k]").exits(2).says("k is neither an integer argument nor a macro");
    run(&lab, "-k rows -a m=0 -a x[m]").exits(2).says("a size comes to 0");
}
