//! The tables and chains of every family. `nft` has just used nf_tables, so asking loads no module.

use navel_scene::Scene;
use nix::sys::socket::SockProtocol;

use crate::namespace::in_network;
use crate::netlink::{Attributes, Socket};

/// A `struct nfgenmsg` that asks for all families.
const HEADER: [u8; 4] = [0; 4];

// From linux/netfilter/nf_tables.h, without `NFTA_`.
const TABLE_NAME: u16 = 1;
const CHAIN_TABLE: u16 = 1;
const CHAIN_NAME: u16 = 3;
const CHAIN_HOOK: u16 = 4;
const CHAIN_TYPE: u16 = 7;
const HOOK_HOOKNUM: u16 = 1;

const HOOKS: [&str; 5] = ["prerouting", "input", "forward", "output", "postrouting"];

#[derive(Debug, PartialEq)]
pub struct Table {
    pub family: &'static str,
    pub name: String,
}

#[derive(Debug)]
pub struct Chain {
    pub name: String,
    /// The type and hook of a base chain.
    pub base: Option<(String, &'static str)>,
}

pub fn tables(scene: &Scene) -> Option<Vec<Table>> {
    dump(scene, libc::NFT_MSG_GETTABLE, |family, table| Some(Table { family, name: table.text(TABLE_NAME)? }))
}

pub fn chains(scene: &Scene, family: &str, table: &str) -> Option<Vec<Chain>> {
    dump(scene, libc::NFT_MSG_GETCHAIN, |found, chain| {
        chain.text(CHAIN_TABLE).filter(|name| found == family && name == table)?;
        let hook = chain.nested(CHAIN_HOOK).u32_be(HOOK_HOOKNUM).and_then(|hook| HOOKS.get(hook as usize));
        Some(Chain { name: chain.text(CHAIN_NAME)?, base: chain.text(CHAIN_TYPE).zip(hook.copied()) })
    })
}

fn dump<T: Send>(
    scene: &Scene,
    request: i32,
    read: impl Fn(&'static str, Attributes) -> Option<T> + Sync,
) -> Option<Vec<T>> {
    let look = || {
        let (socket, mut all) = (Socket::open(SockProtocol::NetlinkNetFilter).ok()?, Vec::new());
        let dumped = socket.dump((libc::NFNL_SUBSYS_NFTABLES << 8 | request) as u16, &HEADER, |message| {
            let family = message.payload.first().and_then(|&number| family(number));
            all.extend(family.and_then(|family| read(family, message.attributes(HEADER.len()))));
        });
        dumped.ok().map(|()| all)
    };
    in_network(scene, look).ok()?
}

fn family(number: u8) -> Option<&'static str> {
    Some(match i32::from(number) {
        libc::NFPROTO_INET => "inet",
        libc::NFPROTO_IPV4 => "ip",
        libc::NFPROTO_ARP => "arp",
        libc::NFPROTO_NETDEV => "netdev",
        libc::NFPROTO_BRIDGE => "bridge",
        libc::NFPROTO_IPV6 => "ip6",
        _ => return None,
    })
}
