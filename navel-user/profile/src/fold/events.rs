//! What each event does to the counts, and to its thread's stack.

use navel_binary::{Meaning, Walk};

use super::modules::Origin;
use super::stack::{self, Frame};
use super::{Event, Fold, Retired, Thread};

impl Fold {
    pub fn feed(&mut self, thread: &mut Thread, event: Event) {
        match event.meaning {
            Meaning::Entry => self.enter(thread, event),
            _ => self.pass(thread, event),
        }
        if self.stacks_migrate {
            self.park(thread);
        }
    }

    fn enter(&mut self, thread: &mut Thread, event: Event) {
        let Event { function, stack, value: returns_to, .. } = event;
        // The inline engine's events are in memory that the program can overwrite.
        let Some(tally) = self.tallies.get_mut(function as usize) else { return self.lost += 1 };
        if thread.reentering == function + 1 {
            return thread.reentering = 0;
        }
        let by_tail_call = thread.stack.tail_call_at == stack;
        if by_tail_call {
            thread.stack.tail_call_at = 0;
        }
        if tally.dark {
            return;
        }
        if tally.calls_left == 0 {
            tally.dark = true;
            self.any_dark = true;
            self.retired.push(Retired { function, whole: true });
        }
        tally.calls_left = tally.calls_left.wrapping_sub(self.settings.budget.is_some().into());
        if tally.is_libc && !by_tail_call && self.is_within_libc(thread, event) {
            // It still shows what has returned: `exit` takes the place of `main`.
            let jumped = (thread.in_libc.0, thread.in_libc.1) == (stack, returns_to);
            return self.close_below(thread, stack - u64::from(jumped));
        }
        let tally = &mut self.tallies[function as usize];
        if tally.is_libc {
            thread.in_libc = (stack, returns_to, function);
        }
        self.clock = self.clock.wrapping_add(1);
        tally.calls += 1;
        tally.last_called = self.clock;
        let is_leaf = tally.is_leaf;
        if self.keeps_frames {
            let attached =
                by_tail_call && self.continues_chain(thread, event) || self.return_to_caller(thread, event);
            if is_leaf {
                self.pass_through(thread, function, attached)
            } else {
                self.open(thread, event, attached)
            }
        }
    }

    /// Whether libc got here by itself, by a call or a jump. That is not the program's behaviour.
    fn is_within_libc(&mut self, thread: &Thread, event: Event) -> bool {
        let caller = self.modules.caller(event.value);
        let (stack, returns_to, function) = thread.in_libc;
        let jumped = (stack, returns_to) == (event.stack, event.value) && function != event.function;
        caller.origin == Origin::Libc || jumped && caller.origin == Origin::Planned && !caller.computed
    }

    /// Whether this entry is the target of the tail call just before it.
    fn continues_chain(&mut self, thread: &mut Thread, event: Event) -> bool {
        let Some(top) = thread.stack.frames.last() else { return false };
        // If the target had no probe, this may be the next call from the same place.
        let called_again = top.function == event.function && (self.any_dark || self.settings.partial);
        let same_place = (top.slot, top.returns_to) == (event.stack, event.value);
        if same_place && called_again {
            self.tallies[event.function as usize].torn = true;
        }
        same_place && !called_again
    }

    /// Closes the frames that have returned since the caller was last on top. False if the caller isn't known.
    fn return_to_caller(&mut self, thread: &mut Thread, event: Event) -> bool {
        let caller = self.modules.caller(event.value);
        if caller.origin != Origin::Planned {
            return self.return_to_stranger(thread, event.stack, event.value);
        }
        let slot = event.stack + u64::from(caller.distance);
        let Some(at) = self.seek(thread, caller.function, slot, event.stack + 1) else {
            self.close_below(thread, event.stack);
            return false;
        };
        // A signal may have come between a tail call and its target.
        if std::mem::take(&mut thread.stack.tail_call_at) == event.stack
            && self.continues_chain(thread, event)
        {
            return true;
        }
        self.note_call(thread, at, caller.order, caller.next_order);
        true
    }

    /// Makes frame `at` the top one, as it makes the call that is `order` in its function's order.
    fn note_call(&mut self, thread: &mut Thread, at: usize, order: u32, next_order: u32) {
        let looped = thread.stack.holds(at, std::mem::take(&mut thread.looped_at));
        self.close_to(thread, at + 1);
        if looped || order < thread.stack.frames[at].next_order {
            self.end_iteration(&mut thread.stack);
        }
        thread.stack.frames[at].next_order = next_order;
    }

