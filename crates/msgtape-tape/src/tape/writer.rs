//! Writes a tape so that a crash at any moment leaves a readable one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use super::journal::Lock;
use super::layout::{AMENDED, ATTRIBUTES, Listing, MANIFEST, PARTIAL, RECORDING};
use super::render::{self, ATTRIBUTES_TEXT, NamedFile, Renderer};
use super::{Manifest, Origin, Overwrite, Tape, place, read, repeat};
use crate::lock;
use msgtape_protocol::outline::Id;

use crate::error::{At, Error};
use crate::{Endpoint, Exchange};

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
    failure: OnceLock<Error>,
    started: Instant,
    /// Held while files are written, so that a request builds only on committed ones.
    written: Mutex<Written>,
}

#[derive(Debug, Default)]
struct Written {
    manifest: Manifest,
    renderer: Renderer,
    /// For each committed exchange, its request's id and the number of that request's base.
    requests: BTreeMap<usize, (Id, Option<usize>)>,
    /// Whether some request was written without all those before it, and so may repeat them.
    is_out_of_order: bool,
}

impl TapeWriter {
    /// Starts a recording. It fails now, not at the end, if `target` may not be taken.
    pub fn create(
        target: impl AsRef<Path>,
        manifest: &Manifest,
        overwrite: Overwrite,
    ) -> Result<Self, Error> {
        let target = place::target(target.as_ref())?;
        place::occupant(&target, overwrite)?;
        let writer = Self {
            folder: place::create_sibling(&target, RECORDING)?,
            target,
            overwrite,
            arrivals: AtomicUsize::new(0),
            committed: AtomicUsize::new(0),
            failure: OnceLock::new(),
            started: Instant::now(),
            written: Mutex::new(Written { manifest: manifest.clone(), ..Written::default() }),
        };
        let files = [
            (MANIFEST.into(), manifest.to_json(None).into()),
            (ATTRIBUTES.into(), ATTRIBUTES_TEXT.into()),
        ];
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
        if exchange.request.endpoint() == Endpoint::OAuth {
            return Err(Error::invalid(&self.folder, "an OAuth exchange is never stored"));
        }
        let written = &mut *self.written();
        let (files, base) = written.renderer.exchange(&self.folder, exchange)?;
        let outcome = self.write_together(&files, PARTIAL);
        self.note_failure(outcome).inspect_err(|_| written.forget_requests())?;
        written.is_out_of_order |= written.requests.range(exchange.number..).next().is_some();
        let id = repeat::request_id(&exchange.request, written.renderer.pool());
        written.requests.insert(exchange.number, (id, base));
        self.committed.fetch_add(1, SeqCst);
        Ok(())
    }

    /// Writes a committed exchange again, as when its connection broke after the last event. It is
    /// on the tape throughout. To change several requests, [`revise`](Self::revise) is quicker.
    pub fn amend(&self, exchange: &Exchange) -> Result<(), Error> {
        let mut written = self.written();
        let id = repeat::request_id(&exchange.request, written.renderer.pool());
        if let Some(&(_, base)) = written.requests.get(&exchange.number).filter(|it| it.0 == id) {
            let files = written.renderer.all_but_request(exchange, base);
            return self.note_failure(self.write_together(&files, AMENDED));
        }
        drop(written);
        self.revise(|tape| {
            tape.exchanges.retain(|other| other.number != exchange.number);
            tape.exchanges.push(exchange.clone());
        })
    }

    /// Changes what has been committed, all or nothing, as [`Tape::rewrite`] does. Text that `edit`
    /// removes from every request is then in no file.
    pub fn revise(&self, edit: impl FnOnce(&mut Tape)) -> Result<(), Error> {
        let mut written = self.written();
        let rewritten = Tape::rewrite(&self.folder, |tape| {
            tape.manifest = written.manifest.clone();
            edit(tape);
            written.manifest = tape.manifest.clone();
        });
        if rewritten != Ok(false) {
            written.forget_requests();
        }
        self.note_failure(rewritten.map(drop))
    }

    /// Replaces the manifest that was given at the start.
    pub fn set_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        let mut written = self.written();
        written.manifest = manifest.clone();
        let file = (MANIFEST.into(), manifest.to_json(None).into());
        self.note_failure(self.write_together(&[file], AMENDED))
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

    /// Puts the recording in the tape's place. On an error, it stays in [`folder`](Self::folder).
    pub fn finish(&self) -> Result<(), Error> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        let manifest = self.written().manifest.clone();
        if manifest.origin == Some(Origin::Recorded) {
            let seconds = manifest.seconds.or(Some(self.started.elapsed().as_secs() + 1));
            self.set_manifest(&Manifest { seconds, ..manifest })?;
        }
        if place::occupant(&self.target, self.overwrite)?.is_some() {
            place::replace(&self.target, Tape::open(&self.folder)?, self.overwrite)?;
            self.discard();
            return Ok(());
        }
        if self.written().is_out_of_order {
            let lock = Lock::to_write(&self.folder)?;
            let listing = Listing::of(&self.folder)?;
            let tape = read::tape(&self.folder, &listing)?;
            render::replacement(&self.folder, &listing, &tape)?.apply(&self.folder, &lock)?;
        }
        fs::rename(&self.folder, &self.target).at(&self.target)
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

    fn written(&self) -> MutexGuard<'_, Written> {
        lock(&self.written)
    }

    fn note_failure(&self, outcome: Result<(), Error>) -> Result<(), Error> {
        outcome.inspect_err(|error| drop(self.failure.set(error.clone())))
    }

    /// No file gets its name until all are written. Readers skip an exchange while any of its files
    /// ends in [`PARTIAL`], so with that suffix the last rename commits them all.
    fn write_together(&self, files: &[NamedFile], suffix: &str) -> Result<(), Error> {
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

impl Written {
    /// For when the files are no longer what the renderer remembers.
    fn forget_requests(&mut self) {
        self.renderer = Renderer::default();
        self.requests.clear();
        self.is_out_of_order = true;
    }
}
