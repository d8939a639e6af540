//! The part of a device's name that says what the hardware is.
//!
//! Some drivers put the versions of the software around them into the name, so that it changes with
//! every update of the kernel, and differs between hosts that have the same card.

/// Whether this is the name of a MIG partition, such as `NVIDIA A100-SXM4-40GB MIG 1g.5gb`.
pub fn is_partition_name(name: &str) -> bool {
    name.split(' ').any(|word| word == "MIG")
}

/// A name whose last parentheses mention one of these is Mesa's.
const MESA_MARKS: [&str; 2] = ["LLVM ", "DRM "];
/// What Mesa lists there beside the chip. Versions that stand alone begin with a digit.
const MESA_SOFTWARE: [&str; 4] = ["LLVM", "DRM", "ACO", "radeonsi"];
/// ROCm names the instruction set, and adds modes that a variable or a boot option can switch.
const ROCM_MODES: [&str; 2] = [":sramecc", ":xnack"];

/// `name` without the versions and modes that a driver has put into it.
pub fn stable_name(name: &str) -> String {
    if let Some(start) = ROCM_MODES.iter().filter_map(|mode| name.find(mode)).min() {
        return name[..start].into();
    }
    let Some((product, details)) = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("))
    else {
        return name.into();
    };
    if !MESA_MARKS.iter().any(|mark| details.contains(mark)) {
        return name.into();
    }
    let is_software = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_digit())
            || MESA_SOFTWARE.iter().any(|word| part.starts_with(word))
    };
    match details.split([',', '/']).map(str::trim).find(|part| !is_software(part)) {
        Some(chip) => format!("{product} ({})", chip.to_lowercase()),
        None => product.into(),
    }
}

/// The name to show for a kind of card: its `product`, where the driver gives one, and its `name`.
pub fn model_name(name: &str, product: Option<&str>) -> String {
    let name = stable_name(name);
    match product {
        Some(product) if !name.contains(product) => format!("{product} ({name})"),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_dropped_and_the_chip_is_kept() {
        for (name, stable) in [
            ("RX 6700 (navi22, LLVM 15.0.6, DRM 3.48, 5.19.0-43-generic)", "RX 6700 (navi22)"),
            ("RX 6700 (radeonsi, navi22, ACO, DRM 3.61, 6.12.9+bpo-amd64)", "RX 6700 (navi22)"),
            ("RX 6700 (NAVI22, DRM 3.40.0, 5.12.1-arch1-1, LLVM 11.1.0)", "RX 6700 (navi22)"),
            ("AMD FIJI (DRM 3.8.0 / 4.9.0, LLVM 3.9.1)", "AMD FIJI"),
            ("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe"),
            ("gfx90a:sramecc+:xnack-", "gfx90a"),
            ("Mesa Intel(R) Graphics (ADL GT2)", "Mesa Intel(R) Graphics (ADL GT2)"),
            ("NVIDIA A100 (80 GB)", "NVIDIA A100 (80 GB)"),
        ] {
            assert_eq!(stable_name(name), stable);
        }
    }
}
