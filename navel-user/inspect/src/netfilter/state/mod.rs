//! Reading the rule sets from the kernel, in ways that make no table and load no module.

mod decode;
mod legacy;
mod nft;

use navel_scene::Scene;

use super::table::{TABLES, Table};
use super::tool::{Backend, Family};
use crate::namespace::in_network;
use crate::netlink::Message;

/// Which rules to read beside a table's chains. nft is slow with many: it starts over for each 32 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules<'a> {
    None,
    Of(&'a str),
    All,
}

/// The tables of one backend and address family, in the network namespace of a scene.
#[derive(Clone, Copy, Debug)]
pub struct RuleSet<'a> {
    pub scene: &'a Scene,
    pub backend: Backend,
    pub family: Family,
}

impl RuleSet<'_> {
    /// Every table, with its chains but not their rules.
    pub fn outline(self) -> Option<Vec<(&'static str, Table)>> {
        TABLES.iter().map(|&name| Some((name, self.table(name, Rules::None)?))).collect()
    }

    /// `None` if it can't be read.
    pub fn table(self, name: &str, rules: Rules) -> Option<Table> {
        let read = match self.backend {
            Backend::Legacy => legacy::read,
            Backend::Nft => nft::read,
        };
        in_network(self.scene, || read(self.family, name, rules)).ok()?
    }

    /// The matches and targets that the kernel has. `None` if it could load more, or doesn't say.
    pub fn all_extensions(self) -> Option<Vec<String>> {
        let lists = || Some([legacy::list(self.family, "matches")?, legacy::list(self.family, "targets")?]);
        let extensions = in_network(self.scene, lists).ok()??.concat();
        (!can_load_modules() && !extensions.is_empty()).then_some(extensions)
    }
}

/// Decodes `replies` as those of each backend and family, and describes the rules. It is public for the fuzzer.
pub fn decode_rules(replies: &[u8]) -> Vec<String> {
    let mut rules = Vec::new();
    for family in [Family::V4, Family::V6] {
        let table = legacy::decode(family, replies, Rules::All).unwrap_or_default();
        rules.extend(table.rules().map(|place| place.describe()));
        rules.extend(Message::all(replies).map(|message| nft::rule(message, family).describe("")));
    }
    rules
}

fn can_load_modules() -> bool {
    std::fs::exists("/proc/modules").unwrap_or(true)
}
