//! Rules over a request and the responses before it.

mod confirmed;
mod digest;
mod origins;
pub(crate) mod prefix;
mod repeats;
pub(crate) mod returned;
pub(crate) mod sealed;
mod served;
pub(crate) mod threads;
mod window;

use std::collections::BTreeMap;

use msgtape_protocol::json::Document;
use msgtape_protocol::outline::{Outline, Outliner};
use msgtape_protocol::{
    Catalog, Content, Endpoint, Exchange, Request, RequestBody, Response, limits,
};

use crate::request::client_calls::DUPLICATE_CALL_ID;
use crate::request::{self, View};
use crate::{Finding, Permitted, RequestContext, Rule, response};
use origins::Origins;
use prefix::History;
use repeats::{Lasting, Warned};
use served::{Occasion, Reader};
use window::Memory;

/// A smaller body is read whole sooner than it is cut into parts.
const WORTH_OUTLINING: usize = 32 * 1024;

/// What was asked and served so far, in any number of unrelated conversations.
///
/// A block in a request is judged only if something ties it to one response: a signature, a call
/// id, or its text and history. Whatever came from elsewhere is left alone.
///
/// A request costs time only for what is new in it, unless it has something to report. An error is
/// reported in every request that has it, but on a tape its rule is dropped once 20 requests have
/// had it at the same place. A warning about a request is reported once for each place, and at most
/// 20 times for each rule.
#[derive(Debug)]
pub struct Conversation<'a> {
    catalog: &'a Catalog,
    allowed: Vec<&'static Rule>,
    origins: Origins,
    /// Served, and not yet in `origins`, by number. Each has its place in the order of serving.
    unread: BTreeMap<usize, (u64, Option<RequestBody>, Response)>,
    times_served: u64,
    outliner: Outliner,
    memory: Memory,
    warned: Warned,
    lasting: Lasting,
}

/// A request's findings, and what it says of its response.
struct Judged {
    findings: Vec<Finding>,
    asked: Permitted,
    occasion: Occasion,
}

impl Default for Conversation<'_> {
    fn default() -> Self {
        Self::new(Catalog::builtin())
    }
}

