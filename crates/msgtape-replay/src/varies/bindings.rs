//! The values that this run has given to recorded ones, and their way into replies.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;

use msgtape_protocol::Response;
use msgtape_protocol::align::common_prefix;
use msgtape_protocol::json::quote;
use msgtape_protocol::outline::{Outline, Part};
use msgtape_tape::facts::{fills, splits_word};
use msgtape_tape::redact::{PLACEHOLDER, placeholders};
use msgtape_tape::rewrite::{self, Edit, Role};

use super::site::{Found, Site};
use super::{Kind, Leeway, Renaming, vars};

#[derive(Debug, Default)]
pub(crate) struct Bindings {
    /// What replies get, by recorded value.
    values: BTreeMap<String, (Kind, String)>,
    /// The bytes that those recorded values start with.
    initials: BTreeSet<u8>,
    longest: usize,
    /// The recorded value of each new one, for the kinds that are one to one.
    recorded: HashMap<String, String>,
    /// By this run's value of a fact, the recorded value that requests turned out to hold still.
    unchanged: HashMap<String, String>,
    /// Those of this run's values that a request has held too. Replies get these.
    moved: HashSet<String>,
    /// The latest fresh id or signature for each recorded one.
    pub reissued: HashMap<String, String>,
    /// Each fresh id or signature, and the recorded one that it stands for.
    pub originals: Vec<(String, String)>,
}

/// A request may quote what an earlier reply was given.
pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    let bindings = site.texts.context.bindings;
    site.find(bindings.longest, |start| {
        let mut known = bindings.starting(start.old);
        let (old, new) = known.find(|(_, new)| start.new.starts_with(new))?;
        Some((Kind::Echo, old.len(), new.len()))
    })
}

impl Bindings {
    /// A folder such as `/app` has no placeholder, and must not be served as it was recorded.
    pub fn new(leeway: &Leeway) -> Self {
        let mut bindings = Self::default();
        for fact in
            leeway.facts.iter().rev().filter(|it| it.has_changed() && !it.then.has_placeholder())
        {
            if let Some(now) = fact.now.as_ref().filter(|_| fact.in_recording.starts_with('/')) {
                bindings.insert(&Renaming {
                    kind: Kind::Fact,
                    old: fact.in_recording.clone(),
                    new: now.clone(),
                });
            }
        }
        bindings
    }

    /// Forgets this run's values, but not the ids that it has given out.
    pub fn start_over(&mut self, leeway: &Leeway) {
        let Self { reissued, originals, .. } = std::mem::take(self);
        *self = Self { reissued, originals, ..Self::new(leeway) };
    }

