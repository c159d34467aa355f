//! A saved stream, read in chunks so that its size does not matter.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

use bytes::Bytes;
use msgtape_protocol::{Defect, DefectKind, Ending, Listener, Parser, Round, limits};

use msgtape_tape::Error;
use msgtape_tape::files::At;
use msgtape_tape::files::{read_bounded, read_rest, too_large, trimmed_breaks};
use msgtape_tape::{Body, Response};

/// Small enough to stay in the processor's cache between the read and the parse.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

/// A stream in a file or a pipe. It can be read again, as a diagnostic needs to; for that, what
/// comes from a pipe is kept in memory.
#[derive(Debug)]
pub struct Stream {
    head: Response,
    source: Source,
    /// Where the body starts in the source.
    start: usize,
    /// How much of the body was read before the parser refused it.
    refused_after: Option<usize>,
}

/// The bytes read so far, and where the rest are.
#[derive(Debug)]
pub(super) struct Source {
    pub read: Vec<u8>,
    pub rest: Rest,
}

#[derive(Debug)]
pub(super) enum Rest {
    File(File),
    Pipe(File),
    Stdin,
    Nothing,
}

impl Stream {
    pub(super) fn new(head: Response, source: Source, start: usize) -> Self {
        Self { head: Response { is_stream: true, ..head }, source, start, refused_after: None }
    }

    /// Where it is, for display.
    pub fn path(&self) -> &Path {
        &self.head.body.path
    }

    /// The response with an empty body: the status, and the headers if `curl -i` saved them.
    pub fn head(&self) -> &Response {
        &self.head
    }

    /// Runs the parser over the stream. Reading stops at a limit, which is reported as a defect.
    pub fn parse(&mut self, listener: &mut impl Listener) -> Result<Round, Error> {
        let (mut parser, mut length) = (Parser::new(), 0);
        let mut listener = (listener, Refusal(false));
        self.chunks(|chunk| {
            length += chunk.len();
            parser.feed(chunk, &mut listener);
            if listener.1.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.refused_after = listener.1.0.then_some(length);
        Ok(parser.finish(Ending::Complete, &mut listener))
    }

    /// Hands over the body from its start, as it arrives, with a trimmed last blank line restored.
    pub fn chunks(
        &mut self,
        mut on_chunk: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let path = &self.head.body.path;
        let mut position = self.start;
        let (mut chunk, mut tail) = (vec![0; CHUNK_BYTES], Vec::new());
        loop {
            let done = position - self.start;
            if self.refused_after.is_some_and(|length| done >= length) {
                return Ok(());
            } else if done > limits::RESPONSE_BYTES {
                return Err(Error::invalid(path, too_large()));
            }
            let length = self.source.read_at(position, &mut chunk).at(path)?;
            if length == 0 {
                break;
            } else if on_chunk(&chunk[..length]).is_break() {
                return Ok(());
            }
            position += length;
            keep_tail(&mut tail, &chunk[..length]);
        }
        if let missing @ [_, ..] = trimmed_breaks(&tail) {
            let _ = on_chunk(missing);
        }
        Ok(())
    }

    /// The whole response, in memory.
    pub fn response(&mut self) -> Result<Response, Error> {
        let mut bytes = Vec::new();
        self.chunks(|chunk| {
            bytes.extend_from_slice(chunk);
            ControlFlow::Continue(())
        })?;
        Ok(Response {
            body: Body { bytes: bytes.into(), ..self.head.body.clone() },
            ..self.head.clone()
        })
    }
}

/// Keeps enough of the end to hold a stream's closing event.
fn keep_tail(tail: &mut Vec<u8>, chunk: &[u8]) {
    const TAIL_BYTES: usize = 4096;
    tail.extend_from_slice(&chunk[chunk.len().saturating_sub(TAIL_BYTES)..]);
    tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
}

impl Source {
    /// Reads a little more into `read`, and says whether there was any.
    pub fn read_more(&mut self) -> io::Result<bool> {
        let mut chunk = [0; 8 << 10];
        let length = self.rest.read(&mut chunk)?;
        self.read.extend_from_slice(&chunk[..length]);
        Ok(length > 0)
    }

    pub fn into_bytes(self, path: &Path) -> Result<Bytes, Error> {
        match self.rest {
            Rest::File(file) => read_rest(path, &file, self.read),
            rest => read_bounded(path, rest, self.read),
        }
    }

    fn read_at(&mut self, position: usize, chunk: &mut [u8]) -> io::Result<usize> {
        if let Rest::File(file) = &mut self.rest {
            file.seek(SeekFrom::Start(position as u64))?;
            return file.read(chunk);
        } else if position < self.read.len() {
            return (&self.read[position..]).read(chunk);
        }
        let length = self.rest.read(chunk)?;
        self.read.extend_from_slice(&chunk[..length]);
        Ok(length)
    }
}

impl Read for Rest {
    fn read(&mut self, chunk: &mut [u8]) -> io::Result<usize> {
        let length = match self {
            Self::File(file) => return file.read(chunk),
            Self::Pipe(pipe) => pipe.read(chunk)?,
            Self::Stdin => io::stdin().read(chunk)?,
            Self::Nothing => 0,
        };
        // A terminal would wait for a second end of input.
        if length == 0 {
            *self = Self::Nothing;
        }
        Ok(length)
    }
}

/// Notes that the parser has given up.
struct Refusal(bool);

impl Listener for Refusal {
    fn defect(&mut self, defect: &Defect) {
        self.0 |= matches!(
            defect.kind,
            DefectKind::EventTooLarge
                | DefectKind::ResponseTooLarge
                | DefectKind::TooManyOpenBlocks
        );
    }
}
