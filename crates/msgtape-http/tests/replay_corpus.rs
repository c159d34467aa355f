//! Replays real exchanges to requests that are written differently from those recorded.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use hyper::header::{HeaderName, HeaderValue};
use msgtape_http::replay::{Options, Run};
use msgtape_http::server::{LOOPBACK, Request};
use msgtape_protocol::json::{Document, Json, Kind, Object, compact};
use msgtape_tape::{Exchange, Tape};

fn main() -> ExitCode {
    testkit::outside::run(&[
        ("compact_requests", |folder| replay_all(folder, compact)),
        ("reordered_requests", |folder| replay_all(folder, reversed)),
        // These are judged by every rule, and by what was served, before they can match.
        ("equivalent_requests", |folder| replay_all(folder, with_other_metadata)),
    ])
}

fn replay_all(folder: &Path, rewrite: fn(Json<'_>) -> String) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let paths: BTreeSet<_> =
        testkit::outside::corpus(folder).into_iter().map(|row| row.tape).collect();
    let (mut served, mut failures) = (0, Vec::new());
    for path in paths {
        let mut tape = Tape::open(path).unwrap();
        tape.exchanges.retain(|exchange| exchange.request.body.is_some());
        let run = Run::new(vec![tape.clone()], Options::default()).unwrap();
        // The responses are held, since dropping one unsent would give its exchange back.
        let mut responses = Vec::new();
        for exchange in &tape.exchanges {
            let response = runtime.block_on(run.answer(request(exchange, rewrite)));
            if Some(response.status.as_u16())
                == exchange.response.as_ref().map(|recorded| recorded.status)
            {
                served += 1;
            }
            responses.push(response);
        }
        let verdict = run.verdict();
        if verdict.requests > 0 && (!verdict.is_ok() || !verdict.unused.is_empty()) {
            failures.push(verdict.to_string());
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(served, 863);
}

fn request(exchange: &Exchange, rewrite: fn(Json<'_>) -> String) -> Request {
    let recorded = &exchange.request;
    let bytes = recorded.body.as_ref().unwrap().bytes();
    let body = Document::from_bytes(&bytes).unwrap();
    // Most sources dropped the headers, so these stand in for them.
    let usual = [
        ("anthropic-version", "2023-06-01"),
        ("x-api-key", "a-dummy-key-0123"),
        ("anthropic-beta", BETAS),
    ];
    let headers = usual
        .into_iter()
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    Request {
        method: recorded.method.parse().unwrap(),
        uri: recorded.path.parse().unwrap(),
        headers: headers.collect(),
        body: rewrite(body.root()).into(),
        peer: LOOPBACK,
        arrival: Default::default(),
    }
}

const BETAS: &str = "advisor-tool-2026-03-01,interleaved-thinking-2025-05-14";

fn reversed(value: Json<'_>) -> String {
    match value.kind() {
        Kind::Array => format!("[{}]", value.items().map(reversed).collect::<Vec<_>>().join(", ")),
        Kind::Object => {
            let field = |(key, value): (Json<'_>, _)| format!("{}: {}", key.raw(), reversed(value));
            let mut fields: Vec<_> = value.entries().map(field).collect();
            fields.reverse();
            format!("{{{}}}", fields.join(", "))
        }
        _ => value.raw().into(),
    }
}

fn with_other_metadata(request: Json<'_>) -> String {
    Object::from(request).with("metadata", Object::default()).to_string()
}
