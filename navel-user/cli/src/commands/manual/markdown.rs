//! The command line's help as Markdown, for the reference.

use clap::{Arg, Command};

use super::shown;

/// A table of the commands, and a section for each. `navel` must have been built.
pub fn of(navel: &Command) -> String {
    let row = |command: &Command| {
        let name = command.get_name();
        format!("| [`{name}`](#navel-{name}) | {} |\n", about(command))
    };
    let (rows, sections): (String, String) = shown(navel).map(|it| (row(it), section(it))).unzip();
    format!("| command | what it does |\n|---|---|\n{rows}{sections}")
}

fn section(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    let usage = Vec::from_iter(usage.trim_start_matches("Usage:").lines().map(str::trim)).join("\n");
    let name = command.get_bin_name().unwrap_or_default();
    let mut text = format!("\n### {name}\n\n{}.\n\n```text\n{usage}\n```\n", about(command));
    let mut arguments = Vec::from_iter(command.get_arguments());
    arguments.retain(|argument| !argument.is_hide_set() && argument.get_id() != "help");
    arguments.sort_by_key(|argument| !argument.is_positional());
    if !arguments.is_empty() {
        text += "\n| argument | meaning |\n|---|---|\n";
    }
    for argument in arguments {
        let [name, meaning] = [spelling(argument), meaning(argument)].map(|cell| cell.replace('|', "\\|"));
        text += &format!("| `{name}` | {meaning} |\n");
    }
    text.extend(shown(command).map(section));
    text
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn spelling(argument: &Arg) -> String {
    match (argument.get_short(), argument.get_long()) {
        (Some(short), Some(_)) => format!("-{short}, {argument}"),
        _ => argument.to_string(),
    }
}

fn meaning(argument: &Arg) -> String {
    let mut text = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let mut add = |what: &str, values: Vec<String>| {
        if argument.get_action().takes_values() && !values.is_empty() {
            text += &format!(" [{what}: `{}`]", values.join("`, `"));
        }
    };
    add("one of", argument.get_possible_values().iter().map(|it| it.get_name().into()).collect());
    add("also", argument.get_visible_aliases().into_iter().flatten().map(|it| format!("--{it}")).collect());
    add("default", argument.get_default_values().iter().map(|it| it.display().to_string()).collect());
    text
}
