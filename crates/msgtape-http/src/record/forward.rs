//! What a proxy changes in the headers that it passes on.

use std::hash::{BuildHasher, RandomState};

use hyper::HeaderMap;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HOST, HeaderValue, TRANSFER_ENCODING, VIA};

pub(super) use crate::edge::plain_headers as for_tape;
use crate::{server, transport};

/// Headers that concern one connection only.
const HOP_BY_HOP: [&str; 11] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// One recorder's entry in `via`, by which it knows a request that has come round again.
#[derive(Debug)]
pub(super) struct Via(String);

impl Via {
    pub fn unique() -> Self {
        Self(format!("1.1 msgtape-{:016x}", RandomState::new().hash_one(())))
    }

    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        let mut values = headers.get_all(VIA).iter().filter_map(|value| value.to_str().ok());
        values.any(|value| value.contains(&self.0))
    }
}

/// The request for the upstream.
pub(super) fn request(
    request: server::Request,
    path: String,
    keeps_host: bool,
    via: Option<&Via>,
) -> transport::Request {
    let (headers, body) =
        request.arrival.compressed.map_or((request.headers, request.body), |sent| *sent);
    let host = headers.get(HOST).filter(|_| keeps_host).cloned();
    let mut headers = end_to_end(headers);
    headers.extend(host.map(|host| (HOST, host)));
    if let Some(entry) = via.and_then(|via| HeaderValue::try_from(&via.0).ok()) {
        headers.append(VIA, entry);
    }
    transport::Request { method: request.method, path, headers, body }
}

pub(super) fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let values = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<String> =
        values.flat_map(|value| value.split(',')).map(|name| name.trim().into()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    headers
}
