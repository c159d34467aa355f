//! The tapes that a service was given, and the way from a name to one of them.

use std::fmt;
use std::path::{Path, PathBuf};

use msgtape_import::load::{self, Input};
use msgtape_tape::matching::Rules;
use msgtape_tape::{Error, ErrorKind, Overwrite, Tape, TapeName};

use super::{Recording, Refusal};

#[derive(Debug)]
pub(super) struct Library {
    sources: Vec<(PathBuf, Source)>,
    recording: Option<Recording>,
}

#[derive(Debug)]
enum Source {
    Tape(Box<Tape>),
    /// A tape that is to be recorded again, and so need not be readable.
    Outdated,
    Folder,
    /// Nothing yet. The first request makes it a tape, and the first run a folder of them.
    Vacant,
}

/// What a run is to do.
pub(super) enum Task<'a> {
    Replay(Vec<Tape>),
    Record(PathBuf, Overwrite, &'a Recording),
}

impl Library {
    pub fn open(
        paths: &[PathBuf],
        rules: &Rules,
        recording: Option<Recording>,
    ) -> Result<Self, Error> {
        let mut library = Self { sources: Vec::new(), recording };
        for path in paths {
            let source = library.classify(path)?;
            if let Source::Tape(tape) = &source {
                rules.after(&tape.manifest).check().map_err(|cause| invalid(path, cause))?;
            }
            library.sources.push((path.clone(), source));
        }
        Ok(library)
    }

    pub fn may_record(&self) -> bool {
        let is_tape = |(_, source): &(_, Source)| matches!(source, Source::Tape(_));
        self.recording.is_some() && !self.sources.iter().all(is_tape)
    }

    /// Whether it was given a tape, and not only folders that may hold some.
    pub fn names_a_tape(&self) -> bool {
        self.sources.iter().any(|(_, source)| matches!(source, Source::Tape(_) | Source::Outdated))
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

    fn classify(&self, path: &Path) -> Result<Source, Error> {
        let is_replaced = self.replaces(&name_of(path), path);
        let is_vacant =
            || !path.exists() || path.read_dir().is_ok_and(|mut all| all.next().is_none());
        let may_fill =
            is_replaced || self.recording.as_ref().is_some_and(|recording| recording.missing);
        Ok(match path.is_dir() {
            _ if may_fill && path != Path::new("-") && is_vacant() => Source::Vacant,
            true if is_vacant() => return Err(invalid(path, "the folder is empty")),
            true if !Tape::exists(path) => Source::Folder,
            true if is_replaced => Source::Outdated,
            _ => Source::Tape(read(path)?.into()),
        })
    }

    fn task(&self, name: &str, path: &Path) -> Result<Task<'_>, Refusal> {
        let is_present = is_present(path);
        match &self.recording {
            Some(recording) if !path.is_file() && recording.replaces(name, path) => {
                Ok(Task::Record(path.into(), Overwrite::Tape, recording))
            }
            Some(recording) if !is_present && recording.missing => {
                Ok(Task::Record(path.into(), Overwrite::Never, recording))
            }
            _ if is_present => Ok(Task::Replay(vec![read(path)?])),
            _ => {
                let advice = "--record-missing records it, unless CI is set";
                Err(Refusal::new(404, format!("there is no tape at {}; {advice}", path.display())))
            }
        }
    }

    fn replaces(&self, name: &str, path: &Path) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.replaces(name, path))
    }

    /// The tapes and cassettes below a folder. A loose response would answer every miss, so it is
    /// served only when it is named.
    fn read_folder(&self, folder: &Path) -> Result<Vec<Tape>, Error> {
        let mut tapes = Vec::new();
        for item in load::scan(folder)?.items {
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
                "there is no tape in it; to serve a response file, name it",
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

fn read(path: &Path) -> Result<Tape, Error> {
    match load::one(path)? {
        Input::Request(_) => Err(invalid(path, "it is a request, with no response to serve")),
        input => input.into_tape(),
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
