//! Tests from a list of commands, and the reports on them.

use std::path::Path;

use navel_tests::{Scratch, Session, eventually, navel_binary};
use nix::sys::signal::Signal;

use super::{Report, build_judge, run, write_commands};

fn shop(flags: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    build_judge(&scratch, flags);
    write_commands(&scratch);
    scratch
}

#[test]
fn parts_faults_that_fail_the_same_assertion() {
    let scratch = shop(&[]);
    let report = run(&scratch, "out", &[], 1);
    report.finds_the_faults(2);
    let (refund, bulk) = (report.group("refund", 6), report.group("bulk", 6));
    assert!(refund.message.contains("got == wanted") && refund.message == bulk.message);
    assert!(bulk.example.starts_with("./judge 10x1 "), "{bulk:?}");
    let place = &refund.functions[0];
    let line = std::fs::read_to_string(place["file"].as_str().unwrap()).unwrap();
    assert_eq!(line.lines().nth(place["line"].as_u64().unwrap() as usize - 1).unwrap().trim(), "++*text;");
    assert_eq!(
        scratch.show(&format!("out/{}", report.test("plain1").profile), &[]).count("fc", "parse_number"),
        2
    );
    assert!(scratch.read("../state/navel/crashes/recorded.jsonl").contains("postage"));
}

#[test]
fn parts_silent_faults_of_a_stripped_program_without_root() {
    let scratch = shop(&["-DSILENT"]);
    std::fs::copy(navel_binary(), scratch.path("navel")).unwrap();
    let symbols = scratch.sh("nm judge; strip judge; mkdir -m 777 out").succeeds().stdout;
    let suite =
        "setpriv --reuid 65534 --regid 65534 --clear-groups ./navel suite -o out --json --commands tests.txt";
    let report: Report = scratch.sh(&format!("XDG_CACHE_HOME=$PWD/out {suite}")).exits(1).json();
    for (word, size, function) in
        [("refund", 6, "parse_number"), ("bulk", 6, "discount"), ("abroad", 2, "postage")]
    {
        let address = report.group(word, size).functions[0]["address"].as_u64().unwrap();
        assert!(symbols.contains(&format!("{address:016x} t {function}")), "{report:#?}");
    }
}

#[test]
fn writes_reports_that_their_tools_read() {
    let scratch = shop(&[]);
    scratch.sh(r#"printf 'echo "<script>\033[2J | `x`"; false\n' >>tests.txt"#).succeeds();
    let summary = scratch.navel(&["suite", "-o", "out", "--commands", "tests.txt"]).exits(1).stdout;
    assert!(
        summary.starts_with("25 tests: 10 passed, 15 failed in 4 groups\n") && !summary.contains('\x1b'),
        "{summary}"
    );
    assert_eq!(scratch.sh("xmllint --xpath 'count(//failure)' out/junit.xml").succeeds().stdout.trim(), "15");
    assert!(scratch.read("out/report.md").contains("| ` parse_number ` |"));
    let page = scratch.read("out/report.html");
    assert!(page.contains("&lt;script&gt;") && page.contains("<b>postage</b>"));

    scratch.write("tests.txt", "./judge 10x1 0 0");
    run(&scratch, "out", &[], 1);
    let lcov = scratch.read("out/coverage.lcov");
    assert!(lcov.contains("FNDA:2,parse_number\n") && lcov.contains("FNDA:0,identity\n"), "{lcov}");
    assert!(
        scratch.sh("lcov --summary out/coverage.lcov 2>&1").succeeds().stdout.contains("(6 of 7 functions)")
    );
}

#[test]
fn an_unruly_test_spoils_no_other() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "suite/unruly.c", &[]);
    scratch.write(
        "tests.txt",
        "./unruly crash\n./unruly flood\n./unruly daemon\nkill 0\nkill -9 $PPID\ncat\ntrue",
    );
    let report = run(&scratch, "out", &["-j", "2"], 1);
    let passed: Vec<&str> = report.tests.iter().filter(|test| test.passed).map(|test| &*test.name).collect();
    assert_eq!((passed, report.tests.len()), (vec!["./unruly daemon", "cat", "true"], 7));
    assert!(report.test("flood").output.len() < 10_000);
    let daemon = Path::new("/proc").join(scratch.read("daemon.pid")).join("exe");
    eventually("the daemon's end", || daemon.read_link().is_err());

    scratch.write("tests.txt", "./unruly hang; echo never");
    assert_eq!(run(&scratch, "out", &["--timeout", "1s"], 1).tests[0].status, "timed-out");
}

#[test]
fn a_killed_job_resumes_where_it_was() {
    let scratch = Scratch::new();
    scratch.write("tests.txt", "echo 1 >>ran; false\necho 2 >>ran\ntest -e go || { echo $$ >pid; mv pid waiting; exec sleep 600; }\necho 3 >>ran");
    let mut command = scratch.command("navel");
    command.args(["suite", "-o", "out", "-j", "1", "--commands", "tests.txt"]);
    let mut job = Session::piped(command);
    eventually("the third test", || {
        scratch.path("waiting").exists() && scratch.read("out/tests.jsonl").contains("echo 2")
    });
    scratch.navel(&["suite", "-o", "out", "--commands", "tests.txt"]).exits(125).complains("another job");
    job.signal(Signal::SIGKILL);
    job.outcome();
    let sleeper = Path::new("/proc").join(scratch.read("waiting").trim()).join("exe");
    eventually("the end of the test under way", || sleeper.read_link().is_err());

    scratch.write("go", "");
    assert_eq!(run(&scratch, "out", &["-j", "1"], 1).tests.len(), 4);
    assert_eq!(scratch.read("ran"), "1\n2\n3\n");
    run(&scratch, "out", &["-j", "1"], 1);
    assert_eq!(scratch.read("ran"), "1\n2\n3\n1\n2\n3\n");
}

#[test]
fn reads_a_list_as_people_save_it() {
    let scratch = Scratch::new();
    let text = "\u{feff}# the suite\r\n\r\n  true \r\ntest é = é\r\ntrue\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        scratch.write("tests.txt", bytes);
        let names: Vec<String> =
            run(&scratch, "out", &[], 0).tests.into_iter().map(|test| test.name).collect();
        assert_eq!(names, ["test é = é", "true"]);
    }
    scratch.write("empty.txt", "\n");
    scratch
        .navel(&["suite", "-o", "out", "--commands", "empty.txt"])
        .exits(125)
        .complains("holds no commands");
    scratch.write("mine/junit.xml", "mine");
    scratch
        .navel(&["suite", "-o", "mine", "--commands", "tests.txt"])
        .exits(125)
        .complains("junit.xml is not Navel's");
    scratch.navel(&["suite", "-o", "out"]).exits(2);
}
