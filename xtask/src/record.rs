//! `cargo xtask record`: runs a fixture's scenario against a live upstream, and replaces its tape.

use std::future::pending;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use msgtape_client::Failure;
use msgtape_driver::scenario::{Expectations, Label, Scenario};
use msgtape_driver::{Key, Live, Progress, Session, Taping, TurnError};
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
        say("Review its snapshot with `cargo insta test --review -p snapshots`.");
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
        conversed = converse(&scenario, &taping, live) => conversed,
    };
    let recording = taping.close().await;
    if let Err(cause) = conversed {
        recording.discard();
        return Err(cause);
    }
    match inspect(&scenario, &recording) {
        Ok(new) if is_news(folder, &new) => {
            let outcome = recording.finish(true);
            ensure!(outcome.is_saved(), "{outcome}");
            say(outcome);
            Ok(true)
        }
        Ok(_) => {
            recording.discard();
            say("The new recording equals the tape, so no file has changed.");
            Ok(false)
        }
        // Its responses were paid for, and show what came instead.
        Err(cause) => match recording.finish(false).kept_at {
            Some(kept) => bail!("{cause}. See what came with `msgtape show {}`", kept.display()),
            None => Err(cause),
        },
    }
}

async fn converse(scenario: &Scenario, taping: &Taping, live: Live) -> anyhow::Result<()> {
    let mut session = Session::start(scenario, live, show_progress)?;
    for turn in &scenario.turns {
        say(format!("> {}", turn.say));
        // Any other failure may be what the scenario exists to show.
        let _ = session.take(turn, pending(), show_progress).await;
        if let Some(cause) = taping.unreachable() {
            bail!("{cause}");
        }
    }
    Ok(())
}

fn show_progress(report: Progress<'_>) {
    let line = match report {
        Progress::Notice(notice) => notice.to_string(),
        Progress::Failed(error) => format!("failed: {error}"),
        _ => match Label::of(report).filter(Label::is_landmark) {
            Some(label) => label.to_string(),
            None => return,
        },
    };
    say(format!("  {line}"));
}

/// The new tape, if a replay of it shows what the scenario expects.
fn inspect(scenario: &Scenario, recording: &Recording) -> anyhow::Result<Tape> {
    if let Some(shortfall) = recording.shortfall() {
        bail!(shortfall);
    }
    let tape = Tape::open(recording.folder())?;
    let mut expectations = Expectations::new(&scenario.expect);
    let outcomes = msgtape_driver::play(scenario, &tape, |report| expectations.observe(report))?;
    expectations.verdict().map_err(|missing| anyhow!(missing))?;
    let mut allowed_failures = scenario.expect.iter().filter(|label| label.to_string() == "failed");
    for (number, (turn, outcome)) in (1..).zip(scenario.turns.iter().zip(outcomes)) {
        let is_expected = outcome.is_err() && allowed_failures.next().is_some();
        match (outcome, &turn.abort_after) {
            (Ok(_), Some(_)) => bail!("turn {number} ended before its `abort_after` came"),
            (Err(TurnError::Attempt(Failure::Aborted)), _) | (Ok(_), None) => {}
            (Err(cause), _) => ensure!(
                is_expected,
                "turn {number} failed, and `expect` has no `failed` for it: {cause}"
            ),
        }
    }
    Ok(tape)
}

/// Shows what has changed. Token counts alone are no change; a real tape for a synthetic one is.
fn is_news(folder: &Path, new: &Tape) -> bool {
    let Ok(old) = Tape::open(folder) else { return true };
    let differences = diff::tapes(&old, new);
    let is_news = old.manifest.origin != Some(Origin::Recorded)
        || differences.iter().any(|difference| difference.subject != Subject::Usage);
    for difference in differences.iter().filter(|_| is_news) {
        say(difference);
    }
    is_news
}

/// The upstream's text must not steer the terminal, and a closed pipe must not lose a recording.
fn say(text: impl ToString) {
    // The test harness captures only `println!`, which panics on a closed pipe.
    if !cfg!(test) {
        let _ = writeln!(std::io::stdout(), "{}", msgtape_protocol::text::inert(&text.to_string()));
    }
}

#[cfg(test)]
mod tests {
    use msgtape_http::server::{Body, LOOPBACK, Response, Server};
    use msgtape_protocol::StreamWriter;

    use super::*;

    const SCENARIO: &str = r#"
        model = "local"
        expect = ["thinking_end", "text"]
        turns = [{ say = "When is high tide?" }]
    "#;

    async fn record_from(base_url: &str, folder: &Path) -> anyhow::Result<bool> {
        record(folder, Transport::new(Upstream::parse(base_url)?)?, Key::dummy()).await
    }

    async fn record_answer(writer: StreamWriter, folder: &Path) -> anyhow::Result<bool> {
        let body = writer.finish("end_turn");
        let answer = move |_| std::future::ready(Response::event_stream(Body::whole(body.clone())));
        let server = Server::bind(LOOPBACK, answer)?;
        record_from(&server.base_url(), folder).await
    }

    #[tokio::test]
    async fn only_a_different_recording_with_the_expected_events_replaces_the_tape() {
        let fixtures = tempfile::tempdir().unwrap();
        let folder = fixtures.path().join("tide");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join(Scenario::FILE), SCENARIO).unwrap();
        let thinks = |signature| StreamWriter::new("local").thinking(&["Hmm."], signature);
        assert!(record_answer(thinks("b2xk").text(&["At noon."]), &folder).await.unwrap());
        let old = Tape::open(&folder).unwrap();

        assert!(!record_answer(thinks("bmV3").text(&["At ", "noon."]), &folder).await.unwrap());
        let missing = record_answer(thinks("bmV3"), &folder).await.unwrap_err();
        assert!(missing.to_string().starts_with("`text`, item 2"), "{missing}");
        let deaf = tokio::net::TcpSocket::new_v4().unwrap();
        deaf.bind(LOOPBACK).unwrap();
        let refused = record_from(&format!("http://{}", deaf.local_addr().unwrap()), &folder).await;
        assert!(refused.unwrap_err().to_string().starts_with("cannot reach"));
        assert_eq!(Tape::open(&folder).unwrap(), old);

        assert!(record_answer(thinks("bmV3").text(&["At one."]), &folder).await.unwrap());
        assert_ne!(Tape::open(&folder).unwrap(), old);
        assert_eq!(std::fs::read_to_string(folder.join(Scenario::FILE)).unwrap(), SCENARIO);
        assert!(Tape::exists(fixtures.path().join("tide.recording")));
        assert_eq!(std::fs::read_dir(fixtures.path()).unwrap().count(), 2);
    }

    #[tokio::test]
    async fn a_turn_that_does_not_go_as_written_is_not_recorded() {
        for (turn, cause) in [
            (r#"{ say = "/thnk" }"#, "turn 2 failed"),
            (r#"{ say = "Hi", abort_after = "advisor_start" }"#, "turn 2 ended before"),
        ] {
            let fixtures = tempfile::tempdir().unwrap();
            let folder = fixtures.path().join("tide");
            std::fs::create_dir(&folder).unwrap();
            let scenario = format!("model = 'local'\nturns = [{{ say = 'Hi' }}, {turn}]");
            std::fs::write(folder.join(Scenario::FILE), scenario).unwrap();
            let refused =
                record_answer(StreamWriter::new("local").text(&["Hello."]), &folder).await;
            assert!(refused.unwrap_err().to_string().starts_with(cause));
            assert!(!Tape::exists(&folder));
        }
    }
}
