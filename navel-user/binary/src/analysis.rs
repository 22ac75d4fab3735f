//! What is known of a whole file: its functions, their names, and how it may be probed.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::demangle::demangle;
use crate::discover::{self, Found, Functions};
use crate::fingerprint::Identities;
use crate::linkage::Linkage;
use crate::symbols::{self, Symbol, Symbols};
use crate::{Elf, go, libc};

#[derive(Debug, Serialize, Deserialize)]
pub struct Analysis {
    pub role: Role,
    pub is_go: bool,
    /// The interpreter or JIT that the file holds.
    pub runtime: Option<String>,
    /// Why the inline engine must keep out of a process that has loaded it.
    pub inline_hazard: Option<String>,
    pub text_relocations: bool,
    /// Whether it may trace processes itself, as debuggers and LeakSanitizer do.
    pub traces: bool,
    /// The function that the dynamic loader calls whenever its list of libraries changes.
    pub loader_hook: Option<u32>,
    /// How many functions are missing from `functions`, in a file with neither symbols nor unwind
    /// tables. Only pointers lead to them, so they can't be told from data, which a probe would damage.
    pub unconfirmed: u32,
    /// By address.
    pub functions: Vec<Function>,
    /// The [`symbol_key`]s of what it needs from elsewhere, sorted.
    pub imports: Vec<u64>,
    /// Each part of each function, by address.
    index: Vec<(u64, u32)>,
    /// Sorted: the functions, stubs and slots that a call never returns from.
    pub(crate) dead_ends: Vec<u64>,
    /// Sorted: every address that code or data refers to, or that another function jumps to.
    pub(crate) referenced: Vec<u64>,
    /// Sorted by place: the pointers to code that the loader fills in.
    pub(crate) code_pointers: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Every function of it is the program's own behaviour.
    Program,
    /// Only the entry points that the program imports are.
    Libc,
    Loader,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    /// The part with the entry, then any that the compiler moved out of the way.
    pub parts: Vec<Part>,
    symbol: Option<String>,
    pub fingerprint: u64,
    /// The [`symbol_key`]s under which other files can import it.
    pub exports: Vec<u64>,
    /// The functions of this file that it calls or jumps to.
    pub callees: Vec<u32>,
    /// The [`symbol_key`]s of the imports that it calls.
    pub imports: Vec<u64>,
    pub calls_indirectly: bool,
    /// Whether some instruction calls it directly.
    pub called: bool,
    /// Whether it is a function of libc that calls back into the program.
    pub calls_back: bool,
    /// The address of its most telling string; 0 for none.
    pub(crate) hint: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub range: Range<u64>,
    /// The address of its exception table; 0 for none.
    pub(crate) exceptions: u64,
    /// Whether the unwinder knows it.
    pub described: bool,
}

