//! A response's body, as it arrives.

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use msgtape_protocol::{Ending, limits};
use msgtape_tape::compression::{Decompressor, Encoding};

use super::{TransportError, error};

/// The `accept-encoding` that the official SDKs send too.
pub(super) const ACCEPTED: &str = "gzip, deflate";

/// A decompressed body. Call [`next`](Self::next) until it gives [`Piece::End`] or an error.
#[derive(Debug)]
pub struct Body {
    response: reqwest::Response,
    decompressor: Option<Decompressor>,
    length: usize,
}

/// The next part of a body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece {
    /// Some bytes: an HTTP chunk, or as much of a long one as has arrived.
    Chunk(Bytes),
    /// The end: complete, closed early or reset.
    End(Ending),
}

impl Body {
    pub(super) fn new(response: reqwest::Response, decompressor: Option<Decompressor>) -> Self {
        Self { response, decompressor, length: 0 }
    }

    /// Waits for the next piece. Nothing is lost if the future is dropped, as by a time-out.
    ///
    /// A broken connection is an ending. An error is a body that is corrupt or too large.
    pub async fn next(&mut self) -> Result<Piece, TransportError> {
        let piece = self.next_unbounded().await?;
        if let Piece::Chunk(chunk) = &piece {
            self.length += chunk.len();
        }
        if self.length > limits::RESPONSE_BYTES { Err(TransportError::TooLarge) } else { Ok(piece) }
    }

    /// Waits for all the rest.
    pub async fn collect(&mut self) -> Result<(Vec<u8>, Ending), TransportError> {
        let mut body = Vec::new();
        loop {
            match self.next().await? {
                Piece::Chunk(chunk) => body.extend_from_slice(&chunk),
                Piece::End(ending) => return Ok((body, ending)),
            }
        }
    }

    async fn next_unbounded(&mut self) -> Result<Piece, TransportError> {
        let Some(decompressor) = &mut self.decompressor else {
            return Ok(receive(&mut self.response).await);
        };
        loop {
            let broken = |cause: std::io::Error| TransportError::Compression(cause.to_string());
            if let Some(chunk) = decompressor.output().map_err(broken)? {
                return Ok(Piece::Chunk(chunk));
            }
            match receive(&mut self.response).await {
                Piece::Chunk(chunk) => decompressor.input(chunk),
                Piece::End(Ending::Complete) if !decompressor.is_whole() => {
                    return Ok(Piece::End(Ending::ClosedEarly));
                }
                end => return Ok(end),
            }
        }
    }
}

/// The decompressor that `headers` ask for. They then describe the decompressed body.
pub(super) fn take_decompressor(
    headers: &mut HeaderMap,
) -> Result<Option<Decompressor>, TransportError> {
    let Some(name) = headers.remove(CONTENT_ENCODING) else { return Ok(None) };
    let name = String::from_utf8_lossy(name.as_bytes()).to_ascii_lowercase();
    if name.is_empty() || name == "identity" {
        return Ok(None);
    }
    let unknown = || format!("its encoding is {name:?}, and the request allowed {ACCEPTED}");
    let encoding = Encoding::named(&name).ok_or_else(|| TransportError::Compression(unknown()))?;
    headers.remove(CONTENT_LENGTH);
    Ok(Some(Decompressor::new(encoding)))
}

async fn receive(response: &mut reqwest::Response) -> Piece {
    match response.chunk().await {
        Ok(Some(chunk)) => Piece::Chunk(chunk),
        Ok(None) => Piece::End(Ending::Complete),
        Err(cause) => Piece::End(error::ending(&cause)),
    }
}
