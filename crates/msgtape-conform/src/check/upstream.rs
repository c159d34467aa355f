//! Checks of what a client or a gateway sent to the upstream.

use std::time::Duration;

use msgtape_protocol::json::{Document, Field, Json, Object, compact};
use msgtape_protocol::{Block, BlockKind, Message};
use msgtape_rules::{RequestContext, check_request_body};
use msgtape_tape::{Request, Response};

use super::compare::covers;
use super::{Miss, Trial, Verdict, require};
use crate::Mismatch;
use crate::observation::{Held, Received};

/// What a gateway may set as it likes.
const ROUTING: [&str; 2] = ["model", "stream"];

/// What it may add, since the answer does not depend on it.
const BOOKKEEPING: [&str; 4] = ["metadata", "cache_control", "service_tier", "inference_geo"];

/// Values that say no more than an absent field does.
const DEFAULTS: [&str; 9] = [
    "null",
    "[]",
    "{}",
    "\"\"",
    "false",
    "1",
    "1.0",
    r#"{"type":"auto"}"#,
    r#"{"type":"disabled"}"#,
];

impl<'a> Trial<'a> {
    /// The upstream's first response.
    pub(super) fn served(self) -> Result<&'a Response, Miss> {
        Ok(self.nth_call(0)?.exchange.response.as_ref().expect("every request is answered"))
    }

    pub(super) fn calls(self, count: usize) -> Verdict {
        let mut observed = self.seen.received.len().to_string();
        if let (true, Err(Miss::Wrong(change))) = (self.seen.received.len() > 1, self.same_retry())
        {
            let Mismatch { at, expected: first, observed: second } = change;
            observed += &format!(", and in the second {at} is {second}, not {first}");
        }
        require(self.seen.received.len() == count, "requests upstream", count.to_string(), observed)
    }

    pub(super) fn same_retry(self) -> Verdict {
        let body = |nth| self.nth_call(nth).map(|call| body_of(&call.exchange.request));
        let (first, second) = (body(0)?, body(1)?);
        parsed(first)?;
        covers("request", "", first, second)?;
        let reversed = |m: Mismatch| Mismatch { expected: m.observed, observed: m.expected, ..m };
        Ok(covers("request", "", second, first).map_err(reversed)?)
    }

    pub(super) fn waits(self, least_ms: u64) -> Verdict {
        let waited = self.nth_call(1)?.at - self.nth_call(0)?.at;
        // Timers may fire a little early, and clocks differ.
        let holds = waited >= Duration::from_millis(least_ms).mul_f32(0.9);
        let observed = format!("{} ms", waited.as_millis());
        require(holds, "the wait before the retry", format!("{least_ms} ms or more"), observed)
    }

    pub(super) fn valid_request(self) -> Verdict {
        let request = self.last_request()?;
        let context = RequestContext::live(request);
        match check_request_body(body_of(request), &context).iter().find(|found| found.is_error()) {
            Some(error) => require(false, "request", "one that the API accepts", error.to_string()),
            None => Ok(()),
        }
    }

    pub(super) fn forwards(self, pointer: &str) -> Verdict {
        let mut asked = Object::from(parsed(body_of(&self.seen.asked))?.root());
        if pointer.is_empty() {
            ROUTING.iter().for_each(|key| drop(asked.remove(key)));
        }
        let sent = body_of(self.last_request()?);
        Ok(covers("request", pointer, asked.to_string().as_bytes(), sent)?)
    }

    pub(super) fn forwards_header(self, name: &str) -> Verdict {
        // A list may also be sent as several headers of one name.
        let value = |request: &Request| {
            let all = request.headers.iter().flat_map(|headers| headers.iter());
            let values = all.filter(|(key, _)| *key == name).map(|(_, value)| value.to_owned());
            values.reduce(|list, next| format!("{list},{next}"))
        };
        let asked = value(&self.seen.asked).unwrap_or_default();
        let sent = value(self.last_request()?).unwrap_or("nothing".into());
        let holds = asked.split(',').all(|one| sent.split(',').any(|other| other.trim() == one));
        require(holds, format!("request header {name}"), asked, sent)
    }

    pub(super) fn nothing_added(self) -> Verdict {
        let asked = parsed(body_of(&self.seen.asked))?;
        let sent = parsed(body_of(self.last_request()?))?;
        sent.root().fields().try_for_each(|(key, value)| {
            let is_harmless = asked.root().get(&key).is_some()
                || BOOKKEEPING.contains(&&*key)
                || DEFAULTS.contains(&&*compact(value));
            require(is_harmless, format!("request.{key}"), "nothing", compact(value))
        })
    }

    pub(super) fn echoes(self) -> Verdict {
        let request = parsed(body_of(self.last_request()?))?;
        if request.root().pointer("/thread/previous_message_id").is_some() {
            return Err(Miss::Inconclusive("the client leaves its history to a thread".into()));
        }
        let is_assistant =
            |message: &Json<'_>| message.text("role").as_deref() == Some("assistant");
        let messages = request.root().list("messages").filter(is_assistant);
        let sent: Vec<Block> = messages.flat_map(blocks_of).collect();
        let has_calls = |reply: &Message| reply.blocks(BlockKind::ToolUse).next().is_some();
        let needs_thinking = self.talk.replies.last().is_some_and(has_calls)
            || sent.iter().any(|block| block.kind.is_thinking());
        let earlier = self.talk.replies.iter().flat_map(|reply| reply.content.clone());
        let earlier = earlier.filter(|block| needs_thinking || !block.kind.is_thinking());
        Ok(covers("assistant content sent back", "", &joined(earlier), &joined(sent))?)
    }

    pub(super) fn sends(self, text: &str, wanted: bool) -> Verdict {
        let has = String::from_utf8_lossy(body_of(self.last_request()?)).contains(text);
        let words = |has| format!("{} `{text}`", if has { "has" } else { "lacks" });
        require(has == wanted, "the last request", words(wanted), words(has))
    }

    pub(super) fn unbuffered(self) -> Verdict {
        let observed = match self.seen.held {
            Held::Never => "the gateway asked the upstream for no stream",
            _ => "nothing of it arrived until the upstream went on",
        };
        let expected = "its first part, while the upstream waits";
        require(self.seen.held == Held::Seen, "the block that is held", expected, observed)
    }

    pub(super) fn abort_arrives(self) -> Verdict {
        if matches!(self.seen.held, Held::Never | Held::Unseen) {
            return Err(Miss::Inconclusive(
                "the gateway buffers, so there is no mid-stream".into(),
            ));
        }
        let holds = self.seen.held == Held::HungUp;
        require(holds, "the upstream connection", "closed after the client left", "still read from")
    }

    fn last_request(self) -> Result<&'a Request, Miss> {
        Ok(&self.nth_call(self.seen.received.len().saturating_sub(1))?.exchange.request)
    }

    fn nth_call(self, nth: usize) -> Result<&'a Received, Miss> {
        let (least, observed) = (nth + 1, self.seen.received.len().to_string());
        let too_few = || Mismatch::new("requests upstream", format!("{least} or more"), observed);
        self.seen.received.get(nth).ok_or_else(|| too_few().into())
    }
}

pub(super) fn body_of(request: &Request) -> &[u8] {
    request.body.as_ref().and_then(|body| body.as_whole()).map_or(&[], |bytes| bytes)
}

fn parsed(body: &[u8]) -> Result<Document<'_>, Mismatch> {
    Document::from_bytes(body).map_err(|error| Mismatch::new("request", "JSON", error.to_string()))
}

fn blocks_of(message: Json<'_>) -> Vec<Block> {
    match message.text("content") {
        Some(text) => vec![Block::from_text(text)],
        None => message.list("content").map(Block::from).collect(),
    }
}

/// The blocks as JSON. The model reads the same if text blocks are joined or empty ones left out.
fn joined(blocks: impl IntoIterator<Item = Block>) -> Vec<u8> {
    let mut kept: Vec<Block> = Vec::new();
    for block in blocks {
        let text = block.prose().filter(|_| block.kind == BlockKind::Text);
        match (text, kept.last_mut().filter(|last| last.kind == BlockKind::Text)) {
            (Some(""), _) => {}
            (Some(text), Some(last)) => last.fields.append("text", text),
            _ => kept.push(block),
        }
    }
    Field::array(kept).to_string().into_bytes()
}
