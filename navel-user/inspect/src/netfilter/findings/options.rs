//! iptables stopped at a word that it didn't know. Often the fault is in what should have loaded it.

use navel_scene::Fact;

use super::{names, needs, series};
use crate::netfilter::attempt::Attempt;
use crate::netfilter::command::{self, Given};
use crate::netfilter::extensions::{self, OPTIONS, VERDICTS};
use crate::netfilter::table::TABLES;
use crate::netfilter::tool::Family;
use crate::spelling::nearest;

pub fn unknown(attempt: &Attempt) -> Option<Fact> {
    let (command, word) = (&attempt.command, &attempt.complaint.subject);
    let at = command.words.iter().position(|found| found == word)?;
    let typed = word.strip_prefix("--").and_then(|rest| rest.split('=').next());
    let (Some(typed), Some(given)) = (typed, command.option_at(at)) else { return respelt(attempt, at) };
    let option = format!("--{typed}");
    let owners = owners(attempt, typed);

    // The command does ask for an extension that has this option.
    let mut asked = extensions::loaded_by(&command.rule).into_iter();
    if let Some(owner) =
        asked.find(|extension| owners.contains(extension) && is_for_family(attempt, extension))
    {
        return if needs::lacks_in_kernel(attempt, owner) {
            Some(needs::not_in_kernel(attempt, owner))
        } else if attempt.installed().has_library(owner) {
            let names_owner = |other: &&Given| matches!(&*other.name, "-m" | "-j") && other.values == [owner];
            too_early(attempt, given, command.options.iter().find(names_owner).or(command.option("-p"))?)
        } else if extensions::is_target(owner) {
            names::target(attempt)
        } else {
            needs::library_of(attempt, owner)
        };
    }

    let own_family = owners.iter().filter(|owner| is_for_family(attempt, owner));
    let protocols: Vec<&str> = own_family.filter_map(|owner| extensions::protocol_of(owner)).collect();
    if !protocols.is_empty() {
        return needs::lacking_protocol(attempt, command, &option, &protocols);
    }
    if let Some(name) = would_be_owner(attempt, given, &owners) {
        if let Some(meant) = names::same_but_for_case(name, attempt.installed().targets())
            .filter(|meant| owners.contains(meant) || owners.is_empty())
        {
            let retry = command.with_value(|option| option == "-j", name, meant);
            return Some(attempt.suggest(names::case_differs("target", name, meant), [retry]));
        }
        // A chain takes no options, so finding one of that name elsewhere would not explain the failure.
        if let Some(fact) = names::target(attempt).filter(|fact| !fact.name.ends_with("-has-chain")) {
            return Some(fact);
        }
        if !attempt.outline().is_some_and(|table| table.has(name)) && !attempt.installed().has_library(name) {
            return None;
        }
    }
    let is_exact = owners.iter().any(|owner| extensions::has_option(owner, &option));
    let installed: Vec<&str> =
        owners.into_iter().filter(|owner| attempt.installed().has_library(owner)).collect();
    let Some(&owner) = installed.first().filter(|_| is_exact) else { return respelt(attempt, at) };
    let loader = |owner: &&str| format!("{} {owner}", if extensions::is_target(owner) { "-j" } else { "-m" });
    let loaders = series(&installed.iter().map(loader).collect::<Vec<_>>(), "or");
    let text = format!("{option} is an option of {loaders}, which the rule doesn't have.");
    let fact =
        Fact::new("netfilter.option-without-extension", text).with("option", option).with("loader", loaders);
    // A match with none of its own options, as in `-m conntrack --state`, was meant to be this one.
    let at = given.words.start;
    let mistaken = command.options.iter().find(|other| {
        other.name == "-m"
            && other.words.end == at
            && other.values.iter().any(|it| it == "state" || it == "conntrack")
    });
    let place = mistaken.map_or(at..at, |other| other.words.clone());
    Some(
        attempt
            .suggest(fact, (!extensions::is_target(owner)).then(|| command.spliced(place, &["-m", owner]))),
    )
}

/// The extensions that have an option of that name, or failing that one that it abbreviates.
fn owners(attempt: &Attempt, typed: &str) -> Vec<&'static str> {
    let asked: Vec<&str> = attempt.command.rule.extensions().collect();
    let is_whole = OPTIONS.iter().any(|known| known.spelling == typed);
    let owners = OPTIONS.iter().filter(|known| {
        // A few letters, such as `--port`, say too little to point at an extension that the rule lacks.
        let may_shorten = asked.contains(&known.extension) || !is_whole && typed.len() >= 5;
        known.spelling == typed || may_shorten && known.spelling.starts_with(typed)
    });
    let mut owners: Vec<&str> = owners.map(|known| known.extension).collect();
    owners.dedup();
    owners
}

fn is_for_family(attempt: &Attempt, extension: &str) -> bool {
    match attempt.tool.family {
        Family::V4 => !matches!(extension, "icmp6" | "mh"),
        Family::V6 => extension != "icmp",
    }
}

/// The name after `-j`, if the option would be its own were there a target of that name.
fn would_be_owner<'a>(attempt: &'a Attempt, given: &Given, owners: &[&str]) -> Option<&'a str> {
    let jump = attempt.command.option("-j")?;
    let name = jump.values.first()?.as_str();
    let follows = jump.words.end == given.words.start;
    let fits = owners.iter().any(|owner| extensions::is_target(owner)) || owners.is_empty() && follows;
    (fits && !VERDICTS.contains(&name)).then_some(name)
}

