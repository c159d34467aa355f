//! What a response's blocks mean: signatures, call ids, and calls with their results.

use std::collections::HashMap;

use msgtape_protocol::json::Json;
use msgtape_protocol::{AdvisorOutcome, Block, BlockEnd, BlockKind, BlockRef, Delta, Round};

use super::report::{Report, Spot};
use super::{Permitted, fields, grammar};
use crate::Severity;
use crate::rule::rules;
use crate::shape::{Shape, is_identifier, is_scrubbed};

rules! {
    "Response blocks";

    UNSIGNED: Error "thinking-without-signature" {
        summary: "A thinking block ends with no signature.",
        cause: "A gateway dropped `signature_delta`, or made the block from another provider's reasoning.",
        cure: "Pass the signature on. Without it the block cannot be sent back.",
        evidence: [Docs("build-with-claude/thinking"), Issue("sgl-project/sglang/issues/39752")],
        example: STREAM,
            "event: content_block_delta\ndata: {'type':'content_block_delta','index':0,'delta':{'type':'signature_delta','signature':'c2lnbmVk'}}\n\n" => "",
    }
    EMPTY_SIGNATURE: Warning "empty-signature" {
        summary: "A thinking block's signature is empty.",
        cause: "Servers of open-weight models have nothing to sign with. Anthropic's API refuses the \
                block if the conversation moves there.",
        cure: "In a client, leave such blocks out of what goes to Anthropic.",
        evidence: [Observed, Issue("ggml-org/llama.cpp/pull/18551")],
        example: STREAM, "c2lnbmVk" => "",
    }
    AFTER_SIGNATURE: Warning "delta-after-signature" {
        summary: "A thinking block goes on after its signature.",
        cause: "The signature was sent early, or in pieces. The SDKs keep only the last piece.",
        cure: "Send one `signature_delta`, last in the block.",
        evidence: [Docs("build-with-claude/thinking"), Sdk],
        example: STREAM, "'thinking_delta','thinking':'Look it up.'" => "'signature_delta','signature':'Zmlyc3Q='",
    }
    REPEATED_ID: Error "response-repeats-call-id" {
        summary: "Two calls in one response have the same id.",
        cause: "A translator makes ids from the tool's name, or starts a block for each fragment.",
        cure: "Give each call an id of its own, or the next request is refused.",
        evidence: [Observed],
        example: MESSAGE,
            "{'type': 'advisor_tool_result'" => "{'type': 'server_tool_use', 'id': 'srvtoolu_1', 'name': 'advisor', 'input': {}},\n    {'type': 'advisor_tool_result'",
    }
    UNUSABLE_ID: Warning "response-call-id-invalid" {
        summary: "A call's id has characters that the API would refuse in the next request.",
        cause: "It was passed through from another provider.",
        cure: "Use only letters, digits, `_` and `-`.",
        evidence: [Observed, Issue("HKUDS/nanobot/pull/4356")],
        example: STREAM, "toolu_1" => "get_tide:0",
    }
    ADVISOR_INPUT: Warning "advisor-call-with-input" {
        summary: "An advisor call has input.",
        cause: "A gateway emulates the advisor with an ordinary tool. The API passes it no question.",
        cure: "Send `{}`.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool")],
        example: MESSAGE, "'input': {}" => "'input': {'question': 'When?'}",
    }
    UNANSWERED: Error "response-call-without-result" {
        summary: "The turn ends, but an advisor or other server call has no result.",
        cause: "A gateway dropped a result block that it does not know. A call may stay open only at \
                `pause_turn` or `tool_use`. For tools other than the advisor it is a warning.",
        cure: "Pass on every block. In a client, leave the call out of the history.",
        evidence: [Docs("agents-and-tools/tool-use/server-tools"), Issue("anthropics/claude-code/issues/64323")],
        example: MESSAGE,
            "    {'type': 'advisor_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': {'type': 'advisor_result', 'text': 'Wait.'}},\n" => "",
    }
    UNASKED: Error "response-result-without-call" {
        summary: "An advisor or other server result answers no open call.",
        cause: "A gateway dropped the `server_tool_use`, or repeated the result. The result of a call \
                that was pending in the request comes first in the response.",
        cure: "Pass on every block, once and in order.",
        evidence: [Docs("agents-and-tools/tool-use/server-tools")],
        example: MESSAGE,
            "{'type': 'server_tool_use', 'id': 'srvtoolu_1', 'name': 'advisor', 'input': {}}" => "{'type': 'text', 'text': 'Asking.'}",
    }
    PENDING_IGNORED: Error "pending-call-not-answered" {
        summary: "The request left a server call pending, and the turn ends without its result.",
        cause: "A gateway dropped a result whose call it had not seen in the same response. For tools \
                other than the advisor it is a warning.",
        cure: "Pass on the result that opens the response.",
        evidence: [Docs("agents-and-tools/tool-use/server-tools"), Docs("agents-and-tools/tool-use/advisor-tool")],
        example: ADVISED ["  ]\n}\n" => "  ]\n}\n< 200\n{
  'id': 'msg_2', 'type': 'message', 'role': 'assistant', 'model': 'claude-sonnet-5', 'content': [
    {'type': 'advisor_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': {'type': 'advisor_result', 'text': 'Wait.'}},
    {'type': 'text', 'text': 'Sail at 14:20.'}
  ], 'stop_reason': 'end_turn', 'usage': {'input_tokens': 60, 'output_tokens': 9}\n}\n"],
            "    {'type': 'advisor_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': {'type': 'advisor_result', 'text': 'Wait.'}},\n" => "",
    }
    NAMELESS_CALL: Error "response-call-without-name" {
        summary: "A call's `name` is empty.",
        cause: "A translator started the block before the upstream had sent the name.",
        cure: "Hold the block back until the name is known, or the next request is refused.",
        evidence: [Issue("router-for-me/CLIProxyAPI/pull/2926")],
        example: STREAM, "'name':'get_tide'" => "'name':''",
    }
}

