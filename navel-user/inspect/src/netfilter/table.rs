//! A table's chains, the jumps between them, and what a command does to them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::command::{Action, Command};
use super::rule::{Rule, Term};

/// In the order of the kernel's numbers for them.
pub const HOOKS: [&str; 5] = ["PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"];

/// The tables, the most used first.
pub const TABLES: [&str; 5] = ["filter", "nat", "mangle", "raw", "security"];

/// The built-in chains of a table. Both backends make them on first use, so they always count as there.
pub fn built_in_chains(table: &str) -> &'static [&'static str] {
    match table {
        "filter" | "security" => &["INPUT", "FORWARD", "OUTPUT"],
        "nat" => &["PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"],
        "mangle" => &HOOKS,
        "raw" => &["PREROUTING", "OUTPUT"],
        _ => &[],
    }
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    /// `None` for a user chain.
    pub hook: Option<&'static str>,
    pub rules: Vec<Rule>,
}

/// A rule and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub chain: &'a str,
    /// From 1, as iptables counts.
    pub number: usize,
    pub rule: &'a Rule,
}

impl Place<'_> {
    pub fn describe(&self) -> String {
        format!("rule {} of {} (`{}`)", self.number, self.chain, self.rule.describe(self.chain))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub chains: BTreeMap<String, Chain>,
}

impl Table {
    /// The table called `name` before anything is put into it.
    pub fn unused(name: &str) -> Self {
        let chain = |&hook: &&'static str| (hook.into(), Chain { hook: Some(hook), rules: Vec::new() });
        Self { chains: built_in_chains(name).iter().map(chain).collect() }
    }

    pub fn has(&self, chain: &str) -> bool {
        self.chains.contains_key(chain)
    }

    pub fn is_built_in(&self, chain: &str) -> bool {
        self.chains.get(chain).is_some_and(|chain| chain.hook.is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.chains.keys().map(String::as_str)
    }

    pub fn rules_of(&self, chain: &str) -> impl Iterator<Item = Place<'_>> + use<'_> {
        self.chains.get_key_value(chain).into_iter().flat_map(|(chain, Chain { rules, .. })| {
            rules.iter().zip(1..).map(|(rule, number)| Place { chain, number, rule })
        })
    }

    pub fn rules(&self) -> impl Iterator<Item = Place<'_>> {
        self.names().flat_map(|chain| self.rules_of(chain))
    }

    /// Whether Navel can see where every rule leads.
    pub fn shows_all_jumps(&self) -> bool {
        let unread = Term::unread_target();
        self.rules().all(|place| !place.rule.terms.contains(&unread))
    }

    /// The rule of `chain` that is most like `rule`, the first of equals.
    pub fn nearest(&self, chain: &str, rule: &Rule) -> Option<Place<'_>> {
        let scored = self.rules_of(chain).map(|place| (place.rule.likeness(rule), place));
        scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, place)| place)
    }

    /// The rules of `chain` that jump or go to a user chain, each with that chain.
    fn jumps(&self, chain: &str) -> impl Iterator<Item = (Place<'_>, &str)> + use<'_> {
        self.rules_of(chain).filter_map(|place| {
            let (name, chain) = self.chains.get_key_value(place.rule.target()?)?;
            chain.hook.is_none().then_some((place, name.as_str()))
        })
    }

    /// The built-in chains, each with its hook.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.chains.iter().filter_map(|(name, chain)| Some((name.as_str(), chain.hook?)))
    }

    pub fn reach<'a>(&'a self, entry: &'a str) -> Reach<'a> {
        let mut reach = Reach { chains: vec![entry], entered_by: HashMap::new() };
        let mut waiting = VecDeque::from([entry]);
        while let Some(chain) = waiting.pop_front() {
            for (place, next) in self.jumps(chain) {
                reach.entered_by.entry(next).or_insert_with(|| {
                    reach.chains.push(next);
                    waiting.push_back(next);
                    place
                });
            }
        }
        reach
    }

    /// A way from a built-in chain whose last jump leads back into the way.
    pub fn way_into_cycle(&self) -> Option<Vec<Place<'_>>> {
        let mut finished = HashSet::new();
        for (entry, _) in self.entries() {
            // A stack of our own, since a rule set may nest deeper than a thread can.
            let (mut way, mut open) = (Vec::new(), HashSet::new());
            let mut stack = vec![(entry, self.jumps(entry))];
            while let Some((chain, jumps)) = stack.last_mut() {
                let Some((place, next)) = jumps.find(|(_, next)| !finished.contains(next)) else {
                    finished.insert(*chain);
                    stack.pop();
                    way.pop();
                    continue;
                };
                way.push(place);
                if !open.insert(next) {
                    return Some(way);
                }
                stack.push((next, self.jumps(next)));
            }
        }
        None
    }

    /// Does what `command` would, as far as it can be done.
    pub fn apply(&mut self, command: &Command) {
        match (command.action, &command.chain) {
            (Action::Flush, None) => self.chains.values_mut().for_each(|chain| chain.rules.clear()),
            (Action::DeleteChain, None) => self.chains.retain(|_, chain| chain.hook.is_some()),
            (Action::NewChain, Some(name)) => self.declare(name),
            (Action::DeleteChain, Some(name)) => drop(self.chains.remove(name)),
            (Action::RenameChain, Some(name)) => {
                self.rename(name, command.operand.as_deref().unwrap_or(name))
            }
            (_, Some(name)) => self.change_rules(name, command),
            (_, None) => {}
        }
    }

    /// Makes `name` an empty user chain, unless it is built in.
    pub fn declare(&mut self, name: &str) {
        if !self.is_built_in(name) {
            self.chains.insert(name.into(), Chain::default());
        }
    }

    fn rename(&mut self, old: &str, new: &str) {
        let Some(chain) = self.chains.remove(old) else { return };
        self.chains.insert(new.into(), chain);
        let rules = self.chains.values_mut().flat_map(|chain| &mut chain.rules);
        for term in rules.flat_map(|rule| &mut rule.terms) {
            if matches!(&*term.name, "-j" | "-g") && term.value == old {
                term.value = new.into();
            }
        }
    }

    fn change_rules(&mut self, name: &str, command: &Command) {
        let Some(Chain { rules, .. }) = self.chains.get_mut(name) else { return };
        let index = command.number().map(|number| number.saturating_sub(1));
        let replaced = match (command.action, index) {
            (Action::Append, _) => rules.len()..rules.len(),
            (Action::Insert, _) => index.unwrap_or(0)..index.unwrap_or(0),
            (Action::Replace | Action::Delete, Some(index)) => index..index + 1,
            (Action::Delete, None) => {
                let equal = rules.iter().position(|rule| rule.likeness(&command.rule) == 1.0);
                let alike = || rules.iter().position(|rule| command.rule.covers(rule));
                equal.or_else(alike).map_or(0..0, |index| index..index + 1)
            }
            (Action::Flush, _) => 0..rules.len(),
            _ => return,
        };
        if replaced.end <= rules.len() {
            rules
                .splice(replaced, command.rule.for_each_address().take_while(|_| command.action.adds_rule()));
        }
    }
}

