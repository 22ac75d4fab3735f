//! Where the probed functions are in their source. A shard keeps this, so that merging needs no binaries.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use navel_binary::{Binary, Cache, Lines};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::capture::focus;
use crate::record::Stamp;
use crate::{Error, Folder, Record, load, save};

const FILE: &str = "sources.json";

/// One build of one binary, as profiles name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Build {
    pub name: String,
    pub id: String,
}

/// A place in the code: the number of its build, its function's address, and its own.
#[derive(Clone, Copy)]
pub struct Spot {
    pub build: u32,
    pub function: u64,
    pub address: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sources {
    pub(crate) objects: Vec<Object>,
    #[serde(skip)]
    cache: Cache,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Object {
    pub build: Build,
    pub path: PathBuf,
    pub files: Vec<String>,
    /// By address.
    pub functions: Vec<Definition>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Definition {
    pub address: u64,
    pub name: String,
    /// An index into the object's files, and a line.
    pub place: Option<(usize, u32)>,
    /// A string that it uses, if it has no symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

/// Finds spots in the source: to the line if the binary is on this machine, and else to the function.
pub(crate) struct Locator<'a> {
    cache: &'a Cache,
    objects: Vec<Option<(&'a Object, LazyLines)>>,
}

type LazyLines = OnceCell<Option<Lines>>;

fn open(path: &Path, cache: &Cache) -> Option<Binary> {
    Binary::open(&File::open(path).ok()?, path, cache).ok()
}

/// A source file's name without detours, so that `tests/../json.c` and `json.c` are one file.
fn direct(file: &str) -> String {
    let resolved =
        (file.starts_with('/') && file.contains("/../")).then(|| Path::new(file).canonicalize().ok());
    resolved.flatten().map_or_else(|| file.into(), |path| path.to_string_lossy().into())
}

impl Sources {
    /// Reads the binaries that these tests ran, as far as they are unchanged.
    pub fn survey<'a>(records: impl Iterator<Item = &'a Record>, cache: Option<&Path>) -> Self {
        let cache = cache.map(Cache::open).unwrap_or_default();
        let files: BTreeSet<&Stamp> = records.flat_map(|record| &record.files).collect();
        let binaries = files
            .into_par_iter()
            .filter(|file| file.is_current())
            .filter_map(|file| open(&file.path, &cache));
        Self { objects: binaries.map(|binary| Object::of(&binary)).collect(), cache }
    }

    pub fn save(&self, folder: &Folder) -> Result<(), Error> {
        save(&folder.path(FILE), self)
    }

    /// Adds what a shard has kept.
    pub fn absorb(&mut self, shard: &Folder) -> Result<(), Error> {
        for object in load::<Self>(&shard.path(FILE))?.unwrap_or_default().objects {
            if self.objects.iter().all(|known| known.build != object.build) {
                self.objects.push(object);
            }
        }
        Ok(())
    }

    pub(crate) fn locator(&self, builds: &[Build]) -> Locator<'_> {
        let find = |build: &Build| {
            self.objects.iter().find(|object| object.build == *build).map(|object| (object, OnceCell::new()))
        };
        Locator { cache: &self.cache, objects: builds.iter().map(find).collect() }
    }
}

impl Object {
    fn of(binary: &Binary) -> Self {
        let (lines, mut files) = (Lines::of(binary), Vec::new());
        let mut numbers: BTreeMap<&str, usize> = BTreeMap::new();
        let mut define = |(address, name): (u64, String)| {
            let place = lines.as_ref().and_then(|lines| lines.at(address)).map(|(file, line)| {
                let number = numbers.entry(file).or_insert_with(|| {
                    files.push(direct(file));
                    files.len() - 1
                });
                (*number, line)
            });
            let hint = binary.hint(address).filter(|_| name.starts_with('~')).map(|hint| hint.trim().into());
            Definition { address, name, place, hint }
        };
        let named = binary.analysis.functions.iter().map(|function| (function.address(), function.name()));
        let functions = named.filter(|(_, name)| !focus::is_foreign(name)).map(&mut define).collect();
        let build = Build { name: binary.name(), id: binary.file.build_id.clone() };
        Self { build, path: binary.path.clone(), files, functions }
    }

    fn definition(&self, address: u64) -> Option<&Definition> {
        self.functions.get(self.functions.binary_search_by_key(&address, |function| function.address).ok()?)
    }
}

impl Locator<'_> {
    fn object(&self, spot: Spot) -> Option<&Object> {
        self.objects[spot.build as usize].as_ref().map(|(object, _)| *object)
    }

    /// The line tables, for a spot within a function.
    fn lines(&self, spot: Spot) -> Option<&Lines> {
        let (object, lines) = self.objects[spot.build as usize].as_ref()?;
        let is_wanted = spot.address != spot.function && !object.files.is_empty() && object.path.is_file();
        let is_same = |binary: &Binary| binary.file.build_id == object.build.id;
        let read = || Lines::of(&open(&object.path, self.cache).filter(is_same)?);
        is_wanted.then(|| lines.get_or_init(read))?.as_ref()
    }

    /// The spot's own line, unless that is in something inlined from a library.
    pub fn exact_line(&self, spot: Spot) -> Option<(String, u32)> {
        let lines = self.lines(spot)?;
        let (file, line) = lines.at(spot.address)?;
        let is_foreign = |name: String| focus::is_foreign(&name) || focus::is_foreign_source(file);
        (line > 0 && !lines.inlined_at(spot.address).is_some_and(is_foreign)).then(|| (direct(file), line))
    }

    /// That, or else the first line of its function.
    pub fn line(&self, spot: Spot) -> Option<(String, u32)> {
        self.exact_line(spot).or_else(|| {
            let object = self.object(spot)?;
            let (file, line) = object.definition(spot.function)?.place?;
            Some((object.files.get(file)?.clone(), line))
        })
    }

    /// The project's own function that was inlined at the spot.
    pub fn inlined(&self, spot: Spot) -> Option<String> {
        self.exact_line(spot)?;
        self.lines(spot)?.inlined_at(spot.address)
    }

    pub fn hint(&self, spot: Spot) -> Option<String> {
        self.object(spot)?.definition(spot.function)?.hint.clone()
    }
}
