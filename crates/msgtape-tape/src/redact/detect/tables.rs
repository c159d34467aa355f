//! Finds the values in a column that is named like a secret, in CSV, Markdown and databases' tables.

use std::ops::Range;

use super::names::Naming;
use super::values::has_digit;
use super::{Found, Secret, first, last, span_of};

const SEPARATORS: [char; 4] = ['|', '│', '\t', ','];

/// A longer line is no table's heading.
const LONGEST_HEADING: usize = 400;

/// The rows that were last read. A name among them is a value, and heads no column.
#[derive(Default)]
pub struct Rows(Range<usize>);

/// If the name at this span heads a column, finds that column's values.
pub fn find_below(
    text: &str,
    name: Range<usize>,
    naming: Naming,
    read: &mut Rows,
    found: &mut Found,
) -> Option<()> {
    (!read.0.contains(&name.start)).then_some(())?;
    let before = last(&text[..name.start], LONGEST_HEADING);
    let start = name.start - before.rsplit('\n').next()?.len();
    let end = name.end + first(&text[name.end..], LONGEST_HEADING).find('\n')?;
    let heading = &text[start..end];
    let separator = SEPARATORS.into_iter().find(|it| heading.contains(*it))?;
    // Code has commas too, but with spaces after them.
    let is_name = |cell: &str| {
        cell.chars().all(|c| c.is_alphanumeric() || " _-".contains(c))
            && (separator != ',' || !cell.is_empty())
    };
    (!heading.contains(", ") && cells(heading, separator).all(is_name)).then_some(())?;
    let column = cells(heading, separator).position(|cell| span_of(text, cell) == name)?;
    let width = cells(heading, separator).count();

    let is_rule = |line: &&str| line.contains(['-', '─']) && !line.contains(char::is_alphanumeric);
    let rows = text[end + 1..].lines().filter(|line| !is_rule(line));
    let rows = rows.take_while(|row| cells(row, separator).count() == width);
    let rows = rows.inspect(|row| read.0 = end..span_of(text, row).end);
    let values = rows.filter_map(|row| cells(row, separator).nth(column));
    let is_secret = |value: &&str| {
        !value.contains(' ') && naming.fits(value) && (value.len() >= 8 || has_digit(value))
    };
    found.extend(values.filter(is_secret).map(|value| (span_of(text, value), Secret::Credential)));
    Some(())
}

fn cells(line: &str, separator: char) -> impl Iterator<Item = &str> {
    line.split(separator).map(|cell| cell.trim().trim_matches(['"', '`']))
}
