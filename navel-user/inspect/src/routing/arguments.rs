//! Failures that show only in what `ip` or `tc` said: most never reach the kernel.

use std::sync::LazyLock;

use navel_scene::{Fact, Scene};
use regex::Regex;

use super::command::Command;
use super::kinds::{self, Kinds};
use super::state::Network;
use super::{links, listed, units};
use crate::{place, spelling};

/// Explains a complaint, given the word that its pattern captured.
type Reader = fn(&Scene, &Command, &str) -> Option<Fact>;

const COMPLAINTS: &[(&str, Reader)] = &[
    (r#"(?i)illegal (?:value for )?"([^"]+)""#, |_, command, parameter| {
        units::unreadable(command, parameter)
    }),
    (r#"argument "(.*)" is wrong"#, |_, command, value| units::unreadable(command, value)),
    (r#"Illegal (rate) |Invalid (rate) specified"#, |_, command, parameter| {
        units::unreadable(command, parameter)
    }),
    (r#"(?:What is|unknown parameter) "(.*)""#, |_, command, word| units::detached(command, word)),
    (r#"Unknown qdisc "(.*)", hence"#, |_, command, word| unknown_kind(command, word, &kinds::QDISCS)),
    (r#"Unknown filter "(.*)", hence"#, |_, command, word| unknown_kind(command, word, &kinds::CLASSIFIERS)),
    (r#"Garbage instead of arguments "(\S*)"#, |_, command, _| unknown_link_type(command)),
    (r#"add tunnel "(\w+)0" failed: No such device"#, tunnel_driver_absent),
    (r#"(TUNSETIFF)\): (?:Device or resource busy|Invalid argument)"#, tap_name_taken),
    (
        r#"Cannot open network namespace "(.*)": No such file|"(.*[^0-9].*)" is wrong: Invalid "netns" value"#,
        namespace_missing,
    ),
    (r#"Cannot remove namespace file ".*/(.*)": No such file"#, namespace_missing),
    (r#"Cannot create namespace file ".*/(.*)": File exists"#, namespace_present),
    (r#"(?:prefix|address) is expected rather than "(.*)""#, unreadable_address),
    (
        r#""(.*)" is wrong: (?:invalid table ID|"table" value is invalid|table id value is invalid)"#,
        unknown_table,
    ),
    (r#""(.*)" is wrong: "\w+" not a valid ifname"#, |_, _, name| Some(links::invalid_name(name))),
    (r#"(ipv[46]): FIB table does not exist"#, |_, _, _| Some(Fact::new("table.empty", ""))),
    (
        r#"(?:or|What is|unknown parameter|Object|Command|Unknown qdisc|Unknown filter) "([^"]*)"(?: is a garbage|\?|\n| is unknown|, hence)"#,
        stray_word,
    ),
];

pub fn inspect(scene: &Scene, command: &Command) -> Option<Fact> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        COMPLAINTS.iter().map(|(pattern, _)| Regex::new(pattern).expect("the pattern is valid")).collect()
    });
    // Each of these complaints is in iproute2's own words.
    if !command.is_iproute2() || command.complaint.starts_with("RTNETLINK answers") {
        return None;
    }
    PATTERNS.iter().zip(COMPLAINTS).find_map(|(pattern, (_, read))| {
        let (_, [word]) = pattern.captures(&command.complaint)?.extract();
        read(scene, command, word)
    })
}

/// tc takes any word that it doesn't know for the kind, a misspelt keyword too.
fn unknown_kind(command: &Command, word: &str, kinds: &Kinds) -> Option<Fact> {
    let creates = command.verb_is("add") || command.verb_is("replace");
    let is_keyword = units::is_keyword(word);
    let after = || command.arguments().iter().skip_while(|other| *other != word);
    let kind_follows =
        after().zip(after().skip(1)).any(|(before, next)| kinds.has(next) && before != "match");
    let could_be_kind = (word.starts_with(char::is_alphabetic)
        || after().nth(1).is_some_and(|next| next == "match"))
        && !kind_follows
        && spelling::nearest(word, units::keywords()).is_none();
    let slip = kinds.nearest(word).is_some() && !after().nth(1).is_some_and(|next| kinds.has(next));
    let unknown = !is_keyword && !kinds.has(word) && (slip || could_be_kind);
    (creates && (unknown || kinds::RETIRED.contains(&word))).then(|| kinds.unknown(word, command))
}

fn unknown_link_type(command: &Command) -> Option<Fact> {
    let kind = command.value_of("type").filter(|kind| command.verb_is("add") && !kinds::LINKS.has(kind))?;
    // An empty variable after `type` leaves a keyword there.
    (!["name", "peer", "id", "mode"].contains(&kind)).then(|| kinds::LINKS.unknown(kind, command))
}

fn tunnel_driver_absent(scene: &Scene, command: &Command, base: &str) -> Option<Fact> {
    // Each tunnel driver makes a device of its own, such as gre0, and is asked through it.
    let absent = Network::of(scene)?.link_named(&format!("{base}0")).is_none();
    let kind = match base {
        "tunl" => "ipip",
        "ip_vti" => "vti",
        "ip6_vti" => "vti6",
        kind => kind,
    };
    absent.then(|| kinds::LINKS.unknown(kind, command))
}

fn tap_name_taken(scene: &Scene, command: &Command, _: &str) -> Option<Fact> {
    let network = Network::of(scene).filter(|_| command.verb_is("add"))?;
    command.arguments().iter().find_map(|word| links::name_taken(&network, word))
}

fn namespace_missing(_: &Scene, command: &Command, name: &str) -> Option<Fact> {
    let names = place::names();
    let text = format!("No network namespace is called {name}. Those that are named: {}.", listed(&names));
    let similar = spelling::nearest(name, names.iter().map(String::as_str));
    let fact = Fact::new("namespace.missing", text).with("namespace", name).with("similar", similar);
    Some(fact.with("deleting", command.object_is("netns") && command.verb_is("delete")))
}

fn namespace_present(_: &Scene, _: &Command, name: &str) -> Option<Fact> {
    Some(
        Fact::new("namespace.present", format!("{} exists.", place::path_of(name).display()))
            .with("namespace", name),
    )
}

fn unreadable_address(scene: &Scene, command: &Command, word: &str) -> Option<Fact> {
    let (address, length) =
        word.split_once('/').map_or((word, None), |(address, length)| (address, Some(length)));
    let text = match address.parse::<std::net::IpAddr>() {
        Ok(_) if length.is_some() && command.value_of("via") == Some(word) => {
            format!("The gateway {word} has a prefix length.")
        }
        Ok(address) if length.is_none() || word.parse::<ipnet::IpNet>().is_ok() => {
            let (is, expected) = if address.is_ipv6() { (6, 4) } else { (4, 6) };
            format!("{word} is IPv{is}, but the rest of the command is IPv{expected}.")
        }
        Ok(_) => format!("In {word}, what follows the slash is no prefix length for that address."),
        Err(_) if word.contains(char::is_numeric) || word.contains('.') || word.is_empty() => {
            format!("\"{word}\" is not an IPv4 or IPv6 address.")
        }
        Err(_) => return stray_word(scene, command, word),
    };
    Some(Fact::new("argument.not-an-address", text).with("word", word))
}

fn unknown_table(_: &Scene, _: &Command, name: &str) -> Option<Fact> {
    let text = format!("{name} is neither a number nor a name in iproute2's rt_tables.");
    Some(Fact::new("table.name-unknown", text).with("table", name))
}

fn stray_word(_: &Scene, command: &Command, word: &str) -> Option<Fact> {
    let text = format!("{} does not expect \"{word}\" at that place.", command.tool);
    // What people bring along from `route` and `ifconfig`.
    let corrected = matches!(word, "gw" | "gateway").then(|| command.replacing(word, "via")).flatten();
    Some(Fact::new("argument.unexpected", text).with("word", word).with("corrected", corrected))
}
