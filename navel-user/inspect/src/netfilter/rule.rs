//! A rule as the options that would write it, whether it was typed or read from the kernel.

use std::borrow::Cow;
use std::net::IpAddr;

use ipnet::IpNet;

use super::extensions::is_target;

const PROTOCOLS: [(u16, &str); 12] = [
    (1, "icmp"),
    (2, "igmp"),
    (6, "tcp"),
    (17, "udp"),
    (33, "dccp"),
    (47, "gre"),
    (50, "esp"),
    (51, "ah"),
    (58, "icmpv6"),
    (132, "sctp"),
    (135, "mh"),
    (136, "udplite"),
];

/// How many rules the lists of addresses in one command are taken for.
const MAX_COMBINATIONS: usize = 10_000;

/// Stands for options that Navel doesn't decode.
const UNREAD: &str = "…";

/// One option with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// The short name of an option of iptables itself, or else the long one: `-p`, `--dport`.
    pub name: Cow<'static, str>,
    pub value: String,
    pub negated: bool,
}

impl Term {
    /// Gives each protocol, network and match that has several spellings the same one.
    pub fn new(name: impl Into<Cow<'static, str>>, value: impl Into<String>, negated: bool) -> Self {
        let (name, value) = (name.into(), value.into());
        let value = match &*name {
            "-p" => protocol_name(&value),
            "-s" | "-d" => network(&value).map_or(value, |network| network.trunc().to_string()),
            "-m" if matches!(value.as_str(), "icmpv6" | "ipv6-icmp") => "icmp6".into(),
            _ => value,
        };
        Self { name, value, negated }
    }

    pub fn unread() -> Self {
        Self::new(UNREAD, "", false)
    }

    /// A jump through a verdict map of nft, which may lead anywhere.
    pub fn unread_target() -> Self {
        Self::new("-j", UNREAD, false)
    }

    /// The order in a list of states or ports makes no difference.
    fn means(&self, other: &Self) -> bool {
        let within = |a: &str, b: &str| a.split(',').all(|item| b.split(',').any(|found| found == item));
        (&self.name, self.negated) == (&other.name, other.negated)
            && within(&self.value, &other.value)
            && within(&other.value, &self.value)
    }
}

pub fn network(text: &str) -> Option<IpNet> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()
}

pub fn protocol_names() -> impl Iterator<Item = &'static str> {
    PROTOCOLS.iter().map(|(_, name)| *name)
}

fn protocol_name(typed: &str) -> String {
    let typed = typed.to_lowercase();
    match typed.as_str() {
        "0" | "ip" => "all",
        "ipv6-icmp" => "icmpv6",
        "ipv6-mh" | "mobility-header" => "mh",
        _ => {
            PROTOCOLS.iter().find(|(number, _)| typed.parse() == Ok(*number)).map_or(&*typed, |known| known.1)
        }
    }
    .into()
}

#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub terms: Vec<Term>,
    /// The [`line`](super::command::Command::line) of the command that adds it. `None` if the kernel has it.
    pub added_by: Option<usize>,
}

impl Rule {
    pub fn term(&self, name: &str) -> Option<&Term> {
        self.terms.iter().find(|term| term.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.term(name).map(|term| term.value.as_str())
    }

    /// The verdict, target or chain that it jumps or goes to.
    pub fn target(&self) -> Option<&str> {
        self.value("-j").or_else(|| self.value("-g"))
    }

    /// Its matches and then its target, which is the order in which the kernel checks them.
    pub fn extensions(&self) -> impl Iterator<Item = &str> {
        let matches = self.terms.iter().filter(|term| term.name == "-m").map(|term| term.value.as_str());
        matches.chain(self.value("-j").filter(|target| is_target(target)))
    }

    /// The one protocol that it selects.
    pub fn protocol(&self) -> Option<&str> {
        self.term("-p").filter(|term| !term.negated && term.value != "all").map(|term| term.value.as_str())
    }

    /// The rules that it stands for, where `-s` or `-d` has a list of addresses.
    pub fn for_each_address(&self) -> impl Iterator<Item = Self> {
        let list = |option| self.value(option).unwrap_or_default().split(',');
        let pairs =
            list("-s").flat_map(move |source| list("-d").map(move |destination| (source, destination)));
        pairs.take(MAX_COMBINATIONS).map(|(source, destination)| {
            let single = |term: &Term| match &*term.name {
                "-s" => Term::new("-s", source, term.negated),
                "-d" => Term::new("-d", destination, term.negated),
                _ => term.clone(),
            };
            Self { terms: self.terms.iter().map(single).collect(), ..*self }
        })
    }

    /// Whether it has every condition of `other`, and the same target.
    pub fn covers(&self, other: &Self) -> bool {
        self.target() == other.target() && self.shared(other) == other.telling().count()
    }

    /// From 0 for nothing in common to 1 for no difference that Navel can see.
    pub fn likeness(&self, other: &Self) -> f64 {
        2.0 * self.shared(other) as f64 / (self.telling().count() + other.telling().count()).max(1) as f64
    }

    fn shared(&self, other: &Self) -> usize {
        other.telling().filter(|theirs| self.terms.iter().any(|ours| ours.means(theirs))).count()
    }

    /// A match is told by its options, and `-m tcp` may be left unsaid.
    fn telling(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.name != "-m" && term.name != UNREAD)
    }

    /// Whether it can apply to the packets of an SSH session.
    pub fn may_match_ssh(&self) -> bool {
        let holds_ssh = |ports: &str| {
            ports.split(',').any(|ports| match ports.split_once(':') {
                Some((low, high)) => {
                    (low.parse().unwrap_or(0)..=high.parse().unwrap_or(u16::MAX)).contains(&22)
                }
                None => ports == "22" || ports == "ssh",
            })
        };
        let service = self.term("--dport").or_else(|| self.term("--dports"));
        self.protocol().is_none_or(|protocol| protocol == "tcp")
            && service.is_none_or(|ports| holds_ssh(&ports.value) != ports.negated)
    }

    /// The rule as `iptables -S` would show it in `chain`.
    pub fn describe(&self, chain: &str) -> String {
        let mut text = format!("-A {chain}");
        for Term { name, value, negated } in &self.terms {
            text += &format!("{} {name}", if *negated { " !" } else { "" });
            if value.contains(' ') {
                text += &format!(" {value:?}");
            } else if !value.is_empty() {
                text += &format!(" {value}");
            }
        }
        text
    }
}
