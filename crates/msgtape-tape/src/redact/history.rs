//! Tells the user's secrets from text that the model made up, by who said each first.

use std::collections::HashSet;
use std::ops::Range;

use msgtape_protocol::json::Document;
use msgtape_protocol::outline::{Id, IdMap};
use msgtape_protocol::{Endpoint, Exchange};

use super::detect::{self, literals};
use super::gaps::Gaps;
use super::known::Known;
use super::search::{Fields, by_role};
use super::{Secret, keys, placeholders};
use crate::rewrite::{self, Edit, Finder, Rewriter, Role};

/// All the text of one tape so far, each string once.
#[derive(Default)]
pub struct History {
    pub gaps: Gaps,
    /// The placeholders that have been read since this was last emptied.
    pub taken: Vec<String>,
    text: String,
    strings: IdMap<()>,
    /// The stretches of `text` that the model wrote, in order.
    replies: Vec<Range<usize>>,
    made_up: HashSet<String>,
    /// Passes over the parts that earlier requests had.
    requests: Rewriter,
    /// How many of the known values have been looked for in `text`.
    checked: usize,
}

/// A value that looks like a secret.
struct Candidate {
    value: String,
    kind: Secret,
    is_in_reply: bool,
    /// Whether it is a secret whoever said it first.
    is_certain: bool,
}

/// Adds the strings that it is shown to the history.
struct Reader<'a> {
    history: &'a mut History,
    candidates: &'a mut Vec<Candidate>,
    is_in_reply: bool,
    fields: Fields,
}

impl History {
    /// How much text it holds.
    pub fn length(&self) -> usize {
        self.text.len()
    }

    /// Adds an exchange, whose request is outlined on the way, and gives its new secrets.
    pub fn read(&mut self, exchange: &mut Exchange, known: &Known) -> Vec<(String, Secret)> {
        let mut candidates = Vec::new();
        let mut requests = std::mem::take(&mut self.requests);
        requests.request(&mut exchange.request, &mut self.reader(&mut candidates, false));
        self.requests = requests;
        if let Some(response) = &exchange.response {
            let mut reader = self.reader(&mut candidates, false);
            response.headers.kept().iter().for_each(|(_, value)| reader.read(Role::Other, value));
            for output in tool_outputs(response) {
                let document = Document::parse(&output);
                document.ok().and_then(|document| rewrite::json(&document, &mut reader));
            }
            // An error, a file or an account's data is not the model's.
            let has_reply =
                matches!(exchange.request.endpoint(), Endpoint::Messages | Endpoint::Batches);
            let (start, is_reply) = (self.text.len(), has_reply && response.status < 400);
            rewrite::response(response, &mut self.reader(&mut candidates, is_reply));
            self.replies.extend(is_reply.then_some(start..self.text.len()));
        }
        self.judge(candidates, known)
    }

    /// Whether a value that has become known since the last call is in the first `length` bytes.
    pub fn holds_new(&mut self, known: &Known, length: usize) -> bool {
        let new = &known.distinct()[self.checked..];
        self.checked += new.len();
        let starts = new.iter().map(|value| known.telling_start(value));
        !new.is_empty() && length > 0 && literals(starts).is_match(&self.text[..length])
    }

    fn reader<'a>(
        &'a mut self,
        candidates: &'a mut Vec<Candidate>,
        is_in_reply: bool,
    ) -> Reader<'a> {
        Reader { history: self, candidates, is_in_reply, fields: Fields::default() }
    }

    fn judge(&mut self, mut candidates: Vec<Candidate>, known: &Known) -> Vec<(String, Secret)> {
        let mut met = HashSet::new();
        candidates.retain(|Candidate { value, is_certain, .. }| {
            let is_settled = known.has(value) || (self.made_up.contains(value) && !is_certain);
            !is_settled && met.insert((Id::of(value), *is_certain))
        });
        let firsts = self.first_places(&candidates);
        let mut secrets = Vec::new();
        for (Candidate { value, kind, is_in_reply, is_certain }, first) in
            candidates.into_iter().zip(firsts)
        {
            // A common word is in prose by chance, so only its place as a secret says whose it is.
            let first = first.filter(|_| keys::stands_out(&value, kind));
            let is_made_up = first.map_or(is_in_reply, |at| self.is_in_reply(at));
            if is_made_up && !is_certain {
                self.made_up.insert(value);
            } else {
                secrets.push((value, kind));
            }
        }
        secrets
    }

    fn first_places(&self, candidates: &[Candidate]) -> Vec<Option<usize>> {
        let mut places = vec![None; candidates.len()];
        // Until a reply has come, everything is the user's.
        if !candidates.is_empty() && !self.replies.is_empty() {
            for hit in literals(candidates.iter().map(|it| &it.value)).find_iter(&self.text) {
                places[hit.pattern().as_usize()].get_or_insert(hit.start());
            }
        }
        places
    }

    fn is_in_reply(&self, at: usize) -> bool {
        let reply = self.replies.get(self.replies.partition_point(|reply| reply.end <= at));
        reply.is_some_and(|reply| reply.contains(&at))
    }
}

impl Reader<'_> {
    fn read(&mut self, role: Role, text: &str) {
        let history = &mut *self.history;
        let mut found = self.fields.next(role, text);
        // The end user's id is hidden in its field alone: it may be a name that prose has too.
        found.extend(by_role(role, text).into_iter().filter(|(_, kind)| *kind != Secret::UserId));
        if history.strings.insert(Id::of(text), ()).is_none() {
            history.text.extend([text, "\0"]);
            history.taken.extend(placeholders(text).map(|span| text[span].to_owned()));
            found.extend(detect::secrets(text));
            if !self.is_in_reply {
                let mut gaps = history.gaps.find(text);
                gaps.retain(|(gap, _)| found.iter().all(|(span, _)| span != gap));
                found.extend(gaps);
            }
        }
        let values = found.into_iter().map(|(span, kind)| (&text[span], kind));
        for (value, kind) in
            values.filter(|(it, _)| !it.is_empty() && placeholders(it).next().is_none())
        {
            let is_prose = matches!(role, Role::Text | Role::Thinking | Role::ToolInput);
            let is_certain = detect::is_real_key(value, kind)
                || kind == Secret::McpToken
                || (kind == Secret::AccountId && !is_prose && self.is_in_reply);
            let (value, is_in_reply) = (value.into(), self.is_in_reply);
            self.candidates.push(Candidate { value, kind, is_in_reply, is_certain });
        }
    }
}

impl Finder for Reader<'_> {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        self.read(role, text);
        Vec::new()
    }

    fn may_find(&self, role: Role, _: &str) -> bool {
        role != Role::Opaque
    }
}

/// The blocks of a reply that the user's own servers and files wrote, and not the model.
fn tool_outputs(response: &crate::Response) -> Vec<String> {
    const ENDINGS: [&str; 2] = ["mcp_tool_result", "code_execution_tool_result"];
    let has =
        |ending: &&str| memchr::memmem::find(&response.body.bytes, ending.as_bytes()).is_some();
    if !ENDINGS.iter().any(has) {
        return Vec::new();
    }
    let blocks = response.reply().message.content.into_iter().map(|block| block.fields.to_string());
    let is_output = |block: &String| {
        Document::parse(block).is_ok_and(|block| {
            block.root().text("type").is_some_and(|it| ENDINGS.iter().any(|end| it.ends_with(end)))
        })
    };
    blocks.filter(is_output).collect()
}