#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// The thinking blocks that are open.
    thinking: Vec<OpenThinking>,
    /// The ordinal and start of the first thinking block that ended with no signature.
    unsigned: Option<(usize, Spot)>,
    calls: HashMap<String, Call>,
    /// The results that answer no call.
    strays: Vec<Stray>,
    /// The names of the tools whose input is not JSON, by index.
    bad_inputs: HashMap<u64, String>,
    started: usize,
    has_own_content: bool,
    has_scrubbed_ids: bool,
    /// Whether the latest client call came from code execution.
    is_called_by_code: bool,
    pub first_client_call: Option<Spot>,
    /// How many advisor calls gave advice, and how many had any result.
    pub advice: (usize, usize),
}

#[derive(Debug)]
struct OpenThinking {
    ordinal: usize,
    start: Spot,
    /// Its latest `signature_delta`.
    signature: Option<Spot>,
}

#[derive(Debug)]
struct Call {
    kind: BlockKind,
    at: Spot,
    is_open: bool,
}

#[derive(Debug)]
struct Stray {
    id: String,
    at: Spot,
    earlier: Option<Spot>,
    is_certain: bool,
}

impl Blocks {
    pub fn start(&mut self, at: BlockRef, start: Json<'_>, asked: &Permitted, report: &mut Report) {
        self.started += 1;
        let spot = report.cursor.spot(start);
        let is_result = at.kind == BlockKind::ServerResult
            || start.text("type").is_some_and(|name| name.ends_with("_tool_result"));
        match (start.text("id"), start.text("tool_use_id")) {
            _ if at.kind == BlockKind::Thinking => {
                self.thinking.push(OpenThinking {
                    ordinal: at.ordinal,
                    start: spot,
                    signature: None,
                });
            }
            // With its index repeated too, it is one start event that was sent twice.
            (Some(id), _) | (_, Some(id))
                if report.has(&grammar::INDEX_REUSED)
                    && self.calls.get(&*id).is_some_and(|call| call.kind == at.kind) => {}
            (Some(id), _) if at.kind.is_call() => {
                if at.kind == BlockKind::ToolUse {
                    self.is_called_by_code =
                        start.non_null("caller").is_some_and(|it| !it.is_type("direct"));
                }
                if let Some(name) = start.get("name").filter(|name| name.is_str("")) {
                    report.add(
                        &NAMELESS_CALL,
                        report.cursor.spot(name),
                        None,
                        "the call has no name",
                    );
                }
                self.call(&id, at.kind, spot, report);
            }
            (_, Some(id)) if is_result => {
                self.has_scrubbed_ids |= is_scrubbed(&id) && !self.calls.contains_key(&*id);
                self.result(&id, at.kind, spot, asked);
                // The calls that running code made to the client are over when its result comes.
                self.first_client_call.take_if(|_| self.is_called_by_code);
            }
            // What the model that declined left unfinished is of no further use.
            _ if at.kind == BlockKind::Fallback => {
                (self.first_client_call, self.unsigned) = (None, None);
                self.calls.retain(|_, call| !call.is_open);
            }
            _ => report.has_gap |= at.kind.is_call() || is_result,
        }
        let is_marker =
            matches!(at.kind, BlockKind::Compaction | BlockKind::Fallback | BlockKind::Notice);
        self.has_own_content |= !is_result && !is_marker;
    }

