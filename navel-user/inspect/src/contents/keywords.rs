//! The keywords that a program and its plug-ins know, read from the tables in their binaries.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use navel_scene::Scene;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache, RelocationTarget};

use crate::inputs;

const MAX_BYTES: u64 = 256 << 20;
const MAX_NAME: usize = 128;

/// The binaries of a process that can define keywords.
#[derive(Debug)]
pub struct Binaries {
    /// The executable, and the plug-ins that it opened.
    pub loaded: Vec<PathBuf>,
    /// The other plug-ins in the same folders, those with the shortest names first.
    pub unloaded: Vec<PathBuf>,
}

impl Binaries {
    pub fn of(scene: &Scene) -> Self {
        // A library's name ends in its version.
        let is_plugin = |path: &PathBuf| path.extension().is_some_and(|end| end == "so");
        let plugins = inputs::opened(scene).into_iter().filter(is_plugin);
        let mut loaded: Vec<_> = plugins.filter_map(|path| path.canonicalize().ok()).collect();
        let mut folders: Vec<_> = loaded.iter().filter_map(|plugin| plugin.parent()).collect();
        folders.sort();
        folders.dedup();
        folders.retain(|folder| !folder.join("libc.so.6").exists());
        let entries =
            folders.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut unloaded: Vec<_> = entries.filter(|path| is_plugin(path) && !loaded.contains(path)).collect();
        unloaded.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        loaded.push(scene.executable.clone());
        Self { loaded, unloaded }
    }
}

/// The names in a binary's tables of commands, where a pointer to a name comes before one to its function.
pub fn commands(binary: &Path) -> Vec<String> {
    let read = |elf: &Elf<'_>| {
        let (strings, code) = (elf.section_by_name(".rodata")?, elf.section_by_name(".text")?);
        let (start, text) = (strings.address(), strings.data().ok()?);
        // The loader fills in a pointer to another binary's function.
        let relocations = elf.dynamic_relocations()?;
        let imports: HashSet<_> = relocations
            .filter(|(_, to)| matches!(to.target(), RelocationTarget::Symbol(_)))
            .map(|(at, _)| at)
            .collect();
        let name = |(second, pair): (u64, &[[u8; 8]])| {
            let is_own = u64::from_le_bytes(pair[1]).wrapping_sub(code.address()) < code.size();
            (is_own || imports.contains(&second)).then_some(())?;
            let offset = u64::from_le_bytes(pair[0]).checked_sub(start)?;
            let name = text.get(offset as usize..)?;
            let name = &name[..name.iter().take(MAX_NAME).position(|&byte| byte == 0)?];
            String::from_utf8(name.to_vec()).ok()
        };
        let tables = [".data.rel.ro", ".data"].into_iter().filter_map(|table| elf.section_by_name(table));
        let pairs = tables.flat_map(|table| {
            (table.address()..u64::MAX)
                .step_by(8)
                .skip(1)
                .zip(table.data().unwrap_or_default().as_chunks().0.windows(2))
        });
        Some(pairs.filter_map(name).collect())
    };
    with_elf(binary, read).unwrap_or_default()
}

/// Whether `word` is one of a binary's strings.
pub fn has_string(binary: &Path, word: &str) -> bool {
    let search = |elf: &Elf<'_>| {
        let mut strings = elf.section_by_name(".rodata")?.data().ok()?.split(|&byte| byte == 0);
        Some(strings.any(|string| string.ends_with(word.as_bytes())))
    };
    with_elf(binary, search).unwrap_or(false)
}

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf<'_>) -> Option<T>) -> Option<T> {
    let file = ReadCache::new(
        inputs::open(path).filter(|file| file.metadata().is_ok_and(|it| it.len() <= MAX_BYTES))?,
    );
    read(&ElfFile64::parse(&file).ok()?)
}
