//! `record -p` and `top`, on small services whose calls are known.

use navel_tests::{Scratch, Session, Shown};

use super::AWAIT;

/// The steps that the scripts are made of.
const STEPS: &str = r#"
    child() { tr -d ' ' < /proc/$1/task/$1/children; }
    # Starts a command that runs `busy`, and ends it with the script.
    start() {
        "$@" > out & started=$!
        trap 'kill -9 $started' EXIT
        await test -s out
    }
    attach() {
        : > said
        navel record -o p.navel "$@" 2> said & navel=$!
        await grep -q tracing said
    }
    # Has the worker of this service call `rare` three times.
    ask() {
        for line in 2 3 4; do
            kill -USR2 $(child $1)
            await awk "END { exit NR < $line }" out
        done
    }
    detach() { kill $navel; wait $navel; }
"#;

fn with_service() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("gcc", "service/busy.c", &["-O1"]);
    scratch
}

/// The profile that a script leaves. If it is `contained`, it has process IDs of its own too.
fn recorded(scratch: &Scratch, contained: bool, script: &str) -> Shown {
    scratch.write("script", format!("{AWAIT}{STEPS}{script}"));
    let container = if contained { "unshare --pid --fork --mount-proc" } else { "" };
    scratch.isolated(&format!("{container} sh -e script")).succeeds();
    scratch.show("p.navel", &[])
}

/// A feature's count, and whether it is exact.
#[track_caller]
fn counted(shown: &Shown, name: &str) -> (u64, bool) {
    let found = shown.features.iter().find(|feature| feature.name == name);
    found.map(|feature| (feature.count, feature.exact)).expect(name)
}

#[test]
fn rare_calls_are_exact_beside_hot_ones_on_a_host_and_inside_a_container() {
    for contained in [false, true] {
        let shown =
            recorded(&with_service(), contained, "start ./busy; attach -p $started; ask $started; detach");
        assert_eq!(["rare", "access:ENOENT"].map(|name| counted(&shown, name)), [(3, true); 2]);
        assert!(matches!(counted(&shown, "hot"), (1.., false)));
    }
}

#[test]
fn a_very_busy_service_shows_its_rare_failures_if_asked_to() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "service/busy.c", &["-O1", "-DCALLS_THE_KERNEL"]);
    let script = "start ./busy; attach -p $started --every-failure; ask $started; detach";
    let shown = recorded(&scratch, false, script);
    assert_eq!(counted(&shown, "access:ENOENT"), (3, true));
}

#[test]
fn a_container_is_traced_from_the_host_after_its_program_was_replaced() {
    let script = "
        mkdir inside
        start unshare --pid --net --mount --kill-child sh -ec '
            mount -t tmpfs tmpfs inside; cp busy inside; exec inside/busy'
        service=$(child $started)
        cp --remove-destination /bin/true /proc/$service/root$PWD/inside/busy
        attach -p $service; ask $service; detach";
    assert_eq!(counted(&recorded(&with_service(), false, script), "rare"), (3, true));
}

#[test]
fn a_unit_is_found_by_its_control_group() {
    let script = r#"
        mount -t cgroup2 none /sys/fs/cgroup
        group=$(mktemp -d /sys/fs/cgroup/navel-XXXXXX.service)
        start sh -c "echo 0 > $group/cgroup.procs; exec ./busy"
        trap 'kill -9 $started; await rmdir $group 2> /dev/null' EXIT
        attach --unit $(basename $group .service); ask $started; detach"#;
    assert_eq!(counted(&recorded(&with_service(), false, script), "rare"), (3, true));
}

#[test]
fn a_future_worker_is_traced() {
    // Nothing tells when its probes are in, so Navel gets as many chances as it needs.
    let script = "
        start ./busy
        sees_new_worker() {
            attach -p $started
            kill -USR1 $started
            sleep 0.5
            detach
            pkill -KILL --newest --parent $started
            navel show p.navel | grep -q in_new_worker
        }
        await sees_new_worker";
    assert!(matches!(counted(&recorded(&with_service(), false, script), "in_new_worker"), (1.., true)));
}

#[test]
fn a_service_that_ends_midway_leaves_a_whole_profile() {
    let script = "start ./busy; attach -p $started; ask $started; trap - EXIT; kill $started; wait $navel";
    assert_eq!(counted(&recorded(&with_service(), false, script), "rare"), (3, true));
}

#[test]
fn a_process_that_takes_over_the_number_is_not_traced() {
    let script = "
        sh -c 'sleep 600 & echo ready; wait' > ready & first=$!
        await test -s ready
        attach -p $first
        kill $first; wait $first || true
        takes_over() {
            echo $((first - 1)) > /proc/sys/kernel/ns_last_pid
            ./busy > out &
            [ $! = $first ] || ! kill -9 $!
        }
        await takes_over
        await test -s out; ask $first; detach";
    let shown = recorded(&with_service(), true, script);
    assert_eq!([shown.count("syscall", "exit:SIGTERM"), shown.count("syscall", "access:ENOENT")], [1, 0]);
}

#[test]
fn slow_a_navel_killed_at_any_stage_leaves_the_code_as_it_was() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "service/vast.c", &["-O2"]);
    let script = r#"
        ./vast & service=$!
        trap 'kill -9 $service' EXIT
        await test -s counts
        range=$(grep -m1 'r-xp.*/vast' /proc/$service/maps | cut -d' ' -f1)
        first=$((0x${range%-*} / 4096)) end=$((0x${range#*-} / 4096))
        code() { dd if=/proc/$service/mem bs=4096 skip=$first count=$((end - first)) status=none | cksum; }
        before=$(code)
        is_restored() { [ "$(code)" = "$before" ]; }
        has_probes() { ! is_restored; }
        for delay in 0 0.1 1; do
            navel record -o p.navel -p $service & navel=$!
            await has_probes
            sleep $delay
            kill -9 $navel
            await is_restored
        done
        kill -0 $service"#;
    scratch.isolated(&format!("{AWAIT}{script}")).succeeds();
}

#[test]
fn top_shows_a_hot_function_and_quits() {
    let scratch = with_service();
    let script = "start ./busy; stty rows 30 cols 100; navel top -p $started --interval 100ms";
    let mut command = scratch.command("setsid");
    command.args(["--ctty", "sh", "-ec", &format!("{AWAIT}{STEPS}{script}")]);
    let mut session = Session::on_terminal(command);
    session.until("hot");
    session.send(" ");
    session.until("paused");
    session.send("q");
    assert!(!session.outcome().failed());
}

#[test]
fn what_is_no_process_is_refused() {
    let scratch = Scratch::new();
    // Linux numbers no process this high.
    scratch.navel(&["record", "-o", "p", "-p", "4194304"]).exits(1).complains("there is no process 4194304");
    scratch.navel(&["record", "-o", "p", "--unit", "no-such"]).exits(1).complains("no unit no-such");
    scratch.navel(&["record", "-o", "p", "--cgroup", "no-such"]).exits(1).complains("no control group");
    scratch.navel(&["why", "-p", "4194304"]).exits(1).complains("there is no process");
    // A container shows no kernel threads, so the shell is given the flag of one.
    let script = "awk '{ $9 = 2097152; print }' /proc/$$/stat > stat; mount --bind stat /proc/$$/stat";
    scratch
        .isolated(&format!("{script}; navel record -o p -p $$; exit"))
        .exits(1)
        .complains("is a kernel thread");
}
