//! `navel show` and `navel export`, on profiles whose every count is known.

use std::collections::BTreeMap;
use std::fs;

use insta::assert_snapshot;
use navel_profile::{
    Feature, Function, Header, Kind, Kinds, Object, Outcome, Piece, Profile, Segment, pieces,
};
use navel_tests::{Run, Scratch, fixture};

/// A name that would steer a terminal, end a script and split a folded stack.
const AWKWARD: &str = "</script><img src=x>;\x1b[2J";

/// Each feature's segment, kind, depth, template, count and nanoseconds.
const FEATURES: [(u32, Kind, u8, &str, u64, u64); 27] = [
    (0, Kind::Fc, 0, "{0}", 1, 0),
    (0, Kind::Fc, 0, "{1}", 2, 0),
    (0, Kind::Fc, 0, "{2}", 2, 0),
    (0, Kind::Ctp, 1, "{0}:({0} ({1} {2} {1}))", 1, 0),
    (0, Kind::Ctp, 1, "{1}:({1})", 1, 0),
    (0, Kind::Ctp, 1, "{1}:({1} ({2}))", 1, 0),
    (0, Kind::Ctp, 1, "{2}:({2})", 2, 0),
    (0, Kind::Ctp, 2, "{0}:({0} ({1} ({2}) {2} {1}))", 1, 0),
    (0, Kind::Ctp, 2, "{1}:({1})", 1, 0),
    (0, Kind::Ctp, 2, "{1}:({1} ({2}))", 1, 0),
    (0, Kind::Ctp, 2, "{2}:({2})", 2, 0),
    (0, Kind::Pp, 0, "{1}#1", 1, 0),
    (0, Kind::Exit, 0, "{1} returns zero", 2, 0),
    (0, Kind::Exit, 0, "{1} takes <128us", 1, 100_000),
    (0, Kind::Exit, 0, "{1} takes <2us", 1, 1_000),
    (0, Kind::Exit, 0, "{1} total time", 2, 101_000),
    (0, Kind::Exit, 0, "{1} self time", 2, 21_000),
    (0, Kind::Exit, 0, "{2} self time", 2, 160_000),
    (0, Kind::Syscall, 0, "openat", 1200, 3_400_000),
    (0, Kind::Syscall, 0, "openat:ENOENT", 3, 9_000),
    (0, Kind::Syscall, 0, "exit:1", 1, 0),
    (0, Kind::Site, 0, "in {1} from {0}", 1, 0),
    (0, Kind::Fact, 0, "file.missing", 1, 0),
    (1, Kind::Fc, 0, "{2}", 3, 0),
    (1, Kind::Fc, 0, "{3}", 2, 0),
    (1, Kind::Syscall, 0, "openat", 34, 100_000),
    (1, Kind::Message, 0, "message 5f3a", 1, 0),
];

/// The paper's Figure 3 program, and a child in which nothing is exact.
fn profile() -> Profile {
    let segment = |program: &str, outcome, observed| Segment {
        program: program.into(),
        outcome,
        processes: 1,
        observed,
        duration_ns: 4_200_000,
        ..Segment::default()
    };
    let header = Header {
        program: "figure3".into(),
        outcome: Outcome::Exit(1),
        duration_ns: 12_340_000,
        kinds: Kinds::ALL.without(Kinds::of(&[Kind::Message])),
        engine: "uprobe".into(),
        budget: Some(1000),
        segments: vec![
            segment("figure3", Outcome::Exit(1), Kinds::ALL),
            segment("child", Outcome::Signal(11), Kinds::DEFAULT),
        ],
        objects: vec![Object {
            name: "figure3".into(),
            probed: 4,
            skipped: [("too short".into(), 2)].into(),
            runtime: Some("Python".into()),
            ..Object::default()
        }],
        lost_events: 7,
        gaps: [("a fork before its probes".into(), 1)].into(),
        ..Header::default()
    };
    let function =
        |(name, address): (&str, u64)| Function { name: name.into(), address, ..Function::default() };
    let feature = |(segment, kind, depth, template, count, nanos): (u32, Kind, u8, &str, u64, u64)| Feature {
        segment,
        depth,
        nanos,
        exact: segment == 0,
        function: pieces(template).find_map(|piece| match piece {
            Piece::Function(index) => Some(index as u32),
            Piece::Text(_) => None,
        }),
        detail: if kind == Kind::Pp { "1130 1142 114c" } else { "" }.into(),
        ..Feature::with_template(kind, template.into(), count)
    };
    Profile {
        header,
        functions: [("main", 0x1150), ("A", 0x1130), ("B", 0x1120), (AWKWARD, 0x1200)].map(function).into(),
        features: FEATURES.map(feature).into(),
    }
}

fn scratch_with(profile: &Profile) -> Scratch {
    let scratch = Scratch::new();
    profile.write(&scratch.path("p.navel")).unwrap();
    scratch
}

#[test]
fn prints_a_table_for_each_kind() {
    assert_snapshot!(scratch_with(&profile()).navel(&["show", "p.navel"]).succeeds().stdout);
}

#[test]
fn says_how_many_rows_it_left_out() {
    let text =
        scratch_with(&profile()).navel(&["show", "p.navel", "--kind", "FC", "--top", "2"]).succeeds().stdout;
    assert!(text.contains("… and 2 more") && !text.contains("main") && !text.contains("openat"), "{text}");
}