    /// The first renaming that is not one to one, among these and those of the run so far.
    pub fn conflict<'a>(
        &self,
        renamings: impl Iterator<Item = &'a Renaming>,
    ) -> Option<&'a Renaming> {
        let (mut forth, mut back) = (HashMap::new(), HashMap::new());
        renamings.filter(|it| it.kind.is_one_to_one()).find(|Renaming { old, new, .. }| {
            let known = self.values.get(old).filter(|(kind, _)| kind.is_one_to_one());
            *forth.entry(old).or_insert(known.map_or(new, |(_, new)| new)) != new
                || *back.entry(new).or_insert(self.recorded.get(new).unwrap_or(old)) != old
        })
    }

    pub fn learn(&mut self, renaming: &Renaming) {
        let Renaming { kind, old, new } = renaming;
        if kind.is_one_to_one() {
            self.recorded.insert(new.clone(), old.clone());
        }
        if *kind == Kind::Unchanged {
            self.unchanged.insert(old.clone(), new.clone());
        }
        // Of several values that one placeholder stands for, replies get the first.
        let is_taken =
            matches!(kind, Kind::Secret | Kind::AnyValue(_)) && self.values.contains_key(old);
        if renaming.reaches_replies() && !is_taken {
            self.insert(renaming);
        }
    }

    /// A file may still name the recorded folder while the prompt names this run's.
    pub fn note_moved(&mut self, request: &Outline) {
        let is_held = |value: &&String| {
            let quoted = quote(value);
            let fields = request.fields.iter().map(|(_, part)| part);
            fields.chain(request.messages.newest_first()).map(Part::text).any(|text| {
                let mut found = text.match_indices(quoted.trim_matches('"'));
                found.any(|(at, it)| !splits_word(text, at) && !splits_word(text, at + it.len()))
            })
        };
        let open = self.unchanged.keys().filter(|value| !self.moved.contains(*value));
        self.moved.extend(Vec::from_iter(open.filter(is_held).cloned()));
    }

    /// This run's secrets, each with its placeholder.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let secrets = self.values.iter().filter(|(_, (kind, _))| *kind == Kind::Secret);
        secrets.map(|(old, (_, new))| (&**old, &**new))
    }

    /// Each recorded value and this run's, for the kinds that stand out in any text.
    pub fn recorded_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let values = self
            .values
            .iter()
            .filter(|(_, (kind, _))| !matches!(kind, Kind::Fact | Kind::Duration | Kind::Port));
        values.map(|(old, (_, new))| (&**old, &**new))
    }

    /// The response with this run's values, or `None` if it has none.
    pub fn apply(&self, leeway: &Leeway, response: &Response) -> Option<Response> {
        let has_placeholder = || memchr::memmem::find(&response.body.bytes, b"{{").is_some();
        if self.values.is_empty()
            && self.reissued.is_empty()
            && (leeway.facts.is_empty() || !has_placeholder())
        {
            return None;
        }
        rewrite::response(response, &mut |role, text: &str| match role {
            Role::Id | Role::Opaque => {
                let whole = |with: &String| Edit { span: 0..text.len(), with: with.clone() };
                self.reissued.get(text).map(whole).into_iter().collect()
            }
            // Thinking is signed, so only what the tape itself changed in it is put back.
            Role::Thinking => self.fills(leeway, text),
            _ => self.edits(leeway, text),
        })
    }

    /// A redirect with this run's values, or `None` for any other response. It loses its host,
    /// since a client that followed it there would leave the replay server for a real one.
    pub fn redirect(&self, leeway: &Leeway, response: &Response) -> Option<Response> {
        let url = response.headers.get("location")?;
        let filled = rewrite::text(url, &mut |_, url: &str| self.edits(leeway, url));
        let url = filled.as_deref().unwrap_or(url);
        let path = match url.split_once("//") {
            Some((scheme, rest)) if !scheme.contains(['/', '?']) => {
                format!("/{}", rest.split_once('/').map_or("", |it| it.1).trim_start_matches('/'))
            }
            _ => url.into(),
        };
        let mut response = response.clone();
        response.headers.set("location", &path);
        Some(response)
    }

    fn fills(&self, leeway: &Leeway, text: &str) -> Vec<Edit> {
        let value_of = |name: &str| {
            let value = leeway.value_of(name)?;
            let unchanged = self.unchanged.get(value).filter(|_| !self.moved.contains(value));
            Some(unchanged.map_or(value, String::as_str))
        };
        fills(text, value_of)
    }

    /// A folder that varies may have a fact in its name, so facts are filled in first.
    fn edits(&self, leeway: &Leeway, text: &str) -> Vec<Edit> {
        let fills = self.fills(leeway, text);
        if fills.is_empty() {
            return self.renamings(leeway, text);
        }
        let filled = msgtape_protocol::json::splice(
            text,
            fills.iter().map(|it| (it.span.clone(), it.with.clone())).collect(),
        );
        // Renamings are found in the filled text. This maps their offsets back to the original.
        let in_text = |at: usize| {
            let mut shift = 0isize;
            for fill in &fills {
                if fill.span.start.saturating_add_signed(shift) >= at {
                    break;
                }
                if fill.span.start.saturating_add_signed(shift) + fill.with.len() > at {
                    return None;
                }
                shift += fill.with.len().cast_signed() - fill.span.len().cast_signed();
            }
            at.checked_add_signed(-shift)
        };
        let moved = |Edit { span, with }| {
            Some(Edit { span: in_text(span.start)?..in_text(span.end)?, with })
        };
        let mut edits =
            Vec::from_iter(self.renamings(leeway, &filled).into_iter().filter_map(moved));
        // A recorded value that merely equals this run's fact is not that value.
        edits.retain(|edit| fills.iter().all(|fill| fill.span != edit.span));
        edits.extend(fills);
        edits
    }

    /// A value counts where it stands as a whole word, or where its var's pattern finds just it.
    /// So `/tmp/a` is replaced in `/tmp/a/notes`, and `12` is not in `123`.
    fn renamings(&self, leeway: &Leeway, text: &str) -> Vec<Edit> {
        let bound = |span: std::ops::Range<usize>| {
            Some(Edit { with: self.values.get(&text[span.clone()])?.1.clone(), span })
        };
        let mut edits = Vec::new();
        if self.values.is_empty() {
            return edits;
        }
        edits.extend(placeholders(text).filter_map(bound));
        edits.extend(
            leeway.vars.iter().flat_map(|(_, regex)| vars::matches(regex, text)).filter_map(bound),
        );
        for (at, _) in text.char_indices() {
            let follows_word = || text[..at].ends_with(|it: char| it.is_ascii_alphanumeric());
            if !self.initials.contains(&text.as_bytes()[at]) || follows_word() {
                continue;
            }
            let is_whole = |(old, _): &(&str, &str)| {
                !splits_word(text, at + old.len()) && !old.starts_with(PLACEHOLDER)
            };
            let found = self.starting(&text[at..]).find(is_whole);
            edits.extend(
                found.map(|(old, new)| Edit { span: at..at + old.len(), with: new.into() }),
            );
        }
        edits
    }

    /// The recorded values that `text` starts with, longest first, and their new ones.
    fn starting<'a>(&'a self, mut text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        std::iter::from_fn(move || {
            loop {
                let up_to = (Bound::Unbounded, Bound::Included(text));
                let (old, (_, new)) = self.values.range::<str, _>(up_to).next_back()?;
                let shared = common_prefix(old.as_bytes(), text.as_bytes());
                let shorter =
                    (0..=shared.min(old.len() - 1)).rfind(|&end| text.is_char_boundary(end));
                text = &text[..shorter?];
                if shared == old.len() {
                    return Some((&**old, &**new));
                }
            }
        })
    }

    fn insert(&mut self, Renaming { kind, old, new }: &Renaming) {
        let Some(&initial) = old.as_bytes().first() else { return };
        self.initials.insert(initial);
        self.longest = self.longest.max(old.len());
        self.values.insert(old.clone(), (kind.clone(), new.clone()));
    }
}
