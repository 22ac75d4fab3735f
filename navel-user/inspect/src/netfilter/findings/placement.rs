//! The rule is sound, but not where it would be: in that table, reached from that hook, or closing a cycle.

use navel_scene::{Fact, KernelEvent};
use nix::errno::Errno;

use super::{needs, series};
use crate::netfilter::attempt::Attempt;
use crate::netfilter::command::{Action, Command};
use crate::netfilter::complaint::Kind;
use crate::netfilter::extensions::{self, has_interfaces, title};
use crate::netfilter::rule::Rule;
use crate::netfilter::state::Rules;
use crate::netfilter::table::{HOOKS, Place, Table, built_in_chains};
use crate::netfilter::tool::Backend;

/// The table as the kernel was asked to take it, if it refused with one of `errnos`.
fn refused_table(attempt: &Attempt, errnos: &[Errno], rules: Rules) -> Option<Table> {
    let command = &attempt.command;
    let is_commit = attempt.input.is_some() && command.action == Action::None;
    let fits = errnos.iter().any(|&errno| attempt.complaint.allows(errno));
    // The faults of a new rule in a built-in chain don't depend on what else is there.
    let assumed = || (rules == Rules::None).then(|| Table::unused(attempt.table_name()));
    let is_change = is_commit || command.action.adds_rule();
    let mut table = (fits && is_change).then(|| attempt.table(rules).or_else(assumed))??;
    table.apply(command);
    Some(table)
}

fn route(way: &[Place], end: &str) -> String {
    way.iter().map(|place| place.chain).chain([end]).collect::<Vec<_>>().join(" → ")
}

pub fn cycle(attempt: &Attempt) -> Option<Fact> {
    let table = refused_table(attempt, &[Errno::ELOOP, Errno::EMLINK], Rules::All)?;
    let Some(way) = table.way_into_cycle() else {
        let text = "There is no cycle, but the jumps would nest deeper than the 16 levels that nft allows.";
        let is_too_deep =
            attempt.tool.backend == Backend::Nft && attempt.complaint.kind == Kind::Refused(Errno::EMLINK);
        return (is_too_deep && table.shows_all_jumps())
            .then(|| Fact::new("netfilter.nesting-too-deep", text));
    };
    let start = way.last()?.rule.target()?;
    let (lead, cycle) = way.split_at(way.iter().position(|place| place.chain == start)?);
    let line = way.iter().filter_map(|place| place.rule.added_by).max()?;
    let mut text = format!("Packets from {} would go round {}.", lead.first()?.chain, route(cycle, start));
    if let Some(back) = cycle.iter().rfind(|place| place.rule.added_by != Some(line)) {
        text += &format!(" One of those jumps is {}.", back.describe());
    }
    Some(Fact::new("netfilter.cycle", text).with("cycle", route(cycle, start)).with("line", line))
}

/// An extension is in a table, on a hook or with a protocol for which the kernel doesn't take it.
pub fn limits(attempt: &Attempt) -> Option<Fact> {
    let table = |rules| refused_table(attempt, &[Errno::EINVAL, Errno::EOPNOTSUPP], rules);
    // Most such faults show in the new rules alone.
    beyond_limits(attempt, &table(Rules::None)?)
        .or_else(|| beyond_limits(attempt, &table(Rules::All)?))
        .or_else(|| from_kernel_log(attempt))
}

fn beyond_limits(attempt: &Attempt, table: &Table) -> Option<Fact> {
    let added = || table.rules().filter(|place| place.rule.added_by.is_some());
    let in_rule = |place: Place| {
        let (rule, line) = (place.rule, place.rule.added_by?);
        extensions::used_by(rule).find_map(|extension| {
            wrong_table(attempt, rule, extension).or_else(|| {
                let protocols = extensions::protocols(extension, rule, attempt.tool.family)?;
                let lacks = rule.protocol().is_none_or(|selected| !protocols.contains(&selected));
                lacks.then(|| needs::protocol_for(attempt, &attempt.command_on(line), extension))?
            })
        })
    };
    added()
        .find_map(in_rule)
        .or_else(|| wrong_hook(attempt, table))
        .or_else(|| added().find_map(|place| lacks_syn(attempt, place.rule)))
}

