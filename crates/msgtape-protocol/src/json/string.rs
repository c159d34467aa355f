//! JSON strings, decoded into a buffer that the caller reuses, which serde_json cannot do.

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
    if needs_escape(text.as_bytes()) {
        out.push_str(&serde_json::to_string(text).expect("a string always serialises"));
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Whether any byte is a quote, a backslash or a control character.
#[inline]
pub(crate) fn needs_escape(bytes: &[u8]) -> bool {
    // No early exit, so that the loop is vectorised.
    bytes.iter().fold(false, |found, &byte| found | is_special(byte))
}

#[inline]
fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < 0x20)
}

/// Appends the text that `body`, the inside of a JSON string, stands for.
pub(crate) fn unescape_into(mut body: &str, out: &mut String) -> Unescaped {
    let mut outcome = Unescaped::Clean;
    while let Some(special) = body.bytes().position(is_special) {
        out.push_str(&body[..special]);
        let escape = &body.as_bytes()[special..];
        let (character, length) = match escape {
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', literal @ (b'"' | b'\\' | b'/'), ..] => (char::from(*literal), 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b'b', ..] => ('\u{8}', 2),
            [b'\\', b'f', ..] => ('\u{c}', 2),
            _ => {
                let Some(unit) = code_unit(escape) else { return Unescaped::Invalid };
                let units = std::iter::once(unit).chain(code_unit(&escape[6..]));
                match char::decode_utf16(units).next() {
                    Some(Ok(character)) => (character, 6 * character.len_utf16()),
                    _ => {
                        outcome = Unescaped::UnpairedSurrogate;
                        (char::REPLACEMENT_CHARACTER, 6)
                    }
                }
            }
        };
        out.push(character);
        body = &body[special + length..];
    }
    out.push_str(body);
    outcome
}

/// The value of a leading `\uXXXX`.
fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
