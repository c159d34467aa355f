//! The manual's page of rules.

use std::fmt::{self, Write};

use crate::{GROUPS, Rule};

const INTRODUCTION: &str = "\
# Rules

<!-- Written by `cargo xtask codegen` from the rules' source. Do not edit. -->

These are the rules of [`msgtape check`](checking.md). `msgtape rules ID` prints the same entry in a
terminal. A rule is listed at its highest severity. In each example, the lines marked `-` fail and
those marked `+` pass. The examples are synthetic. In the API's texts, `{name}` is a part that varies.
The API's wording is no contract, and where only part of a text is on record, the rest is modelled on
its neighbours.
";

/// Every rule, as Markdown.
pub fn reference_page() -> String {
    let mut page = String::from(INTRODUCTION);
    write_groups(&mut page).expect("a string takes any text");
    page
}

fn write_groups(page: &mut String) -> fmt::Result {
    for group in GROUPS {
        writeln!(page, "\n## {}\n\n| Rule | Severity | Flags |\n|---|---|---|", group.title)?;
        for Rule { id, severity, summary, .. } in group.rules {
            writeln!(page, "| [`{id}`](#{id}) | {severity} | {summary} |")?;
        }
        group.rules.iter().try_for_each(|rule| write_rule(page, rule))?;
    }
    Ok(())
}

fn write_rule(page: &mut String, rule: &Rule) -> fmt::Result {
    writeln!(page, "\n### {}\n\n{} {}\n\n{}\n", rule.id, rule.summary, rule.cause, rule.cure)?;
    writeln!(page, "```diff\n{}\n```\n", rule.example.diff())?;
    if let Some((status, text)) = rule.refusal {
        writeln!(page, "The API answers {status}:\n\n```text\n{text}\n```\n")?;
    }
    let sources: Vec<_> = rule.evidence.iter().map(ToString::to_string).collect();
    writeln!(page, "Evidence: {}", sources.join(" and "))
}
