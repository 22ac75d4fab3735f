//! Functions, names, control-flow graphs and probe sites of ELF files.

mod analysis;
mod cache;
mod debug;
mod demangle;
mod discover;
mod dynamic;
mod elf;
mod fingerprint;
pub mod flat;
mod frames;
mod go;
mod graph;
mod instruction;
mod libc;
mod linkage;
mod loops;
mod mapping;
mod paths;
mod plan;
mod sites;
mod source;
mod sweep;
mod symbols;
mod unwind;
mod x86;

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use analysis::{Analysis, Function, Part, Role, symbol_key};
pub use cache::Cache;
pub use elf::{Elf, Load};
pub use fingerprint::NAMING;
pub use graph::{Block, Graph};
pub use instruction::{Condition, Flow, Instruction, StackEffect, Target, UprobeCost};
pub use paths::{Paths, Walk};
pub use plan::{Placing, Plan, Planned};
pub use sites::{CallSite, Meaning, Site, Wanted};
pub use source::Lines;
pub use unwind::{Registers, unwind};
pub use x86::RETURN_SLOT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it can't be read: {0}")]
    Read(#[from] io::Error),
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is {0}, and Navel traces only x86-64")]
    Unsupported(String),
    #[error("it maps over {} GiB, which is more than Navel analyses", elf::MAX_MAPPED >> 30)]
    TooLarge,
    #[error("it is a damaged ELF file: {0}")]
    Damaged(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// An executable or a library, analysed.
#[derive(Debug)]
pub struct Binary {
    pub file: Elf,
    pub analysis: Analysis,
    /// Where people know it from. It may since have been replaced, or be in a container.
    pub path: PathBuf,
    /// Changes whenever the analysis could.
    pub key: u64,
}

impl Binary {
    pub fn open(handle: &File, path: &Path, cache: &Cache) -> Result<Self, Error> {
        let file = Elf::open(handle)?;
        let debug = debug::separate(&file, path);
        // A build ID survives `strip` and patching, so it is not enough alone.
        let found = handle.metadata()?;
        let mut key = xxhash_rust::xxh3::Xxh3::new();
        (&file.build_id, found.len(), found.ino(), found.ctime(), found.ctime_nsec(), debug.is_some())
            .hash(&mut key);
        let key = key.finish();
        let analysis = cache.get_or_make(key, || {
            cache.remember(&file.build_id, path);
            Analysis::of(&file, debug.as_ref(), path)
        });
        Ok(Self { file, analysis, path: path.into(), key })
    }

    /// The binary on this machine with this build ID, if Navel has traced it and it is unchanged.
    pub fn find(build_id: &str, cache: &Cache) -> Option<Self> {
        let path = cache.recall(build_id).filter(|path| path.is_file())?;
        Self::open(&File::open(&path).ok()?, &path, cache)
            .ok()
            .filter(|binary| binary.file.build_id == build_id)
    }

    /// The file's base name.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// A string that the function at `address` uses, which tells a reader more than a made-up name.
    pub fn hint(&self, address: u64) -> Option<&str> {
        let function = &self.analysis.functions[self.analysis.function_at(address)? as usize];
        self.file.string(function.hint).filter(|_| function.hint != 0)
    }

    /// The filler between the end of some code and whatever comes next.
    pub fn padding_after(&self, end: u64) -> std::ops::Range<u64> {
        let limit = self.analysis.next_code(end).unwrap_or(end).min(end + 64);
        let limit = self.analysis.referenced_in(&(end..limit)).first().copied().unwrap_or(limit);
        let filler = x86::decode(&self.file, end..limit).take_while(|instruction| instruction.is_padding);
        end..filler.last().map_or(end, |last| last.end())
    }

    /// The pointer that is stored at `place` once the file is loaded.
    pub(crate) fn pointer(&self, place: u64) -> Option<u64> {
        let pointers = &self.analysis.code_pointers;
        let relocated =
            pointers.binary_search_by_key(&place, |(at, _)| *at).ok().map(|index| pointers[index].1);
        relocated.or_else(|| self.file.read(place).map(u64::from_le_bytes))
    }
}
