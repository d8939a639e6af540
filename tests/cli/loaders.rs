//! OpenCL loaders other than the system's: broken ones, and ones with other rules.

use crate::support::*;

/// A loader with the rules of the one that CUDA ships: it takes only a folder, puts no slash after
/// it, and knows no `OPENCL_VENDOR_PATH`. Every call but the first goes through a driver's table.
const EARLY_LOADER: &str = r#"
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static void *platforms[8];
static unsigned count;
static void add(const char *library) {
    void *driver = dlopen(library, RTLD_NOW);
    void *(*find)(const char *) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : 0;
    int (*list)(unsigned, void **, unsigned *) = find ? find("clIcdGetPlatformIDsKHR") : 0;
    if (list && !list(1, &platforms[count], 0)) count++;
}
int clGetPlatformIDs(unsigned room, void **into, unsigned *total) {
    const char *folder = getenv("OCL_ICD_VENDORS") ?: "/nowhere/etc/OpenCL/vendors/";
    DIR *listing = count ? 0 : opendir(folder);
    if (!count && getenv("OCL_ICD_FILENAMES")) add(getenv("OCL_ICD_FILENAMES"));
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[4096], library[4096];
        snprintf(path, sizeof path, "%s%s", folder, entry->d_name);
        FILE *file = strstr(path, ".icd") ? fopen(path, "r") : 0;
        if (file && fscanf(file, "%4095s", library) == 1) add(library);
    }
    if (into) memcpy(into, platforms, room * sizeof *into);
    if (total) *total = count;
    return count ? 0 : -1001;
}
#define CALL(name, slot) \
    int name(void *object, long a, long b, long c, long d) { \
        return (*(int (***)(void *, long, long, long, long))object)[slot](object, a, b, c, d); \
    }
CALL(clGetPlatformInfo, 1) CALL(clGetDeviceIDs, 2) CALL(clGetDeviceInfo, 3)
"#;

fn build_loader(lab: &Lab, file: &str, source: &str) {
    lab.write("loader.c", source);
    lab.write(file, "");
    lab.other("cc", &format!("-shared -fPIC -o {file} loader.c")).exits(0);
}

fn device_count(lab: &Lab, variables: &str) -> usize {
    let report = lab.json(&format!("{variables} machine-display --no-calibrate"), 0);
    report["devices"].as_array().unwrap().len()
}

#[test]
fn each_loader_is_held_to_its_own_rules() {
    let lab = Lab::new().gpus([small("A")]);
    build_loader(&lab, "cuda/libOpenCL.so.1", EARLY_LOADER);
    for (value, words) in [
        ("vendors", "export OCL_ICD_VENDORS=vendors/"),
        ("vendors/gpu.icd", "takes only a folder"),
        ("", "unset OCL_ICD_VENDORS"),
    ] {
        let variables = format!("LD_LIBRARY_PATH=cuda OCL_ICD_VENDORS={value}");
        assert_eq!(device_count(&lab, &variables), 0);
        lab.run(&format!("{variables} doctor")).exits(1).says(words).says("1 error, 0 warnings");
    }
    assert_eq!(device_count(&lab, "LD_LIBRARY_PATH=cuda OCL_ICD_VENDORS=vendors/"), 1);
    assert_eq!(device_count(&lab, "OCL_ICD_VENDORS=vendors/gpu.icd"), 1);

    let with_vendor_path = |variables: &str| {
        let line = format!("{variables} OPENCL_VENDOR_PATH=vendors machine-display --no-calibrate");
        finish(lab.command(STARPU, &line).env_remove("OCL_ICD_VENDORS")).exits(0)
    };
    with_vendor_path("").says("Device 0 A");
    with_vendor_path("LD_LIBRARY_PATH=cuda").says("No device").says("ignores OPENCL_VENDOR_PATH");
}

#[test]
fn the_drivers_are_really_loaded_together_under_the_early_loader() {
    let clashing = Spec { fault: Some(Fault::CrashInCompany), ..Spec::of([]) };
    let lab = Lab::new().fake("one", Spec::of([]));
    let library = clashing.install(&lab.path(""), "two");
    build_loader(&lab, "cuda/libOpenCL.so.1", EARLY_LOADER);
    let line = "LD_LIBRARY_PATH=cuda OCL_ICD_VENDORS=vendors/ doctor";
    lab.run(line).exits(0);
    lab.run(&format!("{line} --icd {}", library.display())).exits(1).says("each work alone");
}

#[test]
fn a_broken_loader_is_blamed_and_its_drivers_are_not() {
    let lab = Lab::new().gpus([small("A")]).fake("other", Spec::of([small("B")]));
    for (source, words) in [
        ("int clGetPlatformIDs() { return *(volatile int *)8; }", "even with no driver"),
        (
            "__attribute__((constructor)) void boom() { *(volatile int *)8 = 0; }",
            "even with no driver",
        ),
        ("int clGetPlatformIDs() { return -1001; }", "shows nothing of drivers that answer"),
    ] {
        build_loader(&lab, "toolkit/libOpenCL.so.1", source);
        let done = lab.run("LD_LIBRARY_PATH=toolkit doctor").exits(1).says(words);
        done.says("Take toolkit out of LD_LIBRARY_PATH")
            .says("1 error, 0 warnings")
            .never_says(".icd");
        lab.run("LD_LIBRARY_PATH=toolkit machine-display").exits(0).says("toolkit/libOpenCL.so.1");
    }
}

#[test]
fn the_loaders_that_other_programs_get_are_tried() {
    let lab = Lab::new().gpus([small("A")]).with("HWLOC_SYNTHETIC", "core:4 pu:1");
    let systems =
        lab.json("machine-display --no-calibrate", 0)["loader"].as_str().unwrap().to_owned();
    build_loader(&lab, "conda/lib/libOpenCL.so.1", EARLY_LOADER);
    build_loader(&lab, "sdk/libOpenCL.so", EARLY_LOADER);
    let overridden = format!("OPENCL_DYLIB_PATH={systems} LD_LIBRARY_PATH=conda/lib");
    for (variables, words) in [
        ("CONDA_PREFIX=conda", "The programs of this conda environment"),
        ("LD_LIBRARY_PATH=sdk", "Programs that open libOpenCL.so"),
        (&overridden, "Most programs ignore OPENCL_DYLIB_PATH"),
    ] {
        let done = lab.run(&format!("{variables} doctor --strict")).exits(1);
        done.says(words).says("shows 0 of the 1 device");
        let done = lab.run(&format!("{variables} OCL_ICD_VENDORS=vendors/ doctor --strict"));
        done.exits(0).says("shows the devices too");
    }
}
