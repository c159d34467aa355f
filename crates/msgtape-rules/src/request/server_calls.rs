//! Calls to server tools, the advisor among them, and their results.

use std::borrow::Cow;
use std::collections::HashMap;

use msgtape_protocol::json::Json;

use super::{Block, Report, Role, Type, View, tools};
use crate::rule::rules;
use crate::shape::is_scrubbed;

rules! {
    "Server tool calls";

    CALL_WITHOUT_RESULT: Error "server-call-without-result" {
        summary: "The conversation moves on while an advisor or other server call has no result.",
        cause: "The stream was interrupted between the call and its result, and the call was kept. \
                Or text was added to the tool results while the call was pending.",
        cure: "Leave an interrupted call out of the history. While one is pending, send only `tool_result` blocks.",
        evidence: [Docs("agents-and-tools/tool-use/server-tools"), Issue("open-gsd/gsd-pi/issues/1330")],
        refusal: 400 "{message}: `{name}` tool use with id `{id}` was found without a corresponding `{name}_tool_result` block",
        example: ADVISED, "]}\n  ]" => "]},\n    {'role': 'user', 'content': 'Just answer.'}\n  ]",
    }
    RESULT_WITHOUT_CALL: Error "server-result-without-call" {
        summary: "An advisor or other server result has no call before it in its turn.",
        cause: "Filtering took the `server_tool_use` and left its result, or a user message was put \
                between the two.",
        cure: "Keep or drop a call and its result together.",
        evidence: [Observed, Issue("anthropics/claude-code/issues/53594")],
        refusal: 400 "{block}: unexpected `tool_use_id` found in `{type}` blocks: {id}. Each `{type}` block must have a corresponding `server_tool_use` block before it.",
        example: ADVISED ["'input': {}}" => "'input': {}},
      {'type': 'advisor_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': {'type': 'advisor_result', 'text': 'Wait.'}}"],
            "      {'type': 'server_tool_use', 'id': 'srvtoolu_1', 'name': 'advisor', 'input': {}},\n" => "",
    }
    PENDING_TOOL_REMOVED: Error "pending-call-tool-removed" {
        summary: "A server call is pending, but its tool is no longer in `tools`.",
        cause: "The advisor was turned off, or the tools were rebuilt, in the middle of a turn.",
        cure: "Keep the tool until the result has come, or leave the call out.",
        evidence: [Docs("agents-and-tools/tool-use/server-tools")],
        refusal: 400 "{message}: `{name}` tool use with id `{id}` was found, but no `{name}` tool was provided",
        example: ADVISED,
            "    {'type': 'advisor_20260301', 'name': 'advisor', 'model': 'claude-opus-4-8'}\n" => "",
    }
}

/// A server call without a result.
pub(crate) struct OpenCall<'a> {
    pub id: Cow<'a, str>,
    pub block: Block<'a>,
    /// The user's first block after it that is no tool result.
    interruption: Option<Json<'a>>,
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let mut has_orphan = false;
    let open = pair(request, |result, call| {
        let Some((id, at)) = result.call_id() else { return };
        let draft = match call.and_then(|call| call.interruption) {
            Some(interruption) => report
                .add(
                    &RESULT_WITHOUT_CALL,
                    at,
                    format_args!("a user message parts `{id}` from its result"),
                )
                .earlier(interruption),
            None if request.continued_thread().is_some() => return,
            None => report.add(
                &RESULT_WITHOUT_CALL,
                at,
                format_args!("no call with the id `{id}` awaits this result"),
            ),
        };
        draft.fill("{type}", result.type_name()).fill("{id}", id);
        has_orphan = true;
    });
    let mut lacked = HashMap::new();
    // A result under the wrong id is one fault, though it also leaves a call unanswered.
    for OpenCall { id, block, interruption } in open.into_iter().filter(|_| !has_orphan) {
        let name = block.json.text("name").unwrap_or_default();
        // Other server tools can come with code execution or an MCP server, under no name of their own.
        let needs_its_tool = block.json.is_type("server_tool_use")
            && matches!(&*name, "advisor" | "web_search" | "web_fetch");
        let draft = if interruption.is_some() {
            let text = format_args!("the `{name}` call has no result, yet the user's turn goes on");
            let draft = report.add(&CALL_WITHOUT_RESULT, block.json, text);
            match block.json.is_type("mcp_tool_use") {
                true => draft.api_text("{message}: `mcp_tool_use` with id `{id}` was found without a corresponding `mcp_tool_result` block"),
                false => draft,
            }
        } else if needs_its_tool
            && *lacked.entry(name.clone()).or_insert_with(|| tools::lacks_tool(request, &name))
        {
            let text = format_args!("the `{name}` call is pending, but the tool is not defined");
            report.add(&PENDING_TOOL_REMOVED, block.json, text)
        } else {
            continue;
        };
        draft.fill("{name}", &name).fill("{id}", id);
    }
}

/// The calls that the next response should answer.
pub(crate) fn pending<'a>(request: &View<'a>) -> impl Iterator<Item = OpenCall<'a>> {
    pair(request, |_, _| {}).into_iter().filter(|call| call.interruption.is_none())
}

/// Pairs calls with results by id, and gives the calls left over, in order. `on_stray` gets each
/// result that has no call, or whose call was interrupted.
fn pair<'a>(
    request: &View<'a>,
    mut on_stray: impl FnMut(Block<'a>, Option<OpenCall<'a>>),
) -> Vec<OpenCall<'a>> {
    let mut open = HashMap::<Cow<'a, str>, OpenCall<'a>>::new();
    let (mut uninterrupted, mut declined) = (Vec::new(), Vec::new());
    for &block in &request.blocks {
        match (block.kind, block.role) {
            (Type::ServerCall, _) => {
                let Some((id, _)) = block.call_id() else { continue };
                uninterrupted.push(id.clone());
                open.insert(id.clone(), OpenCall { id, block, interruption: None });
            }
            (Type::ServerResult, _) => {
                let Some((id, _)) = block.call_id() else { continue };
                let mut call = open.remove(&id);
                while call.is_none()
                    && is_scrubbed(&id)
                    && let Some(latest) = uninterrupted.pop()
                {
                    call = open.remove(&latest);
                }
                if call.as_ref().is_none_or(|call| call.interruption.is_some()) {
                    on_stray(block, call);
                }
            }
            // The next model does not take up what the one that declined left open.
            (Type::Fallback, _) => declined.append(&mut uninterrupted),
            (kind, Role::User) if kind != Type::ToolResult => {
                for id in uninterrupted.drain(..) {
                    open.entry(id).and_modify(|call| call.interruption = Some(block.json));
                }
            }
            _ => {}
        }
    }
    for id in declined {
        open.remove(&id);
    }
    let mut open: Vec<_> = open.into_values().collect();
    open.sort_by_key(|call| call.block.json.span().start);
    open
}
