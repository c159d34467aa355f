//! A replay's settings, and whether they and the environment have it replay or record.

use std::path::{Path, PathBuf};

use msgtape_http::replay::{Fault, Match, Options, Pace, Remedy, Run, Upkeep};
use msgtape_import::load;
use msgtape_rules::Rule;
use msgtape_tape::{Tape, Var};

use super::wording::word;
use super::{Replay, Session, Worker, or_fail};

/// The settings of a [`Replay`] that has not started.
#[derive(Debug, Clone)]
#[must_use = "call `start`"]
pub struct ReplayBuilder {
    source: Source,
    pub(super) options: Options,
    pub(super) upkeep: Upkeep,
    #[cfg(feature = "record")]
    pub(super) network: super::network::Settings,
}

#[derive(Debug, Clone)]
pub(super) enum Source {
    Path(PathBuf),
    Memory(Box<Tape>),
}

impl ReplayBuilder {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            options: Options { wording: Some(word), ..Options::default() },
            upkeep: Upkeep::default(),
            #[cfg(feature = "record")]
            network: Default::default(),
        }
    }

    /// Adds a fault, such as `cut@text` or `status:529x2`.
    ///
    /// # Panics
    /// If the text is no fault.
    #[track_caller]
    pub fn fault(mut self, fault: &str) -> Self {
        self.options.faults.push(or_fail(fault.parse::<Fault>()));
        self
    }

    /// Says how close a request must be to a recorded one.
    pub fn matching(mut self, matching: Match) -> Self {
        self.options.matching = matching;
        self
    }

    /// Answers any valid request with the next exchange, as [`Match::Order`] does.
    pub fn in_order(self) -> Self {
        self.matching(Match::Order)
    }

    /// Names a fact of this run, such as an order's number. A tape or a script holds it as
    /// `{{NAME}}`, and replies get this run's value.
    ///
    /// # Panics
    /// If the value is empty, or the name is not letters, digits and underscores.
    #[track_caller]
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.options.facts = or_fail(self.options.facts.set(name, value));
        self
    }

    /// Names the folder that the client works in, for the fact `{{CWD}}`, if it is not the test's.
    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.options.folder = Some(folder.as_ref().into());
        self
    }

    /// Marks text that varies between runs. Responses get this run's value.
    pub fn var(mut self, name: &str, pattern: &str) -> Self {
        self.options.rules.vars.push(Var { name: name.into(), pattern: pattern.into() });
        self
    }

    /// Leaves what is at a JSON pointer, such as `/temperature`, out of matching.
    pub fn ignore(mut self, pointer: &str) -> Self {
        self.options.rules.ignore.push(pointer.into());
        self
    }

    /// Refuses no request for this rule. A refusal names its rule.
    ///
    /// # Panics
    /// If there is no such rule.
    #[track_caller]
    pub fn allow(mut self, rule: &str) -> Self {
        let unknown = || format!("there is no rule {rule:?}");
        self.options.allow.push(or_fail(Rule::find(rule).ok_or_else(unknown)));
        self
    }

    /// Serves an exchange more than once.
    pub fn repeat(mut self) -> Self {
        self.options.repeat = true;
        self
    }

    /// Fails the test if an exchange is left unused, or a recorded beta is not sent.
    pub fn strict(mut self) -> Self {
        self.options.strict = true;
        self
    }

    /// Sends responses in their recorded chunks and time, or faster.
    pub fn pace(mut self, pace: Pace) -> Self {
        self.options.pace = pace;
        self
    }

    /// Starts the server. Unless `CI` is set, `MSGTAPE_RECORD` has it record the tape, and
    /// `MSGTAPE_UPDATE` has it write the requests that changed into the tape.
    ///
    /// # Panics
    /// If the tape cannot be read or recorded, or a setting cannot be used.
    #[track_caller]
    pub fn start(self) -> Replay {
        or_fail(self.try_start())
    }

    fn try_start(mut self) -> Result<Replay, String> {
        self.upkeep = self.upkeep.with_variables()?;
        self.upkeep.bar_in_ci();
        self.open()
    }

    /// Starts a replay that neither records nor updates.
    pub(super) fn start_read_only(self) -> Result<Replay, String> {
        Self { upkeep: Upkeep::default(), ..self }.open()
    }

    fn open(self) -> Result<Replay, String> {
        self.options.rules.check()?;
        let worker = Worker::start().map_err(|error| format!("cannot start a thread: {error}"))?;
        let recording = match &self.source {
            Source::Path(path) if self.upkeep.record.is_any() && !is_file(path) => {
                worker.within(|| self.record(path))?
            }
            _ => None,
        };
        let session = recording.map_or_else(|| self.replay(), Ok)?;
        Replay::serve(worker, session, self)
    }

    fn replay(&self) -> Result<Session, String> {
        let tape = match &self.source {
            Source::Path(path) if !path.exists() && !is_file(path) => {
                let (path, remedy) = (path.display(), word(&Remedy::RecordMissing));
                return Err(format!(
                    "there is no tape at {path}; {remedy} records it, unless CI is set"
                ));
            }
            Source::Path(path) => load::servable(path).map_err(|error| error.to_string())?,
            Source::Memory(tape) => Tape::clone(tape),
        };
        // A tape that the test has made is not on the disk as the test has it.
        let update = self.upkeep.update && matches!(self.source, Source::Path(_));
        let run = Run::new(vec![tape], Options { update, ..self.options.clone() });
        run.map(Session::Replay).map_err(|error| error.to_string())
    }

    #[cfg(not(feature = "record"))]
    fn record(&self, path: &Path) -> Result<Option<Session>, String> {
        let which = &self.upkeep.record;
        match which.stale || !which.matching.is_empty() {
            true => Err(format!("recording {} needs msgtape's feature `record`", path.display())),
            false => Ok(None),
        }
    }
}

/// A script or a response file that is not there is a mistake, and no tape to record.
fn is_file(path: &Path) -> bool {
    let is_named = |extension: &&str| path.extension().is_some_and(|it| it == *extension);
    path.is_file() || (!path.exists() && ["yaml", "yml", "json", "sse"].iter().any(is_named))
}
