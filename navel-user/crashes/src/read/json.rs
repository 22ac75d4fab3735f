//! JSON Lines, and JSON documents such as that of `coredumpctl --json`.

use std::io;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::record::{Column, Record, heading};
use super::{Batch, Text};
use crate::Event;

/// The key that marks an event in Navel's own form.
const OWN: &str = "navel_event";

pub fn recognises(head: &str) -> bool {
    is_document(head)
        || head.lines().take(5).any(|line| line.trim_start().starts_with('{') && line.contains("\":"))
}

/// gdb's output can start with a bracket too: `[New LWP 7]`.
fn is_document(head: &str) -> bool {
    let head = head.trim_start();
    head.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']))
        || head
            .lines()
            .next()
            .is_some_and(|line| line.starts_with('{') && line.trim_end().ends_with(['{', '[']))
}

pub fn read(text: &mut Text, batch: &mut Batch) -> io::Result<()> {
    if is_document(text.head()) {
        // A document's reports go by their number in it, since they may all share a line.
        let mut number = 0;
        for value in serde_json::Deserializer::from_str(&text.whole()?).into_iter() {
            match value {
                Ok(value) => reports(value).into_iter().for_each(|report| {
                    number += 1;
                    add(batch, number, report);
                }),
                Err(error) => batch.problem(error.line(), format!("the JSON breaks off here: {error}")),
            }
        }
        return Ok(());
    }
    while let Some((number, line)) = text.next_line()? {
        match serde_json::from_str(line.trim_end_matches(',')) {
            Ok(value) => reports(value).into_iter().for_each(|report| add(batch, number, report)),
            Err(_) if line.trim().is_empty() => {}
            Err(error) => batch.problem(number, format!("this is not JSON (column {})", error.column())),
        }
    }
    Ok(())
}

/// The value itself, or the reports in it if it is a list or only wraps lists.
fn reports(value: Value) -> Vec<Value> {
    let is_list = |value: &Value| value.get(0).is_some_and(Value::is_object);
    let is_report = |fields: &Map<String, Value>| fields.contains_key(OWN) || record(fields).is_report();
    match value {
        Value::Array(items) => items,
        Value::Object(fields) if fields.values().any(is_list) && !is_report(&fields) => {
            fields.into_values().filter(is_list).flat_map(reports).collect()
        }
        report => vec![report],
    }
}

fn add(batch: &mut Batch, line: usize, report: Value) {
    match report.as_object() {
        Some(fields) if fields.contains_key(OWN) => match Event::deserialize(&report) {
            Ok(event) => batch.push(line, event, None),
            Err(error) => batch.problem(line, error.to_string()),
        },
        Some(fields) => batch.add(line, &record(fields)),
        None => batch.problem(line, "this is not a JSON object"),
    }
}

fn record(fields: &Map<String, Value>) -> Record {
    let mut record = Record::default();
    for (heading, value) in fields.iter().filter_map(|(key, value)| Some((heading(key)?, value))) {
        let text = match (heading.0, value) {
            (_, Value::String(text)) => text,
            (Column::Stack, Value::Array(frames)) => &frames.iter().enumerate().map(frame_line).collect(),
            (Column::Libraries, Value::Array(items)) => {
                &items.iter().map(|item| versioned(item) + "\n").collect()
            }
            (Column::Libraries, Value::Object(items)) => {
                &items.iter().map(|(name, version)| with_version(name, Some(version)) + "\n").collect()
            }
            (Column::Program | Column::Library, Value::Object(_)) => {
                let version =
                    if heading.0 == Column::Program { Column::Version } else { Column::LibraryVersion };
                record.set(version, &scalar(&value["version"]));
                &scalar(&value["name"])
            }
            _ => &scalar(value),
        };
        record.offer(heading, text);
    }
    record
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// The first of these keys that an object has, or the value itself if it is no object.
fn pick(value: &Value, keys: &[&str]) -> String {
    scalar(keys.iter().find_map(|key| value.get(key)).unwrap_or(value))
}

fn versioned(library: &Value) -> String {
    with_version(&pick(library, &["name", "path", "library", "module"]), library.get("version"))
}

fn with_version(name: &str, version: Option<&Value>) -> String {
    version
        .map(scalar)
        .filter(|version| !version.is_empty())
        .map_or(name.into(), |version| format!("{name}={version}"))
}

/// A frame of a list as gdb would print it.
fn frame_line((depth, frame): (usize, &Value)) -> String {
    let function = pick(frame, &["function", "func", "symbol", "name"]);
    let library = ["module", "library", "object"].iter().find_map(|key| frame.get(key)?.as_str());
    match library {
        _ if function.trim_start().starts_with('#') => function + "\n",
        Some(library) => {
            format!("#{depth} {} () from {library}\n", if function.is_empty() { "??" } else { &function })
        }
        None => format!("#{depth} {function}\n"),
    }
}

#[test]
fn an_own_event_with_no_program_is_no_list_of_its_libraries() {
    let event =
        serde_json::json!({OWN: 1, "kind": "usage", "libraries": [{"name": "a.so"}, {"name": "b.so"}]});
    assert_eq!(reports(event.clone()), [event]);
}
