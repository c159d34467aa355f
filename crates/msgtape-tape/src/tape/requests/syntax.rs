//! Cuts a request file into its edits.

use std::borrow::Cow;
use std::ops::Range;

use super::{block, is_step_byte};

/// What is wrong with a file, and at which byte.
pub type Flaw = (usize, String);

/// A request file. One without a base has a single edit, which sets the whole request.
#[derive(Debug)]
pub struct RequestFile {
    /// With every line break as `\n`.
    pub text: String,
    pub base: Option<usize>,
    pub edits: Vec<Edit>,
}

#[derive(Debug)]
pub struct Edit {
    /// Where its first line starts.
    pub at: usize,
    pub verb: Verb,
    pub pointer: String,
    /// Empty if the verb takes no value.
    pub value: Range<usize>,
    /// What in the value is not JSON.
    pub inserts: Vec<(Range<usize>, Insert)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verb {
    Set,
    /// Into a list at an index, or at the end of an object.
    Add,
    /// One field, or this many items.
    Remove(usize),
    /// Puts an object's fields in this order.
    Order(Vec<String>),
    /// In a string, the first occurrence of one text by another.
    Replace,
    Append,
}

#[derive(Debug)]
pub enum Insert {
    /// A block, with the span of the lines inside it.
    Block(Range<usize>),
    /// The value at a pointer in the request with this number.
    Reference(usize, String),
}

/// Undoes Git's conversion of line breaks. A carriage return of the content is always escaped.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() }
}

impl RequestFile {
    pub fn parse(text: String) -> Result<Self, Flaw> {
        let mut lines = text.split_inclusive('\n').scan(0, |offset, line| {
            *offset += line.len();
            Some((*offset - line.len(), line.trim_end()))
        });
        let mut edits = Vec::new();
        let base = text.strip_prefix("from ").map(|_| {
            let number = lines.next().and_then(|(_, line)| line[4..].trim().parse().ok());
            number.ok_or((0, "`from` takes the number of an earlier request".to_owned()))
        });
        let base = base.transpose()?;
        if base.is_none() {
            edits.push(Edit::new(0, Verb::Set, "", 0));
        }
        while let Some((at, line)) = lines.next() {
            if base.is_some() && line.starts_with(|first: char| first.is_ascii_lowercase()) {
                edits.push(Edit::parse(at, line).map_err(|cause| (at, cause))?);
            } else if line.is_empty() {
                continue;
            }
            let edit = edits.last_mut().ok_or((at, "expected an edit, such as `set`".into()))?;
            edit.value.end = at + line.len();
            if line.ends_with(block::OPEN) {
                let (start, inside) = (edit.value.end - block::OPEN.len(), lines.clone().next());
                let (close, last) =
                    lines.find(|(_, line)| block::closes(line)).ok_or_else(|| {
                        (at, format!("no line `{}` ends the block that starts here", block::CLOSE))
                    })?;
                let inside = inside.map_or(close, |(at, _)| at)..close;
                edit.inserts.push((start..close + block::CLOSE.len(), Insert::Block(inside)));
                edit.value.end = close + last.len();
            } else {
                edit.inserts.extend(reference(at, line));
            }
            if edit.inserts.last().is_some_and(|(span, _)| span.start < edit.value.start) {
                return Err((at, "expected a pointer before the value".into()));
            }
        }
        Ok(Self { text, base, edits })
    }

    /// An edit's value as JSON, with `fill` adding what stands for each insert.
    pub fn json(
        &self,
        edit: &Edit,
        mut fill: impl FnMut(&Range<usize>, &Insert, &mut String) -> Result<(), Flaw>,
    ) -> Result<String, Flaw> {
        let (mut json, mut copied) = (String::with_capacity(edit.value.len()), edit.value.start);
        for (span, insert) in &edit.inserts {
            json.push_str(&self.text[copied..span.start]);
            fill(span, insert, &mut json)?;
            copied = span.end;
        }
        Ok(json + &self.text[copied..edit.value.end])
    }

    /// An edit's value with a string of the same length for each insert, so that positions hold.
    pub fn masked(&self, edit: &Edit) -> String {
        let mask = |span: &Range<usize>, _: &Insert, json: &mut String| {
            json.extend(["\"", &"x".repeat(span.len() - 2), "\""]);
            Ok(())
        };
        self.json(edit, mask).unwrap_or_default()
    }
}

impl Edit {
    fn new(at: usize, verb: Verb, pointer: &str, value: usize) -> Self {
        Self { at, verb, pointer: pointer.into(), value: value..value, inserts: Vec::new() }
    }

    fn parse(at: usize, line: &str) -> Result<Self, String> {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (pointer, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let (verb, value) = match verb {
            "set" => (Verb::Set, rest),
            "add" => (Verb::Add, rest),
            "replace" => (Verb::Replace, rest),
            "append" => (Verb::Append, rest),
            "order" => (Verb::Order(rest.split_whitespace().map(Into::into).collect()), ""),
            "remove" if rest.is_empty() => (Verb::Remove(1), ""),
            "remove" => {
                let index = |step: Option<&str>| step?.parse::<usize>().ok();
                let count = index(rest.strip_prefix("to "))
                    .zip(index(pointer.rsplit('/').next()))
                    .and_then(|(last, first)| last.checked_sub(first)?.checked_add(1));
                (Verb::Remove(count.ok_or("expected `to` and the last index to remove")?), "")
            }
            _ => return Err(format!("there is no edit `{verb:.40}`")),
        };
        if !is_pointer(pointer) {
            return Err("expected a pointer, such as /messages/2".into());
        }
        Ok(Self::new(at, verb, pointer.trim_end_matches('/'), at + line.len() - value.len()))
    }
}

/// The reference with which a line ends, as in `"tools": @001/tools,`.
fn reference(at: usize, line: &str) -> Option<(Range<usize>, Insert)> {
    let line = line.strip_suffix(',').unwrap_or(line);
    let length = line.bytes().rev().take_while(|&it| is_step_byte(it) || it == b'/').count();
    let (before, target) = line.split_at(line.len() - length);
    let (number, pointer) = target.split_at(target.find('/')?);
    let span = at + before.strip_suffix('@')?.len()..at + line.len();
    Some((span, Insert::Reference(number.parse().ok()?, pointer.into())))
}

fn is_pointer(text: &str) -> bool {
    text.starts_with('/') && text.bytes().all(|byte| is_step_byte(byte) || byte == b'/')
}
