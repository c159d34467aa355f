//! [`proptest`](mod@proptest) strategies for replies and streams, valid and damaged.
//!
//! A failing case prints as its blocks and its damage, a line each, and shrinks to a few blocks.
//!
//! ```
//! use msgtape_protocol::{Reply, generate};
//! use proptest::prelude::*;
//!
//! proptest!(|(stream in generate::stream())| {
//!     prop_assert_eq!(Reply::from_stream(stream.body.as_bytes()).message, stream.message);
//! });
//! ```

use std::fmt;
use std::ops::Deref;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use crate::script::{Asked, Step};
use crate::{ApiError, Message, StreamWriter};

const MODEL: &str = "claude-sonnet-4-6";

/// A valid stream.
#[derive(Clone)]
#[non_exhaustive]
pub struct Stream {
    /// The server-sent events.
    pub body: String,
    /// What a correct reader makes of them.
    pub message: Message,
    delta_chars: usize,
}

/// A stream that may be broken. It dereferences to its bytes.
#[derive(Clone)]
pub struct DamagedStream {
    bytes: Vec<u8>,
    original: Stream,
    damage: Vec<String>,
}

/// The kinds of block, simplest first, since a failure shrinks towards the start.
#[derive(Debug, Clone, Copy)]
enum Family {
    Text,
    Thinking,
    ToolCall,
    Advice,
    CitedText,
    SignatureOnly,
    RedactedThinking,
    EncryptedAdvice,
    AdvisorError,
    WebSearch,
}

#[derive(Debug, Clone, Copy)]
enum Damage {
    Drop,
    Cut,
    ReplaceWithError,
    Repeat,
    Swap,
    Garble,
}

/// Text that is not blank, with escapes, several byte lengths and pieces of the wire format.
pub fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "tide ", "é", "潮", "🌊", "\"", "\\", "\n", "\r\n", "\t", "\u{1b}", "\u{2028}", "\"}}",
        "data: ",
    ];
    prop::collection::vec(select(PIECES), 0..6).prop_map(|pieces| format!("a{}z", pieces.concat()))
}

/// A valid reply with blocks of every family, and a stop reason and usage that fit them.
pub fn message() -> impl Strategy<Value = Message> {
    (step(), any::<u64>().no_shrink())
        .prop_map(|(step, seed)| step.to_message(&Asked::whole(MODEL), seed))
}

/// A valid stream of such a reply, in deltas of any size, with or without padding and a ping.
pub fn stream() -> impl Strategy<Value = Stream> {
    let layout = (0..11usize, any::<bool>(), any::<u64>().no_shrink());
    (step(), layout).prop_map(|(step, (shortening, is_padded, seed))| {
        let (delta_chars, asked) = (11 - shortening, Asked::stream(MODEL));
        let writer = StreamWriter::default();
        let writer = if is_padded { writer.like_the_api() } else { writer };
        let step = step.delta_chars(delta_chars);
        let (body, message) = (step.write(writer, &asked, seed), step.to_message(&asked, seed));
        Stream { body, message, delta_chars }
    })
}

/// A stream whose events may be dropped, repeated, swapped, cut, garbled or replaced by an error.
pub fn damaged_stream() -> impl Strategy<Value = DamagedStream> {
    use Damage::*;
    let kind = select(&[Drop, Cut, ReplaceWithError, Repeat, Swap, Garble][..]);
    let damage = (kind, any::<Index>(), any::<Index>(), any::<u8>());
    (stream(), prop::collection::vec(damage, 0..4)).prop_map(|(original, damages)| {
        let mut events = Vec::from_iter(original.body.split_inclusive("\n\n").map(Vec::from));
        let apply = |(kind, first, second, byte): (Damage, Index, Index, u8)| {
            kind.apply(&mut events, first, second, byte)
        };
        let damage = damages.into_iter().map(apply).collect();
        DamagedStream { bytes: events.concat(), original, damage }
    })
}

