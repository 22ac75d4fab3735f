//! Arming one process: which files it has mapped, and putting an engine's probes into them.

use std::fs::File;
use std::sync::Arc;

use navel_binary::{Binary, Plan, Role};
use navel_profile::fold::Module;
use navel_profile::{Assembly, Kind};
use navel_stubs::{Image, Style, ring};
use rustc_hash::FxHashSet;

use crate::catalogue::Catalogue;
use crate::collector::Collector;
use crate::coverage::Coverage;
use crate::inline::arena::Door;
use crate::inline::{Booting, Patched};
use crate::maps::{self, Mapping};
use crate::process::Process;
use crate::uprobe::Probed;
use crate::uprobe::keeper::Keeper;
use crate::uprobe::points::Points;
use crate::{Engine, Id, Options};

#[derive(Default)]
pub enum Probing {
    #[default]
    None,
    Booting(Booting),
    Inline(Patched),
    Uprobe(Probed),
}

#[derive(Clone)]
struct MappedFile {
    mapping: Mapping,
    /// The file, its analysis and its bias, unless it is no ELF file that a loader put there.
    loaded: Option<(Arc<File>, Arc<Binary>, u64)>,
    /// The functions that are planned so far, and the number of each plan's first.
    chosen: FxHashSet<u32>,
    firsts: Vec<u32>,
    has_functions: bool,
}

/// The address space of one process.
#[derive(Default)]
pub struct Space {
    pub probing: Probing,
    /// Whether only the libraries of root and of the executable's owner are read. Any user can preload
    /// one into a watched program, and the monitor reads it while other programs wait.
    pub is_distrusted: bool,
    files: Vec<MappedFile>,
}

/// What arming needs of the session.
pub struct Tools {
    pub options: Options,
    pub catalogue: Catalogue,
    pub collector: Collector,
    pub assembly: Assembly,
    pub keeper: Option<Keeper>,
    pub coverage: Coverage,
}

impl Tools {
    /// The inline engine's plan for functions that will be numbered from `first`.
    pub fn image(&mut self, binary: &Binary, chosen: &[u32], first: usize) -> (Arc<Plan>, Arc<Image>) {
        let Options { kinds, exact, .. } = self.options;
        // A call of libc counts only if the program made it, which takes an event to tell.
        let counting = self.options.settings(Engine::Inline).only_counts()
            && binary.analysis.role == Role::Program
            && first + chosen.len() <= ring::COUNTERS;
        let (wanted, style) =
            (self.options.wanted(), Style { retirable: !exact, timed: kinds.contains(Kind::Exit), counting });
        self.catalogue.plan(binary, chosen, (wanted, style), || Image::make(binary, chosen, wanted, style))
    }
}

impl Space {
    pub fn fork(&self) -> Self {
        let probing = match &self.probing {
            Probing::None | Probing::Booting(_) => Probing::None,
            Probing::Inline(patched) => Probing::Inline(patched.fork()),
            Probing::Uprobe(probed) => Probing::Uprobe(probed.fork()),
        };
        Self { probing, files: self.files.clone(), ..*self }
    }

    /// Forgets its files and its probes.
    pub fn clear(&mut self) {
        (self.probing, self.files) = Default::default();
    }

    /// Notes that its code may run where Navel doesn't see it, so that no patch is changed any more.
    pub fn freeze(&mut self) {
        if let Probing::Inline(patched) = &mut self.probing {
            patched.keeps_detours = true;
        }
    }

    pub fn binaries(&self) -> impl Iterator<Item = (&Arc<Binary>, u64)> {
        self.files.iter().filter_map(|file| file.loaded.as_ref()).map(|(_, binary, bias)| (binary, *bias))
    }

