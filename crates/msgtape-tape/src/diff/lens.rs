//! Sees requests in canonical form. It works on each distinct part once, and keeps only its id.

use std::borrow::Cow;
use std::collections::BTreeSet;

use msgtape_protocol::align::{Hunk, line_up, step};
use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::{Document, quote};
use msgtape_protocol::outline::{Id, IdMap, Messages, Outliner, Part};
use msgtape_protocol::{Endpoint, multipart};

use super::hunks;
use super::numbering::Blindness;
use crate::redact::{Keys, Redactor};
use crate::{Request, Tape};

pub struct Lens {
    policy: Policy,
    /// Whether ids and signatures are overlooked.
    is_blind: bool,
    redactor: Redactor,
    outliner: Outliner,
    /// The id of each field's canonical form, unless that counts as absent.
    fields: IdMap<Option<Id>>,
    /// The same for each message. A blind lens sees a message together with the one before it.
    messages: IdMap<Id>,
    /// For each list: the ids of the canonical list and of its last message.
    lists: IdMap<(Id, Id)>,
}

/// A request as it is compared.
#[derive(Clone)]
pub struct RequestView {
    /// Equal for requests that count as equal.
    pub id: Id,
    /// The call and the betas, then the body's fields, each with the id of its canonical form.
    fields: Vec<(String, Part, Id)>,
    pub messages: Messages,
}

impl RequestView {
    pub fn field_id(&self, key: &str) -> Option<Id> {
        self.field(key).map(|(.., id)| *id)
    }

    fn field(&self, key: &str) -> Option<&(String, Part, Id)> {
        let at = self.fields.binary_search_by(|(name, ..)| name.as_str().cmp(key));
        at.ok().map(|at| &self.fields[at])
    }
}

/// The keys of the fields in which two requests differ.
pub fn changed_keys<'a>(old: &'a RequestView, new: &'a RequestView) -> Vec<&'a str> {
    let keys = BTreeSet::from_iter(old.fields.iter().chain(&new.fields).map(|(key, ..)| &**key));
    keys.into_iter().filter(|key| old.field_id(key) != new.field_id(key)).collect()
}

/// Each message after the first `known`, as the list that it ends.
pub fn lists_after(messages: &Messages, known: usize) -> Vec<&Messages> {
    let (_, rest) = messages.split(|list| list.len() <= known);
    rest.into_iter().map(|(list, _)| list).collect()
}

/// A body as JSON: itself, or else a string of its lines.
pub fn as_json(body: &[u8]) -> Cow<'_, str> {
    if let Ok(document) = Document::from_bytes(body) {
        return document.text().into();
    }
    let line = |line: &[u8]| match str::from_utf8(line.trim_ascii_end()) {
        Ok(text) => format!("{text}\n"),
        Err(_) => format!("{}\n", line.trim_ascii_end().escape_ascii()),
    };
    let lines = body.trim_ascii_end().split(|&byte| byte == b'\n');
    quote(&lines.map(line).collect::<String>()).into()
}

impl Lens {
    pub fn new(policy: Policy, is_blind: bool) -> Self {
        Self {
            policy,
            is_blind,
            redactor: Redactor::default(),
            outliner: Outliner::default(),
            fields: IdMap::default(),
            messages: IdMap::default(),
            lists: IdMap::default(),
        }
    }

    /// A cassette still has the keys of its calls, which a body may quote.
    pub fn learn_keys(&self, tape: &Tape) {
        let headers = tape.exchanges.iter().filter_map(|it| it.request.headers.as_ref());
        headers.for_each(|headers| self.redactor.learn(Keys::of(headers.iter())));
    }

    pub fn view(&mut self, request: &Request) -> RequestView {
        let call = quote(&format!("{} {}", request.method, Endpoint::route(&request.path)));
        let betas = BTreeSet::from_iter(request.betas().into_iter().flatten().map(quote));
        let mut parts = std::collections::BTreeMap::from([("the call".into(), Part::new(&call))]);
        if !betas.is_empty() {
            let list = format!("[{}]", Vec::from_iter(betas).join(","));
            parts.insert("anthropic-beta".to_owned(), Part::new(&list));
        }
        let mut messages = Messages::default();
        match request.body.as_ref().map(|body| (body, body.outline(&mut self.outliner))) {
            Some((_, Some(outline))) => {
                parts.extend(outline.fields);
                messages = outline.messages;
            }
            Some((body, None)) => {
                let bytes = body.bytes();
                let bytes = multipart::with_fixed_boundary(&bytes).map_or(bytes, |it| it.1.into());
                parts.insert("the body".into(), Part::new(as_json(&bytes).trim()));
            }
            None => {}
        }
        let mut fields = Vec::new();
        for (key, part) in parts {
            let known = Id::of(&key).then(part.id());
            if !self.fields.contains_key(&known) {
                self.fields.insert(known, self.field(&key, &part, false).map(|value| value.id()));
            }
            fields.extend(self.fields[&known].map(|id| (key, part, id)));
        }
        self.learn(&messages);
        let start = self.list_id(&messages);
        let id = fields.iter().fold(start, |all, (key, _, id)| all.then(Id::of(key)).then(*id));
        RequestView { id, fields, messages }
    }

