//! Has several processes compile a sweep's variants into the driver's cache.
//!
//! NVIDIA's driver compiles one program at a time in a process, however many threads ask. But it
//! keeps what it compiled on disk, where the helper that runs the variants then finds it.

use starpu_machine::inventory::View;
use starpu_machine::threads::side_by_side;
use starpu_machine::topology::pci::Vendor;

use crate::kernel::execute::Executor;

/// Each process opens a context, which takes device memory, and as long as a few builds.
const MAX_PROCESSES: usize = 4;
const MIN_BUILDS_EACH: usize = 4;

/// Returns how many processes are worth using. Fewer than two means that none is.
pub fn process_count(device: &View, builds: usize, cpus: usize) -> usize {
    let has_cache = std::env::var_os("CUDA_CACHE_DISABLE").is_none_or(|value| value != "1");
    let is_nvidias = Vendor::from_id(device.info.vendor_id) == Vendor::Nvidia;
    if is_nvidias && has_cache { MAX_PROCESSES.min(cpus).min(builds / MIN_BUILDS_EACH) } else { 0 }
}

/// Builds the code with each of these options. The executor's own helper is one of the processes.
/// A process that fails, as on a GPU that allows one context, only leaves its share for later.
pub fn warm(executor: &mut Executor, build_options: &[&str], processes: usize) {
    let mut others: Vec<_> = (1..processes).map_while(|_| executor.helper.sibling()).collect();
    let builds = executor.builds_ahead(build_options);
    let shares = builds.chunks(builds.len().div_ceil(others.len() + 1).max(1));
    let timeout = executor.options.build_timeout;
    let own = std::iter::once((&mut *executor.helper, true));
    let helpers = own.chain(others.iter_mut().map(|helper| (helper, false)));
    side_by_side(helpers.zip(shares), |((helper, is_own), share)| {
        if share.iter().any(|build| helper.call(build, timeout).is_err()) {
            helper.discard();
        } else if !is_own {
            // No other context may be left when the variants are timed.
            _ = helper.exit(timeout);
        }
        helper.take_output();
    });
}