    /// Brings the list of files up to date. Returns whether one is new.
    pub fn survey(&mut self, tools: &mut Tools, pid: Id, tid: Id, mappings: &[Mapping]) -> bool {
        let covers = |mapping: &Mapping, file: &MappedFile| {
            mapping.inode == file.mapping.inode && (mapping.start..mapping.end).contains(&file.mapping.start)
        };
        let gone = self.files.extract_if(.., |file| !mappings.iter().any(|mapping| covers(mapping, file)));
        let gone: Vec<MappedFile> = gone.collect();
        gone.iter().rev().for_each(|file| self.forget(tools, pid, file));
        let known = self.files.len();
        for mapping in mappings.iter().filter(|mapping| mapping.inode != 0) {
            if !self.files.iter().any(|file| covers(mapping, file)) {
                let executable = self.binaries().next();
                let is_unread =
                    executable.is_some_and(|(first, _)| (tools.options.is_unread)(&mapping.path, first));
                let is_unread = is_unread || self.is_distrusted && !mapping.is_vouched_for(tid);
                let loaded = if is_unread { None } else { load(tools, tid, mapping) };
                self.files.push(MappedFile {
                    mapping: mapping.clone(),
                    loaded,
                    chosen: FxHashSet::default(),
                    firsts: Vec::new(),
                    has_functions: false,
                });
            }
        }
        if self.files.len() > known || !gone.is_empty() {
            tools.collector.with(pid, |process| {
                process.mapped = self.binaries().map(|(binary, bias)| (binary.clone(), bias)).collect()
            });
        }
        self.files.len() > known
    }

    /// Drops the plans of a file that is no longer mapped.
    fn forget(&mut self, tools: &mut Tools, pid: Id, file: &MappedFile) {
        let Some((.., bias)) = file.loaded.as_ref().filter(|_| !file.firsts.is_empty()) else { return };
        // A plan without functions has the number of the next one, which may be another file's.
        let gone = if file.has_functions { &file.firsts[..] } else { &[] };
        tools.collector.with_current(pid, |process| {
            file.firsts.iter().for_each(|first| process.fold.remove(*first, *bias));
            // A link takes a moment to close, and would count the file's calls again if it came back by then.
            process.points.retain(|points| !gone.contains(&points.first_function));
        });
        match (&mut self.probing, &mut tools.keeper) {
            (Probing::Inline(patched), _) => gone.iter().rev().for_each(|first| patched.forget(*first)),
            (Probing::Uprobe(probed), Some(keeper)) => probed.close(keeper, |first| gone.contains(&first)),
            _ => {}
        }
    }

    /// Probes whatever is mapped and has no probes yet. `alone` says that the process has one thread.
    pub fn arm(&mut self, tools: &mut Tools, pid: Id, tid: Id, alone: bool) {
        for index in 0..self.files.len() {
            let Some((file, binary, bias)) = self.files[index].loaded.clone() else { continue };
            let again = !self.files[index].firsts.is_empty();
            // Only libc gains functions to probe, as others that import them arrive.
            if again && binary.analysis.role != Role::Libc {
                continue;
            }
            let mut chosen = tools.catalogue.choose(&binary, self.binaries().map(|(binary, _)| &**binary));
            if binary.analysis.role == Role::Libc {
                chosen.retain(|function| self.files[index].chosen.insert(*function));
            }
            if again && chosen.is_empty() {
                continue;
            }
            let first = match &mut self.probing {
                Probing::Inline(patched) => {
                    patch(tools, patched, (pid, tid), (binary, bias), &chosen, again && !alone)
                }
                Probing::Uprobe(probed) => probe(tools, probed, pid, file, (binary, bias), &chosen),
                Probing::None | Probing::Booting(_) => None,
            };
            self.files[index].firsts.extend(first);
            self.files[index].has_functions |= !chosen.is_empty();
        }
        self.link(tools, pid);
    }

    /// Makes the uprobe links that are due. In an attached process, all but the urgent wait for the pacer.
    pub fn link(&mut self, tools: &mut Tools, pid: Id) {
        self.link_some(tools, pid, if tools.options.attached { 0 } else { usize::MAX });
    }

