//! The tapes that a service was given, and the way from a name to one of them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use msgtape_import::load::{self, Input};
use msgtape_protocol::Script;
use msgtape_replay::Fault;
use msgtape_tape::matching::Rules;
use msgtape_tape::{Error, ErrorKind, Overwrite, Tape, TapeName};

use super::claims::{Claim, Claims};
use super::{Owner, Recording, Refusal, SuiteSettings};

/// How long a test waits for another one to finish recording the tape that they share.
const SHARING_WAIT: Duration = Duration::from_secs(300);

/// The usual name of a folder of tapes, which is taken for one even before it exists.
const USUAL_FOLDER: &str = "tapes";

#[derive(Debug)]
pub(super) struct Library {
    sources: Vec<(PathBuf, Source)>,
    recording: Option<Recording>,
    claims: Arc<Claims>,
}

#[derive(Debug)]
enum Source {
    Tape(Box<Tape>),
    /// A tape that is to be recorded again, and so need not be readable.
    Outdated,
    Folder,
    /// Nothing yet. It becomes a folder of tapes if a run is opened, and otherwise a tape.
    Vacant,
}

/// What a run is to do.
pub(super) enum Task<'a> {
    Replay(Vec<Tape>),
    Record(Claim, Overwrite, &'a Recording),
    /// Another run is recording the tape.
    Busy(PathBuf),
    /// There is no tape at this path.
    Missing(PathBuf),
}

impl Task<'_> {
    /// A replay that has nothing to serve.
    pub fn nothing() -> Self {
        Self::Replay(vec![Tape::default()])
    }
}

impl Library {
    pub fn open(paths: &[PathBuf], rules: &Rules, settings: &SuiteSettings) -> Result<Self, Error> {
        let recording = settings.recording.clone();
        let mut library = Self { sources: Vec::new(), recording, claims: Arc::default() };
        for path in paths {
            let source = match settings.owner {
                Owner::Package if path.is_file() || Tape::exists(path) => {
                    return Err(invalid(
                        path,
                        "it must be a folder of tapes, and not itself a tape",
                    ));
                }
                Owner::Package => Source::Folder,
                Owner::Command | Owner::Person => library.classify(path)?,
            };
            if let Source::Tape(tape) = &source {
                rules.after(&tape.manifest).check().map_err(|cause| invalid(path, cause))?;
                for step in tape.script.iter().flat_map(Script::steps) {
                    step.parse_fault::<Fault>().map_err(|mistake| Error::invalid(path, mistake))?;
                }
            }
            library.sources.push((path.clone(), source));
        }
        Ok(library)
    }

    /// One that is given each tape by its path, and shares its claims with others.
    pub fn alone(recording: Recording, claims: Arc<Claims>) -> Self {
        Self { sources: Vec::new(), recording: Some(recording), claims }
    }

    pub fn may_record(&self) -> bool {
        let is_tape = |(_, source): &(_, Source)| matches!(source, Source::Tape(_));
        self.recording.is_some() && !self.sources.iter().all(is_tape)
    }

    /// Whether it was given a tape, and not only folders that may hold some.
    pub fn names_a_tape(&self) -> bool {
        self.sources.iter().any(|(_, source)| matches!(source, Source::Tape(_) | Source::Outdated))
    }

    /// Whether a request at the root would start a recording in a place that has no tape yet.
    pub fn has_vacancy(&self) -> bool {
        self.sources.iter().any(|(_, source)| matches!(source, Source::Vacant))
    }

