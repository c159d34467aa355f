//! Finds the UUIDs that identify an account.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::{Alphabet, STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::rewrite::Edit;

pub const ZERO_UUID: &str = "00000000-0000-0000-0000-000000000000";

static ENGINES: [GeneralPurpose; 2] = [unpadded(&STANDARD), unpadded(&URL_SAFE)];

/// It accepts a last group that was cut short.
const fn unpadded(alphabet: &Alphabet) -> GeneralPurpose {
    let config = GeneralPurposeConfig::new()
        .with_encode_padding(false)
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    GeneralPurpose::new(alphabet, config)
}

/// The UUIDs in an error text that speaks of the account.
pub fn in_error_text(text: &str) -> impl Iterator<Item = Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let is_about_account = ["org", "workspace", "account"].iter().any(|word| lower.contains(word));
    uuids(if is_about_account { text.as_bytes() } else { &[] })
}

/// The edits that zero the UUIDs inside base64, or `None` if it is not base64.
pub fn in_base64(text: &str) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    let mut at = 0;
    // A signature that is sent twice gives two padded values in a row.
    for encoded in text.split('=') {
        let whole = &encoded.as_bytes()[..encoded.len() - usize::from(encoded.len() % 4 == 1)];
        let (engine, mut bytes) =
            ENGINES.iter().find_map(|engine| Some((engine, engine.decode(whole).ok()?)))?;
        let found: Vec<_> = uuids(&bytes).collect();
        found.iter().for_each(|id| bytes[id.clone()].copy_from_slice(ZERO_UUID.as_bytes()));
        let mut done = 0;
        for id in found {
            // Whole groups of three bytes, so that the characters around them stay.
            let groups = (id.start / 3).max(done)..id.end.div_ceil(3);
            let with = engine.encode(&bytes[groups.start * 3..bytes.len().min(groups.end * 3)]);
            let start = at + groups.start * 4;
            edits.push(Edit { span: start..start + with.len(), with });
            done = groups.end;
        }
        at += encoded.len() + 1;
    }
    Some(edits)
}

pub fn is_uuid(text: &[u8]) -> bool {
    let fits = |(byte, model): (&u8, u8)| {
        if model == b'-' { *byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    text.len() == ZERO_UUID.len() && text.iter().zip(ZERO_UUID.bytes()).all(fits)
}

/// Those that are not zeros already.
fn uuids(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const FIRST_DASH: usize = 8;
    let spans = memchr::memchr_iter(b'-', bytes).filter_map(|dash| dash.checked_sub(FIRST_DASH));
    let spans = spans.map(|start| start..start + ZERO_UUID.len());
    spans.filter(|span| {
        bytes.get(span.clone()).is_some_and(|id| is_uuid(id) && id != ZERO_UUID.as_bytes())
    })
}
