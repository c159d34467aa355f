//! `NNN.meta.json`: everything about an exchange but its bodies.

use std::path::Path;
use std::time::Duration;

use msgtape_protocol::{Ending, Platform};
use serde::{Deserialize, Serialize};

use super::manifest::{check_spelling, on_one_line, read_object, to_file};
use super::restore::sha256;
use crate::{Chunk, Error, Headers, Request, RequestBody, Response};

/// Without any of the first four fields, a request that builds on another has those of that one.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    platform: Option<Platform>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_headers: Option<Headers>,
    /// Whether the request had a body, which tells a lost file from one that never was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_request: Option<bool>,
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

const FIELDS: [&str; 12] = [
    "platform",
    "has_request",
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

    /// The request without its body. `base` is the one that it builds on.
    pub fn request(&self, base: Option<&Request>) -> Request {
        let is_silent = self.method.is_none()
            && self.path.is_none()
            && self.platform.is_none()
            && self.request_headers.is_none();
        if let Some(base) = base.filter(|_| is_silent) {
            return Request { body: None, stale: false, ..base.clone() };
        }
        let usual = Request::default();
        Request {
            method: self.method.as_deref().map_or(usual.method, str::to_ascii_uppercase),
            path: self.path.clone().unwrap_or(usual.path),
            platform: self.platform.unwrap_or_default(),
            headers: self.request_headers.clone(),
            ..usual
        }
    }

    pub fn of_response(response: Option<&Response>) -> Self {
        let milliseconds = |time: Duration| u32::try_from(time.as_millis()).unwrap_or(u32::MAX);
        let Some(response) = response else { return Self::default() };
        Self {
            status: Some(response.status),
            response_headers: response.headers.kept(),
            body_sha256: Some(sha256(&[&response.body.bytes])),
            headers_ms: Some(milliseconds(response.headers_at)).filter(|&ms| ms > 0),
            chunks: response.chunks.iter().map(|it| (it.end, milliseconds(it.at))).collect(),
            ending: Some(response.ending),
            ..Self::default()
        }
    }

    /// `base` is the [`head`] of the request that this one builds on.
    pub fn with_request(self, request: &Request, base: Option<&Request>) -> Self {
        let own = Some(head(request)).filter(|own| Some(own) != base);
        Self {
            method: own.as_ref().map(|own| own.method.clone()),
            path: own.as_ref().map(|own| own.path.clone()),
            platform: own.as_ref().map(|own| own.platform).filter(|it| !it.is_first_party()),
            request_headers: own.and_then(|own| own.headers),
            has_request: Some(body(request).is_some()),
            ..self
        }
    }

    /// With the author's own fields of the file that it replaces.
    pub fn to_json(&self, replaced: Option<&Path>) -> String {
        to_file(self, replaced, &FIELDS)
    }
}

/// What a meta file keeps of a request.
pub fn head(request: &Request) -> Request {
    let headers = request.headers.as_ref().map(Headers::kept);
    Request { headers, body: None, stale: false, ..request.clone() }
}

/// A request's body, unless it is empty.
pub fn body(request: &Request) -> Option<&RequestBody> {
    request.body.as_ref().filter(|body| body.as_whole().is_none_or(|bytes| !bytes.is_empty()))
}
