//! The manual, man pages and shell completions.

use std::fs;
use std::path::{Path, PathBuf};

use navel_tests::Scratch;

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

/// A page's lines, but for its examples.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).flat_map(str::lines).map(String::from).collect()
}

/// The name by which a link leads to this line, if it is a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}

/// `INSTA_UPDATE=always` brings the page up to date, as it does the snapshots.
#[test]
fn the_reference_has_every_command_and_option() {
    let commands = Scratch::new().navel(&["manual", "--markdown"]).succeeds().stdout;
    assert!(commands.contains("### navel pack install\n") && commands.contains("| `-o, --output <FILE>` |"));
    let unexplained = Vec::from_iter(commands.lines().filter(|line| line.contains("` |  ")));
    assert!(unexplained.is_empty(), "these have no help: {unexplained:?}");

    let (path, begin) = (docs().join("reference.md"), "from here -->");
    let page = fs::read_to_string(&path).unwrap();
    let current = format!("{}{begin}\n\n{commands}\n<!-- to here. -->\n", page.split_once(begin).unwrap().0);
    if std::env::var_os("INSTA_UPDATE").is_some_and(|update| update == "always") {
        fs::write(&path, current).unwrap();
    } else {
        assert!(page == current, "docs/reference.md is out of date: run this test with INSTA_UPDATE=always");
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages = fs::read_dir(docs()).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages.chain([docs().join("../README.md")]) {
        let text = prose(&page).join("\n");
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || prose(&file).iter().filter_map(|line| anchor(line)).any(|it| it == heading);
            links += 1;
            if !(file.exists() && (heading.is_empty() || has_heading())) {
                broken.push(format!("{}: {target}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(links > 50 && broken.is_empty(), "of {links} links, these are broken: {broken:#?}");
}

#[test]
fn each_command_that_help_shows_has_a_page() {
    let scratch = Scratch::new();
    scratch.navel(&["manual", "man1"]).succeeds();
    assert!(scratch.read("man1/navel.1").contains(r"navel\-run(1)"));
    assert!(scratch.read("man1/navel-pack-install.1").contains(r"\-\-hub"));
    assert!(!scratch.path("man1/navel-pack-suggested.1").exists());
}

#[test]
fn bash_completes_a_subcommand() {
    let scratch = Scratch::new();
    scratch.write("navel.bash", scratch.navel(&["completions", "bash"]).succeeds().stdout);
    let press_tab = r#". ./navel.bash; COMP_WORDS=(navel pack ins) COMP_CWORD=2; _navel navel ins pack; echo "$COMPREPLY""#;
    assert_eq!(scratch.sh(&format!("bash -c '{press_tab}'")).succeeds().stdout, "install\n");
}
