//! How far apart two requests are, and their difference for people to read.

use std::ops::Range;

use msgtape_protocol::json::{Document, Json, Kind};
use similar::{Algorithm, ChangeTag, TextDiff};

/// Differences shown in one diff.
const PLACES: usize = 8;

/// Lines shown for one difference.
const LINES: usize = 16;

/// Bytes shown of one line.
const WIDTH: usize = 200;

/// A normal request, cut into its top-level fields and its messages.
#[derive(Debug, Default)]
pub(super) struct Outline {
    text: String,
    /// Key and value of each field but `messages`, sorted.
    fields: Vec<(String, Range<usize>)>,
    messages: Vec<Range<usize>>,
}

/// Parts that differ, then bytes that differ. Counting parts first keeps one long changed tool
/// result from making an earlier, shorter turn look nearer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance(usize, usize);

impl Outline {
    pub fn of(text: String) -> Self {
        let (mut fields, mut messages) = (Vec::new(), Vec::new());
        if let Ok(document) = Document::parse(&text) {
            for (key, value) in document.root().fields() {
                match &*key {
                    "messages" => messages.extend(value.items().map(Json::span)),
                    _ => fields.push((key.into_owned(), value.span())),
                }
            }
        }
        Self { text, fields, messages }
    }

    pub fn distance(&self, other: &Self) -> Distance {
        let mut distance = Distance::default();
        let mut add = |ours: &[u8], theirs: &[u8]| {
            if ours != theirs {
                let (start, end) = common_ends(ours, theirs);
                distance.0 += 1;
                distance.1 += ours.len().max(theirs.len()) - start - end;
            }
        };
        for (key, _) in &self.fields {
            add(self.field(key), other.field(key));
        }
        for (key, _) in other.fields.iter().filter(|(key, _)| self.field(key).is_empty()) {
            add(b"", other.field(key));
        }
        for index in 0..self.messages.len().max(other.messages.len()) {
            add(self.part(self.messages.get(index)), other.part(other.messages.get(index)));
        }
        distance
    }

    /// Each place where `sent` differs from this request: its pointer, then `-` and `+` lines.
    pub fn diff(&self, sent: &Self) -> String {
        let (Ok(recorded), Ok(sent)) = (Document::parse(&self.text), Document::parse(&sent.text))
        else {
            return "The bodies differ, and are not both JSON.\n".into();
        };
        let mut diff = Diff::default();
        diff.compare("", Some(recorded.root()), Some(sent.root()));
        if diff.places > PLACES {
            diff.text += &format!("... and {} more\n", diff.places - PLACES);
        }
        diff.text
    }

    fn field(&self, key: &str) -> &[u8] {
        let found = self.fields.binary_search_by(|(name, _)| name.as_str().cmp(key));
        self.part(found.ok().map(|at| &self.fields[at].1))
    }

    fn part(&self, span: Option<&Range<usize>>) -> &[u8] {
        span.map_or(&[], |span| &self.text.as_bytes()[span.clone()])
    }
}

/// The lengths of the common start and the common end, which do not overlap.
fn common_ends<T: PartialEq>(a: &[T], b: &[T]) -> (usize, usize) {
    // Whole blocks first: comparing slices of bytes is one `memcmp`.
    const BLOCK: usize = 64;
    let same = |(a, b): &(&[T], &[T])| a == b;
    let mut start =
        a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(same).count() * BLOCK;
    start += a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[start..], &b[start..]);
    let blocks = a.rchunks_exact(BLOCK).zip(b.rchunks_exact(BLOCK)).take_while(same).count();
    let rest = a.iter().rev().zip(b.iter().rev()).skip(blocks * BLOCK);
    (start, blocks * BLOCK + rest.take_while(|(a, b)| a == b).count())
}

#[derive(Default)]
struct Diff {
    text: String,
    places: usize,
}

