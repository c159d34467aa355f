//! Server-sent event framing, as the WHATWG HTML standard defines it.
//!
//! Time is linear in the input at any chunking. An event that lies within one chunk is not copied.

use std::ops::Range;

use memchr::memchr2;
use wide::u8x16;

use crate::limits;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Splits bytes into frames. Call [`feed`](Self::feed) for each chunk.
#[derive(Debug, Default)]
pub struct Decoder {
    /// The bytes of a frame whose blank line has not arrived.
    pending: Vec<u8>,
    /// The values of several `data` lines, joined.
    joined: Vec<u8>,
    /// Stream position of the next chunk.
    offset: usize,
    dispatched: usize,
    /// The last chunk ended in CR, so a leading LF is the rest of that line ending.
    after_cr: bool,
}

/// The lines before one blank line. With `data`, it is an event.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    /// The value of the last `event` line, unless it is empty.
    pub name: Option<&'a [u8]>,
    /// The `data` lines, joined with LF. Without any, such as for a comment, no event is dispatched.
    pub data: Option<&'a [u8]>,
    /// The frame's bytes, with its blank line. The LF of a final CRLF is missing if a chunk split it.
    pub raw: &'a [u8],
    /// Stream position of `raw`.
    pub offset: usize,
    /// Stream position of `data`, when that is one line.
    pub data_offset: Option<usize>,
    /// The count of events so far, this one included.
    pub number: usize,
}

/// One event grew past [`limits::EVENT_BYTES`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the event at byte {offset} is larger than the limit of {} MiB", limits::EVENT_BYTES >> 20)]
pub struct EventTooLarge {
    /// Stream position of the event.
    pub offset: usize,
}

impl Decoder {
    /// Hands over each frame that `chunk` completes. After an error, feed nothing more.
    #[inline]
    pub fn feed(
        &mut self,
        mut chunk: &[u8],
        mut on_frame: impl FnMut(Frame<'_>),
    ) -> Result<(), EventTooLarge> {
        let Some(&last) = chunk.last() else { return Ok(()) };
        if std::mem::replace(&mut self.after_cr, last == b'\r') && chunk[0] == b'\n' {
            if !self.pending.is_empty() {
                self.pending.push(b'\n');
            }
            self.offset += 1;
            chunk = &chunk[1..];
        }
        if let Some(&tail) = self.pending.last() {
            let Some(length) = blank_line_end(chunk, matches!(tail, b'\n' | b'\r')) else {
                return self.hold(chunk);
            };
            self.hold(&chunk[..length])?;
            chunk = &chunk[length..];
            let mut pending = std::mem::take(&mut self.pending);
            self.offset -= pending.len();
            self.dispatch(&pending, &mut on_frame)?;
            pending.clear();
            self.pending = pending;
        }
        let length = self.dispatch(chunk, &mut on_frame)?;
        self.hold(&chunk[length..])
    }

    /// The bytes after the last blank line, which the standard discards at the end of a stream.
    pub fn unterminated(&self) -> &[u8] {
        &self.pending
    }

    /// How many bytes have been fed.
    pub fn position(&self) -> usize {
        self.offset
    }

    /// How many events have been dispatched.
    pub fn events(&self) -> usize {
        self.dispatched
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<(), EventTooLarge> {
        if self.pending.len() + bytes.len() > limits::EVENT_BYTES {
            return Err(EventTooLarge { offset: self.offset - self.pending.len() });
        }
        self.pending.extend_from_slice(bytes);
        self.offset += bytes.len();
        Ok(())
    }

    /// Hands over the whole frames at the start of `bytes`, and returns their length.
    #[inline]
    fn dispatch(
        &mut self,
        bytes: &[u8],
        on_frame: &mut impl FnMut(Frame<'_>),
    ) -> Result<usize, EventTooLarge> {
        let mut rest = bytes;
        while let Some(lines) =
            usual_frame(rest).or_else(|| any_frame(rest, self.offset, &mut self.joined))
        {
            if lines.length > limits::EVENT_BYTES {
                return Err(EventTooLarge { offset: self.offset });
            }
            let (data, data_offset) = match lines.data {
                Data::Absent => (None, None),
                Data::Line(span) => (Some(&rest[span.clone()]), Some(self.offset + span.start)),
                Data::Joined => (Some(&self.joined[..]), None),
            };
            let (raw, after) = rest.split_at(lines.length);
            self.dispatched += usize::from(data.is_some());
            let name = Some(lines.name).filter(|name| !name.is_empty());
            on_frame(Frame {
                name,
                data,
                raw,
                offset: self.offset,
                data_offset,
                number: self.dispatched,
            });
            self.offset += raw.len();
            rest = after;
        }
        Ok(bytes.len() - rest.len())
    }
}

impl Frame<'_> {
    /// Stream position after the frame.
    pub fn end(&self) -> usize {
        self.offset + self.raw.len()
    }
}

/// What the lines of one frame say.
struct Lines<'a> {
    name: &'a [u8],
    data: Data,
    length: usize,
}

enum Data {
    Absent,
    Line(Range<usize>),
    Joined,
}

/// The leading frame, if it is one `event` line and one `data` line, ended by LF.
#[inline]
fn usual_frame(bytes: &[u8]) -> Option<Lines<'_>> {
    const COMMONEST: &[u8] = b"content_block_delta";
    let rest = bytes.strip_prefix(b"event: ")?;
    let name_length =
        if rest.starts_with(COMMONEST) { COMMONEST.len() } else { line_length(rest)? };
    let (name, rest) = rest.split_at(name_length);
    let rest = rest.strip_prefix(b"\ndata: ")?;
    let start = bytes.len() - rest.len();
    let end = start + line_length(rest)?;
    bytes[end..].starts_with(b"\n\n").then_some(Lines {
        name,
        data: Data::Line(start..end),
        length: end + 2,
    })
}

