//! Holds the requests of one tape so that they share their parts.

use msgtape_protocol::Content;
use msgtape_protocol::json::{Document, compact, quote, splice};
use msgtape_protocol::outline::{IdMap, Messages, Outline, Outliner, Part};

use super::block;
use crate::RequestBody;

/// How much of a tape's requests may stay as they were saved.
const WHOLE_BYTES: usize = 256 << 10;

/// Outlines requests in the spelling in which a tape gives them back: with no whitespace, and with
/// the fewest escapes in long text.
#[derive(Debug, Default)]
pub struct RequestPool {
    outliner: Outliner,
    /// The tidy form of each part and list, by the id of the form that was given.
    parts: IdMap<Part>,
    lists: IdMap<Messages>,
    whole_bytes: usize,
}

impl RequestPool {
    /// The body, outlined once the tape has become large enough for that to matter.
    pub fn hold(&mut self, mut body: RequestBody) -> RequestBody {
        self.whole_bytes += body.as_whole().map_or(0, |bytes| bytes.len());
        if self.whole_bytes > WHOLE_BYTES
            && let Some(outline) = self.outline(&body)
        {
            body.content = Content::Outlined(outline);
        }
        body
    }

    /// The body in parts, unless it is not a JSON object with a list of `messages`.
    pub fn outline(&mut self, body: &RequestBody) -> Option<Outline> {
        let outline = body.outline(&mut self.outliner)?;
        Some(self.tidy(outline))
    }

    pub(super) fn tidy(&mut self, mut outline: Outline) -> Outline {
        for (_, part) in &mut outline.fields {
            *part = self.part(part);
        }
        let (known, new) = outline.messages.split(|list| self.lists.contains_key(&list.id()));
        let mut messages = self.lists.get(&known.id()).cloned().unwrap_or_default();
        for (list, message) in new {
            let message = self.part(message);
            messages = self.outliner.then(&messages, message);
            self.lists.insert(list.id(), messages.clone());
            self.lists.entry(messages.id()).or_insert_with(|| messages.clone());
        }
        Outline { messages, ..outline }
    }

    fn part(&mut self, part: &Part) -> Part {
        let tidy = || match tidied(part) {
            text if text == part.text() => part.clone(),
            text => self.outliner.part(&text),
        };
        self.parts.entry(part.id()).or_insert_with(tidy).clone()
    }
}

fn tidied(part: &Part) -> String {
    let has_needless_escape = |text: &str| text.contains("\\u") || text.contains("\\/");
    let text = compact(part.document().root());
    if !has_needless_escape(&text) {
        return text;
    }
    let document = Document::parse(&text).expect("it was JSON before its whitespace went");
    let strings = document
        .root()
        .walk()
        .filter_map(|value| block::text_of(value).map(|decoded| (value.span(), quote(&decoded))));
    splice(&text, strings.collect())
}
