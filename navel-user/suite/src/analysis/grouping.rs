//! Dividing the failures into one group for each fault.

use std::collections::{BTreeMap, BTreeSet};

use navel_profile::{Mask, reports_error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cover::{self, Candidate};
use super::evidence::{ClueId, Deed, FunctionId};
use super::roles::{Role, Roles};
use super::spectrum::{FEW_PASSES, Failure, FailureId, Spectrum};

/// Tests resemble each other, so a pass says less than an independent trial would.
const PASS_WEIGHT: f64 = 0.7;
/// Past this many failures, those that ran the very same code count once, or repeats would split a fault by its inputs.
const FEW_FAILURES: usize = 60;
/// How much dearer a clue is for each step in its detail.
const DETAIL_PRICE: f64 = 0.1;
/// How sure a clue must be to bring a stray into a group, as a share of how sure the group's own is.
const STRAY_PRECISION: f64 = 0.4;
/// How many of a site's failures a clue must explain, to be believed over the site.
const MOST: f64 = 0.8;
/// More sure clues than this are likelier the inputs of one fault.
const FEW_FAULTS: usize = 6;
/// The share of a clue's tests that must fail, for it to be believed over a site that every test runs.
const FAIRLY_SURE: f64 = 0.4;
/// How alike two unexplained failures must be, to share a group.
const ALIKE: f64 = 0.5;
/// Past this many groups of unexplained failures that end alike, the rest join the nearest.
const MOST_LEADERS: usize = 50;

/// The failures that crashed or were found in each function.
type Sites = BTreeMap<FunctionId, Vec<FailureId>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Clue(ClueId),
    Site(FunctionId),
    /// Python lacked a name, whichever native code had run before.
    Missing,
    Unknown,
}

/// The groups, the largest first.
pub fn group(spectrum: &Spectrum, roles: &Roles) -> Vec<Vec<FailureId>> {
    let (mut clues, mut sites) = (eligible(spectrum, roles), Sites::new());
    for id in 0..spectrum.failures.len() as FailureId {
        roles.site(id).into_iter().for_each(|site| sites.entry(site).or_default().push(id));
    }
    // Failures that crash or are found in the same function have one cause, unless sure clues say otherwise.
    let mut crashes = sites.clone();
    crashes.retain(|_, members| members.iter().all(|id| spectrum.failure(*id).trapped()));
    doubt_universal(&mut clues, spectrum, &crashes);
    let first = explain(spectrum, &clues, &crashes);
    sites.retain(|site, members| !is_outweighed(*site, members, &first, spectrum));
    let mut causes = explain(spectrum, &clues, &sites);
    for (site, members) in sites {
        let cause = joined(&members, &causes, spectrum).unwrap_or(Cause::Site(site));
        members.iter().for_each(|id| causes[*id as usize] = cause);
    }
    adopt_strays(&mut causes, spectrum, &clues);
    let mut groups: BTreeMap<_, Vec<FailureId>> = BTreeMap::new();
    for (id, cause) in (0..).zip(causes) {
        let failure = spectrum.failure(id);
        let cause = if lacks_name(failure) { Cause::Missing } else { cause };
        let is_weak = matches!(cause, Cause::Unknown | Cause::Missing)
            || matches!(cause, Cause::Clue(_)) && spectrum.passes < FEW_PASSES;
        let said = is_weak.then(|| masked_message(failure));
        // Only a sure clue ties a hang to failures of other kinds.
        let hung = failure.hung() && !matches!(cause, Cause::Clue(clue) if spectrum.is_pure(clue));
        let ending = (hung, said.map(|said| (failure.run.signal, said)));
        groups.entry((cause, ending)).or_default().push(id);
    }
    let divide = |((cause, _), members)| {
        if cause == Cause::Unknown { by_likeness(members, spectrum) } else { vec![members] }
    };
    let mut groups: Vec<Vec<FailureId>> = groups.into_iter().flat_map(divide).collect();
    groups.sort_by_key(|members| (std::cmp::Reverse(members.len()), members[0]));
    groups
}

/// Whether Python lacked an attribute, a name, a module or a fixture, for which no native function is to blame.
pub fn lacks_name(failure: &Failure) -> bool {
    let errors = ["AttributeError:", "NameError:", "ImportError:", "ModuleNotFoundError:", "fixture '"];
    failure.record.id.is_pythons() && {
        let said = message(&failure.record.output);
        // A `None` may well have come from native code.
        errors.iter().any(|error| said.starts_with(error)) && !said.contains("'NoneType'")
    }
}

/// What a failure said, without its numbers and quoted text.
fn masked_message(failure: &Failure) -> String {
    Mask::new(&[]).apply(message(&failure.record.output))
}

