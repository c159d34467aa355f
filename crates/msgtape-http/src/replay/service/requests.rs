//! The requests of a run, kept for its test to look at.

use std::collections::BTreeMap;

use bytes::Bytes;
use msgtape_protocol::Headers;
use msgtape_protocol::outline::{Outline, Outliner};
use serde::Serialize;

use crate::server::Request;

/// Holds each message once, however many requests repeat it.
#[derive(Debug, Default)]
pub(super) struct RequestLog {
    outliner: Outliner,
    entries: Vec<(Listed, Body)>,
}

#[derive(Debug)]
enum Body {
    Outline(Outline),
    Other(Bytes),
}

/// One request, as `GET RUN/requests` gives it.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Listed {
    method: String,
    path: String,
    /// Only those that a tape keeps, since a failed assertion prints them.
    headers: BTreeMap<String, String>,
    body: String,
    /// Of its response, once that has begun.
    status: Option<u16>,
}

impl RequestLog {
    /// Gives the request's place, for [`answered`](Self::answered).
    pub fn add(&mut self, request: &Request) -> usize {
        let mut headers = Headers::default();
        for (name, value) in &request.headers {
            headers.append(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        let listed = Listed {
            method: request.method.to_string(),
            path: request.target().into(),
            headers: headers
                .kept()
                .iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            body: String::new(),
            status: None,
        };
        let outline = self.outliner.outline(&request.body);
        let body = outline.map_or_else(|| Body::Other(request.body.clone()), Body::Outline);
        self.entries.push((listed, body));
        self.entries.len() - 1
    }

    pub fn answered(&mut self, place: usize, status: u16) {
        self.entries[place].0.status = Some(status);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn count_with_status(&self, status: u16) -> usize {
        self.entries.iter().filter(|(listed, _)| listed.status == Some(status)).count()
    }

    pub fn listed(&self) -> Vec<Listed> {
        let whole = |(listed, body): &(Listed, Body)| {
            let body = match body {
                Body::Outline(outline) => outline.to_json(),
                Body::Other(bytes) => String::from_utf8_lossy(bytes).into(),
            };
            Listed { body, ..listed.clone() }
        };
        self.entries.iter().map(whole).collect()
    }
}
