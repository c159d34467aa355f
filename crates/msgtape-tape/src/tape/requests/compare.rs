//! Finds the edits that turn one request into another, to the last token and key order.

use std::collections::HashMap;
use std::ops::Range;

use msgtape_protocol::align::{Replacement, replaced};
use msgtape_protocol::json::{Json, Kind, quote};
use msgtape_protocol::outline::{Id, Outline, Part};

use super::{are_addressable, block, raw_key};

/// A part that needs more edits is written again, since each edit costs a reader a pass over it.
const MOST_EDITS: usize = 32;

/// One line of a request file, and the value that follows it.
pub struct Step {
    pub words: String,
    pub value: Option<String>,
    /// Where the request then has that value. A fragment of a string has no such place.
    pub pointer: Option<String>,
}

/// `is_stored` says whether a value can be written as a reference.
pub fn steps(old: &Outline, new: &Outline, is_stored: &dyn Fn(&str) -> bool) -> Vec<Step> {
    let mut comparison = Comparison { steps: Vec::new(), is_stored };
    comparison.fields("", &fields(old), &fields(new), |comparison, pointer, old_part, new_part| {
        match old_part.zip(new_part) {
            Some((old, new)) => comparison.parts(pointer, old, new),
            None => comparison.messages(old, new),
        }
    });
    comparison.steps
}

/// The fields in order, with `None` for the messages.
fn fields(outline: &Outline) -> Vec<(&str, &str, Option<&Part>)> {
    let fields = outline.fields.iter().map(|(key, part)| (&**key, part.text(), Some(part)));
    let mut fields: Vec<_> = fields.collect();
    fields.insert(outline.messages_at.min(fields.len()), ("messages", "", None));
    fields
}

struct Comparison<'a> {
    steps: Vec<Step>,
    is_stored: &'a dyn Fn(&str) -> bool,
}

impl Comparison<'_> {
    fn messages(&mut self, old: &Outline, new: &Outline) {
        let (mut old, mut new) = (&old.messages, &new.messages);
        let (mut old_rest, mut new_rest) = (Vec::new(), Vec::new());
        while old != new {
            let (list, rest) = match old.len() >= new.len() {
                true => (&mut old, &mut old_rest),
                false => (&mut new, &mut new_rest),
            };
            let (before, last) = list.split_last().expect("the longer of two different lists");
            rest.push((last.id(), last.text(), last));
            *list = before;
        }
        old_rest.reverse();
        new_rest.reverse();
        self.items("/messages", new.len(), &old_rest, &new_rest, Self::parts);
    }

    fn parts(&mut self, pointer: &str, old: &Part, new: &Part) {
        if old.id() == new.id() {
            return;
        }
        let start = self.steps.len();
        self.values(pointer, old.document().root(), new.document().root());
        if self.steps.len() - start > MOST_EDITS {
            self.steps.truncate(start);
            self.put("set", pointer, new.text());
        }
    }

    fn values(&mut self, pointer: &str, old: Json<'_>, new: Json<'_>) {
        match (old.kind(), new.kind()) {
            _ if old.raw() == new.raw() => {}
            _ if (self.is_stored)(new.raw()) => self.put("set", pointer, new.raw()),
            (Kind::Array, Kind::Array) => {
                self.items(pointer, 0, &items(old), &items(new), Self::values);
            }
            (Kind::Object, Kind::Object) if are_alike(old, new) => {
                self.fields(pointer, &entries(old), &entries(new), Self::values);
            }
            _ => match fragments(pointer, old, new) {
                Some(steps) => self.steps.extend(steps),
                None => self.put("set", pointer, new.raw()),
            },
        }
    }

    /// Each field is its key, its text, and what `compare` takes.
    fn fields<T: Copy>(
        &mut self,
        pointer: &str,
        old: &[(&str, &str, T)],
        new: &[(&str, &str, T)],
        mut compare: impl FnMut(&mut Self, &str, T, T),
    ) {
        let before: HashMap<_, _> = old.iter().map(|&(key, _, value)| (key, value)).collect();
        let after: HashMap<_, _> = new.iter().map(|&(key, _, value)| (key, value)).collect();
        let mut order = Vec::new();
        for &(key, ..) in old {
            match after.contains_key(key) {
                true => order.push(key),
                false => self.say(format!("remove {pointer}/{key}")),
            }
        }
        for &(key, text, value) in new {
            let pointer = format!("{pointer}/{key}");
            if let Some(&old) = before.get(key) {
                compare(self, &pointer, old, value);
            } else {
                self.put("add", &pointer, text);
                order.push(key);
            }
        }
        let wanted: Vec<_> = new.iter().map(|&(key, ..)| key).collect();
        if order != wanted {
            let pointer = if pointer.is_empty() { "/" } else { pointer };
            self.say(format!("order {pointer} {}", wanted.join(" ")));
        }
    }

    /// The lists start at the index `first`. Edits go from left to right, so that each index is
    /// one of the new list.
    fn items<T: Copy>(
        &mut self,
        pointer: &str,
        first: usize,
        old: &[(Id, &str, T)],
        new: &[(Id, &str, T)],
        compare: fn(&mut Self, &str, T, T),
    ) {
        let ids = |list: &[(Id, &str, T)]| list.iter().map(|&(id, ..)| id).collect::<Vec<_>>();
        for Replacement { old: mut gone, new: come } in replaced(&ids(old), &ids(new)) {
            let end = first + come.end;
            for at in come {
                let pointer = format!("{pointer}/{}", first + at);
                match gone.next() {
                    Some(was) => compare(self, &pointer, old[was].2, new[at].2),
                    None => self.put("add", &pointer, new[at].1),
                }
            }
            match gone.len() {
                0 => {}
                1 => self.say(format!("remove {pointer}/{end}")),
                count => self.say(format!("remove {pointer}/{end} to {}", end + count - 1)),
            }
        }
    }

    fn put(&mut self, verb: &str, pointer: &str, value: &str) {
        let words = format!("{verb} {pointer}");
        self.steps.push(Step { words, value: Some(value.into()), pointer: Some(pointer.into()) });
    }

    fn say(&mut self, words: String) {
        self.steps.push(Step { words, value: None, pointer: None });
    }
}

