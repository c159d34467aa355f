//! HTTP headers, and the allow-list of those that a tape keeps.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

const KEPT: [&str; 11] = [
    "anthropic-beta",
    "anthropic-version",
    "cache-control",
    "content-type",
    "location",
    Headers::KEYLESS,
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-amzn-errortype",
    "x-should-retry",
];
const KEPT_PREFIX: &str = "anthropic-ratelimit-";

/// Headers with lower-case names. A repeated header is one value, joined with commas.
///
/// Collect it from pairs of name and value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Headers(BTreeMap<String, String>);

impl Headers {
    /// A tape holds no key, so the recorder adds this header to a request that had none.
    pub const KEYLESS: &str = "msgtape-keyless";

    /// The headers that carry a key.
    pub const KEYS: [&str; 3] = ["x-api-key", "authorization", "api-key"];

    /// The value of a header, by its lower-case name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Adds a value.
    pub fn append(&mut self, name: &str, value: &str) {
        let entry = self.0.entry(name.to_ascii_lowercase());
        entry.and_modify(|joined| joined.extend([", ", value])).or_insert_with(|| value.into());
    }

    /// Takes a header out, by its lower-case name.
    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// Gives a header this value alone.
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_ascii_lowercase(), value.into());
    }

    /// The names and values, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those on the allow-list: what shapes the answer, and what a client acts on.
    #[must_use]
    pub fn kept(&self) -> Self {
        self.iter()
            .filter(|(name, _)| KEPT.contains(name) || name.starts_with(KEPT_PREFIX))
            .collect()
    }

    /// Without those that describe bytes on the wire, which a decoded body no longer is.
    #[must_use]
    pub fn without_framing(mut self) -> Self {
        for name in ["connection", "content-encoding", "content-length", "transfer-encoding"] {
            self.0.remove(name);
        }
        self
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut headers = Self::default();
        pairs.into_iter().for_each(|(name, value)| headers.append(name.as_ref(), value.as_ref()));
        headers
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// The ways in which people write a value by hand.
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a header's value must be a string or a list of strings")]
        enum Value {
            Text(String),
            List(Vec<String>),
            Number(f64),
            Flag(bool),
        }
        let text = |value| match value {
            Value::Text(text) => text,
            Value::List(items) => items.join(", "),
            Value::Number(number) => number.to_string(),
            Value::Flag(flag) => flag.to_string(),
        };
        let written = BTreeMap::<String, Value>::deserialize(deserializer)?;
        Ok(written.into_iter().map(|(name, value)| (name, text(value))).collect())
    }
}
