//! Requests that continue a thread, joined to the response that they name.

use std::collections::HashSet;

use super::digest;
use super::origins::{Key, Origin, Origins};
use super::served::ClientCall;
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
    CREATE_ONLY_FIELD: Warning "thread-repeats-create-field" {
        summary: "A request that continues a thread has `system` or `tools`.",
        cause: "The client builds every request in the same way. The thread keeps both from its first request.",
        cure: "Leave them out. To change them, create a new thread.",
        evidence: [Docs("build-with-claude/message-threads"), Sdk],
        refusal: 400 "{path}: cannot be sent when continuing a thread",
        example: THREAD, "4096," => "4096, 'system': 'Use UTC.',",
    }
    FIXED_FIELD_CHANGED: Warning "thread-field-changed" {
        summary: "A request changes a field that is fixed for its thread.",
        cause: "These are `model`, `tool_choice`, `thinking`, `context_management`, `output_config` \
                and the top-level `cache_control`.",
        cure: "Send the same values, or the whole history in a new thread.",
        evidence: [Docs("build-with-claude/message-threads"), Sdk],
        refusal: 400 "thread: `{field}` differs from the value stored with the thread",
        example: THREAD, "sonnet-5" => "opus-5",
    }
}

const FIXED_FIELDS: [&str; 6] =
    ["model", "tool_choice", "thinking", "context_management", "output_config", "cache_control"];

/// What one request shows by itself.
pub(crate) fn check_fields(request: &View<'_>, report: &mut Report<'_>) {
    for key in ["system", "tools"].into_iter().filter(|_| request.continued_thread().is_some()) {
        if let Some(value) = request.root.get(key) {
            report.add(
                &CREATE_ONLY_FIELD,
                value,
                format_args!("the thread already has its `{key}`"),
            );
        }
    }
}

pub(super) fn fixed_fields(request: &View<'_>) -> Vec<Id> {
    let digest = |key| digest::of_setting(request.root, key);
    request.root.non_null("thread").map(|_| FIXED_FIELDS.map(digest).into()).unwrap_or_default()
}

pub(super) fn check(origins: &Origins, request: &View<'_>, report: &mut Report<'_>) {
    let Some((at, origin)) = request.continued_thread().zip(continued(origins, request)) else {
        return;
    };
    let id = at.as_str().unwrap_or_default();
    if let Some(&exchange) = origins.continued.get(&Id::of(&*id)) {
        let first = Location { exchange: Some(exchange), ..Location::new(Body::Request, 0..0, "") };
        let text = format_args!("`{id}` has already been continued");
        let draft = report.add(&ALREADY_CONTINUED, at, text).earlier_at(first);
        draft.fill("{id}", &id).error_code("thread_already_continued");
    } else {
        let mut pairs = fixed_fields(request).into_iter().zip(&origin.served.occasion.fixed_fields);
        if let Some(key) = pairs.position(|(now, before)| now != *before).map(|at| FIXED_FIELDS[at])
        {
            let text = format_args!("`{key}` is not what the thread was created with");
            let draft = report.add(&FIXED_FIELD_CHANGED, request.root.get(key).unwrap_or(at), text);
            draft.fill("{field}", key).error_code("thread_fingerprint_mismatch");
        }
        check_results(origins, request, origin, report);
    }
}

/// The complete response that a request continues, if it is known.
pub(super) fn continued<'a>(origins: &'a Origins, request: &View<'_>) -> Option<&'a Origin> {
    let id = digest::of_string(Some(request.continued_thread()?));
    origins.origin(Key::MessageId(id)).filter(|origin| origin.served.is_complete)
}

fn check_results(origins: &Origins, request: &View<'_>, origin: &Origin, report: &mut Report<'_>) {
    let Some((first, blocks)) = request.turns().find(|(first, _)| first.role != Role::System)
    else {
        return;
    };
    if first.role != Role::User {
        return;
    }
    let calls = &origin.served.client_calls;
    let mut unanswered: HashSet<&str> = calls.iter().map(|call| call.id.as_str()).collect();
    let results = blocks.iter().filter(|block| block.kind == Type::ToolResult);
    for (block, (id, at)) in results.filter_map(|block| Some((block, block.call_id()?))) {
        // A result with a status may follow up a call from further back.
        if !unanswered.remove(&*id)
            && block.json.get("status").is_none()
            && !origin.served.may_lack_calls
        {
            let text = format_args!(
                "the response that this continues has no open call with the id `{id}`"
            );
            report.add(&client_calls::RESULT_WITHOUT_CALL, at, text).fill("{id}", &id);
            return;
        }
    }
    let is_open = |call: &&ClientCall| !call.is_declined && unanswered.contains(call.id.as_str());
    let certain = calls.iter().filter(is_open).find(|call| !origins.was_paused(&call.id));
    if let Some(ClientCall { id, at, .. }) = certain.or_else(|| calls.iter().find(is_open)) {
        let text =
            format_args!("the call `{id}` of the response that this continues has no result");
        let draft = report.add_if_certain(
            certain.is_some(),
            &client_calls::CALL_WITHOUT_RESULT,
            first.json,
            text,
        );
        let made_at = origin.place(at.unwrap_or(origin.served.id_at));
        draft.earlier_at(made_at).fill_message("{turn}", first.json).fill("{ids}", id);
    }
}
