//! What is at the other end of a descriptor.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use navel_scene::{Fact, Standing};
use procfs::net::TcpState;
use procfs::process::Process;

use super::machine::{self, Machine};
use super::{IDLE, held_by, some_of};
use crate::holder::Holder;

const MOST_DESCRIBED: usize = 16;
/// A descriptor through which a process only wakes itself.
const ITSELF: &str = "wait.itself";
const CLIENT: &str = "wait.client";
const PIPE: &str = "wait.pipe";
const SOCKET: &str = "wait.socket";

/// A descriptor in words, and the name of the fact that waiting on it alone is.
struct End {
    fact: &'static str,
    what: String,
    /// Who is at the other end.
    peer: Option<Holder>,
}

impl End {
    fn new(fact: &'static str, what: impl Into<String>) -> Self {
        Self { fact, what: what.into(), peer: None }
    }

    fn into_fact(self, verb: &str) -> Fact {
        let peer = self.peer.as_ref().map(|peer| format!(", whose other end is {peer}")).unwrap_or_default();
        let name = if self.fact == ITSELF { IDLE } else { self.fact };
        held_by(
            Fact::new(name, format!("{verb} {}{peer}", self.what)).with("what", self.what),
            self.peer.as_ref(),
        )
    }
}

/// A thread that reads or writes one descriptor.
pub fn transfer(machine: &Machine, thread: &Standing, descriptor: i32, writes: bool) -> Option<Fact> {
    let end = describe(machine, thread, descriptor, writes)?;
    Some(match (end.fact, writes) {
        ("wait.connect", _) => end.into_fact("waits for an answer to"),
        // A client need not send, but it has to take what it asked for.
        (CLIENT, true) => End { fact: SOCKET, ..end }.into_fact("waits for room to write to"),
        (_, true) => end.into_fact("waits for room to write to"),
        (_, false) => end.into_fact("waits for data from"),
    })
}

/// A thread that waits for any of several descriptors. Unless there is only one, it is simply idle.
pub fn any_of(machine: &Machine, thread: &Standing, mut descriptors: Vec<i32>) -> Option<Fact> {
    descriptors.sort_unstable();
    descriptors.dedup();
    let (described, rest) = descriptors.split_at(descriptors.len().min(MOST_DESCRIBED));
    let mut ends: Vec<End> =
        described.iter().filter_map(|one| describe(machine, thread, *one, false)).collect();
    // Workers keep a pipe or a pair of sockets to hear from their parent, and the parent one for each of them.
    let parent = Process::new(thread.tid).ok()?.stat().ok()?.ppid;
    let is_kin = |peer: &Holder| {
        peer.pid == parent
            || machine
                .children(thread.pid)
                .iter()
                .any(|child| child.pid == peer.pid && child.name == thread.name)
    };
    let is_lifeline =
        |end: &End| descriptors.len() > 1 && end.fact != CLIENT && end.peer.as_ref().is_some_and(is_kin);
    ends.retain(|end| end.fact != ITSELF && !is_lifeline(end));
    Some(match ends.len() + rest.len() {
        0 => Fact::new(IDLE, "sleeps"),
        1 if rest.is_empty() => ends.pop()?.into_fact("waits for"),
        count => Fact::new(IDLE, format!("waits for {}", some_of(ends.iter().map(|end| &end.what), count))),
    })
}

fn describe(machine: &Machine, thread: &Standing, descriptor: i32, writes: bool) -> Option<End> {
    let target = machine::target(thread.tid, descriptor)?;
    let name = target.to_string_lossy();
    // A file is not even asked for its type, since its file system may be what is stuck.
    let is_named_pipe = || {
        let is_file = thread
            .channel
            .as_ref()
            .is_some_and(|channel| channel.contains("request_wait") || channel.contains("rpc_"));
        let link = format!("/proc/{}/fd/{descriptor}", thread.tid);
        !is_file && fs::metadata(link).is_ok_and(|found| found.file_type().is_fifo())
    };
    let pipe = |what: &str| End { peer: machine.pipe_holder(&target, writes), ..End::new(PIPE, what) };
    let end = match machine::socket_inode(&target) {
        Some(inode) => socket(machine, thread, inode).unwrap_or_else(|| End::new("wait.other", "a socket")),
        None if name.starts_with("pipe:") => pipe("a pipe"),
        None if !target.is_absolute() => End::new(ITSELF, "an event or a timer"),
        None if is_terminal(&target) => End::new("wait.terminal", "the terminal"),
        None if is_named_pipe() => pipe(&name),
        None => End::new("wait.other", name.clone()),
    };
    let is_own = end.peer.as_ref().is_some_and(|peer| peer.pid == thread.pid);
    Some(if is_own && end.fact != CLIENT { End { fact: ITSELF, ..end } } else { end })
}

fn is_terminal(path: &Path) -> bool {
    path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty")
}

fn socket(machine: &Machine, thread: &Standing, inode: u64) -> Option<End> {
    let sockets = machine.sockets(thread.tid);
    let with_peer =
        |end, inode: Option<u64>| End { peer: inode.and_then(|inode| machine.socket_holder(inode)), ..end };
    if let Some(own) = sockets.tcp(inode) {
        let end = match own.state {
            TcpState::Listen => return Some(End::new(IDLE, format!("clients on {}", own.local))),
            TcpState::SynSent => End::new("wait.connect", format!("its connection to {}", own.remote)),
            _ if sockets.listener(own).is_some() => End::new(CLIENT, format!("the client at {}", own.remote)),
            _ => End::new(SOCKET, format!("the TCP connection to {}", own.remote)),
        };
        return Some(with_peer(end, sockets.peer(own)));
    }
    if let Some([local, remote]) = sockets.udp.get(&inode) {
        return Some(match remote.port() {
            0 => End::new(IDLE, format!("datagrams on {local}")),
            _ => End::new(SOCKET, format!("{remote} over UDP")),
        });
    }
    let own = sockets.unix.get(&inode)?;
    let peer_name = own.peer.and_then(|peer| sockets.unix.get(&peer)?.name.as_ref());
    let end = match (own.peer, &own.name, peer_name) {
        (None, Some(name), _) => End::new(IDLE, format!("clients on {name}")),
        (_, _, Some(name)) => End::new(SOCKET, format!("the Unix socket {name}")),
        // A socket that was accepted has its listener's name.
        (_, Some(name), None) => End::new(CLIENT, format!("a client of {name}")),
        (_, None, None) => End::new(SOCKET, "a Unix socket"),
    };
    Some(with_peer(end, own.peer))
}
