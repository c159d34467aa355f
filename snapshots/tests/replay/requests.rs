//! Compares the request that the client builds with the one on the tape.

use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::Document;
use msgtape_protocol::{Request, align};
use msgtape_tape::redact::Redactor;

/// The client's request as a tape would hold it.
pub fn as_recorded(built: &msgtape_client::Request) -> Request {
    let body = Redactor::default().hide_json(built.body()).into_owned();
    Request { headers: Some(built.headers().collect()), ..Request::messages(body) }
}

/// Each difference in the betas and the body, or nothing.
pub fn difference(recorded: Option<&Request>, built: &Request) -> String {
    let Some(recorded) = recorded else { return "the tape has no such exchange".into() };
    let mut text = String::new();
    if let Some((old, new)) = recorded.betas().zip(built.betas()).filter(|(old, new)| old != new) {
        text += &format!("anthropic-beta\n- {}\n+ {}\n", old.join(","), new.join(","));
    }
    if let Some((old, new)) = canonical(recorded).zip(canonical(built)) {
        let changes = align::changes("", Some(&old), Some(&new));
        text.extend(changes.iter().flat_map(|change| change.hunks()).map(|it| format!("{it}\n")));
    }
    text
}

fn canonical(request: &Request) -> Option<Value> {
    let body = request.body.as_ref()?.bytes();
    let document = Document::from_bytes(&body).expect("a request is JSON");
    Some(Value::of(document.root(), Position::Request, Policy::EXACT))
}
