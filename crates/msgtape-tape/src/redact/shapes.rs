//! Finds text that is shaped like a key.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Each starts with a fixed prefix, which keeps the search fast and prose safe.
const SHAPES: [&str; 12] = [
    r"sk-[\w-]{16,}",
    r"[sr]k_live_\w{16,}",
    r"gh[pousr]_\w{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"xox[abprs]-[\w-]{20,}",
    r"A[KS]IA[A-Z0-9]{16,}",
    r"AIza[\w-]{35,}",
    r"ya29\.[\w-]{30,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
    r"Bearer [\w.~+/=-]{20,}",
    r"PRIVATE KEY-----(?:[\s\\]|\\[rn])+[A-Za-z0-9+/=]{40}[A-Za-z0-9+/=\s\\]*",
];

/// No key is shorter.
pub const SHORTEST: usize = 19;

static ANY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    RegexBuilder::new(&SHAPES.join("|")).unicode(false).build().expect("the shapes are valid")
});

/// The keys in `text`, which may still have JSON escapes.
pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    ANY_SHAPE.find_iter(text.as_bytes()).filter_map(|found| confirm(text, found.range()))
}

/// The secret part of a match, unless it is a word or a name that only starts like a key.
fn confirm(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let found = &text[span.clone()];
    if let Some(start) = found.find("sk-ant-") {
        return (found.len() - start >= SHORTEST).then(|| span.start + start..span.end);
    } else if let Some(token) = found.strip_prefix("Bearer ") {
        let token = token.trim_end_matches('.');
        let start = span.start + "Bearer ".len();
        return (token.contains(|c: char| c.is_ascii_digit())).then(|| start..start + token.len());
    } else if let Some(block) = found.strip_prefix("PRIVATE KEY-----") {
        let start = span.end - block.trim_start().len();
        return Some(start..start + block.trim().len());
    }
    let is_key = match found.get(..4) {
        Some("AKIA" | "ASIA") => found.len() == 20,
        _ => !found.starts_with("sk-") || is_random(found),
    };
    (is_key && starts_a_word(&text.as_bytes()[..span.start])).then_some(span)
}

/// Whether it reads as a key and not as hyphenated words.
fn is_random(text: &str) -> bool {
    let has = |class: fn(&u8) -> bool| text.as_bytes().iter().any(class);
    text.split(['-', '_']).any(|run| run.len() >= 20)
        || (has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase))
}

/// The letter of an escape such as `\n` or `%3D` is no part of the word.
fn starts_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}
