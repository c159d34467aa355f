//! Strings of a case that are parsed when it is read.

use msgtape_protocol::Block;
use msgtape_protocol::json::{Document, JsonError};
use serde::Deserialize;

/// A JSON array of objects.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct JsonList(pub Vec<Block>);

impl TryFrom<String> for JsonList {
    type Error = JsonError;

    fn try_from(text: String) -> Result<Self, JsonError> {
        Ok(Self(Document::parse(&text)?.root().items().map(Block::from).collect()))
    }
}
