//! The digest of one exchange.

use std::collections::BTreeMap;

use msgtape_protocol::json::Json;
use msgtape_protocol::sse::Frame;
use msgtape_protocol::{Block, BlockEnd, BlockKind, BlockRef, Delta, Event, Listener};

use super::origins::Key;
use super::prefix::{History, Prefix};
use super::{digest, sealed, threads};
use crate::request::{Role, View};
use crate::response::{Cursor, Spot};
use crate::shape::is_scrubbed;
use msgtape_protocol::outline::Id;

/// The digest of one exchange, by which later requests are judged. It holds no prose.
#[derive(Debug, Default)]
pub(super) struct Served {
    pub id: Option<Id>,
    pub is_complete: bool,
    /// Equal for equal responses.
    pub content: Id,
    /// Of all its text blocks, joined.
    text: Id,
    pub thinking: Vec<Thinking>,
    pub advice: Vec<Advice>,
    /// What else must come back unchanged, and where it is.
    pub sealed: Vec<(Key, Spot)>,
    /// Its calls, to the client and to the server.
    pub calls: Vec<Id>,
    pub client_calls: Vec<ClientCall>,
    /// Whether it resumed a turn whose earlier calls are not known.
    pub may_lack_calls: bool,
    /// Whether a model declined in it. The server then keeps no thread that ends here.
    pub was_declined: bool,
    was_paused: bool,
    /// Where its id is.
    pub id_at: Spot,
    /// Its server calls without a result, by id, and whether each is to the advisor.
    pub pending: BTreeMap<String, bool>,
    pub occasion: Occasion,
}

/// What the request says of its response. The default is for an unknown request.
#[derive(Debug, Default)]
pub(super) struct Occasion {
    /// What its thinking is bound to, if the whole history is known.
    pub prefix: Option<Prefix>,
    /// Whether it is known to have begun an assistant message, and not to have resumed one.
    pub opens_a_message: bool,
    /// The id of the response whose thread it continued.
    pub continues: Option<Id>,
    /// Whether it went on with that response's turn, so that its calls are still open.
    pub resumes_turn: bool,
    /// The digest of each field that a thread keeps fixed, if it is in a thread.
    pub fixed_fields: Vec<Id>,
}

#[derive(Debug, Clone)]
pub(super) struct ClientCall {
    pub id: String,
    /// `None` if an earlier response of the turn made it.
    pub at: Option<Spot>,
    /// Whether a fallback came after it, so that it needs no result.
    pub is_declined: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Thinking {
    pub seal: Id,
    pub is_scrubbed: bool,
    /// Whether its model went on to decline, so that it is to be left out.
    pub is_declined: bool,
    /// `None` for a redacted block.
    pub text: Option<Id>,
    /// The block's place in the content.
    pub ordinal: usize,
    pub at: Spot,
}

#[derive(Debug)]
pub(super) struct Advice {
    pub call: Id,
    pub content: Id,
    pub at: Spot,
}

/// Builds a [`Served`] from what the parser reports.
#[derive(Default)]
pub(super) struct Reader {
    served: Served,
    cursor: Cursor,
    text: String,
    /// The ordinal, start and text so far of each open block. Only thinking has its text kept.
    open: Vec<(usize, Spot, Option<String>)>,
}

impl Served {
    /// Marks all that it has so far as the work of a model that declined.
    fn decline(&mut self) {
        self.was_declined = true;
        self.thinking.iter_mut().for_each(|thinking| thinking.is_declined = true);
        self.client_calls.iter_mut().for_each(|call| call.is_declined = true);
        self.pending.clear();
    }

    /// Each key, with the index of the thinking block, advisor result or sealed value that it belongs to.
    pub fn keys(&self) -> Vec<(Key, usize)> {
        let mut keys = Vec::from_iter(self.id.map(|id| (Key::MessageId(id), 0)));
        keys.extend(self.advice.iter().enumerate().map(|(at, it)| (Key::Advice(it.call), at)));
        keys.extend(self.sealed.iter().enumerate().map(|(at, (key, _))| (*key, at)));
        let paused = self.client_calls.iter().filter(|_| self.was_paused);
        keys.extend(paused.map(|call| (Key::PausedCall(Id::of(&call.id)), 0)));
        if self.thinking.is_empty() {
            return keys;
        }
        for (at, thinking) in self.thinking.iter().enumerate() {
            let text = thinking.text.filter(|text| *text != Id::of(""));
            keys.push((Key::Seal(thinking.seal), at));
            keys.extend(text.map(|text| (Key::ThinkingText(text), at)));
        }
        keys.extend(self.calls.iter().map(|id| (Key::Call(*id), 0)));
        let history = self.occasion.prefix.as_ref().map(|prefix| prefix.history.content);
        keys.extend(history.map(|history| (Key::Reply(history, self.text), 0)));
        keys
    }
}

/// What must not change in an advisor result: its kind, and the advice or the error.
pub(super) fn advice_digest(result: Json<'_>) -> Id {
    let field = |key| digest::of_string(result.get("content").and_then(|content| content.get(key)));
    ["type", "text", "encrypted_content", "error_code"]
        .map(field)
        .into_iter()
        .fold(Id::default(), Id::then)
}

impl Occasion {
    /// `history` is that of all the request's messages.
    pub fn of(request: &View<'_>, history: History) -> Self {
        let continues = request.continued_thread().map(|id| digest::of_string(Some(id)));
        let ends_with_user = request.messages.last().is_some_and(|last| last.role == Role::User);
        Self {
            prefix: continues.is_none().then(|| Prefix::of(request, history)),
            opens_a_message: ends_with_user && !request.resumes_by_token(),
            continues,
            resumes_turn: request.messages.iter().all(|message| message.role != Role::User),
            fixed_fields: threads::fixed_fields(request),
        }
    }
}

impl Reader {
    /// Whether a later request can be judged by more than the response itself.
    pub fn has_thinking(&self) -> bool {
        !self.served.thinking.is_empty()
    }

