//! Reads dates and times in their usual spellings.

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use super::DAY;
use crate::varies::site::leading;

/// `Y` is a year, `y` one of two digits, `M` and `D` a month and a day of one or two digits, `m` and `d` of exactly two,
/// `B` a month's name, `A` a weekday's, `t` a time, `c` a time without colons, and `s` seconds
/// since 1970. A space is any gap, with or without a comma. Any may follow a weekday.
const FORMS: &str = "Y-M-D|Y-M-DTt|Y-M-D t|Y-M-D_t|Y-M-D_c|Y-M-DTc|Y/M/D|Y/M/D t|Y.M.D|M/D/Y|M/D/Y t|\
    D/M/Y|D/M/Y t|D.M.Y|D.M.Y t|M/D/y|D/M/y|D.M.y|D-M-Y|M-D-Y|D-B-Y|D/B/Y:t|Ymd|Ymdc|YmdTc|Ymd-c|Ymd_c|B D Y|B D Y t|\
    D B Y|D B Y t|B D t Y|B D t|D B t|B D|D B|B Y|Y-m|Y年M月D日|t|s|Y|B|A";

const HOUR: i64 = 3600;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// A date or a time, of which any part may be left out.
#[derive(Debug, Clone, Default)]
pub(super) struct Moment {
    /// How many bytes spell it.
    pub length: usize,
    pub unit: Unit,
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    /// From 0 for Monday.
    weekday: Option<i64>,
    second_of_day: Option<i64>,
    offset: Option<i64>,
}

/// The finest unit that a moment gives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Unit {
    Seconds(i64),
    #[default]
    Day,
    Month,
    Year,
}

/// The ways to read the starts of both texts in one spelling.
pub(super) fn both<'a>(old: &'a str, new: &'a str) -> impl Iterator<Item = (Moment, Moment)> {
    let could_be_one = |text: &str| {
        text.starts_with(|it: char| it.is_ascii_digit())
            || name(text, MONTHS).or(name(text, WEEKDAYS)).is_some()
    };
    let forms =
        (could_be_one(old) && could_be_one(new)).then(|| FORMS.split('|')).into_iter().flatten();
    let pairs = forms.filter_map(|form| Some((Moment::read(form, old)?, Moment::read(form, new)?)));
    pairs.filter(|(old, new)| old.unit == new.unit).flat_map(|(old, new)| {
        let in_hours = old.as_hour().zip(new.as_hour());
        std::iter::once((old, new)).chain(in_hours)
    })
}

impl Moment {
    /// Agents round the time down to the hour, so that their prompt stays cached.
    fn as_hour(&self) -> Option<Self> {
        (self.is_dated() && self.second_of_day? % HOUR == 0)
            .then(|| Self { unit: Unit::Seconds(HOUR), ..self.clone() })
    }

    /// Whether it says enough to be compared with anything but now.
    pub fn is_dated(&self) -> bool {
        self.day.is_some() || (self.month.is_some() && self.year.is_some())
    }

    /// Its count of units since year 0 or 1970, in a zone of this offset. What it leaves out is
    /// such that it lies nearest to `near`.
    pub fn index(&self, near: DateTime, offset: i64) -> Option<i64> {
        let nearest = |value: i64, period: i64| {
            let near = self.unit.index(near);
            near + (value - near + period / 2).rem_euclid(period) - period / 2
        };
        let second = self.second_of_day.map(|it| it + self.offset.map_or(0, |own| offset - own));
        let in_year = |year: i64| {
            let [month, day] = [self.month?, self.day?].map(|it| i8::try_from(it).unwrap_or(0));
            let date = Date::new(year.try_into().ok()?, month, day).ok()?;
            let seconds = Unit::Seconds(1).index(date.into()) + second.unwrap_or(0);
            Some(seconds.div_euclid(self.unit.seconds()))
        };
        match (self.unit, self.year, self.day) {
            (Unit::Year, year, _) => year,
            (Unit::Month, Some(year), _) => Some(year * 12 + self.month?),
            (Unit::Month, None, _) => Some(nearest(self.month?, 12)),
            (_, Some(year), _) => in_year(year),
            (_, None, Some(_)) => {
                let years = (-1..=1).filter_map(|shift| in_year(i64::from(near.year()) + shift));
                years.min_by_key(|index| (index - self.unit.index(near)).abs())
            }
            // The first day of 1970 was a Thursday.
            (Unit::Day, None, None) => Some(nearest(self.weekday? - 3, 7)),
            (Unit::Seconds(length), None, None) => {
                Some(nearest(second?.div_euclid(length), DAY / length))
            }
        }
    }

    fn read(form: &str, text: &str) -> Option<Self> {
        let (mut moment, mut rest) = (Self::default(), text);
        if let Some((_, after)) = name(text, WEEKDAYS).filter(|_| form != "A") {
            rest = gap(after)?;
        }
        for letter in form.chars() {
            rest = moment.take(letter, rest)?;
        }
        moment.length = text.len() - rest.len();
        if moment.second_of_day.is_none() && moment.day.is_none() && moment.weekday.is_none() {
            moment.unit = if moment.month.is_some() { Unit::Month } else { Unit::Year };
        }
        Some(moment)
    }

