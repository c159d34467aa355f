//! Whether a request goes on from one whose reply was harmed, and what it has added.

use std::sync::Arc;

use jiff::Timestamp;
use msgtape_protocol::align::Change;
use msgtape_protocol::canonical::{Policy, Value};
use msgtape_protocol::outline::Outline;
use msgtape_protocol::text::clip;

use super::{Incident, Loss};
use crate::Replay;
use crate::call::Call;
use crate::matching::{Depth, Fit, Pair, PartFit, Place, field_pairs};

/// Unused exchanges that are tried as the next step after a recovery.
const NEXT_STEPS: usize = 8;

/// Characters shown of each message that a recovery added.
const SHOWN: usize = 400;

/// How a request differs from the one whose reply was harmed.
#[derive(Debug)]
pub(super) struct Sequel {
    pub changed_fields: Vec<String>,
    /// The changes within the harmed request's own fields and messages.
    changes: Vec<Change>,
    /// The messages after those.
    pub added: Vec<Value>,
}

impl Sequel {
    pub fn has_more_messages(&self) -> bool {
        !self.added.is_empty()
    }

    pub fn has_other_model(&self) -> bool {
        self.changed_fields.iter().any(|key| key == "model")
    }

    /// Whether the model is told anything new.
    pub fn has_additions(&self) -> bool {
        self.has_more_messages()
            || self.changes.iter().any(|it| it.pointer.starts_with("/messages") && is_addition(it))
    }

    pub fn blocks(&self, role: &str) -> impl Iterator<Item = &Value> {
        self.added.iter().filter(move |it| it.text("role") == Some(role)).flat_map(Value::blocks)
    }

    /// Whether the result for a call is a success, if there is one.
    pub fn result_for(&self, call: &str) -> Option<bool> {
        let result = self.blocks("user").find(|block| block.text("tool_use_id") == Some(call))?;
        Some(result.get("is_error").is_none())
    }

    /// Whether the client has a whole reply, and has answered its calls.
    pub fn has_gone_on(&self, incident: &Incident) -> bool {
        let results = Vec::from_iter(
            self.blocks("user").filter_map(|block| self.result_for(block.text("tool_use_id")?)),
        );
        incident.recovery.lost == Loss::Advice
            || (matches!(incident.recovery.lost, Loss::MessageStop | Loss::StopReason)
                && !results.is_empty()
                && !results.contains(&false))
    }
}

impl Replay {
    /// What a request makes of the one in an incident, if it starts as that one did.
    pub(super) fn sequel(&mut self, nth: usize, live: &Call, now: Timestamp) -> Option<Sequel> {
        let Incident { asked, slot, .. } = &self.incidents[nth];
        let (old, new) = (asked.outline.messages.to_vec(), live.outline.messages.to_vec());
        let added = new.get(old.len()..).filter(|_| asked.route == live.route)?;
        let messages = (0..old.len()).rev().map(|at| Pair {
            place: Place::Message(at),
            old: Some(old[at]),
            new: Some(new[at]),
        });
        let source = &mut self.shelf.sources[self.shelf.stored[*slot].source];
        let mut sequel =
            Sequel { changed_fields: Vec::new(), changes: Vec::new(), added: Vec::new() };
        for pair in
            messages.chain(field_pairs(&asked.outline, &live.outline)).filter(|it| it.old != it.new)
        {
            let (part, _) = source.compare_one(&pair, Depth::Whole, now)?;
            let may_change = |change: &Change| match pair.place {
                Place::Message(at) => {
                    is_strip(change) || (at + 1 == old.len() && is_addition(change))
                }
                Place::Field("system") => is_addition(change),
                Place::Field(key) => !key.is_empty(),
            };
            // A request with other ids is another conversation's, however alike the two are.
            let is_renamed = part.renamings.iter().any(|it| it.kind.is_one_to_one());
            (part.drift.iter().all(may_change)
                && !(is_renamed && matches!(pair.place, Place::Message(_))))
            .then_some(())?;
            if let (Place::Field(key), [_, ..]) = (pair.place, &part.drift[..]) {
                sequel.changed_fields.push(key.into());
            }
            sequel.changes.extend(part.drift.iter().cloned());
        }
        sequel.added =
            added.iter().map(|message| Value::of_message(message, Policy::SAME)).collect();
        Some(sequel)
    }

