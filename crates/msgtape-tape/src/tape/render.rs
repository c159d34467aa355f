//! Works out the files of a tape, and which of them differ from those on disk.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use bytes::Bytes;

use super::journal::Changes;
use super::layout::{ATTRIBUTES, Files, Listing, MANIFEST, Part};
use super::manifest::{self, FORMAT_VERSION};
use super::meta::{Meta, head};
use super::requests::{Encoded, Encoder, RequestPool};
use super::{Manifest, Tape, read};
use crate::{Endpoint, Error, Exchange, Request};

pub const ATTRIBUTES_TEXT: &str = "\
# Bodies are replayed byte for byte, so Git must not convert their line endings.
*.request.* -text
*.response.* -text
";

/// A file's name and content.
pub type NamedFile = (String, Bytes);

/// Renders the exchanges of one tape, each against those with lower numbers.
#[derive(Debug, Default)]
pub struct Renderer {
    encoder: Encoder,
    heads: HashMap<usize, Request>,
}

impl Renderer {
    /// An exchange's files, and the number of the request that it builds on.
    pub fn exchange(
        &mut self,
        folder: &Path,
        exchange: &Exchange,
    ) -> Result<(Vec<NamedFile>, Option<usize>), Error> {
        let request = self.request(folder, exchange)?;
        let base = request.as_ref().and_then(|request| request.base);
        let mut files = self.all_but_request(exchange, base);
        files.extend(request.map(|it| (it.part.file_name(exchange.number), it.bytes)));
        Ok((files, base))
    }

    pub fn all_but_request(&self, exchange: &Exchange, base: Option<usize>) -> Vec<NamedFile> {
        let meta = Meta::of_response(exchange.response.as_ref());
        let meta = meta.with_request(&exchange.request, self.head(base)).to_json(None);
        let response = exchange
            .response
            .as_ref()
            .map(|response| (Part::of_response(response.is_stream), response.body.bytes.clone()));
        let files = [(Part::Meta, meta.into())].into_iter().chain(response);
        files.map(|(part, bytes)| (part.file_name(exchange.number), bytes)).collect()
    }

    pub fn pool(&mut self) -> &mut RequestPool {
        &mut self.encoder.pool
    }

    fn request(&mut self, folder: &Path, exchange: &Exchange) -> Result<Option<Encoded>, Error> {
        if exchange.request.endpoint() == Endpoint::OAuth {
            return Err(Error::invalid(folder, "an OAuth exchange is never stored"));
        }
        self.heads.insert(exchange.number, head(&exchange.request));
        let body = super::meta::body(&exchange.request);
        Ok(body.map(|body| self.encoder.encode(exchange.number, body)))
    }

    fn head(&self, number: Option<usize>) -> Option<&Request> {
        self.heads.get(&number?)
    }
}

/// Every file of a tape but `.gitattributes`.
pub fn files(folder: &Path, tape: &Tape) -> Result<Vec<NamedFile>, Error> {
    let mut renderer = Renderer::default();
    let mut files = vec![(MANIFEST.into(), manifest_of(tape).to_json(None).into())];
    for exchange in by_number(tape).values() {
        files.extend(renderer.exchange(folder, exchange)?.0);
    }
    Ok(files)
}

/// What makes a folder hold exactly this tape.
pub fn replacement(folder: &Path, listing: &Listing, tape: &Tape) -> Result<Changes, Error> {
    let mut plan = Plan::new(folder);
    files(folder, tape)?.into_iter().for_each(|file| plan.write(file));
    Ok(plan.finish(listing))
}

