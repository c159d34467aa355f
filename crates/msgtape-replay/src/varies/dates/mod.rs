//! Dates and times that moved with the clock.

mod spelling;

use std::ops::{Range, RangeInclusive};

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Timestamp, ZonedDateTime};
use msgtape_tape::Manifest;
use msgtape_tape::facts::splits_word;

use super::Kind;
use super::site::{Found, Site, Start};
use spelling::{Moment, Unit};

const LONGEST: usize = 64;

/// A test may read the clock this many seconds before its run opens, as when it makes its files.
const SET_UP: i64 = 600;

/// Seconds by which two readings of a clock may disagree about a time that is not now.
const JITTER: i64 = 2;

/// A time further than this many seconds from now is taken for a fixed one.
const HORIZON: i64 = 32 * DAY;

const DAY: i64 = 86_400;

/// When the tape's requests were written, and when this run began.
#[derive(Debug)]
pub(super) struct Clocks {
    /// The recording, and each update.
    written: Vec<Window>,
    started: i64,
    offset: i64,
}

/// A stretch of time, in seconds since 1970, and its zone's offset.
#[derive(Debug, Clone, Copy)]
struct Window {
    start: i64,
    end: i64,
    offset: i64,
}

impl Clocks {
    pub fn new(manifest: &Manifest, started: &ZonedDateTime) -> Option<Self> {
        let recording = manifest.created.iter().map(|time| Window::of(time, manifest.seconds));
        let updates = manifest.updated.iter().map(|time| Window::of(time, None));
        let written = Vec::from_iter(recording.chain(updates).flatten());
        (!written.is_empty()).then(|| Self {
            written,
            started: started.timestamp().as_second(),
            offset: started.offset().seconds().into(),
        })
    }

    /// Whether both lie equally far from their own run, by local time or by UTC.
    fn moved(&self, old: &Moment, new: &Moment, now: Timestamp) -> bool {
        let run = Window {
            start: self.started,
            end: now.as_second().max(self.started),
            offset: self.offset,
        };
        let in_utc = |window| Window { offset: 0, ..window };
        self.written.iter().flat_map(|&then| [(then, run), (in_utc(then), in_utc(run))]).any(
            |(then, now)| {
                let agree = |slack| {
                    let (old, new) = then.distance(old, slack).zip(now.distance(new, slack))?;
                    (old.start() <= new.end() && new.start() <= old.end()).then_some((old, new))
                };
                let are_now =
                    agree(SET_UP).is_some_and(|(old, new)| old.contains(&0) && new.contains(&0));
                let has_moved =
                    old.index(then.civil(then.start), 0) != new.index(then.civil(then.start), 0);
                match old.unit {
                    _ if !old.is_dated() => are_now,
                    Unit::Seconds(_) if are_now => true,
                    Unit::Seconds(length) => {
                        has_moved
                            && agree(JITTER)
                                .is_some_and(|(old, _)| old.start().abs() * length < HORIZON)
                    }
                    _ => has_moved && agree(SET_UP).is_some(),
                }
            },
        )
    }
}

impl Window {
    /// From a time in RFC 3339. If it is not known how long it lasted, it gets some minutes.
    fn of(time: &str, seconds: Option<u64>) -> Option<Self> {
        let start = time.parse::<Timestamp>().ok()?.as_second();
        let local = time.parse::<DateTime>().ok().and_then(|it| Offset::UTC.to_timestamp(it).ok());
        let lasted = seconds.map_or(SET_UP, |it| i64::try_from(it).unwrap_or(0).min(HORIZON) + 1);
        let offset = local.map_or(0, |local| local.as_second() - start);
        Some(Self { start, end: start + lasted, offset })
    }

    /// How many of its own units the moment lies after this window, opened `slack` seconds early.
    fn distance(self, moment: &Moment, slack: i64) -> Option<RangeInclusive<i64>> {
        let (start, end) = (self.civil(self.start - slack), self.civil(self.end));
        let index = moment.index(end, self.offset)?;
        Some(index - moment.unit.index(end)..=index - moment.unit.index(start))
    }

    fn civil(self, second: i64) -> DateTime {
        Offset::UTC.to_datetime(Timestamp::from_second(second + self.offset).unwrap_or_default())
    }
}

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    let context = site.texts.context;
    let clocks = context.leeway.clocks.as_ref()?;
    site.find(LONGEST, |Start { old, new, .. }| {
        let pairs =
            spelling::both(old, new).filter(|(old, new)| clocks.moved(old, new, context.now));
        pairs.map(|(old, new)| (Kind::Date, old.length, new.length)).max_by_key(|reading| reading.1)
    })
}

/// Whether a date or a time overlaps this span of `text`.
pub(crate) fn is_near_date(text: &str, span: Range<usize>) -> bool {
    let starts = span.start.saturating_sub(LONGEST / 2)..span.end;
    let mut rests =
        starts.filter(|&at| !splits_word(text, at)).filter_map(|at| Some((at, text.get(at..)?)));
    rests.any(|(at, rest)| {
        let mut ends = spelling::both(rest, rest).map(|(moment, _)| at + moment.length);
        ends.any(|end| end > span.start && !splits_word(text, end))
    })
}
