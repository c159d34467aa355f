//! The report as one self-contained web page.

use std::path::Path;

use askama::Template;
use msgtape_conform::{CaseResult, Status};

use super::reports::{SuiteReport, counts, split_id};
use super::timeline::Timeline;
use crate::report::save_page;

#[derive(Template)]
#[template(path = "conform.html")]
struct Page<'a> {
    report: &'a SuiteReport,
    counts: Vec<(Status, usize)>,
    /// What went wrong, once for each cause.
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    result: &'a CaseResult,
    details: Vec<(&'static str, String)>,
    timelines: Vec<Timeline>,
}

pub fn save(report: &SuiteReport, file: &Path) -> anyhow::Result<()> {
    let cards = report.causes().into_iter().map(|result| Card::of(result, report)).collect();
    save_page(file, &Page { report, counts: counts(&report.results), cards }.render()?)
}

impl Page<'_> {
    fn short_name<'a>(&self, result: &'a CaseResult) -> &'a str {
        split_id(result).1
    }

    /// The anchor of the part of the page that explains a result.
    fn anchor(&self, result: &CaseResult) -> String {
        match result.status {
            Status::Inconclusive | Status::Unsupported => result.status.to_string(),
            _ => result.same_cause_as.as_ref().unwrap_or(&result.id).clone(),
        }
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
    fn of(result: &'a CaseResult, report: &SuiteReport) -> Self {
        let timelines = result.evidence.iter().flat_map(|evidence| {
            evidence.tape.exchanges.iter().map(|exchange| Timeline::of(evidence.side, exchange))
        });
        Self { result, details: report.details(result), timelines: timelines.collect() }
    }
}