impl Diff {
    fn compare(&mut self, pointer: &str, recorded: Option<Json<'_>>, sent: Option<Json<'_>>) {
        if recorded.map(Json::raw) == sent.map(Json::raw) {
            return;
        }
        match recorded.zip(sent).filter(|(recorded, sent)| recorded.kind() == sent.kind()) {
            Some((old, new)) if old.kind() == Kind::Object => self.objects(pointer, old, new),
            Some((old, new)) if old.kind() == Kind::Array => self.arrays(pointer, old, new),
            _ => self.show(pointer, recorded, sent),
        }
    }

    fn objects(&mut self, pointer: &str, recorded: Json<'_>, sent: Json<'_>) {
        let mut pairs = std::collections::BTreeMap::<_, [Option<Json<'_>>; 2]>::new();
        for (side, object) in [recorded, sent].into_iter().enumerate() {
            for (key, value) in object.fields() {
                pairs.entry(key).or_default()[side] = Some(value);
            }
        }
        for (key, [recorded, sent]) in pairs {
            let step = key.replace('~', "~0").replace('/', "~1");
            self.compare(&format!("{pointer}/{}", excerpt(&step, 0)), recorded, sent);
        }
    }

    /// Skips the common ends, so that one inserted item is one difference.
    fn arrays<'doc>(&mut self, pointer: &str, recorded: Json<'doc>, sent: Json<'doc>) {
        let [recorded, sent] = [recorded, sent].map(|array| array.items().collect::<Vec<_>>());
        let [old, new] = [&recorded, &sent].map(|items| items.iter().map(|item| item.raw()));
        let (start, end) = common_ends(&old.collect::<Vec<_>>(), &new.collect::<Vec<_>>());
        let (recorded, sent) = (&recorded[..recorded.len() - end], &sent[..sent.len() - end]);
        for index in start..recorded.len().max(sent.len()) {
            let (old, new) = (recorded.get(index).copied(), sent.get(index).copied());
            self.compare(&format!("{pointer}/{index}"), old, new);
        }
    }

    fn show(&mut self, pointer: &str, recorded: Option<Json<'_>>, sent: Option<Json<'_>>) {
        self.places += 1;
        if self.places > PLACES {
            return;
        }
        self.text += &format!("@ {}\n", if pointer.is_empty() { "the body" } else { pointer });
        let [old, new] = [recorded, sent].map(|value| lines(value.map_or("", Json::raw)));
        let (start, end) = common_ends(&old, &new);
        // Only a few lines are shown, so only a few are worth aligning.
        let window = |lines: &[&str]| start..(lines.len() - end).min(start + 20 * LINES);
        let (old, new) = (&old[window(&old)], &new[window(&new)]);
        let diff = TextDiff::configure().algorithm(Algorithm::Myers).diff_slices(old, new);
        let focus = match (old.first(), new.first()) {
            (Some(old), Some(new)) => common_ends(old.as_bytes(), new.as_bytes()).0,
            _ => 0,
        };
        let changed = |tag| diff.iter_all_changes().filter(move |change| change.tag() == tag);
        for (tag, sign) in [(ChangeTag::Delete, '-'), (ChangeTag::Insert, '+')] {
            for (nth, change) in changed(tag).take(LINES / 2 + 1).enumerate() {
                let line = match nth {
                    0 => excerpt(change.value(), focus),
                    _ if nth < LINES / 2 => excerpt(change.value(), 0),
                    _ => "...".into(),
                };
                self.text += &format!("{sign} {line}\n");
            }
        }
    }
}

/// JSON text, cut after each escaped line break.
fn lines(raw: &str) -> Vec<&str> {
    raw.split_inclusive("\\n").collect()
}

/// The line, or the part of a long one that has byte `focus` in it.
fn excerpt(line: &str, focus: usize) -> String {
    let boundary = |at: usize| (0..=at.min(line.len())).rfind(|&at| line.is_char_boundary(at));
    let wanted = if line.len() > WIDTH { focus.saturating_sub(WIDTH / 3) } else { 0 };
    let start = boundary(wanted).unwrap_or_default();
    let end = boundary(start + WIDTH).unwrap_or_default();
    let dots = |is_cut| if is_cut { "..." } else { "" };
    format!("{}{}{}", dots(start > 0), &line[start..end], dots(end < line.len()))
}
