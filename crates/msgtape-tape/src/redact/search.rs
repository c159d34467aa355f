//! Decides what to overwrite in one string.

use std::ops::Range;

use super::account::{self, ZERO_UUID};
use super::detect::{self, Found, Naming, values};
use super::known::Known;
use super::placeholders::Numbering;
use super::rules::Rules;
use super::{PLACEHOLDER, Secret, encoded, placeholders};
use crate::rewrite::{Edit, Finder, Role};

pub struct Search<'a> {
    rules: &'a Rules,
    known: &'a Known,
    /// For a tape, where only known values are secrets. Without it, all that looks like one is.
    numbering: Option<&'a mut Numbering>,
    fields: Fields,
}

/// Finds a secret in a tool's input by its key, which is the string before it.
#[derive(Default)]
pub struct Fields(Option<Naming>);

impl<'a> Search<'a> {
    pub fn new(rules: &'a Rules, known: &'a Known, numbering: Option<&'a mut Numbering>) -> Self {
        Self { rules, known, numbering, fields: Fields::default() }
    }

    fn secrets(&mut self, role: Role, text: &str) -> Found {
        let mut found = by_role(role, text);
        found.extend(self.known.find(text));
        let by_rules = self.rules.find(text, self.numbering.is_some());
        found.extend(if role == Role::Target { outside_route(text, &by_rules) } else { by_rules });
        for (span, _) in found.iter_mut().filter(|(_, kind)| *kind == Secret::InBase64) {
            *span = encoded::whole_word(text, span);
        }
        if self.numbering.is_none() {
            found.extend(self.fields.next(role, text));
            found.extend(detect::secrets(text));
        } else if self.known.has_common_words() {
            let marked = detect::secrets(text).into_iter();
            found.extend(marked.filter(|(span, _)| self.known.has(&text[span.clone()])));
        }
        found.retain(|(span, _)| text.get(span.clone()).is_some_and(|value| !value.is_empty()));
        found
    }

    fn replacement(&mut self, value: &str, kind: Secret) -> String {
        let is_id = kind == Secret::AccountId && account::is_uuid(value.as_bytes());
        match &mut self.numbering {
            Some(numbering) if is_id => numbering.count_zeroed(value, kind),
            Some(numbering) => return numbering.placeholder(value, kind),
            None => {}
        }
        if is_id { ZERO_UUID } else { PLACEHOLDER }.into()
    }
}

impl Finder for Search<'_> {
    const SEES_NUMBERS: bool = true;

    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        // A signature is read only as base64: a rule that matched by chance would break it.
        if role == Role::Opaque
            && let Some(edits) = account::in_base64(text)
            && self.known.find(text).is_empty()
            && detect::real_keys(text).iter().all(|(key, _)| key.start > 0)
        {
            if let Some(numbering) = &mut self.numbering {
                let ids = edits.iter().map(|edit| &text[edit.span.clone()]);
                ids.for_each(|id| numbering.count_zeroed(id, Secret::OpaqueId));
            }
            return edits;
        }
        let edit = |(span, kind): (Range<usize>, Secret), search: &mut Self| Edit {
            with: search.replacement(&text[span.clone()], kind),
            span,
        };
        joined(text, self.secrets(role, text)).into_iter().map(|it| edit(it, self)).collect()
    }
}

impl Fields {
    pub fn next(&mut self, role: Role, text: &str) -> Found {
        let is_name = role == Role::ToolInput && text.len() < 60 && !text.contains(' ');
        let naming = std::mem::replace(&mut self.0, is_name.then(|| Naming::of(text)).flatten());
        // After a key whose value is no string comes the next key, so a plain name is no secret.
        let is_value = |naming: Naming| {
            naming.fits(text)
                && values::stands_out(text)
                && (values::has_digit(text) || values::has_random_run(text))
        };
        let is_secret = role == Role::ToolInput && naming.is_some_and(is_value);
        is_secret.then_some((0..text.len(), Secret::Credential)).into_iter().collect()
    }
}

/// What is secret by its position in a request or a response.
pub fn by_role(role: Role, text: &str) -> Found {
    match role {
        Role::McpToken => vec![(0..text.len(), Secret::McpToken)],
        Role::UserId => vec![(0..text.len(), Secret::UserId)],
        Role::ErrorText => account::in_error_text(text).map(|id| (id, Secret::AccountId)).collect(),
        Role::Target => detect::in_own_query(text),
        _ => Found::new(),
    }
}

/// Cuts the spans down so that a request's path still says which call it is.
fn outside_route(target: &str, found: &Found) -> Found {
    const ROUTE_WORDS: &str =
        "v1 messages count_tokens batches results cancel files content models beta=true";
    let (mut start, mut kept) = (0, Found::new());
    let path_end = target.find('?').unwrap_or(target.len());
    let (path, query) = target.split_at(path_end);
    for piece in path.split('/').chain(query.strip_prefix('?')) {
        let (from, to) = (start, start + piece.len());
        start = to + 1;
        if !values::is_in(ROUTE_WORDS, piece) {
            let clipped =
                found.iter().map(|(span, kind)| (span.start.max(from)..span.end.min(to), *kind));
            kept.extend(clipped.filter(|(span, _)| !span.is_empty()));
        }
    }
    kept
}

/// Joins secrets that overlap, so that no part of either is left. One that lies within an earlier
/// placeholder is no secret, and one that overlaps it takes it in.
pub fn joined(text: &str, found: Found) -> Found {
    if found.is_empty() {
        return found;
    }
    let zeros = text.match_indices(ZERO_UUID).map(|(at, _)| at..at + ZERO_UUID.len());
    let mut earlier: Vec<_> = placeholders(text).chain(zeros).collect();
    earlier.sort_by_key(|span| span.start);
    let found = found.into_iter().map(|(span, kind)| (span, Some(kind)));
    let mut spans: Vec<_> = found.chain(earlier.iter().map(|span| (span.clone(), None))).collect();
    spans.sort_by_key(|(span, _)| span.start);
    spans.dedup_by(|(next, next_kind), (span, kind)| {
        let overlaps = next.start < span.end;
        if overlaps {
            span.end = span.end.max(next.end);
            *kind = kind.or(*next_kind);
        }
        overlaps
    });
    let is_earlier = |span: &Range<usize>| {
        earlier
            .binary_search_by_key(&span.start, |it| it.start)
            .is_ok_and(|at| earlier[at] == *span)
    };
    spans
        .into_iter()
        .filter(|(span, _)| !is_earlier(span))
        .filter_map(|(span, kind)| Some((span, kind?)))
        .collect()
}
