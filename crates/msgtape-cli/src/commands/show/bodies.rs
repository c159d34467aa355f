//! Prints whole requests, one JSON object a line.

use std::io::Write;

use anyhow::anyhow;
use msgtape_protocol::json::{Document, compact, quote};
use msgtape_protocol::outline::{IdMap, Outliner, Part};
use msgtape_protocol::text::inert;
use msgtape_tape::Request;
use msgtape_tape::redact::Redactor;

/// Prints the requests of one tape.
pub struct BodyPrinter<'a> {
    /// There is none for a tape that was redacted when it was made.
    redactor: Option<&'a Redactor>,
    outliner: Outliner,
    /// Each part as it is printed, since most are printed many times.
    printed: IdMap<String>,
}

impl<'a> BodyPrinter<'a> {
    pub fn new(redactor: Option<&'a Redactor>) -> Self {
        Self { redactor, outliner: Outliner::default(), printed: IdMap::default() }
    }

    /// Says whether the request has a body of JSON. A call without one, or an upload, has no line.
    pub fn print(&mut self, request: &Request, out: &mut impl Write) -> anyhow::Result<bool> {
        let Some(body) = &request.body else { return Ok(false) };
        let Some(outline) = body.outline(&mut self.outliner) else {
            match Document::from_bytes(&body.bytes()) {
                Ok(document) => {
                    writeln!(out, "{}", safe(self.redactor, &compact(document.root())))?
                }
                Err(_) if !request.endpoint().takes_messages() => return Ok(false),
                Err(error) => {
                    let path = body.path.display();
                    return Err(anyhow!("{path}: the request is not valid JSON: {error}"));
                }
            }
            return Ok(true);
        };
        let (before, after) = outline.fields.split_at(outline.messages_at);
        out.write_all(b"{")?;
        for (key, part) in before {
            write!(out, "{},", self.text(Some(key), part))?;
        }
        out.write_all(b"\"messages\":[")?;
        for (at, message) in outline.messages.to_vec().into_iter().enumerate() {
            write!(out, "{}{}", if at > 0 { "," } else { "" }, self.text(None, message))?;
        }
        out.write_all(b"]")?;
        for (key, part) in after {
            write!(out, ",{}", self.text(Some(key), part))?;
        }
        out.write_all(b"}\n")?;
        Ok(true)
    }

    /// A message, or a field with its key, which may be what shows it to be a secret.
    fn text(&mut self, key: Option<&str>, part: &Part) -> &str {
        let id =
            key.map_or(part.id(), |key| msgtape_protocol::outline::Id::of(key).then(part.id()));
        self.printed.entry(id).or_insert_with(|| {
            let json = compact(part.document().root());
            let Some(key) = key else { return safe(self.redactor, &json) };
            let object = safe(self.redactor, &format!("{{{}:{json}}}", quote(key)));
            object[1..object.len() - 1].into()
        })
    }
}

fn safe(redactor: Option<&Redactor>, json: &str) -> String {
    inert(&redactor.map_or(json.into(), |redactor| redactor.hide_json(json))).into()
}
