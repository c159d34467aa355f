//! Strings of a case that are parsed when it is read.

use msgtape_protocol::Block;
use msgtape_protocol::json::{Document, JsonError};
use regex::Regex;
use serde::Deserialize;

/// A JSON array of objects.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct JsonList(pub Vec<Block>);

/// Pairs of a regular expression and what replaces each of its matches.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Vec<(String, String)>")]
pub(crate) struct Rewrites(Vec<(Regex, String)>);

impl Rewrites {
    pub fn apply(&self, text: String) -> String {
        let rewrite = |text: String, (pattern, with): &(Regex, String)| {
            pattern.replace_all(&text, with).into_owned()
        };
        self.0.iter().fold(text, rewrite)
    }
}

impl TryFrom<String> for JsonList {
    type Error = JsonError;

    fn try_from(text: String) -> Result<Self, JsonError> {
        Ok(Self(Document::parse(&text)?.root().items().map(Block::from).collect()))
    }
}

impl TryFrom<Vec<(String, String)>> for Rewrites {
    type Error = regex::Error;

    fn try_from(pairs: Vec<(String, String)>) -> Result<Self, regex::Error> {
        let compile = |(pattern, with): (String, String)| Ok((Regex::new(&pattern)?, with));
        pairs.into_iter().map(compile).collect::<Result<_, _>>().map(Self)
    }
}