    /// Makes a list and all its starts known.
    pub fn learn(&mut self, messages: &Messages) {
        let (known, new) = messages.split(|list| self.lists.contains_key(&list.id()));
        let mut id = self.list_id(known);
        for (list, part) in new {
            let before = list.newest_first().nth(1).filter(|_| self.is_blind);
            let key = before.map(Part::id).unwrap_or_default().then(part.id());
            if !self.messages.contains_key(&key) {
                self.messages.insert(key, self.message(list, false).id());
            }
            id = id.then(self.messages[&key]);
            self.lists.insert(list.id(), (id, self.messages[&key]));
        }
    }

    pub fn list_id(&self, list: &Messages) -> Id {
        self.lists.get(&list.id()).map(|ids| ids.0).unwrap_or_default()
    }

    pub fn last_id(&self, list: &Messages) -> Id {
        self.lists.get(&list.id()).map(|ids| ids.1).unwrap_or_default()
    }

    /// Pairs equal messages, and then those of one role.
    pub fn pair_messages<'a>(
        &self,
        old: &[&'a Messages],
        new: &[&'a Messages],
    ) -> Vec<(Option<&'a Messages>, Option<&'a Messages>)> {
        let role = |list: &&Messages| {
            let document = list.newest_first().next().map(Part::document);
            Id::of(&*document.as_ref().and_then(|it| it.root().text("role")).unwrap_or_default())
        };
        let pairs = line_up(old, new, &[&|list| self.last_id(list), &role]).into_iter();
        pairs.map(|(before, after)| (before.map(|at| old[at]), after.map(|at| new[at]))).collect()
    }

    pub fn field_hunks(&self, key: &str, old: &RequestView, new: &RequestView) -> Vec<Hunk> {
        let [old, new] = [old, new].map(|view| self.field(key, &view.field(key)?.1, true));
        hunks(&step("", &self.redactor.hide(key)), old.as_ref(), new.as_ref())
    }

    /// The changes from the last message of one list to that of another.
    pub fn message_hunks(&self, old: Option<&Messages>, new: Option<&Messages>) -> Vec<Hunk> {
        let pointer = format!("/messages/{}", new.or(old).map_or(0, |list| list.len() - 1));
        let [old, new] = [old, new].map(|list| list.map(|list| self.message(list, true)));
        hunks(&pointer, old.as_ref(), new.as_ref())
    }

    /// What says most of a request that only one side has, and its pointer.
    pub fn gist(&self, view: &RequestView) -> (String, Value) {
        match view.messages.len().checked_sub(1) {
            Some(last) => (format!("/messages/{last}"), self.message(&view.messages, true)),
            None => {
                let call = view.field("the call").map_or("null", |(_, part, _)| part.text());
                ("/the call".into(), self.value(call, Position::Data, true))
            }
        }
    }

    /// The canonical form of valid JSON, with its secrets hidden if it `is_shown`.
    pub fn value(&self, json: &str, position: Position, is_shown: bool) -> Value {
        self.read(json, Blindness::default(), position, is_shown)
    }

    fn field(&self, key: &str, part: &Part, is_shown: bool) -> Option<Value> {
        // Under its key, since that tells what is an id or a secret.
        let json = format!("{{{}:{}}}", quote(key), part.text());
        let Value::Object(mut fields) = self.value(&json, Position::Request, is_shown) else {
            return Some(Value::Text(self.redactor.hide(part.text()).into()));
        };
        fields.pop().map(|(_, value)| value)
    }

    fn message(&self, list: &Messages, is_shown: bool) -> Value {
        let mut newest = list.newest_first();
        let json = newest.next().map_or("null", Part::text);
        let before = newest.next().filter(|_| self.is_blind);
        let blindness = before.map(|part| Blindness::after(part.document().root()));
        self.read(json, blindness.unwrap_or_default(), Position::Message, is_shown)
    }

    fn read(
        &self,
        json: &str,
        mut blindness: Blindness,
        position: Position,
        is_shown: bool,
    ) -> Value {
        // It may nest too deeply now that it is inside an object.
        let Ok(document) = Document::parse(json) else {
            return Value::Token(format!("{:?}", Id::of(json)));
        };
        let blind = self.is_blind.then(|| blindness.json(document.root())).flatten();
        let text = blind.as_deref().unwrap_or(json);
        let hidden = if is_shown { self.redactor.hide_json(text) } else { text.into() };
        match &*hidden {
            same if std::ptr::eq(same, json) => Value::of(document.root(), position, self.policy),
            changed => {
                let document = Document::parse(changed).expect("only strings were changed");
                Value::of(document.root(), position, self.policy)
            }
        }
    }
}
