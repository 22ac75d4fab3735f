//! The `ip` or `tc` command that failed, be it a command line or a line of a batch, and corrections of it.

use std::path::Path;

use navel_scene::{Fact, Scene};

use crate::place::Place;
use crate::{inputs, namespace};

const MAX_BATCH_BYTES: u64 = 64 << 20;
const BATCH_FAILURE: &str = "Command failed ";

/// For any other program, all but `complaint` is empty.
#[derive(Debug, Default)]
pub struct Command {
    /// `ip` or `tc`.
    pub tool: &'static str,
    /// The name after `-netns`.
    pub namespace: Option<String>,
    /// The options that a repeat of the command needs, such as `-6`.
    options: Vec<String>,
    /// The object, the verb and their arguments: `route`, `add`, and so on.
    pub words: Vec<String>,
    /// The number of the line, in a batch.
    line: Option<usize>,
    /// What the process said about its failure; of a batch, about the last one.
    pub complaint: String,
}

impl Command {
    pub fn of(scene: &Scene) -> Self {
        let called = scene.argv.first().and_then(|word| Path::new(word).file_name()).unwrap_or_default();
        let Some(tool) = ["ip", "tc"].into_iter().find(|&tool| scene.program == tool || called == tool)
        else {
            return Self { complaint: format!("{}{}", scene.stdout, scene.stderr), ..Self::default() };
        };
        let mut command = Self { tool, complaint: scene.stderr.clone(), ..Self::default() };
        let mut words = scene.argv.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).peekable();
        let mut batch = None;
        while let Some(option) = words.next_if(|word| word.starts_with('-')) {
            let name = option.trim_start_matches('-');
            let is = |full: &str| abbreviates(name, full);
            if is("netns") {
                command.namespace = words.next();
            } else if is("batch") {
                batch = words.next();
            } else if matches!(name, "cf" | "conf")
                || tool == "ip" && (is("family") || is("loops") || name.starts_with("rc"))
            {
                command.options.extend([Some(option), words.next()].into_iter().flatten());
            } else if !is("force") {
                command.options.push(option);
            }
        }
        match batch {
            Some(file) if scene.outcome.failed() => command.find_in_batch(&read_batch(scene, &file)),
            Some(_) => {}
            None => command.words = words.collect(),
        }
        command
    }

    fn find_in_batch(&mut self, batch: &str) {
        // Each failure ends in `Command failed FILE:LINE`, except one that ends the process at once.
        let (mut failed, mut said, mut unfinished) = (0, String::new(), String::new());
        for line in self.complaint.lines().filter(|line| !line.starts_with("Warning")) {
            match line.strip_prefix(BATCH_FAILURE).and_then(|place| place.rsplit(':').next()?.parse().ok()) {
                Some(number) => (failed, said) = (number, std::mem::take(&mut unfinished)),
                None => unfinished.extend([line, "\n"]),
            }
        }
        let mut commands = batch_commands(batch);
        let found = if unfinished.is_empty() {
            self.complaint = said;
            commands.find(|(number, _)| *number == failed)
        } else {
            self.complaint = unfinished;
            let quoted = self.complaint.split('"').nth(1).unwrap_or_default();
            commands.find(|(number, words)| *number > failed && words.iter().any(|word| word == quoted))
        };
        if let Some((number, words)) = found {
            (self.line, self.words) = (Some(number), words);
        }
    }

    pub fn is_iproute2(&self) -> bool {
        !self.tool.is_empty()
    }

    pub fn object_is(&self, object: &str) -> bool {
        self.words.first().is_some_and(|word| abbreviates(word, object))
    }

    pub fn verb_is(&self, verb: &str) -> bool {
        self.words.get(1).is_some_and(|word| abbreviates(word, verb))
    }

    /// What follows the object and the verb.
    pub fn arguments(&self) -> &[String] {
        self.words.get(2..).unwrap_or_default()
    }

    pub fn value_of(&self, keyword: &str) -> Option<&str> {
        self.arguments().windows(2).find(|pair| pair[0] == keyword).map(|pair| pair[1].as_str())
    }

    pub fn with_verb(&self, verb: &str) -> Option<Vec<String>> {
        self.with_word(1, verb)
    }

    pub fn with_word(&self, position: usize, word: &str) -> Option<Vec<String>> {
        let mut words = self.words.clone();
        word.clone_into(words.get_mut(position)?);
        Some(words)
    }

    /// The words, with the first argument that is `wrong` put right.
    pub fn replacing(&self, wrong: &str, right: &str) -> Option<Vec<String>> {
        self.with_word(2 + self.arguments().iter().position(|word| word == wrong)?, right)
    }

    /// The words, with another value after a keyword.
    pub fn setting(&self, keyword: &str, value: &str) -> Option<Vec<String>> {
        self.with_word(3 + self.arguments().iter().position(|word| word == keyword)?, value)
    }

    pub fn appending(&self, more: &[&str]) -> Option<Vec<String>> {
        (!self.words.is_empty())
            .then(|| self.words.iter().cloned().chain(more.iter().map(|&word| word.into())).collect())
    }

    /// Adds the values that fixes are built from: `ip`, `ip_route`, `tc` and `sysctl`, which run those where
    /// the failure was, and `again`, the failed command. The finding's `corrected` words become a command.
    /// Where no command can reach that namespace there are none, lest a fix change the wrong one.
    pub fn with_commands(&self, mut finding: Fact, place: &Place) -> Fact {
        let corrected =
            finding.values.remove("corrected").and_then(|words| serde_json::from_value(words).ok());
        let whole = |words: &Vec<String>| {
            let tool = place.run(self.tool).filter(|_| !words.is_empty())?;
            Some([&tool[..], &self.options, words].concat())
        };
        let mut finding =
            finding.with("again", whole(&self.words)).with("corrected", corrected.as_ref().and_then(whole));
        for tool in ["ip", "tc", "sysctl"] {
            finding = finding.with(tool, place.run(tool));
        }
        let family = finding.values.get("family").and_then(|family| family.as_str()).map(String::from);
        let route = place
            .run("ip")
            .map(|ip| ip.into_iter().chain(family).chain(["route".into()]).collect::<Vec<_>>());
        finding = finding.with("ip_route", route);
        finding.values.retain(|_, value| !value.is_null());
        finding
    }

    pub fn batch_fact(&self) -> Option<Fact> {
        let text = format!("Line {} of the batch failed: {}", self.line?, self.words.join(" "));
        Some(Fact::new("batch.line-failed", text).with("batch_line", self.line))
    }
}

/// iproute2 takes any beginning of a keyword for the keyword.
fn abbreviates(word: &str, keyword: &str) -> bool {
    !word.is_empty() && keyword.starts_with(word)
}

fn read_batch(scene: &Scene, file: &str) -> String {
    let path = scene.cwd.join(file);
    let bytes = if matches!(file, "-" | "/dev/stdin") {
        scene.stdin.clone()
    } else {
        namespace::in_files(scene, || inputs::whole(&path, MAX_BATCH_BYTES))
            .ok()
            .flatten()
            .unwrap_or_default()
    };
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The commands of a batch, each with the number of its last line.
fn batch_commands(batch: &str) -> impl Iterator<Item = (usize, Vec<String>)> {
    let mut begun = String::new();
    batch.lines().zip(1..).filter_map(move |(line, number)| {
        begun.push_str(line.trim_end_matches('\\'));
        if line.ends_with('\\') {
            return None;
        }
        Some((number, shlex::split(&std::mem::take(&mut begun))?))
    })
}
