//! Writes the requests that drifted in the tape's own terms: with its facts, dates and ids.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;
use msgtape_protocol::align::{Change, changed_words};
use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::outline::{IdMap, Messages, Outline, Outliner, Part};
use msgtape_protocol::{Content, json};
use msgtape_tape::Tape;
use msgtape_tape::facts::{
    Facts, Placeholders, Remembered, RememberedFacts, look_alikes, splits_word,
};
use msgtape_tape::rewrite::{self, Edit, Role};

use crate::Replay;
use crate::matching::{Depth, Fit, Pair, PartFit, Source, field_pairs, message_pairs};
use crate::varies::is_near_date;

/// The new requests of one tape. Its replies stay as they are.
#[derive(Debug, Clone)]
pub struct Update {
    /// The tape's folder.
    pub path: PathBuf,
    /// By exchange number.
    requests: HashMap<usize, Outline>,
    /// The facts that the new text has placeholders for.
    facts: RememberedFacts,
    /// When this run began, if the new text has a date, which moves on from then.
    dated: Option<String>,
}

impl Update {
    /// Puts the new requests into the tape, and marks their replies as stale.
    pub fn apply(&self, tape: &mut Tape) {
        for (name, fact) in &self.facts {
            tape.manifest.facts.entry(name.clone()).or_insert_with(|| fact.clone());
        }
        tape.manifest.updated.extend(self.dated.clone());
        for exchange in &mut tape.exchanges {
            if let Some((outline, body)) =
                self.requests.get(&exchange.number).zip(exchange.request.body.as_mut())
            {
                body.content = Content::Outlined(outline.clone());
                exchange.request.stale = true;
            }
        }
    }
}

impl Replay {
    /// One update for each tape that has served a request in spite of drift. `facts` are all of
    /// this run's, which must stay off the tape.
    pub fn updates(&mut self, facts: &Facts, now: Timestamp) -> Vec<Update> {
        let mut updates = Vec::new();
        for (tape, source) in self.shelf.sources.iter_mut().enumerate() {
            let (mut requests, mut remembered) = (HashMap::new(), RememberedFacts::new());
            let (mut parts, mut outliner) = (IdMap::<Part>::default(), Outliner::default());
            let mut has_new_date = false;
            for (slot, live) in &self.drifted {
                let stored = &self.shelf.stored[*slot];
                // A reply that was only the next in order may have nothing to do with its request.
                if stored.source != tape || self.given_in_order.contains(slot) {
                    continue;
                }
                let mut revise = |pair: &Pair<'_>| {
                    let (fit, _) = source.compare_one(pair, Depth::Whole, now)?;
                    if fit.drift.is_empty() {
                        return pair.old.cloned();
                    }
                    let new = pair.new?;
                    let written = || {
                        has_new_date |= fit.drift.iter().any(adds_date);
                        Reviser { source, facts, keys: &self.keys, remembered: &mut remembered }
                            .part(pair.old, new, &fit)
                    };
                    Some(parts.entry(fit.pair).or_insert_with(written).clone())
                };
                let old = &stored.call.outline;
                let mut fields = Vec::new();
                for pair in field_pairs(live, old).map(|it| Pair { old: it.new, new: it.old, ..it })
                {
                    let crate::matching::Place::Field(key) = pair.place else { continue };
                    fields.extend(revise(&pair).map(|part| (key.to_owned(), part)));
                }
                let pairs =
                    message_pairs((&old.messages, &live.messages), &mut self.shelf.shapes, |_| {
                        false
                    });
                let messages = pairs
                    .iter()
                    .filter_map(revise)
                    .fold(Messages::default(), |list, it| outliner.then(&list, it));
                let kept_before = old.fields[..old.messages_at]
                    .iter()
                    .filter(|(key, _)| fields.iter().any(|it| it.0 == *key));
                if stored.call.has_messages {
                    requests.entry(stored.number).or_insert(Outline {
                        messages_at: kept_before.count(),
                        fields,
                        messages,
                    });
                }
            }
            updates.extend(
                (!requests.is_empty()).then(|| Update {
                    path: source.path.clone(),
                    requests,
                    facts: remembered,
                    dated: has_new_date
                        .then(|| self.surroundings.started.strftime("%FT%T%:z").to_string()),
                }),
            );
        }
        updates
    }

    /// Of a request that was just accepted after a fault, keeps for the update only what a run
    /// without the fault would send too: not the `fields` that the recovery changed, and not a
    /// history that has its leftovers.
    pub(crate) fn keep_recovery_off_tape(
        &mut self,
        fit: &Fit,
        has_leftovers: bool,
        fields: &[String],
    ) {
        let is_own = |change: &Change| !has_leftovers || !change.pointer.starts_with("/messages");
        let accepted = self.drifted.pop_if(|(slot, _)| *slot == fit.slot);
        let Some((slot, mut live)) = accepted.filter(|_| fit.drift().any(is_own)) else { return };
        let recorded = &self.shelf.stored[slot].call.outline;
        live.fields.retain(|(key, _)| !fields.contains(key));
        live.fields.extend(recorded.fields.iter().filter(|(key, _)| fields.contains(key)).cloned());
        if has_leftovers {
            live.messages = recorded.messages.clone();
        }
        self.drifted.push((slot, live));
    }
}

