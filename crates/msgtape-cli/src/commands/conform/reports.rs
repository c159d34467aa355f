//! The reports for a terminal, a program and a CI system.

use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::Style;
use msgtape_conform::{Case, Outcome, Status, Suite};
use msgtape_rules::Severity;
use serde::Serialize;

use super::args::RunArgs;
use crate::report::{Format, Verdict, json_line, junit_case, write_junit};
use crate::terminal::{ERROR, HEADING, QUIET, SUCCESS, WARNING, inert};

pub struct Report {
    pub suite: Suite,
    pub subject: String,
    pub outcomes: Vec<Outcome>,
    /// The folder that has the tapes, if they were kept.
    pub tapes: Option<PathBuf>,
}

impl Report {
    pub fn write(&self, out: &mut impl Write, args: &RunArgs) -> io::Result<()> {
        match args.format {
            Format::Human => self.write_human(out, args),
            Format::Json => self.outcomes.iter().try_for_each(|one| self.write_json(out, one)),
            Format::Junit => {
                let name = format!("msgtape conform {}", self.suite.name());
                write_junit(out, &name, self.outcomes.iter().map(junit))
            }
        }
    }

    /// Each section's id and outcomes.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &[Outcome])> {
        let sections = self.outcomes.chunk_by(|a, b| split_id(a).0 == split_id(b).0);
        sections.map(|outcomes| (split_id(&outcomes[0]).0, outcomes))
    }

    fn write_human(&self, out: &mut impl Write, args: &RunArgs) -> io::Result<()> {
        let (suite, subject) = (self.suite.name(), inert(&self.subject));
        writeln!(out, "{HEADING}The {suite} suite, on {subject}{HEADING:#}\n")?;
        for (section, outcomes) in self.sections() {
            writeln!(out, "  {:<22}{}", inert(section), styled_counts(outcomes))?;
        }
        let mut after_details = true;
        for outcome in
            self.outcomes.iter().filter(|one| args.verbose || one.status != Status::Passed)
        {
            let (status, style, details) =
                (outcome.status, style_of(outcome.status), details(outcome));
            let gap = if after_details || !details.is_empty() { "\n" } else { "" };
            let (id, title) = (inert(&outcome.id), inert(&outcome.title));
            writeln!(out, "{gap}{style}{status}{style:#} {HEADING}{id}{HEADING:#}: {title}")?;
            for (label, text) in &details {
                writeln!(out, "  {QUIET}{label:<9}{QUIET:#} {}", inert(text))?;
            }
            if let Some(folder) = self.tapes.as_ref().filter(|_| !outcome.evidence.is_empty()) {
                writeln!(
                    out,
                    "  {QUIET}tapes    {QUIET:#} {}",
                    folder.join(&outcome.id).display()
                )?;
            }
            after_details = !details.is_empty();
        }
        let cases = if self.outcomes.len() == 1 { "case" } else { "cases" };
        writeln!(out, "\n{} {cases}: {}", self.outcomes.len(), styled_counts(&self.outcomes))
    }

    /// What did not pass also has the fields of a finding, as `check` gives them.
    fn write_json(&self, out: &mut impl Write, outcome: &Outcome) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            outcome: &'a Outcome,
            #[serde(flatten)]
            finding: Option<Finding<'a>>,
        }
        #[derive(Serialize)]
        struct Finding<'a> {
            path: &'a str,
            rule: &'a str,
            severity: Severity,
            message: String,
        }
        let severity = match outcome.status {
            Status::Passed => None,
            Status::Failed | Status::Stale => Some(Severity::Error),
            Status::Advisory => Some(Severity::Warning),
            Status::Inconclusive | Status::Unsupported | Status::Known => Some(Severity::Note),
        };
        let (path, rule, message) = (&*self.subject, &*outcome.id, message(outcome));
        let finding = severity.map(|severity| Finding { path, rule, severity, message });
        json_line(out, &Line { outcome, finding })
    }
}

pub fn list(out: &mut impl Write, cases: &[&Case], format: Format) -> io::Result<()> {
    let width = cases.iter().map(|case| case.id.len()).max().unwrap_or_default();
    cases.iter().try_for_each(|case| match format {
        Format::Json => json_line(out, case),
        Format::Human | Format::Junit => {
            let marks = [(case.advisory, " (advisory)"), (case.optional, " (optional)")];
            let mark =
                String::from_iter(marks.into_iter().filter_map(|(is, mark)| is.then_some(mark)));
            writeln!(out, "{:<width$}  {}{mark}", case.id, case.title)
        }
    })
}

/// How many outcomes have each status that occurs.
pub fn counts(outcomes: &[Outcome]) -> Vec<(Status, usize)> {
    let count = |status| (status, outcomes.iter().filter(|one| one.status == status).count());
    Status::ALL.into_iter().map(count).filter(|(_, count)| *count > 0).collect()
}

/// The labelled lines that explain an outcome.
pub fn details(outcome: &Outcome) -> Vec<(&'static str, &str)> {
    let mismatch = outcome.mismatch.as_ref();
    let lines = [
        ("with", outcome.variant.as_ref()),
        ("because", outcome.reason.as_ref()),
        ("at", mismatch.map(|mismatch| &mismatch.at)),
        ("expected", mismatch.map(|mismatch| &mismatch.expected)),
        ("observed", mismatch.map(|mismatch| &mismatch.observed)),
    ];
    lines.into_iter().filter_map(|(label, text)| Some((label, text?.as_str()))).collect()
}

/// The id of the case's section, and its own name.
pub fn split_id(outcome: &Outcome) -> (&str, &str) {
    outcome.id.rsplit_once('/').unwrap_or((&outcome.id, &outcome.id))
}

fn message(outcome: &Outcome) -> String {
    let mismatch = outcome.mismatch.as_ref().map(ToString::to_string);
    mismatch.or_else(|| outcome.reason.clone()).unwrap_or_default()
}

fn junit(outcome: &Outcome) -> quick_junit::TestCase {
    let message = format!("{}: {}", outcome.status, message(outcome));
    let verdict = match outcome.status {
        Status::Passed | Status::Advisory => Verdict::Passed,
        Status::Failed | Status::Stale => Verdict::Failed(&message),
        Status::Inconclusive | Status::Unsupported | Status::Known => Verdict::Skipped(&message),
    };
    let lines = details(outcome).into_iter().map(|(label, text)| format!("\n{label}: {text}"));
    let details = format!("{}: {}{}", outcome.status, outcome.title, lines.collect::<String>());
    junit_case(split_id(outcome).0, &outcome.id, verdict, &details)
}

fn styled_counts(outcomes: &[Outcome]) -> String {
    let styled = |(status, count)| format!("{0}{count} {status}{0:#}", style_of(status));
    counts(outcomes).into_iter().map(styled).collect::<Vec<_>>().join(", ")
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Passed => SUCCESS,
        Status::Failed | Status::Stale => ERROR,
        Status::Advisory | Status::Known => WARNING,
        Status::Inconclusive | Status::Unsupported => QUIET,
    }
}
