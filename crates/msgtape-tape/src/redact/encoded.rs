//! A known secret in base64 or in a URL, as `base64` and HTTP clients print it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::Secret;
use crate::text::percent_encoded;

/// Less base64 could be found by chance.
const SHORTEST: usize = 8;

const PIECE: usize = 20;

/// Where `openssl` and `base64` wrap.
const LINE_LENGTHS: [usize; 2] = [64, 76];

/// How far the base64 around a secret is hidden with it, on each side.
const REACH: usize = 512;

/// The other spellings of a value.
pub fn spellings(value: &str) -> impl Iterator<Item = (String, Secret)> {
    // A value has three spellings in base64, depending on its offset modulo 3. The characters at
    // their ends also depend on the neighbouring bytes, and are left out.
    let base64 = (0..3).map(move |before| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], value.as_bytes()].concat());
        let (start, end) = ((before * 8).div_ceil(6), (before + value.len()) * 8 / 6);
        encoded.get(start..end).unwrap_or_default().to_owned()
    });
    let in_url = Some(percent_encoded(value)).filter(|it| it != value);
    let base64 =
        base64.filter(|it| it.len() >= SHORTEST).flat_map(pieces).map(|it| (it, Secret::InBase64));
    base64.chain(in_url.map(|it| (it, Secret::UrlCredential)))
}

/// The base64 around a secret, over as many lines as it was wrapped to. It changes with the secret,
/// so replay needs one placeholder for all of it.
pub fn whole_word(text: &str, span: &Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let before = |at: usize| bytes[..at].iter().rev().take(REACH).take_while(is_digit).count();
    let after = |at: usize| bytes[at..].iter().take(REACH).take_while(is_digit).count();
    let wraps = |at: usize| {
        bytes.get(at) == Some(&b'\n') && LINE_LENGTHS.contains(&before(at)) && after(at + 1) > 0
    };
    let (mut start, mut end) = (span.start - before(span.start), span.end + after(span.end));
    while start > 0 && span.start - start < REACH && wraps(start - 1) {
        start -= 1 + before(start - 1);
    }
    while end - span.end < REACH && wraps(end) {
        end += 1 + after(end + 1);
    }
    start..end + bytes[end..].iter().take(2).take_while(|&&byte| byte == b'=').count()
}

/// Long base64 is known by either of two pieces, since a line may end inside one of them.
fn pieces(base64: String) -> Vec<String> {
    match base64.len().checked_sub(2 * PIECE) {
        Some(start) => vec![base64[start..][..PIECE].into(), base64[start + PIECE..].into()],
        None => vec![base64],
    }
}
