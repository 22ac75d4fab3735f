//! The links, addresses, routes and queues of one network namespace, as rtnetlink reports them.

mod link;
mod route;
mod traffic;

use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::path::Path;

use navel_scene::Scene;
use nix::errno::Errno;
use nix::sys::socket::SockProtocol;

pub use link::{Address, Link};
pub use route::{Hop, MAIN_TABLE, Route, table_name};
pub use traffic::{Handle, TrafficObject};

use crate::netlink::{self, Message, Socket};
use crate::{inputs, namespace};

/// A network namespace. Links and addresses are read at once; the rest, which can be huge, on demand.
#[derive(Debug)]
pub struct Network {
    socket: Socket,
    pub links: Vec<Link>,
    pub addresses: Vec<Address>,
}

impl Network {
    /// The namespace where `scene` failed, if Navel may look into it.
    pub fn of(scene: &Scene) -> Option<Self> {
        Self::read(scene.namespaces.network.as_ref()?)
    }

    /// The namespace behind a file such as `/run/netns/NAME`.
    pub fn at(path: &Path) -> Option<Self> {
        Self::read(&inputs::open(path)?.into())
    }

    fn read(handle: &OwnedFd) -> Option<Self> {
        let socket =
            namespace::in_network_of(handle, || Socket::open(SockProtocol::NetlinkRoute)).ok()?.ok()?;
        let mut network = Self { socket, links: Vec::new(), addresses: Vec::new() };
        network.links = network.collect(libc::RTM_GETLINK, &Link::dump_request(), Link::parse)?;
        network.addresses = network.collect(libc::RTM_GETADDR, &[0; Address::HEADER_LEN], Address::parse)?;
        Some(network)
    }

    /// Dumps one kind of object, and keeps what `parse` returns.
    pub fn collect<T>(
        &self,
        kind: u16,
        request: &[u8],
        mut parse: impl FnMut(Message<'_>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut objects = Vec::new();
        self.socket.dump(kind, request, |message| objects.extend(parse(message))).ok()?;
        Some(objects)
    }

    pub fn link(&self, index: u32) -> Option<&Link> {
        self.links.iter().find(|link| link.index == index)
    }

    /// The link with this name or alternative name.
    pub fn link_named(&self, name: &str) -> Option<&Link> {
        self.links.iter().find(|link| link.name == name || link.other_names.iter().any(|other| other == name))
    }

    /// A link's name, or `ifN` as `ip` writes one that has gone.
    pub fn name(&self, index: u32) -> String {
        self.link(index).map_or_else(|| format!("if{index}"), |link| link.name.clone())
    }

    /// The routes of one family that `keep` accepts, from all tables, in order of precedence.
    pub fn routes_where(&self, ipv6: bool, keep: impl Fn(&Route) -> bool) -> Option<Vec<Route>> {
        self.collect(libc::RTM_GETROUTE, &header_of_family(ipv6), |message| {
            Route::parse(message).filter(&keep)
        })
    }

    /// The route that a packet to `destination` would take.
    pub fn route_to(&self, destination: IpAddr) -> Result<Route, Errno> {
        let address = match destination {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        };
        let mut request = header_of_family(destination.is_ipv6()).to_vec();
        request.extend(netlink::attribute(libc::RTA_DST, &address));
        let mut route = None;
        self.socket.get(libc::RTM_GETROUTE, &request, |message| route = Route::parse(message))?;
        route.ok_or(Errno::ENODATA)
    }

    /// A route as `ip route` shows it.
    pub fn describe(&self, route: &Route) -> String {
        route.words(self).join(" ")
    }
}

/// The headers of routes, rules and neighbours all have this size, and start with the family.
pub fn header_of_family(ipv6: bool) -> [u8; 12] {
    let mut header = [0; 12];
    header[0] = if ipv6 { libc::AF_INET6 } else { libc::AF_INET } as u8;
    header
}

/// An IPv4 or IPv6 address in an attribute.
pub fn address(bytes: &[u8]) -> Option<IpAddr> {
    netlink_packet_core::parse_ip(bytes).ok()
}