fn wrong_table(attempt: &Attempt, rule: &Rule, extension: &str) -> Option<Fact> {
    let (selected, line) = (attempt.table_name(), rule.added_by?);
    let tables = extensions::tables(extension, rule, attempt.tool.backend)
        .filter(|tables| !tables.contains(&selected))?;
    let text = format!(
        "The rule is for {selected}, and {} works only in {}.",
        title(extension),
        series(tables, "or")
    );
    let fact = Fact::new("netfilter.table-forbids-extension", text);
    let fact = fact.with("extension", extension).with("allowed", tables[0]).with("line", line);
    Some(attempt.suggest(fact, moved(attempt, &attempt.command_on(line), tables, &HOOKS)))
}

fn wrong_hook(attempt: &Attempt, table: &Table) -> Option<Fact> {
    table.entries().find_map(|(entry, hook)| {
        let reach = table.reach(entry);
        reach.chains.iter().flat_map(|chain| table.rules_of(chain)).find_map(|place| {
            let sees_options = place.chain == entry || attempt.tool.backend == Backend::Legacy;
            let (extension, hooks) = place.rule.extensions().find_map(|extension| {
                let by_option =
                    || extensions::hooks_by_option(extension, place.rule).filter(|_| sees_options);
                let hooks = extensions::hooks(extension).or_else(by_option)?;
                (!hooks.contains(&hook)).then_some((extension, hooks))
            })?;
            let way = reach.way_to(place.chain);
            let line = way.iter().chain([&place]).filter_map(|place| place.rule.added_by).max()?;
            let here: Vec<&str> =
                table.entries().map(|(_, hook)| hook).filter(|hook| hooks.contains(hook)).collect();
            let allowed = series(if here.is_empty() { hooks } else { &here }, "or");
            let text = match (&way[..], place.rule.added_by == Some(line)) {
                ([], _) => format!("The rule is for {hook}"),
                (_, true) => format!("Packets would reach the rule by {}", route(&way, place.chain)),
                _ => format!("Packets would reach {} by {}", place.describe(), route(&way, place.chain)),
            };
            let text = format!("{text}, and {} works only from {allowed}.", title(extension));
            let fact = Fact::new("netfilter.hook-forbids-extension", text);
            let fact = fact
                .with("extension", extension)
                .with("hook", hook)
                .with("allowed", allowed)
                .with("line", line);
            Some(
                attempt
                    .suggest(fact, moved(attempt, &attempt.command_on(line), &[attempt.table_name()], hooks)),
            )
        })
    })
}

/// The legacy backend takes TCPMSS only where it can see that the rule matches SYN packets alone.
fn lacks_syn(attempt: &Attempt, rule: &Rule) -> Option<Fact> {
    if attempt.tool.backend != Backend::Legacy || rule.target() != Some("TCPMSS") {
        return None;
    }
    let narrowed = needs::limited_to_syn(&attempt.command_on(rule.added_by?))?;
    let fact =
        Fact::new("netfilter.needs-syn", "The rule matches every TCP packet, and not only those with SYN.");

    Some(attempt.suggest(fact.with("line", narrowed.line), [narrowed]))
}

/// For extensions that Navel doesn't know, the kernel may have said it.
fn from_kernel_log(attempt: &Attempt) -> Option<Fact> {
    attempt.scene.kernel.iter().find_map(|event| {
        let KernelEvent::Log { text, .. } = event else { return None };
        let (before, said) = text.split_once(" target: ").or_else(|| text.split_once(" match: "))?;
        let name = match said {
            _ if said.starts_with("only valid in ") => "netfilter.table-forbids-extension",
            _ if said.starts_with("used from hooks ") => "netfilter.hook-forbids-extension",
            _ if said.starts_with("only valid for protocol ") => "netfilter.needs-protocol",
            _ => return None,
        };
        let extension = before.rsplit(' ').next()?;
        Some(
            Fact::new(name, format!("The kernel says of {extension}: {}.", said.trim_end()))
                .with("extension", extension),
        )
    })
}

