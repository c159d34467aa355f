//! Changes to JSON text that leave every other token as it was written.

use std::ops::Range;

use super::{Json, Kind};

/// The value with no whitespace between tokens.
pub fn compact(value: Json<'_>) -> String {
    let mut out = String::with_capacity(value.raw().len());
    lay_out(value, None, &mut out);
    out
}

/// The value indented by two spaces, with no final newline.
pub fn pretty(value: Json<'_>) -> String {
    let mut out = String::with_capacity(value.raw().len() * 3 / 2);
    lay_out(value, Some(0), &mut out);
    out
}

/// `text` with each span replaced. The spans must not overlap; their order does not matter.
pub fn splice(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for (span, replacement) in edits {
        out.extend([&text[copied..span.start], &replacement]);
        copied = span.end;
    }
    out + &text[copied..]
}

fn lay_out(value: Json<'_>, depth: Option<usize>, out: &mut String) {
    let (open, close) = match value.kind() {
        _ if depth.is_none() && value.is_plain() => return out.push_str(value.raw()),
        Kind::Array => ('[', ']'),
        Kind::Object => ('{', '}'),
        _ => return out.push_str(value.raw()),
    };
    let inner = depth.map(|depth| depth + 1);
    let items = value.items().map(|item| (None, item));
    let entries = value.entries().map(|(key, item)| (Some(key), item));
    let mut empty = true;
    out.push(open);
    for (key, item) in items.chain(entries) {
        if !std::mem::take(&mut empty) {
            out.push(',');
        }
        new_line(inner, out);
        if let Some(key) = key {
            out.extend([key.raw(), if depth.is_some() { ": " } else { ":" }]);
        }
        lay_out(item, inner, out);
    }
    if !empty {
        new_line(depth, out);
    }
    out.push(close);
}

fn new_line(depth: Option<usize>, out: &mut String) {
    if let Some(depth) = depth {
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", depth));
    }
}
