//! Decompression that keeps pace with a stream, in bounded memory.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

/// Deflate expands at most about a thousandfold, so one step yields at most about 16 MiB.
const STEP_BYTES: usize = 16 << 10;

/// A longer result is measured before it is kept, so that a bomb is refused without its memory.
const TRUSTED_BYTES: usize = 32 << 20;

/// A kind of compression.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// `gzip`.
    Gzip,
    /// What HTTP calls `deflate`.
    Zlib,
    /// `deflate` without its header, as some servers send it.
    BareDeflate,
}

/// Give it [`input`](Self::input), then take [`output`](Self::output) until there is none.
#[derive(Debug)]
pub struct Decompressor {
    codec: Box<Codec>,
    unread: Bytes,
    has_begun: bool,
}

#[derive(Debug)]
enum Codec {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    BareDeflate(DeflateDecoder<Vec<u8>>),
}

impl Encoding {
    /// The one that a `content-encoding` names, if it is one of these.
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Zlib),
            _ => None,
        }
    }

    /// All the content, or `None` if it is longer than `limit`.
    pub fn decompress(self, compressed: &Bytes, limit: usize) -> io::Result<Option<Vec<u8>>> {
        let pass = |room: usize| {
            let (mut decompressor, mut kept, mut length) = (Decompressor::new(self), Vec::new(), 0);
            decompressor.input(compressed.clone());
            while let Some(piece) = decompressor.output()? {
                length += piece.len();
                match length {
                    _ if length > limit => return Ok(None),
                    _ if length <= room => kept.extend_from_slice(&piece),
                    _ => {}
                }
            }
            let cut = || io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short or corrupt");
            decompressor.is_whole().then_some(Some((kept, length))).ok_or_else(cut)
        };
        let whole = match pass(TRUSTED_BYTES)? {
            Some((kept, length)) if kept.len() < length => pass(length)?,
            whole => whole,
        };
        Ok(whole.map(|(kept, _)| kept))
    }
}

impl Decompressor {
    /// One that has had no input yet.
    pub fn new(encoding: Encoding) -> Self {
        let codec = match encoding {
            Encoding::Gzip => Codec::Gzip(MultiGzDecoder::new(Vec::new())),
            Encoding::Zlib => Codec::Zlib(ZlibDecoder::new(Vec::new())),
            Encoding::BareDeflate => Codec::BareDeflate(DeflateDecoder::new(Vec::new())),
        };
        Self { codec: codec.into(), unread: Bytes::new(), has_begun: false }
    }

    /// Gives it the next compressed bytes.
    pub fn input(&mut self, chunk: Bytes) {
        self.has_begun = true;
        self.unread = chunk;
    }

    /// The next plain bytes, or `None` once the input is used up.
    pub fn output(&mut self) -> io::Result<Option<Bytes>> {
        while !self.unread.is_empty() {
            let step = self.unread.split_to(self.unread.len().min(STEP_BYTES));
            let pass =
                |decoder: &mut dyn Write| decoder.write_all(&step).and_then(|()| decoder.flush());
            let output = std::mem::take(match &mut *self.codec {
                Codec::Gzip(decoder) => pass(decoder).map(|()| decoder.get_mut())?,
                Codec::Zlib(decoder) => pass(decoder).map(|()| decoder.get_mut())?,
                Codec::BareDeflate(decoder) => pass(decoder).map(|()| decoder.get_mut())?,
            });
            if !output.is_empty() {
                return Ok(Some(output.into()));
            }
        }
        Ok(None)
    }

    /// Whether there was no input, or it ended where the format lets it, with the right checksum.
    /// Call it last.
    pub fn is_whole(&mut self) -> bool {
        // These two finish without complaint wherever they are, but take no byte after their end.
        let has_ended = |decoder: &mut dyn Write| matches!(decoder.write(&[0]), Ok(0));
        !self.has_begun
            || match &mut *self.codec {
                Codec::Gzip(decoder) => decoder.try_finish().is_ok(),
                Codec::Zlib(decoder) => has_ended(decoder),
                Codec::BareDeflate(decoder) => has_ended(decoder),
            }
    }
}
