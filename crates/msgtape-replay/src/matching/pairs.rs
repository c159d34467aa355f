//! Which part of a recorded request each part of a live one is compared with.

use msgtape_protocol::align::{line_up, step};
use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::outline::{Id, Messages, Outline, Part};

use super::Shapes;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Pair<'a> {
    pub place: Place<'a>,
    pub old: Option<&'a Part>,
    pub new: Option<&'a Part>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place<'a> {
    /// The empty key stands for a whole body that has no messages.
    Field(&'a str),
    Message(usize),
}

impl Pair<'_> {
    pub fn id(&self) -> Id {
        let place = match self.place {
            Place::Field(key) => Id::of(key),
            Place::Message(index) => Id::of(index.to_le_bytes()),
        };
        [self.old, self.new]
            .iter()
            .fold(place, |id, part| id.then(part.map(Part::id).unwrap_or_default()))
    }
}

impl Place<'_> {
    pub fn pointer(self) -> String {
        match self {
            Self::Field("") => String::new(),
            Self::Field(key) => step("", key),
            Self::Message(index) => format!("/messages/{index}"),
        }
    }

    /// The canonical form of a part that stands here, or `None` if it counts as absent.
    pub fn read(self, part: &Part, policy: Policy) -> Option<Value> {
        match self {
            Self::Field("") => Some(Value::of(part.document().root(), Position::Request, policy)),
            Self::Field(key) => Value::of_request_field(key, part, policy),
            Self::Message(_) => Some(Value::of_message(part, policy)),
        }
    }
}

pub(crate) fn field_pairs<'a>(
    old: &'a Outline,
    new: &'a Outline,
) -> impl Iterator<Item = Pair<'a>> {
    let removed = old.fields.iter().filter(|(key, _)| new.field(key).is_none());
    let pair = |(key, _): &'a (String, Part)| Pair {
        place: Place::Field(key),
        old: old.field(key),
        new: new.field(key),
    };
    new.fields.iter().chain(removed).map(pair)
}

/// The messages in order. Of lists that are equally long, a start that `is_settled` is left out.
pub(crate) fn message_pairs<'a>(
    (mut old, mut new): (&'a Messages, &'a Messages),
    shapes: &mut Shapes,
    is_settled: impl Fn(Id) -> bool,
) -> Vec<Pair<'a>> {
    if old.len() != new.len() {
        let [old, new] = [old, new].map(|list| {
            Vec::from_iter(list.to_vec().into_iter().map(|it| (it, shapes.of_message(it))))
        });
        let pairs = line_up(&old, &new, &[&|(_, shape)| shape.calls, &|(_, shape)| shape.role]);
        let pair = |(a, b): (Option<usize>, Option<usize>)| Pair {
            place: Place::Message(b.or(a).unwrap_or_default()),
            old: a.map(|at| old[at].0),
            new: b.map(|at| new[at].0),
        };
        return pairs.into_iter().map(pair).collect();
    }
    let mut pairs = Vec::new();
    while let Some(((old_before, ours), (new_before, theirs))) =
        old.split_last().zip(new.split_last())
        && !is_settled(old.id().then(new.id()))
    {
        pairs.push(Pair {
            place: Place::Message(new_before.len()),
            old: Some(ours),
            new: Some(theirs),
        });
        (old, new) = (old_before, new_before);
    }
    pairs.reverse();
    pairs
}
