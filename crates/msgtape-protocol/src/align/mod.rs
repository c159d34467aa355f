//! Lines up two [canonical](crate::canonical) values, and gives each place at which they differ.
//!
//! ```
//! use msgtape_protocol::align;
//! use msgtape_protocol::canonical::{Policy, Position, Value};
//! use msgtape_protocol::json::Document;
//!
//! let read = |json| Value::of(Document::parse(json).unwrap().root(), Position::Request, Policy::SAME);
//! let (old, new) = (read(r#"{"system": "Be brief."}"#), read(r#"{"system": "Be kind."}"#));
//! let changes = align::changes("", Some(&old), Some(&new));
//! assert_eq!(
//!     changes[0].hunks()[0].to_string(),
//!     "the system prompt changed, at /system/0/text\n- Be brief.\n+ Be kind."
//! );
//! ```

mod hunk;
mod sequence;

pub use hunk::Hunk;
pub use sequence::{
    Pair, Replacement, changed_lines, changed_words, common_prefix, line_up, replaced,
};

use crate::canonical::{Item, Value};
use crate::outline::Id;

/// One place at which two values differ. Both sides are there unless something was added or removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// The place, as a JSON pointer into the new value as it was written, or into the old one for
    /// an item that was removed. A string that stands for one text block counts as that block.
    pub pointer: String,
    /// What was there.
    pub old: Option<Value>,
    /// What is there now.
    pub new: Option<Value>,
    /// The `type` of each object around it that has one, outermost first, such as `tool_result`.
    pub within: Vec<String>,
}

/// Every change from `old` to `new`, which stand at `pointer`.
pub fn changes(pointer: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<Change> {
    let mut walk = Walk::default();
    walk.values(pointer, old, new);
    walk.changes
}

/// `pointer` and one more key.
pub fn step(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Pairs the items of two arrays, so that one that was inserted does not shift all that follow it.
pub fn pair_items(old: &[Item], new: &[Item]) -> Vec<Pair> {
    let is_in_step = old.len() == new.len()
        && old.iter().zip(new).all(|(old, new)| name(&old.value) == name(&new.value));
    if is_in_step {
        return (0..old.len()).map(|at| (Some(at), Some(at))).collect();
    }
    line_up(old, new, &[&|it| it.value.id(), &|it| opening(&it.value), &|it| name(&it.value)])
}

#[derive(Default)]
struct Walk<'a> {
    within: Vec<&'a str>,
    changes: Vec<Change>,
}

impl<'a> Walk<'a> {
    fn values(&mut self, pointer: &str, old: Option<&'a Value>, new: Option<&'a Value>) {
        match (old, new) {
            _ if old == new => {}
            (Some(Value::List(old)), Some(Value::List(new))) => self.lists(pointer, old, new),
            (Some(Value::Object(ours)), Some(new @ Value::Object(theirs))) => {
                let mut keys = Vec::from_iter(ours.iter().chain(theirs).map(|(key, _)| key));
                keys.sort_unstable();
                keys.dedup();
                let depth = self.within.len();
                self.within.extend(new.text("type"));
                for key in keys {
                    let (old, new) = (field(ours, key), field(theirs, key));
                    if old != new {
                        self.values(&step(pointer, key), old, new);
                    }
                }
                self.within.truncate(depth);
            }
            _ => self.changes.push(Change {
                pointer: pointer.into(),
                old: old.cloned(),
                new: new.cloned(),
                within: self.within.iter().map(|&name| name.into()).collect(),
            }),
        }
    }

    fn lists(&mut self, pointer: &str, old: &'a [Item], new: &'a [Item]) {
        for pair in pair_items(old, new) {
            let (old, new) = (pair.0.map(|at| &old[at]), pair.1.map(|at| &new[at]));
            if old != new {
                let pointer = format!("{pointer}/{}", new.or(old).map_or(0, |item| item.index));
                self.values(&pointer, old.map(|it| &it.value), new.map(|it| &it.value));
            }
        }
    }
}

/// Of repeated keys the last counts.
fn field<'a>(sorted: &'a [(String, Value)], key: &str) -> Option<&'a Value> {
    let after = sorted.partition_point(|(name, _)| name.as_str() <= key);
    sorted[..after].last().filter(|(name, _)| name == key).map(|(_, value)| value)
}

/// What an item is. Two that differ in this are never taken for versions of each other.
fn name(item: &Value) -> Id {
    let names = ["type", "role", "name"].map(|key| item.text(key).unwrap_or_default());
    Id::of(names.join("\n"))
}

/// How an item starts, which most edits leave alone.
fn opening(item: &Value) -> Id {
    let text = ["text", "id", "tool_use_id"].into_iter().find_map(|key| item.text(key));
    let start = text.unwrap_or_default().as_bytes();
    name(item).then(Id::of(&start[..start.len().min(40)]))
}
