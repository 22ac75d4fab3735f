//! Earlier runs, labels, flaky tests and shards.

use navel_tests::Scratch;

use super::{Report, build_judge, run, write_commands};

#[test]
fn tells_new_failures_from_known_ones_and_keeps_labels() {
    let scratch = Scratch::new();
    build_judge(&scratch, &[]);
    write_commands(&scratch);
    scratch.sh("mv tests.txt all.txt; grep -v 'bulk\\|refund[4-6]' all.txt >tests.txt").succeeds();
    assert_eq!(run(&scratch, "monday", &[], 1).group("refund", 3).known, None);
    scratch.navel(&["suite", "label", "monday", "1", "lost sign"]).succeeds();

    // Another build, in which other tests meet the labelled fault.
    build_judge(&scratch, &["-fstack-protector-all"]);
    scratch.sh("grep -v 'refund[1-3]' all.txt >tests.txt").succeeds();
    let tuesday = run(&scratch, "tuesday", &["--baseline", "monday"], 1);
    let (refund, bulk) = (tuesday.group("refund", 3), tuesday.group("bulk", 6));
    assert_eq!((refund.known, refund.label.as_deref()), (Some(true), Some("lost sign")));
    assert_eq!((bulk.known, bulk.label.as_deref()), (Some(false), None));

    build_judge(&scratch, &["-DMENDED"]);
    let wednesday = run(&scratch, "tuesday", &[], 0);
    assert_eq!((wednesday.gone.len(), wednesday.more_work.len()), (3, 0));
    assert!(wednesday.gone.iter().any(|group| group.label.as_deref() == Some("lost sign")));
}

#[test]
fn names_the_tests_that_do_more_work() {
    let scratch = Scratch::new();
    scratch.write("tests.txt", "./judge 1x2 0 2\n./judge 1x2000 0 2000");
    build_judge(&scratch, &[]);
    run(&scratch, "out", &[], 0);
    build_judge(&scratch, &["-DWASTEFUL"]);
    let grown = run(&scratch, "out", &[], 0).more_work;
    assert_eq!((grown.len(), &grown[0]["name"]), (1, &"./judge 1x2000 0 2000".into()));
}

#[test]
fn says_what_a_flaky_test_does_when_it_fails() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "suite/unruly.c", &[]);
    scratch.write("tests.txt", "./unruly flaky\ntrue");
    let report = run(&scratch, "out", &["--repeat", "4", "-j", "1"], 1);
    assert_eq!((&*report.test("flaky").status, report.groups.len()), ("flaky", 0));
    let flaky = &report.flaky[0];
    assert_eq!(flaky["failures"], 2);
    assert_eq!(flaky["when_failing"][0]["function"], "lose_the_race");
    assert_eq!(flaky["when_passing"][0]["function"], "win_the_race");
}

#[test]
fn follows_no_link_that_a_folder_holds() {
    let scratch = Scratch::new();
    let script = "
        echo true | navel suite -o shard --commands -
        echo secret >secret
        for profile in shard/profiles/*; do ln -sf $PWD/secret $profile; done
        navel suite merge -o all shard
        mkdir trap && ln -s ../victim trap/tests.jsonl
    ";
    scratch.sh(script).succeeds();
    assert_eq!(scratch.sh("ls all/profiles").succeeds().stdout, "");
    scratch.sh("echo true | navel suite -o trap --commands -").exits(125).complains("symbolic link");
    assert!(!scratch.path("victim").exists());
}

#[test]
fn merges_shards_without_their_binaries() {
    let scratch = Scratch::new();
    build_judge(&scratch, &[]);
    write_commands(&scratch);
    for (folder, shard) in [("one", "1/3"), ("two", "2/3"), ("three", "3/3")] {
        assert_eq!(run(&scratch, folder, &["--shard", shard], 1).tests.len(), 8);
    }
    scratch.sh("rm judge").succeeds();
    let report: Report =
        scratch.navel(&["suite", "merge", "-o", "all", "--json", "one", "two", "three"]).succeeds().json();
    report.finds_the_faults(2);
    assert!(report.group("bulk", 6).functions[0]["file"].as_str().unwrap().ends_with("shop.c"));
    assert!(scratch.read("all/coverage.lcov").contains("FNDA:48,parse_number\n"));
    scratch
        .navel(&["suite", "merge", "-o", "one", "one", "two"])
        .exits(1)
        .complains("both a shard and the output");
}
