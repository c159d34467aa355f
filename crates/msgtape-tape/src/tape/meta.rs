//! `NNN.meta.json`: everything about an exchange but its bodies.

use std::path::Path;
use std::time::Duration;

use msgtape_protocol::Ending;
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};

use super::manifest::{check_spelling, read_object};
use super::restore::sha256;
use crate::{Chunk, Error, Exchange, Headers};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub method: Option<String>,
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_headers: Option<Headers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(alias = "headers", skip_serializing_if = "Headers::is_empty")]
    pub response_headers: Headers,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers_ms: Option<u32>,
    /// Each chunk's end, and its time in milliseconds.
    #[serde(serialize_with = "on_one_line", skip_serializing_if = "Vec::is_empty")]
    chunks: Vec<(usize, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

const FIELDS: [&str; 10] = [
    "method",
    "path",
    "request_headers",
    "status",
    "response_headers",
    "headers",
    "body_sha256",
    "headers_ms",
    "chunks",
    "ending",
];

impl Meta {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let meta: Self = read_object(path, |root| check_spelling(root, &FIELDS))?;
        let cause = if meta.status.is_some_and(|status| !(200..1000).contains(&status)) {
            "`status` must be an HTTP status from 200 up"
        } else if meta.path.as_ref().is_some_and(|path| !path.starts_with('/')) {
            "`path` must start with a slash, as /v1/messages does"
        } else if !meta.chunks.is_sorted_by_key(|&(end, _)| end) {
            "the ends in `chunks` must be in rising order"
        } else {
            return Ok(meta);
        };
        Err(Error::invalid(path, cause))
    }

    /// The chunks that lie within a body of this length.
    pub fn chunks(&self, length: usize) -> Vec<Chunk> {
        let within = self.chunks.iter().take_while(|&&(end, _)| end <= length);
        within.map(|&(end, ms)| Chunk { end, at: Duration::from_millis(ms.into()) }).collect()
    }
}

impl From<&Exchange> for Meta {
    fn from(Exchange { request, response, .. }: &Exchange) -> Self {
        let milliseconds = |time: Duration| u32::try_from(time.as_millis()).unwrap_or(u32::MAX);
        let asked = Self {
            method: Some(request.method.clone()),
            path: Some(request.path.clone()),
            request_headers: request.headers.as_ref().map(Headers::kept),
            ..Self::default()
        };
        let Some(response) = response else { return asked };
        Self {
            status: Some(response.status),
            response_headers: response.headers.kept(),
            body_sha256: Some(sha256(&[&response.body.bytes])),
            headers_ms: Some(milliseconds(response.headers_at)).filter(|&ms| ms > 0),
            chunks: response
                .chunks
                .iter()
                .map(|chunk| (chunk.end, milliseconds(chunk.at)))
                .collect(),
            ending: Some(response.ending),
            ..asked
        }
    }
}

/// Indented, a long stream's chunks would fill thousands of lines of a pull request.
fn on_one_line<S: Serializer>(chunks: &[(usize, u32)], serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::value::to_raw_value(chunks).map_err(S::Error::custom)?.serialize(serializer)
}
