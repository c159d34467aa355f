//! A long string as a block of lines, between `<<TEXT` and `TEXT`.
//!
//! A line that ends with a backslash goes on in the next. A line that an editor would damage, such
//! as one that ends with a space, is a backslash and then a JSON string.

use std::borrow::Cow;

use msgtape_protocol::json::{Document, Json, quote_into};
use xxhash_rust::xxh3::xxh3_64;

use super::LONG;

pub const OPEN: &str = "<<TEXT";
pub const CLOSE: &str = "TEXT";
const QUOTED: &str = "\\\"";

/// A longer line is broken up, so that the diff of one word stays small.
const WIDTH: usize = 280;
const MOST_WORDS: usize = 24;

/// The text of a string that is written as a block.
pub fn text_of(value: Json<'_>) -> Option<Cow<'_, str>> {
    let text = (value.raw().len() >= LONG).then(|| value.as_str())??;
    let has_lines = text.contains('\n') || (text.len() > WIDTH && text.contains([' ', '。']));
    (text.len() >= LONG && has_lines && !value.has_unpaired_surrogate()).then_some(text)
}

pub fn write(text: &str, out: &mut String) {
    out.extend([OPEN, "\n"]);
    let mut pieces = Vec::new();
    for line in text.split('\n') {
        wrap(line, &mut pieces);
        let last = pieces.len() - 1;
        for (at, piece) in pieces.drain(..).enumerate() {
            let has_control = piece.bytes().fold(false, |any, it| any | (it < b' ' && it != b'\t'));
            let ends_badly =
                || piece.ends_with(|it: char| it.is_whitespace() || it == '\\') || closes(piece);
            if has_control || piece.starts_with(QUOTED) || (at == last && ends_badly()) {
                out.push('\\');
                quote_into(piece, out);
            } else {
                out.push_str(piece);
            }
            out.push_str(if at == last { "\n" } else { "\\\n" });
        }
    }
    out.push_str(CLOSE);
}

/// Whether a line ends a block.
pub fn closes(line: &str) -> bool {
    line.strip_prefix(CLOSE).is_some_and(|rest| matches!(rest.trim_end(), "" | ","))
}

/// The text of the lines inside a block, or the offset of a line that cannot be read.
pub fn read(lines: &str) -> Result<String, usize> {
    let (mut text, mut offset, mut pending) = (String::with_capacity(lines.len()), 0, "");
    for line in lines.split_terminator('\n') {
        text.push_str(pending);
        // No line is written with a space at its end, so one that is there is a slip.
        let trimmed = line.trim_end_matches([' ', '\t']);
        let joined = trimmed.strip_suffix('\\');
        match joined.unwrap_or(trimmed) {
            piece if piece.starts_with(QUOTED) => {
                let string = Document::parse(&piece[1..]).map_err(|_| offset)?;
                text.push_str(&string.root().as_str().ok_or(offset)?);
            }
            piece => text.push_str(piece),
        }
        pending = if joined.is_some() { "" } else { "\n" };
        offset += line.len() + 1;
    }
    Ok(text)
}

/// The words alone decide where a line breaks. Breaking at a column would move every later break
/// when one word changes.
pub fn wrap<'a>(line: &'a str, pieces: &mut Vec<&'a str>) {
    if line.len() <= WIDTH {
        return pieces.push(line);
    }
    let mut previous = ' ';
    let ends_sentence = |next: char| {
        let before = std::mem::replace(&mut previous, next);
        next == '。' || (next == ' ' && matches!(before, '.' | '!' | '?'))
    };
    for sentence in line.split_inclusive(ends_sentence) {
        let (mut start, mut end, mut words) = (0, 0, 0);
        for word in sentence.split_inclusive(' ').take_while(|_| sentence.len() > WIDTH) {
            (end, words) = (end + word.len(), words + usize::from(word != " "));
            if words == MOST_WORDS || (word != " " && xxh3_64(word.as_bytes()).is_multiple_of(16)) {
                pieces.push(&sentence[start..end]);
                (start, words) = (end, 0);
            }
        }
        pieces.extend(Some(&sentence[start..]).filter(|rest| !rest.is_empty()));
    }
}