    #[cold]
    fn return_to_stranger(&mut self, thread: &mut Thread, slot: u64, returns_to: u64) -> bool {
        let caller = self.modules.caller(returns_to);
        if caller.origin == Origin::Nowhere {
            self.start_stack(thread, slot);
            return false;
        }
        self.close_below(thread, slot);
        let frames = &thread.stack.frames;
        if caller.origin == Origin::Unplanned {
            let Some(at) = frames.len().checked_sub(1) else { return false };
            let next_order = frames[at].next_order;
            self.note_call(
                thread,
                at,
                next_order.min(u32::MAX - 1),
                if next_order == u32::MAX { 0 } else { next_order },
            );
            self.bound_iteration(&mut thread.stack);
            return true;
        }
        // A callback. Frames of libc above the one that made it are left over from the last callback.
        let recent = || frames.iter().enumerate().rev().take(stack::MAX_SEARCH);
        let is_libc = |frame: &Frame| self.tallies[frame.function as usize].is_libc;
        let by_design =
            recent().find(|(_, frame)| is_libc(frame) && self.modules.function(frame.function).calls_back);
        let top = recent().find(|(_, frame)| is_libc(frame) || self.settings.partial);
        // `__libc_start_main` is always there, and calls back only from the top. But it calls `main` from
        // so far down the stack that a constructor's last calls still seem to be under way.
        let made_it = |&(at, frame): &(usize, &Frame)| {
            at > 1 || frames.len() <= at + 2 || self.modules.is_near(frame.function, returns_to)
        };
        let Some((at, _)) = by_design.filter(made_it).or(top) else { return false };
        self.note_call(thread, at, 0, 1);
        true
    }

    /// Handles a site within a function.
    fn pass(&mut self, thread: &mut Thread, event: Event) {
        let Event { meaning, function, stack, value } = event;
        let Some(tally) = self.tallies.get_mut(function as usize) else { return self.lost += 1 };
        if matches!(meaning, Meaning::Step | Meaning::Loop)
            && !(tally.inner_dark || tally.dark)
            && self.settings.budget.is_some()
        {
            tally.inner_dark = tally.hits_left == 0;
            tally.hits_left = tally.hits_left.saturating_sub(1);
            self.retired.extend(tally.inner_dark.then_some(Retired { function, whole: false }));
        }
        let (dark, inner_dark) = (tally.dark, tally.inner_dark);
        match meaning {
            Meaning::Reentry => thread.reentering = function + 1,
            Meaning::TailCall => thread.stack.tail_call_at = stack,
            _ => {}
        }
        if dark || !self.keeps_frames {
            return;
        }
        match meaning {
            Meaning::Loop if !inner_dark => thread.looped(stack),
            Meaning::Step if !inner_dark => self.step(thread, event),
            Meaning::TailCall | Meaning::DeadEnd => {
                let Some(at) = self.seek(thread, function, stack, stack) else { return };
                if meaning == Meaning::TailCall {
                    self.note_call(thread, at, value as u32, (value as u32).wrapping_add(1));
                    // The search may have moved the thread to another stack.
                    thread.stack.tail_call_at = stack;
                }
                self.end_path(thread, at);
            }
            Meaning::Return => self.leave(thread, event),
            _ => {}
        }
    }

    fn step(&mut self, thread: &mut Thread, event: Event) {
        let to = event.value as u32;
        let Some(height) = self.modules.paths(event.function).map(|paths| paths.height(to)) else { return };
        let slot = event.stack + u64::from(height.unwrap_or(0));
        let Some(at) = self.seek(thread, event.function, slot, event.stack) else { return };
        let (Some(paths), Some(detail)) =
            (self.modules.paths(event.function), thread.stack.details.get_mut(at))
        else {
            return;
        };
        let (walk, completed) = paths.step(detail.walk, to);
        detail.walk = walk;
        if let Some(path) = completed {
            *self.paths.entry((event.function, path)).or_default() += 1;
        }
    }

    fn end_path(&mut self, thread: &mut Thread, at: usize) {
        let function = thread.stack.frames[at].function;
        let walk: Option<Walk> = thread.stack.details.get_mut(at).and_then(|detail| detail.walk.take());
        if let Some(walk) = walk.filter(|_| !self.tallies[function as usize].inner_dark)
            && let Some(path) = self.modules.paths(function).and_then(|paths| paths.leave(walk))
        {
            *self.paths.entry((function, path)).or_default() += 1;
        }
    }

    fn leave(&mut self, thread: &mut Thread, event: Event) {
        // In libc, the function that returns may be one that the entry point jumped to.
        let at = match thread.stack.frames.last() {
            Some(top) if self.tallies[event.function as usize].is_libc && top.slot == event.stack => {
                Some(thread.stack.frames.len() - 1)
            }
            _ => self.seek(thread, event.function, event.stack, u64::MAX),
        };
        let Some(at) = at else { return };
        self.close_to(thread, at + 1);
        self.end_path(thread, at);
        thread.looped_at = 0;
        // Those that came here by tail calls return with it.
        while thread.stack.frames.last().is_some_and(|frame| frame.slot == event.stack) {
            self.close(thread, Some(event.value));
        }
    }
}
