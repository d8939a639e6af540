//! One build of a file on each device, with what the model makes of its code.

use starpu_machine::api::opencl::Signature;
use starpu_machine::inventory::View;

use super::file::FileRun;
use super::{layouts, models, unbuilt};
use crate::kernel::check::{self, CaseResult, Judgement, Verdict};
use crate::kernel::data::Fill;
use crate::kernel::execute::KernelInfo;
use crate::kernel::plan::Models;
use crate::kernel::source::{BuildOptions, Program};
use crate::kernel::spec::{Case, NamingError, Origin, Suite};
use crate::kernel::trace::Unfollowed;

pub struct Built<'a> {
    pub suite: &'a Suite,
    /// It has an entry for each device, which is `None` for one that is left out.
    pub devices: Vec<Option<DeviceBuild>>,
    program: Result<Program, Unfollowed>,
    /// Whether every device's compiler takes the branches of `#if` that the model does.
    is_read_alike: bool,
}

pub struct DeviceBuild {
    /// This is `None` if the file as a whole has its verdict, and no case is to be run.
    pub kernels: Option<Vec<KernelInfo>>,
    /// The result of the build, which each case's result starts from.
    pub result: CaseResult,
    /// Whether the build failed for something that other devices have. Any kernels are the model's.
    pub lacks_feature: bool,
}

/// A kernel that a case is for. The preprocessor may have left it out on some devices.
pub struct SelectedKernel {
    pub name: String,
    pub targets: Vec<Target>,
}

/// A selected kernel on one device.
pub struct Target {
    /// The device's index.
    pub device: usize,
    /// The kernel's index in that device's program.
    pub kernel: usize,
    /// The case, without the arguments that are meant for other kernels.
    pub case: Case,
}

impl<'a> Built<'a> {
    /// `cases` are those that the build is for.
    pub fn new(
        file: &mut FileRun,
        suite: &'a Suite,
        devices: &[Option<&'a View>],
        cases: &[&Case],
    ) -> Self {
        let build_on = |device: &Option<&View>| device.map(|own| build(file, suite, own, cases));
        let mut builds = Vec::from_iter(devices.iter().map(build_on));
        let has_kernels = |(device, build): (&Option<&'a View>, &Option<DeviceBuild>)| {
            device.filter(|_| build.as_ref().is_some_and(|build| build.kernels.is_some()))
        };
        let working: Vec<_> = devices.iter().zip(&builds).filter_map(has_kernels).collect();
        let ask =
            |device: &&View| models::compiler_macros(device, &mut file.executor(suite, device));
        let macros = Vec::from_iter(working.iter().map(ask));
        let mut program = match working.first().zip(macros.first()) {
            Some((device, Some(macros))) => models::read(suite, device, macros),
            _ => Err(Unfollowed::Declaration),
        };
        let wants_fields = suite.origin != Origin::Piglit
            && (file.options.recording.is_some() || cases.iter().any(|case| may_use_fields(case)));
        let is_wanted = |kernel: &&mut KernelInfo| {
            let name = &kernel.signature.name;
            wants_fields
                && kernel.has_structs()
                && cases.iter().any(|case| {
                    case.kernel.as_ref().is_none_or(|own| own == name)
                        || case.own_reference() == Some(name)
                })
        };
        for (device, build) in devices.iter().zip(&mut builds) {
            let kernels = build.iter_mut().flat_map(|build| build.kernels.iter_mut().flatten());
            for kernel in kernels.filter(is_wanted) {
                if let (Ok(program), Some(device)) = (&program, device) {
                    layouts::add(kernel, program, &mut file.executor(suite, device));
                }
            }
        }
        let is_plain = |case: &&Case| case.against.is_none() && case.sweep.is_empty();
        let is_probed = suite.origin != Origin::Piglit
            && !file.options.quick
            && file.options.recording.is_none();
        let lacking = devices
            .iter()
            .zip(&mut builds)
            .find_map(|(device, build)| device.zip(build.as_mut().filter(|own| own.lacks_feature)));
        if let Some((device, build)) =
            lacking.filter(|_| working.is_empty() && is_probed && cases.iter().all(is_plain))
            && let Some((read, kernels)) = unbuilt::read(suite, device)
        {
            (program, build.kernels) = (Ok(read), Some(kernels));
        }
        Self {
            suite,
            devices: builds,
            program,
            is_read_alike: macros.iter().all(|own| *own == macros[0]),
        }
    }

    /// There are none if no device has such a kernel.
    pub fn models(&self, kernel: &str) -> Option<Models<'_>> {
        let kernels: Vec<_> = (0..self.devices.len())
            .filter_map(|device| self.kernel_named(kernel, device))
            .collect();
        let mut models = (!kernels.is_empty())
            .then(|| models::of_kernel(&self.program, &kernels, self.suite.origin))?;
        // Another branch than the one that runs is worth a suspicion, but proves nothing.
        if !self.is_read_alike {
            models.inspector = Err(Unfollowed::DevicesDiffer);
        }
        Some(models)
    }

