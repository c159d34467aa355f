//! The report as one self-contained web page.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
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
    let mut draft = open(file)?;
    draft.write_all(page.as_bytes()).and_then(|()| draft.commit()).with_context(|| cannot(file))
}

/// Finds out before the run whether the page can be written. A file that is there stays as it is.
pub fn try_path(file: &Path) -> anyhow::Result<()> {
    open(file)?.discard().with_context(|| cannot(file))
}

fn open(file: &Path) -> anyhow::Result<AtomicWriteFile> {
    ensure!(!file.is_dir(), "{}: it is a folder", cannot(file));
    let folder = file.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| AtomicWriteFile::open(file)).with_context(|| cannot(file))
}

fn cannot(file: &Path) -> String {
    format!("cannot write {}", file.display())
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
