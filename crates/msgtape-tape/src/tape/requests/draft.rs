//! A request while edits are applied to it.

use std::collections::VecDeque;
use std::ops::Range;

use msgtape_protocol::json::{Document, Json, Kind, quote};
use msgtape_protocol::limits;
use msgtape_protocol::outline::{Messages, Outline, Part};

use super::syntax::Verb;

const NOTHING: &str = "the request has nothing at that place";

pub struct Draft {
    /// With an empty list in the place of the messages.
    fields: Vec<(String, Part)>,
    /// The messages that no edit has reached, and then the others.
    untouched: Messages,
    rest: VecDeque<Part>,
    /// About how many bytes the edits have taken.
    pub cost: usize,
}

impl Draft {
    pub fn new(Outline { mut fields, messages_at, messages }: Outline) -> Self {
        fields.insert(messages_at, ("messages".into(), Part::new("[]")));
        Self { fields, untouched: messages, rest: VecDeque::new(), cost: 0 }
    }

    pub fn finish(mut self) -> Option<Outline> {
        let messages_at = self.fields.iter().position(|(key, _)| key == "messages")?;
        self.fields.remove(messages_at);
        let messages = self.rest.into_iter().fold(self.untouched, |list, next| list.then(next));
        Some(Outline { fields: self.fields, messages_at, messages })
    }

    /// `value` is valid JSON, or empty for a verb that takes none.
    pub fn apply(&mut self, verb: &Verb, pointer: &str, value: &str) -> Result<(), String> {
        let (key, below) = first_step(pointer);
        let field = self.fields.iter().rposition(|(name, _)| name == key);
        match (verb, key, below) {
            (Verb::Order(keys), "", "") => put_in_order(&mut self.fields, keys)?,
            (Verb::Set, "messages", "") => {
                let list = Document::parse(value).map_err(|error| error.cause)?;
                if list.root().kind() != Kind::Array {
                    return Err("`messages` must be a list".into());
                }
                self.untouched = Messages::default();
                self.rest = list.root().items().map(|item| Part::new(item.raw())).collect();
            }
            (_, "messages", _) => self.apply_to_messages(verb, below, value)?,
            (Verb::Add, _, "") if field.is_none() => {
                self.fields.push((key.into(), Part::new(value)))
            }
            (Verb::Remove(1), _, "") => drop(self.fields.remove(field.ok_or(NOTHING)?)),
            _ => {
                let part = &mut self.fields[field.ok_or(NOTHING)?].1;
                self.cost += edit_part(part, verb, below, value)?;
            }
        }
        Ok(())
    }

    fn apply_to_messages(&mut self, verb: &Verb, pointer: &str, value: &str) -> Result<(), String> {
        /// The size of a link in a list of messages, with its entries in the pool.
        const LINK_BYTES: usize = 256;
        let (index, below) = first_step(pointer);
        let index: usize = index.parse().map_err(|_| NOTHING)?;
        while let Some((before, last)) = self.untouched.split_last()
            && before.len() >= index
        {
            self.rest.push_front(last.clone());
            self.untouched = before.clone();
            self.cost += LINK_BYTES;
        }
        let at = index - self.untouched.len();
        match (verb, below) {
            (Verb::Add, "") if at <= self.rest.len() => self.rest.insert(at, Part::new(value)),
            (Verb::Remove(count), "") => {
                drop(self.rest.drain(items_at(at, *count, self.rest.len())?));
            }
            _ => self.cost += edit_part(self.rest.get_mut(at).ok_or(NOTHING)?, verb, below, value)?,
        }
        Ok(())
    }
}

/// A pointer's first step, and the pointer below it.
pub fn first_step(pointer: &str) -> (&str, &str) {
    let steps = pointer.strip_prefix('/').unwrap_or(pointer);
    steps.split_at(steps.find('/').unwrap_or(steps.len()))
}

