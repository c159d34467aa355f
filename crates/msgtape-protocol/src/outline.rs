//! A request cut into parts that the requests of one conversation share.
//!
//! Each request of a conversation repeats the one before it. Whatever is worked out once for a
//! [`Part`] or a list of [`Messages`], and kept under its [`Id`], need not be worked out again. So
//! time and memory grow with the conversation's content, and not with its square.
//!
//! ```
//! use msgtape_protocol::outline::Outliner;
//!
//! let mut outliner = Outliner::default();
//! let first = outliner.outline(br#"{"model":"m","messages":[{"n":1}]}"#).unwrap();
//! let second = outliner.outline(br#"{"model":"m","messages":[{"n":1},{"n":2}]}"#).unwrap();
//!
//! let (known, new) = second.messages.split(|messages| messages.id() == first.messages.id());
//! assert_eq!(known, &first.messages);
//! assert_eq!(new[0].1.text(), r#"{"n":2}"#);
//! ```

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use crate::json::{Document, Kind, quote_into, value_length};

/// A JSON object that has a list of `messages`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    /// Every top-level field but `messages`, in order.
    pub fields: Vec<(String, Part)>,
    /// How many of those fields come before `messages`.
    pub messages_at: usize,
    /// The messages.
    pub messages: Messages,
}

/// The text of one valid JSON value: a message, or a top-level field. Clones share it.
#[derive(Clone, PartialEq, Eq)]
pub struct Part {
    id: Id,
    text: Arc<str>,
}

/// A list of messages that shares its start with the lists that it grew from.
#[derive(Clone, Default)]
pub struct Messages(Option<Arc<Link>>);

struct Link {
    id: Id,
    length: usize,
    before: Messages,
    last: Part,
}

/// A hash that is wide enough to stand for its text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(u128);

/// A map whose keys are made of [`Id`]s, which need no further hashing.
pub type IdMap<V, K = Id> = HashMap<K, V, BuildHasherDefault<IdHasher>>;

/// The hasher of an [`IdMap`].
#[derive(Debug, Default)]
pub struct IdHasher(u64);

/// Cuts requests into outlines. It recognises what it has seen before without parsing it, and
/// holds each distinct part once.
#[derive(Debug, Default)]
pub struct Outliner {
    parts: IdMap<Part>,
    lists: IdMap<Messages>,
    /// What each list grew into most recently.
    successors: IdMap<Messages>,
    /// The most recent value of each field.
    fields: HashMap<String, Part>,
}

impl Outline {
    /// The top-level field under `key`. Of repeated keys the last counts.
    pub fn field(&self, key: &str) -> Option<&Part> {
        self.fields.iter().rev().find(|(name, _)| name == key).map(|(_, part)| part)
    }

    /// Stands for the text of the whole request.
    pub fn id(&self) -> Id {
        let start = self.messages.id().then(Id::of(self.messages_at.to_le_bytes()));
        self.fields.iter().fold(start, |id, (key, part)| id.then(Id::of(key)).then(part.id()))
    }

    /// The whole request, with no whitespace between its parts.
    pub fn to_json(&self) -> String {
        self.with_messages(self.messages.to_vec())
    }

    /// The request as it would be with other messages.
    pub fn with_messages<'a>(&self, messages: impl IntoIterator<Item = &'a Part>) -> String {
        let (before, after) = self.fields.split_at(self.messages_at.min(self.fields.len()));
        let mut json = String::from("{");
        for (key, part) in before {
            quote_into(key, &mut json);
            json.extend([":", part.text(), ","]);
        }
        json.push_str("\"messages\":[");
        for (at, message) in messages.into_iter().enumerate() {
            json.extend([if at > 0 { "," } else { "" }, message.text()]);
        }
        json.push(']');
        for (key, part) in after {
            json.push(',');
            quote_into(key, &mut json);
            json.extend([":", part.text()]);
        }
        json + "}"
    }
}

impl Part {
    /// A part that is shared with no other. `json` must be one valid JSON value.
    pub fn new(json: &str) -> Self {
        Self { id: Id::of(json), text: json.into() }
    }

    /// Stands for its text.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The value as written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The value, parsed.
    ///
    /// # Panics
    /// If the part was made from text that is not JSON.
    pub fn document(&self) -> Document<'_> {
        Document::parse(&self.text).expect("a part is valid JSON")
    }
}

impl Messages {
    /// Stands for the text of all the messages, in order.
    pub fn id(&self) -> Id {
        self.0.as_ref().map_or(Id::default(), |link| link.id)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The messages before the last, and the last.
    pub fn split_last(&self) -> Option<(&Self, &Part)> {
        self.0.as_ref().map(|link| (&link.before, &link.last))
    }

    /// This list and one more message.
    #[must_use]
    pub fn then(&self, last: Part) -> Self {
        let (id, length) = (self.id().then(last.id), self.len() + 1);
        Self(Some(Arc::new(Link { id, length, before: self.clone(), last })))
    }

    /// The longest start of the list that `is_known`, which may be empty, and each message after
    /// it in order, with the list that it ends. It takes time only for the latter.
    pub fn split(&self, mut is_known: impl FnMut(&Self) -> bool) -> (&Self, Vec<(&Self, &Part)>) {
        let (mut start, mut rest) = (self, Vec::new());
        while let Some((before, last)) = start.split_last().filter(|_| !is_known(start)) {
            rest.push((start, last));
            start = before;
        }
        rest.reverse();
        (start, rest)
    }

    /// This list, then each shorter start of it, down to the empty one.
    pub fn starts(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |list| Some(list.split_last()?.0))
    }

