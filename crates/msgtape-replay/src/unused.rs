//! Exchanges that no request used up.

use msgtape_protocol::canonical::{Policy, Value};
use msgtape_protocol::outline::{Id, IdMap, Messages};

use crate::shelf::{Shelf, Slot};
use crate::{Problem, ProblemKind, Replay, Verdict};

impl Replay {
    pub(crate) fn report_unused(&self, verdict: &mut Verdict) {
        let unused = self.shelf.answerable().filter(|&slot| !self.ledger.is_used(slot));
        verdict.unused = unused.map(|slot| self.shelf.name(slot)).collect();
        let used = self.shelf.answerable().filter(|&slot| self.ledger.is_used(slot));
        verdict.used_tapes = used.map(|slot| self.shelf.source_of(slot).path.clone()).collect();
        verdict.used_tapes.dedup();
        self.report_unserved(verdict);
        if verdict.unused.is_empty() {
            return;
        }
        if self.options.strict {
            let message = "the run is strict, and not every exchange was used";
            verdict.problems.push(Problem::new(ProblemKind::Unused, message));
        } else if verdict.is_ok()
            && !self.traps.iter().any(|trap| trap.has_harmed())
            && let Some(message) = self.early_stop()
        {
            verdict.problems.push(Problem::new(ProblemKind::Unfinished, &message));
        }
    }

    /// Says where the client stopped, if that was in the middle of a conversation.
    pub(crate) fn early_stop(&self) -> Option<String> {
        let was_asked = |&slot: &Slot| {
            self.ledger.is_used(slot) || self.incidents.iter().any(|it| it.slot == slot)
        };
        let (used, unused): (Vec<_>, Vec<_>) = self.shelf.answerable().partition(was_asked);
        let (last, next) = self.shelf.unfinished(&used, &unused)?;
        let (last, next) = (self.shelf.name(last), self.shelf.name(next));
        Some(format!(
            "the client stopped after {last}, but the recorded conversation goes on with {next}"
        ))
    }
}

impl Shelf {
    fn answerable(&self) -> impl Iterator<Item = Slot> {
        (0..self.stored.len()).filter(|&slot| self.status(slot).is_some())
    }

    /// A used exchange that no used one goes on from, and an unused one of its tape that does.
    fn unfinished(&self, used: &[Slot], unused: &[Slot]) -> Option<(Slot, Slot)> {
        let mut lists = Lists::default();
        let mut marks = |slots: &[Slot]| {
            let recorded = slots.iter().filter(|&&slot| !self.is_step(slot));
            Vec::from_iter(recorded.map(|&slot| (slot, self.marks(slot, &mut lists))))
        };
        let (used, unused) = (marks(used), marks(unused));
        let sequels = |all: &[(Slot, Marks)]| {
            IdMap::<Slot>::from_iter(
                all.iter().rev().flat_map(|(slot, it)| it.follows.iter().map(|id| (*id, *slot))),
            )
        };
        let (continued, left) = (sequels(&used), sequels(&unused));
        used.iter().find_map(|(slot, marks)| {
            let next = *marks.own.iter().find_map(|id| left.get(id))?;
            let goes_on = |id: &Id| continued.get(id).is_some_and(|other| other != slot);
            // Another tape may have the same exchange as its last, and this run may be of that tape.
            let is_alone = self.sources.len() == 1
                || !unused.iter().any(|(twin, it)| {
                    it.request == marks.request
                        && self.stored[*twin].source != self.stored[*slot].source
                });
            let was_retried = self.status(*slot) != Some(200)
                && used.iter().any(|(other, it)| other > slot && it.request == marks.request);
            (next > *slot
                && is_alone
                && !was_retried
                && !marks.own.iter().filter(|_| self.status(*slot) == Some(200)).any(goes_on))
            .then_some((*slot, next))
        })
    }

    fn marks(&self, slot: Slot, lists: &mut Lists) -> Marks {
        let stored = &self.stored[slot];
        let (outline, tape) = (&stored.call.outline, Id::of(stored.source.to_le_bytes()));
        let mut marks = Marks { request: lists.id(&outline.messages), ..Marks::default() };
        let Some(response) = stored.response.as_ref().filter(|_| {
            stored.call.has_messages
                && stored.call.endpoint() == msgtape_protocol::Endpoint::Messages
        }) else {
            return marks;
        };
        let again = marks.request.then(Id::of("again"));
        let reply = response.reply().message;
        if response.status == 200 {
            let ids = reply
                .content
                .iter()
                .filter_map(|block| block.fields.text("id"))
                .chain(reply.envelope.text("id"));
            marks
                .own
                .extend(ids.map(Id::of).chain([marks.request.then(Id::of(reply.text().trim()))]));
        } else {
            marks.own.push(again);
        }
        marks.follows.push(again);
        let newest_reply =
            outline.messages.starts().filter_map(Messages::split_last).take(4).find_map(
                |(before, part)| {
                    let message = Value::of_message(part, Policy::SAME);
                    (message.text("role") == Some("assistant")).then_some((before, message))
                },
            );
        if let Some((before, message)) = newest_reply {
            let text = String::from_iter(message.blocks().filter_map(|block| block.text("text")));
            marks.follows.push(lists.id(before).then(Id::of(text.trim())));
            marks.follows.extend(message.blocks().filter_map(|block| block.text("id")).map(Id::of));
        }
        let thread = outline.field("thread").map(|part| part.document());
        marks
            .follows
            .extend(thread.and_then(|it| Some(Id::of(&*it.root().text("previous_message_id")?))));
        marks.own.iter_mut().chain(&mut marks.follows).for_each(|id| *id = id.then(tape));
        marks
    }
}

/// What ties the exchanges of one conversation together.
#[derive(Default)]
struct Marks {
    /// Of its messages.
    request: Id,
    /// What a request that goes on from this exchange would hold: a call's id, the reply's text after
    /// the same messages, or after an error, the same messages again.
    own: Vec<Id>,
    /// What it holds of the exchange before it.
    follows: Vec<Id>,
}

/// The canonical id of each list of messages.
#[derive(Default)]
struct Lists(IdMap<Id>);

impl Lists {
    fn id(&mut self, messages: &Messages) -> Id {
        let (known, rest) = messages.split(|list| self.0.contains_key(&list.id()));
        let start = self.0.get(&known.id()).copied().unwrap_or_default();
        rest.into_iter().fold(start, |before, (list, message)| {
            *self
                .0
                .entry(list.id())
                .or_insert(before.then(Value::of_message(message, Policy::SAME).id()))
        })
    }
}
