//! Compares recordings block by block, blind to ids, signatures, padding, pings and delta splits.

mod history;
mod lens;
mod numbering;
mod response;

use std::fmt;

use msgtape_protocol::align::{self, Hunk, Pair, line_up};
use msgtape_protocol::canonical::{Policy, Value};
use msgtape_protocol::outline::{Id, IdMap, Messages};

pub use history::{History, Step};
pub use numbering::Numbering;

use crate::{Exchange, Tape};
use lens::{Lens, RequestView};
use response::ResponseView;

/// One place at which two recordings differ. It displays as the place, then the changes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// Where, such as `exchange 2, block 1 (text)`.
    pub place: String,
    /// What is there.
    pub subject: Subject,
    /// The changes that are first seen there. They hold recorded text, with secrets hidden.
    pub hunks: Vec<Hunk>,
    /// Whether a later exchange has one of these changes too.
    pub is_repeated: bool,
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

/// Every difference in order, each at the first place that has it. With none, the two are equal.
pub fn tapes(old: &Tape, new: &Tape) -> Vec<Difference> {
    let mut comparison = Comparison {
        lens: Lens::new(Policy::EXACT, true),
        differences: Vec::new(),
        shown: IdMap::default(),
        compared: IdMap::default(),
    };
    let (old, new) = (views(old, &mut comparison.lens), views(new, &mut comparison.lens));
    let whole = |view: &View<'_>| view.request.id.then(view.response);
    let pairs =
        line_up(&old, &new, &[&whole, &|it| it.request.id, &|it| it.response, &|_| Id::default()]);
    for (before, after) in pairs {
        comparison.exchanges(before.map(|at| &old[at]), after.map(|at| &new[at]));
    }
    comparison.differences
}

fn views<'a>(tape: &'a Tape, lens: &mut Lens) -> Vec<View<'a>> {
    lens.learn_keys(tape);
    let view = |exchange: &'a Exchange| View {
        exchange,
        request: lens.view(&exchange.request),
        response: ResponseView::of(exchange, lens).id(),
    };
    tape.exchanges.iter().map(view).collect()
}

struct View<'a> {
    exchange: &'a Exchange,
    request: RequestView,
    response: Id,
}

struct Comparison {
    lens: Lens,
    differences: Vec<Difference>,
    /// For each hunk, the difference that shows it.
    shown: IdMap<usize>,
    /// For each pair of parts or of lists that has been compared, the differences that show their
    /// changes, until those are marked as repeated.
    compared: IdMap<Vec<usize>>,
}

impl Comparison {
    fn exchanges(&mut self, old: Option<&View<'_>>, new: Option<&View<'_>>) {
        let number = |view: Option<&View<'_>>| view.map(|view| view.exchange.number);
        let place = name("exchange", (number(old), number(new)));
        match (old, new) {
            (Some(old), Some(new)) if old.request.id == new.request.id => {}
            (Some(old), Some(new)) => {
                let start = self.differences.len();
                self.requests(&old.request, &new.request);
                self.name_from(start, &place);
            }
            _ => {
                let [old, new] = [old, new].map(|it| it.map(|it| self.lens.gist(&it.request)));
                let (pointer, _) = old.as_ref().or(new.as_ref()).expect("a pair has a side");
                let [before, after] = [&old, &new].map(|side| side.as_ref().map(|it| &it.1));
                self.add(
                    format!("{place}, request"),
                    Subject::Request,
                    hunks(pointer, before, after),
                );
            }
        }
        if old.map(|view| view.response) != new.map(|view| view.response) {
            let [old, new] = [old, new].map(|it| {
                it.map(|it| ResponseView::of(it.exchange, &self.lens)).unwrap_or_default()
            });
            for (part, subject, hunks) in response::differences(&old, &new, &self.lens) {
                self.add(format!("{place}, {part}"), subject, hunks);
            }
        }
    }

