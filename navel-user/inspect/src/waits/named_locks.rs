//! Locks of a program's own making, which show only in the names of the functions that wait for them.

use navel_scene::{Fact, Standing};

/// The words of `LockAcquireExtended` or of `std::sys::Mutex::lock_contended`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        let starts_word = letter.is_uppercase() && letters.peek().is_some_and(|next| next.is_lowercase());
        spaced.extend(starts_word.then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

/// The innermost of a stack's functions that takes a lock.
fn taker<'a>(functions: &[&'a str]) -> Option<&'a str> {
    let has = |function: &str, any: &[&str]| {
        // A C++ function's parameters say nothing of what it does.
        words(function.split('(').next().unwrap_or(function)).iter().any(|word| any.contains(&word.as_str()))
    };
    // HotSpot's `synchronized`. Its `wait` is another function.
    if let Some(function) = functions.iter().find(|function| function.starts_with("ObjectMonitor::enter(")) {
        return Some(function);
    }
    // Runtimes build their idle waits from the same parts.
    if functions.iter().any(|function| has(function, &["cond", "condvar", "condition", "timed"])) {
        return None;
    }
    functions.iter().copied().find(|function| {
        has(function, &["rdlock", "wrlock"])
            || has(function, &["lock", "rwlock"]) && has(function, &["acquire", "contended", "slow", "wait"])
    })
}

pub fn wait(thread: &Standing) -> Option<Fact> {
    let functions: Vec<&str> = thread.stack.iter().map(|frame| frame.function.as_str()).collect();
    let function = taker(&functions)?.split('(').next()?;
    Some(Fact::new("wait.lock", format!("waits for a lock in {function}")).with("function", function))
}

#[test]
fn a_lock_is_told_from_an_idle_wait() {
    for function in ["LWLockAcquire", "Mutex::lock_contended", "pthread_rwlock_wrlock", "WaitOnLock"] {
        assert_eq!(taker(&["syscall", function, "main"]), Some(function));
    }
    assert_eq!(taker(&["PyThread_acquire_lock_timed", "lock_PyThread_acquire_lock"]), None);
    assert_eq!(taker(&["clock_wait", "Pool::wait(std::unique_lock&)", "BlockWait"]), None);
}
