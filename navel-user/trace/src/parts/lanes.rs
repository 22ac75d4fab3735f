//! Parts within one process, each with a fold and a budget of its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use navel_profile::fold::{Fold, Retired};

use super::PartId;
use crate::Id;
use crate::process::{Place, Process};

/// Lanes share their probes, so none is retired while a lane that runs beside others is this young.
const GRACE: Duration = Duration::from_millis(50);

pub struct Lane {
    pub part: PartId,
    /// The thread with which it ends, or `None` if it takes in the whole process.
    pub thread: Option<Id>,
    born: Instant,
    counts: Mutex<Counts>,
}

pub struct Counts {
    pub fold: Fold,
    pub place: Option<Place>,
    /// The probes that have used up the lane's budget, and how many of them are switched off.
    spent: (Vec<Retired>, usize),
}

#[derive(Default)]
pub struct Lanes {
    pub open: Vec<Arc<Lane>>,
    /// The functions that have probes switched off.
    off: Vec<u32>,
}

impl Lane {
    /// Its counts, which then cover every library in the process's own `fold`.
    pub fn counts(&self, fold: &Fold) -> MutexGuard<'_, Counts> {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.fold.adopt(fold);
        counts
    }
}

impl Lanes {
    /// The probes to take out of a process whose own fold is `fold`.
    pub fn take_retired(&mut self, fold: &mut Fold) -> Vec<Retired> {
        let mut retired = fold.take_retired();
        if let Some(youngest) = self.open.last() {
            retired.clear();
            if self.open.len() == 1 || youngest.born.elapsed() > GRACE {
                for lane in &self.open {
                    let Counts { fold, spent: (spent, off), .. } = &mut *lane.counts(fold);
                    spent.extend(fold.take_retired());
                    retired.extend(&spent[std::mem::replace(off, spent.len())..]);
                }
            }
            for gone in retired.iter().filter(|gone| gone.whole) {
                self.open.iter().for_each(|lane| _ = lane.counts(fold).fold.darken(gone.function));
            }
        }
        self.off.extend(retired.iter().map(|gone| gone.function));
        retired
    }
}

impl Process {
    /// Opens a lane for one thread, or for all. Returns the functions whose probes must be switched on again.
    pub fn open_lane(&mut self, part: PartId, thread: Option<Id>) -> Vec<u32> {
        let counts = Counts { fold: self.fold.blank(), place: None, spent: Default::default() };
        let lane = Arc::new(Lane { part, thread, born: Instant::now(), counts: counts.into() });
        for tid in thread.map_or_else(|| self.threads.keys().copied().collect(), |tid| vec![tid]) {
            self.move_thread(tid, Some(lane.clone()));
        }
        self.lanes.open.push(lane);
        self.lanes.open.iter().for_each(|lane| lane.counts(&self.fold).spent.1 = 0);
        // A thread that was summoned for these probes would wait for ever, now that they stay.
        self.retired.clear();
        self.doors().for_each(|door| door.dismiss());
        std::mem::take(&mut self.lanes.off)
    }

    /// Closes the lanes that `ends` picks, and returns what each has counted.
    pub fn close_lanes(&mut self, ends: impl Fn(&Lane) -> bool) -> Vec<(PartId, Counts)> {
        let leaving = self.threads.iter().filter(|(_, thread)| thread.lane.as_deref().is_some_and(&ends));
        for tid in leaving.map(|(tid, _)| *tid).collect::<Vec<_>>() {
            self.move_thread(tid, None);
        }
        let closed = self.lanes.open.extract_if(.., |lane| ends(lane)).filter_map(Arc::into_inner);
        closed.filter_map(|lane| Some((lane.part, lane.counts.into_inner().ok()?))).collect()
    }

    pub fn lane_of(&self, tid: Id) -> Option<Arc<Lane>> {
        self.threads.get(&tid)?.lane.clone()
    }

    /// Has a thread's calls counted in `lane` from now on.
    pub fn move_thread(&mut self, tid: Id, lane: Option<Arc<Lane>>) {
        let thread = self.threads.entry(tid).or_default();
        thread.read(&mut self.fold, u64::MAX);
        let going_on = thread.fold.fork();
        let so_far = std::mem::replace(&mut thread.fold, going_on);
        match std::mem::replace(&mut thread.lane, lane) {
            Some(left) => left.counts(&self.fold).fold.end_thread(so_far),
            None => self.fold.end_thread(so_far),
        }
    }
}
