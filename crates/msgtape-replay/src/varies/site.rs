//! A place at which two texts part, as a rule sees it.

use std::cell::OnceCell;
use std::ops::Range;

use msgtape_tape::facts::splits_word;

use super::{Context, Kind};

/// Two texts, and what is searched for in them at most once.
pub(super) struct Texts<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub context: Context<'a>,
    /// For each var, its matches in the old text and in the new.
    pub var_matches: OnceCell<Vec<[Vec<Range<usize>>; 2]>>,
    /// The secrets in the old text and in the new.
    pub secrets: [OnceCell<Vec<Range<usize>>>; 2],
}

pub(super) struct Site<'a> {
    pub texts: &'a Texts<'a>,
    /// The first byte that differs, in each text.
    at: (usize, usize),
    /// How many equal bytes before it a value may start in.
    equal: usize,
}

/// A place at or before a site where a value may start.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    /// The old text up to here.
    pub before: &'a str,
    /// The old text from here on.
    pub old: &'a str,
    /// The new text from here on.
    pub new: &'a str,
    /// The place, in each text.
    pub at: (usize, usize),
}

/// The spans that a rule has explained.
pub(super) struct Found {
    pub kind: Kind,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// A kind of value, and its length in the old text and in the new.
pub(super) type Reading = (Kind, usize, usize);

impl<'a> Texts<'a> {
    pub fn new(old: &'a str, new: &'a str, context: Context<'a>) -> Self {
        Self { old, new, context, var_matches: OnceCell::new(), secrets: Default::default() }
    }
}

impl<'a> Site<'a> {
    pub fn new(texts: &'a Texts<'a>, at: (usize, usize), equal: usize) -> Self {
        Self { texts, at, equal }
    }

    /// The earliest value of whole words that covers this place, and starts at most `reach` bytes
    /// before it.
    pub fn find(
        &self,
        reach: usize,
        mut read: impl FnMut(Start<'a>) -> Option<Reading>,
    ) -> Option<Found> {
        let Texts { old, new, .. } = *self.texts;
        let is_edge = |at: (usize, usize)| !splits_word(old, at.0) && !splits_word(new, at.1);
        (0..=reach.min(self.equal)).rev().find_map(|back| {
            let start = self.start(back).filter(|start| is_edge(start.at))?;
            let found = self.covering(start, read(start)?)?;
            is_edge((found.old.end, found.new.end)).then_some(found)
        })
    }

    /// The start of the last of `spans` that begins at or before this place in the old text (side
    /// 0) or the new (side 1), and that span's length.
    pub fn start_of(&self, spans: &[Range<usize>], side: usize) -> Option<(Start<'a>, usize)> {
        let at = if side == 0 { self.at.0 } else { self.at.1 };
        let span = spans[..spans.partition_point(|span| span.start <= at)].last()?;
        Some((self.start(at - span.start)?, span.len()))
    }

    /// The spans of a value, if they reach past this place.
    pub fn covering(&self, start: Start<'_>, (kind, old, new): Reading) -> Option<Found> {
        let back = self.at.0 - start.at.0;
        let (old_start, new_start) = start.at;
        (old.min(new) >= back && old.max(new) > back).then(|| Found {
            kind,
            old: old_start..old_start + old,
            new: new_start..new_start + new,
        })
    }

    /// The place `back` bytes before this one, if a value may start there.
    pub fn start(&self, back: usize) -> Option<Start<'a>> {
        let at = (back <= self.equal).then(|| (self.at.0 - back, self.at.1 - back))?;
        let (before, old) = self.texts.old.split_at_checked(at.0)?;
        Some(Start { before, old, new: self.texts.new.get(at.1..)?, at })
    }
}

/// The start of `text` whose bytes are all `wanted`. They must be ASCII.
pub(super) fn leading(text: &str, wanted: impl Fn(&u8) -> bool) -> &str {
    &text[..text.bytes().take_while(wanted).count()]
}
