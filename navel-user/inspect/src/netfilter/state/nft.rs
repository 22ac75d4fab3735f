//! The tables of the nft backend, dumped through nfnetlink.

use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::socket::SockProtocol;

use super::{Rules, can_load_modules, decode};
use crate::netfilter::rule::{Rule, Term};
use crate::netfilter::table::{Chain, HOOKS, Table};
use crate::netfilter::tool::Family;
use crate::netlink::{Attributes, Message, Socket, attribute, text};

/// The size of `struct nfgenmsg`.
const HEADER_LEN: usize = 4;

// From linux/netfilter/nf_tables.h, without `NFTA_`.
const CHAIN_TABLE: u16 = 1;
const CHAIN_NAME: u16 = 3;
const CHAIN_HOOK: u16 = 4;
const HOOK_HOOKNUM: u16 = 1;
const RULE_TABLE: u16 = 1;
const RULE_CHAIN: u16 = 2;
const RULE_EXPRESSIONS: u16 = 4;
const EXPR_NAME: u16 = 1;
const EXPR_DATA: u16 = 2;
const META_KEY: u16 = 2;
const PAYLOAD_BASE: u16 = 2;
const PAYLOAD_OFFSET: u16 = 3;
const BITWISE_MASK: u16 = 4;
const CMP_OP: u16 = 2;
const CMP_DATA: u16 = 3;
const RANGE_TO_DATA: u16 = 4;
const LOOKUP_DREG: u16 = 3;
const IMMEDIATE_DATA: u16 = 2;
const DATA_VALUE: u16 = 1;
const DATA_VERDICT: u16 = 2;
const VERDICT_CODE: u16 = 1;
const VERDICT_CHAIN: u16 = 2;
const MATCH_NAME: u16 = 1;
const MATCH_REV: u16 = 2;
const MATCH_INFO: u16 = 3;

/// Whether nf_tables is in the kernel already, if a request could load it. Only the
/// kernel's symbols tell of one that is built in.
static MAY_ASK: LazyLock<Option<bool>> = LazyLock::new(|| {
    let has = |file, name| Some(std::fs::read_to_string(file).ok()?.contains(name));
    Some(!can_load_modules() || has("/proc/modules", "nf_tables ")? || has("/proc/kallsyms", " nf_tables_")?)
});

pub fn read(family: Family, name: &str, wanted: Rules) -> Option<Table> {
    let mut table = Table::unused(name);
    if !(*MAY_ASK)? {
        return Some(table);
    }
    match fill(&mut table, family, name, wanted) {
        // The last two are the answers of a kernel without nfnetlink, and without nf_tables.
        Ok(()) | Err(Errno::EPROTONOSUPPORT | Errno::EINVAL) => Some(table),
        Err(_) => None,
    }
}

fn fill(table: &mut Table, family: Family, name: &str, wanted: Rules) -> Result<(), Errno> {
    let socket = Socket::open(SockProtocol::NetlinkNetFilter)?;
    let kind = |message: i32| (libc::NFNL_SUBSYS_NFTABLES << 8 | message) as u16;
    let protocol = if family == Family::V4 { libc::NFPROTO_IPV4 } else { libc::NFPROTO_IPV6 };
    let header: [u8; HEADER_LEN] = [protocol as u8, 0, 0, 0];

    socket.dump(kind(libc::NFT_MSG_GETCHAIN), &header, |message| {
        let chain = message.attributes(HEADER_LEN);
        if chain.text(CHAIN_TABLE).is_some_and(|found| found == name) {
            let hook = chain.nested(CHAIN_HOOK).u32_be(HOOK_HOOKNUM);
            let hook = hook.and_then(|hook| HOOKS.get(hook as usize).copied());
            table
                .chains
                .insert(chain.text(CHAIN_NAME).unwrap_or_default(), Chain { hook, rules: Vec::new() });
        }
    })?;
    let named = |kind, name| attribute(kind, format!("{name}\0").as_bytes());
    let chain = match wanted {
        Rules::None => return Ok(()),
        Rules::Of(chain) => named(RULE_CHAIN, chain),
        Rules::All => Vec::new(),
    };
    let request = [header.into(), named(RULE_TABLE, name), chain].concat();
    socket.dump(kind(libc::NFT_MSG_GETRULE), &request, |message| {
        let chain = message.attributes(HEADER_LEN).text(RULE_CHAIN);
        if let Some(chain) = chain.and_then(|chain| table.chains.get_mut(&chain)) {
            chain.rules.push(rule(message, family));
        }
    })
}

pub fn rule(message: Message, family: Family) -> Rule {
    Rule { terms: terms(message.attributes(HEADER_LEN).nested(RULE_EXPRESSIONS), family), added_by: None }
}

