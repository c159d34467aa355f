//! Text for people to read.

use std::borrow::Cow;
use std::ops::Range;

/// What stands for text that was left out.
const ELLIPSIS: &str = "...";

/// The number and its noun, such as `2 tapes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `chars` characters, and `...` if there are more.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}{ELLIPSIS}", &text[..end]).into(),
        None => text.into(),
    }
}

/// The bytes in `focus`, clipped to `chars`, with up to `context` characters of the same line on
/// each side.
pub fn excerpt(text: &str, focus: Range<usize>, context: usize, chars: usize) -> String {
    let (before, after) = (&text[..focus.start], &text[focus.end..]);
    let before = before.rsplit('\n').next().unwrap_or_default();
    let start = before.char_indices().rev().nth(context).map(|(at, it)| at + it.len_utf8());
    let before = [start.map_or("", |_| ELLIPSIS), &before[start.unwrap_or(0)..]].concat();
    match clip(&text[focus], chars) {
        Cow::Borrowed(whole) if !whole.ends_with('\n') => {
            before + whole + &clip(after.lines().next().unwrap_or_default(), context)
        }
        clipped => before + &clipped,
    }
}

/// Recorded text, with each character that a terminal would obey written as a JSON escape. Line
/// breaks and tabs stay. Compact JSON keeps its meaning, since it has these only inside strings.
pub fn inert(text: &str) -> Cow<'_, str> {
    // No early exit, so that the loop is vectorised.
    let suspect = |byte: u8| (byte < 0x20 && byte != b'\n') | matches!(byte, 0x7f | 0xc2 | 0xe2);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) || !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if is_active(character) {
            safe.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            safe.push(character);
        }
    }
    safe.into()
}

/// Control characters, and those that reorder the text around them.
fn is_active(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
