//! The best off-the-shelf pair: sse-core, and serde_json into flat, borrowing structs.
//!
//! It does less than we do: it checks no grammar, and leaves each block's start payload unmerged.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use sse_core::{SseDecoder, SseEvent};

#[derive(Default)]
pub struct Message {
    pub id: String,
    pub model: String,
    pub blocks: Vec<Block>,
    pub stop_reason: Option<String>,
    pub usage: Usage,
}

#[derive(Default)]
pub struct Block {
    pub kind: String,
    pub start: String,
    pub text: String,
    pub input: String,
    pub signature: String,
    pub citations: Vec<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: u64,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(default)]
    index: usize,
    delta: Option<Delta<'a>>,
    content_block: Option<&'a RawValue>,
    message: Option<Start<'a>>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Start<'a> {
    id: &'a str,
    model: &'a str,
    usage: Usage,
    #[serde(borrow)]
    content: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow, alias = "thinking")]
    text: Option<Text<'a>>,
    partial_json: Option<Text<'a>>,
    signature: Option<Text<'a>>,
    citation: Option<&'a RawValue>,
    stop_reason: Option<&'a str>,
}

/// serde borrows a `Cow` only when it is a field of its own, not inside an `Option`.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Typed<'a> {
    r#type: &'a str,
}

pub struct Reader {
    decoder: SseDecoder,
    pub message: Message,
}

impl Reader {
    pub fn new() -> Self {
        let limit = msgtape_protocol::limits::EVENT_BYTES.try_into().expect("it is not zero");
        Self { decoder: SseDecoder::with_limit(limit), message: Message::default() }
    }

    pub fn feed(&mut self, mut chunk: &[u8]) -> anyhow::Result<()> {
        while let Some(event) = self.decoder.next(&mut chunk) {
            if let SseEvent::Message(event) = event? {
                self.message.apply(serde_json::from_str(&event.data)?)?;
            }
        }
        Ok(())
    }
}

impl Message {
    fn apply(&mut self, event: Event<'_>) -> serde_json::Result<()> {
        match (event.r#type, event.delta, event.content_block, event.message) {
            ("content_block_delta", Some(delta), ..) => self.blocks[event.index].apply(delta),
            ("content_block_start", _, Some(start), _) => self.blocks.push(Block::new(start)?),
            ("content_block_stop", ..) if !self.blocks[event.index].input.is_empty() => {
                serde_json::from_str::<&RawValue>(&self.blocks[event.index].input)?;
            }
            ("message_start", .., Some(start)) => {
                (self.id, self.model, self.usage) =
                    (start.id.into(), start.model.into(), start.usage);
                self.blocks =
                    start.content.into_iter().map(Block::new).collect::<Result<_, _>>()?;
            }
            ("message_delta", Some(delta), ..) => {
                self.stop_reason = delta.stop_reason.map(Into::into);
                let usage = event.usage.unwrap_or_default();
                let input_tokens = usage.input_tokens.or(self.usage.input_tokens);
                self.usage = Usage { input_tokens, ..usage };
            }
            _ => {}
        }
        Ok(())
    }
}

impl Block {
    fn new(start: &RawValue) -> serde_json::Result<Self> {
        let kind = serde_json::from_str::<Typed>(start.get())?.r#type.into();
        Ok(Self { kind, start: start.get().into(), ..Self::default() })
    }

    fn apply(&mut self, delta: Delta<'_>) {
        if let Some(text) = delta.text {
            self.text.push_str(&text.0);
        } else if let Some(fragment) = delta.partial_json {
            self.input.push_str(&fragment.0);
        } else if let Some(signature) = delta.signature {
            self.signature = signature.0.into();
        } else if let Some(citation) = delta.citation {
            self.citations.push(citation.to_owned());
        }
    }
}
