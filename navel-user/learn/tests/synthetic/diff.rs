//! Good runs against bad ones.

use std::time::Duration;

use navel_learn::{Change, diff, match_builds, split_at};
use navel_profile::{Feature, Kind, Kinds, Outcome, Profile, Segment};

use crate::runs::Run;

/// A second of a service that handles `requests`, with some noise, and has a timer.
fn serving(requests: u64, seed: u64) -> Run {
    let mut random = fastrand::Rng::with_seed(seed);
    let run = Run::new("normal", 0).calls("tick", 100);
    (1..60).fold(run, |run, n| run.calls(&format!("step{n}"), requests * n * random.u64(95..=105) / 100))
}

fn syncing(run: Run, calls: u64, each: Duration) -> Run {
    run.with(Kind::Syscall, "fsync").last(|it| (it.count, it.nanos) = (calls, calls * each.as_nanos() as u64))
}

/// Each finding's change and the names in it.
fn findings(good: &[Profile], bad: &[Profile]) -> Vec<(Change, Vec<String>)> {
    let names = |features: Vec<(&Profile, &Feature)>| {
        features.into_iter().map(|(profile, it)| profile.name(it)).collect()
    };
    diff(good, bad, Kinds::ALL).findings.into_iter().map(|it| (it.change, names(it.features))).collect()
}

#[test]
fn more_load_and_noise_are_no_finding() {
    let (good, bad) = ([serving(1000, 1).0], [serving(5000, 2).0]);
    assert_eq!(findings(&good, &bad), []);
    assert!((diff(&good, &bad, Kinds::ALL).load - 5.0).abs() < 0.2);
}

#[test]
fn each_kind_of_change_is_found_under_another_load() {
    let good = syncing(serving(3000, 1), 300, Duration::from_micros(50)).calls("retry", 30).calls("hit", 900);
    let bad = syncing(serving(1000, 2), 100, Duration::from_millis(5))
        .calls("retry", 800)
        .calls("refuse", 40)
        .calls("log", 40);
    let mut found = findings(&[good.0], &[bad.0]);
    found.iter_mut().for_each(|finding| finding.1.sort());
    let expected = [
        (Change::New, "log refuse"),
        (Change::Slower, "fsync"),
        (Change::More, "retry"),
        (Change::Gone, "hit"),
    ];
    assert_eq!(found, expected.map(|(change, names)| (change, names.split(' ').map(String::from).collect())));
}

#[test]
fn one_stalled_call_is_no_finding_unless_it_is_long_or_comes_again() {
    let run = |seed, millis| syncing(serving(1000, seed), 1, Duration::from_millis(millis)).0;
    let slower = [(Change::Slower, vec!["fsync".to_owned()])];
    assert_eq!(findings(&[run(1, 1)], &[run(2, 80)]), []);
    assert_eq!(findings(&[run(1, 1)], &[run(2, 80), run(3, 1), run(4, 1)]), []);
    assert_eq!(findings(&[run(1, 1)], &[run(2, 80), run(3, 70)]), slower);
    assert_eq!(findings(&[run(1, 1)], &[run(2, 900)]), slower);
}

#[test]
fn what_is_new_in_a_failure_comes_before_any_latency() {
    let good = syncing(Run::new("normal", 0), 1, Duration::from_micros(1));
    let mut bad = syncing(Run::new("normal", 0), 1, Duration::from_secs(60)).calls("give_up", 1);
    bad.0.header.outcome = Outcome::Exit(1);
    let changes: Vec<_> = findings(&[good.0], &[bad.0]).into_iter().map(|(change, _)| change).collect();
    assert_eq!(changes, [Change::New, Change::Slower]);
}

#[test]
fn what_every_bad_run_has_comes_before_what_varies_with_the_input() {
    let good: Vec<_> = (0..5).map(|input| Run::new("normal", input).0).collect();
    let bad: Vec<_> = (0..5).map(|input| Run::new("bad", input).calls("give_up", 1).0).collect();
    assert_eq!(findings(&good, &bad)[0], (Change::New, vec!["give_up".into()]));
}

