//! Output that is safe on a terminal, with colour only where it is wanted.

use std::io::{self, BufWriter, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
pub use msgtape_protocol::text::{count, inert};
use msgtape_tape::redact::Redactor;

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
///
/// An error may quote its input, so real keys are taken out.
pub fn tell(style: Style, label: &str, text: &str) {
    let text = &Redactor::hide_real_keys(text);
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", inert(text));
}
