//! Why a program could not be started: it, its interpreter or one of its libraries is missing.

use std::fs::File;
use std::path::{Path, PathBuf};

use navel_scene::{Fact, Outcome, Scene};
use object::elf::{EM_386, EM_AARCH64, EM_ARM, EM_X86_64, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

use super::walk;
use crate::{inputs, pattern, spelling, translation};

/// As much of a file as the kernel reads to find its format.
const HEAD_BYTES: u64 = 256;
/// Where programs are often installed without being on the `PATH`.
const USUAL_FOLDERS: [&str; 7] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/snap/bin"];

/// The command that a shell says it did not find. Bash searches in one process and complains in another.
pub fn unknown_to_shell(scene: &Scene) -> Option<&str> {
    (scene.outcome == Outcome::Exit(127)).then_some(())?;
    let translated = || {
        translation::catalogues(scene).find(|path| path.ends_with("bash.mo"))?;
        let name = scene.stderr.lines().next_back()?.rsplit(':').nth(1)?.trim();
        (!name.is_empty() && !name.contains(['/', ' '])).then_some(name)
    };
    let not_found = pattern!(r"(?:^|: )([^\s/:]+): (?:command )?not found\s*\z");
    not_found.captures(&scene.stderr).and_then(|found| Some(found.get(1)?.as_str())).or_else(translated)
}

pub fn search_path(scene: &Scene) -> Vec<PathBuf> {
    let path = scene.environment.iter().find(|(name, _)| name == "PATH");
    path.map_or_else(
        || vec!["/usr/bin".into(), "/bin".into()],
        |(_, path)| std::env::split_paths(path).collect(),
    )
}

/// Explains why the command `name` was not found in `folders`.
pub fn command(scene: &Scene, name: &str, folders: &[PathBuf]) -> Option<Fact> {
    let locate = |folder: &Path| Some(scene.cwd.join(folder).join(name)).filter(|path| path.is_file());
    if let Some(program) = folders.iter().find_map(|folder| locate(folder)) {
        return interpreter(&program);
    }
    if name.ends_with('\r') {
        // As `env` sees it, in `#!/usr/bin/env python3`.
        return Some(carriage_return(&scene.cwd.join(scene.argv.get(2)?)));
    }
    let fact = |more: String| {
        Fact::new("file.command-missing", format!("no folder on the PATH has {name}{more}"))
            .with("command", name)
    };
    let home = scene.environment.iter().find(|(name, _)| name == "HOME").map(|(_, home)| Path::new(home));
    let personal =
        home.into_iter().flat_map(|home| [".local/bin", "bin", ".cargo/bin"].map(|bin| home.join(bin)));
    let mut others = USUAL_FOLDERS.map(PathBuf::from).into_iter().chain(personal).chain([scene.cwd.clone()]);
    if let Some(elsewhere) = others.find_map(|folder| locate(&folder)) {
        return Some(fact(format!(", but there is {}", elsewhere.display())).with("elsewhere", elsewhere));
    }
    Some(match spelling::nearest(name, folders.iter().flat_map(|folder| walk::entries(folder))) {
        Some(similar) => fact(format!("; {similar} has a similar name")).with("similar", similar),
        None => fact(String::new()),
    })
}

/// Explains why the loader found the library `name` in none of `folders`.
pub fn library(scene: &Scene, name: &str, folders: &[PathBuf]) -> Option<Fact> {
    let fact = |more: String| {
        let text = format!("none of the {} folders that the loader searched has {name}{more}", folders.len());
        Fact::new("file.library-missing", text).with("library", name)
    };
    let beside = scene.executable.parent()?;
    let near = [
        beside.into(),
        beside.join("lib"),
        beside.join("../lib"),
        scene.cwd.clone(),
        "/usr/local/lib".into(),
    ];
    if let Some(folder) = near.iter().find(|folder| folder.join(name).is_file()) {
        let folder = folder.canonicalize().ok()?;
        return Some(fact(format!(", but {} has", folder.display())).with("elsewhere", folder));
    }
    let stem = format!("{}.so.", name.split(".so").next()?);
    let versions =
        folders.iter().flat_map(|folder| walk::entries(folder)).filter(|entry| entry.starts_with(&stem));
    Some(match versions.min() {
        Some(other) => fact(format!("; {other} is installed")).with("similar", other),
        None => fact(String::new()),
    })
}

/// Explains `ENOENT` from executing a file that exists.
pub fn interpreter(program: &Path) -> Option<Fact> {
    let head = inputs::head(program, HEAD_BYTES)?;
    let (name, role, interpreter) = match head.strip_prefix(b"#!") {
        Some(line) => {
            let line = String::from_utf8_lossy(line);
            let word = line.trim_start_matches([' ', '\t']).split([' ', '\t', '\n']).next()?;
            if word.ends_with('\r') {
                return Some(carriage_return(program));
            }
            ("file.interpreter-missing", "interpreter", PathBuf::from(word))
        }
        None => ("file.loader-missing", "loader", Elf::read(program)?.loader?),
    };
    let text =
        format!("{} asks for the {role} {}, which does not exist", program.display(), interpreter.display());
    let fact = Fact::new(name, text).with("executable", program).with("interpreter", &interpreter);
    let elsewhere =
        USUAL_FOLDERS.iter().filter_map(|folder| Some(Path::new(folder).join(interpreter.file_name()?)));
    (!interpreter.exists()).then(|| match elsewhere.into_iter().find(|path| path.is_file()) {
        Some(path) => fact.with("elsewhere", path),
        None => fact,
    })
}

/// Explains `ENOEXEC`.
pub fn format(program: &Path) -> Option<Fact> {
    let head = inputs::head(program, HEAD_BYTES)?;
    let what = match Elf::read(program).map(|elf| elf.machine) {
        Some(EM_AARCH64) => "is built for 64-bit ARM",
        Some(EM_ARM) => "is built for 32-bit ARM",
        Some(EM_386) => "is built for 32-bit x86",
        Some(EM_X86_64) => "is an ELF file, but not a whole program",
        Some(_) => "is built for another kind of processor",
        None if head.starts_with(b"\xef\xbb\xbf#!") => "has a byte order mark before its #! line",
        None if head.starts_with(b"MZ") => "is a Windows program",
        None if head.starts_with(b"\xcf\xfa\xed\xfe") => "is a macOS program",
        None => "has neither a sound ELF header nor a #! line",
    };
    Some(Fact::new("file.not-a-program", format!("{} {what}", program.display())))
}

fn carriage_return(script: &Path) -> Fact {
    let text = format!("the #! line of {} ends in a carriage return", script.display());
    Fact::new("file.interpreter-crlf", text).with("executable", script)
}

struct Elf {
    machine: object::elf::Machine,
    loader: Option<PathBuf>,
}

impl Elf {
    fn read(path: &Path) -> Option<Self> {
        let file = ReadCache::new(inputs::open(path)?);
        Self::parse::<FileHeader64<Endianness>>(&file)
            .or_else(|| Self::parse::<FileHeader32<Endianness>>(&file))
    }

    fn parse<Header: FileHeader>(file: &ReadCache<File>) -> Option<Self> {
        let header = Header::parse(file).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, file).unwrap_or_default();
        let loader = segments.iter().find_map(|segment| segment.interpreter(endian, file).ok()?);
        let loader = loader.map(|path| String::from_utf8_lossy(path).into_owned().into());
        Some(Self { machine: header.e_machine(endian), loader })
    }
}
