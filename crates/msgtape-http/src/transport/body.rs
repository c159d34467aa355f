//! A response's body, as it arrives.

use bytes::Bytes;
use msgtape_protocol::{Ending, limits};

use super::decompress::Decompressor;
use super::{TransportError, error};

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
            if let Some(chunk) = decompressor.output()? {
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

async fn receive(response: &mut reqwest::Response) -> Piece {
    match response.chunk().await {
        Ok(Some(chunk)) => Piece::Chunk(chunk),
        Ok(None) => Piece::End(Ending::Complete),
        Err(cause) => Piece::End(error::ending(&cause)),
    }
}
