//! What a run has served, by which later requests are judged.

use std::collections::BTreeMap;

use bytes::Bytes;
use msgtape_protocol::json::{Document, Json, splice};
use msgtape_protocol::{Catalog, Request};
use msgtape_rules::{Conversation, Finding};
use msgtape_tape::matching::Slot;
use msgtape_tape::{Response, Tape};

#[derive(Debug)]
pub(super) struct History {
    conversation: Conversation<'static>,
    /// For each advisor call whose result a fault replaced, the `content` that the tape has.
    replaced_advice: BTreeMap<String, String>,
}

impl History {
    pub fn new(catalog: Option<&'static Catalog>) -> Self {
        let conversation = Conversation::new(catalog.unwrap_or_else(Catalog::builtin));
        Self { conversation, replaced_advice: BTreeMap::new() }
    }

    pub fn note(&mut self, slot: Slot, request: Bytes, response: &Response) {
        self.conversation.served(slot, &Request::messages(request), response);
    }

    /// Forgets a response that its client abandoned, so that a thread can be continued again.
    pub fn withdraw(&mut self, slot: Slot) {
        self.conversation.withdraw(slot);
    }

    /// Checks a request, alone and against what was served.
    pub fn judge(&mut self, request: &Request) -> Vec<Finding> {
        self.conversation.judge(request)
    }

    /// Notes that `call_id` got an error in place of `recorded`.
    pub fn replace_advice(&mut self, tape: &Tape, call_id: String, recorded: &[u8]) {
        // The recorded client may have added null fields, so its echo is what later requests hold.
        let echo = tape.exchanges.iter().find_map(|exchange| {
            let request = Document::from_bytes(exchange.request.body.as_ref()?.as_whole()?).ok()?;
            let mut results = advice_in(request.root());
            results.find(|(id, _)| id.is_str(&call_id)).map(|(_, content)| content.raw().into())
        });
        let content = echo.unwrap_or_else(|| String::from_utf8_lossy(recorded).into());
        self.replaced_advice.insert(call_id, content);
    }

    /// The request with the recorded advice put back, if it holds any that was replaced.
    pub fn with_recorded_advice(&self, request: &[u8]) -> Option<String> {
        self.replaced_advice.first_key_value()?;
        let request = Document::from_bytes(request).ok()?;
        let restore = |(id, content): (Json<'_>, Json<'_>)| {
            Some((content.span(), self.replaced_advice.get(&*id.as_str()?)?.clone()))
        };
        let edits: Vec<_> = advice_in(request.root()).filter_map(restore).collect();
        (!edits.is_empty()).then(|| splice(request.text(), edits))
    }
}

/// The call id and the content of each advisor result in a request.
fn advice_in(request: Json<'_>) -> impl Iterator<Item = (Json<'_>, Json<'_>)> {
    let blocks = request.list("messages").flat_map(|message| message.list("content"));
    let results = blocks.filter(|block| block.is_type("advisor_tool_result"));
    results.filter_map(|block| block.get("tool_use_id").zip(block.get("content")))
}
