//! An exchange as text in which nothing is left that should not count as a difference.

use std::collections::BTreeSet;

use msgtape_protocol::json::{Document, Field, Object};
use msgtape_protocol::{Block, Ending, Reply};

use super::Numbering;
use super::lines::lay_out;
use crate::{Endpoint, Exchange, Request, Response};

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct ExchangeView {
    pub request: String,
    pub response: ResponseView,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct ResponseView {
    pub blocks: Vec<BlockView>,
    pub outcome: String,
    pub usage: String,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct BlockView {
    pub type_name: String,
    pub lines: String,
}

impl From<&Exchange> for ExchangeView {
    fn from(Exchange { request, response, .. }: &Exchange) -> Self {
        let response = response.as_ref().map(|response| {
            let is_message = request.endpoint() == Endpoint::Messages && response.status == 200;
            if response.is_stream || is_message { message(response) } else { other(response) }
        });
        Self { request: request_lines(request), response: response.unwrap_or_default() }
    }
}

fn request_lines(request: &Request) -> String {
    let path = request.path.strip_suffix("?beta=true").unwrap_or(&request.path);
    let betas: BTreeSet<_> = request.betas().into_iter().flatten().collect();
    let betas: String = betas.iter().flat_map(|name| ["anthropic-beta: ", name, "\n"]).collect();
    let body = request.body.as_ref().map(|body| lines(&body.bytes()));
    format!("{} {path}\n{betas}{}", request.method, body.unwrap_or_default())
}

fn message(response: &Response) -> ResponseView {
    let Reply { message, round, defects } = response.reply();
    if message.envelope == Object::default() && message.content.is_empty() && round.error.is_none()
    {
        return other(response);
    }
    let mut outcome = without_nulls(&message.envelope).with("status", u64::from(response.status));
    let usage = outcome.remove("usage").map(|usage| usage.to_string());
    for implied in ["id", "content"] {
        outcome.remove(implied);
    }
    if let Some(error) = round.error {
        outcome.set(
            "error",
            Object::default().with("type", error.error_type).with("message", error.message),
        );
    }
    // A client that hangs up after `message_stop` has had the whole response.
    let is_whole =
        round.ending == Ending::Complete || (round.complete && round.ending == Ending::ClientAbort);
    let mut outcome = lines(outcome.to_string().as_bytes());
    if !is_whole {
        outcome += &format!("ending: {:?}\n", round.ending);
    }
    outcome.extend(
        defects.iter().map(|defect| format!("fault: {}\n", defect.kind)).collect::<BTreeSet<_>>(),
    );
    ResponseView {
        blocks: message.content.iter().map(block).collect(),
        outcome,
        usage: usage.map(|usage| lines(usage.as_bytes())).unwrap_or_default(),
    }
}

/// Ids are numbered afresh in each block, so that an added call does not renumber the rest.
fn block(block: &Block) -> BlockView {
    let json = without_nulls(&block.fields).to_string();
    BlockView { type_name: block.type_name().into(), lines: lines(json.as_bytes()) }
}

fn other(response: &Response) -> ResponseView {
    let body = lines(&response.body.bytes);
    ResponseView {
        outcome: format!("status {}\n{body}", response.status),
        ..ResponseView::default()
    }
}

/// A stream leaves out some fields that a whole message gives as null.
fn without_nulls(object: &Object) -> Object {
    let present = object.iter().filter(|(_, field)| **field != Field::null());
    present.map(|(key, field)| (key, field.clone())).collect()
}

fn lines(body: &[u8]) -> String {
    let numbered =
        Document::from_bytes(body).map(|document| Numbering::blind().json(document.root()));
    if let Ok(Ok(document)) = numbered.as_deref().map(Document::parse) {
        return lay_out(document.root());
    }
    let line = |line: &[u8]| match str::from_utf8(line.trim_ascii_end()) {
        Ok(text) => format!("{text}\n"),
        Err(_) => format!("{}\n", line.trim_ascii_end().escape_ascii()),
    };
    body.trim_ascii_end().split(|&byte| byte == b'\n').map(line).collect()
}