    fn take<'a>(&mut self, letter: char, text: &'a str) -> Option<&'a str> {
        let (field, (value, rest)) = match letter {
            'Y' => (&mut self.year, digits(text, 4, 4)?),
            'y' => (&mut self.year, digits(text, 2, 2).map(|(year, rest)| (2000 + year, rest))?),
            'M' | 'm' => (&mut self.month, digits(text, if letter == 'M' { 1 } else { 2 }, 2)?),
            'd' => (&mut self.day, digits(text, 2, 2)?),
            'D' => (&mut self.day, digits(text, 1, 2).map(|(day, rest)| (day, ordinal(rest)))?),
            'B' => (&mut self.month, name(text, MONTHS).map(|(nth, rest)| (nth + 1, rest))?),
            'A' => (&mut self.weekday, name(text, WEEKDAYS)?),
            't' => return self.time(text, ":"),
            'c' => return self.time(text, "").or_else(|| self.time(text, "-")),
            's' => return self.epoch(text),
            ' ' => return gap(text).map(|rest| rest.strip_prefix("at ").unwrap_or(rest)),
            literal => return text.strip_prefix(literal),
        };
        *field = Some(value);
        Some(rest)
    }

    fn time<'a>(&mut self, text: &'a str, separator: &str) -> Option<&'a str> {
        let next =
            |text: &'a str| digits(text.strip_prefix(separator)?, 2, 2).filter(|(it, _)| *it < 61);
        let (mut hour, rest) =
            digits(text, if separator == ":" { 1 } else { 2 }, 2).filter(|(it, _)| *it < 24)?;
        let (minute, rest) = next(rest)?;
        let (second, mut rest) = next(rest).map_or((None, rest), |(it, rest)| (Some(it), rest));
        if let Some(fraction) = rest.strip_prefix(['.', ',']).filter(|_| second.is_some()) {
            let after = fraction.trim_start_matches(|it: char| it.is_ascii_digit());
            rest = if after.len() < fraction.len() { after } else { rest };
        }
        if let Some((half, after)) = name(rest.trim_start_matches([' ', '\u{202f}']), "am pm") {
            (hour, rest) = (hour % 12 + half * 12, after);
        }
        self.second_of_day = Some(hour * 3600 + minute * 60 + second.unwrap_or(0));
        self.unit = Unit::Seconds(if second.is_some() { 1 } else { 60 });
        Some(self.zone(rest).unwrap_or(rest))
    }

    /// Such as `Z`, ` +0100` or ` CET`. A name other than UTC's is the run's own zone.
    fn zone<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let text = text.strip_prefix(' ').unwrap_or(text);
        let letters = leading(text, u8::is_ascii_alphabetic);
        let rest = &text[letters.len()..];
        let signed = || {
            let (hours, after) = digits(rest.strip_prefix(['+', '-'])?, 2, 2)?;
            let (minutes, after) = digits(after.strip_prefix(':').unwrap_or(after), 2, 2)?;
            Some(((hours * 60 + minutes) * if rest.starts_with('-') { -60 } else { 60 }, after))
        };
        let is_name = (3..=4).contains(&letters.len())
            && letters.ends_with('T')
            && !letters.contains(char::is_lowercase);
        let (offset, rest) = match letters {
            "" => signed()?,
            "Z" | "UTC" | "GMT" => signed().unwrap_or((0, rest)),
            _ => return is_name.then_some(rest),
        };
        self.offset = Some(offset);
        Some(rest)
    }

    /// Seconds, with any finer digits after them or after a point.
    fn epoch<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let number =
            leading(text, |byte| byte.is_ascii_digit() || *byte == b'.').trim_end_matches('.');
        let (second, _) = digits(number, 10, 10)?;
        let time = Offset::UTC.to_datetime(jiff::Timestamp::from_second(second).ok()?);
        (self.year, self.month, self.day) =
            (Some(time.year().into()), Some(time.month().into()), Some(time.day().into()));
        (self.second_of_day, self.offset, self.unit) =
            (Some(second % DAY), Some(0), Unit::Seconds(1));
        Some(&text[number.len()..])
    }
}

impl Unit {
    /// How many of these units `time` is from the start that [`Moment::index`] counts from.
    pub fn index(self, time: DateTime) -> i64 {
        match self {
            Self::Year => time.year().into(),
            Self::Month => i64::from(time.year()) * 12 + i64::from(time.month()),
            _ => Offset::UTC
                .to_timestamp(time)
                .map_or(0, |it| it.as_second())
                .div_euclid(self.seconds()),
        }
    }

    fn seconds(self) -> i64 {
        if let Self::Seconds(length) = self { length } else { DAY }
    }
}

fn digits(text: &str, fewest: usize, most: usize) -> Option<(i64, &str)> {
    let length = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    Some((text[..length].parse().ok().filter(|_| length >= fewest)?, &text[length..]))
}

/// Which of `names` the text starts with, in full or in three letters.
fn name<'a>(text: &'a str, names: &str) -> Option<(i64, &'a str)> {
    let word = leading(text, u8::is_ascii_alphabetic);
    let is_it = |name: &str| {
        word.eq_ignore_ascii_case(name)
            || name.get(..3).is_some_and(|it| word.eq_ignore_ascii_case(it))
    };
    Some((names.split(' ').position(is_it)?.try_into().ok()?, &text[word.len()..]))
}

fn ordinal(text: &str) -> &str {
    name(text, "st nd rd th").map_or(text, |(_, rest)| rest)
}

fn gap(text: &str) -> Option<&str> {
    let rest = text.strip_prefix([',', '.']).unwrap_or(text);
    rest.starts_with(' ').then(|| rest.trim_start_matches(' '))
}
