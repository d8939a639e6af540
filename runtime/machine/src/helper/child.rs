//! The child's end of a helper, which runs the jobs that arrive.

use std::io::{self, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Resource, Rlimit, Signal, getpid, kill_process_group, setrlimit};

use super::job::{Job, State};
use super::protocol::{EXIT, Header, Reply, frame, job_name, message_length};

/// The lowest descriptor that is none of the three standard streams.
const FIRST_FREE_DESCRIPTOR: RawFd = 3;

/// One kind of job that the helper accepts.
pub struct Handler {
    name: &'static str,
    run: fn(Vec<u8>, &mut State, &UnixStream) -> io::Result<()>,
}

impl Handler {
    pub fn of<J: Job>() -> Self {
        Self { name: job_name::<J>(), run: run::<J> }
    }
}

/// Runs the jobs that arrive on standard input, which is a socket, until the parent is gone.
pub fn serve(handlers: &[Handler]) -> io::Result<()> {
    let mut socket = take_socket()?;
    // Crashes are expected here, and the core file of a driver takes seconds to write.
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    die_with_parent(socket.try_clone()?);

    // The state is never dropped, because releasing a broken device can hang.
    let state = Box::leak(Box::default());
    loop {
        let request = read_request(&mut socket)?;
        let (name, _) = postcard::take_from_bytes::<&str>(&request).map_err(io::Error::other)?;
        if name == EXIT {
            // This runs the drivers' destructors and exit handlers, which a kill would skip.
            std::process::exit(0);
        }
        let handler = handlers.iter().find(|handler| handler.name == name);
        let handler = handler.ok_or(io::ErrorKind::Unsupported)?;
        (handler.run)(request, state, &socket)?;
    }
}

/// Moves the socket away from standard input, which a driver might read.
fn take_socket() -> io::Result<UnixStream> {
    let socket = rustix::io::fcntl_dupfd_cloexec(io::stdin(), FIRST_FREE_DESCRIPTOR)?;
    let socket = UnixStream::from(socket);
    // This fails if it is not a socket, as when a person has typed the helper's argument.
    socket.local_addr()?;
    // A pipe with no writer reads as empty, and needs no /dev.
    rustix::stdio::dup2_stdin(io::pipe()?.0)?;
    Ok(socket)
}

fn read_request(socket: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut header = Header::default();
    socket.read_exact(&mut header)?;
    let mut request = vec![0; message_length(header)];
    socket.read_exact(&mut request)?;
    Ok(request)
}

fn run<J: Job>(request: Vec<u8>, state: &mut State, mut socket: &UnixStream) -> io::Result<()> {
    let (_name, job): (&str, J) = postcard::from_bytes(&request).map_err(io::Error::other)?;
    // A request can hold megabytes of a kernel's input, of which the job now has its own copy.
    drop(request);
    let mut send = |reply: Reply<J::Event, J::Output>| socket.write_all(&frame(&reply));
    let result = job.run(state, &mut |event| _ = send(Reply::Event(event)));
    // What a kernel printed must reach the parent before the result does.
    crate::os::flush_c_streams();
    send(match result {
        Ok(output) => Reply::Done(output),
        Err(error) => Reply::Failed(error.to_string()),
    })
}

/// Kills this process's group once the parent closes the socket, so that a compiler which a driver
/// started ends too. Linux's parent-death signal is of no use here: it is sent when the thread that
/// started the child ends, not its process.
fn die_with_parent(socket: UnixStream) {
    std::thread::spawn(move || {
        // A signal can interrupt the wait.
        while poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], None).is_err() {}
        _ = kill_process_group(getpid(), Signal::KILL);
    });
}
