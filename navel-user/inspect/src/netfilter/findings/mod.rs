//! The one reason why an attempt failed. Each finding is looked for only after a message that it leads to.

mod access;
mod chains;
mod names;
mod needs;
mod options;
mod placement;
mod unseen;
mod values;

use navel_scene::Fact;

use super::attempt::Attempt;
use super::complaint::Kind;

pub fn reason(attempt: &Attempt) -> Option<Fact> {
    if let Some(fact) = values::carriage_return(attempt) {
        return Some(fact);
    }
    match attempt.complaint.kind {
        Kind::LockBusy => Some(access::lock(attempt)),
        Kind::Denied | Kind::LockDenied | Kind::Unreachable => access::privilege(attempt),
        Kind::TableUnread => access::privilege(attempt).or_else(|| names::table(attempt)),
        Kind::NoTable => names::table(attempt),
        Kind::NoMatch => needs::kernel_support(attempt).or_else(|| needs::library(attempt)),
        Kind::NoTarget => needs::kernel_support(attempt).or_else(|| names::target(attempt)),
        Kind::Incompatible => names::chain(attempt).or_else(|| chains::foreign_rules(attempt)),
        Kind::NeedsProtocol => {
            needs::protocol(attempt, &attempt.command).or_else(|| options::late_protocol(attempt))
        }
        Kind::NoSet => Some(needs::set(attempt)),
        Kind::UnknownOption => options::unknown(attempt),
        Kind::StrayWord => options::stray(attempt),
        Kind::Address | Kind::Mask => Some(values::address(attempt)),
        Kind::Port => Some(values::port(attempt)),
        Kind::UnknownProtocol => Some(values::protocol(attempt)),
        Kind::LongName => Some(values::long_name(attempt)),
        Kind::BadPolicy => values::policy(attempt),
        Kind::NoCommit => Some(values::no_commit(attempt)),
        Kind::Direction => placement::direction(attempt),
        Kind::DropInNat => Some(placement::drop_in_nat(attempt)),
        // In the order in which iptables, and then the kernel, would come upon them.
        Kind::Refused(_) | Kind::Unstated => [
            values::outside_table,
            names::chain,
            chains::name_taken,
            chains::wrong_kind,
            chains::in_use,
            chains::too_short,
            placement::cycle,
            needs::kernel_support,
            chains::no_equal_rule,
            placement::limits,
            needs::object,
            unseen::from_message,
        ]
        .iter()
        .find_map(|finding| finding(attempt)),
    }
}

/// `a`, `a or b`, `a, b or c`, with `last` for the word `or`.
fn series(items: &[impl AsRef<str>], last: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((end, rest @ [_, ..])) => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

fn count_of_rules(count: usize) -> String {
    match count {
        0 => "no rules".into(),
        1 => "1 rule".into(),
        _ => format!("{count} rules"),
    }
}
