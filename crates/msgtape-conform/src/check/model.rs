//! Checks of a server's message, whose words are a model's and so cannot be foretold.

use std::char::REPLACEMENT_CHARACTER;
use std::ops::RangeInclusive;

use msgtape_protocol::json::{Document, Field, Object};
use msgtape_protocol::{Block, Message};

use super::compare::{BLOCK, MESSAGE};
use super::upstream::body_of;
use super::{Judgement, Miss, Trial, require};
use crate::Mismatch;
use crate::observation::Observation;

impl Trial<'_> {
    pub(super) fn needs(self, block_type: &str) -> Judgement {
        let message = self.message()?;
        let is_cut_short = self.response()?.reply().round.stopped_abruptly();
        // A text is of use even if a limit ended it.
        let whole =
            message.content.len().saturating_sub((is_cut_short && block_type != "text").into());
        if message.content[..whole].iter().any(|block| block.type_name() == block_type) {
            return Ok(());
        }
        Err(Miss::Inconclusive(format!("the model wrote no whole {block_type} block")))
    }

    pub(super) fn needs_room(self) -> Judgement {
        let round = self.response()?.reply().round;
        // A server that blames a limit which it is nowhere near does not get off.
        let is_early = round.usage.output_tokens < self.max_tokens() / 2;
        match round.stop_reason.as_deref() {
            Some("max_tokens") if is_early => Ok(()),
            Some(reason) if round.stopped_abruptly() => {
                Err(Miss::Inconclusive(format!("the model stopped with {reason}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn needs_signature(self) -> Judgement {
        let signed = self.message()?.content.iter().find_map(Block::signature);
        signed.map(drop).ok_or_else(|| Miss::Inconclusive("the thinking is not signed".into()))
    }

    pub(super) fn counts_prompt(self) -> Judgement {
        let usage = self.response()?.reply().round.usage;
        let counts =
            [usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens];
        require(counts != [0; 3], "usage.input_tokens, with the cache's", "1 or more", "0")
    }

    pub(super) fn has_fields(self, fields: &Object) -> Judgement {
        let (expected, message) = (fields.to_string(), self.message()?.to_json());
        Ok(MESSAGE.covers("", expected.as_bytes(), message.as_bytes())?)
    }

    pub(super) fn has_block(self, fields: &Object) -> Judgement {
        let (expected, blocks) = (fields.to_string(), &self.message()?.content);
        let fits =
            |block: &Block| BLOCK.covers("", expected.as_bytes(), block.to_string().as_bytes());
        let holds = blocks.iter().any(|block| fits(block).is_ok());
        let alike = blocks.iter().filter(|block| Some(block.type_name()) == fields.text("type"));
        let observed = Field::array(alike).to_string();
        require(holds, "message.content", format!("a block with {expected}"), observed)
    }

    pub(super) fn lacks_block(self, block_type: &str) -> Judgement {
        let holds = self.message()?.content.iter().all(|block| block.type_name() != block_type);
        require(holds, "message.content", format!("no {block_type} block"), self.seen.summary())
    }

    pub(super) fn filled(self, block_type: &str, field: &str) -> Judgement {
        let blocks = self.message()?.content.iter().enumerate();
        blocks.filter(|(_, block)| block.type_name() == block_type).try_for_each(|(nth, block)| {
            let holds = block.fields.text(field).is_some_and(|text| !text.is_empty());
            let observed = block.fields.get(field).map_or("nothing".into(), Field::to_string);
            require(holds, format!("message.content.{nth}.{field}"), "a text", observed)
        })
    }

    pub(super) fn nothing_replaced(self) -> Judgement {
        self.message()?.content.iter().filter_map(Block::prose).try_for_each(|prose| {
            let holds =
                !prose.trim_end_matches(REPLACEMENT_CHARACTER).contains(REPLACEMENT_CHARACTER);
            require(holds, "the text", "no U+FFFD", prose)
        })
    }

    pub(super) fn between(self, pointer: &str, bounds: RangeInclusive<u64>) -> Judgement {
        let observed = self.value_at(self.seen, pointer)?;
        let holds = observed.parse().is_ok_and(|number| bounds.contains(&number));
        let expected = format!("{} to {}", bounds.start(), bounds.end());
        require(holds, pointer[1..].replace('/', "."), expected, observed)
    }

    pub(super) fn grows(self, pointer: &str) -> Judgement {
        let before = self.value_at(self.earlier.expect("`grows` follows a step"), pointer)?;
        let now = self.value_at(self.seen, pointer)?;
        let holds = now.parse::<u64>().ok() > before.parse().ok();
        require(holds, pointer[1..].replace('/', "."), format!("more than {before}"), now)
    }

    pub(super) fn needs_stop_word(self) -> Judgement {
        let none = || Miss::Inconclusive("the model wrote no word to stop at".into());
        stop_word(self.message()?).map(drop).ok_or_else(none)
    }

    pub(super) fn stops_at_word(self) -> Judgement {
        let unstopped = self.talk.replies.last().expect("`stops-at-word` follows a step");
        let word = stop_word(unstopped).expect("that step needs a stop word");
        let (message, text) = (self.message()?, self.message()?.text());
        require(!text.contains(&word), "the text", format!("an end before `{word}`"), &text)?;
        // The same words as before, ending short of this one, show that the server did stop for it.
        let rest = unstopped.text().strip_prefix(text.trim_end()).map(|rest| rest.contains(&word));
        let has_stopped = match message.envelope.text("stop_reason") {
            Some("stop_sequence") => true,
            Some("max_tokens" | "refusal") => false,
            _ => !text.trim().is_empty() && rest == Some(true),
        };
        if !has_stopped {
            return Err(Miss::Inconclusive("the model chose other words this time".into()));
        }
        let stopped = Object::default().with("stop_reason", "stop_sequence");
        self.has_fields(&stopped.with("stop_sequence", word))
    }

    pub(super) fn stops_at_limit(self) -> Judgement {
        let limit = self.max_tokens();
        let (message, round) = (self.message()?, self.response()?.reply().round);
        let words = message.text().split_whitespace().count() as u64;
        let used = round.usage.output_tokens;
        // No tokenizer makes one token of several words.
        require(words <= 2 * limit, "the text", format!("{limit} tokens at most"), message.text())?;
        if used < limit && round.stop_reason.as_deref() != Some("max_tokens") {
            return Err(Miss::Inconclusive("the model finished within the limit".into()));
        }
        self.has_fields(&Object::default().with("stop_reason", "max_tokens"))
    }

    fn max_tokens(self) -> u64 {
        let request = Document::from_bytes(body_of(&self.seen.asked)).expect("a valid request");
        let limit = request.root().get("max_tokens").and_then(|limit| limit.as_u64());
        limit.expect("the request has a limit")
    }

    /// The JSON text at a pointer into the message, which may also be a token count.
    fn value_at(self, seen: &Observation, pointer: &str) -> Result<String, Miss> {
        let trial = Trial { seen, ..self };
        let body = match trial.response()? {
            response if response.is_stream => trial.message()?.to_json().into(),
            response => response.body.bytes.clone(),
        };
        let body = Document::from_bytes(&body)
            .map_err(|error| Mismatch::new("the response", "JSON", error.to_string()))?;
        Ok(body.root().pointer(pointer).map_or("nothing", |value| value.raw()).into())
    }
}

/// A word of the reply's text that the model has not written before it, and that is not its first.
pub(crate) fn stop_word(reply: &Message) -> Option<String> {
    let prose: String = reply.content.iter().filter_map(Block::prose).collect();
    let text = reply.text();
    let mut words = text.split(|letter: char| !letter.is_alphanumeric()).skip(1);
    let is_new = |word: &&str| {
        let in_text = text.find(*word).filter(|at| *at > 0).map(|at| text.len() - at);
        !word.is_empty() && prose.find(*word).map(|at| prose.len() - at) == in_text
    };
    words
        .clone()
        .filter(|word| word.len() > 3)
        .find(is_new)
        .or_else(|| words.find(is_new))
        .map(Into::into)
}