fn step() -> impl Strategy<Value = Step> {
    use Family::*;
    const FAMILIES: &[Family] = &[
        Text,
        Text,
        Thinking,
        ToolCall,
        Advice,
        CitedText,
        SignatureOnly,
        RedactedThinking,
        EncryptedAdvice,
        AdvisorError,
        WebSearch,
    ];
    let blocks = prop::collection::vec((select(FAMILIES), text()), 0..6);
    (blocks, any::<bool>()).prop_map(|(blocks, pauses)| {
        let step = blocks.iter().fold(Step::new(), |step, (family, text)| family.add(step, text));
        if pauses { advisor_call(step) } else { step }
    })
}

fn advisor_call(step: Step) -> Step {
    step.block(r#"{"type":"server_tool_use","name":"advisor"}"#)
}

impl Family {
    fn add(self, step: Step, text: &str) -> Step {
        match self {
            Self::Text => step.text(text),
            Self::Thinking => step.thinking(text),
            Self::ToolCall => {
                step.tool("get_tide", format!(r#"{{"port":{},"height":1.50}}"#, json!(text)))
            }
            Self::Advice => step.advisor(text),
            Self::CitedText => step.block(json!({"type": "text", "text": text, "citations": [{
                "type": "char_location", "cited_text": text, "document_index": 0,
                "document_title": null, "start_char_index": 0, "end_char_index": 2,
            }]})),
            Self::SignatureOnly => step.thinking(""),
            Self::RedactedThinking => step.block(json!({"type": "redacted_thinking"})),
            Self::EncryptedAdvice => advisor_call(step).block(json!({
                "type": "advisor_tool_result",
                "content": {"type": "advisor_redacted_result", "encrypted_content": "YWR2aWNl"},
            })),
            Self::AdvisorError => step.advisor_error("overloaded"),
            Self::WebSearch => step
                .block(json!({"type": "server_tool_use", "name": "web_search", "input": {"query": text}}))
                .block(json!({"type": "web_search_tool_result", "content": []})),
        }
    }
}

impl Damage {
    /// Says what it did.
    fn apply(self, events: &mut Vec<Vec<u8>>, first: Index, second: Index, byte: u8) -> String {
        let (at, other) = (first.index(events.len()), second.index(events.len()));
        let within = second.index(events[at].len().max(1));
        let text = String::from_utf8_lossy(&events[at]).into_owned();
        let name = text.lines().next().unwrap_or_default().trim_start_matches("event: ");
        let what = match self {
            Self::Drop => {
                events[at].clear();
                "is dropped".into()
            }
            Self::Cut => {
                events.truncate(at + 1);
                events[at].truncate(within);
                format!("is cut after {within} bytes, and the stream ends")
            }
            Self::ReplaceWithError => {
                let overloaded = ApiError::for_status(529, "Overloaded");
                events[at] = StreamWriter::default().error(&overloaded).into();
                "is replaced by an error".into()
            }
            Self::Repeat => {
                events.insert(other, events[at].clone());
                format!("is also sent before event {}", other + 1)
            }
            Self::Swap => {
                events.swap(at, other);
                format!("is swapped with event {}", other + 1)
            }
            Self::Garble => {
                events[at].insert(within, byte);
                format!("has the byte {byte:#04x} put in at {within}")
            }
        };
        format!("event {} ({name}) {what}", at + 1)
    }
}

impl Deref for DamagedStream {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl AsRef<[u8]> for DamagedStream {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (events, chars) = (self.body.matches("\n\n").count(), self.delta_chars);
        write!(formatter, "a stream of {events} events, with deltas of {chars} characters")?;
        self.message.content.iter().try_for_each(|block| {
            let mut fields = block.fields.clone();
            for key in ["signature", "data"] {
                if fields.get(key).is_some() {
                    fields.set(key, "…");
                }
            }
            write!(formatter, "\n  {fields}")
        })
    }
}

impl fmt::Debug for DamagedStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.original.fmt(formatter)?;
        self.damage.iter().try_for_each(|damage| write!(formatter, "\n  then {damage}"))
    }
}
