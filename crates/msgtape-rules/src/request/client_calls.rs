//! Calls to client tools, and their results.

use std::borrow::Cow;
use std::collections::HashMap;

use msgtape_protocol::json::Json;

use super::{Block, Report, Role, Type, View};
use crate::rule::rules;
use crate::shape::{is_identifier, is_scrubbed};

const UNANSWERED: &str = "{turn}: `tool_use` ids were found without `tool_result` blocks \
    immediately after: {ids}. Each `tool_use` block must have a corresponding `tool_result` block in \
    the next message.";

rules! {
    "Client tool calls";

    CALL_WITHOUT_RESULT: Error "tool-use-without-result" {
        summary: "A `tool_use` has no `tool_result` in the next user message.",
        cause: "The user interrupted the tool, the tool crashed, or trimming the history took the result. \
                It is a warning for a call in a paused turn, which the official tool runner leaves unanswered.",
        cure: "Answer every call, with `is_error` if it did not run.",
        evidence: [Observed, Issue("letta-ai/letta/issues/3308")],
        refusal: 400 UNANSWERED,
        example: TOOL_LOOP,
            "{'type': 'tool_result', 'tool_use_id': 'toolu_1', 'content': '14:20'}" => "{'type': 'text', 'text': 'Never mind.'}",
    }
    TEXT_BEFORE_RESULT: Error "content-before-tool-result" {
        summary: "Other content comes before a `tool_result` in its message.",
        cause: "A reminder or the user's next words were put in front of the results.",
        cure: "Put all results first.",
        evidence: [Docs("agents-and-tools/tool-use/handle-tool-calls"), Observed],
        refusal: 400 UNANSWERED,
        example: TOOL_LOOP,
            "{'type': 'tool_result'" => "{'type': 'text', 'text': 'Here it is.'},\n      {'type': 'tool_result'",
    }
    RESULT_WITHOUT_CALL: Error "tool-result-without-call" {
        summary: "A `tool_result` answers no `tool_use` of the message before it.",
        cause: "Trimming or compacting the history took the call, or the id was changed on one side.",
        cure: "Keep or drop a call and its result together.",
        evidence: [Observed, Issue("anthropics/claude-code/issues/6836")],
        refusal: 400 "{block}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
        example: TOOL_LOOP, "toolu_1" => "toolu_2",
    }
    DUPLICATE_RESULT: Error "duplicate-tool-result" {
        summary: "One call has two results.",
        cause: "A retried tool appended its result again.",
        cure: "Send one result, with several blocks in its `content` if need be.",
        evidence: [Observed],
        refusal: 400 "{block}: each tool_use must have a single result. Found multiple `tool_result` blocks with id: {id}",
        example: TOOL_LOOP,
            "'14:20'}" => "'14:20'},\n      {'type': 'tool_result', 'tool_use_id': 'toolu_1', 'content': '14:20'}",
    }
    DUPLICATE_CALL_ID: Error "duplicate-tool-use-id" {
        summary: "Two calls have the same id.",
        cause: "A streamed block was stored twice, or a paused turn was joined to its continuation \
                with the call in both. Across messages it is a warning, since that has been seen to pass.",
        cure: "Keep each call once, under the id that the API gave it.",
        evidence: [Observed, Issue("anthropics/claude-code/issues/20583")],
        refusal: 400 "{block}: `{type}` ids must be unique",
        example: TOOL_LOOP,
            "'input': {}}" => "'input': {}},\n      {'type': 'tool_use', 'id': 'toolu_1', 'name': 'get_tide', 'input': {}}",
    }
    INVALID_CALL_ID: Error "invalid-tool-use-id" {
        summary: "A call's id has characters that the API refuses.",
        cause: "The history comes from another provider. The id of a `server_tool_use` must also \
                begin with `srvtoolu_`.",
        cure: "Rewrite the id, in the call and in its result alike.",
        evidence: [Observed, Issue("HKUDS/nanobot/pull/4356")],
        refusal: 400 "{path}: String should match pattern '{pattern}'",
        example: TOOL_LOOP, "toolu_1" => "get_tide:0", "toolu_1" => "get_tide:0",
    }
    TEXT_AFTER_CALL: Warning "text-after-tool-use" {
        summary: "Text follows a `tool_use` in its message.",
        cause: "A translator writes the calls first. The refusal is quoted only from Bedrock.",
        cure: "Keep the blocks in the order in which they were served.",
        evidence: [Issue("BerriAI/litellm/issues/24361")],
        refusal: 400 UNANSWERED,
        example: TOOL_LOOP, "'input': {}}" => "'input': {}},\n      {'type': 'text', 'text': 'Checking.'}",
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    /// It has had a result that announces more.
    Running,
    Answered,
    /// Its model declined and another took over, so it may go without a result.
    Declined,
    /// A finding covers it, so a result is no news.
    Reported,
}

struct Call<'a> {
    /// Its id, or once it is answered, its result's.
    at: Json<'a>,
    state: State,
}

