//! The reports for a terminal, a program and a CI system.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::Style;
use msgtape_conform::{Case, CaseResult, Status, Suite};
use msgtape_protocol::text::{count, inert};
use msgtape_rules::Severity;
use serde::Serialize;

use super::args::RunArgs;
use crate::report::{Format, Verdict, json_line, junit_case, write_junit};
use crate::terminal::{ERROR, HEADING, QUIET, SUCCESS, WARNING};

pub struct SuiteReport {
    pub suite: Suite,
    pub subject: String,
    /// Of the subject, as far as they are known, and of msgtape.
    pub versions: String,
    /// The command that repeats each case that went wrong, by its id.
    pub repeats: BTreeMap<String, String>,
    pub results: Vec<CaseResult>,
    /// The folder that has the tapes, if they were kept.
    pub tapes: Option<PathBuf>,
}

impl SuiteReport {
    pub fn write(&self, out: &mut impl Write, args: &RunArgs) -> io::Result<()> {
        match args.format {
            Format::Human => self.write_human(out, args),
            Format::Json => self.results.iter().try_for_each(|one| self.write_json(out, one)),
            Format::Junit => {
                let name = format!("msgtape conform {}", self.suite.name());
                write_junit(out, &name, self.results.iter().map(|result| self.junit(result)))
            }
        }
    }