/// iptables-nft writes a plain condition as a load, perhaps a mask, and a comparison.
fn terms(expressions: Attributes, family: Family) -> Vec<Term> {
    let (mut terms, mut loaded, mut mask) = (Vec::new(), None, None);
    for (_, expression) in expressions.iter() {
        let expression = Attributes(expression);
        let data = expression.nested(EXPR_DATA);
        let value = |kind| data.nested(kind).get(DATA_VALUE).unwrap_or_default();
        let info = || data.get(MATCH_INFO).unwrap_or_default();
        let extension = || data.text(MATCH_NAME).unwrap_or_default();
        match expression.get(EXPR_NAME).unwrap_or_default() {
            b"meta\0" => (loaded, mask) = (meta_option(data), None),
            b"payload\0" => (loaded, mask) = (payload_option(data, family), None),
            b"bitwise\0" => mask = Some(value(BITWISE_MASK)),
            b"cmp\0" | b"range\0" => {
                let negated = data.u32_be(CMP_OP) == Some(libc::NFT_CMP_NEQ as u32);
                let found = loaded.and_then(|option| {
                    comparison(option, [value(CMP_DATA), value(RANGE_TO_DATA)], mask, negated, family)
                });
                terms.extend(found.unwrap_or_else(|| vec![Term::unread()]));
            }
            b"match\0" => {
                let revision = data.u32_be(MATCH_REV).unwrap_or_default() as u8;
                terms.extend(decode::matching(&extension(), revision, info()));
            }
            b"target\0" => terms.extend(decode::target(&extension(), info())),
            b"limit\0" => terms.extend(decode::matching("limit", 0, &[])),
            b"log\0" => terms.extend(decode::target("NFLOG", &[])),
            b"immediate\0" => terms.extend(verdict(data.nested(IMMEDIATE_DATA).nested(DATA_VERDICT))),
            b"lookup\0" if data.u32_be(LOOKUP_DREG) == Some(libc::NFT_REG_VERDICT as u32) => {
                terms.push(Term::unread_target())
            }
            b"counter\0" => {}
            _ => terms.push(Term::unread()),
        }
    }
    // iptables lists these first, and in another order than it has them checked.
    terms.sort_by_key(|term| {
        ["-s", "-d", "-i", "-o", "-p"].iter().position(|name| term.name == *name).unwrap_or(usize::MAX)
    });
    terms
}

fn meta_option(meta: Attributes) -> Option<&'static str> {
    match meta.u32_be(META_KEY)? as i32 {
        libc::NFT_META_IIFNAME => Some("-i"),
        libc::NFT_META_OIFNAME => Some("-o"),
        libc::NFT_META_L4PROTO => Some("-p"),
        _ => None,
    }
}

fn payload_option(payload: Attributes, family: Family) -> Option<&'static str> {
    const NETWORK: i32 = libc::NFT_PAYLOAD_NETWORK_HEADER;
    const TRANSPORT: i32 = libc::NFT_PAYLOAD_TRANSPORT_HEADER;
    match (payload.u32_be(PAYLOAD_BASE)? as i32, family, payload.u32_be(PAYLOAD_OFFSET)?) {
        (NETWORK, Family::V4, 9) => Some("-p"),
        (NETWORK, Family::V4, 12) | (NETWORK, Family::V6, 8) => Some("-s"),
        (NETWORK, Family::V4, 16) | (NETWORK, Family::V6, 24) => Some("-d"),
        (TRANSPORT, _, 0) => Some("--sport"),
        (TRANSPORT, _, 2) => Some("--dport"),
        _ => None,
    }
}

/// `end` is empty unless the comparison is with a range.
fn comparison(
    option: &'static str,
    [value, end]: [&[u8]; 2],
    mask: Option<&[u8]>,
    negated: bool,
    family: Family,
) -> Option<Vec<Term>> {
    let port = |bytes: &[u8]| Some(u16::from_be_bytes(*bytes.first_chunk()?));
    let term = |option, value: String| Term::new(option, value, negated);
    let shown = match option {
        "-p" => value.first()?.to_string(),
        // Without its NUL, a name is compared as a prefix.
        "-i" | "-o" => text(value) + if value.contains(&0) { "" } else { "+" },
        "-s" | "-d" => {
            // Where a prefix is a whole number of bytes, only those are loaded.
            let mut address = value.to_vec();
            address.resize(if family == Family::V4 { 4 } else { 16 }, 0);
            decode::network(&address, mask.unwrap_or(&vec![0xff; value.len()]))?
        }
        "--sport" if value.len() == 4 => {
            let (source, destination) = (port(value)?, port(&value[2..])?);
            return Some(vec![term(option, source.to_string()), term("--dport", destination.to_string())]);
        }
        _ => decode::ports([port(value)?, port(end).or(port(value))?]),
    };
    Some(vec![term(option, shown)])
}

fn verdict(verdict: Attributes) -> Option<Term> {
    let (option, target) = match verdict.u32_be(VERDICT_CODE)? as i32 {
        libc::NF_ACCEPT => ("-j", "ACCEPT".into()),
        libc::NF_DROP => ("-j", "DROP".into()),
        libc::NFT_RETURN => ("-j", "RETURN".into()),
        libc::NFT_JUMP => ("-j", verdict.text(VERDICT_CHAIN)?),
        libc::NFT_GOTO => ("-g", verdict.text(VERDICT_CHAIN)?),
        _ => return None,
    };
    Some(Term::new(option, target, false))
}