struct Calls<'a> {
    by_id: HashMap<Cow<'a, str>, Call<'a>>,
    /// Those of the latest assistant turn, in order.
    latest: Vec<Cow<'a, str>>,
    /// Whether the call with this id, at this place, may be from a turn that the server paused.
    may_be_paused: &'a dyn Fn(&str, Json<'_>) -> bool,
}

pub(super) fn check(
    request: &View<'_>,
    was_paused: &dyn Fn(&str) -> bool,
    report: &mut Report<'_>,
) {
    check_ids(request, report);
    let may_be_paused = &|id: &str, at: Json<'_>| was_paused(id) || looks_paused(request, at);
    let mut calls = Calls { by_id: HashMap::new(), latest: Vec::new(), may_be_paused };
    // The calls that a thread's first results answer are on the server.
    let mut answers_a_thread = request.continued_thread().is_some();
    for (first, blocks) in request.turns() {
        match first.role {
            Role::Assistant => {
                calls.open(blocks);
                check_trailing_text(blocks, report);
            }
            Role::User if std::mem::take(&mut answers_a_thread) && calls.latest.is_empty() => {}
            Role::User => calls.answer(first.json, blocks, report),
            Role::System => {}
        }
    }
    // A turn that the server takes up again is not over, and its calls are answered after it.
    if !request.resumes_by_token() && !is_paused(request) {
        calls.close(report);
    }
}

/// Whether it sends back a turn that stopped at a server tool.
fn is_paused(request: &View<'_>) -> bool {
    let last = request.blocks.last().filter(|block| block.role == Role::Assistant);
    last.is_some_and(|block| matches!(block.kind, Type::ServerCall | Type::ServerResult))
}

/// Whether the message around `at` used a server tool, and the user did not speak after it.
fn looks_paused(request: &View<'_>, at: Json<'_>) -> bool {
    let next = request.messages.partition_point(|it| it.json.span().start < at.span().start);
    let blocks = request.blocks_of(&request.messages[next - 1]);
    blocks.iter().any(|block| matches!(block.kind, Type::ServerCall | Type::ServerResult))
        && request.messages.get(next).is_none_or(|next| next.role == Role::Assistant)
}

