//! The results page.

use std::collections::BTreeMap;

use msgtape_protocol::text::clip;

use super::{CaseLine, Surveyed};

const STATUSES: [&str; 5] = ["passed", "failed", "advisory", "inconclusive", "unsupported"];
const CELL_CHARS: usize = 160;

pub fn render(results: &[Surveyed]) -> String {
    let rows: String = results.iter().map(summary_row).collect();
    let details: String =
        results.iter().enumerate().map(|(nth, one)| details(one, &results[..nth])).collect();
    include_str!("page.md").replace("{summary}\n", &rows).replace("{details}\n", &details)
}

fn summary_row(Surveyed { subject, suite, cases }: &Surveyed) -> String {
    let count = |status| cases.iter().filter(|one| one.status == status).count().to_string();
    format!("| {subject} | {suite} | {} |\n", STATUSES.map(count).join(" | "))
}

fn details(surveyed: &Surveyed, above: &[Surveyed]) -> String {
    let Surveyed { subject, suite, cases } = surveyed;
    let (mut rows, mut notes) = (String::new(), String::new());
    for cause in surveyed.causes() {
        let mut same_product = above.iter().filter(|it| it.product() == surveyed.product());
        let earlier = same_product
            .find_map(|it| it.causes().find(|other| other.is_like(cause)).map(|other| (it, other)));
        match earlier {
            Some((Surveyed { suite, .. }, other)) => {
                let (names, name) = (names(cause, cases), other.name());
                notes += &format!(
                    "- {}, as in {name} of its {suite} suite above: {names}.\n",
                    capitalised(&cause.status)
                );
            }
            None => rows += &row(cause, cases),
        }
    }
    for status in ["inconclusive", "unsupported"] {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for case in surveyed.with(status) {
            by_reason.entry(case.short_reason()).or_default().push(case.name());
        }
        for (reason, names) in by_reason {
            notes +=
                &format!("- {}, {}: {}.\n", capitalised(status), cell(reason), names.join(", "));
        }
    }
    let table = match surveyed.causes().next() {
        None => "No failure and no advisory.\n".into(),
        Some(first) => format!(
            "To repeat a case: `{}`\n\n\
             | Cases | Result | At | Expected | Observed |\n|---|---|---|---|---|\n{rows}",
            first.repeat.replace(&first.id, "CASE")
        ),
    };
    let gap = if notes.is_empty() { "" } else { "\n" };
    format!("## {subject}: {suite} suite\n\n{table}\n{notes}{gap}")
}

fn capitalised(status: &str) -> String {
    status[..1].to_uppercase() + &status[1..]
}

fn row(cause: &CaseLine, cases: &[CaseLine]) -> String {
    let cells = [&cause.at, &cause.expected, &cause.observed].map(|text| cell(text)).join(" | ");
    format!("| {} | {} | {cells} |\n", names(cause, cases), cause.status)
}

/// The case, and those that have its cause.
fn names(cause: &CaseLine, cases: &[CaseLine]) -> String {
    let others = cases.iter().filter(|one| one.same_cause_as.as_ref() == Some(&cause.id));
    let others = others.map(|one| match one.status == cause.status {
        true => format!(", {}", one.name()),
        false => format!(", {} ({})", one.name(), one.status),
    });
    format!("{}{}", cause.name(), others.collect::<String>())
}

/// The subject's text goes in a code span, where Markdown and HTML do nothing.
fn cell(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("`{}`", clip(&text, CELL_CHARS).replace('`', "'").replace('|', "\\|"))
}

impl Surveyed {
    fn with(&self, status: &'static str) -> impl Iterator<Item = &CaseLine> {
        self.cases.iter().filter(move |one| one.status == status)
    }

    fn causes(&self) -> impl Iterator<Item = &CaseLine> {
        self.with("failed").chain(self.with("advisory")).filter(|one| one.same_cause_as.is_none())
    }

    /// The subject without its route.
    fn product(&self) -> &str {
        self.subject.split(", ").next().unwrap_or_default()
    }
}

impl CaseLine {
    /// Whether two suites saw one thing go wrong in one way.
    fn is_like(&self, other: &Self) -> bool {
        let words = |text: &str| text.replace(|letter: char| letter.is_ascii_digit(), "");
        self.at == other.at && words(&self.observed) == words(&other.observed)
    }

    /// Without the details in brackets, so that cases can share it.
    fn short_reason(&self) -> &str {
        self.reason.split(" (").next().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.id.split_once('/').map_or(&self.id, |(_, name)| name)
    }
}
