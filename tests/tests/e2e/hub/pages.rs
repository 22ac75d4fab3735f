//! The maintainer's pages, in Chromium.

use navel_tests::{Browser, Hub, Scratch};
use navel_uplink::{Run, Upload};
use serde_json::json;

use super::{failure, from, record_importer, send};

const MARKUP: &str = "<img src=x id=injected>'\"&amp;{{ 1 }}";

#[test]
fn slow_a_maintainer_labels_retrains_and_reads_the_crash_report() {
    let scratch = Scratch::new();
    let hub = Hub::serve(&scratch);
    let runs = record_importer(&scratch, &["schema", "no-file"], 6);
    // The users of the first fault know its cause, and the second is a mystery.
    for (machine, profile) in runs.iter().enumerate() {
        let claim =
            profile.header.label.clone().filter(|label| label == "schema").map(|_| "Bad Schema".into());
        let mut profile = profile.clone();
        profile.features.retain(|feature| feature.kind != navel_profile::Kind::Fact);
        send(&hub, &profile, &Run { claim, ..from(machine) });
    }
    for time in 0..20 {
        let claim = Some(format!("{MARKUP}\n"));
        send(
            &hub,
            &failure(MARKUP, "1"),
            &Run { time: Some(time), pack: Some(MARKUP.into()), claim, ..from("one") },
        );
    }
    let crash =
        json!({"navel_event": 1, "kind": "crash", "program": "mailer", "stack": [{"function": MARKUP}]});
    hub.client().send(&Upload::event(&crash).unwrap()).unwrap();

    let browser = Browser::open(&scratch);
    browser.visit(&hub.url.replace("://", &format!("://me:{}@", hub.token)));
    browser.visit(&hub.url);
    assert_eq!(browser.texts("#unknown td:nth-child(-n+2)"), ["12", "12", "1", "20"]);
    assert_eq!(browser.texts("#unknown a b"), ["importer", MARKUP]);
    assert!(browser.texts("#injected").is_empty());

    browser.fill("#feedback tr:nth-child(2) [name=label]", "not a name");
    browser.follow("#feedback tr:nth-child(2) [value=label]");
    assert!(browser.texts("#problem")[0].contains("can't be a pack or a label"));
    browser.follow("nav a");
    browser.follow("#feedback tr:nth-child(2) [value=dismiss]");
    assert_eq!(browser.texts("#dismissed td:first-child"), ["20"]);

    browser.follow("#unknown a");
    assert!(browser.texts(".variant").concat().contains("reject_schema"));
    browser.follow("nav a");
    browser.follow("#feedback [value=label]");
    browser.follow("#unknown a");
    assert!(browser.texts("#whole b")[0].starts_with("6 runs on 6 machines"));
    browser.fill("#whole [name=label]", "no-file");
    browser.follow("#whole [value=label]");
    assert!(browser.texts("#unknown")[0].starts_with("None await"));
    assert_eq!(browser.texts(".labelled td:nth-child(-n+2)"), ["6", "bad-schema", "6", "no-file"]);

    browser.follow(".retrain");
    let accuracy = browser.texts("#accuracy").concat();
    let after =
        accuracy.strip_prefix("Right in 0% of runs before, and ").and_then(|it| it.strip_suffix("% after"));
    assert!(after.is_some_and(|percent| percent.parse::<u8>().unwrap() > 50), "{accuracy}");
    assert_eq!(browser.texts("#model"), ["download the model"]);

    browser.follow("nav a[href='/crashes']");
    assert!(browser.texts("main")[0].contains("mailer") && browser.texts("#injected").is_empty());

    // A form on another site gets nowhere, though the browser has the password.
    let group = hub.groups().into_iter().find(|group| group["dismissed"] == 20).unwrap();
    let path = format!("{}/groups/{}", hub.url, group["id"].as_str().unwrap());
    let form =
        format!("<form method=post action={path}><button name=action value=reopen>Win</button></form>");
    browser.visit(&format!("file://{}", scratch.write("elsewhere.html", form).display()));
    browser.follow("button");
    assert!(browser.texts("body")[0].contains("another site's page"));
    browser.visit(&path);
    browser.follow("[value=reopen]");
    assert!(browser.texts("#whole b")[0].starts_with("20 runs on 1 machine"));
}