fn adds_date(change: &Change) -> bool {
    match (&change.old, &change.new) {
        (Some(Value::Text(old)), Some(Value::Text(new))) => {
            changed_words(old, new).into_iter().any(|it| is_near_date(new, it.new))
        }
        (_, new) => new.iter().map(Value::to_string).any(|text| is_near_date(&text, 0..text.len())),
    }
}

struct Reviser<'a> {
    source: &'a Source,
    facts: &'a Facts,
    /// The secrets of this run's headers and environment.
    keys: &'a HashSet<String>,
    remembered: &'a mut RememberedFacts,
}

impl Reviser<'_> {
    /// The live part, in which each string that has not drifted is as recorded.
    fn part(&mut self, old: Option<&Part>, new: &Part, fit: &PartFit) -> Part {
        let old = old.map(|part| Value::of(part.document().root(), Position::Data, Policy::EXACT));
        let (mut recorded, mut named) = (HashMap::new(), Vec::new());
        old.iter().for_each(|old| {
            old.each_text("", &mut |_, text| {
                recorded.insert(self.source.leeway.fill(text).unwrap_or_else(|| text.into()), text);
                named.extend(look_alikes(text).map(|(_, name)| name));
            });
        });
        let restored =
            HashMap::<_, _>::from_iter(fit.restored.iter().map(|(live, it)| (&**live, &**it)));
        let placeholders = self.placeholders(&named);
        let mut revise = |role: Role, live: &str| {
            let text = restored.get(live).copied().unwrap_or(live);
            let with = match recorded.get(text) {
                Some(&as_recorded) => as_recorded.to_owned(),
                None if matches!(role, Role::Id | Role::Opaque) => text.into(),
                None => {
                    let text = self.with_recorded_values(text, !restored.contains_key(live));
                    placeholders.hide(&text).unwrap_or(text)
                }
            };
            vec![Edit { span: 0..live.len(), with }]
        };
        let text = rewrite::json(&new.document(), &mut revise).unwrap_or_else(|| new.text().into());
        self.remembered
            .extend(placeholders.remembered().into_iter().filter(|(_, it)| it.has_placeholder()));
        // Whole again, since a field's name may be what shows its value to be secret.
        let hidden = self.source.leeway.redactor.hide_json(&text);
        Part::new(&json::compact(Part::new(&hidden).document().root()))
    }

    /// The facts that the recorded part has placeholders for, then any that must stay off a tape.
    fn placeholders(&self, named: &[&str]) -> Placeholders {
        let tape = self
            .source
            .leeway
            .facts
            .iter()
            .filter(|it| it.then.has_placeholder() && named.contains(&&*it.name));
        let tape = tape.map(|fact| (&*fact.name, &*fact.in_recording, fact.then.clone()));
        let run =
            self.facts.iter().map(|fact| (&*fact.name, &*fact.value, self.facts.remember(fact)));
        let is_free = |name: &str| {
            self.source.manifest.facts.get(name).is_none_or(Remembered::has_placeholder)
        };
        Placeholders::of_each(
            tape.chain(run.filter(|(name, _, it)| it.has_placeholder() && is_free(name))),
        )
    }

    /// New text may quote a secret or, if it was not lined up with recorded text, today's date.
    fn with_recorded_values(&self, text: &str, is_all_new: bool) -> String {
        let bindings = &self.source.bindings;
        let keys = self.keys.iter().map(|key| (msgtape_tape::redact::PLACEHOLDER, &**key));
        let plain = self.source.leeway.facts.iter().filter(|it| !it.then.has_placeholder());
        let is_private = |name: &str| {
            self.facts.iter().any(|it| it.name == name && self.facts.remember(it).value().is_none())
        };
        let plain = plain
            .filter(|it| is_private(&it.name))
            .filter_map(|it| Some((&*it.in_recording, it.now.as_deref()?)));
        let values = bindings
            .recorded_values()
            .filter(|_| is_all_new)
            .chain(bindings.secrets())
            .chain(keys)
            .chain(plain);
        let mut edits = Vec::new();
        for (recorded, now) in values.filter(|(_, now)| now.len() >= 3) {
            let spans = text.match_indices(now).map(|(at, _)| at..at + now.len());
            let whole =
                spans.filter(|span| !splits_word(text, span.start) && !splits_word(text, span.end));
            edits.extend(whole.map(|span| Edit { span, with: recorded.into() }));
        }
        rewrite::text(text, &mut |_, _: &str| edits.clone()).unwrap_or_else(|| text.into())
    }
}
