//! Bedrock's binary event stream, to and from server-sent events.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::errors;
use crate::json::{Document, Json, Object};
use crate::{limits, sse};

/// The content type of Bedrock's streams.
pub const EVENT_STREAM: &str = "application/vnd.amazon.eventstream";

/// A frame's two lengths, and their checksum.
const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

/// The field that Bedrock adds to `message_stop`.
const METRICS: &str = "amazon-bedrock-invocationMetrics";

/// Turns frames into server-sent events. The chunks that it is fed may end anywhere.
#[derive(Debug, Default)]
pub struct FrameDecoder {
    /// The start of a frame whose end has not arrived.
    pending: Vec<u8>,
    /// Stream position of `pending`.
    offset: usize,
    decoded: usize,
}

/// A frame that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("frame {number} of the Bedrock event stream, at byte {offset}, {fault}")]
pub struct FrameError {
    /// Which frame it is, from 1.
    pub number: usize,
    /// Stream position of the frame.
    pub offset: usize,
    /// What is wrong with it.
    pub fault: FrameFault,
}

/// What is wrong with a frame.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameFault {
    /// Its length is less than any frame's, or more than [`limits::EVENT_BYTES`].
    #[error("claims an impossible length of {0} bytes")]
    Length(usize),
    /// The checksum of its lengths, or of all of it, does not fit.
    #[error("has a wrong checksum")]
    Checksum,
    /// Its checksums fit, but not what is inside.
    #[error("is damaged: {0}")]
    Damaged(String),
    /// The stream ends inside it.
    #[error("is cut short after {0} bytes")]
    Truncated(usize),
}

impl FrameDecoder {
    /// Appends the event of each frame that `chunk` completes. After an error, feed nothing more.
    pub fn feed(&mut self, chunk: &[u8], events: &mut Vec<u8>) -> Result<(), FrameError> {
        self.pending.extend_from_slice(chunk);
        let mut rest = &self.pending[..];
        while let Some(frame) = first_frame(rest).map_err(|fault| self.error(fault))? {
            write_event(frame, events).map_err(|fault| self.error(fault))?;
            rest = &rest[frame.len()..];
            self.offset += frame.len();
            self.decoded += 1;
        }
        self.pending.drain(..self.pending.len() - rest.len());
        Ok(())
    }

    /// Fails if the stream has ended inside a frame.
    pub fn finish(&self) -> Result<(), FrameError> {
        match self.pending.len() {
            0 => Ok(()),
            length => Err(self.error(FrameFault::Truncated(length))),
        }
    }

    fn error(&self, fault: FrameFault) -> FrameError {
        FrameError { number: self.decoded + 1, offset: self.offset, fault }
    }
}

/// The frame that `bytes` begin with, once all of it is there.
///
/// The library trusts a length until that many bytes have come, so a damaged one is caught here.
fn first_frame(bytes: &[u8]) -> Result<Option<&[u8]>, FrameFault> {
    let Some(prelude) = bytes.first_chunk::<PRELUDE_BYTES>() else { return Ok(None) };
    let length = u32::from_be_bytes([prelude[0], prelude[1], prelude[2], prelude[3]]) as usize;
    if !(PRELUDE_BYTES + CHECKSUM_BYTES..=limits::EVENT_BYTES).contains(&length) {
        return Err(FrameFault::Length(length));
    }
    verify(prelude)?;
    bytes.get(..length).map(|frame| verify(frame).map(|()| frame)).transpose()
}

