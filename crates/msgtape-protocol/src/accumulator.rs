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
    incomplete: Vec<Block>,
}

#[derive(Debug, Default)]
struct Slot {
    prose: String,
    citations: Vec<Field>,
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
        if !incomplete.is_empty() {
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
        self.incomplete.clear();
        self.slots.push(Slot {
            prose: at.kind.prose_field().and_then(|key| start.text(key)).unwrap_or_default().into(),
            citations: start.list("citations").map(Field::from).collect(),
            block: None,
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
            _ => {}
        }
    }

    fn block_end(&mut self, at: BlockRef, block: &Block, end: BlockEnd) {
        let Slot { prose, citations, .. } = std::mem::take(&mut self.slots[at.ordinal]);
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
            block.fields.set("type", format!("incomplete_{}", block.type_name()));
            self.incomplete.push(block);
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

/// Null never replaces a value.
fn merge(target: &mut Object, update: Json<'_>) {
    for (key, value) in update.fields() {
        if !value.is_null() || target.get(&key).is_none() {
            target.set(&key, value);
        }
    }
}
