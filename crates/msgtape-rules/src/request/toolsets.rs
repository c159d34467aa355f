//! The browser and computer toolsets, whose members the client runs.

use std::collections::{HashMap, HashSet};

use msgtape_protocol::json::Json;

use super::{Report, Type, View, is_set};
use crate::rule::rules;

rules! {
    "Browser and computer toolsets";

    INVALID_ENTRY: Warning "invalid-toolset" {
        summary: "A toolset has a setting of single tools, or shares its name with another entry of `tools`.",
        cause: "The client gives every tool a name, `strict` or `defer_loading`, or keeps an older \
                `computer` tool beside the toolset.",
        cure: "Send only `type`, `configs` and `cache_control`, and list the toolset once.",
        evidence: [Docs("agents-and-tools/tool-use/tool-reference")],
        refusal: 400 "{path}: not supported on a toolset entry",
        example: BROWSED, "20260801'" => "20260801', 'strict': true",
    }
    NAME_MISMATCH: Error "toolset-name-mismatch" {
        summary: "A result does not repeat the `toolset_name` of its call.",
        cause: "The tool loop copies only the call's id.",
        cure: "Copy `toolset_name` from the call to its result.",
        evidence: [Docs("agents-and-tools/tool-use/browser-use-tool"), Observed],
        refusal: 400 "{block}: a tool_result answering a member tool_use must carry the paired tool_use's toolset_name",
        example: BROWSED, " 'toolset_name': 'browser'," => "",
    }
    BROWSER_STATE: Error "browser-state-misplaced" {
        summary: "A `browser_state` block is in the result of a call that is not the browser toolset's.",
        cause: "The result's `toolset_name` was lost, or a custom tool copies the toolset's form.",
        cure: "Send the call's `toolset_name` with its result.",
        evidence: [Sdk, Observed],
        refusal: 400 "{place}: a browser_state block is only accepted on a tool_result answering a browser toolset member tool_use",
        example: TOOL_LOOP [
            "'input': {}" => "'input': {}, 'toolset_name': 'browser'",
            "'14:20'" => "[{'type': 'browser_state', 'tabs': []}], 'toolset_name': 'browser'"
        ], ", 'toolset_name': 'browser'" => "", ", 'toolset_name': 'browser'" => "",
    }
    INVALID_RESULT: Warning "invalid-browser-result" {
        summary: "The result of a browser call holds a block that it may not, or a `browser_state` that contradicts itself.",
        cause: "A result takes text, images and one `browser_state`, and that of a tab command only \
                the state. The state has one active tab, distinct ids and no empty `state_changes`.",
        cure: "Correct the part that the finding names.",
        evidence: [Docs("agents-and-tools/tool-use/browser-use-tool"), Sdk],
        refusal: 400 "{place}: not valid in the result of a browser toolset member",
        example: BROWSED, ", 'active': true" => "",
    }
}

const TAB_COMMANDS: [&str; 4] = ["new_tab", "switch_tab", "close_tab", "list_tabs"];

pub(super) fn check_entries(request: &View<'_>, report: &mut Report<'_>) {
    let tools = request.root.list("tools");
    let mut seen = HashSet::new();
    for (tool, family) in tools.clone().filter_map(|tool| Some((tool, family(tool)?))) {
        let set = |key| tool.get(key).filter(|_| is_set(tool, key));
        let code = tool.list("allowed_callers").find(|caller| !caller.is_str("direct"));
        let settings = [
            tool.non_null("name"),
            tool.non_null("input_examples"),
            set("strict"),
            set("defer_loading"),
            code,
        ];
        let namesake =
            || tools.clone().find(|it| it.get("name").is_some_and(|it| it.is_str(family)));
        if let Some(setting) = settings.into_iter().flatten().next() {
            report.add(&INVALID_ENTRY, setting, "a toolset does not take this setting");
        } else if let Some(twin) = if seen.insert(family) { namesake() } else { Some(tool) } {
            report.add(&INVALID_ENTRY, twin, format_args!("two entries are named `{family}`"));
        }
    }
}