/// What turns `old`, as read from a folder, into `new`. A file that still says the right thing
/// stays, even if it would be written otherwise today.
pub fn revision(listing: &Listing, old: &Tape, new: &Tape) -> Result<Changes, Error> {
    let (mut plan, mut renderer) = (Plan::new(&old.path), Renderer::default());
    let before = by_number(old);
    for (number, exchange) in by_number(new) {
        match before.get(&number).zip(listing.exchanges.get(&number)) {
            Some((old, files)) => plan.revise(&mut renderer, files, old, exchange)?,
            None => {
                let (files, _) = renderer.exchange(&old.path, exchange)?;
                files.into_iter().for_each(|file| plan.write(file));
            }
        }
    }
    let (manifest, path) = (manifest_of(new), listing.manifest.as_deref());
    let is_current = manifest::version(path) == FORMAT_VERSION;
    if manifest != manifest_of(old) || !(is_current || plan.changes.is_empty()) {
        plan.write((MANIFEST.into(), manifest.to_json(path).into()));
    } else {
        plan.keep(path);
    }
    Ok(plan.finish(listing))
}

struct Plan<'a> {
    folder: &'a Path,
    changes: Changes,
    /// The names that the tape will have.
    names: std::collections::HashSet<String>,
}

impl<'a> Plan<'a> {
    fn new(folder: &'a Path) -> Self {
        Self { folder, changes: Changes::default(), names: Default::default() }
    }

    fn revise(
        &mut self,
        renderer: &mut Renderer,
        files: &Files,
        old: &Exchange,
        new: &Exchange,
    ) -> Result<(), Error> {
        let encoded = renderer.request(self.folder, new)?;
        let content = |it: &Exchange| it.request.body.as_ref().map(|body| body.content.clone());
        let base = match (&files.request, encoded) {
            (Some((path, Part::Request)), _) if content(old) == content(new) => {
                self.keep(Some(path));
                None
            }
            (_, encoded) => encoded.and_then(|Encoded { part, bytes, base }| {
                self.write((part.file_name(new.number), bytes));
                base
            }),
        };
        if old.response != new.response {
            renderer.all_but_request(new, base).into_iter().for_each(|file| self.write(file));
            return Ok(());
        }
        self.keep(files.response.as_ref().map(|(path, _)| &**path));
        let (meta, base) = (read::meta(files.meta.as_deref())?, renderer.head(base));
        if head(&meta.request(base)) == head(&new.request)
            && old.request.body.is_some() == new.request.body.is_some()
        {
            self.keep(files.meta.as_deref());
        } else {
            let meta = meta.with_request(&new.request, base).to_json(files.meta.as_deref());
            self.write((Part::Meta.file_name(new.number), meta.into()));
        }
        Ok(())
    }

    fn keep(&mut self, path: Option<&Path>) {
        self.names.extend(path.and_then(name_of));
    }

    fn write(&mut self, (name, bytes): NamedFile) {
        let path = self.folder.join(&name);
        let is_response = name.contains(".response.");
        let is_same = |saved: Vec<u8>| {
            let converted = || str::from_utf8(&saved).map(|text| text.replace("\r\n", "\n"));
            saved == bytes || (!is_response && converted().is_ok_and(|text| text == bytes))
        };
        if !(path.is_file() && fs::read(&path).is_ok_and(is_same)) {
            self.changes.written.push((name.clone(), bytes));
        }
        self.names.insert(name);
    }

    fn finish(mut self, listing: &Listing) -> Changes {
        let own = listing.own.iter().filter_map(|path| name_of(path));
        self.changes.removed.extend(own.filter(|name| !self.names.contains(name)));
        if !self.changes.is_empty() && self.folder.join(ATTRIBUTES).symlink_metadata().is_err() {
            self.changes.written.push((ATTRIBUTES.into(), ATTRIBUTES_TEXT.into()));
        }
        self.changes
    }
}

fn name_of(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.into())
}

fn by_number(tape: &Tape) -> BTreeMap<usize, &Exchange> {
    tape.exchanges.iter().map(|exchange| (exchange.number, exchange)).collect()
}

/// The tape's manifest, with the ranges of stale exchanges that its requests give.
fn manifest_of(tape: &Tape) -> Manifest {
    let exchanges: Vec<_> = by_number(tape).into_values().collect();
    let runs = exchanges.chunk_by(|one, next| one.request.stale == next.request.stale);
    let stale = runs.filter(|run| run[0].request.stale);
    let stale = stale.map(|run| [run[0].number, run[run.len() - 1].number]).collect();
    Manifest { stale, ..tape.manifest.clone() }
}
