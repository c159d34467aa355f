//! Validates JSON text and records where each value lies.

use memchr::memchr2;
use serde::de::IgnoredAny;

use super::Json;
use crate::limits;

/// Valid JSON text, with an index of its values.
#[derive(Debug, Clone)]
pub struct Document<'text> {
    text: &'text str,
    nodes: Vec<Node>,
}

/// One value or key. A container's descendants follow it directly, in source order.
#[derive(Debug, Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    pub descendants: u32,
    pub has_escapes: bool,
}

/// Why some bytes are not acceptable JSON, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at line {line} column {column}")]
pub struct JsonError {
    /// What is wrong, without the position.
    pub cause: String,
    /// Byte offset into the text.
    pub offset: usize,
    /// Line, from 1.
    pub line: usize,
    /// Byte within the line, from 1.
    pub column: usize,
}

impl<'text> Document<'text> {
    /// Parses UTF-8 bytes.
    pub fn from_bytes(bytes: &'text [u8]) -> Result<Self, JsonError> {
        let text = simdutf8::compat::from_utf8(bytes)
            .map_err(|error| JsonError::at(bytes, error.valid_up_to(), "invalid UTF-8".into()))?;
        Self::parse(text)
    }

    /// Parses text.
    pub fn parse(text: &'text str) -> Result<Self, JsonError> {
        if text.len() > limits::RESPONSE_BYTES {
            let cause = format!("larger than the limit of {} MiB", limits::RESPONSE_BYTES >> 20);
            return Err(JsonError::at(text.as_bytes(), 0, cause));
        }
        serde_json::from_str::<IgnoredAny>(text)
            .map_err(|error| JsonError::from_serde(text.as_bytes(), &error))?;
        Ok(Self { text, nodes: index(text.as_bytes())? })
    }

    /// The top-level value.
    pub fn root(&self) -> Json<'_> {
        Json::new(self.text, &self.nodes)
    }

    /// The text that was parsed.
    pub fn text(&self) -> &'text str {
        self.text
    }
}

/// Finds token boundaries. The text is known to be valid, so only the depth can be wrong.
fn index(text: &[u8]) -> Result<Vec<Node>, JsonError> {
    let mut nodes: Vec<Node> = Vec::with_capacity((text.len() / 8).min(4096) + 1);
    let mut containers = [0u32; limits::NESTING];
    let mut depth = 0;
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let start = at;
        let mut has_escapes = false;
        at += 1;
        match byte {
            b'"' => (at, has_escapes) = string_end(text, at),
            b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => continue,
            b'{' | b'[' => {
                let Some(container) = containers.get_mut(depth) else {
                    let cause = format!("nested deeper than the limit of {}", limits::NESTING);
                    return Err(JsonError::at(text, start, cause));
                };
                *container = nodes.len() as u32;
                depth += 1;
            }
            b'}' | b']' => {
                depth -= 1;
                let container = containers[depth] as usize;
                nodes[container].descendants = (nodes.len() - container - 1) as u32;
                nodes[container].end = at as u32;
                continue;
            }
            _ => {
                let in_scalar = |byte: &&u8| !matches!(byte, b',' | b'}' | b']' | ..=b' ');
                at += text[at..].iter().take_while(in_scalar).count();
            }
        }
        nodes.push(Node { start: start as u32, end: at as u32, descendants: 0, has_escapes });
    }
    Ok(nodes)
}

/// The position after the closing quote, and whether the string has escapes.
#[inline]
fn string_end(text: &[u8], mut at: usize) -> (usize, bool) {
    let mut has_escapes = false;
    while let Some(found) = memchr2(b'"', b'\\', &text[at..]) {
        at += found + 1;
        if text[at - 1] == b'"' {
            break;
        }
        has_escapes = true;
        at += 1;
    }
    (at, has_escapes)
}

impl JsonError {
    fn at(text: &[u8], offset: usize, cause: String) -> Self {
        let before = &text[..offset];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        Self { cause, offset, line, column: offset - line_start + 1 }
    }

    fn from_serde(text: &[u8], error: &serde_json::Error) -> Self {
        let line_start = match error.line().checked_sub(2) {
            Some(newlines) => memchr::memchr_iter(b'\n', text).nth(newlines).map_or(0, |at| at + 1),
            None => 0,
        };
        let offset = (line_start + error.column().saturating_sub(1)).min(text.len());
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        Self::at(text, offset, cause.to_owned())
    }
}
