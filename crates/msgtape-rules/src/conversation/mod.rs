//! Rules over a request and the responses before it.

mod digest;
mod exchange;
pub(crate) mod prefix;
pub(crate) mod returned;
mod served;
pub(crate) mod threads;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use msgtape_protocol::json::Json;

use crate::request::{Report, Request};
use crate::response::Spot;
use crate::{Finding, Location, RequestContext};
use digest::Digest;
pub use exchange::Exchange;
pub use served::Served;

/// What was served so far, in any number of unrelated conversations.
///
/// A block in a request is judged only if something ties it to one response: a signature, a call
/// id, or its text and history. Whatever came from elsewhere is left alone. The work for a request
/// does not grow with the number of exchanges before it.
#[derive(Debug, Default)]
pub struct Conversation {
    /// `None` marks a key that different responses share, so that it identifies neither.
    origins: HashMap<Key, Option<Origin>>,
    /// The exchange that continued each response, by the digest of its id.
    continued: HashMap<Digest, usize>,
}

/// Something by which a later request can be tied to a response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// A signature, or redacted data.
    Seal(Digest),
    ThinkingText(Digest),
    Call(Digest),
    /// The id of the call that an advisor result answers.
    Advice(Digest),
    /// A request's prefix, and the text of its reply.
    Reply(Digest, Digest),
    MessageId(Digest),
}

/// The response that something came from.
#[derive(Debug, Clone)]
struct Origin {
    exchange: usize,
    served: Arc<Served>,
    /// Which of its thinking blocks or advisor results the key belongs to.
    item: usize,
    /// False once it has been served for requests with different prefixes, as a replay may do.
    has_one_prefix: bool,
}

impl Conversation {
    /// Notes what was served. Recording the same response again holds no more memory.
    pub fn record(&mut self, exchange: usize, served: Arc<Served>) {
        if let Some(previous) = served.continues.filter(|_| served.is_complete) {
            self.continued.insert(previous, exchange);
        }
        if let Some(id) = served.id {
            // A replay that starts over hands out the same id afresh.
            self.continued.remove(&id);
        }
        for (key, item) in served.keys() {
            let origin =
                Origin { exchange, served: Arc::clone(&served), item, has_one_prefix: true };
            match self.origins.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(Some(origin))),
                Entry::Occupied(mut entry) => {
                    let merged = entry.get_mut().take().and_then(|known| known.merge(origin));
                    entry.insert(merged);
                }
            }
        }
    }

    /// Checks a request against what was served. It adds to [`check_request`](crate::check_request).
    pub fn judge(&self, request: Json<'_>, context: &RequestContext<'_>) -> Vec<Finding> {
        if self.origins.is_empty() {
            return Vec::new();
        }
        self.judge_view(&Request::new(request, context))
    }

    fn judge_view(&self, request: &Request<'_>) -> Vec<Finding> {
        let mut report = Report::new(request.root, Vec::new());
        if request.context.endpoint.takes_messages() {
            returned::check(self, request, &mut report);
            // An altered block changes the prefix of all that follow it.
            if !report.has_error_in("messages") {
                prefix::check(self, request, &mut report);
            }
            threads::check(self, request, &mut report);
        }
        report.findings
    }

    fn origin(&self, key: Key) -> Option<&Origin> {
        self.origins.get(&key)?.as_ref()
    }
}

impl Origin {
    /// What a key stands for when it is served a second time.
    fn merge(self, later: Origin) -> Option<Origin> {
        if self.served.content == later.served.content {
            let has_one_prefix = self.has_one_prefix && self.served.prefix == later.served.prefix;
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

    fn place(&self, spot: Spot) -> Location {
        Location { exchange: Some(self.exchange), ..spot.into() }
    }

    fn is(&self, other: &Origin) -> bool {
        self.served.content == other.served.content
    }
}
