//! Real requests with one word or one number changed are never served by default.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use msgtape_protocol::{Exchange, Request};
use msgtape_replay::{Options, Replay, Surroundings};
use msgtape_tape::Tape;
use regex::Regex;
use serde_json::Value;

/// How many places are changed in each request, one at a time.
const PLACES: usize = 2;

fn main() -> ExitCode {
    testkit::outside::run(&[
        ("a_changed_word_is_not_served", |folder| {
            change_each(folder, r"\b[A-Za-z]{3,}\b", |_| "walrus".into())
        }),
        ("a_changed_number_is_not_served", |folder| {
            change_each(folder, r"\b\d{1,6}\b", |number| {
                (number.parse::<u32>().unwrap() + 3).to_string()
            })
        }),
    ])
}

fn change_each(folder: &Path, pattern: &str, change: fn(&str) -> String) {
    let pattern = Regex::new(pattern).unwrap();
    let paths =
        BTreeSet::from_iter(testkit::outside::corpus(folder).into_iter().map(|row| row.tape));
    let (mut tried, mut served) = (0, Vec::new());
    for exchange in paths.into_iter().flat_map(|path| Tape::open(path).unwrap().exchanges) {
        let is_accepted = exchange.response.as_ref().is_some_and(|it| it.status == 200);
        let Some(body) = exchange.request.body.as_ref().filter(|_| is_accepted) else { continue };
        let body: Value = serde_json::from_slice(&body.bytes()).unwrap();
        assert!(is_served(&exchange, &body), "{}", exchange.request.body.unwrap().path.display());
        let mut edits = Vec::new();
        each_leaf(&body, "", &mut |pointer, leaf| {
            let text = leaf.as_str().map_or_else(|| leaf.to_string(), String::from);
            let found = pattern.find_iter(&text).filter(|it| !may_vary(&text, it.range()));
            edits.extend(found.take(PLACES).map(|it| (pointer.to_owned(), it.range())));
        });
        for (pointer, span) in edits.iter().rev().step_by(edits.len().div_ceil(PLACES).max(1)) {
            let mut edited = body.clone();
            let leaf = edited.pointer_mut(pointer).unwrap();
            let mut text = leaf.as_str().map_or_else(|| leaf.to_string(), String::from);
            text.replace_range(span.clone(), &change(&text[span.clone()]));
            *leaf =
                if leaf.is_string() { text.into() } else { serde_json::from_str(&text).unwrap() };
            tried += 1;
            if is_served(&exchange, &edited) {
                let path = exchange.request.body.as_ref().unwrap().path.display();
                served.push(format!("{path} {pointer} {span:?}"));
            }
        }
    }
    assert!(served.is_empty(), "of {tried} changes, these were served:\n{}", served.join("\n"));
    assert!(tried > 863, "only {tried} changes were tried");
}

/// Visits each string and number but those that matching overlooks.
fn each_leaf(value: &Value, pointer: &str, visit: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields
                .iter()
                .filter(|(key, _)| !["metadata", "cache_control"].contains(&key.as_str()))
            {
                each_leaf(value, &msgtape_protocol::align::step(pointer, key), visit);
            }
        }
        Value::Array(items) => {
            for (nth, item) in items.iter().enumerate() {
                each_leaf(item, &format!("{pointer}/{nth}"), visit);
            }
        }
        Value::String(text) if text.starts_with("x-anthropic-billing-header") => {}
        Value::String(_) | Value::Number(_) => visit(pointer, value),
        _ => {}
    }
}

/// Whether the place is in a redacted secret or a loopback port.
fn may_vary(text: &str, span: std::ops::Range<usize>) -> bool {
    &text[span.clone()] == "REDACTED" || text[..span.start].ends_with("localhost:")
}

fn is_served(exchange: &Exchange, body: &Value) -> bool {
    let mut tape = Tape { exchanges: vec![exchange.clone()], ..Tape::default() };
    tape.manifest.created = Some("2026-06-01T03:27:00Z".into());
    let now: Timestamp = "2026-07-11T21:48:00Z".parse().unwrap();
    let surroundings =
        Surroundings { started: now.to_zoned_datetime(TimeZone::UTC), ..Surroundings::default() };
    // With no rule in the way, only matching can turn a request down.
    let options = Options { allow: msgtape_rules::Rule::all().collect(), ..Options::default() };
    let request = Request { body: Some(body.to_string().into()), ..exchange.request.clone() };
    let mut replay = Replay::new(vec![tape], options, &surroundings).unwrap();
    replay.decide(&request, now, false).unwrap().response.status == 200
}
