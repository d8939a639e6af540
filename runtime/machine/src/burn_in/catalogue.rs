//! Which kernels each chip gets, and what it could do on paper.

use super::kind::Kind::{self, Bf16, Fp8, Fp16, Fp32, Fp64, Fp64Fma, Int8, Tf32};
use crate::api::{Chip, DeviceInfo};

const PLAIN_OPENCL: &str =
    concat!(include_str!("kernels/common.h"), include_str!("kernels/plain.cl"));

/// How a kernel works, which decides its input and its answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Chains of fused multiply-adds, in `plain.cl`.
    Fma,
    /// Each warp multiplies small matrices, in `mma.cu`.
    Mma,
    /// Four warps multiply larger ones together, in `wgmma.cu`.
    Wgmma,
}

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub kind: Kind,
    pub form: Form,
    pub kernel: &'static str,
}

/// Source code for the driver, with the kernels in it that compute.
pub(super) struct Source {
    pub text: &'static str,
    pub recipes: Vec<Recipe>,
}

/// The source that also has the kernel for memory.
pub(super) fn plain(chip: &Chip, info: &DeviceInfo) -> Source {
    let has_doubles =
        chip.capability.is_some() || info.extensions.iter().any(|name| name == "cl_khr_fp64");
    let has_tensor_doubles =
        tensor(chip).iter().flat_map(|source| &source.recipes).any(|recipe| recipe.kind == Fp64);
    let doubles =
        has_doubles.then_some((if has_tensor_doubles { Fp64Fma } else { Fp64 }, "fma_fp64"));
    let kernels = [(Fp32, "fma_fp32")].into_iter().chain(doubles);
    Source {
        text: if chip.capability.is_some() {
            include_str!("kernels/plain.ptx")
        } else {
            PLAIN_OPENCL
        },
        recipes: kernels.map(|(kind, kernel)| Recipe { kind, form: Form::Fma, kernel }).collect(),
    }
}

/// The sources for the tensor cores. A chip that is not known here gets none.
pub(super) fn tensor(chip: &Chip) -> Vec<Source> {
    let source = |text, kernels: &[(Kind, &'static str)]| {
        let form = |kernel: &str| if kernel.starts_with("wgmma") { Form::Wgmma } else { Form::Mma };
        Source {
            text,
            recipes: kernels
                .iter()
                .map(|&(kind, kernel)| Recipe { kind, form: form(kernel), kernel })
                .collect(),
        }
    };
    let narrow = [(Tf32, "mma_tf32"), (Fp16, "mma_fp16"), (Bf16, "mma_bf16"), (Int8, "mma_int8")];
    let ampere =
        |doubles: &[_]| source(include_str!("kernels/ampere.ptx"), &[doubles, &narrow].concat());
    let doubles = (Fp64, "mma_fp64");
    let ada = || source(include_str!("kernels/ada.ptx"), &[(Fp8, "mma_fp8")]);
    match chip.capability {
        Some((7, 5)) => vec![source(
            include_str!("kernels/turing.ptx"),
            &[(Fp16, "mma_fp16"), (Int8, "mma_int8")],
        )],
        Some((8, 0)) => vec![ampere(&[doubles])],
        Some((8, 6 | 7)) => vec![ampere(&[])],
        Some((8, 9) | (11 | 12, _)) => vec![ampere(&[]), ada()],
        Some((9, 0)) => {
            let wide = [
                (Tf32, "wgmma_tf32"),
                (Fp16, "wgmma_fp16"),
                (Bf16, "wgmma_bf16"),
                (Fp8, "wgmma_fp8"),
                (Int8, "wgmma_int8"),
            ];
            vec![source(include_str!("kernels/hopper.ptx"), &[&[doubles][..], &wide].concat())]
        }
        Some((10, _)) => vec![ampere(&[doubles]), ada()],
        _ => Vec::new(),
    }
}

/// The rate at the highest clock. The tensor cores of one capability differ between the cards for
/// games and those for servers, so they have a figure only where there is one kind of card.
pub(super) fn on_paper(kind: Kind, chip: &Chip, units: u64) -> Option<f64> {
    let operations_per_clock = match (kind, chip.capability?) {
        (Kind::Memory, _) => return chip.memory_bytes_per_s,
        (Fp32, (6, 0) | (7, _) | (8, 0)) => 128,
        (Fp32, (5 | 6 | 8..=12, _)) => 256,
        (Fp64, (6 | 7, 0)) | (Fp64Fma, (8, 0)) => 64,
        (Fp64, (8, 0)) | (Fp64Fma, (9, 0)) => 128,
        (Fp64, (9, 0)) => 256,
        (Tf32, (8, 0)) => 1024,
        (Fp16 | Bf16, (8, 0)) | (Tf32, (9, 0)) => 2048,
        (Int8, (8, 0)) | (Fp16 | Bf16, (9, 0)) => 4096,
        (Int8 | Fp8, (9, 0)) => 8192,
        _ => return None,
    };
    Some(f64::from(operations_per_clock) * units as f64 * chip.highest_clock_hz?)
}
