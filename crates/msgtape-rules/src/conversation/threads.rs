//! Requests that continue a thread, joined to the response that they name.

use std::collections::HashSet;

use super::digest;
use super::origins::{Key, Origin, Origins};
use crate::request::{Report, Role, Type, View, client_calls};
use crate::rule::rules;
use crate::{Body, Location};
use msgtape_protocol::outline::Id;

rules! {
    "Threads";

    ALREADY_CONTINUED: Error "thread-already-continued" {
        summary: "A request continues a response that has been continued before.",
        cause: "The client did not move on to the newest response's id, or tried to branch.",
        cure: "Name the latest response. To branch, send the whole history in a new thread.",
        evidence: [Sdk],
        refusal: 400 "thread.previous_message_id: `{id}` has already been continued",
        example: THREAD, "msg_2" => "msg_1",
    }
}

pub(super) fn check(origins: &Origins, request: &View<'_>, report: &mut Report<'_>) {
    let Some((at, origin)) = request.continued_thread().zip(continued(origins, request)) else {
        return;
    };
    let id = at.as_str().unwrap_or_default();
    if let Some(&exchange) = origins.continued.get(&Id::of(&*id)) {
        let first = Location { exchange: Some(exchange), ..Location::new(Body::Request, 0..0, "") };
        let text = format_args!("`{id}` has already been continued");
        report.add(&ALREADY_CONTINUED, at, text).earlier_at(first).fill("{id}", &id);
    } else {
        check_results(request, origin, report);
    }
}

/// The complete response that a request continues, if it is known.
pub(super) fn continued<'a>(origins: &'a Origins, request: &View<'_>) -> Option<&'a Origin> {
    let id = digest::of_string(Some(request.continued_thread()?));
    origins.origin(Key::MessageId(id)).filter(|origin| origin.served.is_complete)
}

fn check_results(request: &View<'_>, origin: &Origin, report: &mut Report<'_>) {
    let Some((first, blocks)) = request.turns().find(|(first, _)| first.role != Role::System)
    else {
        return;
    };
    if first.role != Role::User {
        return;
    }
    let calls = &origin.served.client_calls;
    let mut unanswered: HashSet<&str> = calls.iter().map(|(id, _)| id.as_str()).collect();
    let results = blocks.iter().filter(|block| block.kind == Type::ToolResult);
    for (block, (id, at)) in results.filter_map(|block| Some((block, block.call_id()?))) {
        // A result with a status may follow up a call from further back.
        if !unanswered.remove(&*id) && block.json.get("status").is_none() {
            let text = format_args!(
                "the response that this continues has no open call with the id `{id}`"
            );
            report.add(&client_calls::RESULT_WITHOUT_CALL, at, text).fill("{id}", &id);
            return;
        }
    }
    if let Some((id, spot)) = calls.iter().find(|(id, _)| unanswered.contains(id.as_str())) {
        let text =
            format_args!("the call `{id}` of the response that this continues has no result");
        let draft = report.add(&client_calls::CALL_WITHOUT_RESULT, first.json, text);
        draft.earlier_at(origin.place(*spot)).fill_message("{turn}", first.json).fill("{ids}", id);
    }
}
