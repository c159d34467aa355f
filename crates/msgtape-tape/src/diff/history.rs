//! Says what each request of a tape changed, against the one before it in its conversation.

use msgtape_protocol::align::Hunk;
use msgtape_protocol::canonical::Policy;
use msgtape_protocol::outline::{Id, IdMap, Messages, Part};

use super::lens::{Lens, RequestView, changed_keys, lists_after};
use crate::{Endpoint, Exchange, Tape};

/// Gives a [`Step`] for each exchange of a tape, in order.
pub struct History<'a> {
    lens: Lens,
    exchanges: &'a [Exchange],
    views: Vec<RequestView>,
    /// The latest exchange with each canonical list of messages, and with each system prompt.
    latest: IdMap<usize>,
}

/// How a request goes on from an earlier one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The number of that exchange.
    pub after: usize,
    /// What it did besides sending that exchange's reply back and adding messages. Secrets are
    /// hidden, and what does not reach the model, such as a moved cache breakpoint, is left out.
    pub changes: Vec<Hunk>,
}

impl<'a> History<'a> {
    /// Starts at the tape's first exchange.
    pub fn of(tape: &'a Tape) -> Self {
        let lens = Lens::new(Policy::SAME, false);
        lens.learn_keys(tape);
        Self { lens, exchanges: &tape.exchanges, views: Vec::new(), latest: IdMap::default() }
    }

    /// The exchange that a request goes on from.
    fn predecessor(&self, view: &RequestView) -> Option<usize> {
        let latest = |id: Id| self.latest.get(&id).copied();
        let (shared, _) = view.messages.split(|it| latest(self.lens.list_id(it)).is_some());
        latest(self.lens.list_id(shared))
            .or_else(|| latest(view.field_id("system")?))
            .or_else(|| latest(Id::of("any")).filter(|_| view.messages.len() > 1))
    }

    fn remember(&mut self, view: &RequestView) {
        let (shared, new) =
            view.messages.split(|it| self.latest.contains_key(&self.lens.list_id(it)));
        let lists = new.iter().map(|(list, _)| *list).chain([shared]).filter(|it| !it.is_empty());
        let ids = lists.map(|list| self.lens.list_id(list)).chain(view.field_id("system"));
        self.latest.extend(ids.chain([Id::of("any")]).map(|id| (id, self.views.len())));
    }

    fn changes(&mut self, earlier: usize, new: &RequestView) -> Vec<Hunk> {
        let old = &self.views[earlier];
        let fields = changed_keys(old, new).into_iter();
        let mut changes =
            Vec::from_iter(fields.flat_map(|key| self.lens.field_hunks(key, old, new)));
        // One message starts a conversation, whatever came before.
        if new.messages.len() <= 1 {
            return changes;
        }
        let response = self.exchanges[earlier].response.as_ref().filter(|it| it.status == 200);
        let reply = response.map(|it| it.reply().message).filter(|it| !it.content.is_empty());
        let reply = reply.and_then(|message| {
            let blocks = Vec::from_iter(message.content.iter().map(|it| it.fields.to_string()));
            let json = format!(r#"{{"role":"assistant","content":[{}]}}"#, blocks.join(","));
            msgtape_protocol::json::Document::parse(&json).is_ok().then(|| Part::new(&json))
        });
        let expected = reply.map_or(old.messages.clone(), |reply| old.messages.then(reply));
        self.lens.learn(&expected);
        let shared = self.shared_length(&expected, &new.messages);
        let (before, after) = (lists_after(&expected, shared), lists_after(&new.messages, shared));
        let mut pairs = self.lens.pair_messages(&before, &after);
        // A request that is sent again lacks the reply, and every request adds messages.
        pairs.retain(|(before, after)| {
            after.is_some() || before.is_some_and(|it| it.len() <= old.messages.len())
        });
        while pairs.pop_if(|(before, _)| before.is_none()).is_some() {}
        for (before, after) in pairs {
            if before.map(|it| self.lens.last_id(it)) != after.map(|it| self.lens.last_id(it)) {
                changes.extend(self.lens.message_hunks(before, after));
            }
        }
        changes
    }

    fn shared_length<'m>(&self, mut one: &'m Messages, mut other: &'m Messages) -> usize {
        while self.lens.list_id(one) != self.lens.list_id(other) {
            let longer = if one.len() >= other.len() { &mut one } else { &mut other };
            *longer = longer.split_last().expect("the longer of two different lists").0;
        }
        one.len()
    }
}

impl Iterator for History<'_> {
    /// `None` for a request that starts afresh, or that is not for a message.
    type Item = Option<Step>;

    fn next(&mut self) -> Option<Option<Step>> {
        let request = &self.exchanges.get(self.views.len())?.request;
        let view = self.lens.view(request);
        let mut step = None;
        if request.endpoint() == Endpoint::Messages && !view.messages.is_empty() {
            step = self.predecessor(&view).map(|earlier| Step {
                after: self.exchanges[earlier].number,
                changes: self.changes(earlier, &view),
            });
            self.remember(&view);
        }
        self.views.push(view);
        Some(step)
    }
}
