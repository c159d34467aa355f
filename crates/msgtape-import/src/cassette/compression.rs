//! Undoes the encodings in which cassettes keep bodies, within the limit on a body's size.

use std::io::{self, Read};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use bytes::Bytes;
use msgtape_protocol::limits;
use msgtape_tape::compression::{self, Encoding};
use msgtape_tape::files::{GZIP_MARK, too_large};

/// Decompresses the bodies of one cassette, which share one limit: all are held at once.
pub struct Decompressor {
    room: usize,
}

impl Default for Decompressor {
    fn default() -> Self {
        Self { room: limits::RESPONSE_BYTES }
    }
}

/// Unpacks a file of gzip or zlib data.
pub fn unpack(bytes: Bytes) -> Result<Vec<u8>, String> {
    let (name, encoding) = encoding_of_file(&bytes);
    Decompressor::default().inflate(name, encoding, bytes)
}

/// The first few lines of such a file.
pub fn peek(start: &[u8]) -> Bytes {
    let mut decompressor = compression::Decompressor::new(encoding_of_file(start).1);
    decompressor.input(Bytes::copy_from_slice(&start[..start.len().min(1024)]));
    decompressor.output().ok().flatten().unwrap_or_default()
}

fn encoding_of_file(bytes: &[u8]) -> (&'static str, Encoding) {
    if bytes.starts_with(&GZIP_MARK) { ("gzip", Encoding::Gzip) } else { ("zlib", Encoding::Zlib) }
}

impl Decompressor {
    /// Many tools decompress a body and keep its `content-encoding`, so the bytes have the last word.
    pub fn body(&mut self, body: Vec<u8>, encoding: &str) -> Result<Vec<u8>, String> {
        let bytes = &body[..];
        match encoding.trim().to_ascii_lowercase().as_str() {
            _ if bytes.starts_with(&GZIP_MARK) => self.inflate("gzip", Encoding::Gzip, body.into()),
            "" | "identity" => Ok(body),
            _ if str::from_utf8(bytes).is_ok() => Ok(body),
            "deflate" if is_zlib(bytes) => self.inflate("deflate", Encoding::Zlib, body.into()),
            "deflate" => self.inflate("deflate", Encoding::BareDeflate, body.into()),
            "br" => self.take("Brotli", brotli(bytes, self.room)),
            "gzip" => Ok(body),
            other => Err(format!(
                "a body is compressed with {other}; only gzip, deflate and Brotli are read"
            )),
        }
    }

    fn inflate(&mut self, name: &str, encoding: Encoding, bytes: Bytes) -> Result<Vec<u8>, String> {
        self.take(name, encoding.decompress(&bytes, self.room))
    }

    fn take(&mut self, name: &str, plain: io::Result<Option<Vec<u8>>>) -> Result<Vec<u8>, String> {
        let plain = plain.map_err(|error| format!("broken {name} data: {error}"))?;
        let plain = plain.ok_or_else(|| format!("decompressed, it is {}", too_large()))?;
        self.room -= plain.len();
        Ok(plain)
    }
}

/// Measures first, so that a bomb is refused without the memory that it asks for.
fn brotli(bytes: &[u8], limit: usize) -> io::Result<Option<Vec<u8>>> {
    let decoder = || brotli_decompressor::Decompressor::new(bytes, 32 << 10);
    let length = io::copy(&mut decoder().take(limit as u64 + 1), &mut io::sink())? as usize;
    let mut plain = Vec::new();
    (length <= limit).then(|| decoder().read_to_end(&mut plain).map(|_| plain)).transpose()
}

/// HTTP's `deflate` should have this header, but some servers leave it out.
fn is_zlib(bytes: &[u8]) -> bool {
    matches!(*bytes, [method, flags, ..] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}

/// Decodes base64 that may be wrapped over lines.
pub fn base64(text: &str) -> Result<Vec<u8>, String> {
    let mut joined = Vec::with_capacity(text.len());
    text.split('\n').for_each(|line| joined.extend_from_slice(line.trim_ascii().as_bytes()));
    if memchr::memchr(b' ', &joined).is_some() {
        joined.retain(|&byte| byte != b' ');
    }
    STANDARD_PAD_INDIFFERENT
        .decode(joined)
        .map_err(|error| format!("a body is not valid base64: {error}"))
}
