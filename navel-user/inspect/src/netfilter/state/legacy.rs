//! The tables of the legacy backend, which the kernel hands over whole through `getsockopt`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{Rules, decode};
use crate::netfilter::rule::{Rule, Term};
use crate::netfilter::table::{Chain, HOOKS, Table};
use crate::netfilter::tool::Family;
use crate::netlink::text;

const SO_GET_INFO: i32 = 64;
const SO_GET_ENTRIES: i32 = 65;

/// `struct ipt_getinfo`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Info {
    name: [u8; 32],
    valid_hooks: u32,
    hook_entry: [u32; 5],
    underflow: [u32; 5],
    entries: u32,
    size: u32,
}

/// `struct ipt_get_entries`, which the entries follow.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct EntriesRequest {
    name: [u8; 32],
    size: u32,
    padding: u32,
}

/// `struct ipt_entry` or `struct ip6t_entry`. Its matches and its target follow.
#[derive(FromBytes)]
#[repr(C)]
struct Entry<const ADDRESS: usize, const FLAGS: usize> {
    addresses: [[u8; ADDRESS]; 2],
    masks: [[u8; ADDRESS]; 2],
    interfaces: [[u8; 16]; 2],
    interface_masks: [[u8; 16]; 2],
    protocol: u16,
    /// The flags and the negations; IPv6 has a byte before them.
    flags: [u8; FLAGS],
    cache: u32,
    target_offset: u16,
    next_offset: u16,
    come_from: u32,
    counters: [u64; 2],
}

/// How `struct xt_entry_match` and `struct xt_entry_target` begin.
#[derive(FromBytes)]
#[repr(C)]
struct Extension {
    size: u16,
    name: [u8; 29],
    revision: u8,
}

/// The lines of `/proc/net/ip_tables_<what>`, of which there are none until the module is loaded.
pub fn list(family: Family, what: &str) -> Option<Vec<String>> {
    const FOLDER: &str = "/proc/thread-self/net";
    match std::fs::read_to_string(format!("{FOLDER}/{}_tables_{what}", family.prefix())) {
        Ok(lines) => Some(lines.lines().map(String::from).collect()),
        Err(error) if error.kind() == ErrorKind::NotFound => std::fs::exists(FOLDER).ok()?.then(Vec::new),
        Err(_) => None,
    }
}

pub fn read(family: Family, name: &str, wanted: Rules) -> Option<Table> {
    // Asking for a table that isn't listed would make it, and hook it into the path of every packet.
    if !list(family, "names")?.iter().any(|listed| listed == name) {
        return Some(Table::unused(name));
    }
    let (domain, level) = match family {
        Family::V4 => (AddressFamily::Inet, libc::IPPROTO_IP),
        Family::V6 => (AddressFamily::Inet6, libc::IPPROTO_IPV6),
    };
    let socket = socket(domain, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None).ok()?;
    let mut info = Info::new_zeroed();
    info.name.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    get_option(&socket, level, SO_GET_INFO, info.as_mut_bytes()).ok()?;

    let request = EntriesRequest { name: info.name, size: info.size, padding: 0 };
    let mut replies = [info.as_bytes(), request.as_bytes()].concat();
    replies.resize(replies.len() + info.size as usize, 0);
    get_option(&socket, level, SO_GET_ENTRIES, &mut replies[size_of::<Info>()..]).ok()?;
    decode(family, &replies, wanted)
}

/// The table in the kernel's two replies, which lie end to end.
pub fn decode(family: Family, replies: &[u8], wanted: Rules) -> Option<Table> {
    let (info, rest) = Info::read_from_prefix(replies).ok()?;
    let entries = rest.get(size_of::<EntriesRequest>()..)?;
    match family {
        Family::V4 => parse::<4, 2>(&info, entries, wanted),
        Family::V6 => parse::<16, 3>(&info, entries, wanted),
    }
}

fn get_option(socket: &OwnedFd, level: i32, option: i32, buffer: &mut [u8]) -> Result<i32, Errno> {
    let mut length = buffer.len() as libc::socklen_t;
    // SAFETY: the kernel touches at most `length` bytes, which `buffer` has.
    Errno::result(unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, option, buffer.as_mut_ptr().cast(), &mut length)
    })
}

