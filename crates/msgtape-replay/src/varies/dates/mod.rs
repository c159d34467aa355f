//! Dates and times that moved with the clock.

mod spelling;

use std::ops::RangeInclusive;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Timestamp, ZonedDateTime};
use msgtape_tape::Manifest;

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

/// When the recording was made, and when this run began.
#[derive(Debug)]
pub(super) struct Clocks {
    recording: Window,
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
        let created = manifest.created.as_deref()?;
        let start = created.parse::<Timestamp>().ok()?.as_second();
        let local =
            created.parse::<DateTime>().ok().and_then(|it| Offset::UTC.to_timestamp(it).ok());
        let lasted = manifest
            .seconds
            .map_or(SET_UP, |seconds| i64::try_from(seconds).unwrap_or(0).min(HORIZON) + 1);
        let offset = local.map_or(0, |local| local.as_second() - start);
        Some(Self {
            recording: Window { start, end: start + lasted, offset },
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
        [(self.recording, run), (in_utc(self.recording), in_utc(run))].into_iter().any(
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
