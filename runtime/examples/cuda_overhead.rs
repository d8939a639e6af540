//! `cuda_overhead [N]`: what a task costs that launches an empty kernel and waits for the one
//! before, beside a bare launch of that kernel through the driver.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::mpsc;
use std::time::Instant;

use libloading::Library;
use starpu_runtime::{Codelet, CudaProgram, Error, Grid, Runtime, Settings};

const PTX: &str = include_str!("kernels.ptx");
const ROUNDS: usize = 7;

type Handle = *mut c_void;
type Load = unsafe extern "C" fn(&mut Handle, *const c_char) -> c_int;
type Find = unsafe extern "C" fn(&mut Handle, Handle, *const c_char) -> c_int;
type Launch = unsafe extern "C" fn(
    Handle,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    Handle,
    Handle,
    Handle,
) -> c_int;
type Wait = unsafe extern "C" fn(Handle) -> c_int;

/// Returns the seconds for this many launches on a stream of the current context, and their end.
fn time_bare_launches(stream: Handle, count: u32) -> Result<f64, libloading::Error> {
    let (ptx, mut module, mut kernel) =
        (CString::new(PTX).expect("PTX is text"), null_mut(), null_mut());
    // SAFETY: the types are those of NVIDIA's header, and the kernel touches nothing.
    unsafe {
        let cuda = Library::new("libcuda.so.1")?;
        assert_eq!(cuda.get::<Load>("cuModuleLoadData")?(&mut module, ptx.as_ptr()), 0);
        assert_eq!(
            cuda.get::<Find>("cuModuleGetFunction")?(&mut kernel, module, c"nothing".as_ptr()),
            0
        );
        let (launch, wait) =
            (*cuda.get::<Launch>("cuLaunchKernel")?, *cuda.get::<Wait>("cuStreamSynchronize")?);
        let start = Instant::now();
        for _ in 0..count {
            assert_eq!(launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()), 0);
        }
        assert_eq!(wait(stream), 0);
        Ok(start.elapsed().as_secs_f64())
    }
}

fn main() -> Result<(), Error> {
    let count = std::env::args().nth(1).map_or(Some(100_000), |count| count.parse().ok());
    let count: u32 = count.ok_or(Error::Misuse("usage: cuda_overhead [N]".into()))?;
    let runtime = Runtime::start(&Settings::from_env()?.opencl_workers(0).cuda_devices(1))?;
    let (program, handle) = (CudaProgram::from_ptx(PTX), runtime.variable(0u8));
    // SAFETY: the kernel has no parameter, and touches nothing.
    let empty = Codelet::new("empty")
        .cuda(move |task| unsafe { task.launch(&program, "nothing", Grid::new([1], [1]), &[]) });
    let (sender, bare_times) = mpsc::channel();
    let bare = Codelet::new("bare").cuda(move |task| {
        let seconds = time_bare_launches(task.stream(), count).map_err(Error::codelet)?;
        sender.send(seconds).map_err(Error::codelet)
    });

    let mut chain_times = Vec::new();
    for _ in 0..ROUNDS {
        runtime.task(&bare).run()?;
        let start = Instant::now();
        for _ in 0..count {
            runtime.task(&empty).read_write(&handle).submit()?;
        }
        runtime.wait_all()?;
        chain_times.push(start.elapsed().as_secs_f64());
    }
    let [chained, bare] =
        [chain_times, bare_times.try_iter().collect()].map(|mut times: Vec<f64>| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2] * 1e6 / f64::from(count)
        });
    println!("Per chained task: {chained:.3} usecs\nPer bare launch: {bare:.3} usecs");
    runtime.shutdown()
}
