//! CUDA's modules. There is no compiler: the kernels of the runtime's `examples/kernels.cu` are
//! known by name, `stray` faults, and any other does nothing.

use std::ffi::{CStr, c_char, c_int};
use std::time::Instant;

use crate::clock::spend;
use crate::cuda::{CURRENT, SUCCESS, entry_points};
use crate::cuda_streams::{Stream, enqueue, poison};
use crate::objects::{SPEC, put};

const INVALID_VALUE: c_int = 1;
const INVALID_PTX: c_int = 218;
const JIT_COMPILATION_DISABLED: c_int = 223;
const NOT_FOUND: c_int = 500;
const MAX_THREADS: u32 = 1024;

struct Kernel {
    name: &'static CStr,
    parameter_bytes: &'static [usize],
    run: unsafe fn(arguments: &[u64]),
}

const NOTHING: Kernel = Kernel { name: c"nothing", parameter_bytes: &[], run: |_| {} };
static KERNELS: [Kernel; 5] = [
    NOTHING,
    Kernel { name: c"stray", ..NOTHING },
    Kernel { name: c"affine", parameter_bytes: &[8, 8, 4, 4], run: affine },
    Kernel { name: c"histogram", parameter_bytes: &[8, 8, 8], run: histogram },
    Kernel { name: c"blend", parameter_bytes: &[8, 8, 8, 8, 4, 4, 4, 4], run: blend },
];

unsafe fn slice<'a, T>(address: u64, count: u64) -> &'a mut [T] {
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, count as usize) }
}

unsafe fn affine(arguments: &[u64]) {
    let &[data, count, factor, term] = arguments else { unreachable!() };
    for value in unsafe { slice::<u32>(data, count) } {
        *value = value.wrapping_mul(factor as u32).wrapping_add(term as u32);
    }
}

unsafe fn histogram(arguments: &[u64]) {
    let &[values, count, bins] = arguments else { unreachable!() };
    let (values, bins) = unsafe { (slice::<u8>(values, count), slice::<u32>(bins, 256)) };
    values.iter().for_each(|&value| bins[usize::from(value)] += 1);
}

unsafe fn blend(arguments: &[u64]) {
    let &[a, a_stride, b, b_stride, rows, columns, factor, term] = arguments else {
        unreachable!()
    };
    for row in 0..rows {
        let [a, b] = [a + 4 * row * a_stride, b + 4 * row * b_stride];
        for (a, b) in unsafe { slice::<u32>(a, columns).iter().zip(slice::<u32>(b, columns)) } {
            let new = a.wrapping_add(term as u32);
            *b = if factor as u32 == u32::MAX {
                new.max(*b)
            } else {
                b.wrapping_mul(factor as u32).wrapping_add(new)
            };
        }
    }
}

entry_points! {
    fn cuModuleLoadData(module: *mut usize, _: *const c_char) {
        let is_broken = SPEC.breaks_under.as_ref().is_some_and(|name| std::env::var_os(name).is_some());
        if is_broken { JIT_COMPILATION_DISABLED } else { put(module, 1) }
    }
    fn cuModuleLoadDataEx(module: *mut usize, image: *const c_char, _: u32, _: *const c_int, values: *const *mut u8) {
        let image = CStr::from_ptr(image).to_string_lossy();
        if image.contains(".version") || image.starts_with("\x7fELF") {
            return put(module, 2);
        }
        let log = c"fatal: Missing .version directive".to_bytes_with_nul();
        (*values).copy_from(log.as_ptr(), log.len());
        INVALID_PTX
    }
    fn cuModuleUnload(_: usize) { SUCCESS }
    fn cuModuleGetFunction(function: *mut *const Kernel, module: usize, name: *const c_char) {
        match KERNELS.iter().find(|kernel| kernel.name == CStr::from_ptr(name)) {
            Some(kernel) if module == 2 => put(function, kernel as *const Kernel),
            None if module == 2 => NOT_FOUND,
            _ => put(function, KERNELS.as_ptr()),
        }
    }
    fn cuFuncGetParamInfo(kernel: &Kernel, index: usize, _: *mut usize, bytes: *mut usize) {
        kernel.parameter_bytes.get(index).map_or(INVALID_VALUE, |&size| put(bytes, size))
    }
    fn cuLaunchKernel(
        kernel: &'static Kernel, _: u32, _: u32, _: u32, x: u32, y: u32, z: u32, _: u32,
        stream: *mut Stream, values: *const *const u8, _: *const u8
    ) {
        if x * y * z > MAX_THREADS {
            return INVALID_VALUE;
        }
        let read = |(index, &size): (usize, &usize)| {
            let mut bytes = [0; 8];
            bytes.as_mut_ptr().copy_from(*values.add(index), size);
            u64::from_le_bytes(bytes)
        };
        let arguments = Vec::from_iter(kernel.parameter_bytes.iter().enumerate().map(read));
        let context = CURRENT.get();
        enqueue(stream, move |gpu| {
            let start = Instant::now();
            if kernel.name == c"stray" { poison(context) } else { (kernel.run)(&arguments) }
            spend(start, gpu.launch_us);
        })
    }
}
