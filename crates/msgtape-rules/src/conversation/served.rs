//! The digest of one exchange.

use std::collections::BTreeMap;

use msgtape_protocol::json::Json;
use msgtape_protocol::sse::Frame;
use msgtape_protocol::{Block, BlockEnd, BlockKind, BlockRef, Delta, Event, Listener};
use xxhash_rust::xxh3::Xxh3Default;

use super::Key;
use super::digest::Digest;
use super::prefix::Prefix;
use crate::request::{Request, Role};
use crate::response::{Cursor, Spot};
use crate::shape::is_scrubbed;
use crate::{RequestContext, Response};

/// The digest of one exchange, by which later requests are judged. It holds no prose.
#[derive(Debug, Default)]
pub struct Served {
    pub(super) id: Option<Digest>,
    pub(super) is_complete: bool,
    /// Equal for equal responses.
    pub(super) content: Digest,
    /// Of all its text blocks, joined.
    text: Digest,
    pub(super) thinking: Vec<Thinking>,
    pub(super) advice: Vec<Advice>,
    /// Its calls, to the client and to the server.
    pub(super) calls: Vec<Digest>,
    pub(super) client_calls: Vec<(String, Spot)>,
    /// Its server calls without a result, by id, and whether each is to the advisor.
    pub(super) pending: BTreeMap<String, bool>,
    /// What its thinking is bound to, if the whole request is known.
    pub(super) prefix: Option<Prefix>,
    /// Whether it is known to have begun an assistant message, and not to have resumed one.
    pub(super) opens_a_message: bool,
    /// The id of the response whose thread it continued.
    pub(super) continues: Option<Digest>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Thinking {
    pub seal: Digest,
    pub is_scrubbed: bool,
    /// `None` for a redacted block.
    pub text: Option<Digest>,
    /// The block's place in the content.
    pub ordinal: usize,
    pub at: Spot,
}

#[derive(Debug)]
pub(super) struct Advice {
    pub call: Digest,
    pub content: Digest,
    pub at: Spot,
}

/// Builds a [`Served`] from what the parser reports.
#[derive(Default)]
pub(super) struct Reader {
    served: Served,
    cursor: Cursor,
    text: Xxh3Default,
    /// The ordinal, start and text so far of each open block. Only thinking has its text hashed.
    open: Vec<(usize, Spot, Option<Box<Xxh3Default>>)>,
}

impl Served {
    /// Reads a response as the client got it, and the request as the client sent it.
    pub fn new(request: Option<Json<'_>>, response: Response<'_>) -> Self {
        let mut reader = Reader::default();
        if !response.is_failure() {
            response.parse(&mut reader);
        }
        // Only these make the request worth reading.
        let matters =
            |root: &Json<'_>| !reader.served.thinking.is_empty() || root.get("thread").is_some();
        let request =
            request.filter(matters).map(|root| Request::new(root, &RequestContext::default()));
        reader.finish(request.as_ref())
    }

    /// Each key, with the index of the thinking block or advisor result that it belongs to.
    pub(super) fn keys(&self) -> Vec<(Key, usize)> {
        let mut keys = Vec::from_iter(self.id.map(|id| (Key::MessageId(id), 0)));
        keys.extend(self.advice.iter().enumerate().map(|(at, it)| (Key::Advice(it.call), at)));
        if self.thinking.is_empty() {
            return keys;
        }
        for (at, thinking) in self.thinking.iter().enumerate() {
            let text = thinking.text.filter(|text| *text != Digest::of(""));
            keys.push((Key::Seal(thinking.seal), at));
            keys.extend(text.map(|text| (Key::ThinkingText(text), at)));
        }
        keys.extend(self.calls.iter().map(|id| (Key::Call(*id), 0)));
        keys.extend(self.prefix.as_ref().map(|prefix| (Key::Reply(prefix.messages, self.text), 0)));
        keys
    }
}

/// What must not change in an advisor result: its kind, and the advice or the error.
pub(super) fn advice_digest(result: Json<'_>) -> Digest {
    let field = |key| Digest::of_string(result.get("content").and_then(|content| content.get(key)));
    ["type", "text", "encrypted_content", "error_code"]
        .map(field)
        .into_iter()
        .fold(Digest(0), Digest::then)
}

impl Reader {
    pub fn finish(self, request: Option<&Request<'_>>) -> Served {
        let mut served = self.served;
        served.text = Digest(self.text.digest());
        served.content = served.content.then(served.text);
        if let Some(request) = request {
            served.continues = request.continued_thread().map(|id| Digest::of_string(Some(id)));
            served.opens_a_message =
                request.messages.last().is_some_and(|last| last.role == Role::User)
                    && !request.resumes_by_token();
            if !served.thinking.is_empty() && served.continues.is_none() {
                served.prefix = Some(Prefix::of(request));
            }
        }
        served
    }
}

impl Listener for Reader {
    #[inline]
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Text { text, .. } => self.text.update(text.as_bytes()),
            Event::Round(round) => self.served.is_complete = round.complete,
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
        self.served.id = message.text("id").map(|id| Digest::of(&id));
    }

    fn block_start(&mut self, at: BlockRef, start: Json<'_>) {
        let spot = self.cursor.spot(start);
        let text = (at.kind == BlockKind::Thinking).then(|| {
            let mut text = Box::<Xxh3Default>::default();
            text.update(start.text("thinking").unwrap_or_default().as_bytes());
            text
        });
        self.open.push((at.ordinal, spot, text));
        if at.kind == BlockKind::AdvisorResult {
            let (call, content) =
                (Digest::of_string(start.get("tool_use_id")), advice_digest(start));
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
                Delta::Thinking(more) => text.update(more.as_bytes()),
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
                let (seal, text) = (Digest::of(seal), text.map(|text| Digest(text.digest())));
                served.content = served.content.then(seal).then(text.unwrap_or_default());
                served.thinking.push(Thinking { seal, is_scrubbed, text, ordinal, at: spot });
            }
            (_, Some(id)) if at.kind.is_call() => {
                served.content = served.content.then(Digest::of(id));
                served.calls.push(Digest::of(id));
                if at.kind != BlockKind::ToolUse {
                    served.pending.insert(id.into(), at.kind == BlockKind::AdvisorCall);
                } else if block.finished {
                    served.client_calls.push((id.into(), spot));
                }
            }
            (_, Some(id)) => drop(served.pending.remove(id)),
            (None, None) => {}
        }
    }
}
