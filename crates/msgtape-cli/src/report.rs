//! The report formats that `check`, `conform` and `sweep` share.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use atomic_write_file::AtomicWriteFile;
use indicatif::{ProgressBar, ProgressStyle};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

use crate::terminal::inert;

/// The value of `--format`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a reader
    #[default]
    Human,
    /// One JSON object a line
    Json,
    /// JUnit XML, for CI systems
    Junit,
}

/// How one test case of a JUnit report went. Each text is a one-line message.
pub enum Verdict<'a> {
    Passed,
    Failed(&'a str),
    Skipped(&'a str),
}

/// A bar on standard error, if that is a terminal, with room for the name of the current item.
pub fn progress_bar(items: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}");
    ProgressBar::new(items as u64).with_style(style.expect("the template is valid"))
}

/// Writes `value` as one line of JSON that is safe on a terminal.
pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", inert(&serde_json::to_string(value)?))
}

/// A test case. `details` is the failure's body, or else the case's output.
pub fn junit_case(class: &str, name: &str, verdict: Verdict<'_>, details: &str) -> TestCase {
    let (mut status, message) = match verdict {
        Verdict::Passed => (TestCaseStatus::success(), None),
        Verdict::Failed(why) => (TestCaseStatus::non_success(NonSuccessKind::Failure), Some(why)),
        Verdict::Skipped(why) => (TestCaseStatus::skipped(), Some(why)),
    };
    if let Some(message) = message {
        status.set_message(xml_text(message)).set_description(xml_text(details));
    }
    let mut case = TestCase::new(xml_text(name), status);
    case.set_classname(xml_text(class));
    if message.is_none() && !details.is_empty() {
        case.set_system_out(xml_text(details));
    }
    case
}

/// Writes a JUnit report of one suite.
pub fn write_junit(
    out: &mut impl Write,
    name: &str,
    cases: impl IntoIterator<Item = TestCase>,
) -> io::Result<()> {
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(cases);
    let mut report = Report::new(name);
    report.add_test_suite(suite);
    // By way of a string, so that a closed pipe stays a bare `io::Error`.
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

/// Finds out before a run whether its page can be written. A file that is there stays as it is.
pub fn try_page(file: &Path) -> anyhow::Result<()> {
    open_page(file)?.discard().with_context(|| cannot_write(file))
}

/// Writes the file of `--html`, whole or not at all.
pub fn save_page(file: &Path, page: &str) -> anyhow::Result<()> {
    let mut draft = open_page(file)?;
    draft
        .write_all(page.as_bytes())
        .and_then(|()| draft.commit())
        .with_context(|| cannot_write(file))
}

fn open_page(file: &Path) -> anyhow::Result<AtomicWriteFile> {
    ensure!(!file.is_dir(), "{}: it is a folder", cannot_write(file));
    let folder = file.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| AtomicWriteFile::open(file)).with_context(|| cannot_write(file))
}

fn cannot_write(file: &Path) -> String {
    format!("cannot write {}", file.display())
}

/// XML has no way to write control characters, U+FFFE or U+FFFF.
fn xml_text(text: &str) -> String {
    inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