/// The option comes ahead of the `-p`, `-m` or `-j` that makes it known.
fn too_early(attempt: &Attempt, given: &Given, loader: &Given) -> Option<Fact> {
    let command = &attempt.command;
    if loader.words.start < given.words.start {
        return None;
    }
    let (words, at) = (&command.words[loader.words.clone()], given.words.start);
    let text = format!("{} works only after {}, which comes later.", given.name, words.join(" "));
    let fact = Fact::new("netfilter.option-too-early", text)
        .with("option", &given.name)
        .with("loader", words.join(" "));
    Some(attempt.suggest(fact, [command.spliced(loader.words.clone(), &[""; 0]).spliced(at..at, words)]))
}

/// An extension asked for the protocol, and the rule selects it further on.
pub fn late_protocol(attempt: &Attempt) -> Option<Fact> {
    let mut options = attempt.command.options.iter();
    let given = options.find(|given| given.name.contains("port") || given.name.starts_with("--to-"))?;
    too_early(attempt, given, attempt.command.option("-p")?)
}

/// No extension has the option in word number `at`. One that is loaded may have a similar one.
fn respelt(attempt: &Attempt, at: usize) -> Option<Fact> {
    let (command, word) = (&attempt.command, &attempt.command.words[at]);
    let typed = word.trim_start_matches('-').split('=').next()?;
    let loaded = extensions::loaded_by(&command.rule);
    let known = OPTIONS.iter().filter(|known| loaded.contains(&known.extension)).map(|known| known.spelling);
    let known = known.chain(command::own_options());
    let meant = nearest(typed, known).filter(|_| word.starts_with("--"));
    let text = format!("Neither iptables nor an extension that the rule loads has an option {word}.");
    let mut fact = Fact::new("netfilter.no-such-option", text).with("option", word);
    if typed == "icmp-type" {
        fact.text += " IPv6 has -p icmpv6 and --icmpv6-type, with numbers of its own.";
    }
    let Some(meant) = meant else { return Some(fact) };
    fact.text += &format!(" The nearest is --{meant}.");
    let retry = command.spliced(at..at + 1, &[word.replacen(typed, meant, 1)]);
    Some(attempt.suggest(fact.with("meant", format!("--{meant}")), [retry]))
}

/// A word that belongs to no option. The fault is often in the word before it.
pub fn stray(attempt: &Attempt) -> Option<Fact> {
    const DASHES: [char; 5] = ['–', '—', '−', '‑', '‐'];
    let (command, word) = (&attempt.command, &attempt.complaint.subject);
    let found = |text: String| Fact::new("netfilter.stray-word", text).with("word", word);
    if word == "COMMIT" || word.starts_with('*') {
        return attempt.input.as_ref().map(|_| super::values::no_commit(attempt));
    }
    let words = &command.words;
    // Navel doesn't know how many values an extension's option takes, so one may have swallowed the word.
    let places = || (0..words.len()).filter(|&at| words[at] == *word);
    let at = places().find(|&at| command.option_at(at).is_none()).or_else(|| places().next_back())?;
    let before = |steps: usize| at.checked_sub(steps).map_or("", |at| words[at].as_str());
    let is_long = |name: &str| {
        command::own_options().any(|own| own == name) || OPTIONS.iter().any(|known| known.spelling == name)
    };
    let (text, retry) = if word.starts_with(DASHES) {
        let plain = |word: &String| match word
            .strip_prefix(DASHES)
            .map(|rest| rest.trim_start_matches(DASHES).trim_start_matches('-'))
        {
            Some(name) => format!("{}{name}", if name.len() > 1 { "--" } else { "-" }),
            None => word.clone(),
        };
        let text =
            format!("{word} starts with a typographic dash, as text copied from a web page often does.");
        (text, Some(command.with_words(words.iter().map(plain).collect())))
    } else if before(1) == "!" {
        let text = format!("The ! goes before {}, and not after it.", before(2));
        (text, Some(command.spliced(at.checked_sub(2)?..at, &["!", before(2)])))
    } else if before(1).strip_prefix('-').is_some_and(|name| name.len() > 1 && is_long(name)) {
        let text = format!("{} has one dash, and a long option takes two.", before(1));
        (text, Some(command.spliced(at - 1..at, &[format!("-{}", before(1))])))
    } else if before(1).starts_with('-')
        && command.option_at(at - 1).is_some_and(|given| given.values == [before(1)])
    {
        (format!("{} has no value, so it took {} for one. Is a variable empty?", before(2), before(1)), None)
    } else if VERDICTS.contains(&&**word) && command.rule.target().is_none() {
        (format!("{word} needs -j before it."), Some(command.spliced(at..at, &["-j"])))
    } else if TABLES.contains(&&**word) && command.table.is_none() && attempt.input.is_none() {
        (format!("The table {word} needs -t before it."), Some(command.spliced(at..at, &["-t"])))
    } else if at == 0 && attempt.input.is_some() && word.ends_with("tables") {
        let text = "A line of a restore holds a command's options, without the program's name.";
        (text.into(), Some(command.spliced(0..1, &[""; 0])))
    } else if words[..at].iter().any(|earlier| earlier.starts_with(['“', '„', '‘'])) {
        ("The quotes before it are typographic ones, which a shell takes for letters.".into(), None)
    } else {
        (format!("No option takes the word {word:?}."), None)
    };
    Some(attempt.suggest(found(text), retry))
}
