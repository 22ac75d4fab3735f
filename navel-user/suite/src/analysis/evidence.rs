//! The profiles of a suite, boiled down to which clues each run has.

use navel_profile::{Feature, Kind, Outcome, Piece, Profile, pieces};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::capture::focus::{is_foreign, only_speaks, starts_panic};
use crate::sources::{Build, Spot};
use crate::{Folder, Record};

/// How many profiles are in memory at once.
const BATCH: usize = 64;

/// An index into [`Evidence::functions`].
pub type FunctionId = u32;
/// An index into [`Evidence::clues`].
pub type ClueId = u32;

/// Something that a function did, in some runs and not in others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Deed {
    Ran,
    Called(FunctionId),
    /// It went from one block to another: its shape, and their distances from its start.
    Branched(u64, [u64; 2]),
    /// The calls of one iteration, in order.
    Tree(Box<[FunctionId]>),
    /// A whole path, by its identity in profiles.
    Path(u64),
}

pub struct Clue {
    pub function: FunctionId,
    pub deed: Deed,
    pub spot: Spot,
}

/// The functions of one name. A library that is linked into many test programs is one library.
pub struct Function {
    pub name: String,
    /// The clue that it ran.
    pub ran: ClueId,
    /// Whether it is one of the calls that print, abort or panic, and none of the project's own.
    pub is_speaker: bool,
}

#[derive(Default)]
pub struct Run {
    /// Empty if it has no profile.
    pub clues: Vec<ClueId>,
    /// The signal that ended one of its processes.
    pub signal: Option<i32>,
    /// The project's own functions that were under way at its failure, innermost first.
    pub stack: Vec<FunctionId>,
    /// Those that were called last before it, the latest first.
    pub recent: Vec<FunctionId>,
    /// Its calls and paths, counted together, and the function with most.
    pub work: u64,
    pub busiest: Option<FunctionId>,
    /// Whether a function was retired, so that `work` is a lower bound.
    pub is_capped: bool,
}

#[derive(Default)]
pub struct Evidence {
    pub functions: Vec<Function>,
    pub clues: Vec<Clue>,
    /// One for each record.
    pub runs: Vec<Run>,
    pub builds: Vec<Build>,
    /// The calls of each function over all runs, by its build and address.
    pub calls: FxHashMap<(u32, u64), u64>,
    pub lost_events: u64,
    pub gaps: std::collections::BTreeSet<String>,
    function_ids: FxHashMap<String, FunctionId>,
    clue_ids: FxHashMap<(FunctionId, Deed), ClueId>,
    build_ids: FxHashMap<Build, u32>,
    /// The clues that each feature of each function stands for.
    meanings: FxHashMap<(FunctionId, u64), Box<[ClueId]>>,
    /// For each clue, one more than the last run that had it.
    last_seen: Vec<usize>,
}

/// One profile's functions, as the evidence knows them.
type Known = [(FunctionId, Spot)];

fn mentioned(feature: &Feature) -> impl Iterator<Item = usize> {
    pieces(&feature.template)
        .filter_map(|piece| if let Piece::Function(index) = piece { Some(index) } else { None })
}

/// Python has no probes, so a function that it calls can seem to be called by the one that it called before.
fn telling_profile(folder: &Folder, record: &Record) -> Option<Profile> {
    let mut profile = folder.read_profile(record)?;
    if record.id.is_pythons() {
        profile.features.retain(|feature| feature.kind != Kind::Ctp);
    }
    Some(profile)
}

impl Evidence {
    pub fn read(folder: &Folder, records: &[&Record]) -> Self {
        let mut evidence = Self::default();
        let read = |batch: &[&Record]| {
            batch.par_iter().map(|record| telling_profile(folder, record)).collect::<Vec<_>>()
        };
        let mut profiles = Vec::new();
        for batch in records.chunks(BATCH).chain([&[][..]]) {
            let earlier: Vec<Option<Profile>> = std::mem::take(&mut profiles);
            (profiles, ()) =
                rayon::join(|| read(batch), || earlier.into_iter().for_each(|profile| evidence.add(profile)));
        }
        evidence
    }

    pub fn name(&self, function: FunctionId) -> &str {
        &self.functions[function as usize].name
    }

    pub fn clue(&self, clue: ClueId) -> &Clue {
        &self.clues[clue as usize]
    }

    fn add(&mut self, profile: Option<Profile>) {
        let run = profile.map(|profile| self.distil(&profile)).unwrap_or_default();
        self.runs.push(run);
    }

    fn distil(&mut self, profile: &Profile) -> Run {
        self.lost_events += profile.header.lost_events;
        self.gaps.extend(profile.header.gaps.keys().cloned());
        let known = self.learn_functions(profile);
        let (mut run, mut work) = (Run::default(), vec![0; known.len()]);
        for feature in profile.features.iter().filter(|feature| feature.kind != Kind::Site) {
            let Some(index) =
                feature.function.map(|index| index as usize).filter(|index| *index < known.len())
            else {
                continue;
            };
            let (function, spot) = known[index];
            if feature.kind == Kind::Fc {
                *self.calls.entry((spot.build, spot.function)).or_default() += feature.count;
            }
            if feature.kind != Kind::Ctp {
                work[index] += feature.count;
                run.is_capped |= !feature.exact;
            } else if feature.depth == 0 {
                continue;
            }
            if !self.meanings.contains_key(&(function, feature.id)) {
                let clues = self.interpret(feature, profile.functions[index].shape, index, &known);
                self.meanings.insert((function, feature.id), clues);
            }
            let number = self.runs.len() + 1;
            let is_new =
                |clue: &&ClueId| std::mem::replace(&mut self.last_seen[**clue as usize], number) != number;
            run.clues.extend(self.meanings[&(function, feature.id)].iter().filter(is_new));
        }
        run.clues.shrink_to_fit();
        run.work = work.iter().sum();
        run.busiest =
            work.iter().zip(&known).max_by_key(|(work, _)| **work).map(|(_, (function, _))| *function);
        self.note_site(&mut run, profile, &known);
        run
    }

