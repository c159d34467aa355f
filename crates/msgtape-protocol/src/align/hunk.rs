//! Changes as people read them.

use std::fmt;

use serde::Serialize;

use super::{Change, Replacement, changed_words};
use crate::canonical::Value;
use crate::outline::Id;
use crate::text::{clip, excerpt};

/// Characters shown on each side of what changed. Changes that are closer are shown as one.
const CONTEXT: usize = 40;

/// Characters shown of what changed.
const WIDTH: usize = 240;

/// One change, short enough to read. `Display` gives a sentence, then `-` and `+` lines.
///
/// Two hunks are equal if the same words changed in the same kind of place, so a change that many
/// requests share can be shown once.
#[derive(Debug, Clone, Eq, Serialize)]
#[non_exhaustive]
pub struct Hunk {
    /// As in [`Change::pointer`].
    pub pointer: String,
    /// What was there, with the text around it.
    pub old: Option<String>,
    /// What is there now, with the text around it.
    pub new: Option<String>,
    #[serde(skip)]
    id: Id,
}

impl Change {
    /// The change with its strings passed through `hide`. Hide secrets before taking
    /// [`hunks`](Self::hunks), which may cut through one.
    #[must_use]
    pub fn hidden(mut self, mut hide: impl FnMut(&str) -> Option<String>) -> Self {
        self.old.iter_mut().chain(&mut self.new).for_each(|value| value.change_text(&mut hide));
        self.pointer = hide(&self.pointer).unwrap_or(self.pointer);
        self
    }

    /// One hunk for each passage of a text that changed, or one for any other change.
    pub fn hunks(&self) -> Vec<Hunk> {
        if let (Some(Value::Text(old)), Some(Value::Text(new))) = (&self.old, &self.new)
            && old != new
        {
            let hunk = |words: Replacement| Hunk {
                pointer: self.pointer.clone(),
                id: self.id(&old[words.old.clone()], &new[words.new.clone()]),
                old: Some(excerpt(old, words.old, CONTEXT, WIDTH)),
                new: Some(excerpt(new, words.new, CONTEXT, WIDTH)),
            };
            return passages(old, new).into_iter().map(hunk).collect();
        }
        let [old, new] = [&self.old, &self.new].map(|side| side.as_ref().map(shown));
        let id = self.id(old.as_deref().unwrap_or_default(), new.as_deref().unwrap_or_default());
        let [old, new] = [old, new].map(|side| side.map(|text| clip(&text, WIDTH).into_owned()));
        vec![Hunk { pointer: self.pointer.clone(), old, new, id }]
    }

    fn id(&self, old: &str, new: &str) -> Id {
        let keys = self.pointer.split('/').filter(|step| step.parse::<usize>().is_err());
        keys.chain([old, new]).map(Id::of).fold(Id::default(), Id::then)
    }
}

/// As JSON, but an object starts with what it is, since the rest may be clipped.
fn shown(value: &Value) -> String {
    let Value::Object(fields) = value else { return value.to_string() };
    let mut fields = fields.clone();
    fields.sort_by_key(|(key, _)| !matches!(&**key, "name" | "role" | "type"));
    Value::Object(fields).to_string()
}

fn passages(old: &str, new: &str) -> Vec<Replacement> {
    let mut words = changed_words(old, new);
    words.dedup_by(|next, passage| {
        let between = &old[passage.old.end..next.old.start];
        let is_close = between.len() < CONTEXT && between.matches('\n').count() <= 1;
        if is_close {
            (passage.old.end, passage.new.end) = (next.old.end, next.new.end);
        }
        is_close
    });
    words
}

impl Hunk {
    /// Equal hunks have equal ids.
    pub fn id(&self) -> Id {
        self.id
    }

    fn subject(&self) -> String {
        let steps = Vec::from_iter(self.pointer.split('/').skip(1));
        match steps[..] {
            [] => "the body".into(),
            ["system", ..] => "the system prompt".into(),
            ["tools", _] => "a tool".into(),
            ["tools", _, ..] => "a tool's definition".into(),
            ["messages", _] => "a message".into(),
            ["messages", _, "content", _] | ["content", _] => "a block".into(),
            ["messages", _, "content", _, "content", ..] => "a tool result".into(),
            ["messages", _, "content", _, "input", ..] | ["content", _, "input", ..] => {
                "a tool call's input".into()
            }
            ["messages", _, ..] => "a message".into(),
            [key, ..] => clip(key, CONTEXT).into(),
        }
    }
}

impl PartialEq for Hunk {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for Hunk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.subject();
        let steps = self.pointer.matches('/').count();
        let is_whole = steps == 1
            || (steps == 2 && !self.pointer.starts_with("/system") && subject.starts_with("a "))
            || subject == "a block";
        let verb = match (&self.old, &self.new, is_whole) {
            (None, _, true) => "was added",
            (_, None, true) => "was removed",
            (None, _, false) => "gained a part",
            (_, None, false) => "lost a part",
            _ => "changed",
        };
        write!(formatter, "{subject} {verb}")?;
        if !self.pointer.is_empty() {
            write!(formatter, ", at {}", clip(&self.pointer, WIDTH))?;
        }
        for (sign, side) in [('-', &self.old), ('+', &self.new)] {
            for line in side.iter().flat_map(|text| text.lines()) {
                write!(formatter, "\n{sign} {line}")?;
            }
        }
        Ok(())
    }
}
