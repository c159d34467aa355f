//! JSON inside TOML, kept as text so that its key order survives.

use msgtape_protocol::Block;
use msgtape_protocol::json::{Document, Kind, Object};
use serde::{Deserialize, Serialize};

/// A JSON object, written in a scenario as a string.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct JsonObject(pub Object);

impl JsonObject {
    pub(super) fn to_block(&self) -> Block {
        Document::parse(&self.0.to_string()).expect("an object writes valid JSON").root().into()
    }
}

impl TryFrom<String> for JsonObject {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let document = Document::parse(&text).map_err(|error| format!("not JSON: {error}"))?;
        match document.root().kind() {
            Kind::Object => Ok(Self(document.root().into())),
            other => Err(format!("expected a JSON object, not {other}")),
        }
    }
}

impl From<JsonObject> for String {
    fn from(object: JsonObject) -> Self {
        object.0.to_string()
    }
}
