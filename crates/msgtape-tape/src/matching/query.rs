//! The search for one incoming request.

use std::borrow::Cow;
use std::cell::OnceCell;

use msgtape_protocol::json::{Document, Json};

use super::canonical::{self, Normal};
use super::group::{Group, or_original};
use super::nearest::Outline;
use super::{Bindings, Key, Matcher, Slot, route, sorted_betas};
use crate::redact::Keys;

/// A request as a client sent it.
#[derive(Debug, Clone)]
pub struct Sent<'a> {
    /// The method, in upper case.
    pub method: &'a str,
    /// The path and query.
    pub target: &'a str,
    /// The headers, with lower-case names.
    pub headers: &'a [(&'a str, &'a str)],
    /// The body, unredacted.
    pub body: &'a [u8],
}

impl<'a> Sent<'a> {
    /// `POST /v1/messages`, with no headers.
    pub fn messages(body: &'a [u8]) -> Self {
        Self { method: "POST", target: "/v1/messages", headers: &[], body }
    }
}

/// One request's candidates, each kind in recorded order. Each step of the work is done at most
/// once, and only when it is asked for.
#[derive(Debug)]
pub struct Query<'a> {
    matcher: &'a Matcher,
    sent: Sent<'a>,
    route: String,
    betas: Vec<String>,
    document: OnceCell<Option<Document<'a>>>,
    keys: OnceCell<Keys>,
    exact: OnceCell<Cow<'a, [Slot]>>,
    /// The request under each group's rules.
    views: Vec<View>,
}

#[derive(Debug, Default)]
struct View {
    /// `None` if redaction changes nothing.
    redacted: OnceCell<Option<String>>,
    normal: OnceCell<Option<Normal>>,
}

/// The recorded request that is most like one that matched none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Nearest {
    /// Where it is.
    pub slot: Slot,
    /// Each difference that counts, redacted: `@` and a pointer, then `-` for what was recorded and
    /// `+` for what was sent. It is empty if the two are equivalent.
    pub diff: String,
}

impl<'a> Query<'a> {
    pub(super) fn new(matcher: &'a Matcher, sent: Sent<'a>) -> Self {
        let betas = sent.headers.iter().filter(|(name, _)| *name == "anthropic-beta");
        let mut query = Self {
            matcher,
            route: route(sent.method, sent.target),
            betas: sorted_betas(betas.flat_map(|(_, names)| names.split(','))),
            document: OnceCell::new(),
            keys: OnceCell::new(),
            exact: OnceCell::new(),
            views: matcher.groups.iter().map(|_| View::default()).collect(),
            sent,
        };
        if !matcher.routes.contains_key(&query.route) {
            let redact =
                |path: String, group: &Group| group.redactor.path(&path, query.keys()).into();
            let target = matcher.groups.iter().fold(query.sent.target.into(), redact);
            query.route = route(query.sent.method, &target);
        }
        query
    }

    /// The method and path, redacted.
    pub fn route(&self) -> &str {
        &self.route
    }

