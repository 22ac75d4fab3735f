//! The input of `iptables-restore`: the line that failed, and what the lines before it did to its table.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use navel_scene::Scene;

use super::command::{Action, Command};
use super::complaint::{Complaint, Kind};
use super::table::Table;
use super::tool::Tool;
use crate::inputs;
use crate::namespace::in_files;

const MOST_BYTES: u64 = 64 << 20;
/// Nothing is said of a later line.
const MOST_LINES: usize = 1_000_000;

#[derive(Debug)]
pub struct Input {
    /// The file that it came from, as the user's shell would name it. `None` for a pipe, or for one that is out of reach.
    pub file: Option<String>,
    /// The arguments other than that file.
    pub options: Vec<String>,
    /// Whether the tables keep what they held, for `--noflush`.
    pub keeps_rules: bool,
    lines: Vec<String>,
    /// The numbers of the lines that begin or end a table, since every rule's table is asked for.
    bounds: Vec<usize>,
}

impl Input {
    pub fn of(scene: &Scene, tool: &Tool) -> Option<Self> {
        let (keeps_rules, named) = read_arguments(&tool.arguments);
        let redirected = || std::fs::read_link(format!("/proc/{}/fd/0", scene.pid)).ok();
        let file = named.map(|at| scene.cwd.join(&tool.arguments[at])).or_else(redirected);
        let identity = |file: &Path| file.metadata().ok().map(|found| (found.dev(), found.ino()));
        let read = |file: &Path| {
            (!file.starts_with("/dev") && !file.starts_with("/proc")).then_some(())?;
            inputs::whole(file, MOST_BYTES).zip(identity(file))
        };
        let found = file.as_deref().and_then(|file| in_files(scene, || read(file)).ok()?);
        // What the process read is the better witness, and a file that starts otherwise is not its input.
        let found = found.filter(|(contents, _)| named.is_some() || contents.starts_with(&scene.stdin));
        let text = String::from_utf8_lossy(found.as_ref().map_or(&scene.stdin, |(contents, _)| contents));
        let lines: Vec<String> = text.split_terminator('\n').take(MOST_LINES).map(String::from).collect();
        // A fix is run here, where a container's path may be that of another file.
        let file = file.filter(|file| found.as_ref().is_some_and(|found| identity(file) == Some(found.1)));
        let file = file.and_then(|file| {
            let here = std::env::current_dir().unwrap_or_default();
            let short = file.strip_prefix(here).ok().and_then(Path::to_str);
            Some(short.filter(|short| !short.starts_with('-')).or(file.to_str())?.into())
        });
        let mut options = tool.arguments.clone();
        named.map(|at| options.remove(at));
        let is_bound = |number: &usize| lines[number - 1].starts_with('*') || lines[number - 1] == "COMMIT";
        let bounds = (1..=lines.len()).filter(is_bound).collect();
        (!lines.is_empty()).then_some(Self { file, options, keeps_rules, lines, bounds })
    }

    /// The line with that number, from 1.
    pub fn line(&self, number: usize) -> &str {
        self.lines.get(number.wrapping_sub(1)).map_or("", String::as_str)
    }

    /// The line that `complaint` is about.
    pub fn failed_line(&self, complaint: &Complaint) -> Option<usize> {
        let named = complaint.line.filter(|&line| line <= (self.lines.len() + 1).min(MOST_LINES))?;
        if complaint.kind != Kind::NoTarget || self.line(named) != "COMMIT" {
            return Some(named);
        }
        // nft looks for the chains only when it commits.
        let (start, _) = self.section(named)?;
        (start..named).find(|&number| {
            self.line(number).contains(&complaint.subject)
                && self.command(number).rule.target() == Some(&complaint.subject)
        })
    }

    /// The number of the heading that line `number` stands under, and the table that it names.
    pub fn section(&self, number: usize) -> Option<(usize, &str)> {
        // A COMMIT belongs to the table that it ends.
        let last = number - usize::from(self.line(number) == "COMMIT");
        let at = *self.bounds[..self.bounds.partition_point(|&bound| bound <= last)].last()?;
        Some((at, self.line(at).strip_prefix('*')?.split([' ', '\t']).next()?))
    }

