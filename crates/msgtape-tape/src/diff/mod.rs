//! Compares recordings block by block, blind to ids, signatures, padding, pings and delta splits.

mod lines;
mod numbering;
mod view;

use std::fmt;
use std::hash::Hash;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

pub use lines::{unified, unified_json};
pub use numbering::Numbering;

use crate::Tape;
use view::{ExchangeView, ResponseView};

/// One place at which two recordings differ. It displays as the place, then the lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// Where, such as `exchange 2, block 1 (text)`.
    pub place: String,
    /// What is there.
    pub subject: Subject,
    /// A unified diff, without file names. It holds recorded text.
    pub lines: String,
}

/// What a [`Difference`] is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// The method, path, betas or body of a request.
    Request,
    /// A response's status, model, stop reason, error or ending.
    Outcome,
    /// One content block.
    Block,
    /// A response's token counts.
    Usage,
}

/// Every difference, in order. With none, the recordings are equal.
pub fn tapes(old: &Tape, new: &Tape) -> Vec<Difference> {
    let views = |tape: &Tape| tape.exchanges.iter().map(ExchangeView::from).collect::<Vec<_>>();
    let (old_views, new_views) = (views(old), views(new));
    let absent = ExchangeView::default();
    let mut differences = Vec::new();
    for pair in unequal_pairs(&old_views, &new_views) {
        let number = |tape: &Tape, at: Option<usize>| at.map(|at| tape.exchanges[at].number);
        let place = name("exchange", (number(old, pair.0), number(new, pair.1)));
        let old = pair.0.map_or(&absent, |at| &old_views[at]);
        let new = pair.1.map_or(&absent, |at| &new_views[at]);
        let mut compare = |part: &str, subject, old: &str, new: &str| {
            if old != new {
                differences.push(Difference {
                    place: format!("{place}, {part}"),
                    subject,
                    lines: unified(old, new),
                });
            }
        };
        compare("request", Subject::Request, &old.request, &new.request);
        responses(&old.response, &new.response, compare);
    }
    differences
}

fn responses(
    old: &ResponseView,
    new: &ResponseView,
    mut compare: impl FnMut(&str, Subject, &str, &str),
) {
    for pair in unequal_pairs(&old.blocks, &new.blocks) {
        let (before, after) = (pair.0.map(|at| &old.blocks[at]), pair.1.map(|at| &new.blocks[at]));
        let type_name = after.or(before).map_or("", |block| &block.type_name);
        let part = format!("{} ({type_name})", name("block", pair));
        let (before, after) =
            (before.map_or("", |block| &block.lines), after.map_or("", |block| &block.lines));
        compare(&part, Subject::Block, before, after);
    }
    compare("response", Subject::Outcome, &old.outcome, &new.outcome);
    compare("usage", Subject::Usage, &old.usage, &new.usage);
}

type Pair = (Option<usize>, Option<usize>);

/// Lines up two lists, so that one inserted item does not make all that follow differ.
fn unequal_pairs<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<Pair> {
    let deadline = Some(Instant::now() + lines::PATIENCE);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
    let changes = operations.iter().map(|operation| operation.as_tag_tuple());
    let pairs =
        changes.filter(|(tag, ..)| *tag != DiffTag::Equal).flat_map(|(_, mut old, mut new)| {
            std::iter::from_fn(move || {
                Some((old.next(), new.next())).filter(|pair| *pair != (None, None))
            })
        });
    pairs.collect()
}

fn name(noun: &str, pair: Pair) -> String {
    match pair {
        (Some(old), Some(new)) if old == new => format!("{noun} {old}"),
        (Some(old), Some(new)) => format!("{noun} {old} (now {new})"),
        (Some(old), None) => format!("removed {noun} {old}"),
        (None, new) => format!("added {noun} {}", new.unwrap_or_default()),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}", self.place, self.lines)
    }
}
