//! Builds the message from what the parser reports.

use crate::json::{Field, Json, Object};
use crate::{Block, BlockEnd, BlockKind, BlockRef, Delta, Listener, Message};

/// A [`Listener`] that builds the [`Message`]. Unknown blocks and fields survive unchanged.
#[derive(Debug, Default)]
pub struct Accumulator {
    envelope: Object,
    usage: Option<Object>,
    /// By ordinal.
    slots: Vec<Slot>,
    /// Set once a block is withdrawn, and emptied when another starts.
    incomplete: Option<Vec<Block>>,
}

#[derive(Debug, Default)]
struct Slot {
    prose: String,
    citations: Vec<Field>,
    /// A call's input as it was streamed.
    partial_json: String,
    /// Set when the block ends, unless it is withdrawn.
    block: Option<Block>,
}

/// A `message_delta` overwrites these even by leaving them out.
const ALWAYS_OVERWRITTEN: [&str; 3] = ["stop_reason", "stop_sequence", "stop_details"];

impl Accumulator {
    /// The message, whole or partial. Call it after [`Parser::finish`](crate::Parser::finish).
    pub fn into_message(self) -> Message {
        let Self { mut envelope, usage, slots, incomplete } = self;
        if let Some(usage) = usage {
            envelope.set("usage", usage);
        }
        if let Some(incomplete) = incomplete {
            envelope.set("incomplete_content", Field::array(incomplete));
        }
        Message { envelope, content: slots.into_iter().filter_map(|slot| slot.block).collect() }
    }
}

impl Listener for Accumulator {
    fn message_start(&mut self, message: Json<'_>) {
        self.envelope = Message::envelope_of(message);
        self.usage = message.non_null("usage").map(Object::from);
    }

    fn block_start(&mut self, at: BlockRef, start: Json<'_>) {
        self.incomplete.iter_mut().for_each(Vec::clear);
        self.slots.push(Slot {
            prose: at.kind.prose_field().and_then(|key| start.text(key)).unwrap_or_default().into(),
            citations: start.list("citations").map(Field::from).collect(),
            ..Slot::default()
        });
    }

    #[inline]
    fn block_delta(&mut self, at: BlockRef, delta: Delta<'_>) {
        match (at.kind, delta) {
            (BlockKind::Unknown, Delta::Text(_) | Delta::Thinking(_)) => {}
            (_, Delta::Text(text) | Delta::Thinking(text)) => {
                self.slots[at.ordinal].prose.push_str(text);
            }
            (_, Delta::Citation(citation)) => {
                self.slots[at.ordinal].citations.push(citation.into())
            }
            (_, Delta::InputJson(more)) => self.slots[at.ordinal].partial_json.push_str(more),
            _ => {}
        }
    }

    fn block_end(&mut self, at: BlockRef, block: &Block, end: BlockEnd) {
        let Slot { prose, citations, partial_json, .. } =
            std::mem::take(&mut self.slots[at.ordinal]);
        let mut block = block.clone();
        if let Some(key) = at.kind.prose_field() {
            block.fields.set(key, prose);
        }
        if !citations.is_empty() {
            block.fields.set("citations", Field::array(citations));
        }
        if at.kind == BlockKind::Fallback
            && let Some(target) = block.fields.document("to")
            && let Some(model) = target.root().get("model")
        {
            self.envelope.set("model", model);
        }
        if end == BlockEnd::Withdrawn {
            self.incomplete = Some(Vec::from_iter(as_incomplete(block, partial_json)));
        } else {
            self.slots[at.ordinal].block = Some(block);
        }
    }

    fn message_delta(&mut self, event: Json<'_>) {
        for key in ALWAYS_OVERWRITTEN {
            if self.envelope.get(key).is_some() {
                self.envelope.set(key, Field::null());
            }
        }
        for (key, value) in event.fields().filter(|(_, value)| !value.is_null()) {
            match &*key {
                "type" => {}
                "delta" => merge(&mut self.envelope, value),
                "usage" => merge(self.usage.get_or_insert_default(), value),
                _ => self.envelope.set(&key, value),
            }
        }
    }
}

/// An item of `incomplete_content`, as the official SDKs write it. They keep no other kind of block.
fn as_incomplete(mut block: Block, partial_json: String) -> Option<Block> {
    let name = format!("incomplete_{}", block.type_name());
    let fields = &mut block.fields;
    match block.kind {
        BlockKind::Text if fields.raw("citations").is_none_or(|list| list == "[]") => {
            fields.set("citations", Field::null());
        }
        BlockKind::Text => {}
        BlockKind::Thinking => drop(fields.remove("signature")),
        kind if kind.is_call() => {
            fields.remove("input");
            let id = fields.remove("id").unwrap_or_else(Field::null);
            fields.set("tool_use_id", id);
            fields.set("partial_json", partial_json);
        }
        _ => return None,
    }
    fields.set("type", name);
    Some(block)
}

/// Null never replaces a value.
fn merge(target: &mut Object, update: Json<'_>) {
    for (key, value) in update.fields() {
        if !value.is_null() || target.get(&key).is_none() {
            target.set(&key, value);
        }
    }
}
