//! Which process of a command is the one to diagnose.
//!
//! Scripts run many commands that fail harmlessly. A process that fails passes the blame to the
//! child whose failure it most likely passed on, and otherwise takes it itself.

use navel_profile::{Feature, Segment};
use navel_scene::{Fact, Outcome, Scene};

/// The fact that a process is blamed for a failure that came some commands after its own.
pub const WENT_ON: &str = "script.went-on";

/// How shells and Python report a mistake in the script itself.
const SLIPS: [&str; 12] = [
    "yntax error",
    ": unbound variable",
    ": parameter not set",
    "ad substitution",
    "\nAttributeError: ",
    "\nIndexError: ",
    "\nKeyError: ",
    "\nModuleNotFoundError: ",
    "\nNameError: ",
    "\nSyntaxError: ",
    "\nTypeError: ",
    "\nZeroDivisionError: ",
];

/// A process that has ended, and may yet become the subject.
pub struct Ended {
    pub segment: Segment,
    pub features: Vec<Feature>,
    pub scene: Scene,
    pub facts: Vec<Fact>,
    /// Whether it sent its standard error to `/dev/null`.
    pub muted: bool,
    /// When it was forked, from the start of the profile.
    pub born_ns: u64,
}

impl Ended {
    /// Whether the user could have noticed its failure.
    fn was_heard(&self) -> bool {
        match self.scene.outcome {
            Outcome::Signal(signal) => signal != libc::SIGPIPE,
            _ => !self.muted && (!self.scene.stderr.is_empty() || self.has_finding()),
        }
    }

    pub fn has_finding(&self) -> bool {
        self.facts.iter().any(|fact| !fact.text.is_empty())
    }

    /// Whether its failure was the answer to a question, as that of `iptables -C` is.
    fn only_asked(&self) -> bool {
        self.facts.iter().any(|fact| fact.values.get("checking").is_some_and(|value| value == true))
    }

    fn end_ns(&self) -> u64 {
        self.segment.start_ns + self.segment.duration_ns
    }
}

/// Standard output counts too, as dash's `echo >&2` writes through that descriptor.
fn shows_usage(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("usage: ") || line.starts_with("Usage: "))
}

struct Suspect {
    ended: Box<Ended>,
    /// How many children had ended before the one that it came from.
    order: u64,
    /// How much the parent had written to standard error by then.
    written: usize,
}

/// The failures among one process's children.
#[derive(Default)]
pub struct Children {
    ended: u64,
    heard: Option<Suspect>,
    quiet: Option<Suspect>,
    /// When the youngest of those that succeeded was forked.
    last_success_ns: u64,
}

impl Children {
    pub fn note_success(&mut self, born_ns: u64) {
        self.ended += 1;
        self.last_success_ns = self.last_success_ns.max(born_ns);
    }

    /// Notes the process that a failed child blames. Returns one that is no longer a suspect.
    pub fn note_failure(&mut self, ended: Ended, written: usize) -> Option<Ended> {
        self.ended += 1;
        if ended.scene.outcome == Outcome::Signal(libc::SIGPIPE) {
            return Some(ended);
        }
        let place = if ended.was_heard() { &mut self.heard } else { &mut self.quiet };
        place
            .replace(Suspect { ended: Box::new(ended), order: self.ended - 1, written })
            .map(|suspect| *suspect.ended)
    }

    /// Settles whom `parent` blames, if anyone but itself. Returns that one, and those that are cleared.
    pub fn settle(self, parent: &Ended) -> (Option<Ended>, Vec<Ended>) {
        let since = |suspect: &Suspect| self.ended - 1 - suspect.order;
        let went_on = |ended: &Ended| self.last_success_ns > ended.end_ns();
        let overtaken = |suspect: &Suspect| {
            let said = parent.scene.stderr.get(suspect.written..).unwrap_or_default();
            let has_slipped = SLIPS.iter().any(|slip| said.contains(slip))
                || [said, &parent.scene.stdout].into_iter().any(shows_usage);
            let was_answered = suspect.ended.only_asked() && went_on(&suspect.ended);
            has_slipped || was_answered || parent.has_finding() && !said.is_empty()
        };
        // A parent that dies of a signal that its child didn't has a failure of its own.
        let passed_on = |suspect: &Suspect| match parent.scene.outcome {
            // Whoever silences a command expects it to fail at times, so only its very status points to it.
            Outcome::Exit(code) if !suspect.ended.muted => code != 0,
            outcome => outcome == suspect.ended.scene.outcome,
        };
        let fits = |suspect: &&Suspect| passed_on(suspect) && !overtaken(suspect);
        let heard = self.heard.as_ref().filter(fits);
        // The last command of a pipeline need not be the last to end.
        let was_last = |quiet: &&Suspect| {
            let is_youngest = self.last_success_ns < quiet.ended.born_ns;
            since(quiet) == 0 || is_youngest && quiet.ended.scene.outcome == parent.scene.outcome
        };
        let quiet = self.quiet.as_ref().filter(fits).filter(was_last);
        // The last child's status is the parent's, unless the two ran side by side, as in `command | grep word`.
        let heard_wins = heard.map(|heard| &heard.ended).is_some_and(|heard| {
            quiet.is_none_or(|quiet| {
                quiet.ended.born_ns < heard.end_ns() || quiet.ended.scene.outcome != parent.scene.outcome
            })
        });
        let quiet_wins = !heard_wins && quiet.is_some();
        let (mut blamed, mut cleared) = (None, Vec::new());
        for (suspect, wins) in [(self.heard, heard_wins), (self.quiet, quiet_wins)] {
            let ended = suspect.map(|suspect| *suspect.ended);
            if wins { blamed = ended } else { cleared.extend(ended) }
        }
        // A clean-up looks just like a script that shrugged the failure off, and later failed by itself.
        if let Some(blamed) = blamed.as_mut().filter(|blamed| went_on(blamed))
            && blamed.facts.iter().all(|fact| fact.name != WENT_ON)
        {
            let text = format!(
                "{} went on to run other commands, so it may have failed for a reason of its own.",
                parent.scene.program
            );
            blamed.facts.push(Fact::new(WENT_ON, text));
        }
        (blamed, cleared)
    }
}
