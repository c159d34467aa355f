//! Output that is safe on a terminal, with colour only where it is wanted.

use std::borrow::Cow;
use std::io::{self, BufWriter, ErrorKind, Write};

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

/// Like [`stdout`], for a command with a verdict. Once the reader has left, output is dropped, so
/// that the command runs to its end and `| head` cannot turn a failure into a success.
pub fn report() -> impl Write {
    UntilClosed(stdout())
}

struct UntilClosed<W>(W);

impl<W: Write> Write for UntilClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).or_else(|error| forgive_closed(error).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().or_else(forgive_closed)
    }
}

fn forgive_closed(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
}

/// Buffered standard output for data, which has no styles to drop. Flush it.
pub fn unstyled_stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// Writes `label: text` to standard error. If that is closed, there is no one left to tell.
pub fn tell(style: Style, label: &str, text: &str) {
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", inert(text));
}

/// The number and its noun, such as `2 tapes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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
