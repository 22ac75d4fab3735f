//! What each format gives, and what becomes of damaged or doubtful input.

use navel_crashes::{DateOrder, Event, Reader};

use crate::{events, read_with, sample};

/// The fields that are there, on one line.
fn brief(event: &Event) -> String {
    let list = |items: Vec<String>| Some(format!("[{}]", items.join(", "))).filter(|_| !items.is_empty());
    let fields = [
        Some(format!("{:?}", event.kind)),
        event.time.map(|time| time.to_string()),
        event.machine.clone(),
        event.user.clone(),
        event.program.clone(),
        event.version.clone(),
        event.library.as_ref().map(ToString::to_string),
        event.code.clone(),
        event.used_ms.map(|used| format!("{used} ms")),
        list(event.stack.iter().map(ToString::to_string).collect()),
        list(event.libraries.iter().map(ToString::to_string).collect()),
    ];
    fields.into_iter().flatten().collect::<Vec<_>>().join(" | ")
}

fn briefs(events: &[Event]) -> Vec<String> {
    events.iter().map(brief).collect()
}

#[test]
fn each_sample_gives_its_events() {
    for section in include_str!("samples/expected.txt").split("\n\n") {
        let (name, expected) = section.split_once('\n').unwrap();
        let reader = sample(name);
        assert_eq!(reader.problems, []);
        assert_eq!(briefs(&reader.events).join("\n"), expected.trim_end(), "{name}");
    }
}

#[test]
fn files_as_windows_and_spreadsheets_save_them_read_the_same() {
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let report = include_str!("samples/Report.wer").replace('\n', "\r\n");
    assert_eq!(events(utf16(&report)), sample("Report.wer").events);
    let copied =
        include_str!("samples/editor.crash").replace("in inflate ", "in\u{a0}\x1b[33minflate\x1b[m ");
    assert_eq!(events(copied), sample("editor.crash").events);
    let saved = "\u{feff}Crashes in May;;\r\n;;\r\n APP ;Date;Hours\r\n\r\nmail;13.05.2024;1,5\r\n;;\r\n";
    assert_eq!(events(saved), events("app,time,seconds\nmail,2024-05-13,5400"));
    let rows = ["app,stack", "a,\"#0 f ()\n#1 g ()\"", "b,#0 h ()"];
    assert_eq!(events(rows.join("\r")), events(rows.join("\n")));
}

#[test]
fn coredumpctls_text_gives_the_same_event_on_a_later_day() {
    let info = "           PID: 812 (editor)
        Signal: 11 (SEGV)
     Timestamp: Wed 2024-05-01 11:30:00 CEST (2h 5min ago)
    Executable: /usr/bin/editor
      Hostname: web-1
       Message: Process 812 (editor) of user 1000 dumped core.

                Stack trace of thread 812:
                #0  0x00007f2b8c0a9e2c inflate (libz.so.1 + 0x8e2c)
";
    assert_eq!(
        briefs(&events(info)),
        ["Crash | 2024-05-01T09:30:00Z | web-1 | editor | libz.so | SIGSEGV | [inflate]"]
    );
    assert_eq!(events(info), events(info.replace("2h 5min", "3 days")));
}

#[test]
fn a_count_is_read_however_its_digits_are_grouped() {
    for count in ["1250", "1,250", "1.250", "1\u{202f}250", "1250.0", "1.250,00"] {
        assert_eq!(events(format!("app;crashes\na;{count}")).len(), 1250, "{count}");
    }
    for count in ["12.5", "0.250", "1,25", "-3"] {
        let reader = read_with(Reader::default(), format!("app;crashes\na;{count}")).unwrap();
        assert_eq!((reader.events.len(), reader.problems.len()), (0, 1), "{count}");
    }
}

#[test]
fn a_point_is_doubted_among_decimal_commas() {
    let refusal = read_with(Reader::default(), "app;hours\na;1.200\nb;88,25").err().unwrap().to_string();
    assert!(refusal.contains(":2: \"1.200\" can be read two ways"), "{refusal}");
    assert_eq!(events("app;hours\na;1.200\nb;88.25")[0].used_ms, Some(4_320_000));
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    for row in ["a,5000001".into(), format!("{},1000000", "a".repeat(10_000))] {
        let refusal = read_with(Reader::default(), format!("app,crashes\n{row}")).err().unwrap().to_string();
        assert!(refusal.contains(":2: these totals stand for more than"), "{refusal}");
    }
    let reader = read_with(Reader::default(), format!("app,crashes\n{}", "x\n".repeat(3000))).unwrap();
    assert_eq!((reader.problems.len(), reader.problem_count), (1000, 3000));
}

