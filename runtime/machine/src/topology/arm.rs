//! Names an Arm processor, of which Linux gives only the numbers.

const MAKERS: [(u32, &str); 10] = [
    (0x41, "Arm"),
    (0x42, "Broadcom"),
    (0x43, "Cavium"),
    (0x46, "Fujitsu"),
    (0x48, "HiSilicon"),
    (0x4e, "NVIDIA"),
    (0x51, "Qualcomm"),
    (0x61, "Apple"),
    (0x6d, "Microsoft"),
    (0xc0, "Ampere"),
];

/// The maker, the part, and its name.
const PARTS: [(u32, u32, &str); 18] = [
    (0x41, 0xd03, "Cortex-A53"),
    (0x41, 0xd05, "Cortex-A55"),
    (0x41, 0xd07, "Cortex-A57"),
    (0x41, 0xd08, "Cortex-A72"),
    (0x41, 0xd0b, "Cortex-A76"),
    (0x41, 0xd0c, "Neoverse N1"),
    (0x41, 0xd40, "Neoverse V1"),
    (0x41, 0xd41, "Cortex-A78"),
    (0x41, 0xd42, "Cortex-A78AE"),
    (0x41, 0xd49, "Neoverse N2"),
    (0x41, 0xd4f, "Neoverse V2"),
    (0x41, 0xd84, "Neoverse V3"),
    (0x41, 0xd8e, "Neoverse N3"),
    (0x43, 0x0af, "ThunderX2"),
    (0x46, 0x001, "A64FX"),
    (0x48, 0xd01, "Kunpeng 920"),
    (0x4e, 0x004, "Carmel"),
    (0xc0, 0xac3, "AmpereOne"),
];

/// Both numbers are written like `0x41`. What the tables lack is shown as it is.
pub(super) fn processor_name(implementer: &str, part: &str) -> String {
    let number = |text: &str| u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok();
    let ids = (number(implementer), number(part));
    let maker = match MAKERS.iter().find(|&&(id, _)| Some(id) == ids.0) {
        Some((_, name)) => (*name).to_owned(),
        None => format!("Arm processor of implementer {implementer},"),
    };
    match PARTS.iter().find(|&&(maker, part, _)| (Some(maker), Some(part)) == ids) {
        Some((_, _, name)) => format!("{maker} {name}"),
        None => format!("{maker} part {part}"),
    }
}
