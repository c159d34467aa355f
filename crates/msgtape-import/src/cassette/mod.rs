//! Reads other tools' recordings: VCR.py, Ruby VCR, go-vcr, HAR, and files of one event a line.

mod compression;
mod events;
mod har;
mod vcr;

use std::path::{Path, PathBuf};

use msgtape_protocol::json::{Document, Json};

pub(crate) use compression::gunzip;

use compression::Decompressor;
use msgtape_tape::files::Part;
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
    let mut decompressor = Decompressor::default();
    for (at, call) in calls.into_iter().enumerate() {
        let number = tape.exchanges.len() + 1;
        let keys = Keys::of(call.request.headers.iter());
        match call.into_exchange(path, number, &mut decompressor) {
            Ok(Some(exchange)) => tape.exchanges.push(exchange),
            Ok(None) => {
                tape.skipped += 1;
                tape.skipped_keys.merge(keys);
            }
            Err(cause) => return Err(fail(format!("interaction {}: {cause}", at + 1))),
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
    let converted;
    let document = if text.trim_start().starts_with(['{', '[']) {
        if let Some(calls) = events::by_line(text) {
            return calls;
        }
        Document::parse(text).map_err(|error| format!("invalid JSON: {error}"))?
    } else {
        converted = msgtape_protocol::yaml::to_json(text).map_err(|error| error.to_string())?.json;
        Document::parse(&converted).map_err(|error| error.cause)?
    };
    let root = document.root();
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

impl Call {
    fn into_exchange(
        self,
        file: &Path,
        number: usize,
        decompressor: &mut Decompressor,
    ) -> Result<Option<Exchange>, String> {
        let Some(path) = self.api_path() else { return Ok(None) };
        let mut body = |part: Part, payload: Payload| {
            let encoding = payload.headers.get("content-encoding").unwrap_or_default();
            let bytes = decompressor.body(payload.body?, encoding)?;
            Ok::<_, String>((
                payload.headers.without_framing(),
                Body::of_file(&inside(file, part, number), bytes),
            ))
        };
        let (headers, request) = body(Part::Request, self.request)?;
        let request = Request {
            method: self.method.to_ascii_uppercase(),
            path,
            headers: Some(headers).filter(|headers| !headers.is_empty()),
            body: Some(request).filter(|body| !body.bytes.is_empty()).map(Into::into),
            platform: msgtape_protocol::Platform::Anthropic,
            stale: false,
        };
        let Some((status, payload)) = self.response else {
            return Ok(Some(Exchange { number, request, response: None }));
        };
        let (headers, mut body) = body(Part::Json, payload)?;
        let is_stream = is_event_stream(&body.bytes);
        body.path = inside(file, Part::of_response(is_stream), number);
        // A tool that did not keep a body leaves it empty, which no answer of 200 is.
        let was_kept = status != 200 || !body.bytes.is_empty();
        let response =
            was_kept.then(|| Response { status, headers, body, is_stream, ..Response::default() });
        Ok(Some(Exchange { number, request, response }))
    }

    /// The path less any gateway's prefix, if this is a call to the Messages API.
    fn api_path(&self) -> Option<String> {
        let (before_query, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        let (base, path) = before_query.split_at(before_query.rfind("/v1/")?);
        // Other APIs have paths of the same names.
        let names_us =
            base.contains("anthropic") || self.request.headers.get("anthropic-version").is_some();
        let has = |key| self.request.body.as_ref().is_ok_and(|body| contains(body, key));
        let is_ours = match Endpoint::of(before_query) {
            Endpoint::Models => names_us && self.method.eq_ignore_ascii_case("GET"),
            Endpoint::Messages | Endpoint::CountTokens => {
                self.method.eq_ignore_ascii_case("POST")
                    && (names_us || (has("\"model\"") && has("\"messages\"")))
            }
            Endpoint::Batches | Endpoint::Files => names_us,
            Endpoint::OAuth | Endpoint::Other => false,
        };
        is_ours.then(|| format!("{path}{query}"))
    }
}

/// What a diagnostic calls a body inside a cassette.
fn inside(file: &Path, part: Part, number: usize) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(format!("#{}", part.file_name(number)));
    name.into()
}
