//! Cuts a short, printable piece out of a body of any size.

use std::ops::{ControlFlow, Range};

use msgtape_protocol::text::{clip, inert};
use msgtape_tape::redact::{PLACEHOLDER, Redactor};

/// Bytes kept on either side of a span's start: enough to recognise a whole private key.
const REACH: usize = 16 * 1024;
/// Characters shown before the span, of each of its lines, and after it.
const BEFORE: usize = 32;
const WITHIN: usize = 96;
const AFTER: usize = 24;
/// Enough for an event, or the first fields of a block.
const MOST_LINES: usize = 3;
const CUT: &str = "...";

/// Collects what lies around a span, from a body that is fed in chunks from its start.
pub struct Window {
    span: Range<usize>,
    fed: usize,
    before: Vec<u8>,
    from_start: Vec<u8>,
    lines_before: usize,
    /// Characters between the start of the line and the span.
    column: usize,
}

/// Source text that is safe to print, and the part of it to mark.
#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub text: String,
    pub marked: Range<usize>,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl Window {
    pub fn around(span: Range<usize>) -> Self {
        Self {
            span,
            fed: 0,
            before: Vec::new(),
            from_start: Vec::new(),
            lines_before: 0,
            column: 0,
        }
    }

    /// Breaks once it has enough.
    pub fn feed(&mut self, chunk: &[u8]) -> ControlFlow<()> {
        let (before, rest) =
            chunk.split_at(self.span.start.saturating_sub(self.fed).min(chunk.len()));
        self.fed += chunk.len();
        self.lines_before += line_feeds(before);
        let line_start = before.iter().rposition(|byte| *byte == b'\n').map(|at| at + 1);
        let characters =
            before[line_start.unwrap_or(0)..].iter().filter(|byte| *byte & 0xc0 != 0x80).count();
        self.column = characters + if line_start.is_some() { 0 } else { self.column };
        self.before.extend(&before[before.len().saturating_sub(REACH)..]);
        self.before.drain(..self.before.len().saturating_sub(REACH));
        self.from_start.extend(rest.iter().take(REACH - self.from_start.len()));
        if self.from_start.len() == REACH {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    pub fn into_excerpt(self) -> Excerpt {
        let (mut before, mut line, mut column) =
            (&self.before[..], self.lines_before + 1, self.column + 1);
        let is_past_the_end = self.from_start.is_empty() && before.ends_with(b"\n");
        if is_past_the_end {
            // There is nothing there to show, so the end of the last line stands for it.
            line -= line_feeds(&before[before.trim_ascii_end().len()..]);
            before = before.trim_ascii_end();
        }
        if is_past_the_end {
            column = last_line(&String::from_utf8_lossy(before)).chars().count() + 1;
        }
        let (within, after) = self.from_start.split_at(self.span.len().min(self.from_start.len()));
        let [before, within, after] = without_secrets([before, within, after]);
        let before = last_line(&before);
        let mut lines: Vec<_> = within.lines().map(|line| head(line, WITHIN)).collect();
        let is_whole =
            lines.len() <= MOST_LINES && !lines.last().is_some_and(|line| line.ends_with(CUT));
        lines.truncate(MOST_LINES);
        let mut text = tail(before, BEFORE);
        let start = text.len();
        text += &lines.join("\n");
        let marked = start..text.len();
        if is_whole {
            text += &head(after.split(['\n', '\r']).next().unwrap_or_default(), AFTER);
        }
        Excerpt { text, marked, line, column }
    }
}

fn line_feeds(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

fn head(line: &str, characters: usize) -> String {
    inert(&clip(line, characters)).into()
}

fn last_line(text: &str) -> &str {
    text.rsplit(['\n', '\r']).next().unwrap_or_default()
}

/// The pieces are searched as one text, since a secret may lie across their borders.
fn without_secrets(pieces: [&[u8]; 3]) -> [String; 3] {
    let pieces = pieces.map(String::from_utf8_lossy);
    let whole = pieces.concat();
    let secrets = Redactor::default().spans_in_file(&whole);
    let mut end = 0;
    pieces.map(|piece| {
        let (mut kept, mut from) = (String::new(), end);
        end += piece.len();
        for secret in &secrets {
            if secret.start < end && secret.end > from && from < end {
                kept.extend([&whole[from..secret.start.max(from)], PLACEHOLDER]);
                from = secret.end.min(end);
            }
        }
        kept + &whole[from..end]
    })
}

fn tail(line: &str, characters: usize) -> String {
    match line.char_indices().nth_back(characters) {
        Some((start, _)) => format!("{CUT}{}", inert(&line[start..])),
        None => inert(line).into(),
    }
}
