//! The results page.

use super::{Outcome, Surveyed};

const STATUSES: [&str; 5] = ["passed", "failed", "advisory", "inconclusive", "unsupported"];
const CELL_CHARS: usize = 220;

pub fn render(results: &[Surveyed]) -> String {
    let rows: String = results.iter().map(summary_row).collect();
    let details: String = results.iter().map(details).collect();
    include_str!("page.md").replace("{summary}\n", &rows).replace("{details}\n", &details)
}

fn summary_row(Surveyed { subject, suite, outcomes }: &Surveyed) -> String {
    let count = |status| outcomes.iter().filter(|one| one.status == status).count().to_string();
    format!("| {subject} | {suite} | {} |\n", STATUSES.map(count).join(" | "))
}

fn details(Surveyed { subject, outcomes, .. }: &Surveyed) -> String {
    let with = |status| outcomes.iter().filter(move |one| one.status == status);
    let rows: String = with("failed").chain(with("advisory")).map(row).collect();
    match rows.is_empty() {
        true => format!("## {subject}\n\nNo failure and no advisory.\n\n"),
        false => {
            format!("## {subject}\n\n| Case | Result | What was seen |\n|---|---|---|\n{rows}\n")
        }
    }
}

/// The subject's text goes in a code span, where Markdown and HTML do nothing.
fn row(Outcome { id, status, message }: &Outcome) -> String {
    let mut text = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = text.char_indices().nth(CELL_CHARS) {
        text.replace_range(end.., "…");
    }
    let name = id.split_once('/').map_or(id.as_str(), |(_, name)| name);
    format!("| {name} | {status} | `{}` |\n", text.replace('`', "'").replace('|', "\\|"))
}