    /// The paths that runs take their tapes from by name.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let sources = self.sources.iter();
        let folders =
            sources.filter(|(_, source)| matches!(source, Source::Folder | Source::Vacant));
        folders.map(|(path, _)| path.as_path())
    }

    /// The task of the run at the root: all the tapes, or the one that is to be recorded.
    pub fn root(&self) -> Result<Task<'_>, Refusal> {
        let mut tapes = Vec::new();
        for (path, source) in &self.sources {
            match source {
                Source::Tape(tape) => tapes.push(Tape::clone(tape)),
                Source::Folder => tapes.extend(self.read_folder(path)?),
                _ if self.sources.len() > 1 => return Err(one_at_a_time(path).into()),
                Source::Outdated | Source::Vacant => return self.task(&name_of(path), path),
            }
        }
        Ok(Task::Replay(tapes))
    }

    /// The task of a run of the tape with this name.
    pub fn named(&self, name: &TapeName) -> Result<Task<'_>, Refusal> {
        let mut vacancy = None;
        for (path, source) in &self.sources {
            match source {
                Source::Tape(_) | Source::Outdated if name_of(path) != name.as_str() => {}
                Source::Tape(tape) => return Ok(Task::Replay(vec![Tape::clone(tape)])),
                Source::Outdated => return self.task(name.as_str(), path),
                Source::Folder | Source::Vacant => match name.within(path)? {
                    path if is_present(&path) => return self.task(name.as_str(), &path),
                    path => vacancy = vacancy.or(Some(path)),
                },
            }
        }
        let path =
            vacancy.ok_or_else(|| Refusal::new(404, format!("{name} is not among {self}")))?;
        self.task(name.as_str(), &path)
    }

    /// As [`named`](Self::named), but it blocks while another run records the tape.
    pub fn named_when_free(&self, name: &TapeName) -> Result<Task<'_>, Refusal> {
        when_free(|| self.named(name))
    }

    /// The task of a run of the tape at this path. It blocks while another run records that.
    pub fn at_when_free(&self, path: &Path) -> Result<Task<'_>, Refusal> {
        when_free(|| self.task(&name_of(path), path))
    }

    fn classify(&self, path: &Path) -> Result<Source, Error> {
        let is_replaced = self.replaces(&name_of(path), path);
        let is_vacant =
            || !path.exists() || path.read_dir().is_ok_and(|mut all| all.next().is_none());
        let may_fill =
            is_replaced || self.recording.as_ref().is_some_and(|recording| recording.missing);
        Ok(match path.is_dir() {
            false if may_fill && is_vacant() && path.ends_with(USUAL_FOLDER) => Source::Folder,
            false if may_fill && is_vacant() && path != Path::new("-") => Source::Vacant,
            true if !may_fill && is_vacant() => return Err(invalid(path, "the folder is empty")),
            true if !Tape::exists(path) => Source::Folder,
            true if is_replaced => Source::Outdated,
            _ => Source::Tape(load::servable(path)?.into()),
        })
    }

    fn task(&self, name: &str, path: &Path) -> Result<Task<'_>, Refusal> {
        let is_present = is_present(path);
        let record = |overwrite, recording| match self.claims.claim(path) {
            Some(claim) => Task::Record(claim, overwrite, recording),
            None => Task::Busy(path.into()),
        };
        match &self.recording {
            Some(recording) if !path.is_file() && self.replaces(name, path) => {
                Ok(record(Overwrite::Tape, recording))
            }
            Some(recording) if !is_present && recording.missing => {
                Ok(record(Overwrite::Never, recording))
            }
            _ if is_present => Ok(Task::Replay(vec![load::servable(path)?])),
            _ => Ok(Task::Missing(path.into())),
        }
    }

    fn replaces(&self, name: &str, path: &Path) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.replaces(name, path))
            && !self.claims.is_saved(path)
    }

    /// The tapes and cassettes below a folder. A loose response would answer every miss, so it is
    /// served only when it is named.
    fn read_folder(&self, folder: &Path) -> Result<Vec<Tape>, Error> {
        let mut tapes = Vec::new();
        let items = if folder.exists() { load::scan(folder)?.items } else { Vec::new() };
        for item in items {
            let name = item.path().strip_prefix(folder).unwrap_or(item.path());
            if item.is_tape() && self.replaces(&name.to_string_lossy(), item.path()) {
                return Err(one_at_a_time(item.path()));
            }
            if let Some(Input::Tape(tape)) = item.load()? {
                tapes.push(tape);
            }
        }
        if tapes.is_empty() {
            return Err(invalid(
                folder,
                "there is no tape in it, and a request outside any test's run is not recorded there; \
                 to record one tape, name a new path, and to serve a script or a response file, name the file",
            ));
        }
        Ok(tapes)
    }
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sources[..] {
            [(path, _)] => path.display().fmt(formatter),
            sources => write!(formatter, "the {} paths given", sources.len()),
        }
    }
}

fn when_free<'a>(task: impl Fn() -> Result<Task<'a>, Refusal>) -> Result<Task<'a>, Refusal> {
    let deadline = Instant::now() + SHARING_WAIT;
    loop {
        match task()? {
            Task::Busy(_) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(20));
            }
            task => return Ok(task),
        }
    }
}

fn is_present(path: &Path) -> bool {
    path.is_file() || Tape::exists(path)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn one_at_a_time(path: &Path) -> Error {
    let cause = "it is to be recorded, and a run either records one tape or replays; \
                 name it alone, or open a run of it over the control API";
    invalid(path, cause)
}

fn invalid(path: &Path, cause: impl Into<String>) -> Error {
    Error { path: path.into(), kind: ErrorKind::Invalid, cause: cause.into() }
}
