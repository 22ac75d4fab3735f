//! `train`, `eval`, `cluster`, `similar` and `diff`, on recordings of a small real program.

use navel_tests::{Report, Scratch};
use serde_json::Value;

/// They differ in a function, a count of calls, an order of calls and a system call, and print one message.
const FAULTS: [&str; 4] = ["schema", "flaky-link", "lock-order", "no-file"];

fn importer() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("gcc", "learn/importer.c", &["-O2"]);
    std::fs::create_dir(scratch.path("runs")).unwrap();
    scratch
}

fn record(scratch: &Scratch, file: &str, fault: &str, seed: usize) {
    let command = ["record", "-o", file, "--label", fault, "--", "./importer", fault, &seed.to_string()];
    scratch.navel(&command).exits((fault != "normal").into());
}

/// Records `runs/FAULT.N.navel`, each on an input of its own.
fn record_all(scratch: &Scratch, faults: &[&str], each: usize) {
    for (index, fault) in faults.iter().enumerate() {
        for run in 0..each {
            record(scratch, &format!("runs/{fault}.{run}.navel"), fault, 1 + index * each + run);
        }
    }
}

fn json(scratch: &Scratch, args: &[&str]) -> Value {
    scratch.navel(&[args, &["--json"]].concat()).succeeds().json()
}

fn fault_of(file: &Value) -> &str {
    file.as_str().unwrap().split('.').next().unwrap()
}

#[test]
fn slow_five_runs_of_each_fault_teach_it_across_builds() {
    let scratch = importer();
    record_all(&scratch, &[&FAULTS[..], &["normal"]].concat(), 5);
    scratch.navel(&["train", "runs", "-o", "model.json"]).succeeds();
    let diagnose = |fault| {
        record(&scratch, "new.navel", fault, 1000);
        let report: Report =
            scratch.navel(&["diagnose", "new.navel", "--model", "model.json", "--json"]).json();
        report.cause.unwrap_or(report.status)
    };
    assert_eq!(FAULTS.map(diagnose), FAULTS);
    assert_eq!(["normal", "quota"].map(diagnose), ["ok", "unknown"]);
    scratch.sh("strip importer").succeeds();
    assert_eq!(diagnose("schema"), "schema");
    scratch.compile("gcc", "learn/importer.c", &["-O2", "-fno-omit-frame-pointer", "-fcf-protection"]);
    assert_eq!(FAULTS.map(diagnose), FAULTS);
    // Unoptimised, every run has the loop that only a flaky link had before. That may cost answers, but not mislead.
    scratch.compile("gcc", "learn/importer.c", &["-O0"]);
    for fault in FAULTS {
        assert!([fault, "unknown"].contains(&&*diagnose(fault)), "{fault}");
    }

    let evaluation = json(&scratch, &["eval", "runs", "--html", "eval.html"]);
    assert_eq!(evaluation["accuracy"], 1.0);
    assert_eq!(evaluation["classes"][0]["label"], "flaky-link");
    let page = scratch.read("eval.html");
    assert!(page.contains("reject_schema") && page.contains("<svg") && !page.contains("<script"));
    let by_message = json(&scratch, &["eval", "runs", "--kinds", "message"]);
    assert!(by_message["accuracy"].as_f64().unwrap() <= 0.4);
    assert_eq!(by_message["answers"]["among_candidates"], 0.8);
}

#[test]
fn slow_runs_of_one_fault_are_grouped_and_found() {
    let scratch = importer();
    record_all(&scratch, &["schema", "encoding", "no-file"], 5);
    let unlabelled = ["record", "-o", "runs/schema.new.navel", "--", "./importer", "schema", "1000"];
    scratch.navel(&unlabelled).exits(1);
    scratch.navel(&["train", "runs", "-o", "model.json"]).exits(1).complains("schema.new.navel has no label");

    let matches = json(&scratch, &["similar", "runs/schema.new.navel", "runs", "-n", "3"]);
    let faults: Vec<_> =
        matches["matches"].as_array().unwrap().iter().map(|it| fault_of(&it["profile"])).collect();
    assert_eq!(faults, ["schema"; 3]);

    let clustering = json(&scratch, &["cluster", "runs", "--spread"]);
    let groups = clustering["groups"].as_array().unwrap();
    assert_eq!(groups.len(), 3, "{clustering:#}");
    for group in groups {
        assert!(
            group["members"].as_array().unwrap().iter().all(|it| group["label"] == fault_of(it)),
            "{group:#}"
        );
    }
    scratch.navel(&["train", "runs", "-o", "model.json"]).succeeds();
}

#[test]
fn diff_names_what_only_the_bad_runs_do() {
    let scratch = importer();
    for (file, fault) in
        [("runs/good.navel", "normal"), ("schema.navel", "schema"), ("file.navel", "no-file")]
    {
        record(&scratch, file, fault, 1);
    }
    // The inspectors' facts and the kernel's remarks depend on the machine.
    let compare = ["diff", "--kinds", "fc,ctp,syscall,site,message", "--html", "diff.html", "--good", "runs"];
    let diff = |bad| json(&scratch, &[&compare[..], &["--bad", bad]].concat());
    assert_eq!(diff("runs")["features"], Value::Array(Vec::new()));
    assert_eq!(diff("file.navel")["features"][0]["name"], "openat:ENOTDIR");
    assert_eq!(diff("schema.navel")["features"][0]["name"], "reject_schema");
    assert!(scratch.read("diff.html").contains("function reject_schema"));

    scratch
        .sh("navel diff --good runs --bad file.navel --html file.navel")
        .exits(1)
        .complains("would be lost");
    scratch.navel(&["show", "file.navel"]).succeeds();
    scratch.navel(&["cluster", "runs", "--kinds", "pp"]).exits(1).complains("none of \"pp\"");
}

#[test]
fn a_label_stays_text() {
    let scratch = importer();
    let label = "<img src=x>\x1b[2J";
    for seed in ["1", "2"] {
        record(&scratch, &format!("runs/normal.{seed}.navel"), "normal", 1);
        let file = format!("runs/odd.{seed}.navel");
        scratch
            .navel(&["record", "-o", &file, "--label", label, "--", "./importer", "schema", seed])
            .exits(1);
    }
    let printed = scratch.navel(&["eval", "runs", "--html", "eval.html"]).succeeds().stdout;
    assert!(printed.contains("<img src=x>\\u{1b}[2J"), "{printed}");
    assert!(!scratch.read("eval.html").contains("<img"));
}

#[test]
fn a_folder_without_profiles_is_refused() {
    let scratch = Scratch::new();
    for command in [&["train", ".", "-o", "model.json"][..], &["eval", "."], &["cluster", "."]] {
        scratch.navel(command).exits(1).complains("holds no profiles");
    }
    scratch.navel(&["train", "absent", "-o", "model.json"]).exits(1).complains("can't read absent");
    scratch.navel(&["eval", ".", "--folds", "1"]).exits(2);
}
