//! The sockets of a network namespace, and how they are paired.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::sys::socket::SockProtocol;
use procfs::net::TcpState;
use procfs::process::Process;
use zerocopy::{FromBytes, big_endian};

use crate::namespace::in_network_of;
use crate::netlink::{self, Message};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const UDIAG_SHOW_NAME_AND_PEER: u32 = 1 | 4;
const UNIX_DIAG_NAME: u16 = 0;
const UNIX_DIAG_PEER: u16 = 2;
/// The sizes of `inet_diag_req_v2` and `unix_diag_msg`.
const INET_REQUEST_LEN: usize = 56;
const UNIX_REPLY_LEN: usize = 16;
/// A busy server has more of these than of any other kind, and they are nobody's.
const TIME_WAIT: u32 = 6;

/// `inet_diag_msg`
#[derive(FromBytes)]
#[repr(C)]
struct InetReply {
    family: u8,
    state: u8,
    _timer: u8,
    retransmissions: u8,
    ports: [big_endian::U16; 2],
    addresses: [[u8; 16]; 2],
    _interface_cookie_and_expiry: [u32; 4],
    unread: u32,
    _unsent_and_user: [u32; 2],
    inode: u32,
}

/// The start of `tcp_info`. Times are in milliseconds ago.
#[derive(Default, FromBytes)]
#[repr(C)]
struct TcpInfo {
    _before: [u32; 11],
    last_data_sent: u32,
    _last_ack_sent: u32,
    last_data_received: u32,
    _between: [u32; 24],
    data_segments_in: u32,
    data_segments_out: u32,
}

pub struct Tcp {
    pub state: TcpState,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    /// 0 until it is accepted.
    pub inode: u64,
    /// Bytes, or for a listener, connections.
    pub unread: u32,
    pub has_retried: bool,
    /// How long ago data last came, or else the connection was made.
    pub heard: Duration,
    /// How long ago it sent data, if none has come since.
    pub unanswered: Option<Duration>,
}

pub struct Unix {
    pub name: Option<String>,
    pub peer: Option<u64>,
}

#[derive(Default)]
pub struct Sockets {
    tcp: Vec<Tcp>,
    /// Places in `tcp`. A listener's remote address is `None`.
    by_inode: HashMap<u64, usize>,
    by_ends: HashMap<(SocketAddr, Option<SocketAddr>), usize>,
    /// The connections that wait to be accepted, by the ends of their listener.
    queued: HashMap<SocketAddr, Vec<usize>>,
    /// Each one's local and remote address.
    pub udp: HashMap<u64, [SocketAddr; 2]>,
    pub unix: HashMap<u64, Unix>,
}

impl Tcp {
    fn parse(message: Message<'_>) -> Option<Self> {
        let (reply, _) = InetReply::read_from_prefix(message.payload).ok()?;
        let info = message.attributes(size_of::<InetReply>()).get(INET_DIAG_INFO).unwrap_or_default();
        let info = TcpInfo::read_from_prefix(info).map(|(info, _)| info).unwrap_or_default();
        let [local, remote] = [0, 1].map(|end| {
            let bytes @ [a, b, c, d, ..] = reply.addresses[end];
            let ip = if i32::from(reply.family) == libc::AF_INET {
                [a, b, c, d].into()
            } else {
                IpAddr::from(bytes)
            };
            SocketAddr::new(ip.to_canonical(), reply.ports[end].get())
        });
        let spoke_last = info.data_segments_out > 0
            && (info.data_segments_in == 0 || info.last_data_sent < info.last_data_received);
        Some(Self {
            state: TcpState::from_u8(reply.state)?,
            local,
            remote,
            inode: reply.inode.into(),
            unread: reply.unread,
            has_retried: reply.retransmissions > 0,
            heard: Duration::from_millis(info.last_data_received.into()),
            unanswered: spoke_last.then(|| Duration::from_millis(info.last_data_sent.into())),
        })
    }
}

