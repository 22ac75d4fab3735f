//! The keeper: a small process that owns the uprobe links.
//!
//! A process that is killed while it makes or closes a link leaves breakpoints in the traced one
//! for good. The keeper is in a session of its own, takes no signal that it can refuse, and closes
//! every link when Navel's end of its socket closes. It also lets Navel return without waiting.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use aya::maps::{Array, HashMap, Map, MapData};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, kill};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::time::ClockId;
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::link::{Linked, Linker, Uprobe};
use crate::attach::deference;
use crate::ebpf::{Programs, origin};
use crate::{During, Error, Id};

/// The subcommand under which the program must call [`keep_links`].
pub const KEEPER_COMMAND: &str = "keep-links";

/// How long a link may take before Navel looks for a thread that is in its way.
const PATIENCE_MS: u8 = 2;
/// At the end, links are closed at intervals of this many times their burden.
const CLOSING_PACE: u32 = 20;

#[derive(Serialize, Deserialize)]
enum Request {
    /// Comes with the map that tells waiting threads to go on, and the parts of a [`Linker`].
    Start,
    /// Comes with the file. The answer is an [`Answer`].
    Link {
        link: u64,
        pid: Id,
        probes: Vec<Uprobe>,
    },
    /// Comes with the program for the returns of these kernel functions. The answer is an [`Answer`].
    Returns {
        link: u64,
        functions: Vec<String>,
        multi: bool,
    },
    Close {
        link: u64,
    },
}

/// The cookies of the refused probes, or an errno.
type Answer = Result<Vec<u64>, i32>;

pub struct Keeper {
    socket: UnixStream,
    pid: Pid,
    /// Whether links are quick to make and to close.
    has_multi: bool,
    links: u64,
    /// While this has a clone, links are only put on the list of those to close.
    postponing: Arc<()>,
    to_close: Vec<u64>,
    holds: HashMap<MapData, u32, u8>,
    /// The threads that were moved from their wait in the loader to a `ptrace` stop.
    pub interrupted: Vec<Id>,
}

impl Keeper {
    pub fn start(programs: &Programs) -> Result<Self, Error> {
        let (socket, theirs) = UnixStream::pair().during("socketpair")?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("links").arg(KEEPER_COMMAND).current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // It must outlive Navel, so nobody waits for it.
        let pid = Pid::from_raw(command.spawn().during("starting the keeper")?.id() as Id);
        let (program, live) = Linker::load(programs)?;
        let abandoned = programs.map_descriptor("ABANDONED").during("dup")?;
        let descriptors: Vec<_> = [&abandoned, &program].into_iter().chain(&live).map(AsFd::as_fd).collect();
        send(&socket, &Request::Start, &descriptors).during("starting the keeper")?;
        let holds = programs.map("HOLDS")?;
        Ok(Self {
            socket,
            pid,
            has_multi: live.is_none(),
            links: 0,
            postponing: Arc::default(),
            to_close: Vec::new(),
            holds,
            interrupted: Vec::new(),
        })
    }

    /// Puts probes in. Returns the link's number, and the cookies of those that the kernel refused.
    pub fn link(&mut self, file: &File, pid: Id, probes: Vec<Uprobe>) -> io::Result<(u64, Vec<u64>)> {
        self.links += 1;
        send(&self.socket, &Request::Link { link: self.links, pid, probes }, &[file.as_fd()])?;
        Ok((self.links, self.answer()?))
    }

    /// Has `program` run at each return of these kernel functions, until Navel ends.
    pub fn link_returns(
        &mut self,
        program: BorrowedFd,
        functions: Vec<String>,
        multi: bool,
    ) -> io::Result<()> {
        self.links += 1;
        send(&self.socket, &Request::Returns { link: self.links, functions, multi }, &[program])?;
        self.answer().map(drop)
    }

