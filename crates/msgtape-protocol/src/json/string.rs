//! JSON strings, decoded into a buffer that the caller reuses, which serde_json cannot do.

use wide::u8x16;

/// How many bytes are searched at once.
const BLOCK: usize = 16;

/// How decoding a string went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unescaped {
    Clean,
    /// Decoded, with U+FFFD for half a surrogate pair.
    UnpairedSurrogate,
    /// Not the inside of one JSON string.
    Invalid,
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quote_into(text, &mut quoted);
    quoted
}

/// Appends `text` as a JSON string.
pub fn quote_into(text: &str, out: &mut String) {
    if find_special(text.as_bytes()).is_some() {
        out.push_str(&serde_json::to_string(text).expect("a string always serialises"));
    } else {
        out.reserve(text.len() + 2);
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

/// The position of the first quote, backslash or control character.
#[inline(always)]
pub fn find_special(bytes: &[u8]) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks();
    for (nth, block) in blocks.iter().enumerate() {
        if let Some(within) = special_in_block(block) {
            return Some(nth * BLOCK + within);
        }
    }
    match bytes.last_chunk() {
        // What this block shares with the one before is known to be plain.
        Some(block) => special_in_block(block).map(|within| bytes.len() - BLOCK + within),
        None => rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20)),
    }
}

#[inline(always)]
fn special_in_block(block: &[u8; BLOCK]) -> Option<usize> {
    let bytes = u8x16::from(*block);
    let is = |byte| bytes.simd_eq(u8x16::splat(byte));
    let is_control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
    let found = (is(b'"') | is(b'\\') | is_control).to_bitmask();
    (found != 0).then(|| found.trailing_zeros() as usize)
}

/// The length of a leading escape, if there is a valid one.
pub(super) fn escape_length(escape: &[u8]) -> Option<usize> {
    short_escape(escape).map(|_| 2).or_else(|| code_unit(escape).map(|_| 6))
}

#[inline]
fn short_escape(escape: &[u8]) -> Option<u8> {
    // A table, since which escape comes next cannot be predicted.
    const MEANINGS: [u8; 256] = {
        let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
        let (mut table, mut at) = ([0; 256], 0);
        while at < letters.len() {
            table[letters[at] as usize] = meanings[at];
            at += 1;
        }
        table
    };
    let [b'\\', letter, ..] = escape else { return None };
    Some(MEANINGS[usize::from(*letter)]).filter(|&meaning| meaning != 0)
}

/// The text that `body`, the inside of a valid JSON string, stands for.
#[inline(never)]
pub(super) fn unescape(body: &str) -> String {
    let mut text = String::with_capacity(body.len());
    unescape_into(body, &mut text);
    text
}

/// Appends the text that `body`, the inside of a JSON string, stands for.
pub(crate) fn unescape_into(mut body: &str, out: &mut String) -> Unescaped {
    let mut outcome = Unescaped::Clean;
    while let Some(special) = find_special(body.as_bytes()) {
        out.push_str(&body[..special]);
        let Some((character, length)) = escaped(&body.as_bytes()[special..]) else {
            return Unescaped::Invalid;
        };
        let character = character.unwrap_or_else(|| {
            outcome = Unescaped::UnpairedSurrogate;
            char::REPLACEMENT_CHARACTER
        });
        out.push(character);
        body = &body[special + length..];
    }
    out.push_str(body);
    outcome
}

/// The character that a leading escape stands for, and the escape's length. Half a surrogate pair
/// is U+FFFD.
pub fn leading_escape(text: &str) -> Option<(char, usize)> {
    let (character, length) = escaped(text.as_bytes())?;
    Some((character.unwrap_or(char::REPLACEMENT_CHARACTER), length))
}

/// As [`leading_escape`], with no character for half a surrogate pair.
#[inline(always)]
fn escaped(escape: &[u8]) -> Option<(Option<char>, usize)> {
    if let Some(meaning) = short_escape(escape) {
        return Some((Some(char::from(meaning & 0x7f)), 2));
    }
    let units = std::iter::once(code_unit(escape)?).chain(code_unit(&escape[6..]));
    let character = char::decode_utf16(units).next()?.ok();
    Some((character, 6 * character.map_or(1, char::len_utf16)))
}

/// The value of a leading `\uXXXX`.
fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
