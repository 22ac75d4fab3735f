//! Which instructions of a function must move, so that every way into them has room for a jump.
//!
//! A *door* is a moved instruction that control can still reach at its old address. It needs
//! five bytes that nothing else can reach. Where it has fewer, more instructions move: those
//! next to it, or the branches that lead into its bytes. Failing that, two bytes do for a short
//! jump to an *island*: five bytes of filler, or of other instructions that have moved.

use std::collections::BTreeMap;
use std::ops::Range;

use navel_binary::{Binary, Flow, Graph};

pub const JUMP_BYTES: u64 = 5;
pub const SHORT_JUMP_BYTES: u64 = 2;
/// Bounds the work on one function, however tangled.
const MAX_ROUNDS: usize = 64;

const NO_ROOM: &str = "no room for a jump";

pub struct Door {
    pub instruction: usize,
    /// Where the jump is, if the door has room only for a short jump to it.
    pub island: Option<u64>,
}

pub struct Windows<'a> {
    binary: &'a Binary,
    graph: &'a Graph,
    can_move: &'a dyn Fn(usize) -> bool,
    pub moved: Vec<bool>,
    /// The direct jumps that lead to each instruction.
    sources: BTreeMap<usize, Vec<usize>>,
    reachable: Vec<bool>,
    /// Filler that never runs.
    idle: Vec<bool>,
}

impl<'a> Windows<'a> {
    pub fn new(binary: &'a Binary, graph: &'a Graph, can_move: &'a dyn Fn(usize) -> bool) -> Self {
        let count = graph.code.len();
        let mut sources: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        let mut reachable = vec![false; count];
        graph.blocks.iter().for_each(|block| reachable[block.code.clone()].fill(true));
        for (index, instruction) in graph.code.iter().enumerate() {
            if let Some(target) = instruction.jump_target().and_then(|to| graph.index_of(to)) {
                sources.entry(target).or_default().push(index);
            }
        }
        let mut idle = vec![false; count];
        for index in (1..count).filter(|index| graph.code[*index].is_padding && !graph.pinned[*index]) {
            idle[index] =
                (idle[index - 1] || !graph.code[index - 1].falls_through()) && !sources.contains_key(&index);
        }
        Self { binary, graph, can_move, moved: vec![false; count], sources, reachable, idle }
    }

