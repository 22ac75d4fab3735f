//! What holds up a process as a whole. An event loop looks idle whatever its connections wait for.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use navel_scene::{Fact, Standing};
use procfs::net::TcpState;
use procfs::process::{LimitValue, Process};

use super::machine::{self, Machine};
use super::sockets::{Sockets, Tcp};
use super::{futexes, held_by};
use crate::holder::Holder;

/// A request or a client that has waited for less is in the normal course of things.
const LONG: Duration = Duration::from_secs(1);
/// A lower limit on descriptors is a sandbox's way to forbid new ones.
const LEAST_LIMIT: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Delay {
    Connecting,
    /// The server, which is on this machine, has not read the request.
    Unread,
    Unanswered,
    Unaccepted,
    /// A client's request, which the process has not read.
    Unserved,
}

/// The connections with one delay and one address.
#[derive(Default)]
struct Delayed {
    count: usize,
    longest: Duration,
    peer: Option<Holder>,
}

#[derive(Default)]
pub struct Findings {
    facts: Vec<Fact>,
    delays: BTreeMap<(Delay, SocketAddr), Delayed>,
    /// Workers share their sockets, and each counts once.
    seen: HashSet<u64>,
    /// The processes that listen for clients.
    pub servers: HashSet<i32>,
}

impl Findings {
    /// Looks at the process that has these threads.
    pub fn add(&mut self, machine: &Machine, threads: &[Standing]) {
        let Standing { pid, tid, .. } = threads[0];
        let who = Holder { pid, name: threads[0].name.clone() };
        let open: Vec<_> = machine::descriptors(tid).collect();
        let limit = Process::new(tid).and_then(|process| process.limits());
        if let Ok(LimitValue::Value(limit @ LEAST_LIMIT..)) =
            limit.map(|limits| limits.max_open_files.soft_limit)
            && open.iter().filter(|(number, _)| (*number as u64) < limit).count() as u64 == limit
        {
            let text = format!("{who} has all the {limit} descriptors open that its limit allows");
            self.facts.push(Fact::new("wait.no-descriptors", text).with("pid", pid).with("limit", limit));
        }
        if futexes::all_wait_for_ever(threads) {
            let text = format!("every thread of {who} waits for another, with no time limit");
            self.facts.push(Fact::new("wait.standstill", text).with("pid", pid));
        }
        let inodes: Vec<_> = open.iter().filter_map(|(_, target)| machine::socket_inode(target)).collect();
        if inodes.is_empty() {
            return;
        }
        let sockets = machine.sockets(tid);
        for socket in inodes.into_iter().filter_map(|inode| sockets.tcp(inode)) {
            self.servers.extend((socket.state == TcpState::Listen).then_some(pid));
            if self.seen.insert(socket.inode) {
                self.add_socket(machine, &sockets, socket);
            }
        }
    }

    fn add_socket(&mut self, machine: &Machine, sockets: &Sockets, own: &Tcp) {
        let mut note = |delay, address, time: Duration, peer: Option<u64>| {
            if time >= LONG {
                let peer = || peer.and_then(|inode| machine.socket_holder(inode));
                let first = || Delayed { peer: peer(), ..Delayed::default() };
                let delayed = self.delays.entry((delay, address)).or_insert_with(first);
                (delayed.count, delayed.longest) = (delayed.count + 1, delayed.longest.max(time));
            }
        };
        match (&own.state, sockets.listener(own)) {
            // With `SO_REUSEPORT` several listen at one address, and one stands for all.
            (TcpState::Listen, Some(listener)) if listener.inode == own.inode => {
                sockets
                    .queued(own.local)
                    .for_each(|client| note(Delay::Unaccepted, own.local, client.heard, None));
            }
            (TcpState::SynSent, _) if own.has_retried => note(Delay::Connecting, own.remote, LONG, None),
            (TcpState::Established, Some(listener)) if own.unread > 0 => {
                note(Delay::Unserved, listener.local, own.heard, None)
            }
            (TcpState::Established, None) => match sockets.mirror(own).filter(|mirror| mirror.unread > 0) {
                Some(mirror) => note(Delay::Unread, own.remote, mirror.heard, sockets.peer(own)),
                None => {
                    note(Delay::Unanswered, own.remote, own.unanswered.unwrap_or_default(), sockets.peer(own))
                }
            },
            _ => {}
        }
    }

    pub fn into_facts(self) -> Vec<Fact> {
        let mut delays: Vec<_> = self.delays.into_iter().collect();
        delays.sort_by_key(|((delay, _), delayed)| (*delay, std::cmp::Reverse(delayed.count)));
        let delays = delays.into_iter().map(|((delay, address), delayed)| delayed.into_fact(delay, address));
        self.facts.into_iter().chain(delays).collect()
    }
}

impl Delayed {
    fn into_fact(self, delay: Delay, address: SocketAddr) -> Fact {
        let (count, seconds) = (self.count, self.longest.as_secs());
        let (s, have, time) = if count == 1 {
            ("", "has", format!("{seconds}s"))
        } else {
            ("s", "have", format!("up to {seconds}s"))
        };
        let server = self.peer.as_ref().map_or(address.to_string(), |peer| {
            let stat = Process::new(peer.pid).and_then(|process| process.stat());
            let state = if stat.is_ok_and(|stat| stat.state == 'T') { ", which is stopped" } else { "" };
            format!("{peer} at {address}{state}")
        });
        let (name, text) = match delay {
            Delay::Connecting => ("wait.connect", format!("connection{s} to {address} {have} had no reply")),
            Delay::Unread => {
                ("wait.unread", format!("request{s} {have} waited {time} to be read by {server}"))
            }
            Delay::Unanswered => {
                ("wait.unanswered", format!("request{s} {have} waited {time} for an answer from {server}"))
            }
            Delay::Unaccepted => {
                ("wait.backlog", format!("client{s} of {address} {have} waited {time} to be accepted"))
            }
            Delay::Unserved => (
                "wait.backlog",
                format!("client{s} of {address} {have} waited {time} for a request to be read"),
            ),
        };
        held_by(
            Fact::new(name, format!("{count} {text}")).with("what", address.to_string()),
            self.peer.as_ref(),
        )
    }
}
