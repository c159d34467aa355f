//! Files as people save them: with a byte-order mark, as UTF-16, or with the last blank line trimmed.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use msgtape_protocol::json::Document;
use msgtape_protocol::limits;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{At, Error};

/// How gzip data starts.
pub const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// Reads a text file that a user wrote: UTF-8, or UTF-16 with its byte-order mark. The mark is dropped.
pub fn read_text(path: &Path) -> Result<String, Error> {
    String::from_utf8(to_utf8(read_file(path)?).into()).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        Error::invalid(
            path,
            format!("line {} is not UTF-8; save the file as UTF-8", lines(valid) + 1),
        )
    })
}

pub fn read_file(path: &Path) -> Result<Bytes, Error> {
    read_rest(path, &File::open(path).at(path)?, Vec::new())
}

/// Appends the rest of a file to `bytes`, within the limit on a body.
pub fn read_rest(path: &Path, file: &File, mut bytes: Vec<u8>) -> Result<Bytes, Error> {
    let size = usize::try_from(file.metadata().at(path)?.len()).unwrap_or(usize::MAX);
    if size > limits::RESPONSE_BYTES {
        return Err(Error::invalid(path, too_large()));
    }
    bytes.reserve_exact(size.saturating_sub(bytes.len()));
    read_bounded(path, file, bytes)
}

/// Appends all of `reader` to `bytes`, within the limit on a body.
pub fn read_bounded(path: &Path, reader: impl Read, mut bytes: Vec<u8>) -> Result<Bytes, Error> {
    let mut reader = reader.take(limits::RESPONSE_BYTES.saturating_sub(bytes.len()) as u64);
    reader.read_to_end(&mut bytes).at(path)?;
    if reader.limit() == 0 && reader.into_inner().read(&mut [0]).at(path)? > 0 {
        return Err(Error::invalid(path, too_large()));
    }
    Ok(bytes.into())
}

/// Why a body over the limit is refused.
pub fn too_large() -> String {
    format!("larger than the limit of {} MiB", limits::RESPONSE_BYTES >> 20)
}

/// Whether a file starts with a byte-order mark.
pub fn has_mark(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some()
}

/// Obeys and drops a byte-order mark. Invalid UTF-8 stays as it is, for the linter to find.
pub fn to_utf8(bytes: Bytes) -> Bytes {
    match Encoding::for_bom(&bytes) {
        None => bytes,
        Some((encoding, mark)) if encoding == UTF_8 => bytes.slice(mark..),
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
    }
}

/// How many line breaks there are.
pub fn lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// Whether `needle` occurs in `text`.
pub fn contains(text: &[u8], needle: &str) -> bool {
    memchr::memmem::find(text, needle.as_bytes()).is_some()
}

/// The line breaks that an editor trimmed from a stream that ends with `tail`. An event that was
/// cut short is left as it is.
pub fn trimmed_breaks(tail: &[u8]) -> &'static [u8] {
    let (content, after) = tail.split_at(tail.trim_ascii_end().len());
    let line_start = memchr::memrchr2(b'\n', b'\r', content).map_or(0, |at| at + 1);
    let Some(data) = content[line_start..].strip_prefix(b"data:") else { return b"" };
    let after: Vec<u8> = after.iter().copied().skip_while(|&byte| byte == b' ').collect();
    let is_crlf = content[..line_start].ends_with(b"\r\n");
    let missing: &[u8] = match &after[..] {
        b"" if is_crlf => b"\r\n\r\n",
        b"" => b"\n\n",
        b"\n" => b"\n",
        b"\r\n" => b"\r\n",
        b"\r" => b"\r",
        _ => return b"",
    };
    let is_whole = data.trim_ascii() == b"[DONE]" || Document::from_bytes(data).is_ok();
    if is_whole { missing } else { b"" }
}

/// A saved stream, with its last blank line back.
pub fn with_last_blank_line(stream: Bytes) -> Bytes {
    match trimmed_breaks(&stream) {
        [] => stream,
        missing => [&stream, missing].concat().into(),
    }
}

/// A value as a URL's query spells it.
pub(crate) fn percent_encoded(value: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(value, RESERVED).to_string()
}
