//! Deferred tools, and the references that load them.

use std::cell::LazyCell;

use msgtape_protocol::json::Json;

use super::tools::ToolNames;
use super::{Block, Report, Type, View, is_set};
use crate::rule::rules;

rules! {
    "Tool search";

    ALL_DEFERRED: Error "all-tools-deferred" {
        summary: "Every tool has `defer_loading`.",
        cause: "The search tool was deferred too, or was filtered out.",
        cure: "Load at least the tool that finds the others.",
        evidence: [Docs("agents-and-tools/tool-use/troubleshooting-tool-use"), Observed],
        refusal: 400 "At least one tool must have defer_loading=false. All tools cannot be deferred.",
        example: SEARCHED, "'object'}}," => "'object'}, 'defer_loading': true},",
    }
    DEFERRED_AND_CACHED: Error "deferred-tool-cached" {
        summary: "A tool has both `defer_loading` and `cache_control`.",
        cause: "The last tool is marked for caching, whichever it is.",
        cure: "Mark the last tool that is not deferred.",
        evidence: [Observed, Issue("router-for-me/CLIProxyAPI/issues/4561")],
        refusal: 400 "Tool '{name}' cannot have both defer_loading=true and cache_control set. Tools with defer_loading cannot use prompt caching.",
        example: SEARCHED, "true}" => "true, 'cache_control': {'type': 'ephemeral'}}",
    }
    UNDEFINED_REFERENCE: Error "tool-reference-undefined" {
        summary: "A `tool_reference` in the history names a tool that is not in `tools`.",
        cause: "An MCP server went away or renamed its tools after a search had found them.",
        cure: "Keep the tool defined and deferred, or remove the reference.",
        evidence: [Observed, Issue("anthropics/claude-code/issues/79970")],
        refusal: 400 "Tool reference '{name}' not found in available tools",
        example: SEARCHED, "'name': 'get_tide'" => "'name': 'get_tides'",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let tools = request.root.list("tools");
    let is_deferred = |tool: &Json<'_>| is_set(*tool, "defer_loading");
    if let Some(last) = tools.clone().last()
        && tools.clone().all(|tool| is_deferred(&tool))
        && !request.has_unlisted_tools()
    {
        report.add(&ALL_DEFERRED, last, "every tool is deferred, so none can find the others");
    }
    for tool in tools.filter(is_deferred) {
        if let Some(mark) = tool.non_null("cache_control") {
            let name = tool.text("name").unwrap_or_default();
            let text = format_args!("`{name}` is deferred, so it cannot be cached");
            report.add(&DEFERRED_AND_CACHED, mark, text).fill("{name}", &name);
        }
    }
    let names = LazyCell::new(|| ToolNames::of(request));
    for at in request.blocks.iter().flat_map(|block| references(*block)) {
        let name = at.as_str().unwrap_or_default();
        if names.as_ref().is_some_and(|names| names.lack(&name)) {
            // What a compaction has replaced may never be read.
            let is_compacted = |it: &Block<'_>| {
                it.kind == Type::Compaction && it.json.span().start > at.span().start
            };
            let is_certain = !request.blocks.iter().any(is_compacted);
            let text = format_args!("no tool is named `{name}`");
            report.add_if_certain(is_certain, &UNDEFINED_REFERENCE, at, text).fill("{name}", &name);
            return;
        }
    }
}

/// The names of the tools that a client's or the server's search has found.
fn references(block: Block<'_>) -> impl Iterator<Item = Json<'_>> {
    let found = block.json.get("content").and_then(|content| match block.kind {
        Type::ToolResult => Some(content),
        Type::ServerResult => content.get("tool_references"),
        _ => None,
    });
    let references = found.into_iter().flat_map(Json::items);
    references.filter(|it| it.is_type("tool_reference")).filter_map(|it| it.get("tool_name"))
}