fn verify(bytes: &[u8]) -> Result<(), FrameFault> {
    let (covered, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
    (crc32fast::hash(covered).to_be_bytes() == checksum).then_some(()).ok_or(FrameFault::Checksum)
}

fn write_event(frame: &[u8], out: &mut Vec<u8>) -> Result<(), FrameFault> {
    let damaged = |cause: &str| FrameFault::Damaged(cause.into());
    let message = read_message_from(frame).map_err(|error| damaged(&error.to_string()))?;
    let header = |name: &str| {
        let header = message.headers().iter().find(|header| header.name().as_str() == name);
        header.and_then(|header| header.value().as_string().ok()).map_or("", |text| text.as_str())
    };
    let payload = Document::from_bytes(message.payload()).ok();
    let payload = payload.as_ref().map(Document::root);
    let data = match header(":message-type") {
        "event" if header(":event-type") == "chunk" => {
            let bytes =
                payload.and_then(|payload| BASE64_STANDARD.decode(&*payload.text("bytes")?).ok());
            bytes.ok_or_else(|| damaged("its payload has no `bytes` in base64"))?
        }
        // AWS's clients skip the kinds of event that they do not know.
        "event" => return Ok(()),
        "exception" => {
            let text = payload.and_then(errors::message_of);
            let text = text.unwrap_or_else(|| String::from_utf8_lossy(message.payload()).into());
            errors::event_of_exception(header(":exception-type"), &text).to_string().into()
        }
        "error" => errors::event_of_exception(header(":error-code"), header(":error-message"))
            .to_string()
            .into(),
        _ => return Err(damaged("its `:message-type` is not event, exception or error")),
    };
    let event = Document::from_bytes(&data).ok();
    let name = event.as_ref().and_then(|event| event.root().text("type"));
    if let Some(name) = name.filter(|name| !name.contains(['\r', '\n'])) {
        out.extend([b"event: ", name.as_bytes(), b"\n"].concat());
    }
    for line in data.split(|byte| matches!(byte, b'\r' | b'\n')) {
        out.extend([b"data: ", line, b"\n"].concat());
    }
    out.push(b'\n');
    Ok(())
}

/// Turns server-sent events into frames. The chunks that it is fed may end anywhere.
#[derive(Debug, Default)]
pub struct FrameEncoder {
    events: sse::Decoder,
    usage: Usage,
    has_failed: bool,
}

/// The counts so far, for the metrics.
#[derive(Debug, Default)]
struct Usage {
    input: u64,
    output: u64,
}

impl FrameEncoder {
    /// Appends a frame for each event that `chunk` completes. An event over the limit ends the stream.
    pub fn feed(&mut self, chunk: &[u8], frames: &mut Vec<u8>) {
        let Self { events, usage, has_failed } = self;
        *has_failed = *has_failed
            || events
                .feed(chunk, |event| {
                    if let Some(data) = event.data {
                        write_frame(data, usage, frames);
                    }
                })
                .is_err();
    }

    /// Whether the bytes so far end inside an event.
    pub fn is_inside_event(&self) -> bool {
        !self.events.unterminated().trim_ascii().is_empty()
    }

    /// If the stream has ended inside an event, appends a frame that is cut short as well.
    pub fn finish(&self, frames: &mut Vec<u8>) {
        if self.is_inside_event() {
            let start = frames.len();
            write_chunk(self.events.unterminated(), frames);
            frames.truncate(start.midpoint(frames.len()));
        }
    }
}

fn write_frame(data: &[u8], usage: &mut Usage, out: &mut Vec<u8>) {
    let Ok(event) = Document::from_bytes(data) else { return write_chunk(data, out) };
    let event = event.root();
    usage.update(event.get("message").unwrap_or(event));
    match event.text("type").as_deref() {
        // Bedrock sends none.
        Some("ping") => {}
        Some("error") => {
            let (name, payload) = errors::exception_of_event(event);
            write_message("exception", (":exception-type", name), payload.to_string(), out);
        }
        Some("message_stop") if event.get(METRICS).is_none() => {
            write_chunk(
                Object::from(event).with(METRICS, usage.metrics()).to_string().as_bytes(),
                out,
            );
        }
        _ => write_chunk(data, out),
    }
}

fn write_chunk(data: &[u8], out: &mut Vec<u8>) {
    let payload = format!("{{\"bytes\":\"{}\"}}", BASE64_STANDARD.encode(data));
    write_message("event", (":event-type", "chunk".into()), payload, out);
}

fn write_message(
    kind: &'static str,
    name: (&'static str, String),
    payload: String,
    out: &mut Vec<u8>,
) {
    let headers =
        [name, (":content-type", "application/json".into()), (":message-type", kind.into())];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.into())));
    write_message_to(&Message::new_from_parts(headers.into(), payload), out)
        .expect("the limit on an event keeps a frame far below 4 GB");
}

impl Usage {
    fn update(&mut self, holder: Json<'_>) {
        let Some(usage) = holder.get("usage") else { return };
        let count = |name| usage.get(name).and_then(Json::as_u64);
        self.input = count("input_tokens").unwrap_or(self.input);
        self.output = count("output_tokens").unwrap_or(self.output);
    }

    fn metrics(&self) -> Object {
        Object::default()
            .with("inputTokenCount", self.input)
            .with("outputTokenCount", self.output)
            .with("invocationLatency", 0u64)
            .with("firstByteLatency", 0u64)
    }
}
