//! The wire view: what one attempt sends of the transcript.

mod fingerprint;
mod pairing;
mod strip;

use msgtape_protocol::Block;

use crate::Entry;
pub(crate) use fingerprint::Fingerprint;
use pairing::Unsendable;
pub use strip::PLACEHOLDER;
use strip::Signatures;

/// The messages of one request.
#[derive(Debug)]
pub(crate) struct View<'t> {
    pub messages: Vec<Message<'t>>,
    /// What the thinking of the next reply will be signed over.
    pub prefix: Fingerprint,
    /// The view ends after this many transcript entries.
    pub entries: usize,
}

#[derive(Debug)]
pub(crate) struct Message<'t> {
    pub entry: &'t Entry,
    pub blocks: Vec<&'t Block>,
}

/// Which advisor calls and results a request holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AdvisorHistory {
    /// None.
    Stripped,
    /// Those from this transcript entry on.
    From(usize),
}

impl AdvisorHistory {
    fn covers(self, entry: usize) -> bool {
        matches!(self, Self::From(first) if entry >= first)
    }
}

impl<'t> View<'t> {
    /// `preamble` stands for the system prompt and the tools.
    pub fn of(
        entries: &'t [Entry],
        history: AdvisorHistory,
        preamble: Fingerprint,
        checks_prefixes: bool,
    ) -> Self {
        let shown = standing(entries);
        let unsendable = Unsendable::find(&shown, history);
        if !ends_well(&shown, &unsendable) {
            let asked = entries.iter().rposition(|entry| entry.received().is_none());
            let entries = &entries[..asked.map_or(0, |last| last + 1)];
            return Self::of(entries, history, preamble, checks_prefixes);
        }
        let messages = Vec::with_capacity(shown.len());
        let mut view = Self { messages, prefix: preamble, entries: entries.len() };
        for (at, entry) in shown {
            let blocks = match entry.received() {
                None => entry.blocks().iter().collect(),
                Some(received) => {
                    let signatures = match (checks_prefixes, received.prefix == Some(view.prefix)) {
                        (false, _) => Signatures::Unchecked,
                        (true, true) => Signatures::Intact,
                        (true, false) => Signatures::Broken,
                    };
                    strip::reply(entry.blocks(), |block| unsendable.has(at, block), signatures)
                }
            };
            view.push(Message { entry, blocks });
        }
        view
    }

    fn push(&mut self, message: Message<'t>) {
        if !message.blocks.is_empty() {
            let prefix = self.prefix.then(message.entry.role());
            self.prefix = message.blocks.iter().fold(prefix, |so_far, b| so_far.then_block(b));
            self.messages.push(message);
        }
    }
}

/// The entries that no later reply has replaced, with their places.
pub(crate) fn standing(entries: &[Entry]) -> Vec<(usize, &Entry)> {
    let mut shown = Vec::with_capacity(entries.len());
    let mut rest = entries.iter().enumerate().rev();
    let mut replaced = 0;
    while let Some((at, entry)) = rest.nth(replaced) {
        replaced = entry.received().map_or(0, |received| received.replaces);
        shown.push((at, entry));
    }
    shown.reverse();
    shown
}

/// Replies may end a request only to resume a pause, with all their calls. Else they are a prefill.
fn ends_well(shown: &[(usize, &Entry)], unsendable: &Unsendable) -> bool {
    let mut last_replies =
        shown.iter().rev().map_while(|(at, entry)| Some((at, entry.received()?)));
    last_replies.all(|(at, received)| {
        let round = &received.reply.round;
        round.complete && round.stop_reason.as_deref() == Some("pause_turn") && !unsendable.any(*at)
    })
}
