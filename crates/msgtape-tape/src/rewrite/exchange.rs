//! Rewrites the exchanges of a conversation, and each part that their requests share only once.

use msgtape_protocol::outline::{Id, IdMap, Messages, Outline, Outliner, Part};
use msgtape_protocol::{Content, Exchange, Headers, Request};

use super::{Finder, Role, apply_to_text, ask, values};

/// Remembers what its finder made of each part, so always give it a finder that does the same.
#[derive(Debug, Default)]
pub struct Rewriter {
    outliner: Outliner,
    /// By the key and the part.
    parts: IdMap<Part>,
    lists: IdMap<Messages>,
}

impl Rewriter {
    /// Rewrites the request, and the response's headers and body.
    pub fn exchange(&mut self, exchange: &mut Exchange, finder: &mut impl Finder) {
        self.request(&mut exchange.request, finder);
        if let Some(response) = &mut exchange.response {
            rewrite_headers(&mut response.headers, finder);
            if let Some(rewritten) = super::response(response, finder) {
                *response = rewritten;
            }
        }
    }

    /// Rewrites the path, the headers that a tape keeps and the body, which is left outlined.
    pub fn request(&mut self, request: &mut Request, finder: &mut impl Finder) {
        if let Some(path) = apply_to_text(&request.path, &ask(finder, Role::Target, &request.path))
        {
            request.path = path;
        }
        request.headers.iter_mut().for_each(|headers| rewrite_headers(headers, finder));
        let Some(body) = &mut request.body else { return };
        if let Some(outline) = body.outline(&mut self.outliner) {
            body.content = Content::Outlined(self.outline(outline, finder));
        } else if let Some(bytes) = super::body(&body.bytes(), finder) {
            body.content = Content::Whole(bytes.into());
        }
    }

    /// Forgets the results so far, for a finder that now finds more.
    pub fn forget(&mut self) {
        self.parts.clear();
        self.lists.clear();
    }

    /// In the order of the text, which is the order in which placeholders are numbered.
    fn outline(&mut self, mut outline: Outline, finder: &mut impl Finder) -> Outline {
        let at = outline.messages_at.min(outline.fields.len());
        let (before, after) = outline.fields.split_at_mut(at);
        before.iter_mut().for_each(|field| self.field(field, finder));
        outline.messages = self.messages(&outline.messages, finder);
        after.iter_mut().for_each(|field| self.field(field, finder));
        outline
    }

    fn field(&mut self, (key, part): &mut (String, Part), finder: &mut impl Finder) {
        *part = self.part(key, part, finder);
        if !values::is_protocol_word(key)
            && let Some(rewritten) = super::text(key, finder)
        {
            *key = rewritten;
        }
    }

    fn messages(&mut self, messages: &Messages, finder: &mut impl Finder) -> Messages {
        let (known, new) = messages.split(|list| self.lists.contains_key(&list.id()));
        let mut rewritten = self.lists.get(&known.id()).cloned().unwrap_or_default();
        for (list, message) in new {
            let next = rewritten.then(self.part("messages", message, finder));
            rewritten = if next == *list { list.clone() } else { next };
            self.lists.insert(list.id(), rewritten.clone());
        }
        rewritten
    }

    fn part(&mut self, key: &str, part: &Part, finder: &mut impl Finder) -> Part {
        let rewrite = || {
            let edits = values::edits_under(key, part.document().root(), finder);
            apply_to_text(part.text(), &edits).map_or_else(|| part.clone(), |text| Part::new(&text))
        };
        self.parts.entry(Id::of(key).then(part.id())).or_insert_with(rewrite).clone()
    }
}

fn rewrite_headers(headers: &mut Headers, finder: &mut impl Finder) {
    let kept = headers.kept();
    let rewritten = headers.iter().map(|(name, value)| {
        let role = if name == "location" { Role::Other } else { Role::Header };
        let new = kept.get(name).and_then(|value| apply_to_text(value, &ask(finder, role, value)));
        (name, new.unwrap_or_else(|| value.into()))
    });
    *headers = rewritten.collect();
}
