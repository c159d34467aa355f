//! Hides the secrets in a stream's deltas, also those that are split between two.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use msgtape_protocol::Event;
use msgtape_tape::redact::{PLACEHOLDER, Redactor};

/// How much text of a file is searched at once.
const BATCH_BYTES: usize = 256 << 10;
/// How much text that has been passed on is searched again, for the name before a value.
const CONTEXT_BYTES: usize = 200;
/// A live stream's last word is passed on while it is too short to give a key away.
const HARMLESS_BYTES: usize = 8;

/// Holds deltas back until it is known whether they are part of a secret.
pub struct Veil<'a> {
    redactor: &'a Redactor,
    is_live: bool,
    /// The block that the text is from, as a delta of it without text.
    block: Option<Event<'static>>,
    text: String,
    /// The deltas that are held back, as ranges of the text.
    held: VecDeque<Range<usize>>,
    /// How long the text must be before it is worth searching again.
    next_search: usize,
}

impl<'a> Veil<'a> {
    pub fn new(redactor: &'a Redactor, is_live: bool) -> Self {
        let (text, held) = Default::default();
        Self { redactor, is_live, block: None, text, held, next_search: 0 }
    }

    /// Gives `write` every event in order, and each delta without its secrets.
    pub fn pass(
        &mut self,
        event: Event<'_>,
        write: &mut impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let delta = match event {
            Event::Text { index, text } => Some((Event::Text { index, text: "" }, text)),
            Event::Thinking { index, text } => Some((Event::Thinking { index, text: "" }, text)),
            Event::ToolInput { index, partial_json } => {
                Some((Event::ToolInput { index, partial_json: "" }, partial_json))
            }
            _ => None,
        };
        if self.block != delta.map(|(block, _)| block) {
            self.release(self.text.len(), write)?;
            self.text.clear();
            self.block = delta.map(|(block, _)| block);
            self.next_search = if self.is_live { 0 } else { BATCH_BYTES };
        }
        let Some((_, text)) = delta else { return write(event) };
        self.held.push_back(self.text.len()..self.text.len() + text.len());
        self.text.push_str(text);
        if self.text.len() >= self.next_search {
            self.release(self.settled(), write)?;
            // Text that never settles must not be searched once for each delta.
            let length = self.text.len();
            let is_short = self.is_live && length < 16 * CONTEXT_BYTES;
            self.next_search =
                if is_short { 0 } else { 2 * length + usize::from(!self.is_live) * BATCH_BYTES };
        }
        Ok(())
    }

    /// How much of the text cannot turn out to be the start of a secret.
    fn settled(&self) -> usize {
        let key = self.text.rfind("-----BEGIN").filter(|&at| !self.text[at..].contains("-----END"));
        let word = self.text.bytes().rev().take_while(u8::is_ascii_graphic).count();
        key.unwrap_or(self.text.len() - if word < HARMLESS_BYTES { 0 } else { word })
    }

    /// Passes on the deltas that end by `end`.
    fn release(
        &mut self,
        end: usize,
        write: &mut impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(block) = self.block.filter(|_| self.held.front().is_some_and(|it| it.end <= end))
        else {
            return Ok(());
        };
        let secrets = self.redactor.spans(&self.text);
        let (mut shown, mut released) = (String::new(), 0);
        while let Some(delta) = self.held.front().filter(|it| it.end <= end).cloned() {
            self.held.pop_front();
            let (first, mut at) =
                (secrets.partition_point(|it| it.end <= delta.start), delta.start);
            shown.clear();
            for secret in secrets[first..].iter().take_while(|it| it.start < delta.end) {
                if secret.start >= at {
                    shown.extend([&self.text[at..secret.start], PLACEHOLDER]);
                }
                at = secret.end.min(delta.end);
            }
            shown.push_str(&self.text[at..delta.end]);
            write(match block {
                Event::Thinking { index, .. } => Event::Thinking { index, text: &shown },
                Event::ToolInput { index, .. } => Event::ToolInput { index, partial_json: &shown },
                Event::Text { index, .. } => Event::Text { index, text: &shown },
                other => other,
            })?;
            released = delta.end;
        }
        let open = secrets.iter().find(|it| it.end >= released).map_or(released, |it| it.start);
        let kept = open.min(released).saturating_sub(CONTEXT_BYTES);
        let kept = (0..=kept).rfind(|&at| self.text.is_char_boundary(at)).unwrap_or(0);
        self.text.drain(..kept);
        self.held.iter_mut().for_each(|delta| *delta = delta.start - kept..delta.end - kept);
        Ok(())
    }
}
