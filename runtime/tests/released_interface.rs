//! Names every public item with its exact signature and its traits, so that a
//! change that would break a user's program fails to compile here. Nothing in this file runs.

#![allow(dead_code, reason = "compiling is the test")]
#![allow(clippy::type_complexity, reason = "signatures are written out in full")]

use std::error::Error as StdError;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::ops::{Index, IndexMut, Range};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use starpu_runtime::{
    Addressing, Argument, Codelet, CpuTask, CudaArgument, CudaPiece, CudaProgram, CudaTask, Data,
    DeviceTask, DriverError, Error, Filter, Grid, Image, ImageFormat, Piece, Pod, Program,
    Reduction, Rows, RowsMut, Runtime, Sampler, Scheduler, SettingError, Settings, Task,
    TaskBuilder, TaskProfile, WorkSize, Worker, WorkerId, WorkerKind, WorkerProfile, Zeroable,
};

/// Compiles only if each of the types has all of the traits.
macro_rules! implements {
    ($($type:ty),+ : $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

implements!(u32: Pod + Zeroable);
implements!(Runtime, Data<u32>, Codelet, Program, Task, Error: Debug + Send + Sync);
implements!(Data<u32>, Codelet, Program, Task, Error: Clone);
implements!(Settings, SettingError, Worker, WorkSize: Clone + Debug + Send + Sync);
implements!(Settings, SettingError, Worker, WorkSize, Program: UnwindSafe + RefUnwindSafe);
implements!(
    DriverError, ImageFormat, Sampler, Addressing, Filter, TaskProfile, WorkerProfile, WorkerId,
    WorkerKind: Copy + Debug + PartialEq + Send + Sync + UnwindSafe + RefUnwindSafe
);
implements!(Settings, Sampler, Addressing, Filter: Default);
implements!(Error, DriverError, SettingError: StdError);
implements!(Error: From<SettingError>);
implements!(WorkSize: PartialEq);
implements!(CudaProgram, Reduction<u32>, Grid: Clone + Debug + Send + Sync);
implements!(CudaPiece<'static>, Grid: Copy);
implements!(Scheduler: Copy + Debug + Default + Eq + Send + Sync);
implements!(WorkerId: Ord + Hash);
implements!(WorkerKind: Eq + Display);
implements!(TaskBuilder<'static>: Send);
implements!(Piece<'static>: Copy);
implements!(Piece<'static>, Image<'static>, Argument<'static>: Send + Sync);
implements!(Argument<'static>: From<Piece<'static>> + From<&'static Image<'static>> + From<Sampler>);
implements!(Rows<'static, u32>: Index<usize, Output = [u32]>);
implements!(RowsMut<'static, u32>: IndexMut<usize, Output = [u32]>);

fn settings() {
    let _: fn() -> Result<Settings, SettingError> = Settings::from_env;
    let _: fn(Settings, &str, OsString) -> Result<Settings, SettingError> = Settings::with;
    let _: [fn(Settings, usize) -> Settings; 2] = [Settings::cpu_workers, Settings::opencl_workers];
    let _: fn(Settings, Scheduler) -> Settings = Settings::scheduler;
    let _: [Scheduler; 2] = [Scheduler::Eager, Scheduler::Dmda];
}

fn runtime() {
    let _: fn(&Settings) -> Result<Runtime, Error> = Runtime::start;
    let _: fn(&Runtime) -> &[Worker] = Runtime::workers;
    let _: fn(&Runtime, u32) -> Data<u32> = Runtime::variable;
    let _: fn(&Runtime, &[u32]) -> Data<u32> = Runtime::vector;
    let _: fn(&Runtime, &[u32], usize, usize, usize) -> Result<Data<u32>, Error> = Runtime::matrix;
    let _: for<'a> fn(&'a Runtime, &Codelet) -> TaskBuilder<'a> = Runtime::task;
    let _: fn(&Runtime) -> Result<(), Error> = Runtime::wait_all;
    let _: [fn(&Runtime); 2] = [Runtime::pause, Runtime::resume];
    let _: fn(Runtime) -> Result<(), Error> = Runtime::shutdown;
    let _: fn(&Runtime) -> Vec<WorkerProfile> = Runtime::profile;
    let _: fn(&Runtime, PathBuf) -> io::Result<()> = Runtime::write_trace;
}

fn data<T: Pod>() {
    let _: fn(&Data<T>) -> (usize, usize) = Data::shape;
    let _: fn(&Data<T>, Range<usize>, Range<usize>) -> Result<Data<T>, Error> = Data::block;
    let _: [fn(&Data<T>, usize) -> Vec<Data<T>>; 2] = [Data::split, Data::split_rows];
    let _: fn(&Data<T>) -> Result<Vec<T>, Error> = Data::gather;
    let _: fn(&Data<T>, &[T]) -> Result<(), Error> = Data::set;
}

fn tasks<'a, T: Pod>(_: &'a Runtime) {
    let _: [fn(TaskBuilder<'a>, &Data<T>) -> TaskBuilder<'a>; 3] =
        [TaskBuilder::read, TaskBuilder::write, TaskBuilder::read_write];
    let _: fn(TaskBuilder<'a>, usize) -> TaskBuilder<'a> = TaskBuilder::scratch::<T>;
    let _: fn(TaskBuilder<'a>, String) -> TaskBuilder<'a> = TaskBuilder::value;
    let _: fn(TaskBuilder<'a>, i32) -> TaskBuilder<'a> = TaskBuilder::priority;
    let _: fn(TaskBuilder<'a>, WorkerId) -> TaskBuilder<'a> = TaskBuilder::on;
    let _: fn(TaskBuilder<'a>) -> Result<Task, Error> = TaskBuilder::submit;
    let _: fn(TaskBuilder<'a>) -> Result<TaskProfile, Error> = TaskBuilder::run;
    let _: fn(&Task) -> Result<TaskProfile, Error> = Task::wait;
    let _: fn(&Task) -> bool = Task::is_finished;
}

fn codelets() {
    let _: fn(&str) -> Codelet = Codelet::new;
    let _: fn(Codelet, fn(&CpuTask) -> Result<(), Error>) -> Codelet = Codelet::cpu;
    let _: fn(Codelet, fn(&DeviceTask) -> Result<(), Error>) -> Codelet = Codelet::opencl;
}

fn on_a_cpu<'a, T: Pod>(mut rows: RowsMut<'a, T>, read_only: Rows<'a, T>) {
    let _: fn(&'a CpuTask<'a>) -> Result<&'a String, Error> = CpuTask::value;
    let _: fn(&'a CpuTask<'a>, usize) -> Result<&'a [T], Error> = CpuTask::read;
    let _: fn(&'a CpuTask<'a>, usize) -> Result<&'a mut [T], Error> = CpuTask::write;
    let _: fn(&'a CpuTask<'a>, usize) -> Result<Rows<'a, T>, Error> = CpuTask::read_rows;
    let _: fn(&'a CpuTask<'a>, usize) -> Result<RowsMut<'a, T>, Error> = CpuTask::write_rows;
    let _: &dyn ExactSizeIterator<Item = &[T]> = &read_only.iter();
    let _: &dyn ExactSizeIterator<Item = &mut [T]> = &rows.iter_mut();
}

fn on_a_device<'a, T: Pod>(_: &'a DeviceTask<'a>) {
    let _: fn(&'a DeviceTask<'a>) -> Result<&'a String, Error> = DeviceTask::value;
    let _: fn(&'a DeviceTask<'a>, usize) -> Result<Piece<'a>, Error> = DeviceTask::piece;
    let _: fn(&'a DeviceTask<'a>, Piece, ImageFormat) -> Result<Image<'a>, Error> =
        DeviceTask::image;
    let _: unsafe fn(&DeviceTask<'a>, &Program, &str, WorkSize, &[Argument]) -> Result<(), Error> =
        DeviceTask::launch;
    let _: fn(&Piece<'a>) -> (usize, usize) = Piece::shape;
    let _: fn(&Piece<'a>) -> usize = Piece::leading_dimension;
    let _: fn(T) -> Argument<'a> = Argument::value;
    let _: fn(usize) -> Argument<'a> = Argument::local::<T>;
}

fn kernels() {
    let _: fn(String) -> Program = Program::from_source;
    let _: fn(PathBuf) -> Program = Program::from_file;
    let _: fn(Program, String) -> Program = Program::with_options;
    let _: fn([usize; 2]) -> WorkSize = WorkSize::new;
    let _: fn(WorkSize, Vec<usize>) -> WorkSize = WorkSize::in_groups_of;
    let _: fn(&str, &str) -> Option<ImageFormat> = ImageFormat::from_names;
    let _: bool = matches!(ImageFormat::R_FLOAT, ImageFormat::RGBA_FLOAT);
}

/// A user may build a sampler and match on its parts, so none of them can gain a member.
fn samplers(Sampler { normalized, addressing, filter }: Sampler) {
    let _: bool = normalized;
    match addressing {
        Addressing::None | Addressing::ClampToEdge | Addressing::Clamp => {}
        Addressing::Repeat | Addressing::MirroredRepeat => {}
    }
    match filter {
        Filter::Nearest | Filter::Linear => {}
    }
}

fn workers(worker: Worker) {
    let _: fn(WorkerId) -> usize = WorkerId::index;
    let _: [WorkerKind; 3] = [worker.kind, WorkerKind::Cpu, WorkerKind::OpenCl];
    let _: WorkerId = worker.id;
    let _: String = worker.name;
    let _: Option<usize> = worker.device;
    let _: [usize; 2] = [worker.core, worker.pu];
}

fn profiles(task: TaskProfile, worker: WorkerProfile) {
    let _: [WorkerId; 2] = [task.worker, worker.worker];
    let _: [Duration; 4] = [task.delay, task.length, task.transfer, worker.busy];
    let _: [u64; 3] = [task.bytes_moved, worker.bytes_moved, worker.tasks];
    let _: f64 = worker.occupancy;
}

fn errors(error: Error) {
    let _: fn(SettingError) -> Error = Error::Setting;
    let _: [fn(String) -> Error; 4] = [Error::Misuse, Error::Build, Error::Resource, Error::Panic];
    let _: fn(DriverError) -> Error = Error::Driver;
    let _: fn(Arc<dyn StdError + Send + Sync>) -> Error = Error::Codelet;
    let _: fn(Arc<Error>) -> Error = Error::Dependency;
    let _: fn(&'static str) -> Error = Error::codelet;
    let _: fn(io::Error) -> Error = Error::codelet;
    let _: fn(&DriverError) -> i32 = DriverError::code;
    if let Error::NoWorker { codelet, reason, .. } = error {
        let _: [String; 2] = [codelet, reason];
    }
}

fn for_libraries<'a, T: Pod>(_: &'a DeviceTask<'a>) {
    use starpu_runtime::opencl3::command_queue::CommandQueue;
    use starpu_runtime::opencl3::context::Context;
    use starpu_runtime::opencl3::memory::Buffer;

    let _: fn(&'a DeviceTask<'a>) -> &'a Context = DeviceTask::context;
    let _: fn(&'a DeviceTask<'a>) -> &'a CommandQueue = DeviceTask::queue;
    let _: fn(&Piece<'a>) -> &'a Buffer<u8> = Piece::buffer;
    let _: fn(&Piece<'a>) -> usize = Piece::offset;
    let _: fn(&Rows<'a, T>) -> (usize, usize) = Rows::shape;
    let _: fn(&Rows<'a, T>) -> usize = Rows::leading_dimension;
    let _: fn(&Rows<'a, T>) -> *const T = Rows::as_ptr;
    let _: fn(&RowsMut<'a, T>) -> (usize, usize) = RowsMut::shape;
    let _: fn(&RowsMut<'a, T>) -> usize = RowsMut::leading_dimension;
    let _: fn(&RowsMut<'a, T>) -> *const T = RowsMut::as_ptr;
    let _: fn(&mut RowsMut<'a, T>) -> *mut T = RowsMut::as_mut_ptr;
}

fn data_without_copies<T: Pod>() {
    let _: fn(&Runtime, Vec<T>) -> Data<T> = Runtime::vector_from;
    let _: fn(&Runtime, Vec<T>, usize, usize, usize) -> Result<Data<T>, Error> =
        Runtime::matrix_from;
    let _: fn(Data<T>) -> Result<Vec<T>, Error> = Data::into_vec;
    let _: fn(&Data<T>, fn(Rows<'_, T>) -> u8) -> Result<u8, Error> = Data::view;
    let _: fn(&Data<T>, usize, usize) -> Vec<Vec<Data<T>>> = Data::tiles;
}

fn on_a_cuda_card<'a, T: Pod>(_: &'a CudaTask<'a>) {
    let _: fn(Codelet, fn(&CudaTask) -> Result<(), Error>) -> Codelet = Codelet::cuda;
    let _: fn(Settings, usize) -> Settings = Settings::cuda_devices;
    let _: fn(&Worker, WorkerKind) -> bool = Worker::runs;
    let _: WorkerKind = WorkerKind::Cuda;
    let _: fn(&Data<T>) -> bool = Data::pin;
    let _: fn(&'a CudaTask<'a>) -> Result<&'a String, Error> = CudaTask::value;
    let _: fn(&'a CudaTask<'a>, usize) -> Result<CudaPiece<'a>, Error> = CudaTask::piece;
    let _: fn(&CudaTask<'a>) -> *mut std::ffi::c_void = CudaTask::stream;
    let _: unsafe fn(
        &CudaTask<'a>,
        &CudaProgram,
        &str,
        Grid,
        &[CudaArgument],
    ) -> Result<(), Error> = CudaTask::launch;
    let _: fn(&CudaPiece<'a>) -> (usize, usize) = CudaPiece::shape;
    let _: fn(&CudaPiece<'a>) -> usize = CudaPiece::leading_dimension;
    let _: fn(&CudaPiece<'a>) -> *mut T = CudaPiece::pointer;
    let _: fn(T) -> CudaArgument<'a> = CudaArgument::value;
    let _: fn(CudaPiece<'a>) -> CudaArgument<'a> = CudaArgument::from;
    let _: [fn(String) -> CudaProgram; 2] = [CudaProgram::from_ptx, CudaProgram::from_source];
    let _: fn(Vec<u8>) -> CudaProgram = CudaProgram::from_cubin;
    let _: fn(PathBuf) -> CudaProgram = CudaProgram::from_file;
    let _: fn(CudaProgram, Vec<String>) -> CudaProgram = CudaProgram::with_options;
    let _: [fn([usize; 2], [usize; 2]) -> Grid; 2] = [Grid::new, Grid::covering];
    let _: fn(Grid, usize) -> Grid = Grid::with_shared_bytes;
}

fn sharing_and_costs<'a>(_: &'a Runtime, worker: WorkerProfile) {
    let _: fn(u32, fn(u32, u32) -> u32) -> Reduction<u32> = Reduction::new;
    let _: fn(TaskBuilder<'a>, &Data<u32>, &Reduction<u32>) -> TaskBuilder<'a> =
        TaskBuilder::reduce;
    let _: fn(TaskBuilder<'a>, &Data<u32>) -> TaskBuilder<'a> = TaskBuilder::commute;
    let _: fn(Codelet, u32) -> Codelet = Codelet::version;
    let _: fn(Codelet) -> Codelet = Codelet::any_leading_dimension;
    let _: fn(&Runtime) -> Vec<String> = Runtime::notes;
    let _: (Scheduler, u64) = (Scheduler::Lws, worker.trials);
}
