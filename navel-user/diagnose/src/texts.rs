//! Fills in a cause's texts and its command from the values of facts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use navel_scene::{Fact, Scene};
use serde::{Deserialize, Serialize};

use crate::script::{FixScript, parameter};

/// A text takes some tens of steps. Without a limit, loops in a pack could hold up every diagnosis.
const MOST_STEPS: u64 = 100_000;

/// What a cause's templates can refer to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Values(BTreeMap<String, Value>);

impl Default for Values {
    fn default() -> Self {
        Self::new(&[], &[], None)
    }
}

impl Values {
    /// Where several of `facts` have a value of one name, the first wins.
    pub(crate) fn new(names: &[&str], facts: &[&Fact], scene: Option<&Scene>) -> Self {
        let mut values = BTreeMap::from([("facts", Value::from_serialize(names))]);
        if let Some(scene) = scene {
            values.insert("program", called_name(scene).into());
            // A command with a mangled word in it would not be the user's command.
            let words: Option<Vec<&str>> = scene.argv.iter().map(|word| word.to_str()).collect();
            values.extend(words.map(|words| ("argv", Value::from_serialize(words))));
        }
        let found = facts.iter().rev().flat_map(|fact| &fact.values).filter(|(_, value)| !value.is_null());
        values.extend(found.map(|(key, value)| (*key, Value::from_serialize(value))));
        Self(values.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(Value::is_true)
    }

    /// Prose, on one line.
    pub(crate) fn text(&self, template: &str) -> Result<String, Error> {
        let text = self.render(template, |value| match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => quote(value),
            // Or else it would pass for a space, and a name that ends in one for the name without it.
            _ => Ok(value.to_string().replace('\r', r"\r")),
        })?;
        Ok(text.split_ascii_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Prose that falls back on its wording for no values, should those at hand not suit it.
    pub(crate) fn text_or_plain(&self, template: &str) -> String {
        self.text(template).or_else(|_| Self::default().text(template)).unwrap_or_else(|_| template.into())
    }

    /// A shell command in which no value can be more than words. `None` if a value is missing.
    pub(crate) fn command(&self, template: &str) -> Option<String> {
        let command = self.render(template, |value| {
            // No quoting keeps these from acting on the terminal that the command is pasted into.
            let words = quote(value).ok().filter(|words| !words.contains(char::is_control));
            words.ok_or_else(|| ErrorKind::BadEscape.into())
        });
        command.ok().map(|command| command.trim().to_owned()).filter(|command| !command.is_empty())
    }

    /// The same command, with the values kept out of its text.
    pub(crate) fn script(&self, template: &str) -> Option<FixScript> {
        let arguments = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&arguments);
        let text = self.render(template, move |value| {
            words(value, &|word| parameter(&mut shared.lock().expect("nothing panics with it"), word))
        });
        let arguments = Arc::into_inner(arguments)?.into_inner().ok()?;
        Some(FixScript { text: text.ok()?.trim().into(), arguments })
    }

    fn render(
        &self,
        template: &str,
        print: impl Fn(&Value) -> Result<String, Error> + Send + Sync + 'static,
    ) -> Result<String, Error> {
        let mut environment = Environment::new();
        environment.set_fuel(Some(MOST_STEPS));
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_formatter(move |out, _, value| {
            // `{{ a if b }}` without an `else` gives an undefined value that is meant to print nothing.
            if value.is_undefined() { Ok(()) } else { Ok(out.write_str(&print(value)?)?) }
        });
        environment.render_str(template, &self.0)
    }
}

/// The name that a process was started under, which users know better than its executable's.
pub(crate) fn called_name(scene: &Scene) -> String {
    let name = scene.argv.first().and_then(|first| Path::new(first).file_name());
    name.map_or_else(|| scene.program.clone(), |name| name.to_string_lossy().into_owned())
}

/// A value as shell text that stands for itself.
pub(crate) fn quote(value: &Value) -> Result<String, Error> {
    words(value, &|word| {
        // Only single quotes, which people can check at a glance; shlex mixes in double ones.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_%".contains(c);
        let needs_quotes = word.is_empty() || !word.chars().all(is_plain);
        if needs_quotes { format!("'{}'", word.replace('\'', r"'\''")) } else { word }
    })
}

/// A value as one shell word, a list as one word for each item, and a list of lists as commands in a row.
fn words(value: &Value, spell: &dyn Fn(String) -> String) -> Result<String, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            let items: Vec<_> = value.try_iter()?.collect();
            let separator = if items.iter().all(|item| item.kind() == ValueKind::Seq) { " && " } else { " " };
            Ok(items.iter().map(|item| words(item, spell)).collect::<Result<Vec<_>, _>>()?.join(separator))
        }
        ValueKind::Undefined | ValueKind::None => Err(ErrorKind::UndefinedError.into()),
        _ => Ok(spell(value.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(fact: &Fact) -> Values {
        Values::new(&[fact.name], &[fact], None)
    }

    #[test]
    fn values_stay_words_in_a_command() {
        let fact = Fact::new("f", "").with("chain", "a b; $(id)").with("rule", ["-j", "it's", "80,443"]);
        let command = values(&fact).command("iptables -A {{ chain }} {{ rule }}{{ x if x }}").unwrap();
        assert_eq!(shlex::split(&command).unwrap(), ["iptables", "-A", "a b; $(id)", "-j", "it's", "80,443"]);
    }

    #[test]
    fn a_script_does_what_its_command_does_and_holds_no_value() {
        let mut hostile: Vec<_> = (1..=9).map(|number| format!("${number} *")).collect();
        hostile.extend(["'; echo oops; '", "$(echo oops)", "`echo oops`", "\"", ""].map(String::from));
        let fact = Fact::new("f", "").with("all", &hostile).with("steps", [["echo", "a b"], ["echo", "&&"]]);
        let (values, template) = (values(&fact), "printf '<%s>' {{ all }} +{{ all[0] ~ 1 }} && {{ steps }}");
        let sh = |text: &str, arguments: &[String]| {
            std::process::Command::new("sh").args(["-c", text, "sh"]).args(arguments).output().unwrap().stdout
        };
        let script = values.script(template).unwrap();
        let expected = format!("<{}><+$1 *1>a b\n&&\n", hostile.join("><"));
        assert_eq!(sh(&script.text, &script.arguments), expected.as_bytes());
        assert_eq!(sh(&values.command(template).unwrap(), &[]), expected.as_bytes());
        assert!(script.text.ends_with(r#"+"${15}" && "${16}" "${17}" && "${18}" "${19}""#), "{script:?}");
    }

    #[test]
    fn a_command_with_a_missing_or_unprintable_value_is_left_out() {
        let values = values(&Fact::new("f", "").with("name", "a\x1b[2J").with("none", ()));
        for template in
            ["rm {{ path }}", "rm {{ path ~ '/x' }}", "rm {{ [path] }}", "rm {{ none }}", "rm {{ name }}"]
        {
            assert_eq!(values.command(template), None, "{template}");
        }
    }

    #[test]
    fn a_text_cannot_run_for_ever() {
        let template = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
        assert_eq!(Values::default().text(template).unwrap_err().kind(), ErrorKind::OutOfFuel);
    }

    #[test]
    fn a_text_reads_with_and_without_values() {
        let template = "{{ device or 'the interface' }}\nis down";
        assert_eq!(values(&Fact::new("f", "").with("device", "wg0")).text(template).unwrap(), "wg0 is down");
        assert_eq!(Values::default().text(template).unwrap(), "the interface is down");
    }
}
