//! What the first-party API has and a cloud platform lacks.

use msgtape_protocol::BlockKind;
use msgtape_protocol::json::Json;
use msgtape_protocol::platform::Platform;

use super::{Report, View};
use crate::rule::rules;

rules! {
    "Cloud platforms";

    ADVISOR_UNAVAILABLE: Error "advisor-off-first-party" {
        summary: "A request to Bedrock, Vertex or Foundry has the advisor tool, or its blocks.",
        cause: "The client does not turn the advisor off when it goes through a cloud.",
        cure: "Leave out the tool, and strip its calls and results from the history.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool"), Observed],
        refusal: 400 "{path}: Input tag '{type}' found using 'type' does not match any of the expected tags",
        example: CHAT ["4096," => "4096, 'tools': [{'type': 'advisor_20260301', 'name': 'advisor', 'model': 'claude-opus-5'}],"],
            "/v1/messages" => "/_vertex/v1/messages",
    }
    FEATURE_UNAVAILABLE: Warning "platform-feature-unavailable" {
        summary: "A request to Bedrock or Vertex uses a thread, or an image or a document by its URL.",
        cause: "The client was written for the first-party API. What a platform has changes over time.",
        cure: "Send the whole history, and files as base64.",
        evidence: [Docs("build-with-claude/message-threads"), Observed],
        refusal: 400 "{path}: URL sources are not supported",
        example: MEDIA, "/v1/messages" => "/_bedrock/v1/messages",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let platform = request.context.platform();
    if platform.is_first_party() {
        return;
    }
    let is_advisor =
        |tool: &Json<'_>| tool.text("type").is_some_and(|it| it.starts_with("advisor_"));
    let blocks = request.blocks.iter().map(|block| block.json);
    let mut advice = blocks.filter(|block| BlockKind::of(*block).is_advisor());
    if let Some(used) = request.root.list("tools").find(is_advisor).or_else(|| advice.next()) {
        report
            .add(&ADVISOR_UNAVAILABLE, used, format_args!("{platform} has no advisor"))
            .fill("{type}", used.text("type").unwrap_or_default());
    }
    if platform == Platform::Foundry {
        return;
    }
    if let Some(thread) = request.root.non_null("thread") {
        report
            .add(&FEATURE_UNAVAILABLE, thread, format_args!("{platform} has no threads"))
            .api_text("thread: Extra inputs are not permitted");
    }
    let parts = request.blocks.iter().flat_map(|block| block.with_parts());
    for source in parts.filter_map(|part| part.get("source")).filter(|it| it.is_type("url")) {
        report.add(&FEATURE_UNAVAILABLE, source, format_args!("{platform} does not fetch URLs"));
    }
}