    /// Moves the `probed` instructions and whatever else it takes.
    pub fn open(&mut self, probed: impl Iterator<Item = usize>) -> Result<Vec<Door>, &'static str> {
        if !self.take(&probed.collect::<Vec<_>>()) {
            return Err("an instruction that can't be moved");
        }
        for _ in 0..MAX_ROUNDS {
            let mut grew = false;
            for index in 0..self.moved.len() {
                while self.is_door(index) && self.grow(index) {
                    grew = true;
                }
            }
            if grew {
                continue;
            }
            match self.doors() {
                Ok(doors) => return Ok(doors),
                Err(door) if self.room(door).0 >= SHORT_JUMP_BYTES && self.clear_island(door) => {}
                Err(_) => break,
            }
        }
        Err(NO_ROOM)
    }

    /// Moves all of these instructions, or none.
    fn take(&mut self, instructions: &[usize]) -> bool {
        let possible = instructions
            .iter()
            .all(|index| self.moved[*index] || self.reachable[*index] && (self.can_move)(*index));
        instructions.iter().filter(|_| possible).for_each(|index| self.moved[*index] = true);
        possible
    }

    fn is_pinned(&self, index: usize) -> bool {
        // Where some jump's targets are unknown, only the prologue is surely not one of them.
        self.graph.pinned[index]
            || !self.graph.complete && index >= self.graph.blocks[0].code.end && !self.idle[index]
    }

    /// The instruction that runs into `index` from its old place.
    fn runs_in(&self, index: usize) -> Option<usize> {
        let before = index.checked_sub(1).filter(|before| self.graph.after(*before).is_some())?;
        (!self.moved[before] && !self.idle[before] && self.graph.code[before].falls_through())
            .then_some(before)
    }

    fn unmoved_sources(&self, index: usize) -> impl Iterator<Item = usize> {
        self.sources.get(&index).into_iter().flatten().copied().filter(|source| !self.moved[*source])
    }

    fn is_door(&self, index: usize) -> bool {
        self.moved[index]
            && (self.is_pinned(index)
                || self.runs_in(index).is_some()
                || self.unmoved_sources(index).next().is_some())
    }

    /// The bytes that a door may overwrite, up to a jump's worth, and the instruction that is in the way of more.
    fn room(&self, door: usize) -> (u64, Option<usize>) {
        let start = self.graph.code[door].address;
        let mut last = door;
        loop {
            let end = self.graph.code[last].end();
            match self.graph.after(last) {
                _ if end - start >= JUMP_BYTES => return (JUMP_BYTES, None),
                Some(next) if self.idle[next] || self.moved[next] && !self.is_door(next) => last = next,
                Some(next) => return (end - start, Some(next)),
                None => return (self.filler_after(last).end - start, None),
            }
        }
    }

    /// The idle bytes between the last instruction of a part and the next function.
    fn filler_after(&self, last: usize) -> Range<u64> {
        let instruction = &self.graph.code[last];
        let runs_on = instruction.falls_through() && !self.idle[last];
        if runs_on {
            instruction.end()..instruction.end()
        } else {
            self.binary.padding_after(instruction.end())
        }
    }

    /// Moves something to give a door more room, or to close it. False if it has enough, or nothing helps.
    fn grow(&mut self, door: usize) -> bool {
        let (room, blocker) = self.room(door);
        if room >= JUMP_BYTES {
            return false;
        }
        let absorb = blocker
            .filter(|next| !self.is_pinned(*next))
            .map(|next| self.unmoved_sources(next).chain([next]).collect::<Vec<_>>());
        let close = (!self.is_pinned(door))
            .then(|| self.unmoved_sources(door).chain(self.runs_in(door)).collect::<Vec<_>>());
        self.take_cheapest(absorb.into_iter().chain(close).collect())
    }

    fn take_cheapest(&mut self, mut choices: Vec<Vec<usize>>) -> bool {
        // A moved call costs a mispredicted return each time, and other branches an extra jump.
        let cost = |index: &usize| if self.graph.code[*index].flow == Flow::Call { 5 } else { 1 };
        choices.sort_by_key(|choice| choice.iter().map(cost).sum::<usize>());
        choices.iter().any(|choice| self.take(choice))
    }

    /// Moves a run of instructions near `door` that has room for its own jump and then for an island.
    fn clear_island(&mut self, door: usize) -> bool {
        let code = &self.graph.code;
        let run_from = |first: usize| {
            let island = code[first].address + JUMP_BYTES;
            let mut last = first;
            while code[last].end() < island + JUMP_BYTES {
                let is_closed =
                    |next: &usize| !self.is_pinned(*next) && self.unmoved_sources(*next).next().is_none();
                last = self.graph.after(last).filter(is_closed)?;
            }
            let run: Vec<usize> = (first..=last).filter(|index| !self.moved[*index]).collect();
            (self.reach(door).contains(&island) && !run.is_empty()).then_some(run)
        };
        let near = door.saturating_sub(i8::MAX as usize)..code.len().min(door + i8::MAX as usize);
        self.take_cheapest(near.filter_map(run_from).collect())
    }

    /// Where a short jump at `door` can get to.
    fn reach(&self, door: usize) -> Range<u64> {
        let next = self.graph.code[door].address + SHORT_JUMP_BYTES;
        next.saturating_add_signed(i8::MIN.into())..next + i8::MAX as u64 + 1
    }

    /// All the doors, or the first for which there is no room.
    fn doors(&self) -> Result<Vec<Door>, usize> {
        let doors = (0..self.moved.len()).filter(|index| self.is_door(*index));
        let doors: Vec<(usize, u64)> = doors.map(|door| (door, self.room(door).0)).collect();
        // The end of each jump, by its start.
        let (mut used, mut spare) = (BTreeMap::new(), Vec::new());
        if doors.iter().any(|(_, room)| *room < JUMP_BYTES) {
            used.extend(doors.iter().map(|(door, room)| {
                let start = self.graph.code[*door].address;
                (start, start + if *room < JUMP_BYTES { SHORT_JUMP_BYTES } else { JUMP_BYTES })
            }));
            spare = self.spare_bytes();
        }
        let place = |(instruction, room): (usize, u64)| {
            if room >= JUMP_BYTES {
                return Ok(Door { instruction, island: None });
            }
            let reach = self.reach(instruction);
            let near = &spare[spare.partition_point(|bytes: &Range<u64>| bytes.end <= reach.start)..];
            let mut places = near.iter().take_while(|bytes| bytes.start < reach.end).flat_map(|bytes| {
                bytes.start.max(reach.start)..bytes.end.saturating_sub(JUMP_BYTES - 1).min(reach.end)
            });
            let is_free =
                |at: &u64| used.range(..at + JUMP_BYTES).next_back().is_none_or(|(_, end)| end <= at);
            let island = places.find(is_free).filter(|_| room >= SHORT_JUMP_BYTES).ok_or(instruction)?;
            used.insert(island, island + JUMP_BYTES);
            Ok(Door { instruction, island: Some(island) })
        };
        doors.into_iter().map(place).collect()
    }

    /// Every stretch of bytes, in or just after the function, that is idle or has moved, by address.
    fn spare_bytes(&self) -> Vec<Range<u64>> {
        let mut stretches: Vec<Range<u64>> = Vec::new();
        for (index, instruction) in self.graph.code.iter().enumerate() {
            let own = (self.idle[index] || self.moved[index]).then(|| instruction.address..instruction.end());
            let after = self.graph.after(index).is_none().then(|| self.filler_after(index));
            for bytes in own.into_iter().chain(after) {
                match stretches.last_mut().filter(|last| last.end == bytes.start) {
                    Some(last) => last.end = bytes.end,
                    None => stretches.push(bytes),
                }
            }
        }
        stretches.sort_unstable_by_key(|bytes| (bytes.start, bytes.end));
        stretches
    }
}
