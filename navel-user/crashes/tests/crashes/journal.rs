//! Keeping events on this machine.

use std::{fs, thread};

use navel_crashes::{Event, Journal};

use crate::sample;

#[test]
fn importing_twice_adds_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::at(folder.path());
    for name in
        ["study.txt", "fleet.csv", "threads.gdb.txt", "editor.crash", "coredumpctl.json", "Report.wer"]
    {
        assert_eq!(journal.import(&sample(name).events).unwrap(), sample(name).events.len());
        assert_eq!(journal.import(&sample(name).events).unwrap(), 0, "{name}");
    }
}

#[test]
fn writers_at_once_and_a_line_cut_short_lose_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("recorded.jsonl"), b"{\"navel_event\":1,\"user\":\"zo\xc3").unwrap();
    let journal = Journal::at(folder.path());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| journal.record(&[Event::default()]).unwrap()));
        }
    });
    assert_eq!(journal.events().unwrap().len(), 200);
    assert_eq!(journal.import(&[Event::default()]).unwrap(), 0);
}
