//! `msgtape rules`.

use std::io::{self, Write};
use std::process::ExitCode;

use msgtape_rules::{GROUPS, Rule};

use crate::terminal::{self, HEADING};

/// List the rules of `check`, or explain one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape rules
  msgtape rules tool-use-without-result")]
pub struct Args {
    /// The rule to explain
    #[arg(value_name = "ID", value_parser = find)]
    rule: Option<&'static Rule>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = terminal::stdout();
    match args.rule {
        Some(rule) => explain(rule, &mut out)?,
        None => list(&mut out)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The rule with this id, or a message that suggests the one that is most like it.
pub(super) fn find(id: &str) -> Result<&'static Rule, String> {
    Rule::find(id).ok_or_else(|| {
        let shared = |rule: &&Rule| -> usize {
            rule.id.split('-').filter(|word| id.contains(word)).map(str::len).sum()
        };
        let nearest = Rule::all().filter(|rule| shared(rule) > 0).max_by_key(shared);
        let hint = nearest.map(|rule| format!("did you mean `{}`? ", rule.id)).unwrap_or_default();
        format!("no such rule; {hint}`msgtape rules` lists them all")
    })
}

fn list(out: &mut impl Write) -> io::Result<()> {
    let width = Rule::all().map(|rule| rule.id.len()).max().unwrap_or_default();
    for group in GROUPS {
        writeln!(out, "{HEADING}{}{HEADING:#}", group.title)?;
        for Rule { id, severity, summary, .. } in group.rules {
            writeln!(out, "  {id:width$}  {severity:7}  {summary}")?;
        }
    }
    Ok(())
}

fn explain(rule: &Rule, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{HEADING}{}{HEADING:#} ({})\n{}", rule.id, rule.severity, rule.summary)?;
    let mut section = |title: &str, text: &str| {
        writeln!(out, "\n{HEADING}{title}{HEADING:#}\n  {}", text.replace('\n', "\n  "))
    };
    section("Usual cause", rule.cause)?;
    section("Cure", rule.cure)?;
    section("Example (- failing, + passing)", &rule.example.diff())?;
    if let Some((status, text)) = rule.refusal {
        section(&format!("The API answers {status}"), text)?;
    }
    let sources: Vec<_> = rule.evidence.iter().map(ToString::to_string).collect();
    section("Evidence", &sources.join("\n"))
}
