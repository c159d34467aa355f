//! The report as one self-contained web page.

use std::io::Write;
use std::path::Path;

use askama::Template;
use atomic_write_file::AtomicWriteFile;
use msgtape_conform::{Outcome, Status};

use super::reports::{Report, counts, details, split_id};
use super::timeline::Timeline;

#[derive(Template)]
#[template(path = "conform.html")]
struct Page<'a> {
    report: &'a Report,
    counts: Vec<(Status, usize)>,
    /// What did not pass, the gravest first.
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    outcome: &'a Outcome,
    details: Vec<(&'static str, &'a str)>,
    timelines: Vec<Timeline>,
}

pub fn save(report: &Report, file: &Path) -> anyhow::Result<()> {
    let shown = report.outcomes.iter().filter(|outcome| outcome.status != Status::Passed);
    let mut cards: Vec<_> = shown.map(Card::of).collect();
    cards.sort_by_key(|card| (!card.outcome.status.fails(), card.outcome.mismatch.is_none()));
    let page = Page { report, counts: counts(&report.outcomes), cards }.render()?;
    if let Some(folder) = file.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut file = AtomicWriteFile::open(file)?;
    file.write_all(page.as_bytes())?;
    Ok(file.commit()?)
}

impl Page<'_> {
    fn short_name<'a>(&self, outcome: &'a Outcome) -> &'a str {
        split_id(outcome).1
    }

    /// Tells statuses apart without colour.
    fn mark(&self, status: &Status) -> char {
        match status {
            Status::Passed => '✓',
            Status::Failed | Status::Stale => '✗',
            Status::Advisory | Status::Known => '!',
            Status::Inconclusive => '?',
            Status::Unsupported => '–',
        }
    }
}

impl<'a> Card<'a> {
    fn of(outcome: &'a Outcome) -> Self {
        let timelines = outcome.evidence.iter().flat_map(|evidence| {
            evidence.tape.exchanges.iter().map(|exchange| Timeline::of(evidence.side, exchange))
        });
        Self { outcome, details: details(outcome), timelines: timelines.collect() }
    }
}
