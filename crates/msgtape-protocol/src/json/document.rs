//! JSON text with an index of its values.

use serde::de::IgnoredAny;

use super::Json;
use super::scan::{Node, Rejection, scan};
use crate::limits;

/// Valid JSON text, with an index of its values.
#[derive(Debug, Clone)]
pub struct Document<'text> {
    text: &'text str,
    nodes: Vec<Node>,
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
        let nodes =
            scan(text.as_bytes()).map_err(|rejection| JsonError::explain(text, rejection))?;
        Ok(Self { text, nodes })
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

impl JsonError {
    #[cold]
    fn explain(text: &str, rejection: Rejection) -> Self {
        match rejection {
            Rejection::TooDeep { offset } => {
                let cause = format!("nested deeper than the limit of {}", limits::NESTING);
                Self::at(text.as_bytes(), offset, cause)
            }
            Rejection::Syntax => match serde_json::from_str::<IgnoredAny>(text) {
                Err(error) => Self::from_serde(text.as_bytes(), &error),
                Ok(_) => Self::at(text.as_bytes(), 0, "invalid JSON".into()),
            },
        }
    }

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