/// What stands for a symbol's name where only equality matters.
pub fn symbol_key(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// An exported function that gives away each interpreter and JIT.
const RUNTIMES: [(&str, &str); 8] = [
    ("_PyEval_EvalFrameDefault", "Python"),
    ("_ZN2v87Isolate10GetCurrentEv", "JavaScript"),
    ("JNI_CreateJavaVM", "Java"),
    ("Perl_runops_standard", "Perl"),
    ("rb_vm_call", "Ruby"),
    ("zend_execute", "PHP"),
    ("lua_newstate", "Lua"),
    ("coreclr_initialize", ".NET"),
];
const TRACERS: [&str; 5] = ["ptrace", "__asan_init", "__lsan_init", "__lsan_do_leak_check", "syscall.ptrace"];
const INLINE_HAZARDS: [(&str, &str); 2] =
    [("mlockall", "it locks all its memory"), ("arch_prctl", "it may use the GS register")];
/// How many names indirect symbols may hand on. glibc's hand on under a thousand.
const MAX_IMPLEMENTATIONS: usize = 1 << 14;

const MAX_FUNCTION_BYTES: u64 = 2 << 20;

impl Function {
    pub fn address(&self) -> u64 {
        self.parts[0].range.start
    }

    /// Whether its graph would take too much memory, at some hundred bytes for each instruction.
    pub(crate) fn is_oversized(&self) -> bool {
        self.parts.iter().map(|part| part.range.end - part.range.start).sum::<u64>() > MAX_FUNCTION_BYTES
    }

    /// The demangled symbol, or a stable made-up name.
    pub fn name(&self) -> String {
        self.symbol.as_deref().map_or_else(|| format!("~{:010x}", self.fingerprint >> 24), demangle)
    }
}

impl Analysis {
    pub(crate) fn of(file: &Elf, debug: Option<&Elf>, path: &Path) -> Self {
        let linkage = Linkage::read(file);
        let mut symbols = symbols::exported(file);
        let role = libc::role(linkage.soname, &symbols);
        let discover = |symbols: &mut Symbols| {
            let functions = discover::functions(file, &linkage, symbols);
            name_implementations(symbols, &functions);
            functions
        };
        // Fingerprints are taken before any other symbol is read, so that none can change them.
        let mut discovered = discover(&mut symbols);
        let mut identities = Identities::of(file, &linkage, &discovered, &symbols, family(&linkage, path));
        if symbols::add_private(&mut symbols, file, debug) {
            drop(discovered);
            discovered = discover(&mut symbols);
        }
        let Functions { all: found, starts } = discovered;

        let symbols_of = |one: &Found| symbols.get(&one.address()).into_iter().flatten();
        let exported = |one| symbols_of(one).filter(|symbol| symbol.exported);
        let name_of = |one| symbols::best(symbols_of(one)).map(|symbol| &*symbol.name);
        let identities: Vec<_> =
            found.iter().map(|one| identities.at(one.address(), name_of(one).unwrap_or_default())).collect();
        let functions: Vec<Function> = found
            .par_iter()
            .zip(identities)
            .map(|(one, identity)| {
                let targets = || one.sweep.calls.iter().chain(&one.sweep.jumps);
                Function {
                    parts: one.parts.clone(),
                    symbol: name_of(one).map(String::from),
                    fingerprint: identity.fingerprint,
                    exports: exported(one).map(|symbol| symbol_key(&symbol.name)).collect(),
                    callees: sorted(targets().filter_map(|to| starts.get(to).copied())),
                    imports: sorted(
                        targets().filter_map(|to| linkage.bound.get(to)).map(|name| symbol_key(name)),
                    ),
                    calls_indirectly: one.sweep.computed_call
                        || one.sweep.computed_jump
                        || targets().any(|to| !starts.contains_key(to) && !linkage.bound.contains_key(to)),
                    called: one.called,
                    calls_back: role == Role::Libc
                        && exported(one).any(|symbol| libc::calls_back(&symbol.name)),
                    hint: identity.hint,
                }
            })
            .collect();

        let defined: FxHashMap<&str, u64> = symbols
            .iter()
            .flat_map(|(address, all)| all.iter().map(|symbol| (&*symbol.name, *address)))
            .collect();
        let imported = |name: &str| linkage.imports.contains(&name);
        let reserved = found.iter().any(|one| one.parts[0].described && one.sweep.uses_reserved_register);
        let hazard =
            INLINE_HAZARDS.iter().find(|(name, _)| imported(name)).or(reserved.then_some(&INLINE_HAZARDS[1]));
        let references = found
            .iter()
            .flat_map(|one| [&one.sweep.references, &one.sweep.jumps, &one.sweep.calls])
            .flatten();
        let code_pointers = sorted(
            linkage.pointers.iter().map(|(place, to)| (*place, *to)).filter(|(_, to)| file.is_code(*to)),
        );
        let referenced = sorted(references.copied().chain(code_pointers.iter().map(|(_, to)| *to)));
        Self {
            role,
            unconfirmed: unconfirmed(&found, &linkage, &referenced),
            is_go: go::is_go(file),
            runtime: RUNTIMES
                .iter()
                .find(|(name, _)| defined.contains_key(name))
                .map(|(_, runtime)| (*runtime).into()),
            inline_hazard: hazard.filter(|_| role == Role::Program).map(|(_, reason)| (*reason).into()),
            text_relocations: linkage.text_relocations,
            traces: role == Role::Program
                && TRACERS.iter().any(|name| imported(name) || defined.contains_key(name)),
            loader_hook: defined
                .get("_dl_debug_state")
                .filter(|_| role != Role::Program)
                .and_then(|at| starts.get(at))
                .copied(),
            imports: sorted(linkage.imports.iter().map(|name| symbol_key(name))),
            index: sorted(
                functions
                    .iter()
                    .zip(0..)
                    .flat_map(|(one, index)| one.parts.iter().map(move |part| (part.range.start, index))),
            ),
            dead_ends: dead_ends(&found, &linkage, &symbols),
            referenced: sorted(referenced.into_iter().chain(symbols.keys().copied())),
            code_pointers,
            functions,
        }
    }

    /// The function that holds `address`.
    pub fn function_at(&self, address: u64) -> Option<u32> {
        let (_, index) =
            self.index[self.index.partition_point(|(start, _)| *start <= address).checked_sub(1)?];
        self.functions[index as usize].parts.iter().any(|part| part.range.contains(&address)).then_some(index)
    }

    /// The start of the first function, or part of one, at or after `address`.
    pub fn next_code(&self, address: u64) -> Option<u64> {
        self.index.get(self.index.partition_point(|(start, _)| *start < address)).map(|(start, _)| *start)
    }

    /// The addresses in `range` that something outside the function's own branches refers to.
    pub fn referenced_in(&self, range: &Range<u64>) -> &[u64] {
        let from = self.referenced.partition_point(|address| *address < range.start);
        let rest = &self.referenced[from..];
        &rest[..rest.partition_point(|address| *address < range.end)]
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

/// What tells a library from the others in a process: the name that it is loaded by, up to any version.
fn family<'a>(linkage: &Linkage<'a>, path: &'a Path) -> &'a str {
    let file_name = path.file_name().and_then(|name| name.to_str()).filter(|_| linkage.is_library);
    linkage.soname.or(file_name).and_then(|name| name.split('.').next()).unwrap_or_default()
}

/// Moves each indirect symbol, such as `memcpy`, from its resolver to the functions that it may pick.
fn name_implementations(symbols: &mut Symbols, functions: &Functions) {
    let mut moved: Vec<(u64, Symbol)> = Vec::new();
    for (address, all) in symbols.iter_mut().filter(|(_, all)| all.iter().any(|symbol| symbol.indirect)) {
        let resolver = functions.starts.get(address).map(|index| &functions.all[*index as usize]);
        let references = resolver.into_iter().flat_map(|resolver| &resolver.sweep.references);
        let picks = sorted(references.filter(|pick| functions.starts.contains_key(pick)));
        for symbol in all.extract_if(.., |symbol| symbol.indirect) {
            let room = MAX_IMPLEMENTATIONS - moved.len();
            let symbol = Symbol { size: 0, indirect: false, ..symbol };
            moved.extend(picks.iter().take(room).map(|pick| (**pick, symbol.clone())));
        }
    }
    for (address, symbol) in moved {
        let all = symbols.entry(address).or_default();
        if symbol.exported || all.is_empty() {
            all.push(symbol);
        }
    }
}

/// Counts the `referenced` addresses between functions. Where the unwinder knows most functions, they are data.
fn unconfirmed(found: &[Found], linkage: &Linkage, referenced: &[u64]) -> u32 {
    if 2 * found.iter().filter(|one| one.parts[0].described).count() > found.len() {
        return 0;
    }
    let parts =
        sorted(found.iter().flat_map(|one| &one.parts).map(|part| (part.range.start, part.range.end)));
    let in_gap = |address: &&u64| {
        let next = parts.partition_point(|(start, _)| start <= *address);
        (1..parts.len()).contains(&next) && parts[next - 1].1 <= **address && !linkage.is_stub(**address)
    };
    referenced.iter().filter(in_gap).count() as u32
}

fn dead_ends(found: &[Found], linkage: &Linkage, symbols: &Symbols) -> Vec<u64> {
    let stuck = found
        .iter()
        .filter(|one| !one.sweep.returns && !one.sweep.computed_jump && one.sweep.jumps.is_empty());
    let own: Vec<u64> = stuck.map(Found::address).collect();
    let names: FxHashSet<&str> =
        own.iter().filter_map(|start| symbols.get(start)).flatten().map(|symbol| &*symbol.name).collect();
    let bound = linkage.bound.iter().filter(|(_, name)| libc::never_returns(name) || names.contains(*name));
    sorted(bound.map(|(address, _)| *address).chain(own.iter().copied()))
}
