//! Gives the model a suite's code as the driver saw it, and makes sure that the two agree.

use starpu_machine::files;
use starpu_machine::inventory::View;

use super::execute::{KernelInfo, ParameterType};
use super::model::{Program, Sources, Study, Unfollowed};
use super::spec::{Origin, Suite};

/// `device` supplies the macros that name its extensions.
pub fn read(suite: &Suite, device: &View) -> Result<Program, Unfollowed> {
    // A piglit test states everything, and is not probed.
    if suite.origin == Origin::Piglit {
        return Err(Unfollowed::Declaration);
    }
    let mut definitions = device.info.extensions.clone();
    let mut include_folders = suite.include_folders();
    let mut options = suite.build_options.split_whitespace();
    while let Some(option) = options.next() {
        let Some((flag @ ("-D" | "-I"), joined)) = option.split_at_checked(2) else { continue };
        let value = if joined.is_empty() { options.next().unwrap_or_default() } else { joined };
        if flag == "-D" {
            definitions.push(value.into())
        } else {
            include_folders.push(value.into())
        }
    }
    let read_header = &|path: &_| files::read_found_text(path).ok();
    Ok(Program::read(&Sources {
        path: &suite.code.path,
        text: &suite.code.text,
        preludes: suite.preludes.iter().map(|file| (&*file.path, &*file.text)).collect(),
        definitions,
        include_folders,
        read_header,
    })?)
}

/// `kernels` are what each device made of one kernel. There is at least one.
pub fn study<'a>(
    program: &'a Result<Program, Unfollowed>,
    kernels: &[&KernelInfo],
) -> Result<Study<'a>, Unfollowed> {
    let program = program.as_ref().map_err(Clone::clone)?;
    let signature = &kernels[0].signature;
    let study = Study::new(program, &signature.name, signature.required_group)?;
    if kernels.iter().all(|kernel| agrees_with_driver(&study, kernel)) {
        Ok(study)
    } else {
        Err(Unfollowed::Declaration)
    }
}

/// A compiler's own macros, or an attribute such as `packed`, can give it another declaration.
fn agrees_with_driver(study: &Study, kernel: &KernelInfo) -> bool {
    let agrees = |(bytes, declared): (Option<usize>, &ParameterType)| match (bytes, declared) {
        (Some(bytes), ParameterType::Data(element)) => bytes == element.bytes(),
        (bytes, _) => bytes.is_none(),
    };
    study.element_bytes().len() == kernel.types.len()
        && study.element_bytes().zip(&kernel.types).all(agrees)
}
