//! Finds the lines of a private key, whatever a tool has put before each: numbers, or a diff's marks.

use memchr::memmem;

use super::values::has_digit;
use super::{Found, Secret, first, last, span_of};

const MARK: &str = "PRIVATE KEY";
/// More than the longest key takes, with its lines numbered and indented.
const LONGEST: usize = 16 << 10;

pub fn may_be_in(text: &str) -> bool {
    text.contains(MARK)
}

pub fn find(text: &str, found: &mut Found) {
    if !may_be_in(text) {
        return;
    }
    let is_armour = |&at: &usize| first(&text[at + MARK.len()..], 12).contains("----");
    let marks = memmem::find_iter(text.as_bytes(), MARK).filter(is_armour);
    // The text between two marks, and whether a key begins before it. `tail` shows only an end.
    let (mut start, mut has_begun) = (0, false);
    for end in marks.chain([text.len()]) {
        let between = &text[start..end];
        let armour = last(between, 30);
        let closing = armour.rfind("END ").filter(|_| end < text.len());
        if let Some(closing) = closing {
            let block = &between[..between.len() - armour.len() + closing];
            let is_whole = has_begun && !block.contains("...");
            let kind = if is_whole { Secret::KeyShape } else { Secret::Credential };
            let lines = lines(last(block, LONGEST), true);
            found.extend(lines.into_iter().map(|line| (span_of(text, line), kind)));
        } else if has_begun {
            let lines = lines(first(between, LONGEST), false);
            found.extend(lines.into_iter().map(|line| (span_of(text, line), Secret::Credential)));
        }
        (start, has_begun) = (end, closing.is_none());
    }
}

/// The base64 in a block. Only the line before the closing armour may be short.
fn lines(block: &str, is_closed: bool) -> Vec<&str> {
    let runs = |text| {
        let runs = str::split(text, |c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
        // A diff's mark is a base64 character too.
        runs.map(|run| run.strip_prefix('+').unwrap_or(run))
    };
    let is_line = |run: &&str| {
        run.len() >= 40 && run.contains(char::is_uppercase) && (has_digit(run) || run.len() >= 60)
    };
    let mut lines: Vec<&str> = runs(block).filter(is_line).collect();
    if let Some(line) = lines.last().filter(|_| is_closed) {
        let rest = &block[span_of(block, line).end..];
        let rest = rest.rsplit_once('\n').map_or(rest, |(before_armour, _)| before_armour);
        let is_short_line = |run: &&str| run.len() >= 4 && run.parse::<u32>().is_err();
        lines.extend(runs(first(rest, 200)).rfind(is_short_line));
    }
    lines
}
