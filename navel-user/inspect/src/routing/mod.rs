//! The routing inspector: why a change to links, addresses, routes, rules or queues failed.
//!
//! It gives one finding at most: the one that agrees with the request, the errno and the
//! machine's state. Whatever else is amiss did not cause this failure.

mod addresses;
mod arguments;
mod classes;
mod command;
mod devices;
mod filters;
mod gateways;
mod kinds;
mod links;
mod neighbours;
mod privilege;
mod qdiscs;
mod refusal;
mod routes;
mod rules;
mod shadowing;
mod state;
mod tree;
mod units;

use navel_scene::{Fact, Outcome, Scene};

use command::Command;
use refusal::Refusal;
pub use state::{Link, Network};
use tree::Tree;

use crate::place::Place;

const RTM_NEWLINKPROP: u16 = 108;

/// What there is to go on once the kernel has refused a request.
struct Inquiry<'a> {
    scene: &'a Scene,
    command: &'a Command,
    network: &'a Network,
    refusal: &'a Refusal<'a>,
}

pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let command = Command::of(scene);
    let finding = match scene.outcome {
        Outcome::Exit(0) => shadowing::inspect(scene),
        _ => explain_failure(scene, &command),
    };
    let Some(finding) = finding else { return Vec::new() };

    let place = command.namespace.clone().map_or_else(|| Place::of(scene), Place::Named);
    let context = [command.batch_fact(), place.fact()];
    [command.with_commands(finding, &place)].into_iter().chain(context.into_iter().flatten()).collect()
}

fn explain_failure(scene: &Scene, command: &Command) -> Option<Fact> {
    let refusal = Refusal::behind_failure(scene, command);
    privilege::inspect(scene, command, refusal.as_ref())
        .or_else(|| devices::inspect(scene, command))
        .or_else(|| arguments::inspect(scene, command))
        .or_else(|| {
            let refusal = refusal.as_ref()?;
            explain_refusal(&Inquiry { scene, command, refusal, network: &Network::of(scene)? })
        })
}

fn explain_refusal(inquiry: &Inquiry<'_>) -> Option<Fact> {
    match inquiry.refusal.message.kind {
        libc::RTM_NEWLINK | libc::RTM_SETLINK | RTM_NEWLINKPROP => links::changing(inquiry),
        libc::RTM_DELLINK => links::deleting(inquiry),
        libc::RTM_NEWADDR => addresses::adding(inquiry),
        libc::RTM_DELADDR => addresses::deleting(inquiry),
        libc::RTM_NEWROUTE => routes::adding(inquiry),
        libc::RTM_DELROUTE => routes::deleting(inquiry),
        libc::RTM_GETROUTE => routes::looking_up(inquiry),
        libc::RTM_NEWRULE | libc::RTM_DELRULE => rules::inspect(inquiry),
        libc::RTM_NEWNEIGH | libc::RTM_DELNEIGH => neighbours::inspect(inquiry),
        libc::RTM_NEWQDISC => Tree::explain(inquiry, Tree::adding_qdisc),
        libc::RTM_DELQDISC => Tree::explain(inquiry, Tree::deleting_qdisc),
        libc::RTM_NEWTCLASS => Tree::explain(inquiry, Tree::adding_class),
        libc::RTM_DELTCLASS => Tree::explain(inquiry, Tree::deleting_class),
        libc::RTM_NEWTFILTER => Tree::explain(inquiry, Tree::adding_filter),
        libc::RTM_DELTFILTER => Tree::explain(inquiry, Tree::deleting_filter),
        _ => None,
    }
}

/// The first few items, for a sentence.
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 10;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
