//! `NNN.request.txt`: a request in a form that stores only what is new, and that people can read.
//!
//! The file is a JSON object, or `from NNN` and then edits to that earlier request. In both, a
//! long string may be a block of lines, and a value may refer to one in an earlier request.
//! Everything is named by its position and nothing by a hash, so that a changed word changes one
//! line of one file.

mod block;
mod compare;
mod decode;
mod draft;
mod encode;
mod locate;
mod pool;
mod syntax;

pub use decode::Decoder;
pub use encode::{Encoded, Encoder};
pub use locate::{Located, Locator};
pub use pool::RequestPool;

/// From this many bytes on, a value is stored once, and a string may be a block of lines.
const LONG: usize = 80;

/// Whether a key can be a step of a pointer as it is. A number would pass for an index.
fn is_plain_key(key: &str) -> bool {
    key.bytes().all(is_step_byte) && !key.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_step_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-$.".contains(&byte)
}

/// Whether a pointer can name each field of an object with these keys.
fn are_addressable<'a>(mut keys: impl Iterator<Item = &'a str>) -> bool {
    let mut seen = std::collections::HashSet::new();
    keys.all(|key| is_plain_key(key) && seen.insert(key))
}

/// An object's key as it is written, without the quotes.
fn raw_key(key: msgtape_protocol::json::Json<'_>) -> &str {
    &key.raw()[1..key.raw().len() - 1]
}
