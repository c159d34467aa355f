//! Which ids and values of vars cannot be renamed, because they are in use as they are.

use std::collections::{HashMap, HashSet};

use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::Document;
use msgtape_protocol::outline::{Id, IdMap, Outline, Part};
use msgtape_protocol::{Message, Response};

use super::ids::{SHORTEST, UUID_LENGTH, is_url_safe, is_uuid};
use super::{Kind, Leeway, Renaming, vars};

/// Nothing is counted until a request renames something.
#[derive(Debug, Default)]
pub(crate) struct Census {
    /// The values that served requests held unchanged.
    kept: IdMap<()>,
    /// Served, and not yet in `kept`.
    uncounted: Vec<(Part, Vec<Renaming>)>,
    /// The old and new values of the renamings that were served.
    renamed: IdMap<()>,
    /// The values that first appear in a reply of the tape.
    given: Option<IdMap<()>>,
}

impl Census {
    pub fn note(&mut self, part: &Part, renamings: &[Renaming]) {
        self.renamed.extend(
            counted(renamings).flat_map(|it| [&it.old, &it.new]).map(|it| (Id::of(it), ())),
        );
        self.uncounted.push((part.clone(), renamings.into()));
    }

    /// Forgets what was served.
    pub fn start_over(&mut self) {
        *self = Self { given: self.given.take(), ..Self::default() };
    }

    /// A value that these parts of a request rename in one place and keep in another, or treat
    /// otherwise than an earlier request did.
    pub fn conflict(&mut self, leeway: &Leeway, parts: &[(&Part, &[Renaming])]) -> Option<String> {
        let renamings = Vec::from_iter(parts.iter().flat_map(|(_, renamings)| counted(renamings)));
        if renamings.is_empty() && self.renamed.is_empty() {
            return None;
        }
        for (part, renamings) in self.uncounted.drain(..) {
            self.kept
                .extend(kept(leeway, &part, &renamings).iter().map(|value| (Id::of(value), ())));
        }
        let now =
            HashSet::<_>::from_iter(parts.iter().flat_map(|(part, it)| kept(leeway, part, it)));
        let is_kept =
            |value: &&String| now.contains(*value) || self.kept.contains_key(&Id::of(value));
        let renamed_now = renamings.iter().flat_map(|it| [&it.old, &it.new]).find(is_kept);
        renamed_now
            .or_else(|| now.iter().filter(|value| self.renamed.contains_key(&Id::of(value))).min())
            .cloned()
    }

    /// Whether the id came from a reply, and so must come back as it was.
    pub fn was_given<'a>(
        &mut self,
        id: &str,
        leeway: &Leeway,
        exchanges: impl Iterator<Item = (&'a Outline, Option<&'a Response>)>,
    ) -> bool {
        let given = self.given.get_or_insert_with(|| {
            let (mut read, mut first_in_reply) = (IdMap::default(), IdMap::<bool>::default());
            for (request, response) in exchanges {
                let mut note = |json: &str, is_reply: bool| {
                    each_value(leeway, json, |value| {
                        _ = first_in_reply.entry(Id::of(value)).or_insert(is_reply)
                    });
                };
                let (_, messages) = request.messages.split(|it| read.insert(it.id(), ()).is_some());
                let fields = request.fields.iter().map(|(_, part)| part);
                let parts = fields.chain(messages.into_iter().map(|(_, part)| part));
                parts
                    .filter(|it| read.insert(it.id(), ()).is_none())
                    .for_each(|it| note(it.text(), false));
                match response {
                    Some(it) if it.is_stream => note(&Message::to_json(&it.reply().message), true),
                    Some(it) => note(&String::from_utf8_lossy(&it.body.bytes), true),
                    None => {}
                }
            }
            first_in_reply
                .into_iter()
                .filter(|(_, is_given)| *is_given)
                .map(|(id, _)| (id, ()))
                .collect()
        });
        given.contains_key(&Id::of(id))
    }
}

fn counted(renamings: &[Renaming]) -> impl Iterator<Item = &Renaming> {
    renamings.iter().filter(|it| matches!(it.kind, Kind::Id | Kind::Var(_)))
}

/// The values that a part of a request holds more often than its renamings account for.
fn kept(leeway: &Leeway, part: &Part, renamings: &[Renaming]) -> Vec<String> {
    let mut counts = HashMap::<String, isize>::new();
    each_value(leeway, part.text(), |value| *counts.entry(value.into()).or_default() += 1);
    for renaming in renamings {
        let mut values = Vec::new();
        values_in(leeway, &renaming.new, &mut |value| values.push(value));
        // A var's pattern may need the text around its value.
        values.extend((!values.contains(&&*renaming.new)).then_some(&*renaming.new));
        values.into_iter().for_each(|value| *counts.entry(value.into()).or_default() -= 1);
    }
    counts.into_iter().filter(|(_, count)| *count > 0).map(|(value, _)| value).collect()
}

fn each_value(leeway: &Leeway, json: &str, mut visit: impl FnMut(&str)) {
    let Ok(document) = Document::parse(json) else { return };
    let value = Value::of(document.root(), Position::Data, Policy::EXACT);
    value.each_text("", &mut |_, text| values_in(leeway, text, &mut |value| visit(value)));
}

/// Everything that the rules for ids and vars could take for one value, once for each place.
fn values_in<'a>(leeway: &'a Leeway, text: &'a str, visit: &mut impl FnMut(&'a str)) {
    let mut spans =
        Vec::from_iter(leeway.vars.iter().flat_map(|(_, regex)| vars::matches(regex, text)));
    let mut start = 0;
    for run in text.as_bytes().split(|byte| !is_url_safe(byte)) {
        if run.len() >= SHORTEST {
            spans.push(start..start + run.len());
            let mut at = start;
            for word in run.split(|byte| !byte.is_ascii_alphanumeric()) {
                spans.extend((word.len() >= SHORTEST).then_some(at..at + word.len()));
                spans.extend(
                    (word.len() == 8 && is_uuid(&text[at..])).then_some(at..at + UUID_LENGTH),
                );
                at += word.len() + 1;
            }
        }
        start += run.len() + 1;
    }
    spans.sort_by_key(|span| (span.start, span.end));
    spans.dedup();
    spans.into_iter().for_each(|span| visit(&text[span]));
}