/// The line of a test's output that says most about its failure.
pub fn message(output: &str) -> &str {
    let lines: Vec<&str> = output.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    // Rust and GoogleTest say where first, and what on the next line. pytest marks its line.
    let heading = lines.iter().position(|line| line.contains("panicked at ") || line.ends_with(": Failure"));
    let marked = || lines.iter().find_map(|line| line.strip_prefix("E  "));
    let any = || lines.iter().find(|line| reports_error(line)).or(lines.last()).copied();
    heading.and_then(|at| lines.get(at + 1).copied()).or_else(marked).or_else(any).unwrap_or_default().trim()
}

/// The clues that may stand for a fault, each with how detailed it is.
fn eligible(spectrum: &Spectrum, roles: &Roles) -> Vec<(ClueId, u8)> {
    // Of the clues that the same failures have, only the one that fewest passes have can be chosen.
    let mut best: FxHashMap<&[FailureId], (usize, u8, ClueId)> = FxHashMap::default();
    for id in spectrum.clues() {
        let clue = spectrum.evidence.clue(id);
        let detail = match clue.deed {
            Deed::Ran => 0,
            Deed::Called(_) | Deed::Branched(..) => 1,
            Deed::Tree(_) | Deed::Path(_) => 3,
        };
        let may_cause = match (roles.of(clue.function), &clue.deed) {
            _ if spectrum.is_cut_short(id) => false,
            (Role::Subject, Deed::Called(callee)) => roles.of(*callee) < Role::Judge,
            (Role::Subject, _) | (Role::Asserter, Deed::Ran) => true,
            _ => false,
        };
        if may_cause {
            let own = (spectrum.passing(id), detail, id);
            best.entry(spectrum.failing(id)).and_modify(|best| *best = own.min(*best)).or_insert(own);
        }
    }
    let mut best: Vec<_> = best.into_values().map(|(_, detail, id)| (id, detail)).collect();
    best.sort_unstable();
    best
}

/// Explains the failures by clues, or by one of the `sites` that stand as they are.
fn explain(spectrum: &Spectrum, clues: &[(ClueId, u8)], sites: &Sites) -> Vec<Cause> {
    // The more clues there are, the likelier one fits by chance.
    let price = (clues.len() as f64).ln_1p() + 1.0;
    let distinct: FxHashSet<_> = spectrum.failures.iter().map(|failure| &failure.run.clues).collect();
    let redundancy = (spectrum.failures.len() as f64 / distinct.len().max(FEW_FAILURES) as f64).max(1.0);
    let by_clue = clues.iter().map(|&(id, detail)| {
        let (failing, passing) = (spectrum.failing(id), PASS_WEIGHT * spectrum.passing(id) as f64);
        (
            Cause::Clue(id),
            Candidate {
                failing,
                passing,
                price: price * (1.0 + DETAIL_PRICE * f64::from(detail)),
                redundancy,
            },
        )
    });
    let by_site = sites.iter().map(|(site, failing)| {
        (Cause::Site(*site), Candidate { failing, passing: 0.0, price: 0.0, redundancy })
    });
    let (causes, candidates): (Vec<Cause>, Vec<Candidate>) = by_clue.chain(by_site).unzip();
    let owners = cover::explain(&candidates, spectrum.failures.len());
    owners.into_iter().map(|owner| owner.map_or(Cause::Unknown, |at| causes[at])).collect()
}

/// A clue of all failures, in a function that every test runs, is one fault or else a harness that nothing gave away.
/// It is dropped if a few sure clues explain the failures as well.
fn doubt_universal(clues: &mut Vec<(ClueId, u8)>, spectrum: &Spectrum, crashes: &Sites) {
    let is_doubtful = |clue: ClueId| {
        spectrum.is_universal(clue) && spectrum.is_ubiquitous(spectrum.evidence.clue(clue).function)
    };
    let others: Vec<_> = clues.iter().copied().filter(|(clue, _)| !is_doubtful(*clue)).collect();
    if others.len() == clues.len() {
        return;
    }
    let mut causes = explain(spectrum, &others, crashes);
    causes.retain(|cause| !matches!(cause, Cause::Site(_)));
    let sure: Vec<&Cause> =
        causes.iter().filter(|cause| matches!(cause, Cause::Clue(clue) if spectrum.is_pure(*clue))).collect();
    if sure.len() as f64 >= MOST * causes.len() as f64 && BTreeSet::from_iter(&sure).len() <= FEW_FAULTS {
        *clues = others;
    }
}