fn check_trailing_text(blocks: &[Block<'_>], report: &mut Report<'_>) {
    if let [.., call, text] = blocks
        && call.kind == Type::ToolUse
        && text.kind == Type::Text
        && !text.is_blank()
        && let Some((id, at)) = call.call_id()
    {
        let draft =
            report.add(&TEXT_AFTER_CALL, text.json, format_args!("this follows the call `{id}`"));
        draft.earlier(at).fill_message("{turn}", at).fill("{ids}", id);
    }
}

fn check_ids(request: &View<'_>, report: &mut Report<'_>) {
    let mut seen = HashMap::new();
    for (number, message) in request.messages.iter().enumerate() {
        let blocks = request.blocks_of(message).iter();
        for block in blocks.filter(|block| matches!(block.kind, Type::ToolUse | Type::ServerCall)) {
            let Some((id, at)) = block.call_id() else { continue };
            let (is_valid, pattern) =
                if block.kind == Type::ServerCall && block.json.is_type("server_tool_use") {
                    let rest = id.strip_prefix("srvtoolu_").unwrap_or_default();
                    (is_identifier(rest) && !rest.contains('-'), "^srvtoolu_[a-zA-Z0-9_]+$")
                } else {
                    (is_identifier(&id), "^[a-zA-Z0-9_-]+$")
                };
            if !is_valid && !is_scrubbed(&id) {
                let text = format_args!("the id `{id}` does not match `{pattern}`");
                report.add(&INVALID_CALL_ID, at, text).fill("{pattern}", pattern);
            } else if let Some((first_number, first)) = seen.insert(id.clone(), (number, at)) {
                let text = format_args!("the id `{id}` is used for a second call");
                let draft =
                    report.add_if_certain(first_number == number, &DUPLICATE_CALL_ID, at, text);
                draft.earlier(first).fill("{type}", block.type_name());
            }
        }
    }
}

impl<'a> Calls<'a> {
    fn open(&mut self, blocks: &[Block<'a>]) {
        let fallback = blocks.iter().rposition(|block| block.kind == Type::Fallback);
        let calls = blocks.iter().enumerate().filter(|(_, block)| block.kind == Type::ToolUse);
        for (position, block) in calls {
            let Some((id, at)) = block.call_id() else { continue };
            let is_repeat = self.by_id.get(&id).is_some_and(|call| call.state == State::Waiting);
            let state = match (is_repeat, Some(position) < fallback) {
                (true, _) => State::Reported,
                (_, true) => State::Declined,
                _ => State::Waiting,
            };
            self.by_id.insert(id.clone(), Call { at, state });
            self.latest.push(id);
        }
    }

    fn answer(&mut self, turn: Json<'a>, blocks: &[Block<'a>], report: &mut Report<'_>) {
        let (mut other_content, mut has_orphan, mut is_ordered) = (None, false, true);
        for block in blocks {
            let Some((id, at)) = block.call_id().filter(|_| block.kind == Type::ToolResult) else {
                other_content = other_content.or(Some(block.json));
                continue;
            };
            let mut call = self.by_id.get_mut(&id);
            match call.as_deref().map(|call| (call.state, call.at)) {
                Some((State::Reported, _)) => continue,
                Some((State::Running | State::Declined, _)) => {}
                Some((State::Waiting, call_at)) => {
                    if let Some(content) = other_content.filter(|_| std::mem::take(&mut is_ordered))
                    {
                        let text = format_args!("this comes before the result of `{id}`");
                        let draft = report.add(&TEXT_BEFORE_RESULT, content, text).earlier(call_at);
                        draft.fill_message("{turn}", call_at).fill("{ids}", &id);
                    }
                }
                Some((State::Answered, first)) if first.span().start > turn.span().start => {
                    let text = format_args!("`{id}` is answered a second time");
                    report.add(&DUPLICATE_RESULT, at, text).earlier(first).fill("{id}", &id);
                }
                Some((State::Answered, _)) | None => {
                    let text = format_args!("the message before has no call with the id `{id}`");
                    report.add(&RESULT_WITHOUT_CALL, at, text).fill("{id}", &id);
                    has_orphan = true;
                    call = None;
                }
            }
            if let Some(call) = call {
                let is_running = block.json.get("status").is_some_and(|it| it.is_str("running"));
                *call =
                    Call { at, state: if is_running { State::Running } else { State::Answered } };
            }
        }
        // A result under the wrong id is one fault, though it also leaves a call unanswered.
        if has_orphan {
            self.take_unanswered();
        }
        self.close(report);
    }

    fn close(&mut self, report: &mut Report<'_>) {
        let unanswered = self.take_unanswered();
        let certain = unanswered.iter().find(|(id, at)| !(self.may_be_paused)(id, *at));
        if let Some((id, at)) = certain.or(unanswered.first()) {
            let ids: Vec<_> = unanswered.iter().map(|(id, _)| &**id).collect();
            let text = format_args!("the call `{id}` has no result in the next message");
            let draft = report.add_if_certain(certain.is_some(), &CALL_WITHOUT_RESULT, *at, text);
            draft.fill_message("{turn}", *at).fill("{ids}", ids.join(", "));
        }
    }

    fn take_unanswered(&mut self) -> Vec<(Cow<'a, str>, Json<'a>)> {
        let give_up = |id| {
            let call = self.by_id.get_mut(&id).filter(|call| call.state == State::Waiting)?;
            call.state = State::Reported;
            Some((id, call.at))
        };
        self.latest.drain(..).filter_map(give_up).collect()
    }
}
