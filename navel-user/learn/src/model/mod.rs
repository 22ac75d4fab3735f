//! A trained model, and its file.

mod doubt;
mod predict;
mod prediction;
mod sample;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use navel_profile::{Kind, Kinds};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use predict::sharpen;
pub use prediction::{Cause, Doubt, Evidence, Prediction, Seen, Verdict};
pub(crate) use sample::Sample;
pub use tree::Drawing;
pub(crate) use tree::{Id, Node, Question, Split, Test, Tree};

use crate::Error;
use crate::data::Symbols;
use crate::source::Source;

const FORMAT: u32 = 1;
const MOST_BYTES: usize = 64 << 20;

/// Trees that vote for each cause, and what it takes to doubt their answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) classes: Vec<Class>,
    /// From the one that needs the most kinds to the one that needs the fewest.
    pub(crate) levels: Vec<Level>,
    pub(crate) features: BTreeMap<Id, Named>,
    /// Every feature that a training run had, by [`Id::short`], for the sources that have few.
    pub(crate) seen: BTreeMap<Source, BTreeSet<u32>>,
    /// The build IDs that it was trained on, by the object's stem.
    pub(crate) builds: BTreeMap<String, BTreeSet<String>>,
    /// For each program, functions that all its runs call. How many another build has says how much of the model applies.
    pub(crate) landmarks: BTreeSet<Vec<Id>>,
    pub(crate) symbols: Symbols,
    /// Whether the builds that it was trained on need `symbols` too, to agree with one another.
    pub(crate) several_builds: bool,
}

/// What the runs of one label are like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Class {
    pub label: String,
    pub runs: usize,
    /// How many of them ended in failure.
    pub failed: usize,
    /// Features that nearly all of them have, and few others.
    pub usual: BTreeMap<Source, Vec<Id>>,
    /// How many never-seen features are to be expected of a run on a new input, where any are.
    pub surprises: BTreeMap<Source, usize>,
}

/// The trees for runs in which `kinds` could be observed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Level {
    pub kinds: Kinds,
    /// The power that turns votes into odds.
    pub sharpness: f64,
    /// One for each class.
    pub forests: Vec<Forest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Forest {
    pub label: String,
    pub trees: Vec<Tree>,
    /// What held-out runs really were when these trees won, as shares by label.
    pub truth: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Named {
    pub kind: Kind,
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    model: T,
}

impl Model {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::Read { path: path.into(), error })?;
        Self::parse(&bytes, &path.display().to_string())
    }

    pub fn from_json(json: &str) -> Result<Self, Error> {
        Self::parse(json.as_bytes(), "this")
    }

    fn parse(json: &[u8], name: &str) -> Result<Self, Error> {
        let refuse = |reason: String| Error::NotAModel { name: name.into(), reason };
        if json.len() > MOST_BYTES {
            return Err(refuse(format!("it is larger than {} MiB", MOST_BYTES >> 20)));
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let versioned: Versioned<serde::de::IgnoredAny> =
            serde_json::from_slice(json).map_err(|error| refuse(error.to_string()))?;
        if versioned.format != FORMAT {
            return Err(Error::ModelFormat { name: name.into(), format: versioned.format });
        }
        let Versioned::<Self> { model, .. } =
            serde_json::from_slice(json).map_err(|error| refuse(error.to_string()))?;
        let whole = model.asked().iter().all(|id| model.features.contains_key(id))
            && model.levels.iter().all(|level| level.forests.iter().map(|it| &*it.label).eq(model.labels()));
        if whole { Ok(model) } else { Err(refuse("its parts do not belong together".into())) }
    }

    pub fn to_json(&self) -> String {
        let value =
            serde_json::to_value(Versioned { format: FORMAT, model: self }).expect("keys are strings");
        lay_out(&value, 0) + "\n"
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        navel_profile::write_atomically(path, |out| out.write_all(self.to_json().as_bytes()))
            .map_err(|error| Error::Write { path: path.into(), error })
    }

    /// The causes that it knows, and `normal` if it was shown healthy runs.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.classes.iter().map(|class| &*class.label)
    }

    /// The functions whose counts it looks up.
    pub fn counted_functions(&self) -> impl Iterator<Item = &str> {
        self.features.values().filter(|feature| feature.kind == Kind::Fc).map(|feature| &*feature.name)
    }

    /// The features that it looks up in a run.
    pub(crate) fn asked(&self) -> BTreeSet<Id> {
        let mut ids: BTreeSet<Id> =
            self.classes.iter().flat_map(|class| class.usual.values().flatten().copied()).collect();
        for tree in self.levels.iter().flat_map(|level| &level.forests).flat_map(|forest| &forest.trees) {
            ids.extend(tree.root.questions().iter().map(|question| question.feature));
        }
        ids
    }
}

/// JSON with a line for each tree and each feature, so that a retrained model diffs well.
fn lay_out(value: &Value, depth: usize) -> String {
    let compact = value.to_string();
    let is_tree = value.get("root").is_some();
    let (open, lines, close): (_, Vec<String>, _) = match value {
        _ if compact.len() <= 100 || is_tree => return compact,
        Value::Array(items) => ('[', items.iter().map(|item| lay_out(item, depth + 1)).collect(), ']'),
        Value::Object(fields) => {
            let line =
                |(key, item): (&String, _)| format!("{}: {}", Value::from(&**key), lay_out(item, depth + 1));
            ('{', fields.iter().map(line).collect(), '}')
        }
        _ => return compact,
    };
    let indent = " ".repeat(depth);
    format!("{open}\n {indent}{}\n{indent}{close}", lines.join(&format!(",\n {indent}")))
}
