//! Programs that move, switch, unwind or interrupt their stacks.

use navel_tests::{ENGINES, Run, Scratch, fixture};

use super::{assert_calls, assert_trees, built, on_both_engines};

/// With paths, returns have probes too.
const KINDS: [&str; 2] = ["--kinds fc,ctp", "--kinds fc,ctp,pp,exit"];

#[test]
fn slow_go_moves_its_stacks_and_each_call_counts_once() {
    let s = Scratch::new();
    Run::of(s.command("go").arg("build").arg(fixture("pitfalls/stacks.go"))).succeeds();
    for kinds in KINDS {
        let shown = s.record_unnoticed(&format!("--exact --only main.* {kinds}"), &["./stacks"]);
        assert_eq!(shown.engine, "uprobe");
        assert_calls(&shown, "main.descend", 2000);
        let trees = [("(main.descend (main.descend main.leaf))", 1996), ("(main.descend (main.leaf))", 4)];
        assert_trees(&shown, "main.descend", &trees);
    }
}

#[test]
fn each_fiber_has_its_own_trees() {
    let s = built("fibers");
    for shown in KINDS.iter().flat_map(|kinds| on_both_engines(&s, kinds, &["./fibers"])) {
        assert_trees(&shown, "body", &[("(body (turn))", 10)]);
        assert_trees(&shown, "turn", &[("(turn (work yield after printf))", 10)]);
        assert_trees(&shown, "yield", &[("(yield (swapcontext))", 10)]);
    }
}

#[test]
fn main_is_not_called_by_what_a_constructor_called_last() {
    let s = built("constructor");
    for shown in KINDS.iter().flat_map(|kinds| on_both_engines(&s, kinds, &["./constructor"])) {
        assert_trees(&shown, "fflush", &[("(fflush)", 1)]);
        assert!(shown.trees_of("__libc_start_main").contains(&("(__libc_start_main (main))", 1)));
    }
}

#[test]
fn slow_exceptions_unwind() {
    let s = Scratch::new();
    s.compile("g++", "pitfalls/exceptions.cc", &["-O2"]);
    for shown in KINDS.iter().flat_map(|kinds| on_both_engines(&s, kinds, &["./exceptions"])) {
        assert_calls(&shown, "clean", 9);
        assert_trees(&shown, "outer", &[("(outer (attempt after))", 3)]);
        assert_trees(&shown, "attempt", &[("(attempt (descend __cxa_begin_catch work __cxa_end_catch))", 3)]);
    }
}

#[test]
fn slow_rust_panics_unwind() {
    let s = Scratch::new();
    s.compile("rustc", "pitfalls/panics.rs", &["-O"]);
    for shown in KINDS.iter().flat_map(|kinds| on_both_engines(&s, kinds, &["./panics"])) {
        assert_calls(&shown, "panics::descend", 9);
        assert_trees(&shown, "panics::outer", &[("(panics::outer (panics::attempt panics::after))", 3)]);
    }
}

#[test]
fn trees_go_on_after_longjmp() {
    let s = built("longjmp");
    for shown in KINDS.iter().flat_map(|kinds| on_both_engines(&s, kinds, &["./longjmp"])) {
        assert_trees(&shown, "outer", &[("(outer (attempt after))", 3)]);
        assert_trees(&shown, "work", &[("(work)", 3)]);
        assert_trees(&shown, "descend", &[("(descend (descend))", 6), ("(descend (longjmp))", 3)]);
    }
}

#[test]
fn recursion_has_no_limit() {
    for shown in on_both_engines(&built("recursion"), "--kinds fc,ctp,exit", &["./recursion"]) {
        assert_trees(&shown, "descend", &[("(descend (descend work))", 9999), ("(descend (work))", 1)]);
        assert_eq!(shown.count("exit", "descend total time"), 10_000);
    }
}

#[test]
fn slow_signal_handlers_tear_no_tree() {
    let s = built("signals");
    for engine in ENGINES {
        for (kinds, command) in
            KINDS.iter().flat_map(|kinds| [(kinds, &["./signals"][..]), (kinds, &["./signals", "own-stack"])])
        {
            let (run, shown) = s.record(&format!("--exact --engine {engine} {kinds}"), command);
            let printed: Vec<u64> = run.succeeds().stdout.split_whitespace().flat_map(str::parse).collect();
            assert_calls(&shown, "handler", printed[1]);
            assert_trees(&shown, "step", &[("(step (work after))", printed[0])]);
            assert_trees(&shown, "work", &[("(work)", printed[0])]);
            let handlers = [("(handler (in_handler timer_settime))", 499), ("(handler (in_handler))", 1)];
            assert_trees(&shown, "handler", &handlers);
        }
    }
}
