//! The TCP and UDP sockets of a process's network namespace.

use std::net::SocketAddr;

use navel_scene::{Call, Scene};
use nix::sys::socket::SockProtocol;
use procfs::net::TcpState;
use procfs::process::Process;

use crate::holder::Holder;
use crate::namespace::in_network;
use crate::netlink;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_SKV6ONLY: u16 = 11;
const TCP_LISTEN: u32 = 10;
/// The size of `inet_diag_req_v2`, and of `inet_diag_msg`, which ends in the socket's inode.
const REQUEST_LEN: usize = 56;
const REPLY_LEN: usize = 72;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Udp,
}

impl Transport {
    pub fn of(call: &Call) -> Self {
        let kind = call.socket.map(|[_, kind, _]| kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC));
        if kind.is_none_or(|kind| kind == libc::SOCK_STREAM) { Self::Tcp } else { Self::Udp }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
        }
    }
}

#[derive(Debug)]
pub struct Socket {
    pub local: SocketAddr,
    pub remote: SocketAddr,
    /// A UDP socket counts as listening.
    pub state: TcpState,
    inode: u64,
    /// Whether it is an IPv6 socket that takes IPv4 too.
    dual_stack: bool,
}

impl Socket {
    pub fn all(scene: &Scene, transport: Transport) -> Option<Vec<Self>> {
        let process = Process::new(scene.pid).ok()?;
        let dual = dual_stack_listeners(scene).unwrap_or_default();
        let socket = |local, remote, state, inode| Self {
            local,
            remote,
            state,
            inode,
            dual_stack: dual.contains(&inode),
        };
        Some(match transport {
            Transport::Tcp => (process.tcp().ok()?.into_iter().chain(process.tcp6().unwrap_or_default()))
                .map(|entry| socket(entry.local_address, entry.remote_address, entry.state, entry.inode))
                .collect(),
            Transport::Udp => (process.udp().ok()?.into_iter().chain(process.udp6().unwrap_or_default()))
                .map(|entry| socket(entry.local_address, entry.remote_address, TcpState::Listen, entry.inode))
                .collect(),
        })
    }

    pub fn listens(&self) -> bool {
        self.state == TcpState::Listen
    }

    /// Whether it is bound to `address`, or to a wildcard that takes that in.
    pub fn covers(&self, address: SocketAddr) -> bool {
        let (own, wanted) = (self.local.ip().to_canonical(), address.ip().to_canonical());
        self.local.port() == address.port()
            && (own == wanted
                || (own.is_unspecified() && (own.is_ipv6() == wanted.is_ipv6() || self.dual_stack)))
    }

    pub fn holder(&self) -> Option<Holder> {
        Holder::of_socket(self.inode)
    }
}

/// Their inodes. `/proc` does not show `IPV6_V6ONLY`.
fn dual_stack_listeners(scene: &Scene) -> Option<Vec<u64>> {
    let socket = in_network(scene, || netlink::Socket::open(SockProtocol::NetlinkSockDiag)).ok()?.ok()?;
    let mut request =
        [[libc::AF_INET6 as u8, libc::IPPROTO_TCP as u8, 0, 0], (1_u32 << TCP_LISTEN).to_ne_bytes()].concat();
    request.resize(REQUEST_LEN, 0);
    let mut inodes = Vec::new();
    let note = |reply: netlink::Message<'_>| {
        let inode = reply.payload.get(..REPLY_LEN).and_then(<[u8]>::last_chunk);
        let dual = reply.attributes(REPLY_LEN).get(INET_DIAG_SKV6ONLY) == Some(&[0]);
        inodes.extend(inode.filter(|_| dual).map(|inode| u64::from(u32::from_ne_bytes(*inode))));
    };
    socket.dump(SOCK_DIAG_BY_FAMILY, &request, note).ok()?;
    Some(inodes)
}
