//! The nftables inspector: why `nft` failed.
//!
//! nft gives most refusals as a bare errno. The part of the statement that it marks says what the errno is about.

mod complaint;
mod state;

use navel_scene::{Fact, Scene};

use crate::inputs;
use crate::namespace::in_files;
use crate::place::Place;
use crate::routing::listed;
use crate::spelling::nearest;
use complaint::{Command, Complaint};

const CAP_NET_ADMIN: u32 = 12;

/// The statements that translate addresses, and the hooks that each works on.
const TRANSLATIONS: [(&str, &[&str]); 4] = [
    ("masquerade", &["postrouting"]),
    ("snat", &["postrouting", "input"]),
    ("dnat", &["prerouting", "output"]),
    ("redirect", &["prerouting", "output"]),
];

struct Attempt<'a> {
    scene: &'a Scene,
    complaint: Complaint<'a>,
    command: Option<Command<'a>>,
}

pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let is_nft = scene.program == "nft" && scene.outcome.failed();
    let Some(complaint) = is_nft.then(|| Complaint::parse(&scene.stderr)).flatten() else {
        return Vec::new();
    };
    let attempt = Attempt { scene, command: complaint.command(), complaint };
    let Some(mut finding) = attempt.reason() else { return Vec::new() };
    if let Some(command) = &attempt.command {
        finding = finding.with("family", command.family()).with("table", command.table);
    }
    let place = Place::of(scene);
    [finding.with("nft", place.run("nft"))].into_iter().chain(place.fact()).collect()
}

