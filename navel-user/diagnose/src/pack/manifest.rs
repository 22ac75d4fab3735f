//! The contents of `pack.toml`.

use std::collections::{BTreeMap, BTreeSet};

use navel_learn::NORMAL;
use serde::Deserialize;

use crate::{FixScript, Values};

/// The label of failures that have none of a pack's causes.
pub const OTHER: &str = "other";

const DEFAULT_RUNS: usize = 20;

/// The keys before the first cause: all that it takes to choose a pack.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Head {
    pub format: u32,
    #[serde(default)]
    pub description: String,
    /// Globs on an executable's base name.
    #[serde(default)]
    pub programs: Vec<String>,
    /// The causes whose runs may exit 0.
    #[serde(default)]
    pub silent: Vec<String>,
    /// Whether a diagnosis quotes the command line of a process under a script. Some programs' hold passwords.
    #[serde(default)]
    pub show_command: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(flatten)]
    pub head: Head,
    #[serde(default)]
    runs: BTreeMap<String, usize>,
    /// The most specific first.
    #[serde(default, rename = "cause")]
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    pub name: String,
    pub title: String,
    pub explanation: String,
    pub fix: String,
    pub command: Option<String>,
    /// Conditions that must all hold. Each is facts joined by `|`, with `!` for an absent one.
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(default)]
    conclusive: Option<Proof>,
    #[serde(default)]
    pub any_program: bool,
}

/// When facts alone establish a cause whose needs are met.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "true, false or a list of facts")]
enum Proof {
    Always(bool),
    /// Further conditions, written as needs are.
    Given(Vec<String>),
}

impl Manifest {
    pub fn cause(&self, name: &str) -> Option<&Cause> {
        self.causes.iter().find(|cause| cause.name == name)
    }

    pub fn is_silent(&self, label: &str) -> bool {
        self.head.silent.iter().any(|name| name == label)
    }

    /// Whether runs may carry this label.
    pub fn knows(&self, label: &str) -> bool {
        [NORMAL, OTHER].contains(&label) || self.cause(label).is_some()
    }

    /// How many training runs a label gets.
    pub fn runs(&self, label: &str) -> usize {
        self.runs.get(label).or(self.runs.get("default")).copied().unwrap_or(DEFAULT_RUNS)
    }

    /// Finds the mistakes that would otherwise show only when a user meets the cause.
    pub(super) fn validate(&self) -> Result<(), String> {
        if self.head.programs.is_empty() {
            return Err("`programs` must name at least one program".into());
        }
        let mut names = BTreeSet::from([NORMAL, OTHER, "default"]);
        for cause in &self.causes {
            if !names.insert(&cause.name) {
                return Err(format!("the name {:?} is taken", cause.name));
            }
            cause.validate().map_err(|reason| format!("cause {}: {reason}", cause.name))?;
        }
        match self.head.silent.iter().chain(self.runs.keys()).find(|name| !names.contains(name.as_str())) {
            Some(name) => Err(format!("{name:?}, in `silent` or `runs`, is not one of the causes")),
            None => Ok(()),
        }
    }
}

impl Cause {
    /// A label of which nothing is known but its name.
    pub(crate) fn bare(label: &str) -> Self {
        // As a string in an expression, nothing in the label is taken for a template.
        let title = format!("{{{{ {} }}}}", serde_json::Value::from(label));
        Self { name: label.into(), title, ..Self::default() }
    }

    /// Its title where there are no values to name.
    pub fn plain_title(&self) -> String {
        Values::default().text_or_plain(&self.title)
    }

    /// Its command as a script, if with these `values` that comes to the command that was `suggested`.
    pub fn script(&self, values: &Values, suggested: &str) -> Option<FixScript> {
        let template = self.command.as_deref()?;
        values.command(template).filter(|command| command == suggested).and(values.script(template))
    }

    /// The first of its needs that `facts` don't meet.
    pub fn unmet_need(&self, facts: &[&str]) -> Option<&str> {
        self.needs.iter().map(String::as_str).find(|need| !holds(need, facts))
    }

    pub fn is_established_by(&self, facts: &[&str]) -> bool {
        self.unmet_need(facts).is_none()
            && match &self.conclusive {
                Some(Proof::Given(conditions)) => conditions.iter().all(|condition| holds(condition, facts)),
                Some(Proof::Always(true)) => true,
                _ => self.any_program,
            }
    }

    /// Whether `fact` is among those that speak for it.
    pub fn rests_on(&self, fact: &str) -> bool {
        let proof = match &self.conclusive {
            Some(Proof::Given(conditions)) => &conditions[..],
            _ => &[],
        };
        self.needs
            .iter()
            .chain(proof)
            .flat_map(|condition| condition.split('|'))
            .any(|term| term.trim() == fact)
    }

    fn validate(&self) -> Result<(), String> {
        if self.is_established_by(&[]) {
            return Err("it is conclusive, so it must name a fact that has to be there".into());
        }
        let nothing = Values::default();
        for (key, text) in [("title", &self.title), ("explanation", &self.explanation), ("fix", &self.fix)] {
            nothing.text(text).map_err(|error| format!("`{key}` must render with no values: {error}"))?;
        }
        let command = self.command.as_deref().unwrap_or_default();
        let parsed = minijinja::Environment::new().template_from_str(command).map(drop);
        parsed.map_err(|error| format!("`command`: {error}"))
    }
}

fn holds(condition: &str, facts: &[&str]) -> bool {
    condition.split('|').map(str::trim).any(|term| match term.strip_prefix('!') {
        Some(absent) => !facts.contains(&absent.trim()),
        None => facts.contains(&term),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(cause: &str) -> Result<Manifest, String> {
        let text = format!(
            "format = 1\nprograms = ['p']\n[[cause]]\nname = 'c'\nexplanation = 'e'\nfix = 'f'\n{cause}"
        );
        let manifest: Manifest = toml::from_str(&text).map_err(|error| error.to_string())?;
        manifest.validate().map(|()| manifest)
    }

    #[test]
    fn needs_take_alternatives_and_absences() {
        let manifest = parse("title = 't'\nneeds = ['a | b', '!c']").unwrap();
        let cause = &manifest.causes[0];
        assert_eq!(cause.unmet_need(&["b"]), None);
        assert_eq!(cause.unmet_need(&["d"]), Some("a | b"));
        assert_eq!(cause.unmet_need(&["a", "c"]), Some("!c"));
    }

    #[test]
    fn mistakes_are_named() {
        for (cause, complaint) in [
            ("title = '{{ device }} is down'", "`title` must render with no values"),
            ("title = 't'\nconclusive = true\nneeds = ['!a']", "must name a fact"),
            ("title = 't'\ncommand = '{{ oops'", "`command`"),
            ("title = 't'\nneed = ['a']", "unknown field `need`"),
        ] {
            let error = parse(cause).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
