//! Puts what was seen into sentences.

use std::fmt::Display;

use navel_profile::{Kind, Outcome, Profile};
use navel_scene::{Call, Fact, KernelEvent, Scene, StackFrame};
use nix::errno::Errno;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

/// A shorter path through the kernel shows only the buffers that any call frees.
const MIN_PATH: usize = 3;
/// Parts of the names of kernel functions that only carry a request, or tidy up after it.
const PLUMBING: [&str; 11] = [
    "strdup", "printf", "_trans_", "skb", "alloc", "free", "destroy", "release", "abort", "netlink_", "kmem",
];
const MAX_CALLS: usize = 3;
const MAX_FEATURES: usize = 3;
const MAX_FRAMES: usize = 6;
const MAX_KERNEL_FEATURES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceKind {
    /// Which of a script's commands it was.
    Command,
    /// How the process ended.
    Outcome,
    /// What an inspector found.
    Fact,
    /// The kernel's own reason.
    Kernel,
    /// A system call that failed.
    Call,
    /// Where in the program it went wrong.
    Stack,
    /// What decided the trees.
    Feature,
}

impl Evidence {
    pub fn new(kind: EvidenceKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

/// How a process ended, to follow its name.
pub fn ending(outcome: Outcome) -> String {
    match outcome {
        Outcome::Running => "was still running".into(),
        Outcome::Exit(status) => format!("exited with status {status}"),
        Outcome::Signal(number) => match Signal::try_from(number) {
            Ok(signal) => format!("was killed by {signal}"),
            Err(_) => format!("was killed by signal {number}"),
        },
    }
}

/// The names of the facts about a profile's subject.
pub fn fact_names(profile: &Profile) -> Vec<&str> {
    profile
        .subject_features()
        .filter(|feature| feature.kind == Kind::Fact)
        .map(|fact| &*fact.template)
        .collect()
}

/// All that a stored profile keeps of facts and of the kernel's reasons: their names.
pub(crate) fn of_profile(profile: &Profile) -> Vec<Evidence> {
    let facts = fact_names(profile).into_iter().map(|name| Evidence::new(EvidenceKind::Fact, name));
    let reasons = profile.subject_features().filter(|feature| feature.kind == Kind::Kernel);
    let reasons = reasons.map(|feature| profile.name(feature));
    let reasons = reasons.filter(|name| !name.starts_with("path ") && !name.starts_with("stack "));
    facts
        .chain(reasons.take(MAX_KERNEL_FEATURES).map(|name| Evidence::new(EvidenceKind::Kernel, name)))
        .collect()
}

pub(crate) fn of_facts(facts: &[&Fact]) -> impl Iterator<Item = Evidence> {
    facts
        .iter()
        .filter(|fact| !fact.text.is_empty())
        .map(|fact| Evidence::new(EvidenceKind::Fact, &fact.text))
}

pub(crate) fn of_features(features: &[navel_learn::Evidence]) -> impl Iterator<Item = Evidence> {
    // Facts have their own sentences.
    let features = features.iter().filter(|feature| feature.kind != Kind::Fact).take(MAX_FEATURES);
    features.map(|feature| Evidence::new(EvidenceKind::Feature, feature.to_string()))
}

/// What the kernel said about the call that mattered. Programs also probe, and those refusals are noise.
pub(crate) fn of_kernel(scene: &Scene) -> Vec<Evidence> {
    let refused = scene.netlink.iter().rfind(|request| request.errno != 0);
    let suspect = suspects(scene).first().map(|call| call.sequence);
    let spoken = scene.kernel.iter().rfind(|event| {
        matches!(
            event,
            KernelEvent::ExtendedAck { .. } | KernelEvent::Log { .. } | KernelEvent::ModuleRequest { .. }
        )
    });
    let last =
        [refused.map(|request| request.sequence), suspect, spoken.map(sequence)].into_iter().flatten().max();
    let mut events: Vec<_> = scene.kernel.iter().filter(|event| Some(sequence(event)) == last).collect();
    // The path is the vaguest of them, so it is shown only for want of a function to blame.
    let blames = |event: &&KernelEvent| match event {
        KernelEvent::ExtendedAck { stack, .. } => !stack.is_empty(),
        event => matches!(event, KernelEvent::ErrorOrigin { .. }),
    };
    let is_blamed = events.iter().any(blames);
    events.retain(|event| !matches!(event, KernelEvent::Path { functions, .. } if is_blamed || functions.len() < MIN_PATH));
    let mut texts: Vec<_> = events.iter().filter_map(|event| kernel_sentence(event)).collect();
    texts.dedup();
    // Without privileges, the reason in the acknowledgement is still there to be read.
    if !events.iter().any(|event| matches!(event, KernelEvent::ExtendedAck { .. })) {
        let reason = refused
            .filter(|request| Some(request.sequence) == last)
            .and_then(|request| request.reason.as_ref());
        texts.splice(..0, reason.map(|reason| format!("answered \"{reason}\"")));
    }
    texts.into_iter().map(|text| Evidence::new(EvidenceKind::Kernel, text)).collect()
}

/// The failed calls that may have mattered, the likeliest first.
fn suspects(scene: &Scene) -> Vec<&Call> {
    navel_inspect::refused_commit(scene).into_iter().chain(navel_inspect::suspects(scene)).collect()
}

fn sequence(event: &KernelEvent) -> u64 {
    let (KernelEvent::ExtendedAck { sequence, .. }
    | KernelEvent::Log { sequence, .. }
    | KernelEvent::CapabilityRefused { sequence, .. }
    | KernelEvent::ModuleRequest { sequence, .. }
    | KernelEvent::Path { sequence, .. }
    | KernelEvent::ErrorOrigin { sequence, .. }) = event;
    *sequence
}

/// What the kernel did, to follow its name.
fn kernel_sentence(event: &KernelEvent) -> Option<String> {
    Some(match event {
        KernelEvent::ExtendedAck { text, stack, .. } => match stack.first() {
            Some(function) => format!("answered \"{text}\", in {function}"),
            None => format!("answered \"{text}\""),
        },
        KernelEvent::Log { text, .. } => format!("logged \"{}\"", text.trim()),
        KernelEvent::CapabilityRefused { capability, .. } => {
            match caps::all().into_iter().find(|known| u32::from(known.index()) == *capability) {
                Some(name) => format!("found that the process lacks {name}"),
                None => format!("found that the process lacks capability {capability}"),
            }
        }
        KernelEvent::ModuleRequest { name, .. } => format!("asked for the module {name}"),
        KernelEvent::Path { functions, .. } => {
            let mut names: Vec<_> = functions.iter().map(String::as_str).collect();
            names.retain(|name| !PLUMBING.iter().any(|part| name.contains(part)));
            names.first()?;
            format!("went through {}", names[names.len().saturating_sub(MAX_FRAMES)..].join(", "))
        }
        KernelEvent::ErrorOrigin { function, errno, .. } => {
            format!("returned {:?} first from {function}", Errno::from_raw(*errno))
        }
    })
}

pub(crate) fn of_calls(scene: &Scene) -> Vec<Evidence> {
    let mut texts: Vec<_> = suspects(scene).into_iter().map(call_sentence).collect();
    texts.dedup();
    texts.into_iter().take(MAX_CALLS).map(|text| Evidence::new(EvidenceKind::Call, text)).collect()
}

fn call_sentence(call: &Call) -> String {
    let files = call.file.iter().filter(|_| call.paths.is_empty());
    let paths = call.paths.iter().chain(files).map(|path| path.display().to_string());
    let objects: Vec<_> = paths.chain(call.address.map(|address| address.to_string())).collect();
    let name = format!("{}({})", call.number, objects.join(", "));
    match call.errno().map(Errno::from_raw) {
        Some(errno) => format!("{name} failed with {errno}"),
        None => format!("{name} reported an error"),
    }
}

pub(crate) fn of_stack(scene: &Scene) -> Option<Evidence> {
    // Of the C library's frames on top, only the one that the program called says anything.
    let in_libc = scene.stack.iter().take_while(|frame| frame.object.starts_with("libc.")).count();
    let frames = scene.stack.iter().skip(in_libc.saturating_sub(1));
    let frames: Vec<_> =
        frames.take_while(|frame| !frame.function.starts_with("__libc_start")).take(MAX_FRAMES).collect();
    let is_named = |frame: &StackFrame| frame.function.strip_prefix('~').is_none_or(|it| it.starts_with('"'));
    // The addresses in a stripped program are worth reporting for a crash, and are noise after a complaint.
    let mut own = frames.iter().filter(|frame| !frame.object.starts_with("libc."));
    let is_legible = own.clone().next().is_some() && own.all(|frame| is_named(frame));
    let is_crash = matches!(scene.outcome, Outcome::Signal(_)) && !frames.is_empty();
    let names = frames.iter().map(|frame| match is_named(frame) {
        true => frame.function.clone(),
        false => format!("{}+{:#x}", frame.object, frame.address),
    });
    (is_legible || is_crash)
        .then(|| Evidence::new(EvidenceKind::Stack, names.collect::<Vec<_>>().join(" < ")))
}

/// `text` with a capital letter and a full stop.
pub(crate) fn sentence(text: impl Display) -> String {
    let mut text = text.to_string().trim_end_matches('.').to_owned() + ".";
    text.get_mut(..1).map(str::make_ascii_uppercase);
    text
}

#[cfg(test)]
mod tests {
    use navel_scene::NetlinkRequest;

    use super::*;

    fn texts(scene: &Scene) -> Vec<String> {
        of_kernel(scene).into_iter().map(|evidence| evidence.text).collect()
    }

    #[test]
    fn only_the_last_refusal_is_evidence() {
        let ack = |sequence, text: &str| KernelEvent::ExtendedAck {
            sequence,
            text: text.into(),
            stack: vec!["fib_check_nh".into()],
        };
        let kernel = vec![
            ack(1, "a probe"),
            ack(7, "Nexthop has invalid gateway"),
            KernelEvent::CapabilityRefused { sequence: 7, capability: 12 },
            KernelEvent::Path { sequence: 7, functions: vec!["fib_create_info".into()] },
        ];
        assert_eq!(
            texts(&Scene { kernel, ..Scene::default() }),
            [
                "answered \"Nexthop has invalid gateway\", in fib_check_nh",
                "found that the process lacks CAP_NET_ADMIN"
            ]
        );
    }

    #[test]
    fn a_refused_table_brings_the_kernels_reason() {
        let commit = Call {
            sequence: 4,
            number: navel_scene::Sysno::setsockopt,
            args: [3, 0, 64, 0, 0, 0],
            result: -22,
            paths: Vec::new(),
            file: None,
            address: None,
            socket: None,
            data: Vec::new(),
            stderr_offset: 0,
        };
        let origin = KernelEvent::ErrorOrigin { sequence: 4, function: "recent_mt_check".into(), errno: 22 };
        assert_eq!(
            texts(&Scene { calls: vec![commit], kernel: vec![origin], ..Scene::default() }),
            ["returned EINVAL first from recent_mt_check"]
        );
    }

    #[test]
    fn a_path_is_shown_without_its_plumbing() {
        let through = |functions: [&str; 3]| {
            let path = KernelEvent::Path { sequence: 0, functions: functions.map(String::from).into() };
            let netlink = vec![NetlinkRequest { errno: 2, ..Default::default() }];
            texts(&Scene { netlink, kernel: vec![path], ..Scene::default() }).concat()
        };
        assert_eq!(
            through(["__alloc_skb", "nf_tables_newrule", "nf_tables_abort"]),
            "went through nf_tables_newrule"
        );
        assert_eq!(through(["__alloc_skb", "nfnetlink_rcv", "skb_release_data"]), "");
    }

    #[test]
    fn bare_addresses_are_shown_only_for_a_crash() {
        let shown = |caller: &str, outcome| {
            let frames = [("libc.so.6", "fwrite"), ("tar", caller), ("libc.so.6", "__libc_start_main")];
            let frame = |(object, function): (&str, &str)| StackFrame {
                object: object.into(),
                function: function.into(),
                address: 0x10,
            };
            of_stack(&Scene { stack: frames.map(frame).into(), outcome, ..Scene::default() })
                .map(|it| it.text)
        };
        assert_eq!(shown("~1f", Outcome::Exit(2)), None);
        assert_eq!(shown("~1f", Outcome::Signal(11)).unwrap(), "fwrite < tar+0x10");
        assert_eq!(shown("main", Outcome::Exit(2)).unwrap(), "fwrite < main");
    }

    #[test]
    fn the_acknowledgement_speaks_without_kernel_events() {
        let request =
            NetlinkRequest { errno: 22, reason: Some("Invalid prefix".into()), ..Default::default() };
        assert_eq!(
            texts(&Scene { netlink: vec![request], ..Scene::default() }),
            ["answered \"Invalid prefix\""]
        );
    }
}
