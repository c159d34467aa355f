//! Replaces text inside bodies, and leaves every other byte as it was.
//!
//! A [`Finder`] sees each string decoded, and a streamed block's deltas joined, so it need not
//! know about JSON escapes or where the deltas were split.
//!
//! ```
//! use msgtape_protocol::StreamWriter;
//! use msgtape_tape::Response;
//! use msgtape_tape::rewrite::{self, Edit, Role};
//!
//! let body = StreamWriter::new("claude-sonnet-4-6").text(&["It is Mon", "day."]).finish("end_turn");
//! let mut weekday = |_: Role, text: &str| Edit::each(text, "Monday", "Friday");
//! let rewritten = rewrite::response(&Response::stream(body), &mut weekday).unwrap();
//! assert_eq!(rewritten.reply().message.text(), "It is Friday.");
//! ```

mod escapes;
mod exchange;
mod loose;
mod stream;
mod values;

use std::ops::Range;

use bytes::Bytes;
use msgtape_protocol::json::{Document, Json, quote};

pub use exchange::Rewriter;

use crate::{Body, Chunk, Response};

/// One replacement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    /// The bytes to replace.
    pub span: Range<usize>,
    /// What takes their place.
    pub with: String,
}

/// What a string is, by its position. The base64 of an image or document is never shown to a finder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// A `text`.
    Text,
    /// A `thinking`.
    Thinking,
    /// A key or a string inside a tool's input.
    ToolInput,
    /// A signature, an `encrypted_*` field, or redacted thinking's `data`.
    Opaque,
    /// The id of a message, a call, a container or a request, or a reference to one.
    Id,
    /// An MCP server's `authorization_token`.
    McpToken,
    /// `metadata.user_id`.
    UserId,
    /// An error's `message`.
    ErrorText,
    /// A request's path and query.
    Target,
    /// A header whose words are the protocol's, which is any but `location`.
    Header,
    /// Anything else.
    Other,
}

/// Says what to replace. A closure with the signature of [`find`](Self::find) is one.
pub trait Finder {
    /// Whether it is also shown the numbers in a tool's input. One that it edits becomes a string.
    const SEES_NUMBERS: bool = false;

    /// The edits to `text`. Of those that overlap, the one that starts first counts.
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit>;

    /// Whether a string, still with its JSON escapes, is worth decoding for [`find`](Self::find).
    fn may_find(&self, _role: Role, _escaped: &str) -> bool {
        true
    }
}

impl<F: FnMut(Role, &str) -> Vec<Edit>> Finder for F {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        self(role, text)
    }
}

impl Edit {
    /// The edits that replace each `old` in `text`.
    pub fn each(text: &str, old: &str, new: &str) -> Vec<Self> {
        text.match_indices(old)
            .map(|(at, _)| Self { span: at..at + old.len(), with: new.into() })
            .collect()
    }

    fn shifted(self, by: usize) -> Self {
        Self { span: self.span.start + by..self.span.end + by, ..self }
    }
}

/// The response with its chunk ends moved to suit, or `None` if nothing changes.
pub fn response(response: &Response, finder: &mut impl Finder) -> Option<Response> {
    let old = &response.body.bytes;
    let edits =
        if response.is_stream { stream::edits(old, finder) } else { body_edits(old, finder) };
    let bytes = Bytes::from(apply(old, &edits)?);
    let body = Body { bytes, ..response.body.clone() };
    Some(Response { body, chunks: moved(&response.chunks, &edits), ..response.clone() })
}

/// A JSON document's new text, or `None` if nothing changes.
pub fn json(document: &Document<'_>, finder: &mut impl Finder) -> Option<String> {
    apply_to_text(document.text(), &values::edits(document.root(), finder))
}

/// The new text of one value of a document, or `None` if nothing changes.
pub fn value(value: Json<'_>, finder: &mut impl Finder) -> Option<String> {
    let start = value.span().start;
    let within = |edit: Edit| Edit { span: edit.span.start - start..edit.span.end - start, ..edit };
    apply_to_text(
        value.raw(),
        &values::edits(value, finder).into_iter().map(within).collect::<Vec<_>>(),
    )
}

/// A body that is no stream and may not be valid JSON, or `None` if nothing changes.
pub fn body(body: &[u8], finder: &mut impl Finder) -> Option<Vec<u8>> {
    apply(body, &body_edits(body, finder))
}

/// Plain text, or `None` if nothing changes.
pub fn text(text: &str, finder: &mut impl Finder) -> Option<String> {
    apply_to_text(text, &ask(finder, Role::Other, text))
}

/// The edits to any stretch of an event stream, in order.
pub(crate) fn stream_edits(events: &[u8], finder: &mut impl Finder) -> Vec<Edit> {
    stream::edits(events, finder)
}

fn body_edits(body: &[u8], finder: &mut impl Finder) -> Vec<Edit> {
    match Document::from_bytes(body) {
        Ok(document) => values::edits(document.root(), finder),
        Err(_) => loose::edits(body, finder),
    }
}

/// A finder's edits in order, less those that overlap, split a character or change nothing.
fn ask(finder: &mut impl Finder, role: Role, text: &str) -> Vec<Edit> {
    let mut edits = finder.find(role, text);
    edits.sort_by_key(|edit| (edit.span.start, std::cmp::Reverse(edit.span.end)));
    let mut covered = 0;
    edits.retain(|Edit { span, with }| {
        let counts = span.start >= covered
            && text.get(span.clone()).is_some_and(|old| !old.is_empty() && old != with);
        covered = if counts { span.end } else { covered };
        counts
    });
    edits
}

/// The edit to a number in a tool's input that starts at `at`.
fn number_edit<F: Finder>(number: &str, at: usize, finder: &mut F) -> Option<Edit> {
    let edits = F::SEES_NUMBERS.then(|| ask(finder, Role::ToolInput, number))?;
    Some(Edit { span: at..at + number.len(), with: quote(&apply_to_text(number, &edits)?) })
}

/// The edits must be in order.
fn apply(old: &[u8], edits: &[Edit]) -> Option<Vec<u8>> {
    edits.first()?;
    let mut new = Vec::with_capacity(old.len());
    let mut copied = 0;
    for Edit { span, with } in edits {
        new.extend_from_slice(&old[copied..span.start]);
        new.extend_from_slice(with.as_bytes());
        copied = span.end;
    }
    new.extend_from_slice(&old[copied..]);
    Some(new)
}

fn apply_to_text(old: &str, edits: &[Edit]) -> Option<String> {
    apply(old.as_bytes(), edits)
        .map(|new| String::from_utf8(new).expect("edits keep characters whole"))
}

/// A chunk that ended inside replaced text now ends after the replacement.
fn moved(chunks: &[Chunk], edits: &[Edit]) -> Vec<Chunk> {
    let mut edits = edits.iter().peekable();
    // The position after the latest edit, in the old body and in the new.
    let (mut old, mut new) = (0, 0);
    let mut moved = Vec::with_capacity(chunks.len());
    for chunk in chunks {
        while let Some(edit) = edits.next_if(|edit| edit.span.start < chunk.end) {
            new += edit.span.start - old + edit.with.len();
            old = edit.span.end;
        }
        moved.push(Chunk { end: new + chunk.end.saturating_sub(old), ..*chunk });
    }
    moved.dedup_by_key(|chunk| chunk.end);
    moved
}
