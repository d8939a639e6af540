//! Gives the model a suite's code as the driver saw it, and makes sure that the two agree.

use starpu_machine::files;
use starpu_machine::inventory::View;

use crate::kernel::execute::{Executor, KernelInfo, ParameterType};
use crate::kernel::plan::Models;
use crate::kernel::plan::study::Study;
use crate::kernel::source::{BuildOptions, Program, Sources};
use crate::kernel::spec::{Origin, POCL_PREFIX, Suite};
use crate::kernel::trace::{Inspector, Unfollowed};

/// An answer may open a branch that asks about further macros, but not more often than this.
const MAX_QUESTIONS: usize = 4;

/// `of_compiler` are the definitions that its compiler has.
fn with_sources<T>(
    suite: &Suite,
    device: &View,
    of_compiler: &[String],
    read: impl FnOnce(&Sources) -> T,
) -> T {
    let options = BuildOptions::parse(&suite.build_options);
    let has_doubles = device.info.extensions.iter().any(|name| name.ends_with("_fp64"));
    read(&Sources {
        path: &suite.code.path,
        text: &suite.code.text,
        preludes: suite.preludes.iter().map(|file| (&*file.path, &*file.text)).collect(),
        definitions: [of_compiler, &options.definitions].concat(),
        include_folders: [options.include_folders, suite.include_folders()].concat(),
        read_header: &|path| files::read_found_text(path).ok(),
        has_single_constants: options.has_single_constants || !has_doubles,
    })
}

/// The definitions that a device's compiler has for the macros that the code's conditions ask
/// about. `None` if it does not tell.
pub fn compiler_macros(device: &View, executor: &mut Executor) -> Option<Vec<String>> {
    let (mut asked, mut definitions) = (Vec::new(), Vec::new());
    for _ in 0..MAX_QUESTIONS {
        let mut names = with_sources(executor.suite, device, &definitions, |sources| {
            sources.macros_of_compiler()
        });
        names.retain(|name| !asked.contains(name));
        if names.is_empty() {
            return Some(definitions);
        }
        let values = names.iter().zip(executor.macro_values(names.clone())?);
        definitions.extend(values.filter_map(|(name, value)| Some(format!("{name}={}", value?))));
        asked.append(&mut names);
    }
    None
}

/// Whether the code gives a macro a value of its own, whatever the options say.
pub fn overrides_macro(suite: &Suite, device: &View, name: &str) -> bool {
    with_sources(suite, device, &device.info.extensions, |sources| sources.defines_macro(name))
}

pub fn read(suite: &Suite, device: &View, of_compiler: &[String]) -> Result<Program, Unfollowed> {
    Ok(with_sources(suite, device, of_compiler, Program::read)?)
}

/// `kernels` are what each device made of one kernel. There is at least one.
pub fn of_kernel<'a>(
    program: &'a Result<Program, Unfollowed>,
    kernels: &[&KernelInfo],
    origin: Origin,
) -> Models<'a> {
    let signature = &kernels[0].signature;
    let mut models =
        Models::none(program.as_ref().err().cloned().unwrap_or(Unfollowed::Declaration));
    let Ok(program) = program else { return models };
    let agrees = |inspector: &Inspector| {
        kernels.iter().all(|kernel| agrees_with_driver(inspector, kernel, origin))
    };
    let name = match program.function(&signature.name) {
        Some(_) => &signature.name,
        None => signature.name.trim_start_matches(POCL_PREFIX),
    };
    models.inspector =
        Inspector::new(program, name).ok().filter(agrees).ok_or(Unfollowed::Declaration);
    // A piglit test states everything, and is not probed.
    if let Some(kernel) = program.function(name).filter(|_| origin != Origin::Piglit) {
        models.outline = program.outline(kernel);
        let inspector = models.inspector.as_ref().map_err(Clone::clone);
        models.study =
            inspector.and_then(|inspector| Study::new(inspector, signature.required_group));
    }
    models
}

/// A compiler's own macros, or an attribute such as `packed`, can give it another declaration.
fn agrees_with_driver(inspector: &Inspector, kernel: &KernelInfo, origin: Origin) -> bool {
    let agrees = |(bytes, declared): (Option<usize>, &ParameterType)| match (bytes, declared) {
        // The compiler is not asked about a piglit test's own types.
        (_, ParameterType::Data(element)) if origin == Origin::Piglit && element.is_struct => true,
        (Some(bytes), ParameterType::Data(element)) => bytes == element.bytes(),
        (bytes, _) => bytes.is_none(),
    };
    inspector.element_bytes().len() == kernel.types.len()
        && inspector.element_bytes().zip(&kernel.types).all(agrees)
}
