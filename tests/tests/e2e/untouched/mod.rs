//! A command under Navel behaves as it would alone, and its profile is whole and holds nothing private.

mod profiles;
mod terminal;

use navel_profile::Outcome;
use navel_tests::{Run, Scratch, Session};
use nix::sys::signal::Signal;

const WAYS: [&str; 3] =
    ["navel run --", "navel record -o p.navel --", "navel record -o p.navel --engine uprobe --"];

/// Asserts that `script` prints and ends the same whether `$traced` is empty or puts Navel in front of a command.
#[track_caller]
fn assert_untouched(s: &Scratch, script: &str) -> Run {
    let run = |way: &str| Run::of(s.command("bash").args(["-c", script]).env("traced", way));
    let alone = run("");
    for way in WAYS {
        let traced = run(way);
        assert_eq!(traced.outcome.shell_status(), alone.outcome.shell_status(), "{way}\n{traced}");
        assert_eq!(traced.stdout, alone.stdout, "{way}\n{traced}");
    }
    alone
}

#[test]
fn a_command_that_succeeds_runs_once_and_nothing_is_added() {
    let s = Scratch::new();
    let script =
        "rm -f log; printf 'in\\0put' | $traced sh -c 'cat; echo errors >&2; echo once >> log' 2>&1; cat log";
    assert_eq!(assert_untouched(&s, script).stdout, "in\0puterrors\nonce\n");
}

#[test]
fn input_that_the_command_does_not_read_is_left_for_the_next() {
    let script = "printf 'one\\ntwo\\n' | { $traced sh -c 'read line; exit 1'; cat; }";
    assert_eq!(assert_untouched(&Scratch::new(), script).stdout, "two\n");
}

#[test]
fn arguments_arrive_as_they_were_typed() {
    assert_untouched(&Scratch::new(), "$traced /usr/bin/printf '%q\\n' '' -- --help 'a b' $'\\xff' '*'");
}

#[test]
fn slow_the_status_is_the_command_s() {
    for (ending, status) in [("exit 1", 1), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -KILL $$", 137)]
    {
        assert_untouched(&Scratch::new(), &format!("$traced sh -c '{ending}'; exit $?")).exits(status);
    }
}

#[test]
fn slow_a_command_that_can_not_start_ends_as_in_a_shell() {
    let s = Scratch::new();
    s.sh("touch plain; mkdir folder; echo '#!/no/such/shell' > orphan; chmod +x orphan").succeeds();
    for (command, status) in
        [("no-such-command", 127), ("./plain", 126), ("./folder", 126), ("./orphan", 127)]
    {
        assert_untouched(&s, &format!("$traced {command}")).exits(status);
        s.navel(&["run", "--", command]).complains(command);
    }
}

#[test]
fn navel_s_own_failure_is_125_and_comes_before_the_command() {
    let s = Scratch::new();
    for options in
        ["record -o no/p.navel", "record -o p.navel --only [", "run --user nobody-at-all", "run --pack none"]
    {
        s.sh(&format!("navel {options} -- touch ran")).exits(125);
        assert!(!s.path("ran").exists(), "{options}");
    }
}

#[test]
fn another_user_gets_none_of_navel_s_groups_or_capabilities() {
    let privileged = "setpriv --groups 4 --inh-caps +kill --ambient-caps +kill --securebits +no_setuid_fixup";
    let look = "grep -E '^(Groups|Cap(Inh|Prm|Amb))' /proc/self/status";
    let s = Scratch::new();
    let traced = s.sh(&format!("{privileged} navel run --user nobody -- {look}")).succeeds();
    let plain = s.sh(&format!("setpriv --reuid nobody --regid nogroup --init-groups --inh-caps -all {look}"));
    assert_eq!(traced.stdout, plain.stdout);
}

#[test]
fn scripts_run_with_or_without_an_interpreter_line() {
    let s = Scratch::new();
    s.write("marked", "#!/bin/sh -u\necho $0 $1 $-\n");
    s.write("bare", "echo $0 $1\n");
    assert_untouched(&s, "chmod +x marked bare; $traced ./marked one; $traced ./bare two").succeeds();
}

#[test]
fn a_32_bit_program_runs_and_is_reported_as_unprobed() {
    let s = Scratch::new();
    let source = s.write("old.s", ".globl _start\n_start: mov $1, %eax\nmov $7, %ebx\nint $0x80\n");
    s.compile("gcc", source.to_str().unwrap(), &["-m32", "-nostdlib", "-static"]);
    assert_untouched(&s, "$traced ./old").exits(7);
    s.record("", &["./old"]).0.complains("without probes");
}

#[test]
fn closed_descriptors_stay_closed_and_open_ones_open() {
    let script = "$traced sh -c 'for n in 0 1 2 3 4 5 6 7; do [ -e /proc/$$/fd/$n ] && echo $n >&5; done' 5>&1 <&- >&- 2>&-";
    assert_eq!(assert_untouched(&Scratch::new(), script).stdout, "5\n");
}

#[test]
fn ignored_and_blocked_signals_stay_so() {
    let signals = "--ignore-signal=INT,PIPE,CHLD,HUP --block-signal=USR1,TERM";
    assert_untouched(&Scratch::new(), &format!("env {signals} $traced grep ^Sig[BI] /proc/self/status"))
        .succeeds();
}

#[test]
fn a_closed_pipe_ends_the_command() {
    assert_eq!(
        assert_untouched(&Scratch::new(), "$traced yes | head -1; echo $PIPESTATUS").stdout,
        "y\n141\n"
    );
}

#[test]
fn slow_signals_sent_to_navel_reach_the_command_once() {
    let s = Scratch::new();
    let script = "for name in HUP INT QUIT USR1 USR2 TERM; do trap \"echo $name\" $name; done
        echo ready; until read line && [ $line = end ]; do :; done";
    for engine in navel_tests::ENGINES {
        let mut navel = Session::piped(s.recorder(&format!("--engine {engine}"), &["sh", "-c", script]));
        navel.until("ready\n");
        for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGTERM] {
            navel.signal(signal);
            assert_eq!(navel.until("\n"), signal.as_str()[3..]);
        }
        nix::sys::signal::killpg(navel.pid(), Signal::SIGUSR2).unwrap();
        assert_eq!(navel.until("\n"), "USR2");
        std::thread::sleep(std::time::Duration::from_millis(200));
        navel.send("end\n");
        assert_eq!((navel.rest(), navel.outcome()), (String::new(), Outcome::Exit(0)));
    }
}

#[test]
fn under_make_the_process_that_failed_is_diagnosed() {
    let s = Scratch::new();
    s.write(
        "Makefile",
        "all:\n\t-cat absent\n\tip link add twice type bridge\n\tip link add twice type bridge\n",
    );
    s.isolated("navel run --report r.json -- make").exits(2);
    let report = s.report("r.json");
    assert_eq!((&*report.status, report.pack.as_deref()), ("diagnosed", Some("ip")));
}