fn family(tool: Json<'_>) -> Option<&'static str> {
    let name = tool.text("type")?;
    let (family, _) = name.split_once("_toolset_")?;
    ["browser", "computer"].into_iter().find(|known| *known == family)
}

pub(super) fn check_results(request: &View<'_>, report: &mut Report<'_>) {
    let mut member_calls = HashMap::new();
    for block in &request.blocks {
        let toolset = || block.json.non_null("toolset_name");
        if block.kind == Type::ToolUse && toolset().is_some() {
            member_calls.extend(block.call_id().map(|(id, _)| (id, block.json)));
        } else if block.kind == Type::ToolResult {
            let id = || block.call_id().map(|(id, _)| id);
            let call = (!member_calls.is_empty()).then(|| member_calls.remove(&id()?)).flatten();
            check_result(request, call, block.json, report);
        }
    }
}

/// `call` is the toolset member's call that the result answers, if there is one in the request.
fn check_result(
    request: &View<'_>,
    call: Option<Json<'_>>,
    result: Json<'_>,
    report: &mut Report<'_>,
) {
    let (asked, echoed) =
        (call.and_then(|it| it.get("toolset_name")), result.non_null("toolset_name"));
    if let Some(asked) = asked.filter(|asked| !echoed.is_some_and(|it| it.same_value(*asked))) {
        let toolset = asked.raw();
        let text =
            format_args!("the call has the `toolset_name` {toolset}, but its result does not");
        report.add(&NAME_MISMATCH, echoed.unwrap_or(result), text).earlier(asked);
    } else if echoed.is_some_and(|name| name.is_str("browser")) {
        if let Some((at, why)) = browser_fault(call, result).filter(|_| !is_set(result, "is_error"))
        {
            report.add(&INVALID_RESULT, at, why);
        }
    } else if let Some(state) = result.list("content").find(|part| part.is_type("browser_state"))
        && echoed.is_none()
        && request.continued_thread().is_none()
        && !request.root.list("tools").any(|tool| family(tool) == Some("browser"))
    {
        report.add(&BROWSER_STATE, state, "the result does not answer the browser toolset");
    }
}

fn browser_fault<'a>(call: Option<Json<'_>>, result: Json<'a>) -> Option<(Json<'a>, &'static str)> {
    let parts = result.list("content");
    let mut states = parts.clone().filter(|part| part.is_type("browser_state"));
    let state = states.next();
    let is_foreign = |part: &Json<'_>| {
        ["document", "search_result", "tool_reference"].iter().any(|it| part.is_type(it))
    };
    let is_tab_command =
        call.and_then(|it| it.text("name")).is_some_and(|it| TAB_COMMANDS.contains(&&*it));
    if let Some(part) = parts.clone().find(is_foreign) {
        Some((part, "a browser result holds only text, images and `browser_state`"))
    } else if let Some(second) = states.next() {
        Some((second, "the result has a second `browser_state`"))
    } else if is_tab_command && (state.is_none() || parts.count() > 1) {
        Some((result, "the result of a tab command is one `browser_state` and nothing else"))
    } else {
        state_fault(state?)
    }
}

fn state_fault(state: Json<'_>) -> Option<(Json<'_>, &'static str)> {
    let (tabs, mut ids) = (state.list("tabs"), HashSet::new());
    let active = tabs.clone().filter(|tab| is_set(*tab, "active")).count();
    let changes = state.non_null("state_changes");
    if let Some(tab) = tabs.clone().find(|tab| !ids.insert(tab.text("tab_id"))) {
        Some((tab, "two tabs have the same `tab_id`"))
    } else if !ids.is_empty() && active != 1 {
        Some((state, "exactly one tab must be `active`"))
    } else if changes?.items().next().is_none() {
        Some((changes?, "`state_changes` is empty, and should be left out"))
    } else {
        let is_unlisted =
            |it: &Json<'_>| it.is_type("tab_opened") && !ids.contains(&it.text("tab_id"));
        Some((changes?.items().find(is_unlisted)?, "the opened tab is not in `tabs`"))
    }
}