impl<'a> Conversation<'a> {
    /// An empty conversation, whose models are those of `catalog`.
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            allowed: Vec::new(),
            origins: Origins::default(),
            unread: BTreeMap::new(),
            times_served: 0,
            outliner: Outliner::default(),
            memory: Memory::default(),
            warned: Warned::default(),
            lasting: Lasting::default(),
        }
    }

    /// Leaves out the findings of these rules.
    #[must_use]
    pub fn allowing(self, rules: &[&'static Rule]) -> Self {
        Self { allowed: rules.into(), ..self }
    }

    /// Runs the request and conversation rules on a live request, which has all its headers.
    /// Places in an outlined body count from the start of [`RequestBody::bytes`].
    pub fn judge(&mut self, request: &Request) -> Vec<Finding> {
        let empty = RequestBody::from("");
        let body = request.body.as_ref().unwrap_or(&empty);
        self.check_request(body, RequestContext::live(request)).findings
    }

    /// Notes that a client got `response` to `request`. Neither is read before a request is judged.
    /// Findings name the response by `number`, which may be served again.
    pub fn served(&mut self, number: usize, request: &Request, response: &Response) {
        if Endpoint::of_call(&request.method, &request.path) == Endpoint::Messages {
            self.times_served += 1;
            let response = Response {
                body: response.body.bytes.clone().into(),
                status: response.status,
                is_stream: response.is_stream,
                ending: response.ending,
                ..Response::default()
            };
            self.unread.insert(number, (self.times_served, request.body.clone(), response));
        }
    }

    /// Forgets a response that its client abandoned, so that its thread can be continued again.
    pub fn withdraw(&mut self, number: usize) {
        if self.unread.remove(&number).is_none() {
            self.origins.withdraw(number);
        }
    }

    /// Runs every rule on the next exchange of a tape, and notes what it served. A fault in the
    /// request that the recorded refusal confirms is a note: the tape is there to show it.
    pub fn check_exchange(&mut self, exchange: &Exchange) -> Vec<Finding> {
        let mut context = RequestContext::recorded(&exchange.request);
        if is_bare_token_count(exchange) {
            context.endpoint = Endpoint::CountTokens;
        }
        let mut allowed = self.lasting.dropped.clone();
        // If the API took a file, then data that is no file is the recorder's doing.
        if exchange.response.as_ref().is_some_and(|response| !response::is_failure(response)) {
            allowed.extend(request::media::OF_DATA);
        }
        context.allowed = &allowed;
        let Judged { mut findings, asked, occasion } = match &exchange.request.body {
            Some(body) => self.check_request(body, context),
            None => Judged::unread(Vec::new(), &context),
        };
        if let Some(response) = &exchange.response {
            confirmed::note_confirmed(&mut findings, response);
        }
        self.lasting.count(&mut findings);
        let Some(response) = &exchange.response else { return findings };
        let mut reader = Reader::default();
        findings.extend(response::check_with(response, &asked, &mut reader));
        if context.endpoint == Endpoint::Messages {
            let served = reader.finish(occasion);
            if self.origins.repeats_an_id(&served) {
                let (rule, text) =
                    (&response::envelope::ID_REUSED, "the response before this had the same id");
                let mut reused = vec![Finding::new(rule, rule.severity, served.id_at.into(), text)];
                self.warned.sift(&mut reused);
                findings.extend(reused);
            }
            self.origins.record(exchange.number, served);
        }
        findings.retain(|finding| !self.allowed.contains(&finding.rule));
        findings
    }

    fn check_request(&mut self, body: &RequestBody, context: RequestContext<'_>) -> Judged {
        self.read_served();
        let allowed = [&self.allowed, context.allowed].concat();
        let context = RequestContext { catalog: self.catalog, allowed: &allowed, ..context };
        let outline = context.endpoint.takes_messages().then(|| self.outline(body)).flatten();
        let judged = outline.and_then(|outline| self.check_new_parts(body, &outline, &context));
        judged.unwrap_or_else(|| self.check_whole(body, &context))
    }

    fn check_whole(&mut self, body: &RequestBody, context: &RequestContext<'_>) -> Judged {
        let bytes = body.bytes();
        let mut judged = match request::parse(&bytes, context) {
            Ok(document) => {
                let view = View::new(document.root(), context);
                self.check_view(&view, History::before(&view, view.blocks.len()))
            }
            Err(findings) => Judged::unread(findings, context),
        };
        self.warned.sift(&mut judged.findings);
        judged
    }

    /// `None` if the window is too large to parse.
    fn check_new_parts(
        &mut self,
        body: &RequestBody,
        outline: &Outline,
        context: &RequestContext<'_>,
    ) -> Option<Judged> {
        let window = self.memory.unchecked(outline, context);
        let document = Document::parse(&window.json).ok()?;
        let view = window.view(document.root(), context);
        let whole = self.memory.summarise(&window, &view);
        let mut judged = self.check_view(&view, whole.signed);
        let may_repeat = self.memory.may_repeat_a_call(&view)
            && self.warned.has_room(&DUPLICATE_CALL_ID)
            && !context.allowed.contains(&&DUPLICATE_CALL_ID);
        let mut suspected = std::mem::take(&mut judged.findings);
        if may_repeat
            || window::may_be_too_large(outline, &whole)
            || suspected.iter().any(|finding| self.warned.is_news(finding))
        {
            // Only the whole request gives exact places, and the API's own numbering.
            judged = self.check_whole(body, context);
            // What only the window showed need not be looked into again.
            self.warned.sift(&mut suspected);
        }
        if !judged.findings.iter().any(Finding::is_error) {
            self.memory.vouch(&window, &view);
        }
        Some(judged)
    }

    fn check_view(&self, view: &View<'_>, history: History) -> Judged {
        let mut findings = request::check(view, &|id| self.origins.was_paused(id));
        let mut against_served = self.origins.judge(view);
        // A malformed block also differs from the one that was served.
        against_served.retain(|later| {
            !findings.iter().any(|first| first.is_error() && overlap(first, later))
        });
        findings.extend(against_served);
        let mut asked = Permitted::of(view);
        // A call can stay pending over several responses, so an empty list would prove nothing.
        if let Some(origin) =
            threads::continued(&self.origins, view).filter(|it| !it.served.pending.is_empty())
        {
            asked.pending = Some(origin.served.pending.clone());
        }
        Judged { findings, asked, occasion: Occasion::of(view, history) }
    }

    fn read_served(&mut self) {
        let mut unread = Vec::from_iter(std::mem::take(&mut self.unread));
        unread.sort_by_key(|(_, (nth, ..))| *nth);
        for (number, (_, request, response)) in unread {
            let mut reader = Reader::default();
            if !response::is_failure(&response) {
                response.parse(&mut reader);
            }
            let outline = request.and_then(|body| body.outline(&mut self.outliner));
            // Only these make the request worth reading.
            let outline =
                outline.filter(|it| reader.has_thinking() || it.field("thread").is_some());
            let occasion = outline.and_then(|outline| self.occasion(&outline));
            self.origins.record(number, reader.finish(occasion.unwrap_or_default()));
        }
    }

    fn occasion(&mut self, outline: &Outline) -> Option<Occasion> {
        let window = self.memory.unread(outline);
        let document = Document::parse(&window.json).ok()?;
        let view = window.view(document.root(), &RequestContext::default());
        Some(Occasion::of(&view, self.memory.summarise(&window, &view).signed))
    }

    fn outline(&mut self, body: &RequestBody) -> Option<Outline> {
        let worth_it = WORTH_OUTLINING..=limits::REQUEST_BYTES;
        match &body.content {
            Content::Whole(bytes) if !worth_it.contains(&bytes.len()) => None,
            _ => body.outline(&mut self.outliner),
        }
    }
}

impl Judged {
    /// For a body that is unknown, or that no rule can read.
    fn unread(findings: Vec<Finding>, context: &RequestContext<'_>) -> Self {
        Self { findings, asked: Permitted::without_body(context), occasion: Occasion::default() }
    }
}

/// With no request to go by, a token count is known by its shape.
fn is_bare_token_count(Exchange { request, response, .. }: &Exchange) -> bool {
    let bare = response.as_ref().filter(|response| request.body.is_none() && !response.is_stream);
    let body = bare.and_then(|response| Document::from_bytes(&response.body.bytes).ok());
    body.is_some_and(|body| body.root().get("input_tokens").is_some())
}

fn overlap(a: &Finding, b: &Finding) -> bool {
    a.at.span.start < b.at.span.end && b.at.span.start < a.at.span.end && !a.at.label.is_empty()
}
