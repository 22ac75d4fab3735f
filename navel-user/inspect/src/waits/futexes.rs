//! What a futex stands for. Only glibc's mutexes and thread handles say whom they wait for.

use std::collections::HashMap;

use navel_scene::{Fact, Standing, Sysno};

use super::{IDLE, peek};

/// A longer circle of mutexes is told as a wait for the first of them.
const LONGEST_CIRCLE: usize = 64;

/// Who waits for whom.
pub struct Futexes<'a> {
    /// By the ID that each sees for itself. In several containers, several have the same.
    threads: HashMap<i32, Vec<&'a Standing>>,
    /// The owner of the mutex that a thread sleeps on.
    owners: HashMap<i32, &'a Standing>,
}

fn name(thread: &Standing) -> String {
    format!("thread {} ({})", thread.tid, thread.name)
}

impl<'a> Futexes<'a> {
    pub fn of(all: &'a [Standing]) -> Self {
        let mut futexes = Self { threads: HashMap::new(), owners: HashMap::new() };
        all.iter().for_each(|thread| futexes.threads.entry(thread.inner_id).or_default().push(thread));
        futexes.owners = all.iter().filter_map(|thread| Some((thread.tid, futexes.owner(thread)?))).collect();
        futexes
    }

    /// The thread that `asker` knows by this ID.
    fn find(&self, asker: &Standing, inner_id: i32) -> Option<&'a Standing> {
        self.threads.get(&inner_id)?.iter().min_by_key(|thread| thread.pid != asker.pid).copied()
    }

    fn owner(&self, thread: &Standing) -> Option<&'a Standing> {
        let (Sysno::futex, [address, ..]) = thread.call.filter(|_| thread.sleeps == 0)? else { return None };
        // A `pthread_mutex_t` starts with its lock word, a count and its owner.
        let [lock, _, owner] = peek::<[i32; 3]>(thread, address)?;
        self.find(thread, owner).filter(|_| lock == 2 || lock & libc::FUTEX_TID_MASK as i32 == owner)
    }

    pub fn wait(&self, thread: &Standing, [address, _, expected, ..]: [u64; 6]) -> Fact {
        let next = |waiter: &Standing| self.owners.get(&waiter.tid).copied();
        let chain: Vec<_> =
            std::iter::successors(next(thread), |last| next(last)).take(LONGEST_CIRCLE).collect();
        if let Some(end) = chain.iter().position(|link| link.tid == thread.tid) {
            let circle: Vec<String> = chain[..=end].iter().map(|link| name(link)).collect();
            let circle = circle.join(", which waits for one held by ");
            let text = format!("is deadlocked: it waits for the mutex at {address:#x}, held by {circle}");
            return Fact::new("wait.deadlock", text);
        }
        if let Some(holder) = chain.first() {
            let text = format!("waits for the mutex at {address:#x}, which {} holds", name(holder));
            return Fact::new("wait.mutex", text)
                .with("holder", name(holder))
                .with("holder_thread", holder.tid);
        }
        // A count can equal a thread's ID in a container, but only a thread's end is waited for with a shared futex.
        let joined =
            self.find(thread, expected as i32).filter(|other| other.pid == thread.pid && !is_private(thread));
        match joined {
            Some(joined) => Fact::new(IDLE, format!("waits for {} to end", name(joined))),
            None => Fact::new(IDLE, "waits on a condition or a lock"),
        }
    }
}

fn is_private(thread: &Standing) -> bool {
    thread.call.is_some_and(|(_, [_, operation, ..])| operation as i32 & libc::FUTEX_PRIVATE_FLAG != 0)
}

/// Whether nothing but a signal can wake any of the threads of a process, of which there are several.
pub fn all_wait_for_ever(threads: &[Standing]) -> bool {
    let waits = |thread: &Standing| {
        let Some((Sysno::futex, [_, _, expected, 0, ..])) = thread.call else { return false };
        let joins = || threads.iter().any(|other| other.inner_id == expected as i32);
        (thread.state, thread.sleeps) == ('S', 0) && (is_private(thread) || joins())
    };
    threads.len() > 1 && threads.iter().all(waits)
}