    /// Each section's id and results.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &[CaseResult])> {
        let sections = self.results.chunk_by(|a, b| split_id(a).0 == split_id(b).0);
        sections.map(|results| (split_id(&results[0]).0, results))
    }

    /// One result for each cause of something wrong, the failures first.
    pub fn causes(&self) -> Vec<&CaseResult> {
        let is_wrong = |result: &&CaseResult| result.mismatch.is_some() || result.status.fails();
        let mut causes: Vec<_> = self.results.iter().filter(is_wrong).collect();
        causes.retain(|result| result.same_cause_as.is_none());
        causes.sort_by_key(|result| (!result.status.fails(), result.status == Status::Known));
        causes
    }

    /// The ids of the results that have this status, by the reason that they share.
    pub fn reasons(&self, status: Status) -> Vec<(&str, Vec<&str>)> {
        let mut reasons = BTreeMap::<_, Vec<_>>::new();
        for result in self.results.iter().filter(|result| result.status == status) {
            reasons
                .entry(result.reason.as_deref().unwrap_or_default())
                .or_default()
                .push(&*result.id);
        }
        reasons.into_iter().collect()
    }

    /// The labelled lines that explain a result. For one that went wrong, they are a bug report.
    pub fn details(&self, result: &CaseResult) -> Vec<(&'static str, String)> {
        let mut lines = Vec::from_iter(result.variant.clone().map(|words| ("with", words)));
        lines.extend(result.reason.clone().map(|reason| ("because", reason)));
        let Some(mismatch) = &result.mismatch else { return lines };
        let explanation = [
            ("at", Some(&mismatch.at)),
            ("expected", Some(&mismatch.expected)),
            ("observed", Some(&mismatch.observed)),
            (
                "answered",
                result.answered.as_ref().filter(|answered| **answered != mismatch.observed),
            ),
            ("why", Some(&result.why)),
            ("source", Some(&result.source)),
            ("versions", Some(&self.versions)),
            ("repeat", self.repeats.get(&result.id)),
        ];
        lines.extend(
            explanation.into_iter().filter_map(|(label, text)| Some((label, text?.clone()))),
        );
        lines.extend(
            self.tapes
                .iter()
                .map(|folder| ("tapes", folder.join(&result.id).display().to_string())),
        );
        let others =
            self.results.iter().filter(|other| other.same_cause_as.as_ref() == Some(&result.id));
        lines.extend(
            others.map(|other| ("also", format!("{} {}: {}", other.status, other.id, other.title))),
        );
        lines
    }

    fn write_human(&self, out: &mut impl Write, args: &RunArgs) -> io::Result<()> {
        let (suite, subject) = (self.suite.name(), inert(&self.subject));
        writeln!(out, "{HEADING}The {suite} suite, on {subject}{HEADING:#}\n")?;
        let width = self.sections().map(|(section, _)| section.len() + 2).fold(22, usize::max);
        for (section, results) in self.sections() {
            writeln!(out, "  {:<width$}{}", inert(section), styled_counts(results))?;
        }
        let passed = self.results.iter().filter(|one| args.verbose && one.status == Status::Passed);
        for (nth, result) in passed.chain(self.causes()).enumerate() {
            let (status, style) = (result.status, style_of(result.status));
            let gap = if nth == 0 || status != Status::Passed { "\n" } else { "" };
            let (id, title) = (inert(&result.id), inert(&result.title));
            writeln!(out, "{gap}{style}{status}{style:#} {HEADING}{id}{HEADING:#}: {title}")?;
            for (label, text) in self.details(result) {
                writeln!(out, "  {QUIET}{label:<9}{QUIET:#} {}", inert(&text))?;
            }
        }
        for status in [Status::Inconclusive, Status::Unsupported] {
            for (nth, (reason, ids)) in self.reasons(status).into_iter().enumerate() {
                let gap = if nth == 0 { "\n" } else { "" };
                writeln!(
                    out,
                    "{gap}{QUIET}{status}{QUIET:#} {}\n  {}",
                    ids.join(", "),
                    inert(reason)
                )?;
            }
        }
        writeln!(out, "\n{}: {}", count(self.results.len(), "case"), styled_counts(&self.results))
    }

    fn junit(&self, result: &CaseResult) -> quick_junit::TestCase {
        let message = format!("{}: {}", result.status, message(result));
        let verdict = match result.status {
            Status::Passed | Status::Advisory => Verdict::Passed,
            Status::Failed | Status::Stale => Verdict::Failed(&message),
            Status::Inconclusive | Status::Unsupported | Status::Known => {
                Verdict::Skipped(&message)
            }
        };
        let lines =
            self.details(result).into_iter().map(|(label, text)| format!("\n{label}: {text}"));
        let details = format!("{}: {}{}", result.status, result.title, lines.collect::<String>());
        junit_case(split_id(result).0, &result.id, verdict, &details)
    }

    /// What did not pass also has the fields of a finding, as `check` gives them.
    fn write_json(&self, out: &mut impl Write, result: &CaseResult) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            result: &'a CaseResult,
            #[serde(flatten)]
            finding: Option<Finding<'a>>,
            versions: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            repeat: Option<&'a String>,
        }
        #[derive(Serialize)]
        struct Finding<'a> {
            path: &'a str,
            rule: &'a str,
            severity: Severity,
            message: String,
        }
        let severity = match result.status {
            Status::Passed => None,
            Status::Failed | Status::Stale => Some(Severity::Error),
            Status::Advisory => Some(Severity::Warning),
            Status::Inconclusive | Status::Unsupported | Status::Known => Some(Severity::Note),
        };
        let (path, rule, message) = (&*self.subject, &*result.id, message(result));
        let finding = severity.map(|severity| Finding { path, rule, severity, message });
        json_line(
            out,
            &Line {
                result,
                finding,
                versions: &self.versions,
                repeat: self.repeats.get(&result.id),
            },
        )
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

/// How many results have each status that occurs.
pub fn counts(results: &[CaseResult]) -> Vec<(Status, usize)> {
    let count = |status| (status, results.iter().filter(|one| one.status == status).count());
    Status::ALL.into_iter().map(count).filter(|(_, count)| *count > 0).collect()
}

/// The id of the case's section, and its own name.
pub fn split_id(result: &CaseResult) -> (&str, &str) {
    result.id.rsplit_once('/').unwrap_or((&result.id, &result.id))
}

fn message(result: &CaseResult) -> String {
    let mismatch = result.mismatch.as_ref().map(ToString::to_string);
    mismatch.or_else(|| result.reason.clone()).unwrap_or_default()
}

fn styled_counts(results: &[CaseResult]) -> String {
    let styled = |(status, count)| format!("{0}{count} {status}{0:#}", style_of(status));
    counts(results).into_iter().map(styled).collect::<Vec<_>>().join(", ")
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Passed => SUCCESS,
        Status::Failed | Status::Stale => ERROR,
        Status::Advisory | Status::Known => WARNING,
        Status::Inconclusive | Status::Unsupported => QUIET,
    }
}
