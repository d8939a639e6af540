//! One child process from the parent's side: starting it, talking to it without ever blocking past
//! a deadline, and ending it.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::deadline;
use super::job::Fault;
use super::output::{Output, Pipes};
use super::protocol::{EXIT, HEADER_BYTES, HELPER_ARGUMENT, frame, message_length};
use crate::stopwatch::{POLL_INTERVAL, Stopwatch};

/// How long a helper that has closed its socket is given to end, so that its status can be told.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Changes to a helper's environment. A variable with a value is set, and one without is removed.
pub type Variables = Vec<(&'static str, Option<OsString>)>;

/// A running helper, which is killed when this is dropped.
pub(super) struct Process {
    /// It is `None` only while this is being dropped.
    child: Option<Child>,
    socket: UnixStream,
    pipes: Pipes,
    /// Bytes from the socket that do not make a whole message yet.
    received: Vec<u8>,
    /// Times the current job.
    stopwatch: Stopwatch,
    /// Whether the child is suspended, so that the time does not count against it.
    is_stopped: bool,
}

/// A wait of at most `patience`, counted in the job's running time from `start`.
#[derive(Clone, Copy)]
struct Deadline {
    start: Duration,
    patience: Duration,
}

impl Process {
    pub fn spawn(variables: &Variables) -> io::Result<Self> {
        let (socket, childs_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let mut child = command(variables).stdin(OwnedFd::from(childs_socket)).spawn()?;
        let process = Self {
            pipes: Pipes::take_from(&mut child),
            child: Some(child),
            socket,
            received: Vec::new(),
            stopwatch: Stopwatch::start(),
            is_stopped: false,
        };
        process.pipes.set_nonblocking()?;
        Ok(process)
    }

    /// Starts counting time and pauses afresh.
    pub fn begin_job(&mut self) {
        self.stopwatch = Stopwatch::start();
    }

    /// Whether either process has been suspended since the job began.
    pub fn was_paused(&self) -> bool {
        self.stopwatch.was_paused()
    }

    /// The time since the job began during which both processes were running.
    pub fn running_time(&mut self) -> Duration {
        let changes = WaitIdOptions::STOPPED | WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
        let child = self.child.as_ref().map(Pid::from_child);
        let change = child.and_then(|child| waitid(WaitId::Pid(child), changes).ok()?);
        if let Some(change) = &change {
            // A driver that touches the terminal is stopped too, by another signal. Nobody is going
            // to resume it, so its time must run out.
            self.is_stopped =
                matches!(change.stopping_signal(), Some(libc::SIGSTOP | libc::SIGTSTP));
        }
        if self.is_stopped || change.is_some() {
            self.stopwatch.skip_pause();
        }
        self.stopwatch.elapsed()
    }

    /// Sends a message. What the helper prints in the meantime is added to `output`.
    pub fn send(
        &mut self,
        message: &impl Serialize,
        patience: Duration,
        output: &mut Output,
    ) -> Result<(), Fault> {
        let frame = frame(message);
        let deadline = Deadline { start: self.running_time(), patience };
        let mut unsent = &frame[..];
        while !unsent.is_empty() {
            match self.socket.write(unsent) {
                Ok(written) => unsent = &unsent[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait(PollFlags::OUT, deadline, output)?;
                }
                Err(_) => return Err(self.cause_of_death(output)),
            }
        }
        Ok(())
    }

    /// Waits for a message. What the helper prints in the meantime is added to `output`.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        patience: Duration,
        output: &mut Output,
    ) -> Result<T, Fault> {
        let deadline = Deadline { start: self.running_time(), patience };
        loop {
            // Reading stops with `WouldBlock` for as long as the helper keeps the socket open.
            let read = self.socket.read_to_end(&mut self.received);
            let is_open = read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            if let Some(message) = self.take_message() {
                self.pipes.drain_into(output);
                return message.map_err(|_| Fault::Crashed("its reply was garbled".into()));
            }
            if !is_open {
                return Err(self.cause_of_death(output));
            }
            self.wait(PollFlags::IN, deadline, output)?;
        }
    }

    /// Asks the helper to exit, and waits until it has.
    pub fn exit(&mut self, patience: Duration, output: &mut Output) -> Result<(), Fault> {
        self.begin_job();
        self.send(&EXIT, patience, output)?;
        while self.exit_status().is_none() {
            if self.running_time() > patience {
                return Err(Fault::Hung(patience));
            }
            if deadline::has_passed() {
                return Err(Fault::OutOfTime);
            }
            self.pipes.drain_into(output);
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
        match self.exit_status() {
            Some(status) if status.success() => Ok(()),
            _ => Err(self.cause_of_death(output)),
        }
    }

    /// Decodes and removes the first message, if all of it has arrived.
    fn take_message<T: DeserializeOwned>(&mut self) -> Option<postcard::Result<T>> {
        let (&header, rest) = self.received.split_first_chunk()?;
        let length = message_length(header);
        let message = postcard::from_bytes(rest.get(..length)?);
        self.received.drain(..HEADER_BYTES + length);
        Some(message)
    }

    /// Sleeps until the socket may be `ready`. It empties the pipes, or a helper that prints a lot
    /// would block.
    fn wait(
        &mut self,
        ready: PollFlags,
        deadline: Deadline,
        output: &mut Output,
    ) -> Result<(), Fault> {
        if deadline::has_passed() {
            return Err(Fault::OutOfTime);
        }
        let waited = self.running_time() - deadline.start;
        let left = deadline.patience.checked_sub(waited).ok_or(Fault::Hung(deadline.patience))?;
        let timeout = Timespec::try_from(left.min(POLL_INTERVAL)).ok();
        let mut watched = vec![PollFd::new(&self.socket, ready)];
        watched.extend(self.pipes.still_open().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        let nothing_happened = poll(&mut watched, timeout.as_ref()) == Ok(0);
        self.pipes.drain_into(output);
        // The socket of a dead helper stays open if a process that it started still holds it.
        if nothing_happened && self.exit_status().is_some() {
            return Err(self.cause_of_death(output));
        }
        Ok(())
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.as_mut()?.try_wait().ok()?
    }

    fn cause_of_death(&mut self, output: &mut Output) -> Fault {
        let mut stopwatch = Stopwatch::start();
        while self.exit_status().is_none() && stopwatch.elapsed() < TIME_TO_EXIT {
            std::thread::sleep(EXIT_POLL_INTERVAL);
        }
        self.pipes.drain_into(output);
        Fault::Crashed(describe_exit(self.exit_status()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        // A process that is stuck in a kernel driver may never end, and one with a healthy GPU
        // takes a tenth of a second to. Another thread therefore does the waiting.
        _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}

/// The command that starts this program as a helper, in a process group of its own.
fn command(variables: &Variables) -> Command {
    // This path stays good when the binary is replaced or deleted under a running command. A bare
    // root has no /proc, and there the path that the kernel was given must do.
    let own = Path::new("/proc/self/exe");
    let as_started = OsStr::from_bytes(rustix::param::linux_execfn().to_bytes());
    let mut command = Command::new(if own.exists() { own.as_os_str() } else { as_started });
    command.arg0("starpu").arg(HELPER_ARGUMENT).process_group(0);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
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
    command
}

/// Says how a helper ended. `None` is for one that has hung up but is still running.
fn describe_exit(status: Option<ExitStatus>) -> String {
    if let Some(code) = status.and_then(|status| status.code()) {
        return format!("it ended the process with status {code}");
    }
    match status.and_then(|status| status.signal()) {
        Some(libc::SIGSEGV) => "SIGSEGV, a bad memory access".into(),
        Some(libc::SIGBUS) => "SIGBUS, a bad memory access".into(),
        Some(libc::SIGABRT) => "SIGABRT, it aborted".into(),
        Some(libc::SIGFPE) => "SIGFPE, an arithmetic fault".into(),
        Some(libc::SIGILL) => "SIGILL, an illegal instruction".into(),
        Some(libc::SIGKILL) => "SIGKILL, perhaps for want of memory".into(),
        Some(signal) => format!("signal {signal}"),
        None => "it closed its connection".into(),
    }
}
