//! Visits a stream, with each block's deltas joined.

use std::collections::BTreeMap;
use std::ops::Range;

use msgtape_protocol::Delta;
use msgtape_protocol::json::{Document, Json, Kind};
use msgtape_protocol::sse::{Decoder, Frame};

use super::{Edit, Finder, Role, ask, escapes, loose, values};

/// The fields whose value is spread over a block's start and its deltas.
const SPREAD: [(&str, Role); 4] = [
    ("text", Role::Text),
    ("thinking", Role::Thinking),
    ("partial_json", Role::ToolInput),
    ("signature", Role::Opaque),
];

const EVENTS: [&[u8]; 7] = [
    b"content_block_delta",
    b"content_block_start",
    b"content_block_stop",
    b"message_delta",
    b"message_start",
    b"message_stop",
    b"ping",
];

/// The edits to an SSE body, in order.
pub fn edits(body: &[u8], finder: &mut impl Finder) -> Vec<Edit> {
    let mut visit = Visit { body, finder, open: BTreeMap::new(), edits: Vec::new() };
    let (mut framed, mut scratch) = (0, String::new());
    // What the decoder refuses or leaves unterminated is visited as one more frame.
    let _ = Decoder::default().feed(body, |frame| {
        if frame.offset != framed || visit.usual_frame(&frame, &mut scratch).is_none() {
            visit.frame(framed..frame.end());
        }
        framed = frame.end();
    });
    visit.frame(framed..body.len());
    std::mem::take(&mut visit.open)
        .into_iter()
        .for_each(|((_, role), run)| visit.close(role, &run));
    visit.edits.sort_by_key(|edit| edit.span.start);
    visit.edits
}

struct Visit<'a, F> {
    body: &'a [u8],
    finder: &'a mut F,
    /// By block index.
    open: BTreeMap<(u64, Role), Run>,
    edits: Vec<Edit>,
}

/// One field of one block.
#[derive(Default)]
struct Run {
    text: String,
    pieces: Vec<Piece>,
}

struct Piece {
    in_text: Range<usize>,
    in_body: Range<usize>,
}

impl<F: Finder> Visit<'_, F> {
    /// A shortcut for one of the API's own events, on two lines. It does nothing with any other.
    fn usual_frame(&mut self, frame: &Frame<'_>, scratch: &mut String) -> Option<()> {
        let (name, data, offset) = (frame.name?, frame.data?, frame.data_offset?);
        let has_two_lines =
            frame.raw.len() == name.len() + data.len() + "event: \ndata: \n\n".len();
        (has_two_lines && EVENTS.contains(&name)).then_some(())?;
        let data = str::from_utf8(data).ok()?;
        if let Some((index, delta, span)) = Delta::canonical(data, scratch) {
            let role = match delta {
                Delta::Text(_) => Role::Text,
                Delta::Thinking(_) => Role::Thinking,
                _ => Role::ToolInput,
            };
            let in_body = offset + span.start..offset + span.end;
            self.open.entry((index, role)).or_default().push(delta.string()?, in_body);
        } else {
            let edits = self.event(Document::parse(data).ok()?.root(), offset);
            self.edits.extend(edits.into_iter().map(|edit| edit.shifted(offset)));
        }
        Some(())
    }

    fn frame(&mut self, frame: Range<usize>) {
        // The frame with all but its data blanked out: the same JSON, at the body's positions.
        let mut data = vec![b'\n'; frame.len()];
        let mut at = 0;
        for line in self.body[frame.clone()].split(|byte| matches!(byte, b'\n' | b'\r')) {
            if let Some(value) = line.strip_prefix(b"data:") {
                data[at + line.len() - value.len()..at + line.len()].copy_from_slice(value);
            } else if !line.is_empty() {
                let start =
                    frame.start + at + if line.starts_with(b"event:") { "event:".len() } else { 0 };
                let edits =
                    loose::edits(&self.body[start..frame.start + at + line.len()], self.finder);
                self.edits.extend(edits.into_iter().map(|edit| edit.shifted(start)));
            }
            at += line.len() + 1;
        }
        let edits = match Document::from_bytes(&data) {
            Ok(document) => self.event(document.root(), frame.start),
            Err(_) => self.broken_data(&data, frame.start),
        };
        self.edits.extend(edits.into_iter().map(|edit| edit.shifted(frame.start)));
    }

    /// An edit that takes in blanked bytes would break the framing, or collide with another.
    fn broken_data(&mut self, data: &[u8], offset: usize) -> Vec<Edit> {
        let mut edits = loose::edits(data, self.finder);
        edits.retain(|edit| self.body[offset..][edit.span.clone()] == data[edit.span.clone()]);
        edits
    }

    fn event(&mut self, event: Json<'_>, offset: usize) -> Vec<Edit> {
        let (start, delta) = (event.get("content_block"), event.get("delta"));
        let index = event.get("index").and_then(Json::as_u64).unwrap_or(u64::MAX);
        let mut spread = Vec::new();
        for (field, role) in SPREAD {
            if let Some(earlier) = start.and_then(|_| self.open.remove(&(index, role))) {
                self.close(role, &earlier);
            }
            let value = start.or(delta).and_then(|payload| payload.get(field));
            let Some(value) = value.filter(|value| value.kind() == Kind::String) else { continue };
            let (escaped, at) = values::inside(value);
            let in_body = offset + at..offset + at + escaped.len();
            self.open.entry((index, role)).or_default().push(&escapes::decode(escaped), in_body);
            spread.push(at);
        }
        values::edits_except(event, &spread, self.finder)
    }

    /// A replacement goes into the delta in which its match began; later deltas lose their share.
    fn close(&mut self, role: Role, run: &Run) {
        let edits = match role {
            Role::ToolInput => loose::tool_input(&run.text, self.finder),
            _ => ask(self.finder, role, &run.text),
        };
        let mut pending = &edits[..];
        for Piece { in_text, in_body } in &run.pieces {
            pending = &pending
                [pending.iter().take_while(|edit| edit.span.end <= in_text.start).count()..];
            let Some(next) = pending.first() else { break };
            if next.span.start >= in_text.end {
                continue;
            }
            let share = |edit: &Edit| Edit {
                span: edit.span.start.saturating_sub(in_text.start)
                    ..edit.span.end.min(in_text.end) - in_text.start,
                with: if edit.span.start >= in_text.start {
                    edit.with.clone()
                } else {
                    String::new()
                },
            };
            let shares = pending.iter().take_while(|edit| edit.span.start < in_text.end).map(share);
            let escaped = String::from_utf8_lossy(&self.body[in_body.clone()]);
            let edits = escapes::re_escape(&escaped, shares.collect());
            self.edits.extend(edits.into_iter().map(|edit| edit.shifted(in_body.start)));
        }
    }
}

impl Run {
    fn push(&mut self, text: &str, in_body: Range<usize>) {
        let start = self.text.len();
        self.text.push_str(text);
        if !in_body.is_empty() {
            self.pieces.push(Piece { in_text: start..self.text.len(), in_body });
        }
    }
}