    /// The command on a line. That of a chain's heading sets its policy.
    pub fn command(&self, number: usize) -> Command {
        let line = self.line(number);
        let words = match line.strip_prefix(':') {
            Some(heading) => {
                ["-P"].into_iter().chain(heading.split_whitespace().take(2)).map(String::from).collect()
            }
            None if line.starts_with(['*', '#']) => Vec::new(),
            // Counters may come first, as in `[12:3456] -A INPUT`.
            None => split(
                line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(line, |parts| parts.1),
            ),
        };
        Command::parse(words, number)
    }

    /// Does to `table` what its section does ahead of line `number`. The kernel has earlier sections.
    pub fn replay(&self, table: &mut Table, number: usize) {
        for at in self.section(number).map_or(number, |(start, _)| start + 1)..number {
            let command = self.command(at);
            match &command.chain {
                Some(chain) if command.action == Action::Policy && self.line(at).starts_with(':') => {
                    table.declare(chain);
                }
                _ => table.apply(&command),
            }
        }
    }
}

/// Whether `--noflush` is given, and which of the arguments is the file.
fn read_arguments(arguments: &[String]) -> (bool, Option<usize>) {
    let (mut keeps_rules, mut file) = (false, None);
    let mut words = arguments.iter().enumerate().peekable();
    while let Some((at, word)) = words.next() {
        let Some(option) = word.strip_prefix('-') else {
            file = Some(at);
            continue;
        };
        let (takes_word, may_take_number);
        if let Some(long) = option.strip_prefix('-') {
            keeps_rules |= long.starts_with('n');
            takes_word = "table".starts_with(long) || "modprobe".starts_with(long);
            may_take_number = long.starts_with('w');
        } else {
            let (flags, rest) = option.split_at(option.find(['T', 'M']).unwrap_or(option.len()));
            keeps_rules |= flags.contains('n');
            (takes_word, may_take_number) = (rest.len() == 1, flags.ends_with(['w', 'W']));
        }
        words.next_if(|(_, next)| takes_word || may_take_number && next.parse::<u32>().is_ok());
    }
    (keeps_rules, file)
}

/// Splits as iptables-restore does: only double quotes group, and only within them does a backslash escape.
fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (letter, quoted) {
            ('"', false) => quoted = true,
            ('"', true) => {
                quoted = false;
                words.push(std::mem::take(&mut word));
            }
            ('\\', true) => word.extend(letters.next()),
            (' ' | '\t', false) => words.extend((!word.is_empty()).then(|| std::mem::take(&mut word))),
            _ => word.push(letter),
        }
    }
    words.extend((!word.is_empty()).then_some(word));
    words
}

/// The line that [`split`] reads as `words`.
pub fn join(words: &[String]) -> String {
    let quote = |word: &String| {
        if word.is_empty() || word.contains([' ', '\t', '"']) {
            format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
        } else {
            word.clone()
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_joining_and_splitting() {
        let words = ["--comment", r#"say "it's \ ok""#, "--log-prefix", "", r"a\b"].map(String::from);
        assert_eq!(split(&join(&words)), words);
    }

    #[test]
    fn values_of_options_are_not_taken_for_the_file() {
        for (text, expected) in [
            ("-w 5 -T nat", (false, None)),
            ("-cnw rules", (true, Some(1))),
            ("rules -Tnat --wait 3", (false, Some(0))),
            ("--table nat --nofl --counters rules", (true, Some(4))),
        ] {
            assert_eq!(read_arguments(&shlex::split(text).unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn a_file_in_another_root_is_read_but_not_named_for_a_fix() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("etc")).unwrap();
        std::fs::write(root.path().join("etc/passwd"), "*nat\n").unwrap();
        let open = |path: &Path| Some(std::fs::File::open(path).unwrap().into());
        let mut scene = Scene { program: "xtables-nft-multi".into(), ..Scene::default() };
        scene.argv = vec!["iptables-restore".into(), "/etc/passwd".into()];
        (scene.namespaces.mount, scene.namespaces.root) =
            (open("/proc/self/ns/mnt".as_ref()), open(root.path()));
        let input = Input::of(&scene, &Tool::of(&scene).unwrap()).unwrap();
        assert_eq!((input.line(1), input.file.as_deref()), ("*nat", None));
    }
}