#[test]
fn sums_the_segments_unless_one_is_chosen() {
    let scratch = scratch_with(&profile());
    let b = |args: &[&str]| {
        let shown = scratch.show("p.navel", args);
        let b = shown.features.iter().find(|feature| feature.name == "B").unwrap();
        assert_eq!((b.object.as_deref(), b.address), (Some("figure3"), Some(0x1120)));
        (b.count, b.share, b.exact)
    };
    assert_eq!(b(&[]), (5, 0.5, false));
    assert_eq!(b(&["--segment", "0"]), (2, 0.4, true));
    assert_eq!(b(&["--program", "child"]), (3, 0.6, false));
    scratch.navel(&["show", "p.navel", "--segment", "2"]).exits(1).complains("no segment 2");
    scratch.navel(&["show", "p.navel", "--program", "ls"]).exits(1).complains("child, figure3");
}

#[test]
fn shares_are_of_one_kind_and_depth() {
    let shown = scratch_with(&profile()).show("p.navel", &["--kind", "ctp", "--depth", "2"]);
    let shares = BTreeMap::from_iter(shown.features.iter().map(|tree| (&*tree.name, tree.share)));
    assert_eq!(
        shares,
        [("A:(A (B))", 0.2), ("A:(A)", 0.2), ("B:(B)", 0.4), ("main:(main (A (B) B A))", 0.2)].into()
    );
    assert_eq!((shown.lost_events, shown.functions_probed, shown.functions_skipped), (7, 4, 2));
}

#[test]
fn says_what_was_not_recorded() {
    let scratch = scratch_with(&profile());
    scratch.navel(&["show", "p.navel", "--kind", "message"]).succeeds().complains("has no message");
    scratch.navel(&["show", "p.navel", "--depth", "3"]).succeeds().complains("deeper than 2");
    scratch.navel(&["show", "p.navel", "--kind", "nope"]).exits(2).complains("is not a kind");
}

#[test]
fn refuses_what_is_not_a_whole_profile() {
    let scratch = scratch_with(&profile());
    let whole = fs::read(scratch.path("p.navel")).unwrap();
    scratch.write("cut.navel", &whole[..whole.len() / 2]);
    scratch.write("notes.txt", "not a profile");
    scratch.navel(&["show", "cut.navel"]).exits(1).complains("cut off or damaged");
    scratch.navel(&["show", "notes.txt"]).exits(1).complains("not a Navel profile");
    scratch.navel(&["show", "absent.navel"]).exits(1).complains("No such file");
}

#[test]
fn ends_quietly_when_its_reader_has_gone() {
    let scratch = scratch_with(&profile());
    for args in [&["show"][..], &["show", "--json"], &["export", "--format", "html"]] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(
            Run::of(scratch.command("navel").args(args).arg("p.navel").stdout(closed)).succeeds().stderr,
            ""
        );
    }
}

#[test]
fn shows_a_path_as_source_lines() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "show/greet.c", &["-g"]);
    let script = "navel record -o p.navel --kinds pp --only greet -- ./greet; navel show p.navel";
    let text = scratch.sh(script).succeeds().stdout;
    assert!(text.contains("greet.c:4 → 6 → 8"), "{text}");
}

#[test]
fn a_stripped_functions_string_is_shown_and_never_exported() {
    let scratch = Scratch::new();
    scratch.compile("gcc", "show/greet.c", &["-s"]);
    scratch.sh("navel record -o p.navel --kinds fc,ctp -- ./greet").succeeds();
    let text = scratch.sh("navel show p.navel").succeeds().stdout;
    assert!(text.contains("\"Welcome, all of you, to this sma…\""), "{text}");
    for command in ["show --json", "export --format html", "export --format folded"] {
        assert!(!scratch.sh(&format!("navel {command} p.navel")).succeeds().stdout.contains("Welcome"));
    }
}

#[test]
fn folds_stacks_by_time_or_by_calls() {
    let scratch = scratch_with(&profile());
    let folded =
        |args: &str| scratch.sh(&format!("navel export p.navel --format folded {args}")).succeeds().stdout;
    assert_eq!(folded("--segment 0"), "main;A 21000\nmain;A;B 80000\nmain;B 80000\n");
    assert_eq!(folded("--segment 0 --measure calls"), "main 1\nmain;A 2\nmain;A;B 1\nmain;B 1\n");
    assert_eq!(folded("--segment 1"), "</script><img src=x>,\\u{1b}[2J 2\nB 3\n");
}

#[test]
fn export_never_replaces_its_input() {
    let scratch = scratch_with(&profile());
    scratch.sh("navel export p.navel --format html -o ./p.navel").exits(1).complains("is a profile");
    assert_eq!(Profile::read(&scratch.path("p.navel")).unwrap(), profile());
}

#[test]
fn go_reads_the_pprof_file() {
    let script = "navel export p.navel --format pprof --measure calls --segment 0 -o p.pb.gz
                  go tool pprof -top p.pb.gz";
    assert_snapshot!(scratch_with(&profile()).sh(script).succeeds().stdout);
}

#[test]
fn slow_page_searches_and_zooms_in_a_browser() {
    let scratch = scratch_with(&profile());
    scratch.sh("navel export p.navel --format html --measure calls -o p.html").succeeds();
    let page = scratch.read("p.html");
    assert!(!page.contains("<img"), "a function's name became markup");
    let reader = fs::read_to_string(fixture("show/use-page.js")).unwrap();
    scratch.write("used.html", format!("{page}<script type=module>{reader}</script>"));
    let mut chromium = scratch.command("chromium");
    chromium
        .args(["--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=browser", "--dump-dom"])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ])
        .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
        .arg(scratch.path("used.html"));
    assert_snapshot!(Run::of(&mut chromium).succeeds().stdout.replace('\x1b', "ESC"));
}
