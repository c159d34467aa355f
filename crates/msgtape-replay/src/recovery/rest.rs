//! What is left of a reply for a client that has kept its start.

use msgtape_protocol::{Block, BlockKind, Response};

use super::sequel::Sequel;
use crate::convert::with_message;

impl Sequel {
    /// The ids of the server's calls that the client has sent back.
    pub fn kept_server_calls(&self) -> Vec<&str> {
        let calls = self.blocks("assistant").filter(|block| block.text("type") != Some("tool_use"));
        calls.filter_map(|block| block.text("id")).collect()
    }

    /// The reply without what the client has kept or answered, or `None` to serve all of it.
    /// `originals` gives the recorded id for each fresh one.
    pub fn rest_of(&self, reply: &Response, originals: &[(String, String)]) -> Option<Response> {
        let recorded = |id: &str| {
            originals.iter().find(|(fresh, _)| fresh == id).map_or(id, |(_, it)| it).to_owned()
        };
        let answered = self.blocks("user").filter_map(|block| block.text("tool_use_id"));
        let answered =
            Vec::from_iter(answered.filter(|id| self.result_for(id) == Some(true)).map(recorded));
        let kept_text =
            String::from_iter(self.blocks("assistant").filter_map(|block| block.text("text")));
        let is_prefill = self.added.last()?.text("role") == Some("assistant");
        let mut message = reply.reply().message;
        let (mut kept_text, before) = (kept_text.as_str(), message.content.clone());
        let is_kept = |block: &Block, key: &str| {
            self.blocks("assistant")
                .any(|it| it.text(key).is_some() && it.text(key) == block.fields.text(key))
        };
        message.content.retain_mut(|block| match block.kind {
            BlockKind::Text => {
                let text = block.prose().unwrap_or_default().to_owned();
                if let Some(rest) = kept_text.strip_prefix(text.trim_end()) {
                    kept_text = rest.trim_start();
                    return false;
                }
                let kept = std::mem::take(&mut kept_text);
                let rest = text.strip_prefix(kept).or(text.strip_prefix(kept.trim_end()));
                block.fields.set("text", rest.unwrap_or(&text));
                true
            }
            // A new turn starts with thinking of its own.
            BlockKind::Thinking | BlockKind::RedactedThinking => !is_prefill,
            BlockKind::ToolUse => {
                !block.call_id().is_some_and(|id| answered.contains(&recorded(id)))
            }
            _ => !is_kept(block, "id") && !is_kept(block, "tool_use_id"),
        });
        let has_call = message.content.iter().any(|block| block.kind == BlockKind::ToolUse);
        let is_worth_sending = message.content.iter().any(|block| !block.kind.is_thinking())
            && (has_call || message.envelope.text("stop_reason") != Some("tool_use"));
        (message.content != before && (is_worth_sending || is_prefill))
            .then(|| with_message(reply, &message, reply.is_stream))
    }
}