#[test]
fn an_error_comes_before_what_the_workers_that_start_again_do() {
    let often = |run: Run, (name, count)| run.with(Kind::Syscall, name).last(|it| it.count = count);
    let restarts = [("openat:ENOENT", 120), ("signal:SIGCHLD", 47), ("access:ENOENT", 45)];
    let good = [serving(1000, 1).0];
    let bad = [restarts.into_iter().chain([("pwrite64:ENOSPC", 40)]).fold(serving(1000, 2), often).0];
    assert_eq!(findings(&good, &bad)[0].1, ["pwrite64:ENOSPC", "access:ENOENT", "signal:SIGCHLD"]);
    assert_eq!(diff(&good, &bad, Kinds::ALL).findings[0].bad.count, 40.0);

    let dying = [("signal:SIGABRT", 2), ("readlink:EINVAL", 5), ("write:ENOSPC", 1)];
    let [good_runs, bad_runs] = [&[][..], &dying].map(|errors| {
        Vec::from_iter((0..8).map(|seed| errors.iter().copied().fold(serving(1000, seed), often).0))
    });
    assert_eq!(findings(&good_runs, &bad_runs)[0].1, ["write:ENOSPC"]);

    let missing = [often(serving(1000, 2), ("openat:ENOENT", 120)).calls("on_error", 120).0];
    assert_eq!(findings(&good, &missing)[0].1, ["openat:ENOENT"]);
}

#[test]
fn a_function_that_names_a_condition_comes_before_those_that_handle_any_error() {
    let bad = serving(1000, 2).calls("count_error", 100).calls("throttle", 90).calls("close_client", 110);
    let good = [serving(1000, 1).0];
    let found = findings(&good, &[bad.0]);
    assert_eq!(found[0].1, ["throttle", "count_error", "close_client"]);
    let bystanders = ["log_error", "read<Error>(Error*)", "std::overflow_error::what()"];
    let bad =
        [bystanders.iter().fold(serving(1000, 2), |run, name| run.calls(name, 110)).calls("retry", 80).0];
    assert_eq!(findings(&good, &bad)[0].1[0], "retry");
    assert_eq!(diff(&good, &bad, Kinds::ALL).findings[0].bad.count, 80.0);
}

#[test]
fn a_tree_is_not_new_if_the_good_run_had_stopped_watching_its_function() {
    let mut bad = serving(1000, 2).calls("append", 600).0;
    let template = format!("{{0}}:({{0}} ({{{}}}))", bad.functions.len() - 1);
    let mut tree = Feature::with_template(Kind::Ctp, template.into(), 600);
    tree.identify(&bad.functions, &mut Vec::new());
    bad.features.push(tree);
    let found = |exact| {
        let good = serving(1000, 1).calls("append", 600).last(|it| it.exact = exact).0;
        findings(&[good], std::slice::from_ref(&bad))
    };
    assert_eq!(found(true), [(Change::New, vec!["start0:(start0 (append))".into()])]);
    assert_eq!(found(false), []);
}

#[test]
fn a_rebuild_and_a_kind_that_one_side_lacks_are_no_finding() {
    let mut good = [serving(1000, 1).without(Kinds::of(&[Kind::Kernel])).0];
    let mut bad = [serving(1000, 2).with(Kind::Kernel, "module nf_tables").rebuilt(false).0];
    match_builds([&mut good, &mut bad]);
    assert_eq!(findings(&good, &bad), []);
}

#[test]
fn windows_before_are_compared_with_windows_after() {
    let mut profile = Profile::default();
    for window in 0..6 {
        let (start_ns, duration_ns) = (u64::from(window) * 1_000_000_000, 1_000_000_000);
        let observed = Kinds::ALL;
        profile.header.segments.push(Segment {
            outcome: Outcome::Running,
            observed,
            start_ns,
            duration_ns,
            ..Segment::default()
        });
        let name = if window < 4 { "connect" } else { "connect:ECONNREFUSED" };
        profile.features.push(Feature { segment: window, ..Feature::new(Kind::Syscall, name, 50) });
    }
    let [good, bad] = split_at(&profile, Duration::from_secs(4)).unwrap().map(|half| [half]);
    assert_eq!(diff(&good, &bad, Kinds::ALL).samples, [4, 2]);
    assert_eq!(findings(&good, &bad)[0], (Change::New, vec!["connect:ECONNREFUSED".into()]));
    assert!(split_at(&profile, Duration::from_secs(60)).is_none());
}
