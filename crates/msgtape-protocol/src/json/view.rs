//! A read-only view of one value in a document.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::scan::Node;
use super::string::{Unescaped, unescape, unescape_into};

/// One JSON value and its place in the text. Accessors give `None` or nothing on another kind.
#[derive(Clone, Copy)]
pub struct Json<'doc> {
    text: &'doc str,
    /// This value, then its descendants.
    nodes: &'doc [Node],
}

/// The kind of a JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean,
    /// Any number.
    Number,
    /// A string.
    String,
    /// An array.
    Array,
    /// An object.
    Object,
}

impl<'doc> Json<'doc> {
    pub(super) fn new(text: &'doc str, nodes: &'doc [Node]) -> Self {
        Self { text, nodes }
    }

    /// The value's bytes within the document's text, quotes and brackets included.
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.nodes[0].start as usize..self.nodes[0].end as usize
    }

    /// The value as written.
    #[inline]
    pub fn raw(self) -> &'doc str {
        &self.text[self.span()]
    }

    /// Which kind of value this is.
    #[inline]
    pub fn kind(self) -> Kind {
        match self.text.as_bytes()[self.nodes[0].start as usize] {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Boolean,
            _ => Kind::Number,
        }
    }

    /// Whether this is `null`.
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    /// The decoded string. Half a surrogate pair becomes U+FFFD.
    #[inline(always)]
    pub fn as_str(self) -> Option<Cow<'doc, str>> {
        let body = self.string_body()?;
        Some(if self.is_plain() { Cow::Borrowed(body) } else { Cow::Owned(unescape(body)) })
    }

    /// Whether this is a string equal to `expected`.
    #[inline]
    pub fn is_str(self, expected: &str) -> bool {
        let span = self.span();
        if self.is_plain() {
            let token = || &self.text.as_bytes()[span.start..span.end - 1];
            return span.len() == expected.len() + 2
                && token().strip_prefix(b"\"") == Some(expected.as_bytes());
        }
        self.is_escaped_str(expected)
    }

    #[cold]
    fn is_escaped_str(self, expected: &str) -> bool {
        self.as_str().is_some_and(|text| text == expected)
    }

    /// Whether this is a string with an escape for half a surrogate pair.
    pub fn has_unpaired_surrogate(self) -> bool {
        !self.is_plain()
            && self.string_body().is_some_and(|body| {
                (body.contains("\\ud") || body.contains("\\uD"))
                    && unescape_into(body, &mut String::new()) == Unescaped::UnpairedSurrogate
            })
    }

    /// A non-negative integer, written without fraction or exponent.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    /// Any number.
    pub fn as_f64(self) -> Option<f64> {
        self.raw().parse().ok()
    }

    /// A boolean.
    pub fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// An array's items.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Json<'doc>> + Clone {
        self.children(Kind::Array)
    }

    /// An object's keys and values, in order. A key is a string value with its own span.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (Json<'doc>, Json<'doc>)> + Clone {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// An object's decoded keys and their values, in order.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (Cow<'doc, str>, Json<'doc>)> + Clone {
        self.entries().map(
            #[inline(always)]
            |(key, value)| (key.as_str().unwrap_or_default(), value),
        )
    }

    /// The value under `key`. Of repeated keys the last counts, as in the official SDKs.
    #[inline(always)]
    pub fn get(self, key: &str) -> Option<Json<'doc>> {
        let mut found = None;
        let mut rest = if self.kind() == Kind::Object { &self.nodes[1..] } else { &[] };
        while let [name, value, ..] = rest {
            let (start, end) = (name.start as usize + 1, name.end as usize - 1);
            let matches = if name.is_plain {
                end - start == key.len() && self.text.as_bytes()[start..end] == *key.as_bytes()
            } else {
                Json::new(self.text, rest).is_escaped_str(key)
            };
            if matches {
                found = Some(&rest[1..]);
            }
            rest = &rest[2 + value.descendants as usize..];
        }
        found.map(|nodes| subtree(self.text, nodes))
    }

    /// The value under `key`, unless it is null.
    pub fn non_null(self, key: &str) -> Option<Json<'doc>> {
        self.get(key).filter(|value| !value.is_null())
    }

    /// The string under `key`.
    #[inline(always)]
    pub fn text(self, key: &str) -> Option<Cow<'doc, str>> {
        self.get(key)?.as_str()
    }

    /// The items of the array under `key`.
    pub fn list(self, key: &str) -> impl Iterator<Item = Json<'doc>> + Clone + use<'doc> {
        self.get(key).map(Json::items).into_iter().flatten()
    }

    /// Whether this is an object whose `type` is `expected`.
    pub fn is_type(self, expected: &str) -> bool {
        self.get("type").is_some_and(|name| name.is_str(expected))
    }

    /// The value at an RFC 6901 pointer, such as `/messages/0/role`.
    pub fn pointer(self, pointer: &str) -> Option<Json<'doc>> {
        pointer.split('/').skip(1).try_fold(self, |value, step| match value.kind() {
            Kind::Array => value.items().nth(step.parse().ok()?),
            _ if step.contains('~') => value.get(&step.replace("~1", "/").replace("~0", "~")),
            _ => value.get(step),
        })
    }

    /// This value, then every key and value inside it, in source order.
    pub fn walk(self) -> impl Iterator<Item = Json<'doc>> {
        (0..self.nodes.len()).map(move |at| subtree(self.text, &self.nodes[at..]))
    }

    /// Whether both are the same JSON, whatever their layout, escapes, key order or number spelling.
    pub fn same_value(self, other: Json<'_>) -> bool {
        if self.raw() == other.raw() {
            return true;
        }
        match (self.kind(), other.kind()) {
            (Kind::String, Kind::String) => self.as_str() == other.as_str(),
            (Kind::Number, Kind::Number) => {
                // Two different long integers can round to one float.
                let fractional = |number: &str| number.contains(['.', 'e', 'E']);
                (fractional(self.raw()) || fractional(other.raw()))
                    && self.as_f64() == other.as_f64()
            }
            (Kind::Array, Kind::Array) => {
                self.items().count() == other.items().count()
                    && self.items().zip(other.items()).all(|(ours, theirs)| ours.same_value(theirs))
            }
            (Kind::Object, Kind::Object) => {
                let (ours, theirs) = (self.sorted_fields(), other.sorted_fields());
                ours.len() == theirs.len()
                    && ours.iter().zip(&theirs).all(|(a, b)| a.0 == b.0 && a.1.same_value(b.1))
            }
            _ => false,
        }
    }

    /// An object's fields, sorted by key.
    pub fn sorted_fields(self) -> Vec<(Cow<'doc, str>, Json<'doc>)> {
        let mut fields: Vec<_> = self.fields().collect();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields
    }

    /// Whether a string has no escapes, or a container no whitespace between its tokens.
    #[inline]
    pub(super) fn is_plain(self) -> bool {
        self.nodes[0].is_plain
    }

    #[inline]
    fn string_body(self) -> Option<&'doc str> {
        let Range { start, end } = self.span();
        (self.kind() == Kind::String).then(|| &self.text[start + 1..end - 1])
    }

    #[inline]
    fn children(self, kind: Kind) -> impl Iterator<Item = Json<'doc>> + Clone {
        let mut rest = if self.kind() == kind { &self.nodes[1..] } else { &[] };
        std::iter::from_fn(move || {
            let child = (!rest.is_empty()).then(|| subtree(self.text, rest))?;
            rest = &rest[child.nodes.len()..];
            Some(child)
        })
    }
}

#[inline]
fn subtree<'doc>(text: &'doc str, nodes: &'doc [Node]) -> Json<'doc> {
    Json { text, nodes: &nodes[..=nodes[0].descendants as usize] }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.raw())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Kind::Null => "null",
            Kind::Boolean => "a boolean",
            Kind::Number => "a number",
            Kind::String => "a string",
            Kind::Array => "an array",
            Kind::Object => "an object",
        })
    }
}
