//! Undoes what Git and editors do to a recorded body.

use std::fmt::Write;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::text::to_utf8;

/// The recorded bytes, if `saved` differs from them only in encoding and line breaks.
pub fn original(saved: &Bytes, hash: &str) -> Option<Bytes> {
    let is_original = |parts: &[&[u8]]| sha256(parts).eq_ignore_ascii_case(hash);
    if is_original(&[saved]) {
        return Some(saved.clone());
    }
    let text = to_utf8(saved.clone());
    let lines =
        || text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    [&b"\n"[..], b"\r\n"].into_iter().find_map(|line_break| {
        let whole = lines().collect::<Vec<_>>().join(line_break);
        let length = whole.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n'));
        let content = &whole[..length.map_or(0, |last| last + 1)];
        let endings = (0..=3).map(|count| line_break.repeat(count));
        let ending = endings.into_iter().find(|ending| is_original(&[content, ending]))?;
        Some([content, &ending].concat().into())
    })
}

/// The SHA-256 of the parts, joined, in hexadecimal.
pub fn sha256(parts: &[&[u8]]) -> String {
    let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    digest.iter().fold(String::with_capacity(64), |mut hex, byte| {
        write!(hex, "{byte:02x}").expect("writing to a string cannot fail");
        hex
    })
}
