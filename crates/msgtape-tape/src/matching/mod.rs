//! Decides which recorded requests an incoming one is, without I/O or clock.
//!
//! A [`Matcher`] indexes tapes by hash, so a look-up costs the same whatever their size. A
//! [`Query`] gives the candidates for one request, cheapest test first. Which candidate is still
//! unused is the caller's to know.
//!
//! ```
//! use msgtape_tape::matching::{Matcher, Rules, Sent};
//! use msgtape_tape::{Exchange, Request, Response, Tape};
//!
//! let request = Request::messages(r#"{"model": "m", "system": "Be brief."}"#);
//! let exchange = Exchange { number: 1, request, response: Some(Response::default()) };
//! let tape = Tape { exchanges: vec![exchange], ..Tape::default() };
//! let matcher = Matcher::new(vec![tape], &Rules::default(), |_| None)?;
//!
//! let body = br#"{"system":[{"type":"text","text":"Be brief."}],"model":"m"}"#;
//! let query = matcher.query(Sent::messages(body));
//! assert_eq!(query.exact().count(), 0);
//! assert_eq!(query.equivalent().count(), 1);
//! # Ok::<_, msgtape_tape::Error>(())
//! ```

mod canonical;
mod group;
mod leniency;
mod nearest;
mod query;
mod vars;

use std::collections::HashMap;

use msgtape_protocol::json::{Document, JsonError, compact};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

pub use group::Rules;
pub use query::{Nearest, Query, Sent};
pub use vars::Bindings;

use crate::{Error, Exchange, Request, Tape};
use group::Group;

/// Tapes, indexed by their requests.
#[derive(Debug, Default)]
pub struct Matcher {
    tapes: Vec<Tape>,
    entries: Vec<Entry>,
    routes: HashMap<String, Route>,
    /// From the bytes of a body, as stored or without its indentation, to its key in `exact`.
    verbatim: HashMap<Key, Key>,
    exact: Index,
    /// The first request file that was accepted by the API, and yet is not JSON.
    damaged: Option<Error>,
    /// The tapes that share their rules.
    groups: Vec<Group>,
}

/// An exchange's place among all those of a [`Matcher`], from 0.
pub type Slot = usize;

#[derive(Debug)]
struct Entry {
    tape: usize,
    exchange: usize,
    group: usize,
    route: String,
    /// Sorted, if they are known.
    betas: Option<Vec<String>>,
}

/// The exchanges of one method and path that have a response.
#[derive(Debug, Default)]
struct Route {
    all: Vec<Slot>,
    without_request: Vec<Slot>,
}

/// A hash of a route and a body, wide enough to stand for them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u128);

/// Slots in recorded order, by key.
type Index = HashMap<Key, Vec<Slot>>;

impl Matcher {
    /// Indexes `tapes`, each under its own rules and `rules`. `env` gives the value of a variable
    /// that a rule names. It fails on a pattern or pointer that cannot be used.
    pub fn new(
        mut tapes: Vec<Tape>,
        rules: &Rules,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let exchanges = tapes.iter_mut().flat_map(|tape| &mut tape.exchanges);
        for body in exchanges.filter_map(|exchange| exchange.request.body.as_mut()) {
            body.content = msgtape_protocol::Content::Whole(body.bytes());
        }
        let mut matcher = Self::default();
        let mut group_by_rules = HashMap::new();
        for (tape_index, tape) in tapes.iter().enumerate() {
            let rules = rules.after(&tape.manifest);
            let group = *group_by_rules.entry(rules.clone()).or_insert(matcher.groups.len());
            if group == matcher.groups.len() {
                let compiled = Group::new(&rules, &env);
                matcher.groups.push(compiled.map_err(|cause| Error::invalid(&tape.path, cause))?);
            }
            for (index, exchange) in tape.exchanges.iter().enumerate() {
                let Request { method, path, .. } = &exchange.request;
                let betas = exchange.request.betas().map(sorted_betas);
                let route = route(method, path);
                matcher.add(
                    Entry { tape: tape_index, exchange: index, group, route, betas },
                    exchange,
                );
            }
        }
        Ok(Self { tapes, ..matcher })
    }

