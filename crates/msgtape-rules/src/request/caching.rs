//! Prompt-cache breakpoints.

use msgtape_protocol::json::Json;

use super::{Report, Type, View};
use crate::rule::rules;

rules! {
    "Prompt caching";

    TOO_MANY_BREAKPOINTS: Error "too-many-cache-breakpoints" {
        summary: "More than four blocks have `cache_control`.",
        cause: "Each turn marks its last message, and the older marks stay. A top-level \
                `cache_control` counts as one.",
        cure: "Remove the marks from older messages.",
        evidence: [Docs("build-with-claude/prompt-caching"), Observed],
        refusal: 400 "A maximum of 4 blocks with cache_control may be provided. Found {count}.",
        example: CHAT ["'When is high tide?'" => "[
      {'type': 'text', 'text': 'One', 'cache_control': {'type': 'ephemeral'}},
      {'type': 'text', 'text': 'Two', 'cache_control': {'type': 'ephemeral'}},
      {'type': 'text', 'text': 'Three', 'cache_control': {'type': 'ephemeral'}},
      {'type': 'text', 'text': 'Four', 'cache_control': {'type': 'ephemeral'}},
      {'type': 'text', 'text': 'Five'}
    ]"], "'Five'" => "'Five', 'cache_control': {'type': 'ephemeral'}",
    }
    TTL_ORDER: Error "cache-ttl-order" {
        summary: "A one-hour breakpoint comes after a five-minute one.",
        cause: "Breakpoints count in the order `tools`, `system`, `messages`, and one without a \
                `ttl` lasts five minutes.",
        cure: "Give the earlier breakpoints the longer life.",
        evidence: [Docs("build-with-claude/prompt-caching"), Observed],
        refusal: 400 "{place}.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.",
        example: TOOL_LOOP [
            "'object'}" => "'object'}, 'cache_control': {'type': 'ephemeral', 'ttl': '1h'}",
            "'14:20'" => "'14:20', 'cache_control': {'type': 'ephemeral', 'ttl': '1h'}"
        ], "'object'}, 'cache_control': {'type': 'ephemeral', 'ttl': '1h'}" => "'object'}, 'cache_control': {'type': 'ephemeral'}",
    }
    CACHED_EMPTY_TEXT: Error "cache-control-on-empty-text" {
        summary: "An empty text block has `cache_control`.",
        cause: "The last block is marked without a look at what it holds.",
        cure: "Leave the block out, and mark the one before it.",
        evidence: [Observed],
        refusal: 400 "{block}.text: cache_control cannot be set for empty text blocks",
        example: CHAT ["'When is high tide?'" => "[{'type': 'text', 'text': 'Hi', 'cache_control': {'type': 'ephemeral'}}]"],
            "'Hi'" => "''",
    }
    NESTED_BREAKPOINT: Error "cache-control-inside-result" {
        summary: "A block inside a `tool_result` has `cache_control`, and so has the result or another of its blocks.",
        cause: "Every part of a message is marked. A single mark that is not on the last block is a warning.",
        cure: "Mark the `tool_result` itself.",
        evidence: [Observed],
        refusal: 400 "{path}: cache_control may not be specified within `tool_result.content`. Instead, place it directly on `tool_result`",
        example: TOOL_LOOP ["'14:20'" => "[{'type': 'text', 'text': '14:20'}], 'cache_control': {'type': 'ephemeral'}"],
            "'14:20'" => "'14:20', 'cache_control': {'type': 'ephemeral'}",
    }
}

pub(super) const MOST_BREAKPOINTS: usize = 4;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    for result in request.blocks.iter().filter(|block| block.kind == Type::ToolResult) {
        check_inside(result.json, report);
    }
    let breakpoints = breakpoints(request);
    if let Some(excess) = breakpoints.get(MOST_BREAKPOINTS) {
        let count = breakpoints.len();
        let text = format_args!(
            "there are {count} cache breakpoints, and the limit is {MOST_BREAKPOINTS}"
        );
        let mut draft =
            report.add(&TOO_MANY_BREAKPOINTS, excess.at, text).earlier(breakpoints[0].at);
        if request.root.non_null("thread").is_some() {
            draft = draft
                .api_text("thread: a maximum of 4 blocks with cache_control may be provided when `thread` is set. Found {count}.")
                .error_code("thread_unsupported_request");
        }
        draft.fill("{count}", count);
    }
    let mut marks = breakpoints.into_iter();
    if let Some(short) = marks.find(|mark| !mark.is_long)
        && let Some(long) = marks.find(|mark| mark.is_long)
    {
        report
            .add(&TTL_ORDER, long.at, "a one-hour breakpoint follows a five-minute one")
            .earlier(short.at);
    }
}

fn check_inside(result: Json<'_>, report: &mut Report<'_>) {
    let is_marked = |holder: Json<'_>| holder.non_null("cache_control").is_some();
    let mut parts = result.list("content");
    let Some(mark) = parts.find_map(|part| part.non_null("cache_control")) else { return };
    let is_repeated = is_marked(result) || parts.clone().any(is_marked);
    if is_repeated || parts.next().is_some() {
        let text = "a cache breakpoint can only be at the end of a result";
        report.add_if_certain(is_repeated, &NESTED_BREAKPOINT, mark, text);
    }
}

pub(super) fn lasts_an_hour(mark: Json<'_>) -> bool {
    mark.get("ttl").is_some_and(|ttl| ttl.is_str("1h"))
}

struct Breakpoint<'a> {
    at: Json<'a>,
    is_long: bool,
}

/// Each `cache_control`, in the order of the prompt.
fn breakpoints<'a>(request: &View<'a>) -> Vec<Breakpoint<'a>> {
    let mark = |holder: Json<'a>| holder.non_null("cache_control");
    let read = |at| Breakpoint { at, is_long: lasts_an_hour(at) };
    let preamble = request.root.list("tools").chain(request.root.list("system"));
    let mut marks: Vec<_> = preamble.filter_map(mark).map(read).collect();
    let elided = request.elided.history.breakpoints.iter();
    marks.extend(elided.map(|&is_long| Breakpoint { at: request.root, is_long }));
    marks.extend(request.blocks.iter().filter_map(|block| block.breakpoint()).map(read));
    // Automatic caching marks the last block, and adds nothing if that is marked already.
    if request.blocks.last().is_none_or(|last| mark(last.json).is_none()) {
        marks.extend(mark(request.root).map(read));
    }
    marks
}