    #[inline]
    pub fn delta(&mut self, at: BlockRef, delta: Delta<'_>, report: &mut Report) {
        match delta {
            Delta::Thinking(_) | Delta::Signature(_) => self.thinking_delta(at, delta, report),
            Delta::Unknown(delta) => {
                let name = delta.get("type").unwrap_or(delta);
                fields::check(&Shape::Known(&[]), name, report);
            }
            _ => {}
        }
    }

    pub fn end(&mut self, at: BlockRef, block: &Block, end: BlockEnd, report: &mut Report) {
        if let Some(position) = self.thinking.iter().rposition(|open| open.ordinal == at.ordinal) {
            let open = self.thinking.remove(position);
            let is_given_empty =
                !report.cursor.is_in_a_stream() && block.fields.text("signature").is_some();
            match open.signature.or(is_given_empty.then_some(open.start)) {
                _ if end != BlockEnd::Stopped || block.signature().is_some() => {}
                Some(empty) => report.add(&EMPTY_SIGNATURE, empty, None, "the signature is empty"),
                None => self.unsigned = self.unsigned.or(Some((at.ordinal, open.start))),
            }
        }
        let id = block.call_id().unwrap_or_default();
        if end == BlockEnd::Withdrawn && at.kind.is_call() {
            let withdrawn = self.calls.remove(id).map(|call| call.at);
            self.first_client_call.take_if(|first| Some(*first) == withdrawn);
        } else if at.kind.is_call() && block.fields.text("input").is_some() {
            self.bad_inputs.insert(at.index, block.fields.text("name").unwrap_or_default().into());
        } else if at.kind == BlockKind::AdvisorCall
            && block.fields.raw("input").is_some_and(|input| input != "{}")
            && let Some(call) = self.calls.get(id)
        {
            report.add(&ADVISOR_INPUT, call.at, None, "the advisor call's input is not `{}`");
        } else if let Some(outcome) = block.advisor_outcome() {
            self.advice.0 += usize::from(matches!(outcome, AdvisorOutcome::Advice(_)));
            self.advice.1 += 1;
        }
    }

    pub fn tool_with_bad_input(&self, index: u64) -> &str {
        self.bad_inputs.get(&index).map_or("", String::as_str)
    }

