//! Where a thread runs, and which NUMA node its memory comes from.

use std::ffi::{c_int, c_long, c_ulong};
use std::ptr;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

// These three are from the kernel's `linux/mempolicy.h`.
const MPOL_PREFERRED: c_long = 1;
const MPOL_F_NODE: c_long = 1;
const MPOL_F_ADDR: c_long = 2;

/// Binds the calling thread to the CPUs with these OS indexes. Returns whether it is now bound to
/// exactly those, since the kernel silently leaves out any that the process may not use.
pub fn bind_thread(cpus: &[usize]) -> bool {
    let mut wanted = CpuSet::new();
    for &cpu in cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU) {
        wanted.set(cpu);
    }
    sched_setaffinity(None, &wanted).is_ok()
        && sched_getaffinity(None).is_ok_and(|granted| granted == wanted)
}

pub fn current_cpu() -> usize {
    sched_getcpu()
}

/// How many CPUs the calling thread may run on.
pub(crate) fn allowed_cpu_count() -> usize {
    sched_getaffinity(None).map_or(1, |allowed| allowed.count() as usize)
}

/// Keeps the calling thread off one CPU. The kernel refuses that if the thread has no other.
pub(crate) fn avoid_cpu(cpu: usize) {
    if let Some(mut allowed) = sched_getaffinity(None).ok().filter(|_| cpu < CpuSet::MAX_CPU) {
        allowed.unset(cpu);
        _ = sched_setaffinity(None, &allowed);
    }
}

/// Has the calling thread take new pages from this NUMA node while it has any. A strict policy
/// would get the process killed on a full node; [`node_of`] tells where the pages went.
pub(crate) fn prefer_node(node: usize) {
    let word_bits = c_ulong::BITS as usize;
    // The kernel reads one bit fewer than it is told, so the mask has a spare word.
    let mut mask: Vec<c_ulong> = vec![0; node / word_bits + 2];
    mask[node / word_bits] = 1 << (node % word_bits);
    let mask_bits = mask.len() * word_bits;
    // SAFETY: the kernel reads at most `mask_bits` bits from `mask`, which holds that many.
    unsafe { libc::syscall(libc::SYS_set_mempolicy, MPOL_PREFERRED, mask.as_ptr(), mask_bits) };
}

/// Returns the NUMA node that holds `byte`, if the kernel will tell.
pub(crate) fn node_of(byte: &u8) -> Option<usize> {
    let mut node: c_int = -1;
    let no_mask = ptr::null_mut::<c_ulong>();
    let mask_bits = 0usize;
    // SAFETY: the kernel writes one int to `node`, and only looks the address up.
    let status = unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut node,
            no_mask,
            mask_bits,
            ptr::from_ref(byte),
            MPOL_F_NODE | MPOL_F_ADDR,
        )
    };
    if status == 0 { usize::try_from(node).ok() } else { None }
}