    /// The unused exchange that a request is, apart from what recoveries have left in it.
    pub(super) fn later_step(
        &mut self,
        related: &[(usize, Sequel)],
        live: &Call,
        now: Timestamp,
    ) -> Option<Fit> {
        let incidents = Vec::from_iter(related.iter().map(|(nth, _)| &self.incidents[*nth]));
        let (latest, (_, sequel)) = (incidents.last()?, related.last()?);
        let length = |slot: usize| self.shelf.stored[slot].call.outline.messages.len();
        let is_cut =
            |it: &Incident| it.is_open() && !matches!(it.recovery.lost, Loss::Advice | Loss::Reply);
        let detours = Vec::from_iter(incidents.iter().filter(|it| it.is_detour || is_cut(it)));
        // The messages between these two places are the recovery's own.
        let gap = detours
            .first()
            .zip(detours.last())
            .map(|(first, last)| (length(first.slot).saturating_sub(1), length(last.slot) + 1));
        // An agent may put a count of tokens into its tool results, and a fault changes that count.
        let may_drift = match latest.is_open() {
            true => latest.recovery.lost == Loss::StopReason && sequel.has_gone_on(latest),
            false => detours.iter().any(|it| it.is_detour),
        };
        let fields = Vec::from_iter(incidents.iter().flat_map(|it| it.changed_fields.clone()));
        let (tape, is_whole) = (
            self.shelf.stored[latest.slot].source,
            latest.recovery.lost != Loss::Content || !latest.is_open(),
        );
        let mut slots = self.shelf.on_route(&live.route).to_vec();
        slots.retain(|&slot| {
            self.shelf.stored[slot].source == tape
                && length(slot) > length(latest.slot) + usize::from(!is_whole)
                && self.ledger.can_serve(slot)
                && self.shelf.status(slot).is_some()
        });
        slots.truncate(if sequel.has_more_messages() { NEXT_STEPS } else { 0 });
        slots.into_iter().find_map(|slot| {
            let pairs = around(gap, &self.shelf.stored[slot].call.outline, &live.outline, &fields)?;
            let parts = self.shelf.sources[tape].compare(&pairs, Depth::Whole, now)?;
            let parts =
                Vec::from_iter(parts.into_iter().map(|part| without_strips(part, gap.is_some())));
            let fit = self.shelf.checked(Fit { parts, ..Fit::blind(slot) });
            let is_allowed =
                |change: &Change| may_drift && change.within.iter().any(|it| it == "tool_result");
            let allows_drift = self.options.matching >= crate::Match::Conversation
                && !fit.is_other_step()
                && (is_whole || fit.drift().all(|it| !it.pointer.starts_with("/messages/")));
            (fit.conflict.is_none()
                && (allows_drift || (fit.drift().all(is_allowed) && !fit.is_other_step())))
            .then_some(fit)
        })
    }

    /// A sequel, for people to read.
    pub(super) fn describe(&self, sequel: &Sequel, live: &Call) -> String {
        let mut lines =
            Vec::from_iter(self.hunks(sequel.changes.iter(), live).iter().map(ToString::to_string));
        for message in &sequel.added {
            let blocks = message.blocks().map(|block| {
                let mut block = block.clone();
                block.change_text(&mut |text| Some(clip(&self.hide(text, live), SHOWN / 4).into()));
                format!(
                    "{}: {}",
                    message.text("role").unwrap_or_default(),
                    clip(&block.to_string(), SHOWN)
                )
            });
            lines.extend(blocks);
        }
        let text = if lines.is_empty() { "the same request".into() } else { lines.join("\n") };
        msgtape_protocol::text::inert(&text).into()
    }
}

/// The pairs of two requests, less the fields that a recovery changed, and less a gap: the recorded
/// messages from `gap.0` up to `gap.1`, and whatever stands in their place.
fn around<'a>(
    gap: Option<(usize, usize)>,
    old: &'a Outline,
    new: &'a Outline,
    fields: &[String],
) -> Option<Vec<Pair<'a>>> {
    let (recorded, live) = (old.messages.to_vec(), new.messages.to_vec());
    let (head, tail) = gap.unwrap_or((recorded.len(), recorded.len()));
    let shift =
        live.len().checked_sub(recorded.len()).filter(|shift| gap.is_some() || *shift == 0)?;
    let pair = |at: usize, shift: usize| {
        Some(Pair {
            place: Place::Message(at + shift),
            old: Some(recorded.get(at)?),
            new: Some(live.get(at + shift)?),
        })
    };
    let messages = (tail..recorded.len())
        .rev()
        .map(|at| pair(at, shift))
        .chain((0..head).map(|at| pair(at, 0)));
    let is_compared = |pair: &Pair<'_>| !fields.iter().any(|key| pair.place == Place::Field(key));
    messages.chain(field_pairs(old, new).filter(is_compared).map(Some)).collect()
}

/// After a gap, the results of calls that were answered within it are missing too.
fn without_strips(part: Arc<PartFit>, has_gap: bool) -> Arc<PartFit> {
    let is_answered = |change: &Change| {
        has_gap
            && change.new.is_none()
            && change.old.as_ref().is_some_and(|it| it.text("type") == Some("tool_result"))
    };
    if part.drift.is_empty()
        || !part.drift.iter().all(|change| is_strip(change) || is_answered(change))
    {
        return part;
    }
    // It is kept under an id of its own, since outside a recovery the same pair is drift.
    Arc::new(PartFit {
        pair: part.pair.then(part.pair),
        renamings: part.renamings.clone(),
        ..PartFit::default()
    })
}

/// Whether thinking or advice was left out or has changed, as the API may need after a fault. The
/// rules judge what is left of them.
fn is_strip(change: &Change) -> bool {
    let is_strippable = |name: &str| {
        name.contains("thinking") || name.starts_with("advisor_") || name == "server_tool_use"
    };
    let type_of =
        |side: &Option<Value>| side.as_ref().and_then(|block| block.text("type").map(String::from));
    change.pointer.starts_with("/messages/")
        && match (type_of(&change.old), &change.new) {
            (Some(name), None) => is_strippable(&name),
            _ => change.within.iter().any(|name| name.starts_with("advisor_")),
        }
}

fn is_addition(change: &Change) -> bool {
    match (&change.old, &change.new) {
        (Some(Value::Text(old)), Some(Value::Text(new))) => {
            new.strip_prefix(old.trim_end()).is_some_and(|more| more.starts_with('\n'))
        }
        (old, _) => old.is_none(),
    }
}
