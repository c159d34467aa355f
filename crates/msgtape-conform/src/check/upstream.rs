//! Checks of what a client or a gateway sent to the upstream.

use std::time::Duration;

use msgtape_protocol::json::{Document, Field, Json, Object, compact};
use msgtape_protocol::{Block, BlockKind, Message};
use msgtape_protocol::{Catalog, Request, Response, ThinkingMode};
use msgtape_rules::{RequestContext, check_request_body};

use super::compare::{ECHO, REQUEST};
use super::{Judgement, Miss, Trial, require};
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
    pub(crate) fn served(self) -> Result<&'a Response, Miss> {
        Ok(self.nth_call(0)?.exchange.response.as_ref().expect("every request is answered"))
    }

    pub(super) fn calls(self, count: usize) -> Judgement {
        let mut observed = self.seen.received.len().to_string();
        if let [first, second, ..] = &self.seen.received[..] {
            let [first, second] = [first, second].map(|call| body_of(&call.exchange.request));
            for (key, _) in parsed(first)?.root().fields() {
                if let Err(change) = REQUEST.covers(&format!("/{key}"), first, second) {
                    let Mismatch { at, expected: old, observed: new, .. } = change;
                    observed += &format!("; in the second, {at} is {new}, not {old}");
                }
            }
        }
        require(self.seen.received.len() == count, "requests upstream", count.to_string(), observed)
    }

    pub(super) fn same_retry(self) -> Judgement {
        let body = |nth| self.nth_call(nth).map(|call| body_of(&call.exchange.request));
        let (first, second) = (body(0)?, body(1)?);
        parsed(first)?;
        REQUEST.covers("", first, second)?;
        let reversed = |m: Mismatch| Mismatch::new(m.at, m.observed, m.expected);
        Ok(REQUEST.covers("", second, first).map_err(reversed)?)
    }

    pub(super) fn waits(self, least_ms: u64) -> Judgement {
        let waited = self.nth_call(1)?.at - self.nth_call(0)?.at;
        // Timers may fire a little early, and clocks differ.
        let holds = waited >= Duration::from_millis(least_ms).mul_f32(0.9);
        let observed = format!("{} ms", waited.as_millis());
        require(holds, "the wait before the retry", format!("{least_ms} ms or more"), observed)
    }

    pub(super) fn valid_request(self) -> Judgement {
        let request = self.last_request()?;
        let context = RequestContext::live(request);
        match check_request_body(body_of(request), &context).iter().find(|found| found.is_error()) {
            Some(error) => require(false, "request", "one that the API accepts", error.to_string()),
            None => Ok(()),
        }
    }

    pub(super) fn forwards(self, pointer: &str) -> Judgement {
        let mut asked = Object::from(parsed(body_of(&self.seen.asked))?.root());
        if pointer.is_empty() {
            ROUTING.iter().for_each(|key| drop(asked.remove(key)));
        }
        let sent = body_of(self.last_request()?);
        Ok(REQUEST.covers(pointer, asked.to_string().as_bytes(), sent)?)
    }

    pub(super) fn asks_for_thinking(self) -> Judgement {
        let sent = parsed(body_of(self.last_request()?))?;
        let model = Catalog::builtin().find(&sent.root().text("model").unwrap_or_default());
        let is_adaptive =
            sent.root().get("thinking").is_some_and(|thinking| thinking.is_type("adaptive"));
        match is_adaptive && model.is_some_and(|model| model.supports(ThinkingMode::Adaptive)) {
            true => Ok(()),
            false => self.forwards("/thinking"),
        }
    }

    pub(super) fn forwards_header(self, name: &str) -> Judgement {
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

    pub(super) fn nothing_added(self) -> Judgement {
        let asked = parsed(body_of(&self.seen.asked))?;
        let sent = parsed(body_of(self.last_request()?))?;
        sent.root().fields().try_for_each(|(key, value)| {
            let is_harmless = asked.root().get(&key).is_some()
                || BOOKKEEPING.contains(&&*key)
                || DEFAULTS.contains(&&*compact(value));
            require(is_harmless, format!("request.{key}"), "nothing", compact(value))
        })
    }

    pub(super) fn echoes(self) -> Judgement {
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
        Ok(ECHO.covers("", &json_of(earlier), &json_of(sent))?)
    }

    pub(super) fn sends(self, text: &str, wanted: bool) -> Judgement {
        let has = String::from_utf8_lossy(body_of(self.last_request()?)).contains(text);
        let words = |has| format!("{} `{text}`", if has { "some" } else { "no" });
        require(has == wanted, "the upstream request", words(wanted), words(has))
    }

    pub(super) fn unbuffered(self) -> Judgement {
        let observed = match self.seen.held {
            Held::Never => "the gateway asked the upstream for no stream",
            _ => "nothing of it arrived until the upstream went on",
        };
        let expected = "its first part, while the upstream waits";
        require(self.seen.held == Held::Seen, "the block that is held", expected, observed)
    }

    pub(super) fn abort_arrives(self) -> Judgement {
        if matches!(self.seen.held, Held::Never | Held::Unseen) {
            return Err(Miss::Inconclusive(
                "the gateway buffers, so there is no mid-stream".into(),
            ));
        }
        let holds = self.seen.held == Held::HungUp;
        require(holds, "the upstream connection", "closed after the client left", "still read from")
    }

    pub(super) fn last_request(self) -> Result<&'a Request, Miss> {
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

pub(super) fn parsed(body: &[u8]) -> Result<Document<'_>, Mismatch> {
    Document::from_bytes(body).map_err(|error| Mismatch::new("request", "JSON", error.to_string()))
}

fn blocks_of(message: Json<'_>) -> Vec<Block> {
    match message.text("content") {
        Some(text) => vec![Block::from_text(text)],
        None => message.list("content").map(Block::from).collect(),
    }
}

/// The blocks as JSON. The model reads the same if empty text blocks are left out.
fn json_of(blocks: impl IntoIterator<Item = Block>) -> Vec<u8> {
    let is_said = |block: &Block| block.kind != BlockKind::Text || block.prose() != Some("");
    Field::array(blocks.into_iter().filter(is_said)).to_string().into_bytes()
}
