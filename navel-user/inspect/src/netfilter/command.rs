//! One iptables command, read as iptables reads it, and small changes to its words.

use std::borrow::Cow;
use std::ops::Range;

use super::extensions::{self, OPTIONS};
use super::rule::{Rule, Term};

/// A longer command is not read. `iptables-restore` itself takes 255 words on a line.
const MAX_WORDS: usize = 1000;

/// How an option takes its words.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    /// The next word, whatever it looks like.
    Word,
    /// That, and then the words up to the next option.
    WordAndMore,
    /// The words up to the next option.
    Any,
}

/// The options of iptables itself.
const OWN: [(&str, &str, Takes); 37] = [
    ("append", "-A", Takes::Word),
    ("check", "-C", Takes::Word),
    ("delete", "-D", Takes::WordAndMore),
    ("insert", "-I", Takes::WordAndMore),
    ("replace", "-R", Takes::WordAndMore),
    ("list", "-L", Takes::Any),
    ("list-rules", "-S", Takes::Any),
    ("flush", "-F", Takes::Any),
    ("zero", "-Z", Takes::Any),
    ("new-chain", "-N", Takes::Word),
    ("delete-chain", "-X", Takes::Any),
    ("rename-chain", "-E", Takes::WordAndMore),
    ("policy", "-P", Takes::WordAndMore),
    ("protocol", "-p", Takes::Word),
    ("source", "-s", Takes::Word),
    ("src", "-s", Takes::Word),
    ("destination", "-d", Takes::Word),
    ("dst", "-d", Takes::Word),
    ("in-interface", "-i", Takes::Word),
    ("out-interface", "-o", Takes::Word),
    ("fragments", "-f", Takes::Nothing),
    ("match", "-m", Takes::Word),
    ("jump", "-j", Takes::Word),
    ("goto", "-g", Takes::Word),
    ("table", "-t", Takes::Word),
    ("numeric", "-n", Takes::Nothing),
    ("verbose", "-v", Takes::Nothing),
    ("exact", "-x", Takes::Nothing),
    ("line-numbers", "-0", Takes::Nothing),
    ("wait", "-w", Takes::Any),
    ("wait-interval", "-W", Takes::Any),
    ("modprobe", "-M", Takes::Word),
    ("set-counters", "-c", Takes::WordAndMore),
    ("ipv4", "-4", Takes::Nothing),
    ("ipv6", "-6", Takes::Nothing),
    ("version", "-V", Takes::Nothing),
    ("help", "-h", Takes::Any),
];

/// The long names of the options of iptables itself.
pub fn own_options() -> impl Iterator<Item = &'static str> {
    OWN.iter().map(|(long, ..)| *long)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    None,
    Append,
    Insert,
    Replace,
    Delete,
    Check,
    List,
    Flush,
    Zero,
    NewChain,
    DeleteChain,
    RenameChain,
    Policy,
}

impl Action {
    fn of(option: &str) -> Option<Self> {
        Some(match option {
            "-A" => Self::Append,
            "-I" => Self::Insert,
            "-R" => Self::Replace,
            "-D" => Self::Delete,
            "-C" => Self::Check,
            "-L" | "-S" => Self::List,
            "-F" => Self::Flush,
            "-Z" => Self::Zero,
            "-N" => Self::NewChain,
            "-X" => Self::DeleteChain,
            "-E" => Self::RenameChain,
            "-P" => Self::Policy,
            _ => return None,
        })
    }

    pub fn adds_rule(self) -> bool {
        matches!(self, Self::Append | Self::Insert | Self::Replace)
    }
}

/// An option and the words that it takes up, with its `!`.
#[derive(Clone, Debug)]
pub struct Given {
    pub name: Cow<'static, str>,
    pub values: Vec<String>,
    pub words: Range<usize>,
    negated: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// Without the program's name.
    pub words: Vec<String>,
    /// Its line in the input of a restore; 0 for a command line.
    pub line: usize,
    pub options: Vec<Given>,
    pub action: Action,
    /// What `-t` gave. A line of a restore has its table from the heading above it.
    pub table: Option<String>,
    pub chain: Option<String>,
    /// The rule number, the policy or the new name, which follow the chain.
    pub operand: Option<String>,
    pub rule: Rule,
}

