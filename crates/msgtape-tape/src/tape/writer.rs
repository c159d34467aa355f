//! Writes a tape so that a crash at any moment leaves a readable one.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use msgtape_protocol::json::{self, Document};

use super::layout::{AMENDED, ATTRIBUTES, MANIFEST, PARTIAL, Part, RECORDING};
use super::manifest::to_file;
use super::meta::Meta;
use super::{Manifest, Overwrite, place};
use crate::error::{At, Error};
use crate::{Endpoint, Exchange, redact};

const ATTRIBUTES_TEXT: &str = "\
# Bodies are replayed byte for byte, so Git must not convert their line endings.
*.request.* -text
*.response.* -text
";

/// Records into a folder beside the tape. Share it between threads.
///
/// Take a [`next_number`](Self::next_number) as each request arrives, and
/// [`commit`](Self::commit) each exchange as it ends. Then, with no commit under way, call one of
/// [`finish`](Self::finish), [`keep`](Self::keep) and [`discard`](Self::discard).
#[derive(Debug)]
pub struct TapeWriter {
    target: PathBuf,
    folder: PathBuf,
    overwrite: Overwrite,
    arrivals: AtomicUsize,
    committed: AtomicUsize,
    answered: AtomicBool,
    failure: OnceLock<Error>,
}

impl TapeWriter {
    /// Starts a recording. It fails now, not at the end, if `target` may not be taken.
    pub fn create(
        target: impl AsRef<Path>,
        manifest: &Manifest,
        overwrite: Overwrite,
    ) -> Result<Self, Error> {
        let given = target.as_ref();
        // Without a final slash, which would make the checks look through a link.
        let target = given.file_name().map(|name| given.with_file_name(name));
        let target = target
            .ok_or_else(|| Error::invalid(given, "a tape needs a folder with a name of its own"))?;
        place::occupant(&target, overwrite)?;
        let writer = Self {
            folder: place::create_sibling(&target, RECORDING)?,
            target,
            overwrite,
            arrivals: AtomicUsize::new(0),
            committed: AtomicUsize::new(0),
            answered: AtomicBool::new(false),
            failure: OnceLock::new(),
        };
        let manifest =
            Manifest { redact: redact::storable(&manifest.redact), ..manifest.clone() }.to_json();
        let files = [(MANIFEST, &*manifest), (ATTRIBUTES, ATTRIBUTES_TEXT)];
        let files = files.map(|(name, text)| (name.to_owned(), text.as_bytes().into()));
        writer.write_together(&files, PARTIAL).inspect_err(|_| writer.discard())?;
        Ok(writer)
    }

    /// The number for a request that has just arrived.
    pub fn next_number(&self) -> usize {
        self.arrivals.fetch_add(1, SeqCst) + 1
    }

    /// Writes an exchange, all or nothing, with only the headers on the allow-list. Redact it first.
    ///
    /// It blocks on the disk. After a failure, the recording cannot be finished.
    pub fn commit(&self, exchange: &Exchange) -> Result<(), Error> {
        self.write_exchange(exchange, PARTIAL)?;
        self.committed.fetch_add(1, SeqCst);
        let is_answer = exchange.response.as_ref().is_some_and(|response| response.status != 401);
        self.answered.fetch_or(is_answer, SeqCst);
        Ok(())
    }

    /// Writes a committed exchange again, as when its connection broke after the last event. Each
    /// file is replaced whole, and the exchange is on the tape throughout.
    pub fn amend(&self, exchange: &Exchange) -> Result<(), Error> {
        self.write_exchange(exchange, AMENDED)
    }

    /// The tape's own folder.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// The folder that is recorded into. It can be opened as a tape.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How many exchanges have been committed.
    pub fn committed(&self) -> usize {
        self.committed.load(SeqCst)
    }

    /// Whether some response is no authentication failure. A recording without one should be kept
    /// aside, not finished.
    pub fn has_answer(&self) -> bool {
        self.answered.load(SeqCst)
    }

    /// Puts the recording in the tape's place. On an error, it stays in [`folder`](Self::folder).
    pub fn finish(&self) -> Result<(), Error> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => place::take(&self.folder, &self.target, self.overwrite),
        }
    }

    /// Leaves the tape as it was, and says where the recording stays. An empty one is removed.
    pub fn keep(&self) -> Option<&Path> {
        if self.committed() == 0 {
            self.discard();
        }
        (self.committed() > 0).then_some(&self.folder)
    }

    /// Leaves the tape as it was, and removes the recording.
    pub fn discard(&self) {
        // A folder that cannot be removed does no harm: walks know it by its name.
        let _ = fs::remove_dir_all(&self.folder);
    }

    fn write_exchange(&self, exchange: &Exchange, suffix: &str) -> Result<(), Error> {
        let Exchange { number, request, response } = exchange;
        if request.endpoint() == Endpoint::OAuth {
            return Err(Error::invalid(&self.folder, "an OAuth exchange is never stored"));
        }
        let meta = to_file(&Meta::from(exchange));
        let mut files = vec![(Part::Meta.file_name(*number), meta.as_bytes().into())];
        if let Some(response) = response {
            let name = Part::of_response(response.is_stream).file_name(*number);
            files.push((name, response.body.bytes[..].into()));
        }
        let body = request.body.as_ref().map(|body| body.bytes());
        if let Some(body) = body.as_ref().filter(|body| !body.is_empty()) {
            files.push((Part::Request.file_name(*number), indented(body)));
        }
        self.write_together(&files, suffix).inspect_err(|error| {
            self.failure.get_or_init(|| error.clone());
        })
    }

    /// No file gets its name until all are written. Readers skip an exchange while any of its files
    /// ends in [`PARTIAL`], so with that suffix the last rename commits them all.
    fn write_together(&self, files: &[(String, Cow<'_, [u8]>)], suffix: &str) -> Result<(), Error> {
        let temporary = |name: &str| self.folder.join(format!("{name}{suffix}"));
        for (name, content) in files {
            fs::write(temporary(name), content).at(&self.folder.join(name))?;
        }
        files.iter().try_for_each(|(name, _)| {
            let path = self.folder.join(name);
            fs::rename(temporary(name), &path).at(&path)
        })
    }
}

fn indented(body: &[u8]) -> Cow<'_, [u8]> {
    match Document::from_bytes(body) {
        Ok(document) => (json::pretty(document.root()) + "\n").into_bytes().into(),
        Err(_) => body.into(),
    }
}