    pub fn finish(self, occasion: Occasion) -> Served {
        let text = Id::of(self.text);
        Served { text, content: self.served.content.then(text), occasion, ..self.served }
    }
}

impl Listener for Reader {
    #[inline]
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Text { text, .. } => self.text.push_str(text),
            Event::Round(round) => {
                self.served.is_complete = round.complete;
                self.served.was_paused = round.stop_reason.as_deref() == Some("pause_turn");
                if round.stop_reason.as_deref() == Some("refusal") {
                    self.served.decline();
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn frame(&mut self, frame: &Frame<'_>, data: Option<Json<'_>>) {
        if data.is_some() {
            self.cursor.move_to(frame);
        }
    }

    fn message_start(&mut self, message: Json<'_>) {
        let id = message.get("id").filter(|id| !id.is_str("") && !is_scrubbed(id.raw()));
        self.served.id = id.map(|id| digest::of_string(Some(id)));
        self.served.id_at = self.cursor.spot(id.unwrap_or(message));
    }

    fn block_start(&mut self, at: BlockRef, start: Json<'_>) {
        let spot = self.cursor.spot(start);
        let text = (at.kind == BlockKind::Thinking)
            .then(|| start.text("thinking").unwrap_or_default().into());
        self.open.push((at.ordinal, spot, text));
        self.served.sealed.extend(sealed::keys(start).into_iter().map(|key| (key, spot)));
        if at.kind == BlockKind::Fallback {
            self.served.decline();
        } else if at.kind == BlockKind::AdvisorResult {
            let (call, content) =
                (digest::of_string(start.get("tool_use_id")), advice_digest(start));
            self.served.advice.push(Advice { call, content, at: spot });
            self.served.content = self.served.content.then(content);
        }
    }

    #[inline]
    fn block_delta(&mut self, at: BlockRef, delta: Delta<'_>) {
        if matches!(delta, Delta::Thinking(_) | Delta::Signature(_))
            && let Some((_, spot, Some(text))) =
                self.open.iter_mut().rfind(|open| open.0 == at.ordinal)
        {
            match delta {
                Delta::Thinking(more) => text.push_str(more),
                _ => *spot = self.cursor.event(),
            }
        }
    }

    fn block_end(&mut self, at: BlockRef, block: &Block, end: BlockEnd) {
        let Some(position) = self.open.iter().rposition(|open| open.0 == at.ordinal) else {
            return;
        };
        let ((ordinal, spot, text), served) = (self.open.remove(position), &mut self.served);
        let seal =
            block.signature().or(block.fields.text("data")).filter(|_| at.kind.is_thinking());
        match (seal, block.call_id()) {
            _ if end == BlockEnd::Withdrawn => {}
            (Some(seal), _) => {
                let is_scrubbed = is_scrubbed(seal);
                let (seal, text) = (Id::of(seal), text.map(Id::of));
                served.content = served.content.then(seal).then(text.unwrap_or_default());
                served.thinking.push(Thinking {
                    seal,
                    is_scrubbed,
                    is_declined: false,
                    text,
                    ordinal,
                    at: spot,
                });
            }
            (_, Some(id)) if at.kind.is_call() => {
                served.content = served.content.then(Id::of(id));
                served.calls.push(Id::of(id));
                if at.kind != BlockKind::ToolUse {
                    served.pending.insert(id.into(), at.kind == BlockKind::AdvisorCall);
                } else if block.finished {
                    served.client_calls.push(ClientCall {
                        id: id.into(),
                        at: Some(spot),
                        is_declined: false,
                    });
                }
            }
            (_, Some(id)) => drop(served.pending.remove(id)),
            (None, None) => {}
        }
    }
}
