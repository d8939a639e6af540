//! Matches a case with the kernels of a program.

use starpu_machine::api::opencl::Signature;

use super::case::{Case, NamingError, parameter_index};

impl Case {
    /// The name of the reference, if that is in the suite's own code.
    pub fn own_reference(&self) -> Option<&str> {
        let against = self.against.as_ref()?;
        against.code.is_none().then_some(&against.kernel)
    }

    /// Returns those of a program's kernels that the case is for. One that only a prelude has is
    /// run only if it is named.
    pub fn select_kernels<'a>(
        &self,
        kernels: &[&'a Signature],
        is_in_prelude: impl Fn(&str) -> bool,
    ) -> Result<Vec<&'a Signature>, NamingError> {
        for name in self.kernel.as_deref().into_iter().chain(self.own_reference()) {
            if kernels.iter().all(|kernel| kernel.name != name) {
                let known = kernels.iter().map(|kernel| kernel.name.clone()).collect();
                return Err(NamingError::NoSuchKernel { name: name.into(), known });
            }
        }
        let mut selected = kernels.to_vec();
        selected.retain(|kernel| match &self.kernel {
            Some(name) => kernel.name == *name,
            None => !is_in_prelude(&kernel.name) && !self.other_kernels.contains(&kernel.name),
        });
        if let Some(reference) = self.own_reference() {
            selected.retain(|kernel| kernel.name != reference);
            if selected.is_empty() {
                return Err(NamingError::OwnReference(reference.into()));
            }
        }
        for spec in self.arguments.iter().filter(|spec| spec.save.is_some()) {
            if selected.iter().filter(|kernel| has_parameter(kernel, &spec.name)).count() > 1 {
                return Err(NamingError::SavedBySeveralKernels { argument: spec.name.clone() });
            }
        }
        Ok(selected)
    }

    /// A case for several kernels gives each only the arguments that it has, and the conditions on
    /// those. An argument that none of the `selected` kernels has is kept, so that it is reported.
    pub fn for_kernel(&self, kernel: &Signature, selected: &[&Signature]) -> Self {
        let mut case = self.clone();
        let is_others = |name: &str| {
            !has_parameter(kernel, name) && selected.iter().any(|other| has_parameter(other, name))
        };
        case.arguments.retain(|spec| !is_others(&spec.name));
        let is_of_others = |path: &String| path.split(['.', '[']).next().is_some_and(is_others);
        case.require.retain(|condition| !condition.names.iter().any(is_of_others));
        case
    }

    /// Drops the expected values, which a blessing is about to replace.
    pub fn forget_expectations(&mut self) {
        for spec in &mut self.arguments {
            if spec.expect.take().is_some() {
                spec.awaits_blessing = true;
            }
        }
    }
}

fn has_parameter(kernel: &Signature, reference: &str) -> bool {
    parameter_index(reference, kernel).is_some()
}