#[test]
fn a_bad_line_is_reported_by_its_number_and_the_rest_is_kept() {
    let files = [
        ("app,hours\na,1\nb,n/a\nc,\"1,234\"\nd,2\n", [3, 4]),
        ("{\"id\":1}\n\n{\"id\":\n[3]\n{\"id\":2}\n", [3, 4]),
        ("app,time,stack\r\n\r\na,,\"#0 f ()\r\n#1 g ()\"\r\n\r\noops\r\nb,never,\r\nc,,", [6, 7]),
        (
            "9/2/04 1:00 | m | u | a\\1\\b\\1\noops\n9/2/04 1:00 | m | u | a\n9/2/04 1:00 | m | u | c\\1\\b\\1\n",
            [2, 3],
        ),
        ("{\"navel_event\":2,\"kind\":\"crash\"}\n{\"id\":1}\n{\"id\":2}\n{\"colour\":1}", [1, 4]),
    ];
    for (file, lines) in files {
        let reader = read_with(Reader::default(), file).unwrap();
        assert_eq!(reader.problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), lines, "{file}");
        assert_eq!(reader.events.len(), 2, "{file}");
    }
}

#[test]
fn a_doubtful_date_is_settled_by_the_file_or_refused() {
    let first = |order, rest: &str| {
        let reader = read_with(Reader::new(order, false), format!("app,date\na,01/02/2024\n{rest}"));
        reader
            .map(|reader| reader.events[0].time.unwrap().strftime("%b").to_string())
            .map_err(|it| it.to_string())
    };
    assert_eq!(first(None, "a,25/02/2024").unwrap(), "Feb");
    assert_eq!(first(None, "a,02/25/2024").unwrap(), "Jan");
    assert_eq!(first(Some(DateOrder::DayFirst), "").unwrap(), "Feb");
    for rest in ["", "a,25/02/2024\na,02/25/2024"] {
        let refusal = first(None, rest).unwrap_err();
        assert!(refusal.contains(":2: \"01/02/2024\"") && refusal.contains("--date-order"), "{refusal}");
    }
}

#[test]
fn a_doubtful_date_beside_a_stack_is_refused_in_a_table_and_named_in_json() {
    let refusal =
        read_with(Reader::default(), "id,stack,date\n7,#0 f (),01/02/2024").err().unwrap().to_string();
    assert!(refusal.contains(":2: \"01/02/2024\"") && refusal.contains("--date-order"), "{refusal}");
    let line = r##"{"id":7,"stack":"#0 f ()","date":"01/02/2024"}"##;
    let reader = read_with(Reader::default(), line).unwrap();
    assert!(reader.events[0].time.is_none() && reader.problems[0].text.contains("--date-order"));
    let reader = read_with(Reader::new(Some(DateOrder::DayFirst), false), line).unwrap();
    assert_eq!(briefs(&reader.events), ["Crash | 2024-02-01T00:00:00Z | [f]"]);
}

#[test]
fn other_keys_never_cost_a_report_with_a_stack() {
    let line = r##"{"id":7,"stack":"#0 f ()","date":"soon","type":"usage","duration":"long","count":9}"##;
    let reader = read_with(Reader::default(), line).unwrap();
    assert_eq!((briefs(&reader.events), reader.problems.len()), (vec!["Crash | [f]".into()], 1));
}

#[test]
fn equal_lines_are_two_crashes_in_one_file_and_the_same_two_in_another() {
    let file = "app,time\na,2024-01-01\na,2024-01-01\n";
    let reader = read_with(read_with(Reader::default(), file).unwrap(), file).unwrap();
    assert_eq!((reader.events.len(), reader.repeats), (2, 2));
}

#[test]
fn damaged_samples_never_panic() {
    let mut rng = fastrand::Rng::with_seed(0);
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/crashes/samples")).unwrap() {
        let whole = std::fs::read(entry.unwrap().path()).unwrap();
        for _ in 0..100 {
            let mut bytes = whole.clone();
            for _ in 0..8 {
                let at = rng.usize(..bytes.len() - 8);
                bytes.splice(
                    at..at + rng.usize(..8),
                    rng.choice(["é", "(", ">", " ", "\n", "9", ""]).unwrap().bytes(),
                );
            }
            let reader = read_with(Reader::default(), &bytes);
            assert!(reader.is_err() || reader.is_ok_and(|it| it.events.len() + it.problems.len() > 0));
        }
    }
}
