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
    TTL_MISMATCH: Error "cache-ttl-mismatch" {
        summary: "The top-level `cache_control` and that of the last block have different lives.",
        cause: "Automatic caching was turned on in a client or behind a gateway that marks the last block itself.",
        cure: "Give both the same `ttl`, or send one of them.",
        evidence: [Observed],
        refusal: 400 "Top-level cache_control has ttl='{top}' but the target block already has cache_control with ttl='{own}'. When both are specified on the same block, they must have matching TTLs.",
        example: TOOL_LOOP [
            "4096," => "4096, 'cache_control': {'type': 'ephemeral'},",
            "'14:20'" => "'14:20', 'cache_control': {'type': 'ephemeral'}"
        ], "'ephemeral'}," => "'ephemeral', 'ttl': '1h'},",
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
        summary: "A block inside a `tool_result` has `cache_control`, but is not its last, or the result has one too.",
        cause: "Every part of a message is marked, or a reminder was appended after the marked block.",
        cure: "Mark the `tool_result` itself.",
        evidence: [Observed],
        refusal: 400 "{path}: cache_control may not be specified within `tool_result.content`. Instead, place it directly on `tool_result`",
        example: TOOL_LOOP ["'14:20'" => "[{'type': 'text', 'text': '14:20'}], 'cache_control': {'type': 'ephemeral'}"],
            "'14:20'" => "'14:20', 'cache_control': {'type': 'ephemeral'}",
    }
    BREAKPOINT_IN_SOURCE: Warning "cache-control-inside-document" {
        summary: "A block inside a `document` or a `search_result` has `cache_control`.",
        cause: "The last text block is marked, however deep it lies.",
        cure: "Mark the document or the search result itself.",
        evidence: [Docs("build-with-claude/prompt-caching")],
        refusal: 400 "{place}: a part of a block cannot be cached",
        example: CHAT ["'When is high tide?'" => "[{'type': 'document', 'source': {'type': 'content', 'content': [\n      {'type': 'text', 'text': '14:20'}]}}]"],
            "'14:20'" => "'14:20', 'cache_control': {'type': 'ephemeral'}",
    }
}

pub(super) const MOST_BREAKPOINTS: usize = 4;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    for result in request.blocks.iter().filter(|block| block.kind == Type::ToolResult) {
        check_inside(result.json, report);
    }
    let sources =
        request.blocks.iter().filter(|it| matches!(it.kind, Type::Other | Type::ToolResult));
    sources.flat_map(|block| block.with_parts()).for_each(|part| check_source(part, report));
    check_automatic(request, report);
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
    let mut parts = result.list("content");
    let Some(mark) = parts.find_map(|part| part.non_null("cache_control")) else { return };
    if result.non_null("cache_control").is_some() || parts.next().is_some() {
        report.add(
            &NESTED_BREAKPOINT,
            mark,
            "a cache breakpoint can only be at the end of a result",
        );
    }
}

fn check_source(block: Json<'_>, report: &mut Report<'_>) {
    let holder = if block.is_type("document") { block.get("source") } else { Some(block) };
    let mut parts = holder.into_iter().flat_map(|holder| holder.list("content"));
    if (block.is_type("document") || block.is_type("search_result"))
        && let Some(mark) = parts.find_map(|part| part.non_null("cache_control"))
    {
        report.add(
            &BREAKPOINT_IN_SOURCE,
            mark,
            "a part of a document or a search result cannot be cached",
        );
    }
}

fn check_automatic(request: &View<'_>, report: &mut Report<'_>) {
    let last = request.blocks.last().and_then(|last| last.json.non_null("cache_control"));
    if let Some((automatic, explicit)) = request.root.non_null("cache_control").zip(last)
        && lasts_an_hour(automatic) != lasts_an_hour(explicit)
    {
        let ttl = |mark| if lasts_an_hour(mark) { "1h" } else { "5m" };
        report
            .add(
                &TTL_MISMATCH,
                explicit,
                "the top-level `cache_control` gives this block another `ttl`",
            )
            .earlier(automatic)
            .fill("{top}", ttl(automatic))
            .fill("{own}", ttl(explicit));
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
