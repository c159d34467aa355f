//! Requests as lines: one for each parameter, tool and content block.

use msgtape_protocol::json::{Document, Json, Kind, compact};
use msgtape_protocol::{Endpoint, Request, align, text};
use msgtape_tape::diff::Numbering;

pub(super) fn lines(request: &Request, numbering: &mut Numbering) -> String {
    let mut lines = String::new();
    if request.endpoint() != Endpoint::Messages {
        lines += &format!("{} {}\n", request.method, request.path);
    }
    if let Some(betas) = request.betas().filter(|betas| !betas.is_empty()) {
        lines += &format!("anthropic-beta: {}\n", betas.join(","));
    }
    let bytes = request.body.as_ref().map(|body| body.bytes()).unwrap_or_default();
    let numbered = Document::from_bytes(&bytes).map(|body| numbering.json(body.root()));
    let body = numbered.as_deref().ok().and_then(|text| Document::parse(text).ok());
    match body.as_ref().map(Document::root).filter(|body| body.kind() == Kind::Object) {
        Some(body) => lines.extend(body.fields().map(|(key, value)| field(&key, value))),
        None if bytes.is_empty() => {}
        None => lines += &format!("{}, not a JSON object\n", text::count(bytes.len(), "byte")),
    }
    lines
}

/// The lines that were removed or added.
pub(super) fn changes(old: &str, new: &str) -> String {
    let marked = |mark, text: &str| String::from_iter(text.lines().flat_map(|it| [mark, it, "\n"]));
    let runs = align::changed_lines(old, new).into_iter();
    runs.map(|run| marked("- ", &old[run.old]) + &marked("+ ", &new[run.new])).collect()
}

fn field(key: &str, value: Json<'_>) -> String {
    match (key, value.kind()) {
        ("messages", Kind::Array) => value.items().map(message).collect(),
        ("tools", Kind::Array) => value.items().map(|tool| field("tool", tool)).collect(),
        _ => format!("{key}: {}\n", compact(value)),
    }
}

fn message(message: Json<'_>) -> String {
    let is_plain = message.entries().count() == 2;
    match (message.text("role").filter(|_| is_plain), message.get("content")) {
        (Some(role), Some(content)) if content.kind() == Kind::Array => {
            let blocks = content.items().map(|block| format!("  {}\n", compact(block)));
            format!("{role}:\n{}", String::from_iter(blocks))
        }
        (Some(role), Some(content)) => format!("{role}: {}\n", compact(content)),
        _ => field("message", message),
    }
}
