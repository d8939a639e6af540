//! Runs a kernel again on the same inputs, to find stray reads and results that vary.

use starpu_machine::units::count;

use super::compare;
use crate::kernel::execute::{Binding, Executor, LaunchFault};
use crate::kernel::plan::{Argument, Plan, Role};

/// A warning that says what was seen, and not why.
pub enum Symptom {
    StrayRead(String),
    Varies(String),
}

/// Runs the kernel with other bytes around the buffers whose lengths are stated. If the outputs
/// then differ from those in `after`, further runs tell a stray read from a kernel that varies
/// anyway. The runs' events are added to `trace`.
pub fn symptoms(
    executor: &mut Executor,
    plan: &Plan,
    after: &[&[u8]],
    trace: &mut Vec<String>,
) -> Result<Vec<Symptom>, LaunchFault> {
    let has_stated_length = |argument: &Argument| {
        matches!(argument.role, Role::Buffer { is_global: true, .. }) && !argument.guessed_count
    };
    let stated: Vec<_> = (0..plan.arguments.len())
        .filter(|&index| has_stated_length(&plan.arguments[index]))
        .collect();
    let mut rerun = |refilled: &[usize]| first_difference(executor, plan, after, refilled, trace);

    let Some(place) = rerun(&stated)? else { return Ok(Vec::new()) };
    let mut symptoms = Vec::new();
    if !stated.is_empty() && rerun(&[])?.is_none() {
        for &index in &stated {
            if rerun(&[index])?.is_some() {
                symptoms.push(Symptom::StrayRead(stray_read_warning(&plan.arguments[index])));
            }
        }
    }
    if symptoms.is_empty() {
        symptoms
            .push(Symptom::Varies(format!("two runs gave different results, first at {place}")));
    }
    Ok(symptoms)
}

fn stray_read_warning(buffer: &Argument) -> String {
    format!(
        "it seems to read outside the {} of {}: the result depends on the memory around them",
        count(buffer.count, "element"),
        buffer.name
    )
}

/// Launches the plan with other guard zones around the `refilled` arguments. Returns the first
/// value that is not as in `after`, in the form `x[3]`.
fn first_difference(
    executor: &mut Executor,
    plan: &Plan,
    after: &[&[u8]],
    refilled: &[usize],
    trace: &mut Vec<String>,
) -> Result<Option<String>, LaunchFault> {
    let mut launch = plan.launch_for(executor);
    for &index in refilled {
        if let Binding::Buffer { guard, .. } = &mut launch.setup.bindings[index] {
            // Read as floats, the usual fillers are tiny and their complements are large.
            guard.filler = !guard.filler;
        }
    }
    let launched = executor.launch(&launch, |contents| {
        let mut place = None;
        contents.for_each_chunk(|chunk| {
            let Argument { name, element, .. } = &plan.arguments[chunk.argument];
            let first_run = &after[chunk.argument][chunk.offset..];
            if place.is_none()
                && let Some(in_chunk) = compare::first_difference(*element, first_run, chunk.bytes)
            {
                let index = chunk.offset / element.bytes() * element.number_count() + in_chunk;
                place = Some(format!("{name}{}", element.subscript(index)));
            }
        })?;
        Ok(place)
    });
    let completed = launched.outcome?;
    trace.extend(completed.timings.trace);
    Ok(completed.read)
}
