//! A profile in memory: its functions, its features, and their names and identities.

use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

use crate::{Header, Kind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub header: Header,
    /// Every function that a feature refers to.
    pub functions: Vec<Function>,
    pub features: Vec<Feature>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// An index into [`Header::objects`].
    pub object: u32,
    /// The demangled symbol, or a stable made-up name that starts with `~`.
    pub name: String,
    /// The ELF virtual address.
    pub address: u64,
    /// What identifies it in another build, stripped or not.
    pub fingerprint: u64,
    /// A hash of its control-flow graph, part of the identity of its paths.
    pub shape: u64,
}

impl Function {
    pub fn symbol(&self) -> Option<&str> {
        (!self.name.starts_with('~')).then_some(&self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feature {
    /// An index into [`Header::segments`].
    pub segment: u32,
    pub kind: Kind,
    /// The depth bound of a call tree; 0 for other kinds.
    pub depth: u8,
    /// The same in every profile that has this feature.
    pub id: u64,
    /// The function that it belongs to, as an index into [`Profile::functions`].
    pub function: Option<u32>,
    /// Its name, with `{N}` for function N. See [`Profile::name`].
    pub template: Box<str>,
    /// What helps a reader and is no part of the identity: a path's blocks, a masked message.
    pub detail: Box<str>,
    pub count: u64,
    /// False where the count is a lower bound or an estimate.
    pub exact: bool,
    /// The time spent, for a system call or an exit.
    pub nanos: u64,
}

impl Feature {
    /// A feature of segment 0 that refers to no function.
    pub fn new(kind: Kind, name: &str, count: u64) -> Self {
        let template = name.replace('{', "(").replace('}', ")").into();
        let mut feature = Self::with_template(kind, template, count);
        feature.identify(&[], &mut Vec::new());
        feature
    }

    /// A feature that still needs [`Feature::identify`].
    pub fn with_template(kind: Kind, template: Box<str>, count: u64) -> Self {
        Self {
            segment: 0,
            kind,
            depth: 0,
            id: 0,
            function: None,
            template,
            detail: Box::default(),
            count,
            exact: true,
            nanos: 0,
        }
    }

    /// Adds the count and the time of the same feature, seen elsewhere.
    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.nanos += other.nanos;
        self.exact &= other.exact;
    }

    /// One feature for each identity, by kind.
    pub fn merge(mut features: Vec<Self>) -> Vec<Self> {
        features.sort_by_key(|feature| (feature.kind, feature.id));
        features.dedup_by(|later, kept| (later.id == kept.id).then(|| kept.add(later)).is_some());
        features
    }

    /// Sets the identity from the fingerprints of the functions that the name refers to.
    pub fn identify(&mut self, functions: &[Function], scratch: &mut Vec<u8>) {
        scratch.clear();
        scratch.extend(<&str>::from(self.kind).as_bytes());
        scratch.push(self.depth);
        for piece in pieces(&self.template) {
            match piece {
                Piece::Text(text) => scratch.extend(text.as_bytes()),
                Piece::Function(index) => {
                    let Some(function) = functions.get(index) else { continue };
                    scratch.extend(function.fingerprint.to_le_bytes());
                    if self.kind == Kind::Pp {
                        scratch.extend(function.shape.to_le_bytes());
                    }
                }
            }
        }
        self.id = xxh3_64(scratch);
    }
}

/// A part of a feature's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// An index into [`Profile::functions`].
    Function(usize),
}

/// Splits a [`Feature::template`] into its text and its functions.
pub fn pieces(template: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut rest = template;
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        if *bytes.first()? == b'{' {
            let digits = bytes[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            if let (Ok(index), Some(b'}')) = (rest[1..=digits].parse(), bytes.get(digits + 1)) {
                rest = &rest[digits + 2..];
                return Some(Piece::Function(index));
            }
        }
        let end = bytes[1..].iter().position(|byte| *byte == b'{').map_or(bytes.len(), |at| at + 1);
        let (text, tail) = rest.split_at(end);
        rest = tail;
        Some(Piece::Text(text))
    })
}

impl Profile {
    /// The feature's name as users see it: `main`, `main:(main (A B))`, `main#3`.
    pub fn name(&self, feature: &Feature) -> String {
        let mut name = String::new();
        for piece in pieces(&feature.template) {
            match piece {
                Piece::Text(text) => name.push_str(text),
                Piece::Function(index) => match self.functions.get(index) {
                    Some(function) => name.push_str(&function.name),
                    None => _ = write!(name, "{{{index}}}"),
                },
            }
        }
        name
    }

    /// The functions in the feature's name, each as often as it stands there.
    pub fn functions_in(&self, feature: &Feature) -> impl Iterator<Item = &Function> {
        pieces(&feature.template).filter_map(|piece| match piece {
            Piece::Function(index) => self.functions.get(index),
            Piece::Text(_) => None,
        })
    }

    /// The base name of the file that holds `function`.
    pub fn object_name(&self, function: &Function) -> &str {
        &self.header.objects[function.object as usize].name
    }

    /// The features of the segment that is diagnosed and trained on.
    pub fn subject_features(&self) -> impl Iterator<Item = &Feature> {
        self.features.iter().filter(|feature| feature.segment == self.header.subject)
    }

    /// Gives functions the fingerprints that they have elsewhere, and renews every identity.
    ///
    /// This is how two functions match by symbol: `known` is asked with the object's
    /// name and the symbol, and answers with the other side's fingerprint.
    pub fn match_symbols(&mut self, mut known: impl FnMut(&str, &str) -> Option<u64>) {
        let mut changed = false;
        for function in &mut self.functions {
            let object = &self.header.objects[function.object as usize].name;
            if let Some(fingerprint) = function.symbol().and_then(|symbol| known(object, symbol)) {
                changed |= std::mem::replace(&mut function.fingerprint, fingerprint) != fingerprint;
            }
        }
        if changed {
            let mut scratch = Vec::new();
            for feature in &mut self.features {
                feature.identify(&self.functions, &mut scratch);
            }
        }
    }
}
