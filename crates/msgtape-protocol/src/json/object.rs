//! An owned JSON object whose unknown fields survive unchanged.

use std::fmt;
use std::ops::Range;

use compact_str::{CompactString, ToCompactString};
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Document, Json, Kind, compact, quote, quote_into};

/// An editable object that keeps its key order. `Display` gives compact JSON.
#[derive(Clone, Default)]
pub struct Object {
    /// Every key, end to end, which saves an allocation for each.
    keys: String,
    entries: Vec<(Range<usize>, Field)>,
}

/// One value of an [`Object`]. Most are short, and are held inline.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Field {
    /// A string, decoded, so that deltas can be appended to it.
    Text(CompactString),
    /// Any other value, as compact JSON with its tokens unchanged.
    Raw(CompactString),
}

impl Object {
    /// The field under `key`. Of repeated keys the last counts.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Field> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    /// The string under `key`.
    #[inline]
    pub fn text(&self, key: &str) -> Option<&str> {
        match self.get(key)? {
            Field::Text(text) => Some(text),
            Field::Raw(_) => None,
        }
    }

    /// The JSON text under `key`, if it is not a string.
    pub fn raw(&self, key: &str) -> Option<&str> {
        match self.get(key)? {
            Field::Raw(raw) => Some(raw),
            Field::Text(_) => None,
        }
    }

    /// The value under `key`, parsed, if it is not a string.
    pub fn document(&self, key: &str) -> Option<Document<'_>> {
        Document::parse(self.raw(key)?).ok()
    }

    /// Replaces the field in place, or adds it at the end.
    pub fn set(&mut self, key: &str, value: impl Into<Field>) {
        match self.position(key) {
            Some(at) => self.entries[at].1 = value.into(),
            None => self.push(key, value.into()),
        }
    }

    /// Adds to the string under `key`, or starts one.
    pub fn append(&mut self, key: &str, more: &str) {
        match self.position(key).map(|at| &mut self.entries[at].1) {
            Some(Field::Text(text)) => text.push_str(more),
            _ => self.set(key, more),
        }
    }

    /// This object with the field set.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Field>) -> Self {
        self.set(key, value);
        self
    }

    /// Takes the field out.
    pub fn remove(&mut self, key: &str) -> Option<Field> {
        self.position(key).map(|at| self.entries.remove(at).1)
    }

    /// The keys and fields, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.entries.iter().map(|(key, field)| (&self.keys[key.clone()], field))
    }

    /// Appends the object as compact JSON.
    pub fn write(&self, out: &mut String) {
        self.write_with(out, |_, field, out| field.write(out));
    }

    /// Appends the object, leaving each value to `write_field`.
    pub(crate) fn write_with(
        &self,
        out: &mut String,
        mut write_field: impl FnMut(&str, &Field, &mut String),
    ) {
        out.push('{');
        for (at, (key, field)) in self.iter().enumerate() {
            if at > 0 {
                out.push(',');
            }
            quote_into(key, out);
            out.push(':');
            write_field(key, field, out);
        }
        out.push('}');
    }

    /// A copy of `object`, whose values come from `field`.
    pub(crate) fn copy_with(object: Json<'_>, field: impl Fn(&str, Json<'_>) -> Field) -> Self {
        let count = object.entries().count() + 1;
        let mut copy =
            Self { keys: String::with_capacity(count * 16), entries: Vec::with_capacity(count) };
        object.fields().for_each(|(key, value)| copy.push(&key, field(&key, value)));
        copy
    }

    #[inline]
    fn push(&mut self, key: &str, field: Field) {
        self.keys.push_str(key);
        self.entries.push((self.keys.len() - key.len()..self.keys.len(), field));
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        let is_key = |name: &Range<usize>| {
            name.len() == key.len() && self.keys.as_bytes()[name.clone()] == *key.as_bytes()
        };
        self.entries.iter().rposition(|(name, _)| is_key(name))
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Object {}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Field {
    /// `null`.
    pub fn null() -> Self {
        Field::Raw("null".into())
    }

    /// An array of values that display as JSON.
    pub fn array<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> Self {
        let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
        Field::Raw(format!("[{}]", items.join(",")).into())
    }

    /// Appends the value as compact JSON.
    pub fn write(&self, out: &mut String) {
        match self {
            Field::Text(text) => quote_into(text, out),
            Field::Raw(raw) => out.push_str(raw),
        }
    }
}

/// A value that is no object gives an empty one.
impl From<Json<'_>> for Object {
    fn from(value: Json<'_>) -> Self {
        Self::copy_with(value, |_, value| value.into())
    }
}

impl<'key> FromIterator<(&'key str, Field)> for Object {
    fn from_iter<I: IntoIterator<Item = (&'key str, Field)>>(entries: I) -> Self {
        let mut object = Self::default();
        entries.into_iter().for_each(|(key, field)| object.push(key, field));
        object
    }
}

impl From<Json<'_>> for Field {
    #[inline]
    fn from(value: Json<'_>) -> Self {
        match value.kind() {
            Kind::String => Field::Text(value.as_str().unwrap_or_default().into()),
            _ if value.is_plain() => Field::Raw(value.raw().into()),
            _ => Field::Raw(compact(value).into()),
        }
    }
}

impl From<&str> for Field {
    fn from(text: &str) -> Self {
        Field::Text(text.into())
    }
}

impl From<String> for Field {
    fn from(text: String) -> Self {
        Field::Text(text.into())
    }
}

impl From<u64> for Field {
    fn from(number: u64) -> Self {
        Field::Raw(number.to_compact_string())
    }
}

impl From<bool> for Field {
    fn from(flag: bool) -> Self {
        Field::Raw(flag.to_compact_string())
    }
}

impl From<Object> for Field {
    fn from(object: Object) -> Self {
        let mut raw = String::with_capacity(object.keys.len() * 4);
        object.write(&mut raw);
        Field::Raw(raw.into())
    }
}

impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = String::new();
        self.write(&mut json);
        formatter.write_str(&json)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Field::Text(text) => formatter.write_str(&quote(text)),
            Field::Raw(raw) => formatter.write_str(raw),
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.entries.len()))?;
        self.iter().try_for_each(|(key, field)| map.serialize_entry(key, field))?;
        map.end()
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Field::Text(text) => serializer.serialize_str(text),
            Field::Raw(raw) => {
                serde_json::from_str::<&RawValue>(raw).map_err(Error::custom)?.serialize(serializer)
            }
        }
    }
}
