//! Interfaces that a process asked for by name, and that are not there.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use navel_scene::{Fact, Scene, Sysno};
use regex::Regex;

use super::command::Command;
use super::state::{Link, Network};
use super::{listed, refusal};
use crate::{netlink, place, spelling};

/// The socket requests that start with an interface's name.
const INTERFACE_IOCTLS: RangeInclusive<u64> = libc::SIOCGIFFLAGS..=libc::SIOCGIFMAP;
/// Words that land where a device belongs when its name is left out, as by an empty variable.
const KEYWORDS: &[&str] = &[
    "address", "clsact", "dev", "down", "egress", "handle", "ingress", "master", "metric", "mtu", "name",
    "netns", "parent", "proto", "root", "scope", "src", "table", "type", "up", "via",
];
/// How many named namespaces are searched for the device.
const NAMESPACES_SEARCHED: usize = 32;

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r#"Cannot find device "(.*)""#,
        r#"Device "(.*)" does not exist"#,
        r#""(.*)" is wrong: (?:Device does not exist|Invalid VRF|Not a valid VRF)"#,
        r#"(?:delete|get) tunnel "(.*)" failed: No such device"#,
    ];
    Regex::new(&patterns.join("|")).expect("the pattern is valid")
});

pub fn inspect(scene: &Scene, command: &Command) -> Option<Fact> {
    let name = match COMPLAINT.captures(&command.complaint).filter(|_| command.is_iproute2()) {
        Some(captures) => captures.extract::<1>().1[0].to_owned(),
        None => failed_lookup(scene, command)?,
    };
    let network = Network::of(scene)?;
    if network.link_named(&name).is_some() {
        return None;
    }
    if name.is_empty() || KEYWORDS.contains(&name.as_str()) {
        let text = format!("\"{name}\" stands where the name of an interface belongs.");
        return Some(Fact::new("argument.device-left-out", text).with("word", name));
    }
    Some(missing(&network, command, &name))
}

/// The interface that a process looked up in vain as its last request, and then complained of.
fn failed_lookup(scene: &Scene, command: &Command) -> Option<String> {
    let by_netlink = refusal::requests(scene).next_back().and_then(|(request, message)| {
        let about_link = (libc::RTM_NEWLINK..=libc::RTM_SETLINK).contains(&message.kind)
            && message.flags & netlink_packet_core::NLM_F_CREATE == 0;
        let link = Link::parse(message).filter(|link| about_link && link.index == 0)?;
        (request.errno.abs() == libc::ENODEV).then_some((request.sequence, link.name))
    });
    let by_ioctl = scene.calls.iter().rev().find(|call| {
        call.number == Sysno::ioctl
            && INTERFACE_IOCTLS.contains(&call.args[1])
            && call.errno() == Some(libc::ENODEV)
    });
    let by_ioctl = by_ioctl.map(|call| (call.sequence, netlink::text(&call.data)));
    let (sequence, name) = by_netlink.max(by_ioctl)?;

    let went_on = scene.netlink.iter().any(|request| request.sequence > sequence);
    let complaint = command.complaint.to_lowercase();
    let reported = [
        "no such device",
        "not found",
        "not exist",
        "cannot find",
        "find device",
        "unknown interface",
        "enodev",
    ]
    .iter()
    .any(|phrase| complaint.contains(phrase));
    (reported && !went_on && !name.is_empty()).then_some(name)
}

fn missing(network: &Network, command: &Command, name: &str) -> Fact {
    let names = || network.links.iter().map(|link| link.name.as_str());
    let text = format!("No interface is called {name}; this network namespace has {}.", listed(names()));
    let mut fact = Fact::new("link.missing", text).with("device", name);

    let holds_it = |namespace: &String| {
        Network::at(&place::path_of(namespace)).is_some_and(|other| other.link_named(name).is_some())
    };
    if let Some(namespace) = place::names().into_iter().take(NAMESPACES_SEARCHED).find(holds_it) {
        fact.text += &format!(" The namespace {namespace} has one of that name.");
        return fact.with("found_in", namespace);
    }

    // eth1 is not a slip for eth0, but another interface.
    let digits = |name: &str| name.matches(char::is_numeric).collect::<String>();
    let bare = name.split('@').next().unwrap_or(name).trim_end_matches(':');
    let alike = names().filter(|other| digits(other) == digits(bare));
    let similar =
        network.link_named(bare).map(|link| link.name.as_str()).or_else(|| spelling::nearest(bare, alike));
    // A guess is never offered for a command that takes something away.
    let removes =
        command.verb_is("delete") || command.verb_is("flush") || command.arguments().contains(&"down".into());
    let corrected = similar.filter(|_| !removes).and_then(|similar| command.replacing(name, similar));
    fact.with("similar", similar).with("corrected", corrected)
}
