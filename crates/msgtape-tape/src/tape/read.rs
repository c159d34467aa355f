//! Reads a tape's exchanges from their files.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use msgtape_protocol::Ending;

use super::layout::{Files, Listing, Part};
use super::meta::Meta;
use super::requests::Decoder;
use super::{Manifest, Origin, Tape, restore};
use crate::error::At;
use crate::sniff::{Impostor, is_event_stream};
use crate::text::{read_file, to_utf8, with_last_blank_line};
use crate::{Body, Error, Exchange, Request, Response};

pub fn tape(folder: &Path, listing: &Listing) -> Result<Tape, Error> {
    let mut reader = Reader::new(listing)?;
    let committed = listing.exchanges.iter().filter(|(_, files)| !files.uncommitted);
    let exchanges = committed.map(|(&number, files)| reader.exchange(number, files));
    let exchanges = exchanges.collect::<Result<_, _>>()?;
    Ok(Tape { path: folder.into(), manifest: reader.manifest, exchanges, ..Tape::default() })
}

/// One exchange. What is wrong with the others matters only if it builds on them.
pub fn exchange(listing: &Listing, number: usize) -> Result<Exchange, Error> {
    let (mut reader, none) = (Reader::new(listing)?, Files::default());
    let files = listing.exchanges.get(&number).unwrap_or(&none);
    if matches!(files.request, Some((_, Part::RequestText))) {
        for (&earlier, files) in listing.exchanges.range(..number) {
            let _ = meta(files.meta.as_deref()).and_then(|it| reader.request(earlier, files, &it));
        }
    }
    reader.exchange(number, files)
}

/// Reads exchanges in rising order, since a request may build on an earlier one.
struct Reader {
    manifest: Manifest,
    decoder: Decoder,
    requests: HashMap<usize, Request>,
}

impl Reader {
    fn new(listing: &Listing) -> Result<Self, Error> {
        let manifest = listing.manifest.as_deref().map(Manifest::read).transpose()?;
        let manifest = manifest.unwrap_or_default();
        Ok(Self { manifest, decoder: Decoder::default(), requests: HashMap::new() })
    }

    fn exchange(&mut self, number: usize, files: &Files) -> Result<Exchange, Error> {
        if let Some((one, other)) = &files.clash {
            let cause =
                format!("{} is the same part of the same exchange; remove one", other.display());
            return Err(Error::invalid(one, cause));
        }
        let meta = meta(files.meta.as_deref())?;
        let request = self.request(number, files, &meta)?;
        if let Some(path) = &files.meta {
            if meta.body_sha256.is_some() && files.response.is_none() {
                return Err(Error::invalid(path, "it describes a response whose file is missing"));
            } else if files.request.is_none() && self.had_body(&request, &meta) {
                let cause = "it describes a request whose file is missing; restore that file, or \
                             record the tape again";
                return Err(Error::invalid(path, cause));
            }
        }
        let response = files.response.as_ref();
        let response = response.map(|(path, part)| read_response(path, *part, meta, &request));
        Ok(Exchange { number, response: response.transpose()?, request })
    }

    fn request(&mut self, number: usize, files: &Files, meta: &Meta) -> Result<Request, Error> {
        let (mut body, mut base) = (None, None);
        if let Some((path, part)) = &files.request {
            let bytes = to_utf8(read_regular(path)?);
            refuse_impostor(path, &bytes, false)?;
            if *part == Part::RequestText {
                let decoded = self.decoder.text(number, path, bytes)?;
                (body, base) = (Some(decoded.0), decoded.1);
            } else {
                body = Some(self.decoder.whole(number, path, bytes));
            }
        }
        let head = meta.request(base.and_then(|base| self.requests.get(&base)));
        self.requests.insert(number, head.clone());
        let stale =
            self.manifest.stale.iter().any(|&[first, last]| (first..=last).contains(&number));
        Ok(Request { body, stale, ..head })
    }

    /// Version 1 does not say, but its recorder stored the body of every call that had one.
    fn had_body(&self, request: &Request, meta: &Meta) -> bool {
        meta.has_request.unwrap_or_else(|| {
            self.manifest.origin == Some(Origin::Recorded)
                && request.method == "POST"
                && request.headers.is_some()
                && request.endpoint().takes_messages()
        })
    }
}

pub fn meta(path: Option<&Path>) -> Result<Meta, Error> {
    Ok(path.map(Meta::read).transpose()?.unwrap_or_default())
}

fn read_response(
    path: &Path,
    part: Part,
    meta: Meta,
    request: &Request,
) -> Result<Response, Error> {
    let saved = read_regular(path)?;
    let original = meta.body_sha256.as_ref().and_then(|hash| restore::original(&saved, hash));
    let edited = meta.body_sha256.is_some() && original.is_none();
    let ending = meta.ending.unwrap_or_default();
    // A recorded cut explains a missing blank line, as does a hash that holds.
    let as_on_the_wire = original.is_some() || ending != Ending::Complete;
    let (is_recorded, status) = (original.is_some(), meta.status.unwrap_or(200));
    let bytes = original.unwrap_or_else(|| to_utf8(saved));
    let is_answer = status == 200 && request.endpoint().takes_messages();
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
