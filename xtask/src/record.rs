//! `cargo xtask record`: runs a fixture's scenario against a live upstream, and replaces its tape.

use std::future::pending;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use msgtape::driver::{self, Key, Live, Report, Session, Taping};
use msgtape::scenario::{Expectations, Label, Scenario};
use msgtape_http::record::Recording;
use msgtape_http::transport::{Transport, Upstream};
use msgtape_tape::diff::{self, Subject};
use msgtape_tape::{Origin, Overwrite, Tape};

use crate::workspace;

/// Record a fixture: run its scenario against a live upstream, and replace its tape
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ANTHROPIC_API_KEY=... cargo xtask record advisor/success
  cargo xtask record llama/text --upstream http://127.0.0.1:8080

The old tape stays whole unless the new one shows every event that the scenario expects.")]
pub struct Args {
    /// The fixture's folder below fixtures/, which holds a scenario.toml
    name: String,

    /// The server to record from [default: ANTHROPIC_BASE_URL, else the Anthropic API]
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let name = args.name.trim_start_matches("fixtures/").trim_end_matches('/');
    let folder = workspace::root().join("fixtures").join(name);
    ensure!(
        folder.join(Scenario::FILE).is_file(),
        "there is no fixtures/{name}/{}; docs/fixtures.md shows how to write one",
        Scenario::FILE
    );
    let variable = |name: &str| std::env::var(name).ok();
    let upstream = Upstream::choose(args.upstream.as_deref(), variable)?;
    let key = Key::choose(&upstream, variable)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let recorded = runtime.block_on(record(&folder, Transport::new(upstream)?, key));
    if recorded.with_context(|| format!("fixtures/{name} was not recorded"))? {
        println!("Review its snapshot with `cargo insta test --review -p snapshots`.");
    }
    Ok(())
}

/// Gives whether the tape has changed.
async fn record(folder: &Path, upstream: Transport, key: Key) -> anyhow::Result<bool> {
    let scenario = Scenario::read(folder)?;
    let (taping, live) = Taping::start(folder, Overwrite::Tape, upstream, key)?;
    let conversed = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
        conversed = converse(&scenario, live) => conversed,
    };
    let recording = taping.close().await;
    match conversed.and_then(|()| inspect(&scenario, &recording)) {
        Ok(new) if is_news(folder, &new) => {
            let outcome = recording.finish(true);
            ensure!(outcome.is_saved(), "{outcome}");
            println!("{outcome}");
            Ok(true)
        }
        unchanged => {
            recording.discard();
            unchanged?;
            println!("The new recording equals the tape, so no file has changed.");
            Ok(false)
        }
    }
}

async fn converse(scenario: &Scenario, live: Live) -> anyhow::Result<()> {
    let mut session = Session::start(scenario, live, show_progress)?;
    for turn in &scenario.turns {
        eprintln!("> {}", turn.say);
        match session.take(turn, pending(), show_progress).await {
            Err(error) if Taping::is_unreachable(&error) => bail!(error),
            // A failure may be what the scenario exists to show.
            Ok(_) | Err(_) => {}
        }
    }
    Ok(())
}

fn show_progress(report: Report<'_>) {
    let line = match report {
        Report::Notice(notice) => notice.to_string(),
        Report::Failed(error) => format!("failed: {error}"),
        _ => match Label::of(report).filter(Label::is_landmark) {
            Some(label) => label.to_string(),
            None => return,
        },
    };
    eprintln!("  {}", printable(&line));
}

/// The new tape, if a replay of it shows what the scenario expects.
fn inspect(scenario: &Scenario, recording: &Recording) -> anyhow::Result<Tape> {
    if let Some(shortfall) = recording.shortfall() {
        bail!(shortfall);
    }
    let tape = Tape::open(recording.folder())?;
    let mut expectations = Expectations::new(&scenario.expect);
    let outcomes = driver::play(scenario, &tape, |report| expectations.observe(report))?;
    expectations.verdict().map_err(|missing| anyhow!(missing))?;
    let has_answer = outcomes.iter().any(|outcome| matches!(outcome, Ok(Some(_))));
    ensure!(has_answer || !scenario.expect.is_empty(), "no turn was answered");
    Ok(tape)
}

/// Shows what has changed. Token counts alone are no change; a real tape for a synthetic one is.
fn is_news(folder: &Path, new: &Tape) -> bool {
    let Ok(old) = Tape::open(folder) else { return true };
    let differences = diff::tapes(&old, new);
    let is_news = old.manifest.origin != Some(Origin::Recorded)
        || differences.iter().any(|difference| difference.subject != Subject::Usage);
    for difference in differences.iter().filter(|_| is_news) {
        println!("{}", printable(&difference.to_string()));
    }
    is_news
}

/// The upstream's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}