impl Command {
    pub fn parse(words: Vec<String>, line: usize) -> Self {
        let mut command = Self { line, ..Self::default() };
        if words.len() > MAX_WORDS {
            return command;
        }
        command.rule.added_by = Some(line);
        let mut at = 0;
        while at < words.len() {
            let (start, negated) = (at, words[at] == "!" && at + 1 < words.len());
            at += usize::from(negated) + 1;
            for (name, takes, attached) in command.options_in(&words[at - 1]) {
                let mut values: Vec<String> = attached.map(String::from).into_iter().collect();
                if values.is_empty() && matches!(takes, Takes::Word | Takes::WordAndMore) && at < words.len()
                {
                    values.push(words[at].clone());
                    at += 1;
                }
                while matches!(takes, Takes::WordAndMore | Takes::Any)
                    && let Some(word) = words.get(at).filter(|word| !word.starts_with(['-', '!']))
                {
                    values.push(word.clone());
                    at += 1;
                }
                command.take(Given { name, values, words: start..at, negated });
            }
        }
        Self { words, ..command }
    }

    /// A command in `table`, to go before or in place of this one.
    pub fn sibling(&self, words: &[&str]) -> Self {
        let table = self.table.iter().flat_map(|table| ["-t", table]);
        self.with_words(table.chain(words.iter().copied()).map(String::from).collect())
    }

    /// The options in one word, each with the value that is attached to it.
    fn options_in<'a>(&self, word: &'a str) -> Vec<(Cow<'static, str>, Takes, Option<&'a str>)> {
        if let Some(long) = word.strip_prefix("--") {
            let (long, value) =
                long.split_once('=').map_or((long, None), |(long, value)| (long, Some(value)));
            let (name, takes) = self.resolve(long);
            return vec![(name, takes, value)];
        }
        let (mut options, mut letters) = (Vec::new(), word.strip_prefix('-').unwrap_or_default());
        while let Some(&(_, short, takes)) = OWN.iter().find(|(_, short, _)| letters.starts_with(&short[1..]))
        {
            letters = &letters[1..];
            let value = (takes != Takes::Nothing).then(|| std::mem::take(&mut letters));
            options.push((short.into(), takes, value.filter(|value| !value.is_empty())));
        }
        options
    }

    /// A whole name wins over an abbreviation, and only the extensions loaded so far have a say.
    fn resolve(&self, typed: &str) -> (Cow<'static, str>, Takes) {
        let loaded = extensions::loaded_by(&self.rule);
        let find = |fits: &dyn Fn(&str) -> bool| {
            let own =
                OWN.iter().find(|(long, ..)| fits(long)).map(|&(_, short, takes)| (short.into(), takes));
            own.or_else(|| {
                let known =
                    OPTIONS.iter().find(|known| fits(known.spelling) && loaded.contains(&known.extension))?;
                let is_free_text =
                    known.name.ends_with("-prefix") || matches!(known.name, "comment" | "string");
                Some((
                    format!("--{}", known.name).into(),
                    if is_free_text { Takes::Word } else { Takes::Any },
                ))
            })
        };
        find(&|name| name == typed)
            .or_else(|| find(&|name| name.starts_with(typed)))
            .unwrap_or_else(|| (format!("--{typed}").into(), Takes::Any))
    }

    fn take(&mut self, given: Given) {
        let mut values = given.values.iter().cloned();
        if let Some(action) = Action::of(&given.name) {
            // Only -L and -Z go together, and either may name the chain.
            if self.chain.is_none() {
                (self.action, self.chain, self.operand) = (action, values.next(), values.next());
            }
        } else if given.name == "-t" {
            self.table = values.next();
        } else if given.is_part_of_rule() {
            self.rule.terms.push(Term::new(given.name.clone(), given.values.join(" "), given.negated));
        }
        self.options.push(given);
    }

    pub fn number(&self) -> Option<usize> {
        self.operand.as_ref()?.parse().ok()
    }

    pub fn option(&self, name: &str) -> Option<&Given> {
        self.options.iter().find(|given| given.name == name)
    }

    /// The option that holds word number `at`.
    pub fn option_at(&self, at: usize) -> Option<&Given> {
        self.options.iter().rfind(|given| given.words.contains(&at))
    }

    pub fn with_words(&self, words: Vec<String>) -> Self {
        Self::parse(words, self.line)
    }

    /// The same command with `new` in place of some of its words.
    pub fn spliced(&self, old: Range<usize>, new: &[impl AsRef<str>]) -> Self {
        let mut words = self.words.clone();
        words.splice(old, new.iter().map(|word| word.as_ref().into()));
        self.with_words(words)
    }

    /// The same command with another option in place of `old`, negated if that was.
    pub fn with_option(&self, old: &Given, name: &str, value: &str) -> Self {
        self.spliced(old.words.start + usize::from(old.negated)..old.words.end, &[name, value])
    }

    /// The same command with `new` wherever the options that `among` picks have the value `old`.
    pub fn with_value(&self, among: impl Fn(&str) -> bool, old: &str, new: &str) -> Self {
        let mut words = self.words.clone();
        for given in self.options.iter().filter(|given| among(&given.name)) {
            // The values are the last words, though the first may share its word with the option.
            for (word, value) in words[given.words.clone()].iter_mut().rev().zip(given.values.iter().rev()) {
                if value == old {
                    word.replace_range(word.len() - old.len().., new);
                }
            }
        }
        self.with_words(words)
    }

    /// The same command with another chain, rule number or policy in place of `old`.
    pub fn with_operand(&self, old: &str, new: &str) -> Self {
        self.with_value(|name| Action::of(name).is_some(), old, new)
    }

    pub fn with_table(&self, table: &str) -> Self {
        match &self.table {
            Some(old) => self.with_value(|name| name == "-t", old, table),
            None => self.spliced(0..0, &["-t", table]),
        }
    }

    /// The same command with `protocol` selected ahead of everything else in its rule.
    pub fn with_protocol(&self, protocol: &str) -> Self {
        if let Some(old) = self.option("-p") {
            return self.spliced(old.words.clone(), &[""; 0]).with_protocol(protocol);
        }
        let is_extension = |name: &str| name.starts_with("--") || matches!(name, "-m" | "-j" | "-g");
        let first = self.options.iter().find(|given| given.is_part_of_rule() && is_extension(&given.name));
        let at = first.map_or(self.words.len(), |given| given.words.start);
        self.spliced(at..at, &["-p", protocol])
    }
}