    /// The value of a macro. The options tell it even where the model cannot read the code.
    pub fn constant(&self, name: &str) -> Option<i128> {
        let of_model = self.program.as_ref().ok().and_then(|program| program.constant(name));
        of_model
            .or_else(|| BuildOptions::parse(&self.suite.build_options).value_of(name)?.parse().ok())
    }

    pub fn kernels(&self, device: usize) -> &[KernelInfo] {
        self.devices[device].as_ref().and_then(|build| build.kernels.as_deref()).unwrap_or_default()
    }

    pub fn kernel_named(&self, name: &str, device: usize) -> Option<&KernelInfo> {
        self.kernels(device).iter().find(|kernel| kernel.signature.name == name)
    }

    /// Finds the kernels that a case is for, and the devices on which it makes no sense.
    /// `references` is the build that has the case's reference.
    pub fn select(
        &self,
        case: &Case,
        references: &Built,
    ) -> (Vec<SelectedKernel>, Vec<(usize, NamingError)>) {
        let (mut found, mut errors) = (Vec::<SelectedKernel>::new(), Vec::new());
        for (device, build) in self.devices.iter().enumerate() {
            let Some(kernels) = build.as_ref().and_then(|build| build.kernels.as_ref()) else {
                continue;
            };
            let signatures: Vec<&Signature> =
                kernels.iter().map(|kernel| &kernel.signature).collect();
            let selected = case.select_kernels(&signatures, |name| is_in_prelude(self.suite, name));
            let Ok(selected) = selected.map_err(|error| errors.push((device, error))) else {
                continue;
            };
            let against = case.against.as_ref();
            let reference = against.and_then(|own| references.kernel_named(&own.kernel, device));
            let takers = Vec::from_iter(
                selected.iter().copied().chain(reference.map(|kernel| &kernel.signature)),
            );
            for (kernel, signature) in signatures.iter().enumerate() {
                if selected.iter().all(|other| other.name != signature.name) {
                    continue;
                }
                let target = Target { device, kernel, case: case.for_kernel(signature, &takers) };
                match found.iter_mut().find(|known| known.name == signature.name) {
                    Some(known) => known.targets.push(target),
                    None => found.push(SelectedKernel {
                        name: signature.name.clone(),
                        targets: vec![target],
                    }),
                }
            }
        }
        (found, errors)
    }
}

fn build(file: &mut FileRun, suite: &Suite, device: &View, cases: &[&Case]) -> DeviceBuild {
    let driver = &file.drivers[device.driver];
    let built = check::build(&mut file.executor(suite, device), device, driver);
    let mut result = CaseResult { build_us: built.build_us, ..CaseResult::new(suite, device) };
    let is_own = |kernel: &KernelInfo| !is_in_prelude(suite, &kernel.signature.name);
    let kernels = match built.kernels {
        Err(judgement) => {
            result.conclude(judgement);
            None
        }
        Ok(_) if cases.is_empty() => None,
        Ok(kernels)
            if cases.iter().all(|case| case.kernel.is_none()) && !kernels.iter().any(is_own) =>
        {
            result.conclude(Judgement::new(Verdict::Skipped, "it builds, but has no kernel"));
            result.warnings.push("nothing was run: is `kernel` missing before a function?".into());
            None
        }
        Ok(kernels) => Some(kernels),
    };
    DeviceBuild { kernels, result, lacks_feature: built.lacks_feature }
}

fn is_in_prelude(suite: &Suite, kernel: &str) -> bool {
    suite.preludes.iter().any(|file| file.has_kernel(kernel)) && !suite.code.has_kernel(kernel)
}

/// Learning a struct's fields takes another build, so it is done only where they can matter.
fn may_use_fields(case: &Case) -> bool {
    case.against.is_some()
        || case.fills().any(|fill| matches!(fill, Fill::File(_)))
        || case.arguments.iter().any(|spec| spec.expect.is_some() || !spec.fields.is_empty())
}
