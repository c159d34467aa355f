//! The report, in each format.

use std::fmt;
use std::io::{self, Write};

use annotate_snippets::Renderer;
use msgtape_protocol::text::count;
use msgtape_rules::Severity;
use quick_junit::TestCase;

use super::inspect::Inspected;
use crate::report::{self, Format, Verdict};
use crate::terminal;

/// Excerpts are clipped already, so the renderer should clip no more.
const WIDTH: usize = 240;

#[derive(Default)]
pub struct Summary {
    pub checked: usize,
    pub unrelated: usize,
    pub unreadable: usize,
    exchanges: usize,
    errors: usize,
    warnings: usize,
    notes: usize,
}

/// Writes the findings to standard output. The summary follows them, or where they are for a
/// program, goes to standard error.
pub fn write(
    format: Format,
    results: &[Inspected],
    summary: &Summary,
    failing: Severity,
) -> io::Result<()> {
    let mut out = terminal::report();
    let mut diagnostics = results.iter().flat_map(|result| &result.diagnostics);
    match format {
        Format::Human => {
            let renderer = Renderer::styled().term_width(WIDTH);
            diagnostics.try_for_each(|it| writeln!(out, "{}\n", it.render(&renderer)))?;
            writeln!(out, "{summary}")?;
            return out.flush();
        }
        Format::Json => diagnostics.try_for_each(|it| report::json_line(&mut out, it))?,
        Format::Junit => {
            let cases = results.iter().filter_map(|result| junit_case(result, failing));
            report::write_junit(&mut out, "msgtape check", cases)?;
        }
    }
    out.flush()?;
    let _ = writeln!(anstream::stderr(), "{summary}");
    Ok(())
}

/// One case for each file or tape, so that a clean one counts as passed.
fn junit_case(result: &Inspected, failing: Severity) -> Option<TestCase> {
    let renderer = Renderer::plain().term_width(WIDTH);
    let details: Vec<_> = result.diagnostics.iter().map(|it| it.render(&renderer)).collect();
    let first = result.diagnostics.iter().find(|diagnostic| diagnostic.severity >= failing);
    let first = first.map(|diagnostic| format!("{}: {}", diagnostic.rule.id, diagnostic.message));
    let verdict = match result.unreadable.as_deref().or(first.as_deref()) {
        Some(why) => Verdict::Failed(why),
        None if result.exchanges == 0 => return None,
        None => Verdict::Passed,
    };
    Some(report::junit_case("check", &result.path, verdict, &details.join("\n\n")))
}

impl Summary {
    pub fn of(results: &[Inspected]) -> Self {
        let mut summary = Self::default();
        for result in results {
            summary.exchanges += result.exchanges;
            *match result {
                Inspected { unreadable: Some(_), .. } => &mut summary.unreadable,
                Inspected { exchanges: 0, .. } => &mut summary.unrelated,
                _ => &mut summary.checked,
            } += 1;
            for diagnostic in &result.diagnostics {
                *match diagnostic.severity {
                    Severity::Error => &mut summary.errors,
                    Severity::Warning => &mut summary.warnings,
                    Severity::Note => &mut summary.notes,
                } += 1;
            }
        }
        summary
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (exchanges, inputs) = (count(self.exchanges, "exchange"), count(self.checked, "input"));
        let (errors, warnings) = (count(self.errors, "error"), count(self.warnings, "warning"));
        write!(formatter, "Checked {exchanges} in {inputs}: {errors}, {warnings}")?;
        if self.notes > 0 {
            write!(formatter, ", {}", count(self.notes, "note"))?;
        }
        if self.unrelated > 0 {
            write!(formatter, ". Skipped {}", count(self.unrelated, "unrelated file"))?;
        }
        if self.unreadable > 0 {
            write!(formatter, ". Could not read {}", count(self.unreadable, "input"))?;
        }
        formatter.write_str(".")
    }
}
