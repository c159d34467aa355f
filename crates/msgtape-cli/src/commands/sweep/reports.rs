//! The reports for a terminal, a program, a CI system and a browser.

use std::io::{self, Write};
use std::path::Path;

use askama::Template;
use clap::CommandFactory;
use clap::parser::ValueSource;
use msgtape_http::replay::Fault;
use msgtape_http::replay::sweep::{Cause, Entry, Standing, Sweep};
use msgtape_tape::redact::Redactor;
use serde::Serialize;

use super::Args;
use crate::report::{Format, Verdict, json_line, junit_case, save_page, write_junit};
use crate::terminal::{ERROR, HEADING, QUIET, SUCCESS, WARNING, inert, tell};

#[derive(Template)]
#[template(path = "sweep.html")]
pub struct Report<'a> {
    sweep: &'a Sweep,
    tape: String,
    command: String,
    /// The command line that repeats a run, up to its fault.
    replay: String,
}

impl<'a> Report<'a> {
    pub fn new(sweep: &'a Sweep, args: &Args) -> Self {
        let tape = inert(&args.tape.to_string_lossy()).into_owned();
        let command = quoted(args.server.words());
        let reset = args.reset.as_ref().map(|line| quoted(["sh", "-c", line]) + " && ");
        let words =
            ["msgtape", "replay", &tape].map(String::from).into_iter().chain(replay_flags());
        Self { sweep, command, replay: reset.unwrap_or_default() + &quoted(words), tape }
    }

    pub fn write(&self, out: &mut impl Write, format: Format) -> io::Result<()> {
        match format {
            Format::Human => {
                let Self { tape, command, .. } = self;
                let report = self.sweep.report(&|fault| self.repeat(fault), &paint);
                writeln!(out, "{HEADING}Sweep of {tape}, on {command}{HEADING:#}\n\n{report}")
            }
            Format::Json => {
                self.sweep.stale().iter().for_each(|stale| tell(ERROR, "stale", stale));
                self.sweep.entries().try_for_each(|entry| self.write_json(out, entry))
            }
            Format::Junit => {
                let stale =
                    self.sweep.stale().into_iter().map(|stale| {
                        junit_case("known failures", &stale, Verdict::Failed(&stale), "")
                    });
                let cases = self.sweep.entries().map(|entry| self.junit(entry));
                write_junit(out, "msgtape sweep", cases.chain(stale))
            }
        }
    }

    pub fn save_page(&self, file: &Path) -> anyhow::Result<()> {
        save_page(file, &self.render()?)
    }

    fn repeat(&self, fault: &Fault) -> String {
        format!("{} --fault {fault} -- {}", self.replay, self.command)
    }

    fn details(&self, cause: &Cause<'_>) -> Vec<(&'static str, String)> {
        cause.details(&|fault| self.repeat(fault))
    }

    fn write_json(&self, out: &mut impl Write, entry: Entry<'_>) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            entry: Entry<'a>,
            repeat: String,
        }
        json_line(out, &Line { entry, repeat: self.repeat(entry.fault) })
    }

    fn junit(&self, entry: Entry<'_>) -> quick_junit::TestCase {
        let message = format!("{}: {}", entry.name(), entry.trial.outcome.meaning());
        let verdict = match entry.standing {
            Standing::Passed | Standing::Tolerated => Verdict::Passed,
            Standing::Failed => Verdict::Failed(&message),
            Standing::Known => Verdict::Skipped(&message),
        };
        let lines = entry.details(&|fault| self.repeat(fault));
        let lines =
            String::from_iter(lines.iter().map(|(label, text)| format!("\n{label}: {text}")));
        junit_case(&self.tape, &entry.fault.to_string(), verdict, &format!("{message}{lines}"))
    }
}

/// The flags of this command line that mean the same to `replay`.
fn replay_flags() -> Vec<String> {
    let cli = crate::Cli::command();
    let matches = cli.clone().get_matches();
    let (replay, given) = (cli.find_subcommand("replay"), matches.subcommand_matches("sweep"));
    let (replay, given) = replay.zip(given).expect("this is the sweep command");
    let mut words = Vec::new();
    for flag in replay.get_arguments() {
        let (id, Some(name)) = (flag.get_id().as_str(), flag.get_long()) else { continue };
        let Ok(Some(values)) = given.try_get_raw(id) else { continue };
        if id != "strict" && given.value_source(id) == Some(ValueSource::CommandLine) {
            for value in values.map(|value| value.to_string_lossy()) {
                words.push(format!("--{name}"));
                words.extend(flag.get_action().takes_values().then(|| value.into()));
            }
        }
    }
    words
}

/// As a shell reads them, and with no key among them.
fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| {
        let word = inert(&Redactor::hide_real_keys(word)).into_owned();
        shlex::try_quote(&word).expect("it has no control characters").into_owned()
    };
    Vec::from_iter(words.into_iter().map(|word| quote(word.as_ref()))).join(" ")
}

fn paint(standing: Standing, text: &str) -> String {
    let style = match standing {
        Standing::Passed => SUCCESS,
        Standing::Failed => ERROR,
        Standing::Known => WARNING,
        Standing::Tolerated => QUIET,
    };
    format!("{style}{text}{style:#}")
}
