//! JSON that keeps its positions, key order and number tokens.
//!
//! `serde_json::Value` loses all three, and diagnostics, redaction and exact round trips need them.
//! A [`Document`] indexes valid text; [`Json`] is a cheap view of one value
//! in it; [`Object`] is the owned, editable form.

mod document;
mod object;
mod scan;
mod string;
mod text;
mod view;

pub use document::{Document, JsonError};
pub use object::{Field, Object};
pub(crate) use scan::value_length;
pub(crate) use string::{Unescaped, unescape_into};
pub use string::{find_special, leading_escape, quote, quote_into};
pub use text::{compact, pretty, splice};
pub use view::{Json, Kind};