/// Gives the part's new size.
fn edit_part(part: &mut Part, verb: &Verb, pointer: &str, value: &str) -> Result<usize, String> {
    let (span, with) = replacement(part.document().root(), verb, pointer, value)?;
    let text = [&part.text()[..span.start], &with, &part.text()[span.end..]].concat();
    if text.len() > limits::REQUEST_BYTES {
        return Err("it makes the request larger than the API's limit".into());
    }
    Document::parse(&text).map_err(|error| error.cause)?;
    *part = Part::new(&text);
    Ok(text.len())
}

fn replacement(
    root: Json<'_>,
    verb: &Verb,
    pointer: &str,
    value: &str,
) -> Result<(Range<usize>, String), String> {
    let (pointer, step) = match verb {
        Verb::Add | Verb::Remove(_) => pointer.rsplit_once('/').ok_or("it is there already")?,
        _ => (pointer, ""),
    };
    let target = root.pointer(pointer).ok_or(NOTHING)?;
    let with = match (verb, target.kind()) {
        (Verb::Set, _) => value.into(),
        (Verb::Replace | Verb::Append, _) => edit_string(target, verb, value)?,
        (Verb::Add | Verb::Remove(_), Kind::Array) => {
            let mut items: Vec<_> = target.items().map(Json::raw).collect();
            let count = if let Verb::Remove(count) = verb { *count } else { 0 };
            let range = items_at(step.parse().map_err(|_| NOTHING)?, count, items.len())?;
            items.splice(range, (count == 0).then_some(value));
            format!("[{}]", items.join(","))
        }
        (_, Kind::Object) => edit_object(target, verb, step, value)?,
        _ => return Err(NOTHING.into()),
    };
    Ok((target.span(), with))
}

fn edit_object(object: Json<'_>, verb: &Verb, key: &str, value: &str) -> Result<String, String> {
    let mut fields: Vec<_> =
        object.fields().map(|(key, it)| (key.into_owned(), it.raw())).collect();
    match (verb, fields.iter().position(|(name, _)| name == key)) {
        (Verb::Order(keys), _) => put_in_order(&mut fields, keys)?,
        (Verb::Add, None) => fields.push((key.into(), value)),
        (Verb::Add, Some(_)) => return Err("it is there already".into()),
        (_, at) => drop(fields.remove(at.ok_or(NOTHING)?)),
    }
    let fields: Vec<_> = fields.iter().map(|(key, value)| quote(key) + ":" + value).collect();
    Ok(format!("{{{}}}", fields.join(",")))
}

fn edit_string(string: Json<'_>, verb: &Verb, value: &str) -> Result<String, String> {
    let text = string.as_str().ok_or("there is no string at that place")?;
    let value = Document::parse(value).map_err(|error| error.cause)?;
    let given = |pointer| value.root().pointer(pointer).and_then(Json::as_str);
    if *verb == Verb::Append {
        return Ok(quote(&(text + given("").ok_or("`append` takes a string")?)));
    }
    let (old, new) = given("/0").zip(given("/1")).ok_or("`replace` takes a list of two strings")?;
    let (before, after) = text.split_once(&*old).ok_or("the text to replace is not there")?;
    Ok(quote(&[before, &new, after].concat()))
}

fn put_in_order<T>(fields: &mut [(String, T)], keys: &[String]) -> Result<(), String> {
    let places: std::collections::HashMap<_, _> = keys.iter().zip(0..).collect();
    fields.sort_by_key(|(key, _)| places.get(key).copied());
    let is_complete = fields.iter().map(|(key, _)| key).eq(keys);
    is_complete.then_some(()).ok_or_else(|| "`order` must name each of the fields once".into())
}

fn items_at(start: usize, count: usize, length: usize) -> Result<Range<usize>, String> {
    let end = start.checked_add(count).filter(|&end| end <= length);
    Ok(start..end.ok_or(NOTHING)?)
}
