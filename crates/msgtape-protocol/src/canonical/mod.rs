//! The one definition of "the same request": a form in which requests that mean the same are equal.
//!
//! ```
//! use msgtape_protocol::canonical::{Policy, Position, Value};
//! use msgtape_protocol::json::Document;
//!
//! let read = |json, policy| {
//!     Value::of(Document::parse(json).unwrap().root(), Position::Request, policy)
//! };
//! let short = r#"{"system": "Be brief."}"#;
//! let long = r#"{"tool_choice": {"type": "auto"}, "system": [{"type": "text", "text": "Be brief."}]}"#;
//! assert_eq!(read(short, Policy::SAME), read(long, Policy::SAME));
//! assert_ne!(read(short, Policy::EXACT), read(long, Policy::EXACT));
//! ```

mod position;

use std::fmt;

pub use position::Position;

use crate::json::{Json, Kind, quote_into};
use crate::outline::{Id, Part};

/// What a canonical form overlooks, besides layout, key order, escapes and how numbers are spelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    /// A string in place of one text block, a null or a default that is spelled out, and the order
    /// of one message's tool results.
    pub spelling: bool,
    /// What does not reach the model: `metadata`, `cache_control`, `stream` and a billing header.
    pub delivery: bool,
    /// More fields of content blocks and tool definitions.
    pub fields: &'static [&'static str],
}

/// JSON in canonical form. `Display` gives it as compact JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    /// A number, a boolean or null.
    Token(String),
    /// A string, decoded.
    Text(String),
    /// An array.
    List(Vec<Item>),
    /// An object, sorted by key.
    Object(Vec<(String, Value)>),
}

/// One item of an array. Where it stood takes no part in comparisons.
#[derive(Debug, Clone, Eq)]
pub struct Item {
    /// Its index as it was written, before any item was left out or moved.
    pub index: usize,
    /// The item.
    pub value: Value,
}

impl Policy {
    /// Only equal JSON is equal.
    pub const EXACT: Self = Self { spelling: false, delivery: false, fields: &[] };

    /// Requests that ask the model the same thing are equal.
    pub const SAME: Self = Self { spelling: true, delivery: true, fields: &[] };
}

impl Value {
    /// The canonical form of a value that stands at `position`.
    pub fn of(json: Json<'_>, position: Position, policy: Policy) -> Self {
        match json.kind() {
            Kind::String if policy.spelling && position.takes_blocks() => {
                let text = json.as_str().filter(|text| !text.is_empty());
                let block = text.map(|text| Self::text_block(text.into()));
                Self::list(block.into_iter(), position, policy)
            }
            Kind::String => Self::Text(position.spell(json.as_str().unwrap_or_default(), policy)),
            Kind::Array => {
                let items = json.items().map(|item| Self::of(item, position.of_item(), policy));
                Self::list(items, position, policy)
            }
            Kind::Object => {
                let fields = json.sorted_fields().into_iter().filter_map(|(key, field)| {
                    let value = Self::of_field(&key, field, position, policy)?;
                    Some((key.into_owned(), value))
                });
                Self::Object(fields.collect())
            }
            Kind::Number => Self::Token(number(json)),
            Kind::Null | Kind::Boolean => Self::Token(json.raw().into()),
        }
    }

    /// The canonical form of the field `key` of an object that stands at `parent`, or `None` if it
    /// counts as absent.
    pub fn of_field(key: &str, json: Json<'_>, parent: Position, policy: Policy) -> Option<Self> {
        if parent.overlooks(key, policy) {
            return None;
        }
        let value = Self::of(json, parent.of_field(key), policy);
        (!policy.spelling || !parent.is_default(key, &value)).then_some(value)
    }

    /// The canonical form of one message of an outline.
    pub fn of_message(message: &Part, policy: Policy) -> Self {
        Self::of(message.document().root(), Position::Message, policy)
    }

    /// The canonical form of one top-level field of an outline, or `None` if it counts as absent.
    pub fn of_request_field(key: &str, field: &Part, policy: Policy) -> Option<Self> {
        Self::of_field(key, field.document().root(), Position::Request, policy)
    }

    /// Equal values have equal ids.
    pub fn id(&self) -> Id {
        match self {
            Self::Token(token) => Id::of(token),
            Self::Text(text) => Id::of(text).then(Id::default()),
            Self::List(items) => items.iter().fold(Id::of("["), |id, it| id.then(it.value.id())),
            Self::Object(fields) => {
                fields.iter().fold(Id::of("{"), |id, (key, it)| id.then(Id::of(key)).then(it.id()))
            }
        }
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The string under `key`.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    /// The string, if this is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The items, if this is an array.
    pub fn items(&self) -> &[Item] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The blocks of a message or of a tool result.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.get("content").map_or(&[][..], Self::items).iter().map(|item| &item.value)
    }

    /// Shows `visit` every string in it, with the key that it stands under.
    pub fn each_text<'a>(&'a self, key: &str, visit: &mut impl FnMut(&str, &'a str)) {
        match self {
            Self::Token(_) => {}
            Self::Text(text) => visit(key, text),
            Self::List(items) => items.iter().for_each(|item| item.value.each_text(key, visit)),
            Self::Object(fields) => fields.iter().for_each(|(key, it)| it.each_text(key, visit)),
        }
    }

    /// Replaces each string and key for which `change` gives another.
    pub fn change_text(&mut self, change: &mut impl FnMut(&str) -> Option<String>) {
        match self {
            Self::Token(_) => {}
            Self::Text(text) => change(text).into_iter().for_each(|new| *text = new),
            Self::List(items) => items.iter_mut().for_each(|item| item.value.change_text(change)),
            Self::Object(fields) => {
                for (key, value) in &mut *fields {
                    change(key).into_iter().for_each(|new| *key = new);
                    value.change_text(change);
                }
                fields.sort_by(|a, b| a.0.cmp(&b.0));
            }
        }
    }

    fn text_block(text: String) -> Self {
        Self::Object(vec![
            ("text".into(), Self::Text(text)),
            ("type".into(), Self::Text("text".into())),
        ])
    }

    fn list(values: impl Iterator<Item = Self>, position: Position, policy: Policy) -> Self {
        let mut items =
            Vec::from_iter(values.enumerate().map(|(index, value)| Item { index, value }));
        position.arrange(&mut items, policy);
        Self::List(items)
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Token(token) => out.push_str(token),
            Self::Text(text) => quote_into(text, out),
            Self::List(items) => {
                out.push('[');
                for (at, item) in items.iter().enumerate() {
                    out.push_str(if at > 0 { "," } else { "" });
                    item.value.write(out);
                }
                out.push(']');
            }
            Self::Object(fields) => {
                out.push('{');
                for (at, (key, value)) in fields.iter().enumerate() {
                    out.push_str(if at > 0 { "," } else { "" });
                    quote_into(key, out);
                    out.push(':');
                    value.write(out);
                }
                out.push('}');
            }
        }
    }
}

/// `1.0` is `1`. An integer stays as written, since a float would round a long one.
fn number(json: Json<'_>) -> String {
    let float = json.raw().contains(['.', 'e', 'E']).then(|| json.as_f64()).flatten();
    float.filter(|float| float.is_finite()).map_or_else(|| json.raw().into(), |it| it.to_string())
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = String::new();
        self.write(&mut json);
        formatter.write_str(&json)
    }
}
