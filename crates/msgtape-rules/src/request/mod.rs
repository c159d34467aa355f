//! Rules over one request.

pub(crate) mod batches;
pub(crate) mod builtin_tools;
pub(crate) mod caching;
pub(crate) mod client_calls;
pub(crate) mod compaction;
pub(crate) mod fields;
pub(crate) mod headers;
pub(crate) mod media;
pub(crate) mod messages;
pub(crate) mod parameters;
pub(crate) mod platforms;
mod report;
pub(crate) mod results;
mod schema;
pub(crate) mod schemas;
pub(crate) mod server_calls;
pub(crate) mod strict;
mod summary;
pub(crate) mod system_messages;
pub(crate) mod thinking;
pub(crate) mod thinking_blocks;
pub(crate) mod tool_search;
pub(crate) mod tools;
pub(crate) mod toolsets;
mod view;
pub(crate) mod web_tools;

use msgtape_protocol::json::{Document, Json};

use crate::conversation::threads;
use crate::{Finding, RequestContext};
pub(crate) use report::{Draft, Report};
pub(crate) use summary::{Elided, Summary};
pub(crate) use view::{Block, Message, Role, Type, View, is_set};

/// Checks a parsed request body and its headers. Findings come in about the order in which the API
/// validates, so the first error is the one that it would most likely answer with.
pub fn check_request(request: Json<'_>, context: &RequestContext<'_>) -> Vec<Finding> {
    check(&View::new(request, context), &|_| false)
}

/// Checks a request body that may not be JSON.
pub fn check_request_body(body: &[u8], context: &RequestContext<'_>) -> Vec<Finding> {
    match parse(body, context) {
        Ok(document) => check_request(document.root(), context),
        Err(findings) => findings,
    }
}

/// The document, or else every finding that there is for a body that no rule can read.
pub(crate) fn parse<'a>(
    body: &'a [u8],
    context: &RequestContext<'_>,
) -> Result<Document<'a>, Vec<Finding>> {
    if !context.endpoint.takes_messages() {
        return Err([headers::check(context), batches::check(body, context)].concat());
    }
    fields::parse(body).map_err(|finding| {
        let mut findings = headers::check(context);
        findings.extend(Some(*finding).filter(|finding| !context.allowed.contains(&finding.rule)));
        findings
    })
}

/// `was_paused` tells whether the call with an id was served in a turn that the server paused.
pub(crate) fn check(request: &View<'_>, was_paused: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let mut report = Report::new(request);
    report.findings = headers::check(&request.context);
    if !request.context.endpoint.takes_messages() {
        return report.findings;
    }
    fields::check(request, &mut report);
    // What a malformed message was meant to be is unknown, so anything more would be a guess.
    let messages_are_readable = !report.has_error_in("messages");
    headers::check_betas(request, &mut report);
    parameters::check(request, &mut report);
    thinking::check(request, &mut report);
    tools::check(request, &mut report);
    builtin_tools::check(request, &mut report);
    web_tools::check(request, &mut report);
    toolsets::check_entries(request, &mut report);
    schemas::check(request, &mut report);
    compaction::check(request, &mut report);
    platforms::check(request, &mut report);
    threads::check_fields(request, &mut report);
    if messages_are_readable {
        messages::check(request, &mut report);
        if !report.has_finding_of(&messages::BLOCK_IN_WRONG_ROLE) {
            client_calls::check(request, was_paused, &mut report);
            server_calls::check(request, &mut report);
        }
        thinking_blocks::check(request, &mut report);
        results::check(request, &mut report);
        toolsets::check_results(request, &mut report);
        web_tools::check_citations(request, &mut report);
        tool_search::check(request, &mut report);
        media::check(request, &mut report);
        caching::check(request, &mut report);
    }
    report.findings
}
