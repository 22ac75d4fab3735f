//! `why -p`, on processes that are stuck.

use navel_tests::{Scratch, fixture};

use super::AWAIT;

/// Asserts that `why` comes to give `cause`, or that status, for `command`, with `text`. A `setup` may start one `$other` process.
#[track_caller]
fn assert_why(scratch: &Scratch, [setup, command]: [&str; 2], cause: &str, text: &str) {
    let script = format!(
        r#"{AWAIT}
        STUCK="python3 {}"
        listens() {{ grep -q ':1E61 0*:0000 0A' /proc/net/tcp; }}
        {setup}
        {command} & stuck=$!
        trap 'kill -9 $stuck $other $(cat /proc/$stuck/task/$stuck/children)' EXIT
        is_told() {{
            navel why -p $stuck --json > answer && grep -E '"(cause|status)":"{cause}"' answer | grep -qF '{text}'
        }}
        await is_told || ! cat answer"#,
        fixture("service/stuck.py").display()
    );
    scratch.isolated(&script).succeeds();
}

#[test]
fn a_deadlock_is_shown_with_its_stacks() {
    let scratch = Scratch::new();
    for level in ["-O0", "-O2"] {
        scratch.compile("gcc", "service/deadlock.c", &[level, "-pthread"]);
        assert_why(
            &scratch,
            ["", "./deadlock"],
            "deadlock",
            "take_in_order (deadlock) < backwards (deadlock)",
        );
    }
}

#[test]
fn a_file_lock_is_shown_with_its_holder() {
    let holder = "flock -F lock sleep 600 & other=$!; await grep -q \"FLOCK.* $other \" /proc/locks";
    assert_why(&Scratch::new(), [holder, "flock lock true"], "file-lock-held", "/lock, which sleep (PID ");
}

#[test]
fn a_pipe_and_a_socket_are_shown_with_their_other_ends() {
    let scratch = Scratch::new();
    let writer = "mkfifo fifo; sleep 600 > fifo & other=$!";
    assert_why(&scratch, [writer, "cat fifo"], "waiting-on-pipe", "whose other end is sleep (PID ");
    // The network namespace is the test's own, and so is the port.
    let server = "nc -dl 127.0.0.1 7777 & other=$!; await listens";
    let peer = "127.0.0.1:7777, whose other end is nc (PID ";
    assert_why(&scratch, [server, "nc -d 127.0.0.1 7777"], "waiting-on-socket", peer);
}

#[test]
fn a_busy_loop_and_a_child_are_told() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "service/busy.c", &["-O1"]);
    assert_why(&scratch, ["", "./busy"], "busy-loop", "main (busy)");
    assert_why(&scratch, ["", "sh -c 'sleep 600; true'"], "waiting-on-child", "sleep (PID ");
}

#[test]
fn an_event_loop_is_held_up_by_a_server_that_does_not_read_or_does_not_answer() {
    for (server, cause, text) in [
        ("deaf_server", "server-not-reading", "to be read by python3 (PID "),
        ("mute_server", "request-unanswered", "for an answer from python3 (PID "),
    ] {
        let setup = format!("$STUCK {server} & other=$!; await listens");
        assert_why(&Scratch::new(), [&setup, "$STUCK asking_client"], cause, text);
    }
}

#[test]
fn silent_clients_are_a_finding_only_if_others_wait() {
    let clients = "(await listens; exec $STUCK silent_clients) & other=$!";
    for (server, cause, text) in [
        ("deaf_server", "clients-wait", "2 clients of 127.0.0.1:7777 have waited"),
        ("one_at_a_time", "held-by-client", "1 client of 127.0.0.1:7777 has waited"),
        ("thread_for_each", "ok", "waits for data from the client at 127.0.0.1:"),
    ] {
        assert_why(&Scratch::new(), [clients, &format!("$STUCK {server}")], cause, text);
    }
}

#[test]
fn a_parent_that_waits_while_its_child_serves_is_no_finding() {
    let parent = r#"sh -c "$STUCK deaf_server; true""#;
    assert_why(&Scratch::new(), ["", parent], "ok", "waits while its children serve");
}

#[test]
fn a_leak_of_descriptors_and_an_interpreters_deadlock_are_told() {
    let scratch = Scratch::new();
    assert_why(&scratch, ["", "$STUCK leak"], "no-descriptors-left", "all the 20 descriptors");
    assert_why(&scratch, ["", "$STUCK deadlock"], "threads-wait-for-each-other", "with no time limit");
}

#[test]
fn a_wait_that_may_be_meant_is_told_with_less_confidence() {
    let scratch = Scratch::new();
    assert_why(&scratch, ["", "$STUCK deadlock"], "threads-wait-for-each-other", r#""confidence":0.7,"#);
}

#[test]
fn a_frozen_control_group_is_told() {
    let script = format!(
        r#"{AWAIT}
        mount -t cgroup2 none /sys/fs/cgroup
        group=$(mktemp -d /sys/fs/cgroup/navel-XXXXXX)
        sleep 600 & frozen=$!
        trap 'kill -9 $frozen; await rmdir $group 2> /dev/null' EXIT
        echo $frozen > $group/cgroup.procs
        echo 1 > $group/cgroup.freeze
        await grep -q 'frozen 1' $group/cgroup.events
        navel why -p $frozen --json > answer"#
    );
    let scratch = Scratch::new();
    scratch.isolated(&script).succeeds();
    assert!(scratch.read("answer").contains(r#""cause":"frozen""#), "{}", scratch.read("answer"));
}