    /// The messages, from the newest back.
    pub fn newest_first(&self) -> impl Iterator<Item = &Part> {
        self.starts().filter_map(|list| Some(list.split_last()?.1))
    }

    /// The messages, in order.
    pub fn to_vec(&self) -> Vec<&Part> {
        let mut messages = Vec::with_capacity(self.len());
        messages.extend(self.newest_first());
        messages.reverse();
        messages
    }
}

impl Id {
    /// The id of any text.
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128(text.as_ref()))
    }

    /// Half of it, for where a rare collision does no harm.
    pub fn short(self) -> u64 {
        self.0 as u64
    }

    /// The id of this and then `next`.
    #[must_use]
    pub fn then(self, next: Self) -> Self {
        Self::of([self.0.to_le_bytes(), next.0.to_le_bytes()].as_flattened())
    }
}

impl Outliner {
    /// The outline of a body, unless it is not a JSON object with one list of `messages`.
    pub fn outline(&mut self, body: &[u8]) -> Option<Outline> {
        let mut rest = after(body, b'{')?;
        let (mut fields, mut messages) = (Vec::new(), None);
        loop {
            let (key, value) = rest.split_at(value_length(rest, 1)?);
            let key = Document::from_bytes(key).ok()?;
            let key = key.root().as_str().filter(|_| key.root().kind() == Kind::String)?;
            rest = after(value, b':')?;
            if key != "messages" {
                fields.push((key.to_string(), self.field(&key, &mut rest)?));
            } else if messages.replace((fields.len(), self.messages(&mut rest)?)).is_some() {
                return None;
            }
            let Some(next) = after(rest, b',') else { break };
            rest = next;
        }
        let (messages_at, messages) = messages.filter(|_| after(rest, b'}') == Some(&[]))?;
        Some(Outline { fields, messages_at, messages })
    }

    /// The one part with this text, which must be one valid JSON value.
    pub fn part(&mut self, json: &str) -> Part {
        let id = Id::of(json);
        self.parts.entry(id).or_insert_with(|| Part { id, text: json.into() }).clone()
    }

    /// The one list that is `before` and then `last`.
    pub fn then(&mut self, before: &Messages, last: Part) -> Messages {
        let id = before.id().then(last.id);
        let list = self.lists.entry(id).or_insert_with(|| before.then(last));
        self.successors.insert(before.id(), list.clone());
        list.clone()
    }

    fn field(&mut self, key: &str, rest: &mut &[u8]) -> Option<Part> {
        if let Some(expected) = self.fields.get(key).filter(|part| skip(rest, part)) {
            return Some(expected.clone());
        }
        let part = self.read_part(rest, 1)?;
        self.fields.insert(key.into(), part.clone());
        Some(part)
    }

    fn messages(&mut self, rest: &mut &[u8]) -> Option<Messages> {
        let mut list = Messages::default();
        *rest = after(rest, b'[')?;
        while !rest.starts_with(b"]") || !list.is_empty() {
            let is_next = |next: &&Messages| next.0.as_ref().is_some_and(|it| skip(rest, &it.last));
            list = match self.successors.get(&list.id()).filter(is_next) {
                Some(expected) => expected.clone(),
                None => self.read_part(rest, 2).map(|message| self.then(&list, message))?,
            };
            let Some(next) = after(rest, b',') else { break };
            *rest = next;
        }
        *rest = after(rest, b']')?;
        Some(list)
    }

    fn read_part(&mut self, rest: &mut &[u8], depth: usize) -> Option<Part> {
        let value = rest.split_off(..value_length(rest, depth)?)?;
        Some(self.part(simdutf8::basic::from_utf8(value).ok()?))
    }
}

/// What follows `token`, with the whitespace on both sides of it skipped.
fn after(text: &[u8], token: u8) -> Option<&[u8]> {
    fn trim(text: &[u8]) -> &[u8] {
        &text[text.iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count()..]
    }
    trim(text).strip_prefix(&[token]).map(trim)
}

/// Moves past `part`, if it is the next value and not just the start of a longer number.
fn skip(rest: &mut &[u8], part: &Part) -> bool {
    let is_end = |next: &&[u8]| !matches!(next.first(), Some(b'0'..=b'9' | b'.' | b'e' | b'E'));
    rest.strip_prefix(part.text.as_bytes()).filter(is_end).map(|next| *rest = next).is_some()
}

impl FromIterator<Part> for Messages {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |list, part| list.then(part))
    }
}

impl PartialEq for Messages {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Messages {}

/// Dropped link by link, a long list would overflow the stack.
impl Drop for Messages {
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take().and_then(Arc::into_inner) {
            self.0 = link.before.0.take();
        }
    }
}

impl fmt::Debug for Messages {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.to_vec()).finish()
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.short());
    }
}

impl Hasher for IdHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.write_u64(xxhash_rust::xxh3::xxh3_64(bytes));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = self.0.rotate_left(21) ^ hash;
    }
}