    /// An abrupt stop can fall before the last block's signature.
    pub fn check_unsigned(&self, round: &Round, report: &mut Report) {
        let is_cut_short = |ordinal: usize| round.stopped_abruptly() && ordinal + 1 == self.started;
        if let Some((_, at)) = self.unsigned.filter(|(ordinal, _)| !is_cut_short(*ordinal)) {
            report.add(&UNSIGNED, at, None, "the thinking block has no signature");
        }
    }

    /// For a response that reached its end. `stop` is the place of its stop reason.
    pub fn check_pairs(&self, round: &Round, asked: &Permitted, stop: Spot, report: &mut Report) {
        if self.has_scrubbed_ids {
            return;
        }
        let severity = |is_certain| if is_certain { Severity::Error } else { Severity::Warning };
        for Stray { id, at, earlier, is_certain } in &self.strays {
            let text = format_args!("no call with the id `{id}` awaits this result");
            report.add_as(severity(*is_certain), &UNASKED, *at, *earlier, text);
        }
        // A result under the wrong id is one fault, though it also leaves a call unanswered.
        let reason = round.stop_reason.as_deref().unwrap_or_default();
        if !matches!(reason, "end_turn" | "stop_sequence") || !self.strays.is_empty() {
            return;
        }
        let mut open: Vec<_> = self.calls.iter().filter(|(_, call)| call.is_open).collect();
        open.sort_by_key(|(_, call)| call.at.0.start);
        // Beside a client call, what is wrong is the stop reason.
        for (id, call) in open.into_iter().filter(|_| self.first_client_call.is_none()) {
            let text =
                format_args!("the turn ends with `{reason}`, but the call `{id}` has no result");
            let is_certain = call.kind == BlockKind::AdvisorCall;
            report.add_as(severity(is_certain), &UNANSWERED, stop, Some(call.at), text);
        }
        for (id, is_advisor) in asked.pending.iter().flatten() {
            if !self.calls.contains_key(id) {
                let text = format_args!(
                    "the turn ends, but the request's pending call `{id}` has no result"
                );
                report.add_as(severity(*is_advisor), &PENDING_IGNORED, stop, None, text);
            }
        }
    }

    pub fn has_unanswered_calls(&self) -> bool {
        self.calls.values().any(|call| call.is_open) || !self.strays.is_empty()
    }

    fn thinking_delta(&mut self, at: BlockRef, delta: Delta<'_>, report: &mut Report) {
        let Some(open) = self.thinking.iter_mut().rfind(|open| open.ordinal == at.ordinal) else {
            return;
        };
        if let Some(signature) = open.signature.take() {
            report.add(
                &AFTER_SIGNATURE,
                signature,
                None,
                "this signature is not the block's last delta",
            );
        }
        if matches!(delta, Delta::Signature(_)) {
            open.signature = Some(report.cursor.event());
        }
    }

    fn call(&mut self, id: &str, kind: BlockKind, at: Spot, report: &mut Report) {
        if kind == BlockKind::ToolUse {
            self.first_client_call.get_or_insert(at);
        }
        let call = Call { kind, at, is_open: kind != BlockKind::ToolUse };
        if let Some(first) = self.calls.insert(id.into(), call) {
            let text = format_args!("the id `{id}` is used for a second call");
            report.add(&REPEATED_ID, at, Some(first.at), text);
        } else if !is_identifier(id) {
            report.add(&UNUSABLE_ID, at, None, format_args!("`{id}` is not a valid call id"));
        }
    }

    fn result(&mut self, id: &str, kind: BlockKind, at: Spot, asked: &Permitted) {
        let earlier = self.calls.insert(id.into(), Call { kind, at, is_open: false });
        let is_awaited = match (&earlier, &asked.pending) {
            (Some(call), _) => call.is_open,
            (None, Some(pending)) => pending.contains_key(id),
            (None, None) => !self.has_own_content,
        };
        if !is_awaited {
            let is_certain = kind == BlockKind::AdvisorResult;
            let earlier = earlier.map(|call| call.at);
            self.strays.push(Stray { id: id.into(), at, earlier, is_certain });
        }
    }
}
