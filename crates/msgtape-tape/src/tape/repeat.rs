//! Recognises traffic that a tape holds already, so that recording it again changes no file.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use msgtape_protocol::json::{Document, compact};
use msgtape_protocol::outline::Id;

use super::meta::{body, head};
use super::requests::RequestPool;
use super::{Manifest, Tape};
use crate::rewrite::{Edit, Rewriter};
use crate::{Exchange, Request, Response, redact};

/// Whether two tapes differ only in times, in the values of facts, and in the order of requests
/// that are not equal.
pub fn is_same_traffic(old: &Tape, new: &Tape) -> bool {
    have_same_rules(&old.manifest, &new.manifest)
        && new.manifest.facts.keys().all(|name| old.manifest.facts.contains_key(name))
        && old.exchanges.len() == new.exchanges.len()
        && (answers(old.exchanges.iter().cloned()) == answers(new.exchanges.iter().cloned())
            || are_same_but_for_numbering(old, new))
}

/// The responses that each request got, in order.
fn answers(exchanges: impl Iterator<Item = Exchange>) -> HashMap<Id, Vec<Option<Id>>> {
    let (mut pool, mut answers) = (RequestPool::default(), HashMap::<_, Vec<_>>::new());
    for Exchange { request, response, .. } in exchanges {
        let asked = request_id(&request, &mut pool);
        answers.entry(asked).or_default().push(response.as_ref().map(response_id));
    }
    answers
}

/// Secrets are numbered as they arrive, which for parallel calls is a matter of chance.
fn are_same_but_for_numbering(old: &Tape, new: &Tape) -> bool {
    // Numbering each request anew is slow, so the replies go first.
    let replies = |tape: &Tape| {
        let alone = |it: &Exchange| Exchange { request: Request::messages(""), ..it.clone() };
        let replies = tape.exchanges.iter().filter_map(|it| renumbered(alone(it)).response);
        HashSet::<_>::from_iter(replies.map(|reply| response_id(&reply)))
    };
    let whole = |tape: &Tape| answers(tape.exchanges.iter().cloned().map(renumbered));
    replies(old) == replies(new) && whole(old) == whole(new)
}

/// The exchange with its placeholders numbered as if it were a tape's only one.
fn renumbered(mut exchange: Exchange) -> Exchange {
    let mut numbers = HashMap::new();
    Rewriter::default().exchange(&mut exchange, &mut |_, text: &str| {
        let edit = |span: Range<usize>| {
            let next = numbers.len();
            let number = numbers.entry(text[span.clone()].to_owned()).or_insert(next);
            Edit { span, with: format!("{}_0{number}", redact::PLACEHOLDER) }
        };
        redact::placeholders(text).map(edit).collect()
    });
    exchange
}

/// Gives each response that has not changed its old times.
pub fn keep_times(old: &Tape, new: &mut Tape) {
    let responses = old.exchanges.iter().filter_map(|it| Some((it.number, it.response.as_ref()?)));
    let old: HashMap<_, _> = responses.filter(|(_, response)| !response.edited).collect();
    for exchange in &mut new.exchanges {
        if let Some((new, &old)) = exchange.response.as_mut().zip(old.get(&exchange.number))
            && response_id(old) == response_id(new)
        {
            *new = old.clone();
        }
    }
}

fn have_same_rules(old: &Manifest, new: &Manifest) -> bool {
    let rules = |manifest: &Manifest| Manifest {
        source: None,
        created: None,
        seconds: None,
        updated: Vec::new(),
        facts: Default::default(),
        stale: Vec::new(),
        redact: redact::storable(&manifest.redact),
        ..manifest.clone()
    };
    rules(old) == rules(new)
}

/// Stands for all that a tape keeps of a request.
pub fn request_id(request: &Request, pool: &mut RequestPool) -> Id {
    let content = body(request).map(|body| match pool.outline(body) {
        Some(outline) => outline.id(),
        None => {
            let bytes = body.bytes();
            Document::from_bytes(&bytes).map_or(Id::of(&bytes), |it| Id::of(compact(it.root())))
        }
    });
    Id::of(format!("{:?}", head(request))).then(content.unwrap_or_default())
}

fn response_id(response: &Response) -> Id {
    let kept = response.headers.kept();
    let is_steady = |name: &str| name != "request-id" && !name.starts_with("anthropic-ratelimit-");
    let headers: Vec<_> = kept.iter().filter(|(name, _)| is_steady(name)).collect();
    let head = (response.status, response.is_stream, response.ending, headers);
    // A fact of another length moves the deltas' splits, and leaves the reply as it was.
    let has_fact =
        response.is_stream && memchr::memmem::find(&response.body.bytes, b"{{").is_some();
    let reply =
        has_fact.then(|| response.reply()).filter(|it| it.round.complete && it.defects.is_empty());
    let body =
        reply.map_or_else(|| Id::of(&response.body.bytes), |it| Id::of(it.message.to_json()));
    Id::of(format!("{head:?}")).then(body)
}
