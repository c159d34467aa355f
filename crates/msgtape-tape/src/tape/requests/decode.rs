//! Reads the requests of a tape, in rising order.

use std::collections::HashMap;
use std::path::Path;

use bytes::Bytes;
use msgtape_protocol::json::{Document, quote_into};
use msgtape_protocol::outline::Outline;
use msgtape_protocol::{Content, limits};

use super::draft::{Draft, first_step};
use super::syntax::{Edit, Flaw, Insert, RequestFile, Verb, with_line_feeds};
use super::{RequestPool, block};
use crate::text::lines;
use crate::{Body, Error, RequestBody};

/// Edits and references may yield this much, and [`GROWTH`] times the size of the files. Without a
/// limit, a few small files that each double a value would take all memory.
const FREE_BYTES: usize = 1 << 30;
const GROWTH: usize = 1000;

#[derive(Debug, Default)]
pub struct Decoder {
    pool: RequestPool,
    earlier: HashMap<usize, RequestBody>,
    read: usize,
    yielded: usize,
}

impl Decoder {
    /// A request that is stored whole.
    pub fn whole(&mut self, number: usize, path: &Path, bytes: Bytes) -> RequestBody {
        self.read += bytes.len();
        let body = self.pool.hold(Body::of_file(path, bytes).into());
        self.earlier.insert(number, body.clone());
        body
    }

    /// The request in a `.request.txt` file, and the number of its base.
    pub fn text(
        &mut self,
        number: usize,
        path: &Path,
        bytes: Bytes,
    ) -> Result<(RequestBody, Option<usize>), Error> {
        let text = match str::from_utf8(&bytes) {
            Ok(text) => with_line_feeds(text),
            Err(error) => {
                let line = lines(&bytes[..error.valid_up_to()]) + 1;
                return Err(Error::invalid(path, format!("line {line} is not UTF-8")));
            }
        };
        let fail = |(at, cause): Flaw| {
            Error::invalid(path, format!("line {}: {cause}", lines(&text.as_bytes()[..at]) + 1))
        };
        self.read += bytes.len();
        let file = RequestFile::parse(text.to_string()).map_err(fail)?;
        let outline = match file.base {
            Some(base) => Some(self.edited(base, &file).map_err(fail)?),
            // It is plain JSON, or meant to be: what is wrong with it is for the rules to say.
            None if file.edits[0].inserts.is_empty() => self.pool.outline(&bytes.clone().into()),
            None => {
                let json = self.value(&file, &file.edits[0]).map_err(fail)?;
                let outline = self.pool.outline(&json.into());
                Some(outline.ok_or_else(|| fail((0, "it has no list of `messages`".into())))?)
            }
        };
        let content = outline.map_or_else(|| Content::Whole(bytes.clone()), Content::Outlined);
        let body = RequestBody { content, path: path.into(), lines_before: 0 };
        self.earlier.insert(number, body.clone());
        Ok((body, file.base))
    }

    fn edited(&mut self, base: usize, file: &RequestFile) -> Result<Outline, Flaw> {
        let mut draft = Draft::new(self.outline(base).map_err(|cause| (0, cause))?);
        for edit in &file.edits {
            let value = match edit.verb {
                Verb::Remove(_) | Verb::Order(_) if edit.value.is_empty() => String::new(),
                Verb::Remove(_) | Verb::Order(_) => Err((edit.at, "it takes no value".into()))?,
                _ => self.value(file, edit)?,
            };
            let applied = draft.apply(&edit.verb, &edit.pointer, value.trim());
            applied
                .and_then(|()| self.spend(std::mem::take(&mut draft.cost)))
                .map_err(|cause| (edit.at, format!("{}: {cause}", edit.pointer)))?;
        }
        Ok(self.pool.tidy(draft.finish().ok_or((0, "it has no list of `messages`".into()))?))
    }

    /// An edit's value, as valid JSON.
    fn value(&mut self, file: &RequestFile, edit: &Edit) -> Result<String, Flaw> {
        let json = file.json(edit, |span, insert, json| {
            match insert {
                Insert::Block(inside) => {
                    let text = block::read(&file.text[inside.clone()]).map_err(|offset| {
                        (inside.start + offset, "after `\\`, expected a JSON string".into())
                    })?;
                    quote_into(&text, json);
                }
                Insert::Reference(number, pointer) => {
                    self.copy(*number, pointer, json).map_err(|cause| (span.start, cause))?;
                }
            }
            Ok(())
        })?;
        let Err(error) = Document::parse(&json) else { return Ok(json) };
        // Only the masked text has the positions of the file.
        let offset = Document::parse(&file.masked(edit)).err().map_or(0, |error| error.offset);
        Err((edit.value.start + offset, format!("invalid JSON: {}", error.cause)))
    }

    fn copy(&mut self, number: usize, pointer: &str, json: &mut String) -> Result<(), String> {
        let (outline, start) = (self.outline(number)?, json.len());
        let (part, below) = match first_step(pointer) {
            ("messages", below) => {
                let (index, below) = first_step(below);
                let back = index
                    .parse::<usize>()
                    .ok()
                    .and_then(|index| outline.messages.len().checked_sub(index)?.checked_sub(1));
                (back.and_then(|back| outline.messages.newest_first().nth(back)), below)
            }
            (key, below) => (outline.field(key), below),
        };
        let document = part.map(|part| part.document());
        let value = document.as_ref().and_then(|document| document.root().pointer(below));
        json.push_str(value.ok_or(format!("request {number:03} has nothing at {pointer}"))?.raw());
        if json.len() > limits::REQUEST_BYTES {
            return Err("it makes the request larger than the API's limit".into());
        }
        self.spend(json.len() - start)
    }

    fn outline(&mut self, number: usize) -> Result<Outline, String> {
        let missing =
            || format!("it builds on request {number:03}, which is missing or comes later");
        let body = self.earlier.get_mut(&number).ok_or_else(missing)?;
        let outline = self.pool.outline(body);
        let outline = outline.ok_or(format!("request {number:03} has no list of `messages`"))?;
        body.content = Content::Outlined(outline.clone());
        Ok(outline)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.yielded += bytes;
        if self.yielded > FREE_BYTES + GROWTH * self.read {
            return Err(format!("the requests expand past 1 GiB plus {GROWTH} times their files"));
        }
        Ok(())
    }
}
