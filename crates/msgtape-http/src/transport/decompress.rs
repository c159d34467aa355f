//! Decompression that keeps pace with a stream, in bounded memory.

use std::io::{self, Write};

use bytes::{Buf, Bytes};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::TransportError;

/// The `accept-encoding` that the official SDKs send too.
pub(super) const ACCEPTED: &str = "gzip, deflate";

/// Deflate expands at most about a thousandfold, so one step yields at most about 16 MiB.
const STEP_BYTES: usize = 16 << 10;

/// Give it [`input`](Self::input), then take [`output`](Self::output) until there is none.
#[derive(Debug)]
pub(super) struct Decompressor {
    codec: Codec,
    unread: Bytes,
    has_begun: bool,
}

#[derive(Debug)]
enum Codec {
    Gzip(Box<MultiGzDecoder<Vec<u8>>>),
    Deflate(Box<ZlibDecoder<Vec<u8>>>),
}

impl Decompressor {
    /// The decompressor that `headers` ask for. They then describe the decompressed body.
    pub(super) fn take_from(headers: &mut HeaderMap) -> Result<Option<Self>, TransportError> {
        let Some(name) = headers.remove(CONTENT_ENCODING) else { return Ok(None) };
        let codec = match &*String::from_utf8_lossy(name.as_bytes()).to_ascii_lowercase() {
            "" | "identity" => return Ok(None),
            "gzip" | "x-gzip" => Codec::Gzip(MultiGzDecoder::new(Vec::new()).into()),
            "deflate" => Codec::Deflate(ZlibDecoder::new(Vec::new()).into()),
            other => {
                let cause =
                    format!("its encoding is {other:?}, and the request allowed {ACCEPTED}");
                return Err(TransportError::Compression(cause));
            }
        };
        headers.remove(CONTENT_LENGTH);
        Ok(Some(Self { codec, unread: Bytes::new(), has_begun: false }))
    }

    pub(super) fn input(&mut self, chunk: Bytes) {
        self.has_begun = true;
        self.unread = chunk;
    }

    pub(super) fn output(&mut self) -> Result<Option<Bytes>, TransportError> {
        while self.unread.has_remaining() {
            let step = self.unread.split_to(self.unread.len().min(STEP_BYTES));
            let output = self.codec.decode(&step);
            let output = output.map_err(|cause| TransportError::Compression(cause.to_string()))?;
            if !output.is_empty() {
                return Ok(Some(output.into()));
            }
        }
        Ok(None)
    }

    /// Whether the input was empty, or ended where the format lets it, with the right checksum.
    pub(super) fn is_whole(&mut self) -> bool {
        let finished = match &mut self.codec {
            Codec::Gzip(decoder) => decoder.try_finish(),
            Codec::Deflate(decoder) => decoder.try_finish(),
        };
        !self.has_begun || finished.is_ok()
    }
}

impl Codec {
    fn decode(&mut self, input: &[u8]) -> io::Result<Vec<u8>> {
        let pass =
            |decoder: &mut dyn Write| decoder.write_all(input).and_then(|()| decoder.flush());
        match self {
            Self::Gzip(decoder) => pass(decoder).map(|()| std::mem::take(decoder.get_mut())),
            Self::Deflate(decoder) => pass(decoder).map(|()| std::mem::take(decoder.get_mut())),
        }
    }
}