    /// Starts looking for a request.
    pub fn query<'a>(&'a self, sent: Sent<'a>) -> Query<'a> {
        Query::new(self, sent)
    }

    /// The tapes, in the order given.
    pub fn tapes(&self) -> &[Tape] {
        &self.tapes
    }

    /// A recorded request that can match nothing, since an edit has left it no longer JSON.
    pub fn damaged(&self) -> Option<&Error> {
        self.damaged.as_ref()
    }

    /// A variable that a tape redacts, and that has no usable value now.
    pub fn unset_variable(&self) -> Option<&str> {
        self.groups
            .iter()
            .find_map(|group| group.redactor.unusable_env().first())
            .map(String::as_str)
    }

    /// Every slot.
    pub fn slots(&self) -> std::ops::Range<Slot> {
        0..self.entries.len()
    }

    /// The index in [`tapes`](Self::tapes) of the tape that holds a slot.
    pub fn tape_of(&self, slot: Slot) -> usize {
        self.entries[slot].tape
    }

    /// The exchange in a slot.
    pub fn exchange(&self, slot: Slot) -> &Exchange {
        let entry = &self.entries[slot];
        &self.tapes[entry.tape].exchanges[entry.exchange]
    }

    fn add(&mut self, entry: Entry, exchange: &Exchange) {
        let slot = self.entries.len();
        let body = body_of(&exchange.request);
        self.groups[entry.group].slots.extend(body.map(|_| slot));
        if exchange.response.is_some() {
            let route = self.routes.entry(entry.route.clone()).or_default();
            route.all.push(slot);
            match body {
                Some(body) => {
                    let fault = self.index(slot, &entry.route, body).err();
                    self.damaged = self.damaged.take().or_else(|| damage(exchange, &fault?));
                }
                None => route.without_request.push(slot),
            }
        }
        self.entries.push(entry);
    }

    /// A body that is not JSON is indexed too, by its bytes.
    fn index(&mut self, slot: Slot, route: &str, body: &[u8]) -> Result<(), JsonError> {
        let as_stored = Key::of(route, body);
        let mut key = as_stored;
        let document = Document::from_bytes(body);
        if let Ok(document) = &document {
            key = Key::of(route, canonical::exact(document.root()));
            self.verbatim.insert(Key::of(route, compact(document.root())), key);
        }
        self.verbatim.insert(as_stored, key);
        self.exact.entry(key).or_default().push(slot);
        document.map(drop)
    }
}

impl Key {
    fn of(route: &str, body: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128_with_seed(body.as_ref().trim_ascii(), xxh3_64(route.as_bytes())))
    }
}

fn damage(exchange: &Exchange, fault: &JsonError) -> Option<Error> {
    let was_json =
        exchange.request.endpoint().takes_messages() && exchange.response.as_ref()?.status == 200;
    let body = exchange.request.body.as_ref().filter(|_| was_json)?;
    Some(Error::invalid(&body.path, format!("not valid JSON: {fault}")))
}

/// A request's body, or `None` if it was not kept. Only a `POST` is sure to have had one.
fn body_of(request: &Request) -> Option<&[u8]> {
    let absent = (request.method != "POST").then_some(&[][..]);
    request.body.as_ref().and_then(|body| body.as_whole()).map(|bytes| &bytes[..]).or(absent)
}

/// The method, path and sorted query, less the `beta=true` that only some SDKs add.
fn route(method: &str, target: &str) -> String {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut pairs: Vec<_> =
        query.split('&').filter(|pair| !matches!(*pair, "" | "beta=true")).collect();
    pairs.sort_unstable();
    [method, " ", path, if pairs.is_empty() { "" } else { "?" }, &pairs.join("&")].concat()
}

fn sorted_betas<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names = names.into_iter().map(str::trim).filter(|name| !name.is_empty());
    let mut names: Vec<_> = names.map(String::from).collect();
    names.sort_unstable();
    names.dedup();
    names
}
