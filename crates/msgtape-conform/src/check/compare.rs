//! Finds what a client, server or gateway has lost or changed. What it may add or respell passes.

use msgtape_protocol::align::{Change, changes};
use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::{Document, Json, Kind, compact};

use crate::Mismatch;

/// What a mismatch calls the JSON, and where that stands in the protocol.
pub(super) struct Compared(&'static str, Position);

pub(super) const REQUEST: Compared = Compared("request", Position::Request);
pub(super) const MESSAGE: Compared = Compared("message", Position::Message);
pub(super) const BLOCK: Compared = Compared("block", Position::Block);
pub(super) const ECHO: Compared = Compared("assistant content sent back", Position::Content);
pub(super) const CHAT_REQUEST: Compared = Compared("upstream request", Position::Setting);

/// Cache breakpoints and metadata count, since a gateway must pass them on.
const POLICY: Policy = Policy { delivery: false, ..Policy::SAME };

/// What may stand between text blocks that were joined.
const SEPARATORS: [&str; 4] = ["", "\n", "\n\n", " "];

impl Compared {
    /// Finds the first part of `expected` at `pointer` that `observed` lacks. Both are JSON texts.
    pub fn covers(&self, pointer: &str, expected: &[u8], observed: &[u8]) -> Result<(), Mismatch> {
        let expected = Document::from_bytes(expected).expect("the suite writes valid JSON");
        let observed = Document::from_bytes(observed)
            .map_err(|error| Mismatch::new(self.0, "JSON", error.to_string()))?;
        let roots = [expected.root(), observed.root()];
        let position = pointer.split('/').skip(1).fold(self.1, Position::of_field);
        let [old, new] = roots.map(|root| {
            let value = root.pointer(pointer).filter(|value| !value.is_null());
            value.map(|value| Value::of(value, position, POLICY))
        });
        let losses = |old: Option<Value>, new: Option<Value>| {
            let mut all = changes(pointer, old.as_ref(), new.as_ref());
            all.retain(|change| !is_harmless(change, roots[0]));
            all
        };
        let lost = losses(old.clone(), new.clone());
        let Some(first) = lost.first() else { return Ok(()) };
        let is_joined = |separator: &&str| {
            let (old, new) = (old.clone(), new.clone());
            losses(old.map(|old| joined(old, separator)), new.map(|new| joined(new, ""))).is_empty()
        };
        if lost.iter().any(|change| list_of(change).is_some()) && SEPARATORS.iter().any(is_joined) {
            return Ok(());
        }
        let lists = list_of(first)
            .and_then(|list| Some((list, roots[0].pointer(list)?, roots[1].pointer(list)?)));
        let shown =
            |value: &Option<Value>| value.as_ref().map_or("nothing".into(), Value::to_string);
        let (place, old, new) = match lists {
            Some((list, old, new)) => (list, outline(old), outline(new)),
            None => (&*first.pointer, shown(&first.old), shown(&first.new)),
        };
        Err(Mismatch::new(format!("{}{}", self.0, place.replace('/', ".")), old, new))
    }
}

fn is_harmless(change: &Change, expected: Json<'_>) -> bool {
    let Change { pointer, old, new, .. } = change;
    let is_alone = |json: &str| matches!((old, new), (Some(one), None) | (None, Some(one)) if one.to_string() == json);
    let is_under = |key| pointer.split('/').rev().skip(1).any(|parent| parent == key);
    if is_under("input") || is_under("input_schema") {
        return is_under("input_schema") && pointer.ends_with("/required") && is_alone("[]");
    }
    // A null that is spelled out demands that there be no value.
    let is_added =
        old.is_none() && list_of(change).is_none() && expected.pointer(pointer).is_none();
    is_added || (pointer.ends_with("_tokens") && is_alone("0"))
}

/// The pointer of the list that has gained or lost an item, if that is the change.
fn list_of(change: &Change) -> Option<&str> {
    let (list, index) = change.pointer.rsplit_once('/')?;
    ((change.old.is_none() || change.new.is_none()) && index.parse::<usize>().is_ok())
        .then_some(list)
}

/// With each run of text blocks as one, unless a citation or a breakpoint ties a block to its text.
fn joined(value: Value, separator: &str) -> Value {
    let plain_text = |block: &Value| {
        let is_tied = block.get("citations").or(block.get("cache_control")).is_some();
        block
            .text("text")
            .filter(|_| block.text("type") == Some("text") && !is_tied)
            .map(String::from)
    };
    match value {
        Value::Object(fields) => Value::Object(
            fields.into_iter().map(|(key, field)| (key, joined(field, separator))).collect(),
        ),
        Value::List(mut items) => {
            items.iter_mut().for_each(|item| item.value = joined(item.value.clone(), separator));
            items.dedup_by(|next, kept| {
                let texts = plain_text(&kept.value).zip(plain_text(&next.value));
                let (Some((start, more)), Value::Object(fields)) = (texts, &mut kept.value) else {
                    return false;
                };
                let text = fields.iter_mut().find(|(key, _)| key == "text").expect("it has text");
                text.1 = Value::Text(start + separator + &more);
                true
            });
            Value::List(items)
        }
        other => other,
    }
}

/// A list of blocks, messages or tools is shown by their types, roles or names.
fn outline(value: Json<'_>) -> String {
    let names =
        value.items().map(|item| ["type", "role", "name"].iter().find_map(|key| item.text(key)));
    match names.collect::<Option<Vec<_>>>() {
        Some(names) if value.kind() == Kind::Array => format!("[{}]", names.join(", ")),
        _ => compact(value),
    }
}
