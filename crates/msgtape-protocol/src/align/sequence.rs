//! Lines up lists, lines and words.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::outline::Id;

/// Past this many unmatched items, lining them up takes too long, and they count as replaced.
const MOST_ITEMS: usize = 6_000;

/// The places of an old item and of the new item that stands for it.
pub type Pair = (Option<usize>, Option<usize>);

/// A span of the old text, and the span of the new text that took its place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replacement {
    /// In the old text.
    pub old: Range<usize>,
    /// In the new text.
    pub new: Range<usize>,
}

/// Pairs the items that have the same first key, then of those between them the ones that have the
/// same second key, and so on. Every item is in one pair, in order.
pub fn line_up<T>(old: &[T], new: &[T], keys: &[&dyn Fn(&T) -> Id]) -> Vec<Pair> {
    let Some((key, looser)) = keys.split_first() else {
        let removed = (0..old.len()).map(|at| (Some(at), None));
        return removed.chain((0..new.len()).map(|at| (None, Some(at)))).collect();
    };
    let [old_keys, new_keys] = [old, new].map(|items| Vec::from_iter(items.iter().map(key)));
    let (mut pairs, mut next) = (Vec::new(), (0, 0));
    let end = Replacement { old: old.len()..old.len(), new: new.len()..new.len() };
    for gap in replaced(&old_keys, &new_keys).into_iter().chain([end]) {
        pairs
            .extend((next.0..gap.old.start).zip(next.1..).map(|(old, new)| (Some(old), Some(new))));
        let inner = line_up(&old[gap.old.clone()], &new[gap.new.clone()], looser).into_iter();
        pairs.extend(
            inner.map(|(a, b)| (a.map(|a| a + gap.old.start), b.map(|b| b + gap.new.start))),
        );
        next = (gap.old.end, gap.new.end);
    }
    pairs
}

/// The runs of whole lines that differ.
pub fn changed_lines(old: &str, new: &str) -> Vec<Replacement> {
    changed_pieces(old, new, |text| text.split_inclusive('\n').collect())
}

/// The runs of whole words and punctuation marks that differ.
pub fn changed_words(old: &str, new: &str) -> Vec<Replacement> {
    let in_lines = |lines: Replacement| {
        let (old, new) = (&old[lines.old.clone()], &new[lines.new.clone()]);
        let words = match are_unrelated(old, new) {
            true => vec![Replacement { old: 0..old.len(), new: 0..new.len() }],
            false => changed_pieces(old, new, words),
        };
        let shift = |span: Range<usize>, by: usize| span.start + by..span.end + by;
        words.into_iter().map(move |Replacement { old, new }| Replacement {
            old: shift(old, lines.old.start),
            new: shift(new, lines.new.start),
        })
    };
    changed_lines(old, new).into_iter().flat_map(in_lines).collect()
}

/// How many items two lists start with in common.
pub fn common_prefix<T: PartialEq>(a: &[T], b: &[T]) -> usize {
    // Whole blocks first: comparing slices of bytes is one `memcmp`.
    const BLOCK: usize = 64;
    let blocks = a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b);
    let start = blocks.count() * BLOCK;
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

/// Whether two long texts share hardly a phrase. Lining those up takes longest, and shows nothing.
fn are_unrelated(old: &str, new: &str) -> bool {
    const LONG: usize = 400;
    const PHRASE: usize = 16;
    let (short, long) = if old.len() < new.len() { (old, new) } else { (new, old) };
    if short.len() < LONG {
        return false;
    }
    let samples = short.as_bytes().chunks_exact(PHRASE).step_by(short.len() / LONG);
    samples.filter(|phrase| memchr::memmem::find(long.as_bytes(), phrase).is_some()).count() < 2
}

fn words(text: &str) -> Vec<&str> {
    let marks = text.match_indices(|character: char| !character.is_alphanumeric());
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, mark) in marks {
        pieces.extend([&text[start..at], mark]);
        start = at + mark.len();
    }
    pieces.push(&text[start..]);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

fn changed_pieces(old: &str, new: &str, cut: fn(&str) -> Vec<&str>) -> Vec<Replacement> {
    let (old, new) = (cut(old), cut(new));
    let [old_starts, new_starts] = [&old, &new].map(|pieces| {
        let ends = pieces.iter().scan(0, |end, piece| {
            *end += piece.len();
            Some(*end)
        });
        Vec::from_iter([0].into_iter().chain(ends))
    });
    let in_bytes = |Replacement { old, new }| Replacement {
        old: old_starts[old.start]..old_starts[old.end],
        new: new_starts[new.start]..new_starts[new.end],
    };
    replaced(&old, &new).into_iter().map(in_bytes).collect()
}

/// The runs of items that differ.
pub fn replaced<T: Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<Replacement> {
    let start = common_prefix(old, new);
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(old, new)| old == new).count();
    let whole = Replacement { old: start..old.len() - end, new: start..new.len() - end };
    if whole.old.len() + whole.new.len() > MOST_ITEMS {
        return vec![whole];
    }
    // The operations' own positions are unreliable on the side that they do not touch.
    let (mut gaps, mut at) = (Vec::<Replacement>::new(), (start, start));
    for operation in capture_diff_slices(Algorithm::Myers, &old[whole.old], &new[whole.new]) {
        let (tag, old, new) = operation.as_tag_tuple();
        let end = (at.0 + old.len(), at.1 + new.len());
        match gaps.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some(gap) if (gap.old.end, gap.new.end) == at => (gap.old.end, gap.new.end) = end,
            _ => gaps.push(Replacement { old: at.0..end.0, new: at.1..end.1 }),
        }
        at = end;
    }
    gaps
}