/// The chains lie end to end. A user chain starts with an `ERROR` entry that holds its
/// name, and every chain ends with an entry for its policy or its return.
fn parse<const ADDRESS: usize, const FLAGS: usize>(info: &Info, all: &[u8], wanted: Rules) -> Option<Table> {
    let mut entries = Vec::new();
    let mut starts: HashMap<usize, (String, Option<&'static str>)> = (0..HOOKS.len())
        .filter(|hook| info.valid_hooks >> hook & 1 == 1)
        .map(|hook| (info.hook_entry[hook] as usize, (HOOKS[hook].into(), Some(HOOKS[hook]))))
        .collect();
    let mut offset = 0;
    while offset < all.len() {
        let (entry, _) = Entry::<ADDRESS, FLAGS>::read_from_prefix(&all[offset..]).ok()?;
        let bytes = all[offset..].get(..entry.next_offset.into())?;
        let (matches, target) = bytes.split_at_checked(entry.target_offset.into())?;
        let matches = matches.get(size_of_val(&entry)..)?;
        let (target, data) = extensions(target).next()?;
        if target.name.starts_with(b"ERROR\0") {
            starts.insert(offset + bytes.len(), (text(data), None));
        }
        entries.push((offset, entry, matches, target, data));
        offset += bytes.len();
    }

    let mut table = Table::default();
    let is_head = |target: &Extension| target.name.starts_with(b"ERROR\0");
    for entries in entries.chunk_by(|_, next| !starts.contains_key(&next.0) && !is_head(&next.3)) {
        let Some((name, hook)) = starts.get(&entries[0].0) else { continue };
        let is_wanted = wanted == Rules::All || wanted == Rules::Of(name);
        let rules = entries[..entries.len() - 1].iter().filter(|_| is_wanted);
        let rules = rules.map(|(_, entry, matches, target, data)| {
            let mut terms = entry.terms();
            for (extension, data) in extensions(matches) {
                terms.extend(decode::matching(&text(&extension.name), extension.revision, data));
            }
            terms.extend(match text(&target.name).as_str() {
                "" => {
                    verdict(data, &starts).map(|to| Term::new(entry.jump(), to, false)).into_iter().collect()
                }
                name => decode::target(name, data),
            });
            Rule { terms, added_by: None }
        });
        table.chains.insert(name.clone(), Chain { hook: *hook, rules: rules.collect() });
    }
    Some(table)
}

fn extensions(mut bytes: &[u8]) -> impl Iterator<Item = (Extension, &[u8])> {
    std::iter::from_fn(move || {
        let (extension, _) = Extension::read_from_prefix(bytes).ok()?;
        let data = bytes.split_off(..usize::from(extension.size))?.get(size_of::<Extension>()..)?;
        Some((extension, data))
    })
}

/// A verdict is negative, and a jump is the offset of a chain. A rule with no target jumps to the next.
fn verdict<'a>(data: &[u8], starts: &'a HashMap<usize, (String, Option<&str>)>) -> Option<&'a str> {
    Some(match i32::read_from_prefix(data).ok()?.0 {
        -1 => "DROP",
        -2 => "ACCEPT",
        -4 => "QUEUE",
        -5 => "RETURN",
        offset => &starts.get(&usize::try_from(offset).ok()?)?.0,
    })
}

impl<const ADDRESS: usize, const FLAGS: usize> Entry<ADDRESS, FLAGS> {
    fn jump(&self) -> &'static str {
        let goto = if ADDRESS == 4 { 0x02 } else { 0x04 };
        if self.flags[FLAGS - 2] & goto == 0 { "-j" } else { "-g" }
    }

    fn terms(&self) -> Vec<Term> {
        let negated = |bit: u8| self.flags[FLAGS - 1] & bit != 0;
        let mut terms = Vec::new();
        for (at, option, bit) in [(0, "-s", 0x08), (1, "-d", 0x10)] {
            if self.masks[at] != [0; ADDRESS] {
                let network = decode::network(&self.addresses[at], &self.masks[at]);
                terms.extend(network.map(|network| Term::new(option, network, negated(bit))));
            }
        }
        for (at, option, bit) in [(0, "-i", 0x01), (1, "-o", 0x02)] {
            if self.interfaces[at][0] != 0 {
                terms.push(Term::new(option, text(&self.interfaces[at]), negated(bit)));
            }
        }
        if self.protocol != 0 {
            terms.push(Term::new("-p", self.protocol.to_string(), negated(0x40)));
        }
        terms
    }
}
