//! Line diffs, and a layout of JSON in which equal values have equal lines.

use std::time::Duration;

use msgtape_protocol::json::{Json, Kind, quote, quote_into};
use similar::TextDiff;

/// After this long, a diff settles for being right rather than shortest.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// A unified diff of two texts, without file names. It is empty if they are equal.
pub fn unified(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}

/// A unified diff of two JSON values, blind to layout, key order, escapes and number spelling.
pub fn unified_json(old: Json<'_>, new: Json<'_>) -> String {
    unified(&lay_out(old), &lay_out(new))
}

/// Indented, with `type` first and the other keys sorted. A string goes on after each `\n` in it.
pub(super) fn lay_out(value: Json<'_>) -> String {
    let mut out = String::with_capacity(value.raw().len() * 2);
    write(value, 0, &mut out);
    out + "\n"
}

fn write(value: Json<'_>, depth: usize, out: &mut String) {
    match value.kind() {
        Kind::String if !value.has_unpaired_surrogate() => {
            string(&value.as_str().unwrap_or_default(), depth, out)
        }
        Kind::Number if value.raw().contains(['.', 'e', 'E']) => {
            let number = value.as_f64().filter(|number| number.is_finite());
            out.push_str(&number.map_or_else(|| value.raw().into(), |number| number.to_string()));
        }
        Kind::Array => container(['[', ']'], value.items().map(|item| (None, item)), depth, out),
        Kind::Object => {
            let mut fields = value.sorted_fields();
            fields.sort_by_key(|(key, _)| key != "type");
            container(
                ['{', '}'],
                fields.iter().map(|(key, item)| (Some(&**key), *item)),
                depth,
                out,
            );
        }
        _ => out.push_str(value.raw()),
    }
}

/// There are no commas, so that adding an item changes no other line.
fn container<'a>(
    [open, close]: [char; 2],
    items: impl Iterator<Item = (Option<&'a str>, Json<'a>)>,
    depth: usize,
    out: &mut String,
) {
    out.push(open);
    let empty = out.len();
    for (key, item) in items {
        new_line(depth + 1, out);
        if let Some(key) = key {
            quote_into(key, out);
            out.push_str(": ");
        }
        write(item, depth + 1, out);
    }
    if out.len() > empty {
        new_line(depth, out);
    }
    out.push(close);
}

fn string(text: &str, depth: usize, out: &mut String) {
    out.push('"');
    for (at, line) in text.split_inclusive('\n').enumerate() {
        if at > 0 {
            new_line(depth + 1, out);
        }
        let quoted = quote(line);
        out.push_str(&quoted[1..quoted.len() - 1]);
    }
    out.push('"');
}

fn new_line(depth: usize, out: &mut String) {
    out.push('\n');
    out.extend(std::iter::repeat_n("  ", depth));
}
