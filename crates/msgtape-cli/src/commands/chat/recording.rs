//! `--record`: the tape, and the scenario that repeats the conversation.

use std::path::Path;

use anyhow::{Context, ensure};
use msgtape_client::Failure;
use msgtape_driver::scenario::{Label, Scenario, Turn};
use msgtape_driver::{Key, Live, Progress, Taping, TurnError, TurnResult};
use msgtape_http::transport::Transport;
use msgtape_tape::{Overwrite, Tape};

use super::screen::Screen;

pub struct Recording {
    taping: Taping,
    scenario: Scenario,
    /// Whether the current turn has had a response from the upstream.
    has_reply: bool,
    /// A tape that is already there gives way only to a conversation with a reply.
    may_replace: bool,
}

impl Recording {
    pub fn start(
        tape: &Path,
        force: bool,
        scenario: Scenario,
        upstream: Transport,
        key: Key,
    ) -> anyhow::Result<(Self, Live)> {
        ensure!(
            force || !tape.join(Scenario::FILE).exists(),
            "{}: a scenario is already there; --force replaces it and its tape",
            tape.display()
        );
        let (taping, live) = Taping::start(tape, Overwrite::forced(force), upstream, key)?;
        Ok((Self { taping, scenario, has_reply: false, may_replace: !Tape::exists(tape) }, live))
    }

    pub fn observe(&mut self, report: Progress<'_>) {
        self.has_reply |= matches!(report, Progress::Reply(_));
        self.may_replace |= self.has_reply;
        self.scenario.expect.extend(Label::of(report).filter(Label::is_landmark));
    }

    /// A turn that never reached the upstream left no trace, on the tape or in the history.
    pub fn keep(&mut self, turn: &Turn, outcome: &TurnResult) {
        let has_reply = std::mem::take(&mut self.has_reply);
        let was_rejected = matches!(outcome, Err(TurnError::Attempt(Failure::Rejected { .. })));
        if has_reply || !was_rejected || self.taping.unreachable().is_none() {
            self.scenario.turns.push(turn.clone());
        } else {
            // That is its `failed`.
            self.scenario.expect.pop();
        }
    }

    /// Gives whether the tape was saved.
    pub async fn finish(self, screen: &Screen) -> anyhow::Result<bool> {
        let scenario = self.taping.redacted(self.scenario);
        let outcome = self.taping.close().await.finish(self.may_replace);
        let folder =
            if outcome.is_saved() { Some(&outcome.tape) } else { outcome.kept_at.as_ref() };
        if let Some(path) = folder.map(|folder| folder.join(Scenario::FILE)) {
            let written = std::fs::write(&path, scenario.to_toml());
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        if outcome.is_saved() {
            screen.warn(&outcome.to_string());
        } else {
            screen.fail(&outcome.to_string());
        }
        Ok(outcome.is_saved())
    }
}
