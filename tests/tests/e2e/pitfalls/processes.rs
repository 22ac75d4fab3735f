//! Nothing is missed, however processes and threads come and go, and wherever their files are.

use navel_tests::{ENGINES, Scratch, Session};
use nix::sys::signal::Signal;

use super::{assert_calls, built, on_both_engines};

#[track_caller]
fn assert_work(s: &Scratch, command: &[&str], calls: u64) {
    for shown in on_both_engines(s, "", command) {
        assert_calls(&shown, "work", calls);
    }
}

#[test]
fn every_thread_is_counted() {
    assert_work(&built("processes"), &["./processes", "threads"], 900);
}

#[test]
fn counting_goes_on_after_the_first_thread_has_ended() {
    assert_work(&built("processes"), &["./processes", "first-thread-exits"], 400);
}

#[test]
fn any_thread_may_exec() {
    assert_work(&built("processes"), &["./processes", "thread-execs"], 300);
}

#[test]
fn fork_vfork_and_spawn_are_followed() {
    assert_work(&built("processes"), &["./processes", "children"], 400);
}

#[test]
fn slow_short_lived_processes_are_counted_whole() {
    assert_work(
        &built("processes"),
        &["sh", "-c", "for i in 1 2 3 4 5 6 7 8 9 10; do ./processes alone & done; wait"],
        1000,
    );
}

#[test]
fn libraries_that_come_and_go_are_counted_from_their_constructors_on() {
    let s = built("plugins");
    s.compile_as("one.so", "gcc", "pitfalls/plugin.c", &["-O2", "-shared", "-fpic"]);
    s.compile_as("other.so", "gcc", "pitfalls/plugin.c", &["-O0", "-shared", "-fpic"]);
    assert_work(&s, &["./plugins", "./one.so", "./other.so", "./one.so", "./one.so"], 404);
}

#[test]
fn unloading_a_library_without_probes_leaves_those_of_the_next() {
    let s = built("outlived");
    for library in ["one.so", "other.so"] {
        s.compile_as(library, "gcc", "pitfalls/plugin.c", &["-O2", "-shared", "-fpic"]);
    }
    for shown in on_both_engines(&s, "--only other.so:work", &["./outlived", "./one.so", "./other.so"]) {
        assert_calls(&shown, "work", 101);
    }
}

#[test]
fn the_command_may_make_a_pid_namespace() {
    assert_work(
        &built("processes"),
        &["unshare", "--pid", "--fork", "--mount-proc", "./processes", "children"],
        400,
    );
}

#[test]
fn navel_may_be_in_a_pid_namespace_with_or_without_its_proc() {
    let s = built("processes");
    for (engine, proc) in ENGINES.into_iter().flat_map(|engine| [(engine, "--mount-proc"), (engine, "")]) {
        let record = format!("navel record -o p.navel --engine {engine} -- ./processes children");
        s.sh(&format!("unshare --pid --fork {proc} {record}")).succeeds();
        let shown = s.show("p.navel", &[]);
        assert_calls(&shown, "work", 400);
        assert!(shown.count("syscall", "wait4:ECHILD") > 0);
    }
}

#[test]
fn a_binary_may_be_deleted_or_replaced() {
    let s = built("processes");
    s.compile_as("upgrade", "gcc", "pitfalls/processes.c", &["-O0"]);
    let script = "cp processes p; ./p deletes-itself; cp processes p; ./p alone; cp upgrade p; ./p alone";
    assert_work(&s, &["sh", "-c", script], 500);
}

#[test]
fn paths_may_have_spaces_and_lie_in_the_command_s_own_overlay() {
    let script = "mount -t tmpfs none layers; cd layers; mkdir lower upper work 'the root'; cp ../processes 'lower/a b (deleted)'
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none 'the root'
        'the root/a b (deleted)' children";
    let s = built("processes");
    s.sh("mkdir layers").succeeds();
    assert_work(&s, &["unshare", "--mount", "sh", "-ec", script], 400);
}

#[test]
fn slow_a_full_ring_slows_the_program_and_loses_nothing() {
    let s = built("obedient");
    for engine in ENGINES {
        let mut navel = Session::piped(s.recorder(&format!("--exact --engine {engine}"), &["./obedient"]));
        navel.until("\n");
        navel.signal(Signal::SIGSTOP);
        navel.send("200000\n");
        std::thread::sleep(std::time::Duration::from_millis(500));
        navel.signal(Signal::SIGCONT);
        assert_eq!(navel.rest(), "done\n");
        assert!(!navel.outcome().failed());
        let shown = s.show("p.navel", &[]);
        assert_calls(&shown, "work", 200_000);
        assert_eq!(shown.lost_events, 0);
    }
}