    /// The body, unless it is not JSON.
    pub fn json(&self) -> Option<Json<'_>> {
        self.document().map(Document::root)
    }

    /// The body as a tape would hold it, if that differs from what was sent.
    pub fn redacted(&self) -> Option<&str> {
        (0..self.views.len()).find_map(|group| self.redacted_by(group))
    }

    /// Text about this request, with its secrets overwritten.
    pub fn redact(&self, text: &str) -> String {
        let redact = |text: String, group: &Group| group.redactor.text(&text, self.keys()).into();
        self.matcher.groups.iter().fold(text.into(), redact)
    }

    /// The exchanges with equal JSON, and the same betas where they are known.
    pub fn exact(&self) -> impl Iterator<Item = Slot> {
        let slots = self.exact.get_or_init(|| self.with_equal_json());
        slots.iter().copied().filter(|&slot| self.other_betas(slot).is_none())
    }

    /// The exchanges that differ only in what is ignored, in their vars' values, or in betas.
    pub fn equivalent(&self) -> impl Iterator<Item = Slot> {
        let found = self.across_groups(|index, group| {
            let key = Key::of(&self.route, &self.normal(index)?.text);
            group.indexes(self.matcher).equivalent.get(&key)
        });
        found.into_iter()
    }

    /// The exchanges of this method and path whose request was not kept.
    pub fn without_request(&self) -> impl Iterator<Item = Slot> {
        let route = self.matcher.routes.get(&self.route);
        route.into_iter().flat_map(|route| &route.without_request).copied()
    }

    /// Every exchange of this method and path.
    pub fn in_order(&self) -> impl Iterator<Item = Slot> {
        self.matcher.routes.get(&self.route).into_iter().flat_map(|route| &route.all).copied()
    }

    /// The betas that were recorded in `slot` and those that were sent, if they differ.
    pub fn other_betas(&self, slot: Slot) -> Option<(&[String], &[String])> {
        let recorded = self.matcher.entries[slot].betas.as_ref()?;
        (*recorded != self.betas).then_some((recorded, &self.betas))
    }

    /// Notes the values that this request gives to the vars of the one in `slot`.
    pub fn bind(&self, slot: Slot, bindings: &mut Bindings) {
        let index = self.matcher.entries[slot].group;
        let group = &self.matcher.groups[index];
        if !group.leniency.vars.is_empty()
            && let Some(recorded) = group.indexes(self.matcher).values.get(&slot)
            && let Some(sent) = self.normal(index)
        {
            bindings.learn(&group.leniency.vars, recorded, &sent.values);
        }
    }

    /// The most similar request of this method and path. Of several, an unused one, then the first.
    pub fn nearest(&self, is_used: impl Fn(Slot) -> bool) -> Option<Nearest> {
        let groups = self.matcher.groups.iter().enumerate();
        let outline = |index| self.normal(index).map(|normal| Outline::of(normal.text.clone()));
        let sent: Vec<_> =
            (0..self.views.len()).map(|index| outline(index).unwrap_or_default()).collect();
        let recorded = groups.flat_map(|(index, group)| {
            let sent = &sent[index];
            group
                .slots
                .iter()
                .zip(group.outlines(self.matcher))
                .map(move |(&slot, old)| (slot, old, sent))
        });
        let (slot, recorded, sent) = recorded
            .filter(|(slot, ..)| self.matcher.entries[*slot].route == self.route)
            .min_by_key(|(slot, recorded, sent)| {
                (recorded.distance(sent), is_used(*slot), *slot)
            })?;
        Some(Nearest { slot, diff: recorded.diff(sent) })
    }

    fn with_equal_json(&self) -> Cow<'a, [Slot]> {
        let verbatim = self.matcher.verbatim.get(&Key::of(&self.route, self.sent.body)).copied();
        let key = verbatim.or_else(|| Some(self.exact_key(self.json()?)));
        match key.and_then(|key| self.matcher.exact.get(&key)) {
            Some(slots) => slots.into(),
            None => self.exact_when_redacted(key).into(),
        }
    }

    fn exact_when_redacted(&self, key_as_sent: Option<Key>) -> Vec<Slot> {
        self.across_groups(|index, group| {
            let key = match self.redacted_by(index) {
                Some(text) => self.exact_key(or_original(Some(text), self.document()?).root()),
                None => key_as_sent?,
            };
            group.indexes(self.matcher).exact.get(&key)
        })
    }

    fn across_groups(&self, find: impl Fn(usize, &'a Group) -> Option<&'a Vec<Slot>>) -> Vec<Slot> {
        let found =
            self.matcher.groups.iter().enumerate().filter_map(|(index, group)| find(index, group));
        let mut slots: Vec<_> = found.flatten().copied().collect();
        slots.sort_unstable();
        slots
    }

    fn exact_key(&self, request: Json<'_>) -> Key {
        Key::of(&self.route, canonical::exact(request))
    }

    fn document(&self) -> Option<&Document<'a>> {
        self.document.get_or_init(|| Document::from_bytes(self.sent.body).ok()).as_ref()
    }

    fn keys(&self) -> &Keys {
        self.keys.get_or_init(|| Keys::of(self.sent.headers.iter().copied()))
    }

    fn redacted_by(&self, group: usize) -> Option<&str> {
        let redact = || self.matcher.groups[group].redactor.request(self.document()?, self.keys());
        self.views[group].redacted.get_or_init(redact).as_deref()
    }

    fn normal(&self, group: usize) -> Option<&Normal> {
        let normalise = || {
            let request = or_original(self.redacted_by(group), self.document()?);
            Some(Normal::of(request.root(), &self.matcher.groups[group].leniency))
        };
        self.views[group].normal.get_or_init(normalise).as_ref()
    }
}
