//! A batch, and the requests inside it.

use std::collections::HashSet;

use msgtape_protocol::json::{Document, Json};

use super::{Report, View, is_set};
use crate::finding::has_room;
use crate::rule::rules;
use crate::shape::is_identifier;
use crate::{Body, Endpoint, Finding, RequestContext};

rules! {
    "Batches";

    INVALID_ITEM: Warning "invalid-batch-item" {
        summary: "An item of a batch has no usable `custom_id` of its own, or asks for a stream or a thread.",
        cause: "The id is a file name or is repeated, or the request was built for a direct call.",
        cure: "Use 1 to 64 letters, digits, `_` or `-`, and leave out `stream` and `thread`.",
        evidence: [Sdk, Docs("build-with-claude/message-threads")],
        refusal: 400 "{path}: not valid in a batch",
        example: BATCH, "dover" => "brest",
    }
}

const LONGEST_ID: usize = 64;

/// The findings of a body that creates a batch, or else none.
pub(super) fn check(body: &[u8], context: &RequestContext<'_>) -> Vec<Finding> {
    let document = (context.endpoint == Endpoint::Batches).then(|| Document::from_bytes(body));
    let Some(Ok(document)) = document else { return Vec::new() };
    let mut report = Report::new(&View::new(document.root(), context));
    let inside = RequestContext { endpoint: Endpoint::Messages, is_in_batch: true, ..*context };
    let mut ids = HashSet::new();
    for (index, item) in document.root().list("requests").enumerate() {
        let id = item.text("custom_id").unwrap_or_default();
        let at = item.get("custom_id").unwrap_or(item);
        if !is_identifier(&id) || id.len() > LONGEST_ID {
            report.add(&INVALID_ITEM, at, format_args!("`{id}` is not a valid `custom_id`"));
        } else if !ids.insert(id.clone()) {
            report.add(&INVALID_ITEM, at, format_args!("`{id}` is used for a second item"));
        }
        if let Some(params) = item.get("params") {
            check_params(index, params, &inside, &mut report);
        }
    }
    report.findings
}

fn check_params(
    index: usize,
    params: Json<'_>,
    context: &RequestContext<'_>,
    report: &mut Report<'_>,
) {
    let stream = params.get("stream").filter(|_| is_set(params, "stream"));
    if let Some(setting) = stream.or(params.non_null("thread")) {
        report.add(&INVALID_ITEM, setting, "an item of a batch cannot use this");
    }
    for mut finding in super::check_request(params, context) {
        if finding.at.body == Body::Request
            && has_room(&report.findings, finding.rule, finding.severity)
        {
            for place in [Some(&mut finding.at), finding.earlier.as_mut()].into_iter().flatten() {
                place.pointer.insert_str(0, &format!("/requests/{index}/params"));
                place.label =
                    format!("requests.{index}.params.{}", place.label).trim_end_matches('.').into();
            }
            // The API takes the batch, and the item fails later.
            report.findings.push(Finding { refusal: None, ..finding });
        }
    }
}
