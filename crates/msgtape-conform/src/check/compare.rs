//! Compares JSON, blind to what a client, server or gateway may change without harm.

use msgtape_protocol::json::{Document, Json, Kind, compact};

use crate::Mismatch;

/// Fields that hold the user's own data, where an added key or null is a change.
const EXACT: [&str; 2] = ["input", "input_schema"];

/// Finds the first part of `expected` at `pointer` that `observed` lacks. Both are JSON texts.
///
/// Added fields, key order, null against absent, and a string against one text block are no
/// differences. `name` says in the mismatch what is being compared.
pub(super) fn covers(
    name: &str,
    pointer: &str,
    expected: &[u8],
    observed: &[u8],
) -> Result<(), Mismatch> {
    let expected = Document::from_bytes(expected).expect("the suite writes valid JSON");
    let observed = Document::from_bytes(observed)
        .map_err(|error| Mismatch::new(name, "JSON", error.to_string()))?;
    let Some(wanted) = expected.root().pointer(pointer) else { return Ok(()) };
    let path = format!("{name}{}", pointer.replace('/', "."));
    value(&path, wanted, observed.root().pointer(pointer))
}

fn value(path: &str, expected: Json<'_>, observed: Option<Json<'_>>) -> Result<(), Mismatch> {
    let key = path.rsplit('.').next().unwrap_or_default();
    let Some(observed) = observed.filter(|observed| !observed.is_null()) else {
        let is_nothing = expected.is_null() || (key.ends_with("_tokens") && expected.raw() == "0");
        return if is_nothing {
            Ok(())
        } else {
            Err(Mismatch::new(path, shown(expected), "nothing"))
        };
    };
    let is_same_text = || {
        matches!(key, "content" | "system")
            && sole_text(expected).zip(sole_text(observed)).is_some_and(|(a, b)| a.same_value(b))
    };
    match (expected.kind(), observed.kind()) {
        _ if expected.same_value(observed) => Ok(()),
        _ if EXACT.contains(&key) => Err(Mismatch::new(path, compact(expected), compact(observed))),
        (Kind::Object, Kind::Object) if same_type(expected, observed) => {
            expected.fields().try_for_each(|(key, field)| {
                value(&format!("{path}.{key}"), field, observed.get(&key))
            })
        }
        (Kind::Array, Kind::Array) if expected.items().count() == observed.items().count() => {
            let mut pairs = expected.items().zip(observed.items()).enumerate();
            pairs.try_for_each(|(nth, (ours, theirs))| {
                value(&format!("{path}.{nth}"), ours, Some(theirs))
            })
        }
        (Kind::String, Kind::Array) | (Kind::Array, Kind::String) if is_same_text() => Ok(()),
        _ => Err(Mismatch::new(path, shown(expected), shown(observed))),
    }
}

fn same_type(expected: Json<'_>, observed: Json<'_>) -> bool {
    expected.text("type").is_none_or(|name| observed.is_type(&name))
}

/// A string, or the text of a list that is one text block.
fn sole_text(content: Json<'_>) -> Option<Json<'_>> {
    match content.items().collect::<Vec<_>>()[..] {
        [block] if block.is_type("text") => block.get("text"),
        _ => Some(content).filter(|content| content.kind() == Kind::String),
    }
}

/// A list of blocks or messages is shown by their types or roles.
fn shown(value: Json<'_>) -> String {
    let names = value.items().map(|item| item.text("type").or_else(|| item.text("role")));
    match names.collect::<Option<Vec<_>>>() {
        Some(names) if value.kind() == Kind::Array => format!("[{}]", names.join(", ")),
        _ => compact(value),
    }
}