impl Attempt<'_> {
    fn reason(&self) -> Option<Fact> {
        let says = |words| self.complaint.message.contains(words);
        if says("Operation not permitted") {
            self.privilege()
        } else if says("No such file or directory") {
            self.table().or_else(|| self.chain()).or_else(|| self.member())
        } else if says("Device or resource busy") {
            self.in_use()
        } else if says("Operation not supported") {
            self.translation()
        } else if says("Too many links") {
            let jumps =
                self.complaint.marked().split_whitespace().any(|word| matches!(word, "jump" | "goto"));
            jumps.then(|| Fact::new("nftables.too-many-jumps", ""))
        } else if says("Interface does not exist") {
            Some(
                Fact::new("nftables.no-such-interface", "")
                    .with("device", self.complaint.marked().trim_matches('"')),
            )
        } else if says("unexpected junk") && self.complaint.statement.ends_with('\r') {
            let fact = Fact::new("nftables.carriage-return", "The line ends with a carriage return.");
            Some(fact.with(
                "file",
                self.complaint.source.map(|(file, _)| file).filter(|it| !it.starts_with("/dev/")),
            ))
        } else if says("unexpected end of file") || says("unexpected newline") {
            let count = |brace| self.complaint.statement.matches(brace).count();
            let is_cut = self.complaint.source.is_none() && count('{') > count('}');
            is_cut.then(|| {
                Fact::new("nftables.brace-left-open", "The command that reached nft has { and no }.")
            })
        } else {
            None
        }
    }

    fn privilege(&self) -> Option<Fact> {
        let (uid, held) = (self.scene.credentials.uid, self.scene.credentials.capabilities);
        let text = format!("It ran as user {uid}, without CAP_NET_ADMIN.");
        (held >> CAP_NET_ADMIN & 1 == 0).then(|| Fact::new("nftables.access-refused", text).with("uid", uid))
    }

    fn table(&self) -> Option<Fact> {
        let command = self.command.as_ref().filter(|command| self.complaint.points_at(command.table))?;
        // A new table is refused in these words by a kernel that lacks its family.
        if command.declares() && command.object == "table" {
            return None;
        }
        let (family, name, tables) = (command.family(), command.table, state::tables(self.scene)?);
        let all = listed(tables.iter().map(|table| format!("{} {}", table.family, table.name)));
        let text = format!("There is no table {family} {name}. The tables here: {all}.");
        let namesakes: Vec<_> = tables.iter().filter(|table| table.name == name).collect();
        Some(match namesakes.first() {
            _ if namesakes.iter().any(|table| table.family == family) => return None,
            None => Fact::new("nftables.no-such-table", text),
            Some(other) => {
                let words: Vec<_> = self.complaint.statement.split(' ').collect();
                let rest = words.get(2 + usize::from(command.family.is_some())..)?;
                let is_one_command =
                    self.scene.argv.len() == words.len() + 1 && !self.complaint.statement.contains(';');
                // A guess is never offered for a command that takes something away.
                let is_safe = is_one_command
                    && namesakes.len() == 1
                    && matches!(command.verb, "add" | "insert" | "list");
                Fact::new("nftables.other-family-has-table", text)
                    .with("holder", other.family)
                    .with("corrected", is_safe.then(|| [&words[..2], &[other.family], rest].concat()))
            }
        })
    }

    fn chain(&self) -> Option<Fact> {
        let is_operand = self.command.as_ref().is_some_and(|command| {
            matches!(command.object, "rule" | "chain")
                && !command.declares()
                && self.complaint.points_at(command.name)
        });
        let is_target = matches!(self.complaint.keyword(), "jump" | "goto");
        let name = (is_operand || is_target).then(|| self.complaint.marked())?;
        let mut fact =
            Fact::new("nftables.no-such-chain", "").with("chain", name).with("is_target", is_target);
        // Earlier commands may have made chains of their own, which the kernel has dropped again.
        let is_alone = self.complaint.source.is_none() && !self.complaint.statement.contains(';');
        let command = self.command.as_ref().filter(|_| is_alone);
        let chains = command.and_then(|it| Some((it, state::chains(self.scene, it.family(), it.table)?)));
        if let Some((command, chains)) = chains {
            let names = || chains.iter().map(|chain| chain.name.as_str());
            if names().any(|other| other == name) {
                return None;
            }
            fact.text =
                format!("The chains of table {} {}: {}.", command.family(), command.table, listed(names()));
            fact = fact.with("meant", nearest(name, names()));
        }
        Some(fact)
    }

    /// A set, one of its elements, or a rule.
    fn member(&self) -> Option<Fact> {
        let (marked, command) = (self.complaint.marked(), self.command.as_ref());
        let names_set = command.is_some_and(|command| {
            matches!(command.object, "set" | "map" | "element")
                && !command.declares()
                && self.complaint.points_at(command.name)
        });
        if let Some(set) = marked.strip_prefix('@').or(names_set.then_some(marked)) {
            // Raw offsets, such as @th,16,16, start in the same way.
            return (!set.contains([',', ' ']))
                .then(|| Fact::new("nftables.no-such-set", "").with("set", set));
        }
        let command = command?;
        if command.object == "rule" && matches!(self.complaint.keyword(), "handle" | "position") {
            return Some(
                Fact::new("nftables.no-such-handle", "").with("handle", marked).with("chain", command.name),
            );
        }
        let is_element = command.object == "element" && matches!(command.verb, "delete" | "get");
        let is_inside =
            is_element && !marked.starts_with(command.verb) && !self.complaint.points_at(command.table);
        is_inside.then(|| {
            Fact::new("nftables.no-such-element", "").with("element", marked).with("set", command.name)
        })
    }

    fn in_use(&self) -> Option<Fact> {
        let command = self.command.as_ref().filter(|command| command.verb == "delete")?;
        let fact = Fact::new("nftables.in-use", "").with("object", command.object).with("name", command.name);
        matches!(command.object, "chain" | "set" | "map").then_some(fact)
    }

    fn translation(&self) -> Option<Fact> {
        let words = || self.complaint.marked().split_whitespace();
        let (statement, hooks) = TRANSLATIONS.iter().find(|(name, _)| words().any(|word| word == *name))?;
        let (kind, hook) = self.base_chain()?;
        let text = format!("The rule is in a chain of type {kind}, on the hook {hook}.");
        let fact = Fact::new("nftables.chain-cannot-translate", text)
            .with("statement", statement)
            .with("hook", hooks[0]);
        (kind != "nat" || !hooks.contains(&&*hook)).then_some(fact)
    }

    /// The type and hook of the chain that the statement is in, if that is a base chain.
    fn base_chain(&self) -> Option<(String, String)> {
        if let Some(command) = &self.command {
            let chains = state::chains(self.scene, command.family(), command.table)?;
            let (kind, hook) = chains.into_iter().find(|chain| chain.name == command.name)?.base?;
            return Some((kind, hook.into()));
        }
        let (file, line) = self.complaint.source.filter(|(file, _)| !file.starts_with("/dev/"))?;
        let text = in_files(self.scene, || inputs::text(&self.scene.cwd.join(file))).ok()??;
        let code = text.lines().take(line).filter_map(|line| line.split('#').next());
        let words: Vec<_> = code.flat_map(str::split_whitespace).collect();
        words[words.iter().rposition(|word| *word == "chain")?..].windows(4).find_map(|words| match words {
            ["type", kind, "hook", hook] => Some((kind.to_string(), hook.to_string())),
            _ => None,
        })
    }
}
