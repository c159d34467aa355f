//! A response with nothing left in it that should not count as a difference.

use std::collections::BTreeSet;

use msgtape_protocol::align::{Hunk, line_up};
use msgtape_protocol::canonical::Position;
use msgtape_protocol::json::{Field, Object, quote};
use msgtape_protocol::outline::Id;
use msgtape_protocol::{Ending, Reply};

use super::lens::{Lens, as_json};
use super::{Subject, hunks, name};
use crate::{Endpoint, Exchange, Response};

#[derive(Default)]
pub struct ResponseView {
    /// With their types.
    blocks: Vec<(String, Piece)>,
    outcome: Option<Piece>,
    usage: Option<Piece>,
}

/// Some JSON, and the id of its canonical form.
struct Piece {
    json: String,
    id: Id,
}

impl ResponseView {
    pub fn of(Exchange { request, response, .. }: &Exchange, lens: &Lens) -> Self {
        let Some(response) = response else { return Self::default() };
        let piece =
            |json: String| Piece { id: lens.value(&json, Position::Data, false).id(), json };
        let is_message = request.endpoint() == Endpoint::Messages && response.status == 200;
        let reply = (response.is_stream || is_message).then(|| response.reply()).filter(|reply| {
            reply.message.envelope != Object::default()
                || !reply.message.content.is_empty()
                || reply.round.error.is_some()
        });
        let Some(reply) = reply else {
            let body = as_json(&response.body.bytes);
            let outcome = format!(r#"{{"status":{},"body":{body}}}"#, response.status);
            return Self { outcome: Some(piece(outcome)), ..Self::default() };
        };
        let blocks = reply.message.content.iter().map(|block| {
            (block.type_name().into(), piece(without_nulls(&block.fields).to_string()))
        });
        let mut outcome = outcome(response, &reply);
        let usage = outcome.remove("usage").map(|usage| piece(usage.to_string()));
        Self { blocks: blocks.collect(), outcome: Some(piece(outcome.to_string())), usage }
    }

    pub fn id(&self) -> Id {
        let blocks = self.blocks.iter().map(|(_, block)| block);
        blocks.chain(&self.outcome).chain(&self.usage).fold(Id::default(), |id, it| id.then(it.id))
    }
}

/// Each part in which two responses differ: its name, what it is, and its changes.
pub fn differences(
    old: &ResponseView,
    new: &ResponseView,
    lens: &Lens,
) -> Vec<(String, Subject, Vec<Hunk>)> {
    let mut found = Vec::new();
    let mut compare = |part: String, subject, pointer: &str, sides: [Option<&Piece>; 2]| {
        if sides[0].map(|it| it.id) != sides[1].map(|it| it.id) {
            let [old, new] =
                sides.map(|it| it.map(|it| lens.value(&it.json, Position::Data, true)));
            found.push((part, subject, hunks(pointer, old.as_ref(), new.as_ref())));
        }
    };
    for pair in line_up(&old.blocks, &new.blocks, &[&|it| it.1.id, &|it| Id::of(&it.0)]) {
        let sides = [pair.0.map(|at| &old.blocks[at]), pair.1.map(|at| &new.blocks[at])];
        let type_name = sides[1].or(sides[0]).map_or("", |(name, _)| name);
        let pointer = format!("/content/{}", pair.1.or(pair.0).unwrap_or_default());
        let part = format!("{} ({type_name})", name("block", pair));
        compare(part, Subject::Block, &pointer, sides.map(|side| side.map(|(_, it)| it)));
    }
    compare("response".into(), Subject::Outcome, "", [old, new].map(|it| it.outcome.as_ref()));
    compare("usage".into(), Subject::Usage, "/usage", [old, new].map(|it| it.usage.as_ref()));
    found
}

fn outcome(response: &Response, Reply { message, round, defects }: &Reply) -> Object {
    let mut outcome = without_nulls(&message.envelope).with("status", u64::from(response.status));
    for implied in ["id", "content"] {
        outcome.remove(implied);
    }
    if let Some(error) = &round.error {
        let error =
            Object::default().with("type", &*error.error_type).with("message", &*error.message);
        outcome.set("error", error);
    }
    // A client that hangs up after `message_stop` has had the whole response.
    let is_whole =
        round.ending == Ending::Complete || (round.complete && round.ending == Ending::ClientAbort);
    if !is_whole {
        outcome.set("ending", format!("{:?}", round.ending));
    }
    let defects = BTreeSet::from_iter(defects.iter().map(|it| quote(&it.kind.to_string())));
    if !defects.is_empty() {
        outcome.set("defects", Field::array(defects));
    }
    outcome
}

/// A stream leaves out some fields that a whole message gives as null.
fn without_nulls(object: &Object) -> Object {
    let present = object.iter().filter(|(_, field)| **field != Field::null());
    present.map(|(key, field)| (key, field.clone())).collect()
}
