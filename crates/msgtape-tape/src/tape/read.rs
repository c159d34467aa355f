//! Reads one exchange from its files.

use std::path::Path;
use std::time::Duration;

use msgtape_protocol::Ending;

use super::layout::{Files, Part};
use super::meta::Meta;
use super::restore;
use crate::error::At;
use crate::sniff::{Impostor, is_event_stream};
use crate::text::{read_file, to_utf8, with_last_blank_line};
use crate::{Body, Endpoint, Error, Exchange, Request, Response};

pub fn exchange(number: usize, files: &Files) -> Result<Exchange, Error> {
    if let Some((one, other)) = &files.clash {
        let cause =
            format!("{} is the same part of the same exchange; remove one", other.display());
        return Err(Error::invalid(one, cause));
    }
    let meta = meta(files.meta.as_deref())?;
    if let (Some(path), Some(_), None) = (&files.meta, &meta.body_sha256, &files.response) {
        return Err(Error::invalid(path, "it describes a response whose file is missing"));
    }
    let request = request(files.request.as_deref(), &meta)?;
    let response = files.response.as_ref().map(|(path, part)| response(path, *part, meta));
    Ok(Exchange { number, request, response: response.transpose()? })
}

pub fn meta(path: Option<&Path>) -> Result<Meta, Error> {
    Ok(path.map(Meta::read).transpose()?.unwrap_or_default())
}

pub fn request(path: Option<&Path>, meta: &Meta) -> Result<Request, Error> {
    let usual = Request::default();
    Ok(Request {
        method: meta.method.as_deref().map_or(usual.method, str::to_ascii_uppercase),
        path: meta.path.clone().unwrap_or(usual.path),
        headers: meta.request_headers.clone(),
        body: path.map(request_body).transpose()?.map(Into::into),
        platform: msgtape_protocol::Platform::Anthropic,
        stale: false,
    })
}

fn request_body(path: &Path) -> Result<Body, Error> {
    let bytes = to_utf8(read_regular(path)?);
    refuse_impostor(path, &bytes, false)?;
    Ok(Body::of_file(path, bytes))
}

pub fn response(path: &Path, part: Part, meta: Meta) -> Result<Response, Error> {
    let saved = read_regular(path)?;
    let original = meta.body_sha256.as_ref().and_then(|hash| restore::original(&saved, hash));
    let edited = meta.body_sha256.is_some() && original.is_none();
    let ending = meta.ending.unwrap_or_default();
    // A recorded cut explains a missing blank line, as does a hash that holds.
    let as_on_the_wire = original.is_some() || ending != Ending::Complete;
    let (is_recorded, status) = (original.is_some(), meta.status.unwrap_or(200));
    let bytes = original.unwrap_or_else(|| to_utf8(saved));
    let is_answer = status == 200
        && meta.path.as_deref().map(Endpoint::of).unwrap_or_default().takes_messages();
    if !is_recorded {
        refuse_impostor(path, &bytes, is_answer)?;
    }
    let is_stream = part == Part::Stream || (part == Part::Text && is_event_stream(&bytes));
    let bytes = if is_stream && !as_on_the_wire { with_last_blank_line(bytes) } else { bytes };
    Ok(Response {
        status,
        is_stream,
        headers_at: Duration::from_millis(meta.headers_ms.unwrap_or(0).into()),
        chunks: if edited { Vec::new() } else { meta.chunks(bytes.len()) },
        headers: meta.response_headers.without_framing(),
        body: Body::of_file(path, bytes),
        ending,
        edited,
    })
}

/// Only an answer must be the API's own: an error may be a proxy's page.
fn refuse_impostor(path: &Path, body: &[u8], is_answer: bool) -> Result<(), Error> {
    match Impostor::of(body).filter(|found| is_answer || *found == Impostor::LfsPointer) {
        Some(impostor) => Err(Error::invalid(path, impostor)),
        None => Ok(()),
    }
}

/// Opening a named pipe would wait for ever.
fn read_regular(path: &Path) -> Result<bytes::Bytes, Error> {
    if !path.metadata().at(path)?.is_file() {
        return Err(Error::invalid(path, "not a regular file"));
    }
    read_file(path)
}
