//! Faults in nginx and Redis under load. `cargo xtask bench faults` has more, and their ranks.

use navel_tests::{Scratch, fixture};
use serde_json::Value;

/// What Navel's `command` says of a fault.
fn said(fault: &str, command: &str, expected: &str) -> Value {
    let scratch = Scratch::new();
    scratch
        .isolated(&format!("{} fault {fault} {expected}", fixture("service/services.sh").display()))
        .succeeds();
    serde_json::from_str(&scratch.read(&format!("{command}.json"))).unwrap()
}

fn assert_new(fault: &str, error: &str) {
    let diff = said(fault, "diff", error);
    let has_error = |finding: &&Value| finding.to_string().contains(error);
    let finding = diff["features"].as_array().unwrap().iter().find(has_error).expect(error);
    assert_eq!(finding["change"], "new", "{diff:#}");
}

#[test]
fn slow_diff_names_an_upstream_that_is_down() {
    assert_new("upstream-down", "connect:ECONNREFUSED");
}

#[test]
fn slow_diff_names_a_full_disk() {
    assert_new("full-disk", "write:ENOSPC");
}

#[test]
fn slow_why_names_an_upstream_that_is_stopped() {
    let why = said("upstream-hung", "why", "server-not-reading");
    assert_eq!(why["cause"], "server-not-reading");
    assert!(why["evidence"][0].to_string().contains("at 127.0.0.1:8081, which is stopped"), "{why:#}");
}
