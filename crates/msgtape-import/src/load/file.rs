//! Reads a file that is not part of a tape.

use std::fs::File;
use std::path::Path;

use bytes::Bytes;
use msgtape_protocol::limits;

use super::classify::{self, Content, Start};
use super::http_head::HttpHead;
use super::stream::{CHUNK_BYTES, Rest, Source};
use super::{Input, Stream, foreign, script};
use msgtape_tape::Error;
use msgtape_tape::files::At;
use msgtape_tape::files::Part;
use msgtape_tape::files::{contains, has_mark, lines, to_utf8, too_large};
use msgtape_tape::{Body, Request, Response};

/// `{"type":"message_start` in base64, as the first of Bedrock's frames has it.
const FRAMED_MESSAGE_START: &str = "eyJ0eXBlIjoibWVzc2FnZV9zdGFyd";
const STDIN: &str = "<stdin>";

/// The input, or what the file is instead.
type Reading = Result<Result<Input, String>, Error>;

/// Reads a file that the user named.
pub fn named(path: &Path) -> Result<Input, Error> {
    let (path, rest) =
        if path == Path::new("-") { (Path::new(STDIN), stdin()) } else { (path, open(path)?) };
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

/// A file that the shell redirected can be read again, so it need not be kept in memory.
#[cfg(unix)]
fn stdin() -> Rest {
    use std::io::Seek;
    use std::os::fd::AsFd;

    let Ok(file) = std::io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
        return Rest::Stdin;
    };
    let is_whole_file = file.metadata().is_ok_and(|found| found.is_file())
        && (&file).stream_position().is_ok_and(|at| at == 0);
    if is_whole_file { Rest::File(file) } else { Rest::Stdin }
}

#[cfg(not(unix))]
fn stdin() -> Rest {
    Rest::Stdin
}

fn read(path: &Path, rest: Rest, named: bool) -> Reading {
    let mut source = Source { read: Vec::new(), rest };
    // A live stream is passed on from its first event, without waiting for more.
    let has_begun = |read: &[u8]| {
        contains(read, "\"message_start\"")
            && msgtape_tape::is_event_stream(&read[HttpHead::read(read).length..])
    };
    while source.read.len() < CHUNK_BYTES
        && !has_begun(&source.read)
        && source.read_more().at(path)?
    {}
    if is_compressed(&source.read) && (named || may_unpack_to_ours(path, &source.read)) {
        source = in_memory(foreign::unpack(path, source.into_bytes(path)?)?.into());
    }
    if has_mark(&source.read) {
        source = in_memory(to_utf8(source.into_bytes(path)?));
    }
    interpret(path, source, named)
}

/// gzip, or the zlib data of Ruby VCR's `compressed` serializer.
fn is_compressed(start: &[u8]) -> bool {
    matches!(start, [0x1f, 0x8b, ..] | [0x78, 0x01 | 0x9c | 0xda, ..])
}

/// In a folder, an archive or a data set is not unpacked beyond its start.
fn may_unpack_to_ours(path: &Path, start: &[u8]) -> bool {
    let unpacked_name = Path::new(path.file_stem().unwrap_or_default());
    has_extension(unpacked_name, &["yaml", "yml", "har", "sse"])
        || (has_extension(path, &["gz", "zz"]) && classify::is_cassette(&foreign::peek(start)))
}

fn interpret(path: &Path, source: Source, named: bool) -> Reading {
    if named && script::is_script(&source.read, has_extension(path, &["yaml", "yml"])) {
        return Ok(Ok(Input::Tape(script::read(path, &source.into_bytes(path)?)?)));
    }
    let head = HttpHead::read(&source.read);
    let start = head.length;
    let found = Found { path, named, lines_before: lines(&source.read[..start]), head };
    let first_bytes = &source.read[start..source.read.len().min(start + CHUNK_BYTES)];
    match classify::by_start(first_bytes, named || found.is_sse_file()) {
        Start::Stream => {
            Ok(Ok(Input::Stream(Stream::new(found.response(200, Bytes::new()), source, start))))
        }
        // A huge data set in a folder is no reason to fail.
        Start::Json if !named && is_larger_than_any_body(path) => Ok(Err(too_large())),
        Start::Json => {
            let bytes = source.into_bytes(path)?.slice(start..);
            let content = match Part::of(path) {
                Some((_, Part::Request)) => Content::Request,
                _ => classify::by_json(&bytes, named),
            };
            found.input(content, bytes)
        }
        Start::Frames if named || contains(first_bytes, FRAMED_MESSAGE_START) => {
            let response = found.response(200, source.into_bytes(path)?.slice(start..));
            Ok(Ok(Input::Response(foreign::unframe(response)?)))
        }
        Start::Frames => Ok(Err("it is an event stream of another AWS service".into())),
        Start::Yaml => found.cassette(&source.into_bytes(path)?[start..]),
        Start::Other(content) => found.input(content, Bytes::new()),
    }
}

/// What is known of a file besides its body.
struct Found<'a> {
    path: &'a Path,
    named: bool,
    head: HttpHead,
    lines_before: usize,
}

impl Found<'_> {
    fn input(&self, content: Content, bytes: Bytes) -> Reading {
        let status = self
            .head
            .status
            .map(|status| format!("after HTTP status {status}, "))
            .unwrap_or_default();
        match content {
            Content::Request if bytes.len() > limits::REQUEST_BYTES => {
                let limit = limits::REQUEST_BYTES / 1_000_000;
                Err(Error::invalid(
                    self.path,
                    format!("the request is larger than the limit of {limit} MB"),
                ))
            }
            Content::Request => Ok(Ok(Input::Request(Request::messages(self.body(bytes))))),
            Content::Response(status) => Ok(Ok(Input::Response(self.response(status, bytes)))),
            Content::Cassette => self.cassette(&bytes),
            Content::OtherApi(what) => Ok(Err(status + &what)),
            Content::Foreign(what) if !self.is_sse_file() => Ok(Err(status + &what)),
            Content::Foreign(cause) | Content::Broken(cause) => {
                Err(Error::invalid(self.path, status + &cause))
            }
        }
    }

    /// In a folder, a cassette of other APIs is unrelated, even if it is broken.
    fn cassette(&self, bytes: &[u8]) -> Reading {
        let marks =
            ["v1/messages", "v1\\/messages", "anthropic", "claude", "bedrock", "message_start"];
        let may_be_ours = self.named || marks.iter().any(|mark| contains(bytes, mark));
        let tape = may_be_ours.then(|| foreign::cassette(self.path, bytes)).transpose()?;
        let tape = tape.filter(|tape| self.named || !tape.exchanges.is_empty());
        Ok(tape.map(Input::Tape).ok_or_else(|| "it is a cassette of other APIs".into()))
    }

    fn response(&self, implied_status: u16, bytes: Bytes) -> Response {
        let status = self.head.status.unwrap_or(implied_status);
        Response { headers: self.head.headers.clone(), ..Response::json(status, self.body(bytes)) }
    }

    fn body(&self, bytes: Bytes) -> Body {
        Body { bytes, path: self.path.into(), lines_before: self.lines_before }
    }

    fn is_sse_file(&self) -> bool {
        has_extension(self.path, &["sse"])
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
