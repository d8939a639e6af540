//! Finds the workers that can run a task, or says why there is none.

use starpu_machine::units;

use super::shared::Shared;
use crate::dataflow::Job;
use crate::error::Error;
use crate::worker::WorkerKind;

pub(super) fn settle(job: &mut Job, runtime: &Shared) -> Result<(), Error> {
    let cpu_workers = runtime.device_workers.len()..runtime.workers.len();
    job.eligible.cpus = job.codelet.runs_on_cpus()
        && job.eligible.only().map_or(!cpu_workers.is_empty(), |only| cpu_workers.contains(&only));
    job.eligible.devices = devices_for(job, runtime);
    if job.eligible.includes_nobody() {
        // A codelet may count on its matrix's layout, so packing is the last resort.
        job.may_be_packed = true;
        job.eligible.devices = devices_for(job, runtime);
    }
    if job.eligible.includes_nobody() {
        let mut on_devices = Vec::from_iter(
            job.codelet.device_kinds().map(|kind| why_no_device(kind, job, runtime)),
        );
        if on_devices.is_empty() {
            on_devices.push("it has no OpenCL or CUDA implementation".into());
        }
        let reason = format!("{}, and {}", why_no_cpu(job), on_devices.join(", and "));
        return Err(Error::NoWorker { codelet: job.codelet.name().to_string(), reason });
    }
    Ok(())
}

fn is_allowed(job: &Job, worker: usize) -> bool {
    job.eligible.only().is_none_or(|only| only == worker)
}

fn devices_for(job: &Job, runtime: &Shared) -> u64 {
    let workers = runtime.device_workers.iter().enumerate();
    let able =
        workers.filter(|(index, worker)| is_allowed(job, *index) && worker.node_for(job).is_some());
    able.map(|(index, _)| 1 << index).sum()
}

fn why_no_cpu(job: &Job) -> &'static str {
    if !job.codelet.runs_on_cpus() {
        "it has no CPU implementation"
    } else if job.eligible.only().is_some() {
        "the worker asked for is not a CPU worker"
    } else {
        "there is no CPU worker (see STARPU_NCPU)"
    }
}

fn why_no_device(kind: WorkerKind, job: &Job, runtime: &Shared) -> String {
    let (title, workers) = (kind.title(), runtime.device_workers.iter().enumerate());
    let nodes =
        workers.flat_map(|(index, worker)| worker.nodes.iter().map(move |node| (index, node)));
    let mut of_kind = nodes.filter(|(_, node)| node.description.kind == kind).peekable();
    if of_kind.peek().is_none() {
        let reasons = runtime.why_no_device.iter().filter(|(other, _)| *other == kind);
        return format!(
            "there is no {title} worker ({})",
            String::from_iter(reasons.map(|(_, why)| &**why))
        );
    }
    let Some((_, node)) = of_kind.find(|(index, _)| is_allowed(job, *index)) else {
        return format!("the worker asked for runs no {title} codelet");
    };
    if let Some(error) = node.lost.get() {
        return format!(
            "the {} has failed ({error}; only a new process can use it)",
            node.description.name
        );
    }
    if let Err(error) = node.open() {
        return format!(
            "the {} did not open ({error}; `starpu doctor` says why)",
            node.description.name
        );
    }
    let (size, variable) = (units::size(job.inputs.bytes() as u64), title.to_uppercase());
    format!("its {size} of data fit no device (split it, or raise STARPU_LIMIT_{variable}_MEM)")
}