    pub fn link_some(&mut self, tools: &mut Tools, pid: Id, turns: usize) {
        let (Probing::Uprobe(probed), Some(keeper)) = (&mut self.probing, &mut tools.keeper) else { return };
        match probed.link(keeper, pid, turns) {
            Ok(refused) => refused.into_iter().for_each(|function| {
                if let Some((binary, function)) =
                    tools.collector.with(pid, |process| process.fold.darken(function))
                {
                    tools.coverage.note_function(&binary, function, Some("the kernel refused its probe"));
                }
            }),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => tools.assembly.add_gap(&format!("uprobes that could not be linked ({error})"), 1),
        }
    }

    /// Takes out the probes that have used up their budget.
    pub fn retire(&mut self, tools: &mut Tools, pid: Id) {
        let (retired, waits) = tools.collector.with(pid, Process::take_retired).unwrap_or_default();
        match &mut self.probing {
            // A probe that stays in only costs time.
            Probing::Inline(patched) => _ = patched.retire(pid, &retired, waits),
            Probing::Uprobe(probed) => retired.into_iter().for_each(|retired| probed.retire(retired)),
            Probing::None | Probing::Booting(_) => {}
        }
        tools.collector.with(pid, |process| process.doors().for_each(Door::dismiss));
        self.link(tools, pid);
    }

    /// Closes its links. With `stopped`, a thread of a process that is wholly stopped, patches are undone too.
    pub fn disarm(&mut self, tools: &mut Tools, stopped: Option<Id>) {
        match (std::mem::take(&mut self.probing), &mut tools.keeper, stopped) {
            (Probing::Uprobe(mut probed), Some(keeper), _) => probed.close(keeper, |_| true),
            // Patches that stay are harmless.
            (Probing::Inline(mut patched), _, Some(tid)) => _ = patched.restore(tid),
            _ => {}
        }
    }
}

fn load(tools: &mut Tools, tid: Id, mapping: &maps::Mapping) -> Option<(Arc<File>, Arc<Binary>, u64)> {
    let opened = mapping
        .open(tid)
        .map_err(Into::into)
        .and_then(|file| Ok((tools.catalogue.binary(&file, &mapping.path)?, file)));
    match opened {
        Ok((binary, file)) => mapping.bias(&binary).map(|bias| (Arc::new(file), binary, bias)),
        // A JIT's own code.
        Err(navel_binary::Error::NotElf) => None,
        Err(error) => {
            tools.assembly.add_gap(&format!("a file without probes, because {error}"), 1);
            None
        }
    }
}

fn patch(
    tools: &mut Tools,
    patched: &mut Patched,
    (pid, tid): (Id, Id),
    (binary, bias): (Arc<Binary>, u64),
    chosen: &[u32],
    in_use: bool,
) -> Option<u32> {
    let (plan, image) =
        tools.image(&binary, chosen, tools.collector.with(pid, |process| process.fold.functions())?);
    let module = Module { binary, plan, bias };
    let first = tools.collector.with(pid, |process| process.fold.add(module.clone()))?;
    let placed = match () {
        () if image.is_empty() => Ok(0..0),
        () if in_use => Err("other threads may have been running it"),
        () => patched.place(tid, &module, &image, first),
    };
    tools.coverage.note(&module, placed.clone().err());
    tools.collector.with(pid, |process| match placed {
        Ok(stubs) => process.own_code.extend(module.binary.analysis.loader_hook.map(|_| stubs)),
        Err(_) => (first..).take(chosen.len()).for_each(|function| _ = process.fold.darken(function)),
    });
    Some(first)
}

fn probe(
    tools: &mut Tools,
    probed: &mut Probed,
    pid: Id,
    file: Arc<File>,
    (binary, bias): (Arc<Binary>, u64),
    chosen: &[u32],
) -> Option<u32> {
    let wanted = tools.options.wanted();
    let (plan, points) =
        tools.catalogue.plan(&binary, chosen, wanted, || Points::make(&binary, chosen, wanted));
    let module = Module { binary, plan, bias };
    tools.coverage.note(&module, None);
    let shard_points = tools.keeper.as_ref()?.shard_points(tools.options.attached);
    tools.collector.with(pid, |process| {
        let first = process.fold.add(module.clone());
        process.points.push(probed.add(file, module, points, first, shard_points, &tools.options));
        first
    })
}
