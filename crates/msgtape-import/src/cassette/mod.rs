//! Reads other tools' recordings: VCR.py, Ruby VCR, go-vcr, HAR, and files of one event a line.

mod compression;
mod emitted;
mod events;
mod har;
mod vcr;

use std::path::{Path, PathBuf};

use msgtape_protocol::json::{Document, Json};
use msgtape_protocol::platform::{self, Platform, RequestError};
use msgtape_protocol::yaml;

pub(crate) use compression::{peek, unpack};

use compression::Decompressor;
use msgtape_tape::files::{Part, RequestPool};
use msgtape_tape::files::{contains, lines};
use msgtape_tape::is_event_stream;
use msgtape_tape::redact::Keys;
use msgtape_tape::{
    Body, Endpoint, Error, Exchange, Headers, Manifest, Origin, Request, Response, Tape,
};

/// Reads a cassette of any of the formats. `path` only names it.
///
/// The tape is not redacted, and has every header that the cassette has. Calls to other APIs are
/// left out, and counted in [`Tape::skipped`].
pub fn read(path: &Path, bytes: &[u8]) -> Result<Tape, Error> {
    let fail = |cause| Error::invalid(path, cause);
    let text = str::from_utf8(bytes).map_err(|error| {
        fail(format!("line {} is not UTF-8", lines(&bytes[..error.valid_up_to()]) + 1))
    })?;
    let calls = calls(text).map_err(fail)?;
    let mut tape = Tape { path: path.into(), ..Tape::default() };
    let (mut decompressor, mut pool) = (Decompressor::default(), RequestPool::default());
    for (at, call) in calls.into_iter().enumerate() {
        let number = tape.exchanges.len() + 1;
        let mut keys = Keys::of(call.request.headers.iter());
        keys.add_address(&call.url);
        tape.skipped_keys.merge(keys);
        match call.into_exchange(path, number, &mut decompressor) {
            Ok(mut exchange) => {
                exchange.request.body = exchange.request.body.map(|body| pool.hold(body));
                tape.exchanges.push(exchange);
            }
            Err(Omission::Broken(cause)) => {
                return Err(fail(format!("interaction {}: {cause}", at + 1)));
            }
            Err(omission) => {
                tape.skipped += 1;
                tape.skipped_converse += usize::from(matches!(omission, Omission::Converse));
            }
        }
    }
    Ok(tape)
}

/// The manifest of a tape that is made from the file at `path`.
pub fn manifest(path: &Path) -> Manifest {
    // The rest of the path may name a user.
    Manifest::new(Origin::Imported, path.file_name().unwrap_or_default().to_string_lossy())
}

fn calls(text: &str) -> Result<Vec<Call>, String> {
    if text.trim_start().starts_with(['{', '[']) {
        return events::by_line(text).unwrap_or_else(|| {
            in_json(Document::parse(text).map_err(|error| format!("invalid JSON: {error}"))?.root())
        });
    }
    let general = || yaml::to_json(text).map(|it| it.json.into()).map_err(|it| it.to_string());
    let json = emitted::to_json(text).map_or_else(general, Ok)?;
    in_json(Document::from_bytes(&json).map_err(|error| error.cause)?.root())
}

fn in_json(root: Json<'_>) -> Result<Vec<Call>, String> {
    match root.pointer("/log/entries") {
        Some(entries) => each(entries, har::call),
        None => events::in_json(root).map_or_else(|| each(vcr::interactions(root)?, vcr::call), Ok),
    }
}

fn each(list: Json<'_>, read: fn(Json<'_>) -> Result<Call, String>) -> Result<Vec<Call>, String> {
    let numbered = list.items().enumerate();
    numbered
        .map(|(at, item)| read(item).map_err(|cause| format!("interaction {}: {cause}", at + 1)))
        .collect()
}

/// One HTTP call as a cassette has it, to whatever API.
struct Call {
    method: String,
    url: String,
    request: Payload,
    /// With its status.
    response: Option<(u16, Payload)>,
}

