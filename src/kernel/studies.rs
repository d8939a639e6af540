//! Gives the model a suite's code as the driver saw it, and makes sure that the two agree.

use starpu_machine::files;
use starpu_machine::inventory::View;

use super::execute::{Executor, KernelInfo, ParameterType};
use super::model::{Inspector, Program, Sources, Study, Unfollowed};
use super::spec::{BuildOptions, Origin, Suite};

/// An answer may open a branch that asks about further macros, but not more often than this.
const MAX_QUESTIONS: usize = 4;

/// What the model can do with one kernel.
pub struct Models<'a> {
    pub study: Result<Study<'a>, Unfollowed>,
    pub inspector: Result<Inspector<'a>, Unfollowed>,
}

/// `device` supplies the macros that name its extensions, and `of_compiler` are further definitions.
fn with_sources<T>(
    suite: &Suite,
    device: &View,
    of_compiler: &[String],
    read: impl FnOnce(&Sources) -> T,
) -> T {
    let options = BuildOptions::parse(&suite.build_options);
    read(&Sources {
        path: &suite.code.path,
        text: &suite.code.text,
        preludes: suite.preludes.iter().map(|file| (&*file.path, &*file.text)).collect(),
        definitions: [&device.info.extensions, of_compiler, &options.definitions].concat(),
        include_folders: [options.include_folders, suite.include_folders()].concat(),
        read_header: &|path| files::read_found_text(path).ok(),
    })
}

/// The definitions that a device's compiler has for the macros that the code's conditions ask about.
/// `None` if it does not tell.
pub fn compiler_macros(device: &View, executor: &mut Executor) -> Option<Vec<String>> {
    let (mut asked, mut definitions) = (Vec::new(), Vec::new());
    for _ in 0..MAX_QUESTIONS {
        let found =
            with_sources(executor.suite, device, &definitions, |sources| sources.macro_use());
        let mut names = found.map(|found| found.of_compiler).unwrap_or_default();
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
    let found = with_sources(suite, device, &[], |sources| sources.macro_use());
    found.is_ok_and(|found| found.defined_by_code.contains(name))
}

pub fn read(suite: &Suite, device: &View, of_compiler: &[String]) -> Result<Program, Unfollowed> {
    Ok(with_sources(suite, device, of_compiler, Program::read)?)
}

impl<'a> Models<'a> {
    /// `kernels` are what each device made of one kernel. There is at least one.
    pub fn new(
        program: &'a Result<Program, Unfollowed>,
        kernels: &[&KernelInfo],
        origin: Origin,
    ) -> Self {
        let program = program.as_ref().map_err(Clone::clone);
        let signature = &kernels[0].signature;
        let inspector = program.clone().and_then(|program| {
            let inspector = Inspector::new(program, &signature.name)?;
            let agrees =
                kernels.iter().all(|kernel| agrees_with_driver(&inspector, kernel, origin));
            if agrees { Ok(inspector) } else { Err(Unfollowed::Declaration) }
        });
        let study = match &inspector {
            // A piglit test states everything, and is not probed.
            _ if origin == Origin::Piglit => Err(Unfollowed::Declaration),
            Ok(_) => program
                .and_then(|program| Study::new(program, &signature.name, signature.required_group)),
            Err(why) => Err(why.clone()),
        };
        Self { study, inspector }
    }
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
