//! Ties the blocks of a request to the responses that they came from.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use msgtape_protocol::outline::{Id, IdMap};

use super::served::{ClientCall, Served};
use super::{prefix, returned, sealed, threads};
use crate::request::{Report, View};
use crate::response::Spot;
use crate::{Finding, Location};

/// The responses that were served.
#[derive(Debug, Default)]
pub(super) struct Origins {
    /// `None` marks a key that different responses share, so that it identifies neither.
    by_key: HashMap<Key, Option<Origin>>,
    /// The exchange that continued each response, by the digest of its id.
    pub continued: IdMap<usize>,
    /// The id and the content of the latest response.
    latest: Option<(Id, Id)>,
}

/// Something by which a later request can be tied to a response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// A signature, or redacted data.
    Seal(Id),
    ThinkingText(Id),
    Call(Id),
    /// The id of the call that an advisor result answers.
    Advice(Id),
    /// A request's prefix, and the text of its reply.
    Reply(Id, Id),
    MessageId(Id),
    /// The id of a client call in a response that stopped with `pause_turn`.
    PausedCall(Id),
    /// The id of the call that a web search result answers.
    Search(Id),
    /// The `encrypted_content` of a page that a web search found.
    Page(Id),
    /// The signature of a compaction block.
    SummarySeal(Id),
    /// The text of a signed compaction block.
    SummaryText(Id),
}

/// The response that something came from.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    pub exchange: usize,
    pub served: Arc<Served>,
    /// Which of its thinking blocks, advisor results or sealed values the key belongs to.
    pub item: usize,
    /// False once it has been served for requests with different prefixes, as a replay may do.
    pub has_one_prefix: bool,
}

impl Origins {
    /// Notes what was served. Recording the same response again holds no more memory.
    pub fn record(&mut self, exchange: usize, mut served: Served) {
        if let Some(previous) = served.occasion.continues.filter(|_| served.occasion.resumes_turn) {
            self.carry_calls(previous, &mut served);
        }
        self.latest = served.id.filter(|_| served.is_complete).map(|id| (id, served.content));
        let served = Arc::new(served);
        if let Some(previous) =
            served.occasion.continues.filter(|_| served.is_complete && !served.was_declined)
        {
            self.continued.insert(previous, exchange);
        }
        if let Some(id) = served.id {
            // A replay that starts over hands out the same id afresh.
            self.continued.remove(&id);
        }
        for (key, item) in served.keys() {
            let origin =
                Origin { exchange, served: Arc::clone(&served), item, has_one_prefix: true };
            match self.by_key.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(Some(origin))),
                Entry::Occupied(mut entry) => {
                    let merged = entry.get_mut().take().and_then(|known| known.merge(origin));
                    entry.insert(merged);
                }
            }
        }
    }

    /// The calls of a turn are answered together, once its last response has come.
    fn carry_calls(&self, previous: Id, served: &mut Served) {
        let earlier = self.origin(Key::MessageId(previous)).map(|origin| &origin.served);
        served.may_lack_calls = earlier.is_none_or(|earlier| earlier.may_lack_calls);
        let calls = earlier.iter().flat_map(|earlier| &earlier.client_calls);
        let carried = calls.map(|call| ClientCall {
            id: call.id.clone(),
            at: None,
            is_declined: call.is_declined || served.was_declined,
        });
        let carried: Vec<_> = carried.collect();
        served.client_calls.splice(..0, carried);
    }

    /// Whether the response before it had the same id and other content.
    pub fn repeats_an_id(&self, served: &Served) -> bool {
        let is_repeat = |(id, content)| served.id == Some(id) && served.content != content;
        served.is_complete && self.latest.is_some_and(is_repeat)
    }

    /// Forgets what an exchange served.
    pub fn withdraw(&mut self, exchange: usize) {
        self.continued.retain(|_, by| *by != exchange);
        self.by_key.retain(|_, origin| origin.as_ref().is_none_or(|it| it.exchange != exchange));
    }

    /// Checks a request against what was served.
    pub fn judge(&self, request: &View<'_>) -> Vec<Finding> {
        let mut report = Report::new(request);
        if !self.by_key.is_empty() {
            returned::check(self, request, &mut report);
            sealed::check(self, request, &mut report);
            // An altered block changes the prefix of all that follow it.
            if !report.has_error_in("messages") {
                prefix::check(self, request, &mut report);
            }
            threads::check(self, request, &mut report);
        }
        report.findings.iter_mut().for_each(|finding| finding.is_against_served = true);
        report.findings
    }

    pub fn origin(&self, key: Key) -> Option<&Origin> {
        self.by_key.get(&key)?.as_ref()
    }

    pub fn was_paused(&self, call_id: &str) -> bool {
        self.has(Key::PausedCall(Id::of(call_id)))
    }

    /// Whether any number of responses had this key.
    pub fn has(&self, key: Key) -> bool {
        self.by_key.contains_key(&key)
    }
}

impl Origin {
    /// What a key stands for when it is served a second time.
    fn merge(self, later: Origin) -> Option<Origin> {
        if self.served.content == later.served.content {
            let has_one_prefix =
                self.has_one_prefix && self.served.occasion.prefix == later.served.occasion.prefix;
            (self.item == later.item).then_some(Origin { has_one_prefix, ..later })
        } else {
            // A response that broke off gives way to its retry.
            match (self.served.is_complete, later.served.is_complete) {
                (true, true) => None,
                (true, false) => Some(self),
                (false, _) => Some(later),
            }
        }
    }

    pub fn place(&self, spot: Spot) -> Location {
        Location { exchange: Some(self.exchange), ..spot.into() }
    }

    pub fn is(&self, other: &Origin) -> bool {
        self.served.content == other.served.content
    }
}
