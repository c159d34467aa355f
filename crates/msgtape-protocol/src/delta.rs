//! Content-block deltas, and the shortcut for the shape that nearly all of a stream has.

use std::ops::Range;

use crate::BlockKind;
use crate::json::{Json, Unescaped, find_special, unescape_into};

/// The payload of a `content_block_delta`.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// `text_delta`: more text.
    Text(&'a str),
    /// `thinking_delta`: more thinking.
    Thinking(&'a str),
    /// `input_json_delta`: a fragment of tool input, split anywhere.
    InputJson(&'a str),
    /// `signature_delta`: replaces the signature.
    Signature(&'a str),
    /// `citations_delta`: its `citation`.
    Citation(Json<'a>),
    /// `compaction_delta`: the whole delta.
    Compaction(Json<'a>),
    /// A type that this version does not know: the whole delta.
    Unknown(Json<'a>),
}

type Constructor<'a> = fn(&'a str) -> Delta<'a>;

impl<'a> Delta<'a> {
    /// For a delta type that carries a string: the string's field, and the variant.
    pub(crate) fn string_form(type_name: &str) -> Option<(&'static str, Constructor<'a>)> {
        match type_name {
            "text_delta" => Some(("text", Delta::Text)),
            "thinking_delta" => Some(("thinking", Delta::Thinking)),
            "input_json_delta" => Some(("partial_json", Delta::InputJson)),
            "signature_delta" => Some(("signature", Delta::Signature)),
            _ => None,
        }
    }

    /// The string that it carries, if it is of a type that has one.
    pub fn string(&self) -> Option<&'a str> {
        match *self {
            Delta::Text(text) | Delta::Thinking(text) => Some(text),
            Delta::InputJson(text) | Delta::Signature(text) => Some(text),
            Delta::Citation(_) | Delta::Compaction(_) | Delta::Unknown(_) => None,
        }
    }

    /// The name of the field that holds [`string`](Self::string).
    pub fn string_field(&self) -> Option<&'static str> {
        Self::string_form(self.type_name()).map(|(field, _)| field)
    }

    /// Its `type` on the wire, or `unknown`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Delta::Text(_) => "text_delta",
            Delta::Thinking(_) => "thinking_delta",
            Delta::InputJson(_) => "input_json_delta",
            Delta::Signature(_) => "signature_delta",
            Delta::Citation(_) => "citations_delta",
            Delta::Compaction(_) => "compaction_delta",
            Delta::Unknown(_) => "unknown",
        }
    }

    /// Whether a block of this kind takes it. What is unknown is never out of place.
    #[inline]
    pub(crate) fn fits(&self, kind: BlockKind) -> bool {
        kind == BlockKind::Unknown
            || match self {
                Delta::Text(_) | Delta::Citation(_) => kind == BlockKind::Text,
                Delta::Thinking(_) | Delta::Signature(_) => kind == BlockKind::Thinking,
                Delta::InputJson(_) => kind.is_call(),
                Delta::Compaction(_) => kind == BlockKind::Compaction,
                Delta::Unknown(_) => true,
            }
    }

    /// Reads event data that is laid out exactly as the API writes it: the index, the delta, and
    /// where the inside of its string lies. Anything else, valid or not, gives `None`.
    #[inline(always)]
    pub fn canonical(data: &'a str, scratch: &'a mut String) -> Option<(u64, Self, Range<usize>)> {
        let rest = data.as_bytes().strip_prefix(br#"{"type":"content_block_delta","index":"#)?;
        let (index, rest) = match rest {
            [ones @ b'0'..=b'9', b',', rest @ ..] => (ones - b'0', rest),
            [tens @ b'1'..=b'9', ones @ b'0'..=b'9', b',', rest @ ..] => {
                ((tens - b'0') * 10 + (ones - b'0'), rest)
            }
            _ => return None,
        };
        let index = u64::from(index);
        let rest = rest.strip_prefix(br#""delta":{"type":""#)?;
        let start = data.len() - rest.len();
        let rest = without_padding(rest.strip_suffix(b"}")?).strip_suffix(b"\"}")?;
        let (variant, body): (Constructor, _) =
            if let Some(body) = rest.strip_prefix(br#"text_delta","text":""#) {
                (Delta::Text, body)
            } else if let Some(body) = rest.strip_prefix(br#"input_json_delta","partial_json":""#) {
                (Delta::InputJson, body)
            } else {
                (Delta::Thinking, rest.strip_prefix(br#"thinking_delta","thinking":""#)?)
            };
        let span = start + rest.len() - body.len()..start + rest.len();
        // With the quote that ends it, so that a short string is still searched a block at a time.
        let is_plain = find_special(&data.as_bytes()[span.start..]) == Some(span.len());
        let body = data.get(span.clone())?;
        Some((index, variant(if is_plain { body } else { unescaped(body, scratch)? }), span))
    }
}

#[inline]
fn without_padding(mut bytes: &[u8]) -> &[u8] {
    // The padding is of random length, so a loop over its bytes would be mispredicted each time.
    while let Some(last) = bytes.last_chunk() {
        let others = u128::from_be_bytes(*last) ^ u128::from_be_bytes([b' '; 16]);
        bytes = &bytes[..bytes.len() - others.trailing_zeros() as usize / 8];
        if others != 0 {
            break;
        }
    }
    bytes
}

fn unescaped<'a>(body: &str, scratch: &'a mut String) -> Option<&'a str> {
    scratch.clear();
    (unescape_into(body, scratch) == Unescaped::Clean).then_some(scratch.as_str())
}
