//! Finds the file and the line in which a value of a request is written.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use msgtape_protocol::json::Document;

use super::draft::first_step;
use super::syntax::{Edit, Insert, RequestFile, Verb, with_line_feeds};
use crate::tape::layout::{Listing, Part};
use crate::text::lines;
use crate::{Body, RequestBody, read_text};

/// Follows pointers into the files of tapes. It keeps the request files that it has read.
#[derive(Debug, Default)]
pub struct Locator {
    folders: HashMap<PathBuf, Listing>,
    files: HashMap<PathBuf, Arc<(RequestFile, Bytes)>>,
}

/// Where a value is written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    /// The file, which may be that of an earlier request.
    pub file: Body,
    /// The value's bytes in that file.
    pub span: Range<usize>,
}

/// What one file says of a pointer.
enum Trail {
    Here(Range<usize>),
    Earlier(usize, String),
}

impl Located {
    /// The line on which the value starts, from 1.
    pub fn line(&self) -> usize {
        self.file.lines_before + lines(&self.file.bytes[..self.span.start]) + 1
    }
}

impl Locator {
    /// The place of the value at a JSON pointer, or of the nearest value around it that exists.
    ///
    /// A body without a file of its own, as in a cassette, is its own text.
    pub fn locate(&mut self, body: &RequestBody, pointer: &str) -> Located {
        let on_disk = || self.follow(body.path.clone(), pointer.into());
        body.as_whole().is_none().then(on_disk).flatten().unwrap_or_else(|| {
            let (path, lines_before) = (body.path.clone(), body.lines_before);
            in_json(Body { bytes: body.bytes(), path, lines_before }, pointer)
        })
    }

    fn follow(&mut self, mut path: PathBuf, mut pointer: String) -> Option<Located> {
        loop {
            let (number, part) = Part::of(&path)?;
            if part != Part::RequestText {
                return Some(in_json(Body::of_file(&path, read_text(&path).ok()?), &pointer));
            }
            let (file, bytes) = &*self.file(&path)?;
            match trail(file, pointer)? {
                Trail::Here(span) => {
                    return Some(Located { file: Body::of_file(&path, bytes.clone()), span });
                }
                Trail::Earlier(earlier, there) => {
                    (earlier < number).then_some(())?;
                    (path, pointer) = (self.request_in(path.parent()?, earlier)?, there);
                }
            }
        }
    }

    fn file(&mut self, path: &Path) -> Option<Arc<(RequestFile, Bytes)>> {
        if !self.files.contains_key(path) {
            let text = with_line_feeds(&read_text(path).ok()?).into_owned();
            let file = RequestFile::parse(text.clone()).ok()?;
            self.files.insert(path.into(), Arc::new((file, text.into())));
        }
        self.files.get(path).cloned()
    }

    fn request_in(&mut self, folder: &Path, number: usize) -> Option<PathBuf> {
        if !self.folders.contains_key(folder) {
            self.folders.insert(folder.into(), Listing::of(folder).ok()?);
        }
        Some(self.folders[folder].exchanges.get(&number)?.request.as_ref()?.0.clone())
    }
}

fn in_json(file: Body, pointer: &str) -> Located {
    let span = Document::from_bytes(&file.bytes).map_or(0..0, |it| nearest(&it, pointer).0);
    Located { file, span }
}

/// The span of the deepest value on the way of a pointer, and the rest of the pointer.
fn nearest<'a>(document: &Document<'_>, mut pointer: &'a str) -> (Range<usize>, &'a str) {
    let mut value = document.root();
    while !pointer.is_empty() {
        let (_, below) = first_step(pointer);
        let Some(inner) = value.pointer(&pointer[..pointer.len() - below.len()]) else { break };
        (value, pointer) = (inner, below);
    }
    (value.span(), pointer)
}

/// Goes back through a file's edits, to the last that wrote the value.
fn trail(file: &RequestFile, mut pointer: String) -> Option<Trail> {
    let line_at = |at: usize| at..at + file.text[at..].find('\n').unwrap_or(file.text.len() - at);
    // The request as a whole, and its list of messages, are best shown by its own file.
    if file.base.is_some() && matches!(&*pointer, "" | "/messages") {
        return Some(Trail::Here(line_at(0)));
    }
    for edit in file.edits.iter().rev() {
        let below =
            pointer.strip_prefix(&edit.pointer).filter(|it| it.is_empty() || it.starts_with('/'));
        match (&edit.verb, below) {
            (Verb::Set | Verb::Add, Some(below)) => return in_value(file, edit, below),
            (Verb::Replace | Verb::Append, Some(_)) => {
                return Some(Trail::Here(edit.value.clone()));
            }
            (Verb::Add | Verb::Remove(_), _) => match before(edit, &pointer) {
                Some(moved) => pointer = moved,
                None if below.is_some() => return Some(Trail::Here(line_at(edit.at))),
                None => {}
            },
            _ => {}
        }
    }
    Some(Trail::Earlier(file.base?, pointer))
}

fn in_value(file: &RequestFile, edit: &Edit, pointer: &str) -> Option<Trail> {
    let (span, rest) = nearest(&Document::parse(&file.masked(edit)).ok()?, pointer);
    let span = edit.value.start + span.start..edit.value.start + span.end;
    Some(match edit.inserts.iter().find(|(insert, _)| *insert == span) {
        Some((_, Insert::Reference(number, there))) => {
            Trail::Earlier(*number, format!("{there}{rest}"))
        }
        _ => Trail::Here(span),
    })
}

/// The pointer before an edit moved the items of its list, if it did.
fn before(edit: &Edit, pointer: &str) -> Option<String> {
    let (list, edited) = edit.pointer.rsplit_once('/')?;
    let (index, below) = first_step(pointer.strip_prefix(list).filter(|it| it.starts_with('/'))?);
    let (edited, index) = (edited.parse::<usize>().ok()?, index.parse::<usize>().ok()?);
    let index = match edit.verb {
        Verb::Remove(count) if index >= edited => index.checked_add(count)?,
        Verb::Add if index > edited => index - 1,
        _ => return None,
    };
    Some(format!("{list}/{index}{below}"))
}
