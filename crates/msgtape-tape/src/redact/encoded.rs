//! A known secret in base64 or in a URL, as `base64` and HTTP clients print it.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Secret;

/// Less base64 could be found by chance.
const SHORTEST: usize = 8;

/// How far the base64 around a secret is hidden with it, on each side.
const REACH: usize = 512;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The other spellings of a value.
pub fn spellings(value: &str) -> impl Iterator<Item = (String, Secret)> {
    // Base64 has three, by how many bytes come before. The characters at its ends are shared with
    // the neighbouring bytes, and are left out.
    let base64 = (0..3).map(move |before| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], value.as_bytes()].concat());
        let (start, end) = ((before * 8).div_ceil(6), (before + value.len()) * 8 / 6);
        encoded.get(start..end).unwrap_or_default().to_owned()
    });
    let in_url = Some(utf8_percent_encode(value, RESERVED).to_string()).filter(|it| it != value);
    let base64 = base64.filter(|it| it.len() >= SHORTEST).map(|it| (it, Secret::InBase64));
    base64.chain(in_url.map(|it| (it, Secret::UrlCredential)))
}

/// The base64 around a secret. It changes with the secret, so replay needs one placeholder for all.
pub fn whole_word(text: &str, span: &Range<usize>) -> Range<usize> {
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let bytes = text.as_bytes();
    let start =
        span.start - bytes[..span.start].iter().rev().take(REACH).take_while(is_digit).count();
    let end = span.end + bytes[span.end..].iter().take(REACH).take_while(is_digit).count();
    start..end + bytes[end..].iter().take(2).take_while(|&&byte| byte == b'=').count()
}
