//! Reads a file that is not part of a tape.

use std::fs::File;
use std::path::Path;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use msgtape_protocol::limits;

use super::classify::{self, Content};
use super::http_head::HttpHead;
use super::stream::{CHUNK_BYTES, Rest, Source};
use super::{Input, Stream, foreign};
use crate::error::{At, Error};
use crate::tape::layout::Part;
use crate::text::{GZIP_MARK, contains, lines, to_utf8};
use crate::{Body, Request, Response};

const STDIN: &str = "<stdin>";

/// The input, or what the file is instead.
type Outcome = Result<Result<Input, String>, Error>;

/// Reads a file that the user named.
pub fn named(path: &Path) -> Result<Input, Error> {
    let (path, rest) =
        if path == Path::new("-") { (Path::new(STDIN), Rest::Stdin) } else { (path, open(path)?) };
    read(path, rest, true)?.map_err(|what| Error::invalid(path, what))
}

/// Reads a file found in a folder, unless it is unrelated.
pub fn found(path: &Path) -> Result<Option<Input>, Error> {
    Ok(read(path, open(path)?, false)?.ok())
}

fn open(path: &Path) -> Result<Rest, Error> {
    let file = File::open(path).at(path)?;
    Ok(if file.metadata().at(path)?.is_file() { Rest::File(file) } else { Rest::Pipe(file) })
}

fn read(path: &Path, rest: Rest, named: bool) -> Outcome {
    let mut source = Source { read: Vec::new(), rest };
    // A live stream is passed on from its first event, without waiting for more.
    let has_begun = |read: &[u8]| {
        contains(read, "\"message_start\"")
            && classify::is_event_stream(&read[HttpHead::read(read).length..])
    };
    while source.read.len() < CHUNK_BYTES
        && !has_begun(&source.read)
        && source.read_more().at(path)?
    {}
    let unpacked_name = Path::new(path.file_stem().unwrap_or_default());
    let may_be_ours = named || has_extension(unpacked_name, &["yaml", "yml", "json", "har", "sse"]);
    if source.read.starts_with(&GZIP_MARK) && may_be_ours {
        source = in_memory(foreign::gunzip(path, &source.into_bytes(path)?)?.into());
    }
    if Encoding::for_bom(&source.read).is_some_and(|(encoding, _)| encoding != UTF_8) {
        source = in_memory(to_utf8(source.into_bytes(path)?));
    }
    interpret(path, source, named)
}

fn interpret(path: &Path, source: Source, named: bool) -> Outcome {
    let mark = Encoding::for_bom(&source.read).map_or(0, |(_, length)| length);
    let head = HttpHead::read(&source.read[mark..]);
    let start = mark + head.length;
    let body =
        Body { lines_before: lines(&source.read[..start]), ..Body::of_file(path, Bytes::new()) };
    let first_bytes = &source.read[start..source.read.len().min(start + CHUNK_BYTES)];
    let is_sse_file = has_extension(path, &["sse"]);
    let response = |status, body| Response {
        status: head.status.unwrap_or(status),
        headers: head.headers.clone(),
        body,
        ..Response::default()
    };
    let (content, bytes) = match classify::by_start(first_bytes, named || is_sse_file) {
        Content::Stream => {
            return Ok(Ok(Input::Stream(Stream::new(response(200, body), source, start))));
        }
        // A huge data set in a folder is no reason to fail.
        Content::Json if !named && is_larger_than_any_body(path) => return Ok(Err(String::new())),
        Content::Json => {
            let bytes = source.into_bytes(path)?.slice(start..);
            match Part::of(path) {
                Some((_, Part::Request)) => (Content::Request, bytes),
                _ => (classify::by_json(&bytes, named), bytes),
            }
        }
        Content::Cassette => (Content::Cassette, source.into_bytes(path)?.slice(start..)),
        other => (other, Bytes::new()),
    };
    let status =
        head.status.map(|status| format!("after HTTP status {status}, ")).unwrap_or_default();
    match content {
        Content::Request if bytes.len() > limits::REQUEST_BYTES => {
            let limit = limits::REQUEST_BYTES / 1_000_000;
            Err(Error::invalid(path, format!("the request is larger than the limit of {limit} MB")))
        }
        Content::Request => Ok(Ok(Input::Request(Request::messages(Body { bytes, ..body })))),
        Content::Response(status) => {
            Ok(Ok(Input::Response(response(status, Body { bytes, ..body }))))
        }
        Content::Cassette => cassette(path, &bytes, named),
        Content::Foreign(what) if !is_sse_file || what.contains("OpenAI") => {
            Ok(Err(status + &what))
        }
        Content::Foreign(cause) | Content::Broken(cause) => {
            Err(Error::invalid(path, status + &cause))
        }
        Content::Stream | Content::Json => unreachable!("both were dealt with above"),
    }
}

fn in_memory(bytes: Bytes) -> Source {
    Source { read: bytes.into(), rest: Rest::Nothing }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|name| found.eq_ignore_ascii_case(name)))
}

fn is_larger_than_any_body(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > limits::RESPONSE_BYTES as u64)
}

/// In a folder, a cassette of other APIs is unrelated, even if it is broken.
fn cassette(path: &Path, bytes: &[u8], named: bool) -> Outcome {
    let marks = ["v1/messages", "v1\\/messages", "anthropic", "message_start", "content_block_"];
    if !named && !marks.iter().any(|mark| contains(bytes, mark)) {
        return Ok(Err(String::new()));
    }
    let tape = foreign::cassette(path, bytes)?;
    Ok(if named || !tape.exchanges.is_empty() { Ok(Input::Tape(tape)) } else { Err(String::new()) })
}