    /// Works only on the parts that no earlier pair of requests had.
    fn requests(&mut self, old: &RequestView, new: &RequestView) {
        for key in lens::changed_keys(old, new) {
            let pair = [old, new].map(|view| view.field_id(key).unwrap_or_default());
            self.once(Id::of(key).then(pair[0]).then(pair[1]), |lens| {
                lens.field_hunks(key, old, new)
            });
        }
        let id = |old: &Messages, new: &Messages| old.id().then(new.id());
        let (mut old_start, mut new_start) = (&old.messages, &new.messages);
        while let Some(((old, _), (new, _))) = old_start.split_last().zip(new_start.split_last())
            && !self.is_repeat(id(old_start, new_start))
            && self.lens.list_id(old_start) != self.lens.list_id(new_start)
        {
            (old_start, new_start) = (old, new);
        }
        // Walking in step has found nothing if it has emptied one of the lists.
        let known = |start: &Messages| match old_start.is_empty() || new_start.is_empty() {
            true => 0,
            false => start.len(),
        };
        let old = lens::lists_after(&old.messages, known(old_start));
        let new = lens::lists_after(&new.messages, known(new_start));
        let mut found = Vec::new();
        for (before, after) in self.lens.pair_messages(&old, &new) {
            let [before_id, after_id] =
                [before, after].map(|it| it.map(|it| self.lens.last_id(it)));
            if before_id != after_id {
                let pair = before_id.unwrap_or_default().then(after_id.unwrap_or_default());
                found.extend(self.once(pair, |lens| lens.message_hunks(before, after)));
                found.dedup();
            }
            if let Some((before, after)) = before.zip(after) {
                self.compared.insert(id(before, after), found.clone());
            }
        }
    }

    /// Adds the changes of a pair of parts to the newest difference, unless they are known.
    fn once(&mut self, pair: Id, find: impl FnOnce(&mut Lens) -> Vec<Hunk>) -> Vec<usize> {
        if self.is_repeat(pair) {
            return Vec::new();
        }
        let hunks = find(&mut self.lens);
        let found = Vec::from_iter(self.add(String::new(), Subject::Request, hunks));
        self.compared.insert(pair, found.clone());
        found
    }

    fn is_repeat(&mut self, pair: Id) -> bool {
        let Some(found) = self.compared.get_mut(&pair) else { return false };
        found.drain(..).for_each(|at| self.differences[at].is_repeated = true);
        true
    }

    /// Gives the index of the difference, unless all its hunks have been shown.
    fn add(&mut self, place: String, subject: Subject, mut hunks: Vec<Hunk>) -> Option<usize> {
        let joins =
            self.differences.last().is_some_and(|it| it.place.is_empty() && place.is_empty());
        let at = self.differences.len() - usize::from(joins);
        hunks.retain(|hunk| match self.shown.insert(hunk.id(), at) {
            Some(earlier) if earlier != at => {
                self.differences[earlier].is_repeated = true;
                self.shown.insert(hunk.id(), earlier);
                false
            }
            _ => true,
        });
        match self.differences.get_mut(at) {
            _ if hunks.is_empty() => return None,
            Some(open) => open.hunks.extend(hunks),
            None => self.differences.push(Difference { place, subject, hunks, is_repeated: false }),
        }
        Some(at)
    }

    fn name_from(&mut self, start: usize, place: &str) {
        self.differences[start..].iter_mut().for_each(|it| it.place = format!("{place}, request"));
    }
}

/// The changes between two values that are known to differ, and whose secrets are hidden.
fn hunks(pointer: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<Hunk> {
    if old == new {
        let [old, new] = ["(a secret)", "(another secret)"].map(|text| Value::Token(text.into()));
        return hunks(pointer, Some(&old), Some(&new));
    }
    align::changes(pointer, old, new).iter().flat_map(align::Change::hunks).collect()
}

fn name(noun: &str, pair: Pair) -> String {
    match pair {
        (Some(old), Some(new)) if old == new => format!("{noun} {old}"),
        (Some(old), Some(new)) => format!("{noun} {old} (now {new})"),
        (Some(old), None) => format!("removed {noun} {old}"),
        (None, new) => format!("added {noun} {}", new.unwrap_or_default()),
    }
}

impl Difference {
    /// The place, and whether later exchanges have the change too.
    pub fn heading(&self) -> String {
        format!("{}{}", self.place, if self.is_repeated { " (repeated later)" } else { "" })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.heading())?;
        self.hunks.iter().try_for_each(|hunk| writeln!(formatter, "{hunk}"))
    }
}
