//! The parent's end of a helper: starting it, talking to it without ever blocking, and ending it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Fault, HELPER_ARGUMENT, Variables, frame};
use crate::stopwatch::{LOOK_EVERY, Stopwatch};

/// What is kept of each output stream, so that a kernel printing for ever costs no memory.
const OUTPUT_LIMIT: usize = 1 << 20;

/// What a helper printed.
#[derive(Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub(super) struct Process {
    child: Option<Child>,
    socket: UnixStream,
    /// Standard output and standard error, until each is closed.
    pipes: [Option<File>; 2],
    received: Vec<u8>,
    /// Started anew for each job.
    pub stopwatch: Stopwatch,
    is_stopped: bool,
}

impl Process {
    pub fn spawn(variables: &Variables) -> Result<Self, Fault> {
        Self::try_spawn(variables)
            .map_err(|error| Fault::Failed(format!("could not start a helper process: {error}")))
    }

    fn try_spawn(variables: &Variables) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        // This name stays good when the binary is replaced or deleted under a running command.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("starpu").arg(HELPER_ARGUMENT).process_group(0);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A Slurm prolog has no PATH, and PoCL aborts if it cannot find the linker.
        if std::env::var_os("PATH").is_none() {
            command.env("PATH", "/usr/bin:/bin");
        }
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let mut child = command.spawn()?;
        let pipes =
            [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let pipes = pipes.map(|pipe| pipe.map(File::from));
        let process = Self {
            child: Some(child),
            socket,
            pipes,
            received: Vec::new(),
            stopwatch: Stopwatch::start(),
            is_stopped: false,
        };
        for pipe in process.pipes.iter().flatten() {
            rustix::io::ioctl_fionbio(pipe, true)?;
        }
        Ok(process)
    }

    pub fn send(
        &mut self,
        message: &impl Serialize,
        patience: Duration,
        output: &mut Output,
    ) -> Result<(), Fault> {
        let (frame, since) = (frame(message), self.running_time());
        let mut rest = &frame[..];
        while !rest.is_empty() {
            match self.socket.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait(PollFlags::OUT, since, patience, output)?;
                }
                Err(_) => return Err(self.cause_of_death(output)),
            }
        }
        Ok(())
    }

    pub fn receive<T: DeserializeOwned>(
        &mut self,
        patience: Duration,
        output: &mut Output,
    ) -> Result<T, Fault> {
        let since = self.running_time();
        loop {
            let read = self.socket.read_to_end(&mut self.received);
            if let Some((length, rest)) = self.received.split_first_chunk()
                && let Some(body) = rest.get(..u64::from_le_bytes(*length) as usize)
            {
                let (message, used) = (postcard::from_bytes(body), 8 + body.len());
                self.received.drain(..used);
                self.collect(output);
                return message.map_err(|_| Fault::Crashed("its reply was garbled".into()));
            }
            if !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                return Err(self.cause_of_death(output));
            }
            self.wait(PollFlags::IN, since, patience, output)?;
        }
    }

    /// Sleeps until the socket may be ready, emptying the pipes so that the helper never blocks.
    fn wait(
        &mut self,
        ready: PollFlags,
        since: Duration,
        patience: Duration,
        output: &mut Output,
    ) -> Result<(), Fault> {
        let left =
            patience.checked_sub(self.running_time() - since).ok_or(Fault::Hung(patience))?;
        let mut watched = vec![PollFd::new(&self.socket, ready)];
        watched.extend(self.pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        let idle =
            poll(&mut watched, Timespec::try_from(left.min(LOOK_EVERY)).ok().as_ref()) == Ok(0);
        self.collect(output);
        // A dead helper's socket may still be held open by a child of its own.
        if idle && self.exit_status().is_some() { Err(self.cause_of_death(output)) } else { Ok(()) }
    }

    /// The time since the job began during which both processes were running.
    pub fn running_time(&mut self) -> Duration {
        let changes = WaitIdOptions::STOPPED | WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
        let child = self.child.as_ref().map(Pid::from_child);
        let change = child.and_then(|child| waitid(WaitId::Pid(child), changes).ok()?);
        if let Some(change) = &change {
            // A driver that touches the terminal is stopped too, but nobody is going to resume it.
            self.is_stopped =
                matches!(change.stopping_signal(), Some(libc::SIGSTOP | libc::SIGTSTP));
        }
        if self.is_stopped || change.is_some() {
            self.stopwatch.skip_pause();
        }
        self.stopwatch.elapsed()
    }

    fn collect(&mut self, output: &mut Output) {
        for (slot, kept) in self.pipes.iter_mut().zip([&mut output.stdout, &mut output.stderr]) {
            let Some(pipe) = slot else { continue };
            if pipe.take(OUTPUT_LIMIT as u64).read_to_end(kept).is_ok_and(|read| read == 0) {
                *slot = None;
            }
            kept.truncate(OUTPUT_LIMIT);
        }
    }

    fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        self.child.as_mut()?.try_wait().ok()?
    }

    fn cause_of_death(&mut self, output: &mut Output) -> Fault {
        let mut stopwatch = Stopwatch::start();
        while self.exit_status().is_none() && stopwatch.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.collect(output);
        let status = self.exit_status();
        Fault::Crashed(match (status.and_then(|s| s.signal()), status.and_then(|s| s.code())) {
            (Some(libc::SIGSEGV), _) => "SIGSEGV, a bad memory access".into(),
            (Some(libc::SIGBUS), _) => "SIGBUS, a bad memory access".into(),
            (Some(libc::SIGABRT), _) => "SIGABRT, it aborted".into(),
            (Some(libc::SIGFPE), _) => "SIGFPE, an arithmetic fault".into(),
            (Some(libc::SIGILL), _) => "SIGILL, an illegal instruction".into(),
            (Some(libc::SIGKILL), _) => "SIGKILL, perhaps for want of memory".into(),
            (Some(signal), _) => format!("signal {signal}"),
            (None, Some(code)) => format!("it ended the process with status {code}"),
            (None, None) => "it closed its connection".into(),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        // A process stuck in a kernel driver may never end, and a healthy GPU's takes a tenth of a
        // second to. Neither is waited for.
        _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}
