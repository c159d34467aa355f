//! Output that is safe on a terminal, with colour only where it is wanted.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use anstyle::{AnsiColor, Style};

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const SUCCESS: Style = AnsiColor::Green.on_default().bold();
pub const HEADING: Style = Style::new().bold();
pub const QUIET: Style = Style::new().dimmed();

/// Buffered standard output that drops styles off a terminal and under `NO_COLOR`. Flush it.
pub fn stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, anstream::stdout().lock())
}

/// Buffered standard output for data, which has no styles to drop. Flush it.
pub fn unstyled_stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, std::io::stdout().lock())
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