struct Payload {
    headers: Headers,
    /// Perhaps compressed. What is wrong with it matters only if the call is ours.
    body: Result<Vec<u8>, String>,
}

/// Why a call is not on the tape.
enum Omission {
    OtherApi,
    Converse,
    Broken(String),
}

impl Call {
    /// The call in the API's own form, whichever platform or gateway it went to.
    fn into_exchange(
        self,
        file: &Path,
        number: usize,
        decompressor: &mut Decompressor,
    ) -> Result<Exchange, Omission> {
        let (host, target) = host_and_target(&self.url);
        let platform = Platform::of_call(host, target, |name| self.request.headers.get(name));
        if platform.is_first_party() && !self.is_for_us(target) {
            return Err(Omission::OtherApi);
        }
        let mut body = |payload: Payload, may_be_archive: bool| {
            let bytes = payload.body.map_err(Omission::Broken)?;
            let bytes = match payload.headers.get("content-encoding") {
                None if may_be_archive => Ok(bytes),
                encoding => decompressor.body(bytes, encoding.unwrap_or_default()),
            };
            Ok((payload.headers.without_framing(), bytes.map_err(Omission::Broken)?))
        };
        let (headers, bytes) = body(self.request, false)?;
        let name = |part| inside(file, part, number);
        let request = platform::decode_request(Request {
            method: self.method.to_ascii_uppercase(),
            path: target.into(),
            platform,
            headers: Some(headers).filter(|headers| !headers.is_empty()),
            body: (!bytes.is_empty()).then(|| Body::of_file(&name(Part::Request), bytes).into()),
            ..Request::default()
        });
        let mut request = request.map_err(|error| match error {
            RequestError::Converse => Omission::Converse,
            error => Omission::Broken(error.to_string()),
        })?;
        let endpoint = Endpoint::of_call(&request.method, &request.path);
        if matches!(endpoint, Endpoint::Other | Endpoint::OAuth) || request.method == "OPTIONS" {
            return Err(Omission::OtherApi);
        }
        let (path, query) =
            request.path.split_at(request.path.find('?').unwrap_or(request.path.len()));
        request.path = format!("{}{query}", Endpoint::route(path));
        let Some((status, payload)) = self.response else {
            return Ok(Exchange { number, request, response: None });
        };
        let (headers, bytes) = body(payload, endpoint == Endpoint::Files)?;
        // A tool that did not keep a body leaves it empty, which no message is.
        if status == 200 && bytes.is_empty() && endpoint != Endpoint::Files {
            return Ok(Exchange { number, request, response: None });
        }
        let is_stream = endpoint == Endpoint::Messages && is_event_stream(&bytes);
        let response =
            Response { status, headers, body: bytes.into(), is_stream, ..Response::default() };
        let mut response = platform::decode_response(platform, endpoint, response)
            .map_err(|error| Omission::Broken(error.to_string()))?;
        response.body.path = name(Part::of_response(response.is_stream));
        Ok(Exchange { number, request, response: Some(response) })
    }

    /// Other APIs have paths of the same names.
    fn is_for_us(&self, target: &str) -> bool {
        let names_us = self.url.split('?').next().is_some_and(|url| url.contains("anthropic"))
            || self.request.headers.get("anthropic-version").is_some();
        let has = |key| self.request.body.as_ref().is_ok_and(|body| contains(body, key));
        match Endpoint::of_call(&self.method, target) {
            Endpoint::Models => names_us && self.method.eq_ignore_ascii_case("GET"),
            Endpoint::Files => names_us,
            Endpoint::Batches => names_us || target.contains("/v1/"),
            Endpoint::Messages | Endpoint::CountTokens => {
                names_us || (has("\"model\"") && has("\"messages\""))
            }
            _ => false,
        }
    }
}

/// A URL's host and port, and its path and query.
fn host_and_target(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (authority, target) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (authority.rsplit('@').next().unwrap_or(authority), target)
}

/// What a diagnostic calls a body inside a cassette.
fn inside(file: &Path, part: Part, number: usize) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(format!("#{}", part.file_name(number)));
    name.into()
}