    /// Before Linux 6.12 a thread that waits in the loader's probe holds a lock that linking another
    /// process needs, and it waits for this very thread. So it is made to wait at a stop.
    fn answer(&mut self) -> io::Result<Vec<u64>> {
        while !matches!(poll(&mut [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)], PATIENCE_MS), Ok(1))
        {
            for tid in self.holds.keys().flatten().collect::<Vec<u32>>() {
                if nix::sys::ptrace::interrupt(Pid::from_raw(tid as Id)).is_ok() {
                    self.interrupted.push(tid as Id);
                }
                _ = self.holds.remove(&tid);
            }
        }
        receive::<Answer>(&self.socket)?.0.map_err(io::Error::from_raw_os_error)
    }

    /// Has a link closed, without waiting for it.
    pub fn close(&mut self, link: u64) {
        self.to_close.push(link);
        if Arc::strong_count(&self.postponing) == 1 {
            // If the keeper is gone, so are its links.
            self.to_close.drain(..).for_each(|link| _ = send(&self.socket, &Request::Close { link }, &[]));
        }
    }

    pub fn pid(&self) -> Id {
        self.pid.as_raw()
    }

    /// How many probes go into one link. It can only be closed whole, so retiring one function links them all
    /// again, which an attached service feels. But each link has a price too, and a trace event a high one.
    pub fn shard_points(&self, is_attached: bool) -> usize {
        if is_attached && self.has_multi { 192 } else { 1024 }
    }

    /// The processor time that making and closing links has taken so far.
    pub fn processor_time(&self) -> Duration {
        ClockId::pid_cpu_clock_id(self.pid).and_then(ClockId::now).map_or(Duration::ZERO, Duration::from)
    }

    /// Has every link closed, and waits until the keeper has ended.
    pub fn dismiss(&self) {
        _ = self.socket.shutdown(Shutdown::Write).and_then(|()| io::copy(&mut &self.socket, &mut io::sink()));
    }

    /// Keeps every link open until what this returns is dropped.
    pub fn postpone_closing(&self) -> Arc<()> {
        self.postponing.clone()
    }
}

/// The keeper's whole life. Its standard input is the socket.
pub fn keep_links() -> io::Result<()> {
    SigSet::all().thread_block()?;
    nix::unistd::setsid()?;
    // Under another name, `pkill navel` spares it.
    nix::sys::prctl::set_name(c"link-keeper")?;
    // It must not hold open what Navel inherited, such as a pipe whose reader waits for the end.
    // SAFETY: nothing in this process uses a descriptor above 2 yet.
    unsafe { libc::close_range(3, u32::MAX, 0) };
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;

    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut descriptors = receive::<Request>(&socket)?.1.into_iter();
    let (abandoned, program) =
        descriptors.next().zip(descriptors.next()).ok_or(io::ErrorKind::InvalidData)?;
    let mut linker = Linker::new(program, descriptors.next())?;
    let mut links: BTreeMap<u64, Linked> = BTreeMap::new();
    let mut closing = Vec::new();
    while let Ok((request, mut descriptors)) = receive::<Request>(&socket) {
        let (link, linked) = match (request, descriptors.pop()) {
            (Request::Link { link, pid, probes }, Some(file)) => {
                (link, linker.link(link, &file.into(), pid, &probes))
            }
            (Request::Returns { link, functions, multi }, Some(program)) => {
                let linked = origin::link(program.as_fd(), &functions, multi);
                (link, linked.map(|one| Linked { links: vec![one], ..Linked::default() }))
            }
            (Request::Close { link }, _) => {
                linker.silence(link);
                closing.extend(links.remove(&link).into_iter().flat_map(Linked::close));
                continue;
            }
            _ => break,
        };
        let answer: Answer = linked
            .map(|linked| links.entry(link).or_insert(linked).refused.clone())
            .map_err(|error| error.raw_os_error().unwrap_or(libc::EIO));
        _ = send(&socket, &answer, &[]);
        closing.retain(|thread| !thread.is_finished());
    }
    let deference = deference::take_over();
    // A link can't close while a thread waits in its program.
    if let Ok(Ok(mut abandoned)) =
        MapData::from_fd(abandoned).map(|map| Array::<_, u32>::try_from(Map::Array(map)))
    {
        _ = abandoned.set(0, 1, 0);
    }
    // The newest may be hot. The rest are not urgent, and taking out each probe interrupts the process.
    for linked in links.into_values().rev() {
        let running = linked.burden.filter(|(pid, _)| kill(Pid::from_raw(*pid), None).is_ok());
        closing.extend(linked.close());
        deference::sleep(deference.as_ref(), running.map_or(Duration::ZERO, |(_, time)| CLOSING_PACE * time));
    }
    closing.into_iter().for_each(|thread| _ = thread.join());
    Ok(())
}

/// Sends a message as its length, which carries the descriptors, and its bytes.
fn send(mut socket: &UnixStream, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let descriptors: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let length = bytes.len().to_le_bytes();
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(&length)],
        &[ControlMessage::ScmRights(&descriptors)],
        MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    socket.write_all(&bytes)
}

fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut length, mut space) = ([0; size_of::<usize>()], nix::cmsg_space!([RawFd; 3]));
    let mut buffers = [IoSliceMut::new(&mut length)];
    let received = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_WAITALL)?;
    let rights = received.cmsgs()?.flat_map(|message| {
        if let ControlMessageOwned::ScmRights(rights) = message { rights } else { Vec::new() }
    });
    // SAFETY: the kernel has just made these descriptors for us.
    let descriptors = rights.map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) }).collect();
    if received.bytes != size_of::<usize>() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    socket.read_exact(&mut bytes)?;
    Ok((postcard::from_bytes(&bytes).map_err(io::Error::other)?, descriptors))
}
