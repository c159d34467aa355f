//! The results page.

use msgtape_protocol::text::clip;

use super::{CaseLine, Surveyed};

const STATUSES: [&str; 5] = ["passed", "failed", "advisory", "inconclusive", "unsupported"];
const CELL_CHARS: usize = 160;

pub fn render(results: &[Surveyed]) -> String {
    let rows: String = results.iter().map(summary_row).collect();
    let details: String = results.iter().map(details).collect();
    include_str!("page.md").replace("{summary}\n", &rows).replace("{details}\n", &details)
}

fn summary_row(Surveyed { subject, suite, cases }: &Surveyed) -> String {
    let count = |status| cases.iter().filter(|one| one.status == status).count().to_string();
    format!("| {subject} | {suite} | {} |\n", STATUSES.map(count).join(" | "))
}

fn details(Surveyed { subject, suite, cases }: &Surveyed) -> String {
    let with = |status| cases.iter().filter(move |one| one.status == status);
    let causes = with("failed").chain(with("advisory")).filter(|one| one.same_cause_as.is_none());
    let rows: String = causes.map(|cause| row(cause, cases)).collect();
    let table = match rows.is_empty() {
        true => "No failure and no advisory.\n".into(),
        false => {
            format!("| Cases | Result | At | Expected | Observed |\n|---|---|---|---|---|\n{rows}")
        }
    };
    let unsupported = match Vec::from_iter(with("unsupported").map(CaseLine::name)).join(", ") {
        names if names.is_empty() => names,
        names => format!("Unsupported: {names}.\n\n"),
    };
    format!("## {subject}: {suite} suite\n\n{table}\n{unsupported}")
}

fn row(cause: &CaseLine, cases: &[CaseLine]) -> String {
    let others = cases.iter().filter(|one| one.same_cause_as.as_ref() == Some(&cause.id));
    let others = others.map(|one| match one.status == cause.status {
        true => format!(", {}", one.name()),
        false => format!(", {} ({})", one.name(), one.status),
    });
    let cells = [&cause.at, &cause.expected, &cause.observed].map(|text| cell(text)).join(" | ");
    format!("| {}{} | {} | {cells} |\n", cause.name(), others.collect::<String>(), cause.status)
}

/// The subject's text goes in a code span, where Markdown and HTML do nothing.
fn cell(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("`{}`", clip(&text, CELL_CHARS).replace('`', "'").replace('|', "\\|"))
}

impl CaseLine {
    fn name(&self) -> &str {
        self.id.split_once('/').map_or(&self.id, |(_, name)| name)
    }
}