    fn learn_functions(&mut self, profile: &Profile) -> Vec<(FunctionId, Spot)> {
        let mut number = |build: Build| {
            *self.build_ids.entry(build).or_insert_with_key(|build| {
                self.builds.push(build.clone());
                self.builds.len() as u32 - 1
            })
        };
        let objects = profile.header.objects.iter();
        let builds: Vec<u32> = objects
            .map(|object| number(Build { name: object.name.clone(), id: object.build_id.clone() }))
            .collect();
        let learn = |function: &navel_profile::Function| {
            let build = builds[function.object as usize];
            let spot = Spot { build, function: function.address, address: function.address };
            let id = self.function_ids.get(&function.name).copied().unwrap_or_else(|| {
                let (id, object) = (self.functions.len() as FunctionId, profile.object_name(function));
                let (name, ran) = (function.name.clone(), self.clue_id(id, Deed::Ran, spot));
                self.function_ids.insert(name.clone(), id);
                self.functions.push(Function {
                    is_speaker: only_speaks(object) || starts_panic(&name),
                    name,
                    ran,
                });
                id
            });
            (id, spot)
        };
        profile.functions.iter().map(learn).collect()
    }

    fn clue_id(&mut self, function: FunctionId, deed: Deed, spot: Spot) -> ClueId {
        *self.clue_ids.entry((function, deed)).or_insert_with_key(|(_, deed)| {
            self.clues.push(Clue { function, deed: deed.clone(), spot });
            self.last_seen.push(0);
            self.clues.len() as ClueId - 1
        })
    }

    fn interpret(&mut self, feature: &Feature, shape: u64, index: usize, known: &Known) -> Box<[ClueId]> {
        let (function, spot) = known[index];
        let deeds: Vec<(Deed, u64)> = match feature.kind {
            Kind::Fc => vec![(Deed::Ran, spot.address)],
            Kind::Ctp => {
                // The root is named twice.
                let callees: Box<[_]> =
                    mentioned(feature).skip(2).filter_map(|callee| Some(known.get(callee)?.0)).collect();
                let calls = callees.iter().map(|callee| Deed::Called(*callee));
                calls.chain([Deed::Tree(callees.clone())]).map(|deed| (deed, spot.address)).collect()
            }
            Kind::Pp => {
                let blocks: Vec<u64> = feature
                    .detail
                    .split(' ')
                    .filter_map(|block| u64::from_str_radix(block, 16).ok())
                    .collect();
                let branch = |[from, to]: &[u64; 2]| {
                    (Deed::Branched(shape, [from, to].map(|block| block.wrapping_sub(spot.function))), *to)
                };
                blocks.array_windows().map(branch).chain([(Deed::Path(feature.id), spot.address)]).collect()
            }
            _ => Vec::new(),
        };
        deeds
            .into_iter()
            .map(|(deed, address)| self.clue_id(function, deed, Spot { address, ..spot }))
            .collect()
    }

    /// Takes the site of the process whose end says most: a crash, or else a failure of any kind.
    fn note_site(&self, run: &mut Run, profile: &Profile, known: &Known) {
        let weight = |outcome: Outcome| match outcome {
            Outcome::Signal(libc::SIGPIPE) => 0,
            Outcome::Signal(libc::SIGKILL | libc::SIGTERM) => 1,
            Outcome::Signal(_) => 3,
            _ => 2,
        };
        let outcome = |feature: &Feature| {
            profile
                .header
                .segments
                .get(feature.segment as usize)
                .map(|segment| segment.outcome)
                .unwrap_or_default()
        };
        let sites = profile.features.iter().filter(|feature| feature.kind == Kind::Site);
        let Some(chosen) = sites.clone().max_by_key(|feature| weight(outcome(feature))) else { return };
        if let (Outcome::Signal(signal), 1..) = (outcome(chosen), weight(outcome(chosen))) {
            run.signal = Some(signal);
        }
        for feature in sites.filter(|feature| feature.segment == chosen.segment) {
            let Some(index) =
                feature.function.map(|index| index as usize).filter(|index| *index < known.len())
            else {
                continue;
            };
            let (id, object) =
                (known[index].0, &profile.header.objects[profile.functions[index].object as usize]);
            let function = &self.functions[id as usize];
            let was_counted = self.last_seen[function.ran as usize] == self.runs.len() + 1;
            // It may have failed in a function that could not be probed.
            let was_skipped = !was_counted
                && run.stack.is_empty()
                && !object.skipped.is_empty()
                && !is_foreign(&function.name);
            match feature.template.split_once('{') {
                _ if function.is_speaker => {}
                Some(("in ", rest)) if (was_counted || was_skipped) && !rest.contains('{') => {
                    run.stack.push(id);
                    run.clues.extend(was_skipped.then_some(function.ran));
                }
                Some(("just after ", _)) => run.recent.push(id),
                _ => {}
            }
        }
    }
}
