//! Reads whatever a user points at, telling what it is by its content.
//!
//! [`one`] reads a single thing. [`scan`] also takes a folder of them, and lists [`Item`]s that
//! can then be loaded one at a time or in parallel. The path `-` is standard input.

mod classify;
mod file;
mod foreign;
mod http_head;
mod script;
mod stream;
mod walk;

use std::path::{Path, PathBuf};

pub use stream::Stream;
pub use walk::scan;

use msgtape_tape::files::{self, Part};
use msgtape_tape::{Error, Exchange, Request, Response, Tape};

/// What a path turned out to hold.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Input {
    /// A saved stream with no recording behind it, not yet read.
    Stream(Stream),
    /// A request alone. Its body is there, but need not be valid JSON.
    Request(Request),
    /// A response alone: a message, an error envelope, or a stream with its recording. A bare
    /// envelope gets the status that its type implies.
    Response(Response),
    /// A tape, or another tool's cassette, which is not redacted.
    Tape(Tape),
}

/// What [`scan`] found.
#[derive(Debug, Default)]
pub struct Scan {
    /// The tapes and files, in order of path.
    pub items: Vec<Item>,
    /// Unfinished recordings that were passed over. Naming one reads it.
    pub left_over: Vec<PathBuf>,
}

/// A tape or a file that has not been read yet.
#[derive(Debug, Clone)]
pub struct Item {
    path: PathBuf,
    kind: ItemKind,
}

#[derive(Debug, Clone)]
enum ItemKind {
    Tape,
    Named,
    Found,
    /// Found, but no file that can be read, such as a socket.
    Special,
    Unreadable(Error),
}

/// Reads one stream, request, response, tape or cassette.
pub fn one(path: &Path) -> Result<Input, Error> {
    match one_or_script(path)? {
        Input::Tape(Tape { script: Some(_), path, .. }) => {
            Err(Error::invalid(&path, "it is a script, which can only be replayed"))
        }
        input => Ok(input),
    }
}

/// Reads what a replay can serve: a tape, a script, a cassette or a response.
pub fn servable(path: &Path) -> Result<Tape, Error> {
    match one_or_script(path)? {
        Input::Request(_) => {
            Err(Error::invalid(path, "it is a request, with no response to serve"))
        }
        input => input.into_tape(),
    }
}

fn one_or_script(path: &Path) -> Result<Input, Error> {
    if path != Path::new("-") && path.is_dir() {
        return Tape::open(path).map(Input::Tape);
    }
    if let Some(input) = within_tape(path)? {
        return Ok(input);
    }
    file::named(path)
}

impl Item {
    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is a tape's folder. Nothing is read to tell.
    pub fn is_tape(&self) -> bool {
        matches!(self.kind, ItemKind::Tape)
    }

    /// Reads it. `None` is a file in a folder that has nothing to do with the Messages API.
    pub fn load(&self) -> Result<Option<Input>, Error> {
        match &self.kind {
            ItemKind::Tape => Tape::open(&self.path).map(Input::Tape).map(Some),
            ItemKind::Named => one(&self.path).map(Some),
            ItemKind::Found => file::found(&self.path),
            ItemKind::Special => Ok(None),
            ItemKind::Unreadable(error) => Err(error.clone()),
        }
    }
}

impl Input {
    /// As a tape in memory. A bare body becomes its one exchange.
    pub fn into_tape(self) -> Result<Tape, Error> {
        let (request, response) = match self {
            Self::Tape(tape) => return Ok(tape),
            Self::Request(request) => (request, None),
            Self::Response(response) => (Request::default(), Some(response)),
            Self::Stream(mut stream) => (Request::default(), Some(stream.response()?)),
        };
        let path = request.body.as_ref().map(|body| &body.path);
        let path = path.or(response.as_ref().map(|it| &it.body.path)).cloned().unwrap_or_default();
        let exchanges = vec![Exchange { number: 1, request, response }];
        Ok(Tape { path, exchanges, ..Tape::default() })
    }
}

/// Reads a file of a tape with what its recording says about it.
fn within_tape(path: &Path) -> Result<Option<Input>, Error> {
    let folder = path.parent().unwrap_or(path);
    if files::is_manifest(path) && path.is_file() {
        return Tape::open(folder).map(Input::Tape).map(Some);
    }
    let Some((number, part)) = Part::of(path).filter(|_| path.is_file()) else { return Ok(None) };
    let has_meta = folder.join(Part::Meta.file_name(number)).is_file();
    if part == Part::Uncommitted || !(has_meta || matches!(part, Part::Meta | Part::RequestText)) {
        return Ok(None);
    }
    let exchange = Tape::open_exchange(folder, number)?;
    Ok(match part {
        Part::Meta => {
            let exchanges = vec![exchange];
            Some(Input::Tape(Tape { path: folder.into(), exchanges, ..Tape::default() }))
        }
        Part::Request | Part::RequestText => Some(Input::Request(exchange.request)),
        _ => exchange.response.map(Input::Response),
    })
}