/// The rule asks about an interface that packets in its chain don't have.
pub fn direction(attempt: &Attempt) -> Option<Fact> {
    let (command, chain) = (&attempt.command, attempt.command.chain.as_deref()?);
    let (wrong, right, when) = match chain {
        "PREROUTING" | "INPUT" => ("-o", "-i", "outgoing"),
        _ => ("-i", "-o", "incoming"),
    };
    let given = command.option(wrong)?;
    let fact =
        Fact::new("netfilter.no-such-direction", format!("A packet in {chain} has no {when} interface."));
    let fact = fact.with("chain", chain).with("option", wrong).with("meant", right);
    Some(match command.option(right) {
        None => attempt.suggest(fact, [command.with_option(given, right, given.values.first()?)]),
        Some(_) => attempt.suggest(fact, moved(attempt, command, &[attempt.table_name()], &["FORWARD"])),
    })
}

pub fn drop_in_nat(attempt: &Attempt) -> Fact {
    let fact = Fact::new("netfilter.drop-in-nat", "The command would drop packets in table nat.");
    let command = &attempt.command;
    let same_hook = command.chain.as_deref().filter(|_| command.action.adds_rule());
    attempt.suggest(fact, same_hook.and_then(|hook| moved(attempt, command, &["filter", "mangle"], &[hook])))
}

/// Whether the extensions and interfaces of `rule` suit `chain` of `table`.
pub fn suits(attempt: &Attempt, rule: &Rule, table: &str, chain: &str) -> bool {
    let suits_table = |extension| {
        extensions::tables(extension, rule, attempt.tool.backend).is_none_or(|tables| tables.contains(&table))
    };
    let suits_hook = |extension| {
        let hooks = extensions::hooks(extension).or_else(|| extensions::hooks_by_option(extension, rule));
        hooks.is_none_or(|hooks| hooks.contains(&chain))
    };
    rule.extensions().all(suits_table)
        && (table, rule.target()) != ("nat", Some("DROP"))
        && (!HOOKS.contains(&chain) || rule.extensions().all(suits_hook) && has_interfaces(chain, rule))
}

/// `command`, moved from its built-in chain to the nearest of `tables` and `hooks` that suits its rule.
fn moved(attempt: &Attempt, command: &Command, tables: &[&str], hooks: &[&str]) -> Option<Command> {
    // A rule number means nothing in another chain.
    let is_movable = command.action != Action::Replace && command.number().is_none_or(|number| number == 1);
    let old = command.chain.as_deref().filter(|_| is_movable)?;
    let nearest = match old {
        "PREROUTING" => ["PREROUTING", "INPUT", "FORWARD", "POSTROUTING", "OUTPUT"],
        "INPUT" => ["INPUT", "PREROUTING", "FORWARD", "OUTPUT", "POSTROUTING"],
        "FORWARD" => ["FORWARD", "PREROUTING", "POSTROUTING", "OUTPUT", "INPUT"],
        "OUTPUT" => ["OUTPUT", "POSTROUTING", "FORWARD", "PREROUTING", "INPUT"],
        "POSTROUTING" => ["POSTROUTING", "FORWARD", "PREROUTING", "OUTPUT", "INPUT"],
        _ => return None,
    };
    let places = nearest
        .iter()
        .filter(|hook| hooks.contains(hook))
        .flat_map(|hook| tables.iter().map(move |table| (table, hook)));
    let (table, hook) = places
        .filter(|(table, hook)| built_in_chains(table).contains(hook))
        .find(|(table, hook)| suits(attempt, &command.rule, table, hook))?;
    let command = command.with_operand(old, hook);
    Some(if *table == attempt.table_name() { command } else { command.with_table(table) })
}
