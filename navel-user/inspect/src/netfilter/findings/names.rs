//! A table, chain or target is not there under the name given. Where is it, then?

use navel_scene::{Fact, Sysno};
use nix::errno::Errno;

use super::{placement, series};
use crate::netfilter::attempt::Attempt;
use crate::netfilter::command::{Action, Command};
use crate::netfilter::complaint::Kind;
use crate::netfilter::extensions::{self, VERDICTS};
use crate::netfilter::state::RuleSet;
use crate::netfilter::table::{HOOKS, TABLES, Table};
use crate::netfilter::tool::{Backend, Form, Tool};
use crate::spelling::nearest;

/// What a command does with a name.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Operand,
    Target,
}

pub fn table(attempt: &Attempt) -> Option<Fact> {
    let subject = attempt.complaint.subject.as_str();
    let typed = if subject.is_empty() { attempt.table_name() } else { subject };
    let retry = |fact, table: &str| match attempt.tool.form {
        Form::Restore => attempt.suggest_edit(fact, &format!("{}c *{table}", attempt.command.line)),
        _ => attempt.suggest(fact, [attempt.command.with_table(table)]),
    };
    if let Some(meant) = same_but_for_case(typed, TABLES) {
        return Some(retry(case_differs("table", typed, meant), meant));
    }
    let missing = |text| Fact::new("netfilter.no-such-table", text).with("name", typed);
    if TABLES.contains(&typed) {
        let absent = attempt.scene.calls.iter().any(|call| {
            call.number == Sysno::getsockopt && matches!(call.errno(), Some(libc::ENOENT | libc::ENOPROTOOPT))
        });
        let module = format!("{}table_{typed}", attempt.tool.family.prefix());
        let fact =
            missing(format!("The kernel has no legacy table {typed}: that takes the module {module}."));

        let is_certain = attempt.complaint.kind == Kind::NoTable || absent;
        return (attempt.tool.backend == Backend::Legacy && is_certain)
            .then(|| attempt.suggest_first(fact.with("module", &module), &["modprobe", &module]));
    }
    let fact = missing(format!("There is no table {typed}. The tables are {}.", series(&TABLES, "and")));
    Some(match nearest(typed, TABLES) {
        Some(meant) => retry(fact.with("meant", meant), meant),
        None => fact,
    })
}

/// The chain that the command operates on is not in its table.
pub fn chain(attempt: &Attempt) -> Option<Fact> {
    let (command, complaint) = (&attempt.command, &attempt.complaint);
    if command.action == Action::NewChain
        || !complaint.allows(Errno::ENOENT) && complaint.kind != Kind::Incompatible
    {
        return None;
    }
    absent_operand(attempt)
}

/// The name that the rule jumps or goes to is neither a chain of its table nor a target.
pub fn target(attempt: &Attempt) -> Option<Fact> {
    let (command, table) = (&attempt.command, attempt.outline()?);
    let name = command.rule.target().filter(|name| !table.has(name))?;
    if attempt.complaint.kind == Kind::NoTarget && attempt.complaint.subject != name {
        return None;
    }
    if VERDICTS.contains(&name) || extensions::is_target(name) && attempt.installed().has_library(name) {
        let given = command.option("-g")?;
        let fact =
            Fact::new("netfilter.goto-to-target", format!("{name} is a target, and -g takes only chains."));
        return Some(attempt.suggest(fact.with("target", name), [command.with_option(given, "-j", name)]));
    }
    let whereabouts = Whereabouts::of(attempt)?;
    if let Some(fact) = whereabouts.explain(name, Role::Target).or_else(|| absent_operand(attempt)) {
        return Some(fact);
    }
    whereabouts.other.as_ref()?;
    let text =
        format!("{name} is no verdict, no installed target and no chain of table {}.", attempt.table_name());
    let fact = Fact::new("netfilter.no-such-target", text + &whereabouts.remark(name)).with("target", name);
    if extensions::is_addon(name) {
        return Some(fact.with("addon", true));
    }
    let meant = match name.to_uppercase().as_str() {
        "ALLOW" | "PERMIT" | "PASS" => Some("ACCEPT"),
        "DENY" | "BLOCK" => Some("DROP"),
        _ => nearest(name, attempt.installed().targets()),
    };
    Some(whereabouts.repair(fact, name, Role::Target, meant))
}

