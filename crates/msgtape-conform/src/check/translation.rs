//! Checks of what a translating gateway made of a chat completion.

use msgtape_protocol::json::{Field, Object, quote};
use msgtape_protocol::{Block, BlockKind, Message};

use super::compare::ECHO;
use super::{Judgement, Miss, Trial, require};
use crate::Mismatch;

impl Trial<'_> {
    /// Chat completions has no blocks, so how the text is divided is the gateway's choice.
    pub(super) fn same_meaning(self) -> Judgement {
        let (sent, given) = (self.step.reply.message(), self.message()?);
        require(
            sent.text() == given.text(),
            "the text",
            quote(&sent.text()),
            quote(&given.text()),
        )?;
        let (sent, given) = (calls_of(&sent), calls_of(given));
        if ECHO.covers("", sent.as_bytes(), given.as_bytes()).is_err() {
            return require(false, "the tool calls", sent, given);
        }
        Ok(())
    }

    pub(super) fn stops_with(self, reasons: &[String]) -> Judgement {
        let given = self.message()?.envelope.text("stop_reason").unwrap_or("null");
        if reasons.iter().any(|reason| reason == given) {
            return Ok(());
        }
        let symptom =
            format!("{:?} {} is {given}", self.step.reply.stop, self.step.reply.has_calls());
        Err(Mismatch::new("stop_reason", reasons.join(" or "), given).with_symptom(symptom).into())
    }

    /// Reasoning is no part of OpenAI's own format, so a gateway may leave it out or mark it as text.
    pub(super) fn same_reasoning(self) -> Judgement {
        let thought = |message: &Message| -> String {
            message.blocks(BlockKind::Thinking).filter_map(Block::prose).collect()
        };
        let (sent, given) = (self.step.reply.message(), self.message()?);
        let is_marked = given.text().contains("<think") && given.text().ends_with(&sent.text());
        if thought(given).is_empty() && (is_marked || self.same_meaning().is_ok()) {
            return Err(Miss::Unsupported("the reply has no thinking block".into()));
        }
        self.same_meaning()?;
        let (sent, given) = (thought(&sent), thought(given));
        require(sent.trim() == given.trim(), "the thinking", quote(&sent), quote(&given))
    }

    pub(super) fn counts_tokens(self, prompt: u64, output: u64) -> Judgement {
        self.message()?;
        let usage = self.response()?.reply().round.usage;
        let cached =
            usage.cache_creation_input_tokens.saturating_add(usage.cache_read_input_tokens);
        let counted = (usage.input_tokens.saturating_add(cached), usage.output_tokens);
        let words =
            |(prompt, output)| format!("{prompt} tokens in, with the cache's, and {output} out");
        let was_sent =
            String::from_utf8_lossy(&self.served()?.body.bytes).contains("prompt_tokens");
        let note = if was_sent { "" } else { "; stream_options.include_usage was not asked for" };
        require(
            counted == (prompt, output),
            "usage",
            words((prompt, output)),
            words(counted) + note,
        )
    }
}

/// The names and inputs, as JSON. A gateway may give calls ids of its own.
fn calls_of(message: &Message) -> String {
    let essence = |call: &Block| -> Object {
        let fields = call.fields.iter().filter(|(key, _)| matches!(*key, "name" | "input"));
        fields.map(|(key, value)| (key, value.clone())).collect()
    };
    Field::array(message.blocks(BlockKind::ToolUse).map(essence)).to_string()
}