impl Sockets {
    /// Those that Navel may see of `network`, which thread `tid` is in.
    pub fn of(tid: i32, network: &OwnedFd) -> Self {
        let mut sockets = Self::default();
        if let Ok(Ok(line)) = in_network_of(network, || netlink::Socket::open(SockProtocol::NetlinkSockDiag))
        {
            sockets.read_tcp(&line);
            sockets.read_unix(&line);
        }
        let udp = Process::new(tid).into_iter().flat_map(|process| [process.udp(), process.udp6()]);
        let udp =
            udp.flatten().flatten().map(|entry| (entry.inode, [entry.local_address, entry.remote_address]));
        Self { udp: udp.collect(), ..sockets }
    }

    fn read_tcp(&mut self, line: &netlink::Socket) {
        for family in [libc::AF_INET, libc::AF_INET6] {
            let what = [family as u8, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1), 0];
            let mut request = [what, (!(1_u32 << TIME_WAIT)).to_ne_bytes()].concat();
            request.resize(INET_REQUEST_LEN, 0);
            _ = line.dump(SOCK_DIAG_BY_FAMILY, &request, |reply| self.tcp.extend(Tcp::parse(reply)));
        }
        for (at, socket) in self.tcp.iter().enumerate() {
            self.by_inode.insert(socket.inode, at);
            self.by_ends
                .insert((socket.local, (socket.state != TcpState::Listen).then_some(socket.remote)), at);
        }
        for (at, socket) in self.tcp.iter().enumerate() {
            let is_queued =
                socket.inode == 0 && matches!(socket.state, TcpState::Established | TcpState::CloseWait);
            if let Some(address) = self.listener(socket).filter(|_| is_queued).map(|listener| listener.local)
            {
                self.queued.entry(address).or_default().push(at);
            }
        }
    }

    fn read_unix(&mut self, line: &netlink::Socket) {
        // A `unix_diag_req`: the family, the states, no inode, what to show, and no cookie.
        let request =
            [libc::AF_UNIX as u32, u32::MAX, 0, UDIAG_SHOW_NAME_AND_PEER, 0, 0].map(u32::to_ne_bytes);
        _ = line.dump(SOCK_DIAG_BY_FAMILY, request.as_flattened(), |reply| {
            let attributes = reply.attributes(UNIX_REPLY_LEN);
            let name = attributes.get(UNIX_DIAG_NAME).map(|name| match name {
                [0, name @ ..] => format!("@{}", netlink::text(name)),
                name => netlink::text(name),
            });
            let peer = attributes.u32(UNIX_DIAG_PEER).map(u64::from);
            if let Ok(([_, inode], _)) = <[u32; 2]>::read_from_prefix(reply.payload) {
                self.unix.insert(inode.into(), Unix { name, peer });
            }
        });
    }

    pub fn tcp(&self, inode: u64) -> Option<&Tcp> {
        self.by_inode.get(&inode).map(|at| &self.tcp[*at])
    }

    /// The socket that accepted, or will accept, a connection.
    pub fn listener(&self, connection: &Tcp) -> Option<&Tcp> {
        let addresses = [connection.local.ip(), Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
        let found = |ip| self.by_ends.get(&(SocketAddr::new(ip, connection.local.port()), None));
        addresses.into_iter().find_map(found).map(|at| &self.tcp[*at])
    }

    /// The other end, if it is in this namespace.
    pub fn mirror(&self, own: &Tcp) -> Option<&Tcp> {
        self.by_ends.get(&(own.remote, Some(own.local))).map(|at| &self.tcp[*at])
    }

    /// The inode of the socket through which the other end is served. Until it is accepted, that is the listener.
    pub fn peer(&self, own: &Tcp) -> Option<u64> {
        let mirror = self.mirror(own)?;
        Some(if mirror.inode == 0 { self.listener(mirror)?.inode } else { mirror.inode })
    }

    /// The connections that wait to be accepted at an address.
    pub fn queued(&self, address: SocketAddr) -> impl Iterator<Item = &Tcp> {
        self.queued.get(&address).into_iter().flatten().map(|at| &self.tcp[*at])
    }
}
