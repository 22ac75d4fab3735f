//! A value in the command, or the form of a restore's input, is not one that iptables takes.

use navel_scene::Fact;

use super::names::{case_differs, same_but_for_case};
use crate::netfilter::attempt::Attempt;
use crate::netfilter::complaint::Kind;
use crate::netfilter::rule::{network, protocol_names};
use crate::netfilter::tool::Family;
use crate::spelling::nearest;

pub fn address(attempt: &Attempt) -> Fact {
    let (command, tool, subject) = (&attempt.command, &attempt.tool, &attempt.complaint.subject);
    let is_mask = attempt.complaint.kind == Kind::Mask;
    let holds_subject = |address: &&str| match address.split_once('/') {
        Some((host, mask)) => subject == if is_mask { mask } else { host },
        None => address == subject,
    };
    let mut addresses = command.options.iter().filter(|given| matches!(&*given.name, "-s" | "-d"));
    let found =
        addresses.find_map(|given| Some((given, given.values.first()?.split(',').find(holds_subject)?)));
    let address = found.map_or(subject.as_str(), |(_, address)| address);
    let fact = |name, text| Fact::new(name, text).with("address", address);

    if network(address).is_some_and(|network| network.addr().is_ipv4() != (tool.family == Family::V4)) {
        let (own, other) = (tool.family, tool.family.other());
        let text =
            format!("{address} is an {} address, and this program handles {}.", other.name(), own.name());
        let program = |family: Family| format!("{}tables", family.prefix());
        let launcher: Vec<_> =
            tool.launcher.iter().map(|word| word.replace(&program(own), &program(other))).collect();
        let fact = fact("netfilter.other-family", text).with("holder", program(other));
        return attempt.suggest_with(fact, &launcher, std::slice::from_ref(command));
    }
    let is_range =
        address.split_once('-').is_some_and(|(low, high)| network(low).and(network(high)).is_some());
    if let Some((given, _)) = found.filter(|_| is_range) {
        let option = if given.name == "-s" { "--src-range" } else { "--dst-range" };
        let at = given.words.start;
        let retry = command.with_option(given, option, address).spliced(at..at, &["-m", "iprange"]);
        let text = format!("{address} is a range, which only the iprange match takes.");
        return attempt.suggest(fact("netfilter.bad-address", text), [retry]);
    }
    let is_name = address.contains(char::is_alphabetic)
        && address.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    match (is_mask, is_name) {
        (true, _) => fact(
            "netfilter.bad-address",
            format!("The mask of {address} is not one for {}.", tool.family.name()),
        ),
        (_, true) => fact(
            "netfilter.unresolved-host",
            format!("{address} resolves to no {} address.", tool.family.name()),
        ),
        _ => fact("netfilter.bad-address", format!("{address:?} is not an {} address.", tool.family.name())),
    }
}

pub fn port(attempt: &Attempt) -> Fact {
    let (command, port) = (&attempt.command, &attempt.complaint.subject);
    let given =
        command.options.iter().find(|given| given.values.first().is_some_and(|value| value.contains(port)));
    let is_ports = |separator| {
        port.contains(separator) && port.split([',', '-', ':']).all(|part| part.parse::<u16>().is_ok())
    };
    let (text, retry) = match given.filter(|given| given.name.contains("port")) {
        Some(given) if is_ports(',') && !given.name.ends_with('s') => {
            let at = given.words.start;
            let list = command.with_option(given, &format!("{}s", given.name), &port.replace('-', ":"));
            let list = list.spliced(at..at, &["-m", "multiport"]);
            (format!("{} takes one port or range. A list takes the multiport match.", given.name), Some(list))
        }
        Some(given) if is_ports('-') => {
            let old = &given.values[0];
            let range = command.with_value(|name| name == given.name, old, &old.replace('-', ":"));
            (format!("Here a range is written {}.", port.replace('-', ":")), Some(range))
        }
        _ if port.starts_with('-') => {
            (format!("The port is missing, so {port} was taken for it. Is a variable empty?"), None)
        }
        _ => (format!("{port:?} is neither a number up to 65535 nor a service in /etc/services."), None),
    };
    attempt.suggest(Fact::new("netfilter.bad-port", text).with("port", port), retry)
}

pub fn protocol(attempt: &Attempt) -> Fact {
    let (command, typed) = (&attempt.command, &attempt.complaint.subject);
    let text = format!("{typed:?} is neither a number up to 255 nor a protocol in /etc/protocols.");
    let meant = nearest(typed, protocol_names());
    let fact = Fact::new("netfilter.no-such-protocol", text).with("name", typed).with("meant", meant);
    attempt.suggest(fact, meant.map(|meant| command.with_protocol(meant)))
}

pub fn long_name(attempt: &Attempt) -> Fact {
    let name = &attempt.complaint.subject;
    Fact::new("netfilter.name-too-long", format!("{name} has {} characters.", name.len())).with("chain", name)
}

pub fn policy(attempt: &Attempt) -> Option<Fact> {
    let (command, typed) = (&attempt.command, attempt.command.operand.as_deref()?);
    if let Some(meant) = same_but_for_case(typed, ["ACCEPT", "DROP"]) {
        return Some(
            attempt.suggest(case_differs("policy", typed, meant), [command.with_operand(typed, meant)]),
        );
    }
    let fact = Fact::new("netfilter.bad-policy", format!("The command gives {typed} as the policy."));
    let last_rule = command.sibling(&["-A", command.chain.as_ref()?, "-j", typed]);
    Some(attempt.suggest(fact.with("policy", typed), (typed == "REJECT").then_some(last_rule)))
}

/// The line that a restore stopped at ends as it would on Windows.
pub fn carriage_return(attempt: &Attempt) -> Option<Fact> {
    attempt.input.as_ref().filter(|input| input.line(attempt.command.line).ends_with('\r'))?;
    let fact = Fact::new("netfilter.carriage-return", "The line ends with a carriage return.");
    Some(attempt.suggest_edit(fact, r"s/\r$//"))
}

/// The line that a restore stopped at is under no table's heading.
pub fn outside_table(attempt: &Attempt) -> Option<Fact> {
    let (input, number) = (attempt.input.as_ref()?, attempt.command.line);
    if attempt.complaint.kind != Kind::Unstated
        || input.line(number).is_empty()
        || input.section(number).is_some()
    {
        return None;
    }
    let text = if input.line(number).starts_with("Chain ") {
        "The input is a listing from iptables -L, which can't be loaded."
    } else if (1..number).any(|at| input.line(at) == "COMMIT") {
        "The line comes after a COMMIT, which ends its table."
    } else {
        "No heading such as *filter comes before the line."
    };
    Some(Fact::new("netfilter.outside-table", text))
}

/// A table's section has no `COMMIT` line, or the legacy backend didn't take one with no line feed for that.
pub fn no_commit(attempt: &Attempt) -> Fact {
    let line = attempt.command.line;
    let (text, edit) = match attempt.input.as_ref().map_or("", |input| input.line(line)) {
        "COMMIT" => ("COMMIT has no line feed after it.", format!("{line}c COMMIT")),
        "" => ("The input ends before its last table's COMMIT.", "$a COMMIT".into()),
        _ if attempt.complaint.subject == "COMMIT" => {
            ("COMMIT has blanks beside it.", format!("{line}c COMMIT"))
        }
        _ => ("A table begins before the one above it has its COMMIT.", format!("{line}i COMMIT")),
    };
    attempt.suggest_edit(Fact::new("netfilter.no-commit", text), &edit)
}
