//! The child's end of a helper.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Resource, Rlimit, Signal, getpid, kill_process_group, setrlimit};

use super::{Job, Reply, State, frame};

/// One kind of job that the helper accepts.
pub struct Handler {
    name: &'static str,
    run: fn(Vec<u8>, &mut State, &UnixStream) -> io::Result<()>,
}

impl Handler {
    pub fn of<J: Job>() -> Self {
        Self { name: std::any::type_name::<J>(), run: run::<J> }
    }
}

fn run<J: Job>(request: Vec<u8>, state: &mut State, mut socket: &UnixStream) -> io::Result<()> {
    let (_, job): (&str, J) = postcard::from_bytes(&request).map_err(io::Error::other)?;
    drop(request);
    let mut send = |reply: Reply<J::Event, J::Output>| socket.write_all(&frame(&reply));
    let result = job.run(state, &mut |event| _ = send(Reply::Event(event)));
    crate::os::flush_c_streams();
    send(Reply::Done(result.map_err(|error| error.to_string())))
}

/// Runs the jobs that arrive on standard input, a socket, until the parent is gone.
pub fn serve(handlers: &[Handler]) -> io::Result<()> {
    // Drivers may read standard input and do write to standard output, so the socket moves away.
    let mut socket = UnixStream::from(rustix::io::fcntl_dupfd_cloexec(io::stdin(), 3)?);
    socket.local_addr()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    // Crashes are expected here, and a core file of a driver takes seconds to write.
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    die_with_parent(socket.try_clone()?);

    // Never dropped: releasing a broken device can hang.
    let state = Box::leak(Box::default());
    loop {
        let mut length = [0; 8];
        socket.read_exact(&mut length)?;
        let mut request = vec![0; u64::from_le_bytes(length) as usize];
        socket.read_exact(&mut request)?;
        let (name, _) = postcard::take_from_bytes::<&str>(&request).map_err(io::Error::other)?;
        let handler = handlers.iter().find(|handler| handler.name == name);
        (handler.ok_or(io::ErrorKind::Unsupported)?.run)(request, state, &socket)?;
    }
}

/// Watches the socket, because the parent-death signal follows the thread that started the child,
/// not its process. The whole group goes, so that a compiler started by a driver does too.
fn die_with_parent(socket: UnixStream) {
    std::thread::spawn(move || {
        while poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], None).is_err() {}
        _ = kill_process_group(getpid(), Signal::KILL);
    });
}