/// Most lines end sooner than a call to `memchr2` pays for itself.
#[inline(always)]
fn line_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    for block in bytes.as_chunks::<32>().0.iter().take(8) {
        let ends = |half: &[u8; 16]| {
            let is = |byte| u8x16::from(*half).simd_eq(u8x16::splat(byte));
            (is(b'\n') | is(b'\r')).to_bitmask()
        };
        let found = ends(block.first_chunk()?) | ends(block.last_chunk()?) << 16;
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += block.len();
    }
    Some(at + memchr2(b'\n', b'\r', &bytes[at..])?)
}

/// The leading frame, in any layout, if its blank line is there.
fn any_frame<'a>(bytes: &'a [u8], offset: usize, joined: &mut Vec<u8>) -> Option<Lines<'a>> {
    let has_mark = offset == 0 && bytes.starts_with(BYTE_ORDER_MARK);
    let mut start = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
    let (mut name, mut data) = (&bytes[..0], Data::Absent);
    loop {
        let (line, next) = line_at(bytes, start)?;
        if line.is_empty() {
            return Some(Lines { name, data, length: next });
        }
        if let Some(value) = field_value(line, b"event") {
            name = value;
        } else if let Some(value) = field_value(line, b"data") {
            let end = start + line.len();
            data = match data {
                Data::Absent => Data::Line(end - value.len()..end),
                earlier => {
                    if let Data::Line(first) = earlier {
                        bytes[first].clone_into(joined);
                    }
                    joined.push(b'\n');
                    joined.extend_from_slice(value);
                    Data::Joined
                }
            };
        }
        start = next;
    }
}

/// The terminated line at `start`, and where the next begins.
#[inline]
fn line_at(bytes: &[u8], start: usize) -> Option<(&[u8], usize)> {
    let rest = &bytes[start..];
    let length = if *rest.first()? == b'\n' { 0 } else { memchr2(b'\n', b'\r', rest)? };
    let ending = if rest[length..].starts_with(b"\r\n") { 2 } else { 1 };
    Some((&rest[..length], start + length + ending))
}

/// The position after the first blank line.
fn blank_line_end(bytes: &[u8], begins_a_line: bool) -> Option<usize> {
    let mut start = if begins_a_line { 0 } else { line_at(bytes, 0)?.1 };
    loop {
        let (line, next) = line_at(bytes, start)?;
        if line.is_empty() {
            return Some(next);
        }
        start = next;
    }
}

#[inline]
fn field_value<'a, const N: usize>(line: &'a [u8], field: &[u8; N]) -> Option<&'a [u8]> {
    match line.strip_prefix(field)? {
        [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
        _ => None,
    }
}
