//! Writes each request of a tape against those with lower numbers.

use std::collections::HashMap;
use std::fmt::Write;

use bytes::Bytes;
use msgtape_protocol::json::{Document, Json, Kind, pretty};
use msgtape_protocol::outline::{Id, IdMap, Outline};

use super::{LONG, RequestPool, are_addressable, block, compare, raw_key};
use crate::RequestBody;
use crate::tape::layout::Part;

/// A request up to this size, with no long text and nothing to build on, is stored as plain JSON.
const SMALL: usize = 2048;
/// A list or an object up to this size goes on one line.
const ONE_LINE: usize = 200;

#[derive(Debug, Default)]
pub struct Encoder {
    pub pool: RequestPool,
    requests: HashMap<usize, Outline>,
    /// The request to build on, for each list of messages and for each of [`traits`].
    bases: IdMap<usize>,
    /// Where each long value was first written.
    stored: IdMap<(usize, String)>,
}

/// A request's file.
pub struct Encoded {
    pub part: Part,
    pub bytes: Bytes,
    pub base: Option<usize>,
}

impl Encoder {
    /// Later calls may refer to this request, so its file must be written first.
    pub fn encode(&mut self, number: usize, body: &RequestBody) -> Encoded {
        let plain = |bytes: Bytes| {
            let indented = Document::from_bytes(&bytes).ok().map(|it| pretty(it.root()) + "\n");
            Encoded { part: Part::Request, bytes: indented.map_or(bytes, Bytes::from), base: None }
        };
        let Some(outline) = self.pool.outline(body) else { return plain(body.bytes()) };
        let is_addressable = are_addressable(outline.fields.iter().map(|(key, _)| &**key));
        let base = self.choose_base(number, &outline).filter(|_| is_addressable);
        let mut file =
            File { number, stored: &mut self.stored, text: String::new(), is_json: true };
        if let Some(base) = base {
            file.edits(base, &self.requests[&base], &outline);
        } else {
            let json = outline.to_json();
            // Edits made by hand can nest a request too deeply to be parsed as a whole.
            let Ok(document) = Document::parse(&json) else { return plain(json.into()) };
            file.value(document.root(), Some(""), 0);
            file.text.push('\n');
        }
        let encoded = match file {
            File { is_json: true, text, .. } if text.len() <= SMALL => plain(text.into()),
            File { text, .. } => Encoded { part: Part::RequestText, bytes: text.into(), base },
        };
        if is_addressable {
            self.remember(number, outline);
        }
        encoded
    }

    /// The request that shares the most messages with this one, or else one that is like it.
    fn choose_base(&self, number: usize, outline: &Outline) -> Option<usize> {
        let earlier = |id| self.bases.get(&id).copied().filter(|&base| base < number);
        let (shared, _) = outline.messages.split(|list| earlier(list.id()).is_some());
        [shared.id()].into_iter().chain(traits(outline)).find_map(earlier)
    }

    fn remember(&mut self, number: usize, outline: Outline) {
        let (shared, new) = outline.messages.split(|list| self.bases.contains_key(&list.id()));
        let lists = new.iter().map(|(list, _)| *list).chain([shared]).filter(|it| !it.is_empty());
        self.bases
            .extend(lists.map(|list| list.id()).chain(traits(&outline)).map(|id| (id, number)));
        self.requests.insert(number, outline);
    }
}

/// What makes requests alike when they share no message, from the most telling down.
fn traits(outline: &Outline) -> impl Iterator<Item = Id> {
    let id = |key| outline.field(key).map(|part| Id::of(key).then(part.id()));
    [id("system"), id("tools"), id("system").and(id("model"))].into_iter().flatten()
}

struct File<'a> {
    number: usize,
    stored: &'a mut IdMap<(usize, String)>,
    text: String,
    /// Whether the text is still plain JSON.
    is_json: bool,
}

impl File<'_> {
    fn edits(&mut self, base: usize, old: &Outline, new: &Outline) {
        self.is_json = false;
        self.text = format!("from {base:03}\n");
        let is_stored = |json: &str| json.len() >= LONG && self.place_of(Id::of(json)).is_some();
        for step in compare::steps(old, new, &is_stored) {
            self.text.push_str(&step.words);
            if let Some(value) = &step.value {
                self.text.push(' ');
                self.json(value, step.pointer.as_deref());
            } else {
                self.text.push('\n');
            }
        }
    }

    fn json(&mut self, json: &str, pointer: Option<&str>) {
        let document = Document::parse(json).expect("a part is valid JSON");
        self.value(document.root(), pointer, 0);
        self.text.push('\n');
    }

    fn place_of(&self, id: Id) -> Option<&(usize, String)> {
        self.stored.get(&id).filter(|(number, _)| *number < self.number)
    }

    fn value(&mut self, value: Json<'_>, pointer: Option<&str>, depth: usize) {
        let raw = value.raw();
        if raw.len() < LONG {
            return self.text.push_str(raw);
        } else if !matches!(pointer, Some("" | "/messages")) {
            let id = Id::of(raw);
            if let Some((number, pointer)) = self.place_of(id).cloned() {
                self.is_json = false;
                return write!(self.text, "@{number:03}{pointer}")
                    .expect("a string takes any text");
            } else if let Some(pointer) = pointer {
                self.stored.entry(id).or_insert_with(|| (self.number, pointer.into()));
            }
        }
        let is_long_string =
            |inner: Json<'_>| inner.kind() == Kind::String && inner.raw().len() >= LONG;
        if let Some(text) = block::text_of(value) {
            self.is_json = false;
            block::write(&text, &mut self.text);
        } else if !matches!(value.kind(), Kind::Array | Kind::Object)
            || (depth > 0 && raw.len() <= ONE_LINE && !value.walk().any(is_long_string))
        {
            self.text.push_str(raw);
        } else {
            self.container(value, pointer, depth);
        }
    }

    fn container(&mut self, value: Json<'_>, pointer: Option<&str>, depth: usize) {
        let pointer = pointer.filter(|_| are_addressable(value.entries().map(|it| raw_key(it.0))));
        let items = value.items().map(|item| (None, item));
        let entries = value.entries().map(|(key, item)| (Some(key), item));
        let raw = value.raw();
        self.text.push_str(&raw[..1]);
        for (at, (key, item)) in items.chain(entries).enumerate() {
            self.text.push_str(if at == 0 { "\n" } else { ",\n" });
            self.text.extend(std::iter::repeat_n("  ", depth + 1));
            self.text.extend(key.into_iter().flat_map(|key| [key.raw(), ": "]));
            let below = pointer.filter(|_| item.raw().len() >= LONG).map(|pointer| match key {
                Some(key) => format!("{pointer}/{}", raw_key(key)),
                None => format!("{pointer}/{at}"),
            });
            self.value(item, below.as_deref(), depth + 1);
        }
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n("  ", depth));
        self.text.push_str(&raw[raw.len() - 1..]);
    }
}