/// The chains that a packet can get to from one chain.
#[derive(Debug)]
pub struct Reach<'a> {
    /// The nearest first.
    pub chains: Vec<&'a str>,
    entered_by: HashMap<&'a str, Place<'a>>,
}

impl<'a> Reach<'a> {
    /// The fewest jumps that lead to `chain`.
    pub fn way_to(&self, chain: &str) -> Vec<Place<'a>> {
        let back =
            std::iter::successors(self.entered_by.get(chain), |place| self.entered_by.get(place.chain));
        let mut way: Vec<Place> = back.copied().collect();
        way.reverse();
        way
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(commands: &str) -> Table {
        let mut table = Table::unused("filter");
        for command in commands.split(';') {
            table.apply(&Command::parse(shlex::split(command).unwrap(), 0));
        }
        table
    }

    fn cycle(commands: &str) -> Option<Vec<String>> {
        after(commands).way_into_cycle().map(|way| way.iter().map(|place| place.chain.into()).collect())
    }

    #[test]
    fn only_a_cycle_that_packets_can_reach_counts() {
        let closed = "-N A; -N B; -A A -j B; -A B -g A";
        assert_eq!(cycle(closed), None);
        assert_eq!(cycle(&format!("{closed}; -A OUTPUT -j B")).unwrap(), ["OUTPUT", "B", "A"]);
    }

    #[test]
    fn two_ways_to_one_chain_are_no_cycle() {
        assert_eq!(cycle("-N A; -N B; -A INPUT -j A; -A INPUT -j B; -A A -j B; -A OUTPUT -j A"), None);
    }

    #[test]
    fn commands_change_the_rules_as_iptables_would() {
        let table = after(
            "-N A; -A INPUT -s 1.1.1.1,2.2.2.2 -j DROP; -I INPUT -j A; -A INPUT -j LOG; \
             -D INPUT -j LOG; -R INPUT 3 -j ACCEPT; -E A B",
        );
        let targets: Vec<_> = table.rules_of("INPUT").filter_map(|place| place.rule.target()).collect();
        assert_eq!(targets, ["B", "DROP", "ACCEPT"]);
    }

    #[test]
    fn each_address_of_a_list_has_a_rule_of_its_own() {
        let table = after("-A INPUT -s 1.1.1.1,2.2.2.2 -d 3.3.3.3,4.4.4.4; -D INPUT -s 2.2.2.2 -d 3.3.3.3");
        let rules: Vec<_> = table.rules().map(|place| place.rule.describe(place.chain)).collect();
        let expected = [(1, 3), (1, 4), (2, 4)]
            .map(|(s, d)| format!("-A INPUT -s {s}.{s}.{s}.{s}/32 -d {d}.{d}.{d}.{d}/32"));
        assert_eq!(rules, expected);
        let list = ["::1"; 10_000].join(",");
        assert_eq!(after(&format!("-A INPUT -s {list} -d {list}")).rules().count(), 10_000);
    }
}
