//! The message that a response amounts to.

use std::fmt;

use crate::json::{Field, Json, Object};
use crate::{Block, BlockKind};

/// An assistant message. `Display` gives its API JSON.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message {
    /// Everything but the blocks: `id`, `model`, `stop_reason`, `usage` and any unknown field.
    pub envelope: Object,
    /// The blocks, in order.
    pub content: Vec<Block>,
}

impl Message {
    /// The text blocks, joined.
    pub fn text(&self) -> String {
        self.blocks(BlockKind::Text).filter_map(Block::prose).collect()
    }

    /// The blocks of one kind.
    pub fn blocks(&self, kind: BlockKind) -> impl Iterator<Item = &Block> {
        self.content.iter().filter(move |block| block.kind == kind)
    }

    /// The message as compact API JSON.
    pub fn to_json(&self) -> String {
        let mut out = String::new();
        let envelope = self.envelope.clone().with("content", Field::null());
        envelope.write_with(&mut out, |key, field, out| {
            if key != "content" {
                return field.write(out);
            }
            out.push('[');
            for (at, block) in self.content.iter().enumerate() {
                if at > 0 {
                    out.push(',');
                }
                block.fields.write(out);
            }
            out.push(']');
        });
        out
    }

    /// An empty `content` holds the key's place.
    pub(crate) fn envelope_of(message: Json<'_>) -> Object {
        Object::copy_with(message, |key, value| match key {
            "content" => Field::Raw("[]".into()),
            _ => value.into(),
        })
    }
}

impl From<Json<'_>> for Message {
    fn from(message: Json<'_>) -> Self {
        Self {
            envelope: Self::envelope_of(message),
            content: message.list("content").map(Block::from).collect(),
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.to_json())
    }
}