fn absent_operand(attempt: &Attempt) -> Option<Fact> {
    let (name, table) = (attempt.command.chain.as_deref()?, attempt.outline()?);
    if table.has(name) {
        return None;
    }
    let whereabouts = Whereabouts::of(attempt)?;
    whereabouts.explain(name, Role::Operand).or_else(|| {
        whereabouts.other.as_ref()?;
        let text = format!("Table {} has no chain {name}, and nor has any other.", attempt.table_name());
        let fact = Fact::new("netfilter.no-such-chain", text + &whereabouts.remark(name))
            .with("chain", name)
            .with("adding", attempt.command.action.adds_rule())
            .with("is_table", TABLES.contains(&name));
        Some(whereabouts.repair(fact, name, Role::Operand, None))
    })
}

pub fn same_but_for_case<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    names.into_iter().find(|name| *name != typed && name.eq_ignore_ascii_case(typed))
}

pub fn case_differs(what: &str, typed: &str, meant: &str) -> Fact {
    Fact::new("netfilter.case-differs", format!("There is no {what} {typed}, but there is {meant}."))
        .with("what", what)
        .with("name", typed)
        .with("meant", meant)
}

/// The chains of every table, in both backends.
struct Whereabouts<'a> {
    attempt: &'a Attempt<'a>,
    selected: &'a Table,
    own: Vec<(&'static str, Table)>,
    /// `None` if the other backend can't be read. Then it may have any chain.
    other: Option<Vec<(&'static str, Table)>>,
}

impl<'a> Whereabouts<'a> {
    fn of(attempt: &'a Attempt) -> Option<Self> {
        let own = attempt.rule_set();
        let other = RuleSet { backend: own.backend.other(), ..own };
        Some(Self { attempt, selected: attempt.outline()?, own: own.outline()?, other: other.outline() })
    }

    /// Another table comes before the other backend, and both before letter case.
    fn explain(&self, name: &str, role: Role) -> Option<Fact> {
        self.in_other_table(name, role)
            .or_else(|| self.in_other_backend(name))
            .or_else(|| self.in_other_case(name, role))
    }

    fn in_other_table(&self, name: &str, role: Role) -> Option<Fact> {
        let (attempt, command) = (self.attempt, &self.attempt.command);
        let selected = attempt.table_name();
        let holders: Vec<_> =
            self.own.iter().filter(|(table, found)| *table != selected && found.has(name)).collect();
        let serves = |(table, found): &&&(&str, Table)| {
            let user_chain = command.rule.target().filter(|target| self.selected.has(target));
            command.chain.iter().map(String::as_str).chain(user_chain).all(|chain| found.has(chain))
                && (role == Role::Operand || !found.is_built_in(name))
                && placement::suits(attempt, &command.rule, table, name)
        };
        // Only in mangle is a packet marked in time for routing.
        let marks =
            command.rule.target().is_some_and(|target| target.ends_with("MARK") || target == "TCPMSS");
        let best = holders.iter().filter(serves).min_by_key(|(table, _)| marks && *table != "mangle");
        let names: Vec<&str> = holders.iter().map(|(table, _)| *table).collect();
        let tables = if names.len() == 1 { "table" } else { "tables" };
        let text = format!("{name} is a chain of {tables} {}, and not of {selected}.", series(&names, "and"));
        let fact = Fact::new("netfilter.other-table-has-chain", text)
            .with("chain", name)
            .with("holder", best.or(holders.first())?.0)
            .with("is_target", role == Role::Target);
        Some(attempt.suggest(fact, best.map(|(table, _)| command.with_table(table))))
    }

    fn in_other_backend(&self, name: &str) -> Option<Fact> {
        let (attempt, tool) = (self.attempt, &self.attempt.tool);
        let (table, found) = self.other.as_ref()?.iter().find(|(table, _)| *table == attempt.table_name())?;
        if !found.has(name) || self.is_flushed(name) {
            return None;
        }
        let (own, other) = (tool.backend.name(), tool.backend.other().name());
        let program = Tool::program(tool.family, tool.backend.other());
        let text = format!("{name} is in table {table} of the {other} backend, and this command used {own}.");
        let fact =
            Fact::new("netfilter.other-backend-has-chain", text).with("chain", name).with("holder", &program);
        Some(attempt.suggest_with(fact, &[program], std::slice::from_ref(&attempt.command)))
    }

    fn in_other_case(&self, name: &str, role: Role) -> Option<Fact> {
        if self.other.as_ref()?.iter().any(|(_, table)| table.has(name)) {
            return None;
        }
        let (what, meant) = match same_but_for_case(name, self.selected.names()) {
            Some(chain) => ("chain", chain),
            None if role == Role::Target => {
                ("target", same_but_for_case(name, self.attempt.installed().targets())?)
            }
            None => return None,
        };
        Some(self.attempt.suggest(case_differs(what, name, meant), [self.renamed(name, meant)]))
    }

    /// Whether the kernel has the chain, and a restore has dropped it by the time that it is used.
    fn is_flushed(&self, name: &str) -> bool {
        self.own.iter().any(|(table, found)| *table == self.attempt.table_name() && found.has(name))
    }

    /// A sentence on where else a chain called `name` is, though that doesn't explain its absence.
    fn remark(&self, name: &str) -> String {
        let own = self.attempt.rule_set();
        let other_family = RuleSet { family: own.family.other(), ..own };
        if self.is_flushed(name) {
            " It is there now, but a restore without --noflush starts from an empty table.".into()
        } else if let Some((table, _)) = self.other.iter().flatten().find(|(_, table)| table.has(name)) {
            format!(" The {} backend has one in table {table}.", own.backend.other().name())
        } else if other_family.outline().iter().flatten().any(|(_, table)| table.has(name)) {
            format!(" There is one for {}, whose chains are separate.", other_family.family.name())
        } else if let Some(hook) = same_but_for_case(name, HOOKS) {
            format!(" The built-in chain is written {hook}, and this table hasn't that either.")
        } else {
            String::new()
        }
    }

    /// Suggests the name that was probably meant, or else making the chain.
    fn repair(&self, mut fact: Fact, name: &str, role: Role, meant: Option<&str>) -> Fact {
        let (attempt, command) = (self.attempt, &self.attempt.command);
        // Chains that are numbered in a series are not slips for one another.
        let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        let candidates = self.selected.names().filter(|chain| {
            letters(chain) != letters(name) && (role == Role::Operand || !self.selected.is_built_in(chain))
        });
        if let Some(meant) = meant.or_else(|| nearest(name, candidates)) {
            fact.text += &format!(" The nearest name is {meant}.");
            let is_harmless =
                command.action.adds_rule() || matches!(command.action, Action::List | Action::Check);
            return attempt
                .suggest(fact.with("meant", meant), is_harmless.then(|| self.renamed(name, meant)));
        }
        let has_options = command.rule.terms.last().is_some_and(|term| term.name.starts_with("--"));
        let has_target = command.rule.target().is_none_or(|target| self.is_there(target));
        let is_enough = match role {
            Role::Operand => {
                has_target
                    && command.number().is_none_or(|number| number == 1)
                    && command.action != Action::Replace
            }
            Role::Target => !has_options,
        };
        if command.action.adds_rule() && is_enough && same_but_for_case(name, HOOKS).is_none() {
            return attempt.suggest(fact, [command.sibling(&["-N", name]), command.clone()]);
        }
        fact
    }

    fn is_there(&self, target: &str) -> bool {
        self.selected.has(target) || self.attempt.installed().targets().any(|known| known == target)
    }

    /// Whoever writes one name in the wrong case often does so with the chain too.
    fn renamed(&self, old: &str, new: &str) -> Command {
        let command = &self.attempt.command;
        let absent = command.chain.as_deref().filter(|chain| !self.selected.has(chain));
        let recased = absent.and_then(|chain| {
            Some(command.with_operand(chain, same_but_for_case(chain, self.selected.names())?))
        });
        recased.as_ref().unwrap_or(command).with_operand(old, new).with_value(
            |option| matches!(option, "-j" | "-g"),
            old,
            new,
        )
    }
}