/// Whether sure clues explain a site's failures better than the site does: one that reaches beyond it, or several faults elsewhere.
fn is_outweighed(site: FunctionId, members: &[FailureId], causes: &[Cause], spectrum: &Spectrum) -> bool {
    let mut sure: BTreeMap<ClueId, usize> = BTreeMap::new();
    // A function that every test runs may well be a check that many faults can fail.
    let is_sure = |clue| {
        spectrum.is_pure(clue) || spectrum.is_ubiquitous(site) && spectrum.precision(clue) >= FAIRLY_SURE
    };
    for id in members {
        if let Cause::Clue(clue) = causes[*id as usize]
            && is_sure(clue)
        {
            *sure.entry(clue).or_default() += 1;
        }
    }
    let enough = |count: usize| count as f64 >= MOST * members.len() as f64;
    // The ways into a function are no faults of their own.
    let leads_there = |clue: ClueId| {
        let function = spectrum.evidence.clue(clue).function;
        let holds = |failure: &Failure| failure.trapped() || failure.run.stack.contains(&function);
        function == site || members.iter().map(|id| spectrum.failure(*id)).any(holds)
    };
    let elsewhere = sure.iter().filter(|(clue, _)| !leads_there(**clue)).map(|(_, count)| count);
    sure.iter().any(|(clue, count)| spectrum.is_pure(*clue) && enough(*count))
        || elsewhere.clone().count() > 1 && enough(elsewhere.sum())
}

/// The sure clue that explains other failures, if nearly all of a site's have it too: one fault, with two symptoms.
fn joined(members: &[FailureId], causes: &[Cause], spectrum: &Spectrum) -> Option<Cause> {
    let is_shared = |clue: ClueId| {
        let sharing = members.iter().filter(|id| spectrum.failing(clue).binary_search(id).is_ok());
        spectrum.is_pure(clue) && sharing.count() as f64 >= MOST * members.len() as f64
    };
    let chosen: BTreeSet<Cause> = causes.iter().copied().collect();
    chosen.into_iter().find(|cause| matches!(cause, Cause::Clue(clue) if is_shared(*clue)))
}

/// An unexplained failure joins a group if it has a clue that most of the group has, and that is nearly as sure as the group's own.
fn adopt_strays(causes: &mut [Cause], spectrum: &Spectrum, clues: &[(ClueId, u8)]) {
    let mut sizes: BTreeMap<Cause, usize> = BTreeMap::new();
    causes.iter().for_each(|cause| *sizes.entry(*cause).or_default() += 1);
    let mut offers: BTreeMap<FailureId, (f64, Cause)> = BTreeMap::new();
    for (clue, _) in clues.iter().filter(|_| sizes.contains_key(&Cause::Unknown)) {
        let (mut held, precision) = (BTreeMap::<Cause, usize>::new(), spectrum.precision(*clue));
        spectrum.failing(*clue).iter().for_each(|id| *held.entry(causes[*id as usize]).or_default() += 1);
        let is_typical = |(cause, count): &(Cause, usize)| {
            matches!(cause, Cause::Clue(own) if precision >= STRAY_PRECISION * spectrum.precision(*own))
                && *count as f64 >= MOST * sizes[cause] as f64
        };
        let typical: Vec<(Cause, usize)> = held.into_iter().filter(is_typical).collect();
        let [(cause, _)] = typical[..] else { continue };
        for stray in spectrum.failing(*clue).iter().filter(|id| causes[**id as usize] == Cause::Unknown) {
            let offer = offers.entry(*stray).or_insert((precision, cause));
            *offer = if precision > offer.0 { (precision, cause) } else { *offer };
        }
    }
    offers.into_iter().for_each(|(stray, (_, cause))| causes[stray as usize] = cause);
}

/// Groups failures by the functions that they ran and most passing tests did not.
fn by_likeness(members: Vec<FailureId>, spectrum: &Spectrum) -> Vec<Vec<FailureId>> {
    let telling = |failure: &Failure| {
        let clues = failure.run.clues.iter().map(|clue| spectrum.evidence.clue(*clue));
        let ran = clues.filter(|clue| clue.deed == Deed::Ran).map(|clue| clue.function);
        ran.filter(|function| !spectrum.is_ubiquitous(*function)).collect::<FxHashSet<FunctionId>>()
    };
    let mut groups: Vec<(FxHashSet<FunctionId>, Vec<FailureId>)> = Vec::new();
    for id in members {
        let own = telling(spectrum.failure(id));
        let likeness = groups.iter().map(|(leader, _)| super::jaccard(leader, &own));
        match likeness.enumerate().max_by(|one, other| one.1.total_cmp(&other.1)) {
            Some((at, likeness)) if likeness >= ALIKE || groups.len() >= MOST_LEADERS => {
                groups[at].1.push(id)
            }
            _ => groups.push((own, vec![id])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}