fn items(list: Json<'_>) -> Vec<(Id, &str, Json<'_>)> {
    list.items().map(|item| (Id::of(item.raw()), item.raw(), item)).collect()
}

fn entries(object: Json<'_>) -> Vec<(&str, &str, Json<'_>)> {
    object.entries().map(|(key, value)| (raw_key(key), value.raw(), value)).collect()
}

/// Edits that turn one kind of thing into another would be harder to read than the new thing.
fn are_alike(old: Json<'_>, new: Json<'_>) -> bool {
    let agree = |key| old.get(key).map(Json::raw) == new.get(key).map(Json::raw);
    let is_addressable = |it: Json<'_>| are_addressable(it.entries().map(|(key, _)| raw_key(key)));
    ["type", "role", "name"].into_iter().all(agree) && is_addressable(old) && is_addressable(new)
}

/// The edits for a long string of which little has changed, such as a prompt with the time in it.
fn fragments(pointer: &str, old: Json<'_>, new: Json<'_>) -> Option<Vec<Step>> {
    let (old, new) = (block::text_of(old)?, block::text_of(new)?);
    let step = |verb, value| Step {
        words: format!("{verb} {pointer}"),
        value: Some(value),
        pointer: None,
    };
    if let Some(more) = new.strip_prefix(&*old) {
        return Some(vec![step("append", quote(more))]);
    }
    let (old_lines, new_lines) = (lines(&old), lines(&new));
    let hunks =
        Some(replaced(&old_lines, &new_lines)).filter(|hunks| hunks.len() <= MOST_EDITS / 2)?;
    let offset =
        |lines: &[&str], line: usize| lines[..line].iter().map(|it| it.len()).sum::<usize>();
    let (mut text, mut room, mut steps) = (old.to_string(), new.len() / 2, Vec::new());
    for Replacement { old: gone, new: come } in hunks {
        let start = offset(&new_lines, come.start);
        let with = &new[start..offset(&new_lines, come.end)];
        let length = offset(&old_lines[gone.start..], gone.len());
        let (span, with) = narrowed(&text, start..start + length, with);
        room = room.checked_sub(span.len() + with.len())?;
        // A reader replaces the first occurrence, so more text may be needed to tell which is meant.
        let mut from = span.start;
        while text.find(&text[from..span.end]) != Some(from) {
            let earlier = from.saturating_sub((span.start - from).max(8));
            from = (0..=earlier).rev().find(|&at| text.is_char_boundary(at))?;
        }
        room = room.checked_sub(2 * (span.start - from))?;
        let after = [&text[from..span.start], with].concat();
        steps
            .push(step("replace", format!("[{},{}]", quote(&text[from..span.end]), quote(&after))));
        text.replace_range(span, with);
    }
    Some(steps)
}

/// The same replacement, without the words at both ends that it leaves as they are.
fn narrowed<'a>(text: &str, span: Range<usize>, with: &'a str) -> (Range<usize>, &'a str) {
    fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
        text.split_inclusive([' ', '\n', '。'])
    }
    fn common<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> usize {
        pairs.take_while(|(one, other)| one == other).map(|(word, _)| word.len()).sum()
    }
    let start = common(words(&text[span.clone()]).zip(words(with)));
    let (old, with) = (&text[span.start + start..span.end], &with[start..]);
    let end = common(words(old).rev().zip(words(with).rev()));
    (span.start + start..span.end - end, &with[..with.len() - end])
}

fn lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    text.split_inclusive('\n').for_each(|line| block::wrap(line, &mut lines));
    lines
}
