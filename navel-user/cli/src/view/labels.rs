//! What functions, features and paths are called in a table.

use std::cell::OnceCell;

use navel_binary::{Binary, Cache, Lines};
use navel_profile::{Feature, Function, Piece, Profile, pieces};

use super::figures::shortened;
use crate::folders;

const HINT_CHARACTERS: usize = 32;

pub struct Labels<'a> {
    profile: &'a Profile,
    /// Knows where the binaries that Navel has traced are.
    cache: Cache,
    /// One for each of the profile's objects.
    files: Vec<LocalFile>,
}

/// What this machine has of an object, looked for when it is first needed.
#[derive(Default)]
struct LocalFile {
    binary: OnceCell<Option<Binary>>,
    lines: OnceCell<Option<Lines>>,
}

impl<'a> Labels<'a> {
    /// Labels that hold nothing but what the profile does, and so are as safe to share.
    pub fn plain(profile: &'a Profile) -> Self {
        let files = profile.header.objects.iter().map(|_| LocalFile::default()).collect();
        Self { profile, cache: Cache::default(), files }
    }

    /// Labels with the strings and source lines of the binaries on this machine.
    pub fn local(profile: &'a Profile) -> Self {
        let cache = folders::cache().map(|folder| Cache::open(&folder)).unwrap_or_default();
        Self { cache, ..Self::plain(profile) }
    }

    /// The function's name and, after a made-up one, a string that it uses.
    pub fn function(&self, index: usize) -> String {
        let Some(function) = self.profile.functions.get(index) else { return format!("{{{index}}}") };
        let hint =
            function.symbol().is_none().then(|| self.binary(function)?.hint(function.address)).flatten();
        match hint {
            Some(hint) => format!("{} \"{}\"", function.name, shortened(hint.trim(), HINT_CHARACTERS)),
            None => function.name.clone(),
        }
    }

    pub fn feature(&self, feature: &Feature) -> String {
        let label = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Function(index) => self.function(index),
        };
        pieces(&feature.template).map(label).collect()
    }

    /// The file that holds the feature's function.
    pub fn object(&self, feature: &Feature) -> String {
        self.owner(feature).map_or("", |function| self.profile.object_name(function)).into()
    }

    /// The steps of a path: its source lines, or without debug information its blocks.
    pub fn steps(&self, path: &Feature) -> Vec<String> {
        let blocks = path.detail.split_whitespace();
        let lines = self.owner(path).and_then(|function| self.lines(function));
        let place = |block| lines?.at(u64::from_str_radix(block, 16).ok()?);
        let mut places = Vec::from_iter(blocks.clone().filter_map(place));
        if places.is_empty() {
            return blocks.map(|block| format!("0x{block}")).collect();
        }
        places.dedup();
        let mut last_file = "";
        let step = |(file, line)| match std::mem::replace(&mut last_file, file) {
            same if same == file => format!("{line}"),
            _ => format!("{}:{line}", file.rsplit('/').next().unwrap_or(file)),
        };
        places.into_iter().map(step).collect()
    }

    fn owner(&self, feature: &Feature) -> Option<&Function> {
        self.profile.functions.get(feature.function? as usize)
    }

    fn binary(&self, function: &Function) -> Option<&Binary> {
        let object = function.object as usize;
        let find = || Binary::find(&self.profile.header.objects[object].build_id, &self.cache);
        self.files[object].binary.get_or_init(find).as_ref()
    }

    fn lines(&self, function: &Function) -> Option<&Lines> {
        self.files[function.object as usize].lines.get_or_init(|| Lines::of(self.binary(function)?)).as_ref()
    }
}