impl Given {
    fn is_part_of_rule(&self) -> bool {
        self.name.starts_with("--")
            || matches!(&*self.name, "-p" | "-s" | "-d" | "-i" | "-o" | "-f" | "-m" | "-j" | "-g")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Command {
        Command::parse(shlex::split(text).unwrap(), 0)
    }

    #[test]
    fn spellings_of_one_command_agree() {
        let plain =
            parse("-t nat -I DOCKER 2 ! -s 10.0.0.0/8 -p tcp --dport 80 -j DNAT --to-destination 1.1.1.1");
        for text in [
            "-w 5 -vtnat -IDOCKER 2 ! --src 10.1.2.3/8 -p 6 --destination-port=80 -j DNAT --to 1.1.1.1",
            "--ins=DOCKER 2 ! --source=10.0.0.0/8 --prot TCP --dp 80 --jump DNAT --to-dest 1.1.1.1 --tab nat -w",
        ] {
            let other = parse(text);
            assert_eq!((&other.table, other.action), (&plain.table, Action::Insert), "{text}");
            assert_eq!((&other.chain, other.number()), (&plain.chain, Some(2)), "{text}");
            assert_eq!(other.rule.terms, plain.rule.terms, "{text}");
        }
    }

    #[test]
    fn a_comment_is_not_read_as_options() {
        let command = parse("-A INPUT -m comment --comment '-j DROP' -j LOG --log-prefix -t");
        assert_eq!((command.rule.target(), &command.table), (Some("LOG"), &None));
    }

    #[test]
    fn changes_touch_only_the_value_that_they_name() {
        let command = parse("-nvLnat --table=nat");
        assert_eq!(command.with_table("raw").words, ["-nvLnat", "--table=raw"]);
        assert_eq!(command.with_operand("nat", "NAT").words, ["-nvLNAT", "--table=nat"]);
        let command = parse("-A INPUT -i lo --dport 22 ! -p udp").with_protocol("tcp");
        assert_eq!(command.words.join(" "), "-A INPUT -i lo -p tcp --dport 22");
    }

    #[test]
    fn an_endless_command_is_not_read() {
        let protocols = |count| parse(&"-ptcp ".repeat(count));
        assert_eq!(protocols(MAX_WORDS).with_protocol("udp").words, ["-p", "udp"]);
        assert!(protocols(MAX_WORDS + 1).options.is_empty());
    }
}
