//! Requests as lines: one for each parameter, tool and content block.

use msgtape_client::Request;
use msgtape_protocol::json::{Document, Json, Kind};
use msgtape_tape::Exchange;
use msgtape_tape::diff::{self, Numbering};
use msgtape_tape::redact::{Keys, Redactor};
use similar::{ChangeTag, TextDiff};

pub fn lines(request: &Request, numbering: &mut Numbering) -> String {
    let body = numbered(request.body().as_bytes(), numbering);
    let mut lines = betas(request.headers());
    for (key, value) in Document::parse(&body).unwrap().root().fields() {
        match &*key {
            "messages" => lines.extend(value.items().map(message)),
            "tools" => lines.extend(value.items().map(|tool| format!("tool: {}\n", tool.raw()))),
            _ => lines += &format!("{key}: {}\n", value.raw()),
        }
    }
    lines
}

/// The lines that were removed or added.
pub fn changes(old: &str, new: &str) -> String {
    let diff = TextDiff::from_lines(old, new);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    changed.map(|change| format!("{} {}", change.tag(), change.value())).collect()
}

/// How the built request differs from the recorded one, in its betas and its body.
pub fn difference(
    recorded: Option<&Exchange>,
    built: &Request,
    numbering: &mut Numbering,
) -> String {
    let Some(recorded) = recorded.map(|exchange| &exchange.request) else {
        return "the tape has no such exchange".into();
    };
    let mut text = String::new();
    if let Some(headers) = &recorded.headers {
        text += &changes(&betas(headers.iter()), &betas(built.headers()));
    }
    if let Some(body) = &recorded.body {
        let redacted =
            Redactor::default().request(&Document::parse(built.body()).unwrap(), &Keys::default());
        let new = numbered(redacted.as_deref().unwrap_or(built.body()).as_bytes(), numbering);
        let old = numbered(&body.bytes(), numbering);
        let (old, new) = (Document::parse(&old).unwrap(), Document::parse(&new).unwrap());
        text += &diff::unified_json(old.root(), new.root());
    }
    text
}

fn numbered(body: &[u8], numbering: &mut Numbering) -> String {
    numbering.json(Document::from_bytes(body).expect("a request is JSON").root())
}

fn betas<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let betas = headers.filter(|(name, _)| *name == "anthropic-beta");
    betas.map(|(_, names)| format!("anthropic-beta: {names}\n")).collect()
}

fn message(message: Json<'_>) -> String {
    let (role, content) = (message.text("role").unwrap(), message.get("content").unwrap());
    if content.kind() == Kind::String {
        return format!("{role}: {}\n", content.raw());
    }
    let blocks = String::from_iter(content.items().flat_map(|block| ["  ", block.raw(), "\n"]));
    format!("{role}:\n{blocks}")
}
