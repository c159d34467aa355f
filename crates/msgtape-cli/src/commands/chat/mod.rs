//! `msgtape chat`.

mod args;
mod input;
mod recording;
mod saved;
mod screen;

use std::cell::Cell;
use std::process::ExitCode;

use anyhow::Context;
use msgtape_client::{Failure, Notice, Settings, Surface};
use msgtape_driver::scenario::{Abort, Scenario, Turn};
use msgtape_driver::{Key, Live, Progress, Session, TurnError};
use msgtape_http::transport::{Transport, Upstream};
use tokio::sync::Notify;

use super::server::signals::Signals;
pub use args::Args;
use input::Input;
use recording::Recording;
use saved::SettingsFile;
use screen::Screen;

struct Chat {
    session: Session<Live>,
    surface: Surface,
    settings: SettingsFile,
    screen: Screen,
    recording: Option<Recording>,
    all_succeeded: bool,
    /// SIGTERM and SIGHUP end the conversation in good order, so that a recording is not lost.
    termination: Signals,
    is_terminated: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The recorder works on while the main thread waits for a line.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.context("cannot start the runtime")?.block_on(converse(args))
}

async fn converse(args: Args) -> anyhow::Result<ExitCode> {
    let settings = SettingsFile::locate(args.settings.clone())?;
    let scenario = args.scenario(&settings)?;
    let mut screen = Screen::default();
    let session = Session::start(&scenario, (), |report| screen.show(report))?;
    let mut input = Input::open()?;
    let termination = Signals::listen_for_termination().context("cannot listen for signals")?;
    let (live, recording) = connect(&args, scenario)?;
    let session = session.with_upstream(live);
    let surface = args.surface;
    let mut chat = Chat {
        session,
        surface,
        settings,
        screen,
        recording,
        all_succeeded: true,
        termination,
        is_terminated: false,
    };
    let ended = chat.take_lines(&mut input).await;
    let is_recorded = match chat.recording {
        Some(recording) => recording.finish(&chat.screen).await?,
        None => true,
    };
    ended?;
    Ok(super::status(is_recorded && (chat.all_succeeded || input.is_terminal())))
}

fn connect(args: &Args, scenario: Scenario) -> anyhow::Result<(Live, Option<Recording>)> {
    let variable = |name: &str| std::env::var(name).ok();
    let upstream = Upstream::choose(args.upstream.as_deref(), variable)?;
    let key = Key::choose(&upstream, variable)?;
    let transport = Transport::new(upstream)?;
    let Some(tape) = &args.record else { return Ok((Live::new(transport, key), None)) };
    let (recording, live) = Recording::start(tape, args.force, scenario, transport, key)?;
    Ok((live, Some(recording)))
}

impl Chat {
    async fn take_lines(&mut self, input: &mut Input) -> anyhow::Result<()> {
        if input.is_terminal() {
            let Settings { model, advisor, .. } = self.session.conversation.settings();
            let advisor = advisor.as_ref().map(|name| format!(", with the advisor set to {name}"));
            self.screen.say(&format!("Chatting with {model}{}.", advisor.unwrap_or_default()));
            self.screen.say("/help lists the commands. Ctrl-C aborts a reply, and Ctrl-D ends.");
        }
        while !self.is_terminated {
            let line = tokio::select! {
                line = input.next_line() => line?,
                _ = self.termination.next() => None,
            };
            let Some(line) = line else { break };
            if !line.trim().is_empty() {
                self.take(line.as_str().into()).await;
                self.screen.check()?;
            }
        }
        Ok(())
    }

    async fn take(&mut self, mut turn: Turn) {
        let Self { session, screen, recording, termination, is_terminated, .. } = self;
        let (reports, reports_before_abort) = (Cell::new(0), Cell::new(0));
        let (closed_output, mut changed) = (Notify::new(), None);
        let interrupt = async {
            tokio::select! {
                Ok(()) = tokio::signal::ctrl_c() => {}
                _ = termination.next() => *is_terminated = true,
                () = closed_output.notified() => {}
            }
            reports_before_abort.set(reports.get());
        };
        let observe = |report: Progress<'_>| {
            reports.set(reports.get() + 1);
            screen.show(report);
            if screen.is_closed() {
                closed_output.notify_one();
            }
            recording.iter_mut().for_each(|recording| recording.observe(report));
            if let Progress::Notice(notice) = report {
                changed = Some(notice.clone());
            }
        };
        let outcome = session.take(&turn, interrupt, observe).await;
        if outcome == Err(TurnError::Attempt(Failure::Aborted)) {
            turn.abort_after = Some(Abort::Reports(reports_before_abort.get()));
        }
        recording.iter_mut().for_each(|recording| recording.keep(&turn, &outcome));
        self.all_succeeded &= outcome.is_ok();
        if let Err(error) = self.save(changed) {
            self.screen.fail(&format!("the change holds for this conversation only: {error:#}"));
            self.all_succeeded = false;
        }
    }

    fn save(&self, notice: Option<Notice>) -> anyhow::Result<()> {
        match notice {
            Some(Notice::ThinkingSet { setting, .. }) => self.settings.save_thinking(setting),
            Some(Notice::AdvisorSet(advisor)) if self.surface.saves_advisor() => {
                self.settings.save_advisor(advisor)
            }
            _ => Ok(()),
        }
    }
}
