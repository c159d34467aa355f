//! The order of a stream's events, and the lifecycle of its blocks. The parser finds these defects.

use msgtape_protocol::DefectKind;

use super::{fields, framing};
use crate::Rule;
use crate::rule::rules;

rules! {
    "Stream grammar";

    MISSING_START: Error "missing-message-start" {
        summary: "Content comes before any `message_start`.",
        cause: "A gateway consumed the first event to look for an error, and did not pass it on.",
        cure: "Begin with `message_start`.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM,
            "event: message_start\ndata: {'type':'message_start','message':{'id':'msg_1','type':'message','role':'assistant','model':'claude-sonnet-4-6','content':[],'usage':{'input_tokens':25,'output_tokens':4}}}\n\n" => "",
    }
    DUPLICATE_START: Error "duplicate-message-start" {
        summary: "`message_start` is sent twice.",
        cause: "A gateway writes its own and passes on the upstream's, or retries into the same stream.",
        cure: "Send it once. After it, report a failure with an `error` event.",
        evidence: [Sdk, Issue("BerriAI/litellm/pull/32667")],
        example: STREAM,
            "event: ping\ndata: {'type': 'ping'}" => "event: message_start\ndata: {'type':'message_start','message':{'id':'msg_1'}}",
    }
    MISSING_DELTA: Error "missing-message-delta" {
        summary: "`message_stop` comes with no `message_delta` before it.",
        cause: "The upstream ended with no finish reason, and the translator just closed the stream.",
        cure: "Send the stop reason and usage in a `message_delta`.",
        evidence: [Docs("build-with-claude/streaming")],
        example: STREAM,
            "event: message_delta\ndata: {'type':'message_delta','delta':{'stop_reason':'tool_use'},'usage':{'output_tokens':40}}\n\n" => "",
    }
    TRUNCATED: Error "truncated-stream" {
        summary: "The stream ends without `message_stop` or `error`.",
        cause: "A connection broke or timed out, and a proxy ended the body cleanly. The Python SDK \
                returns such a stream as a success. It is a note if the client hung up.",
        cure: "End with an `error` event. In a client, treat the reply as failed.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM, "event: message_stop\ndata: {'type':'message_stop'}\n\n" => "",
    }
    DUPLICATE_STOP: Error "duplicate-message-stop" {
        summary: "`message_stop` is sent twice.",
        cause: "A translator sends it for the finish reason, and again at the upstream's end marker.",
        cure: "Send it once.",
        evidence: [Docs("build-with-claude/streaming"), Issue("katanemo/plano/pull/898")],
        example: STREAM, "event: message_stop" => "event: message_stop\ndata: {'type':'message_stop'}\n\nevent: message_stop",
    }
    EVENT_AFTER_END: Error "event-after-end" {
        summary: "The message goes on after `message_stop` or `error`.",
        cause: "Usage that came late from the upstream was passed on late. After an `error` event, \
                the SDKs read no further.",
        cure: "Hold `message_stop` back until all else is sent.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM,
            "'message_stop'}\n" => "'message_stop'}\n\nevent: message_delta\ndata: {'type':'message_delta','delta':{},'usage':{'output_tokens':41}}\n",
    }
    INDEX_GAP: Error "block-index-gap" {
        summary: "A block's index is not its position in the content.",
        cause: "A gateway removed a block without renumbering, or counts from 1. The SDKs then crash \
                or lose text.",
        cure: "Number the blocks from 0, with no gaps.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM, "'index':1" => "'index':2", "'index':1" => "'index':2", "'index':1" => "'index':2",
    }
    INDEX_REUSED: Error "block-index-reused" {
        summary: "Two blocks have the same index.",
        cause: "A translator numbers tool calls apart from text and thinking.",
        cure: "Use one counter for all blocks.",
        evidence: [Docs("build-with-claude/streaming"), Issue("ollama/ollama/issues/14816")],
        example: STREAM, "'index':1" => "'index':0", "'index':1" => "'index':0", "'index':1" => "'index':0",
    }
    NOT_STARTED: Error "block-not-started" {
        summary: "A delta or a stop names a block that was never started.",
        cause: "The server moved to the next index without a `content_block_start`.",
        cure: "Start each block before its first delta.",
        evidence: [Docs("build-with-claude/streaming"), Issue("Wei-Shaw/sub2api/pull/4294")],
        example: STREAM, "'index':1,'delta'" => "'index':2,'delta'",
    }
    ALREADY_STOPPED: Error "block-already-stopped" {
        summary: "A delta or a stop names a block that has stopped.",
        cause: "The server closes a block at a change of kind, and again at the end.",
        cure: "Stop each block once, after its last delta.",
        evidence: [Docs("build-with-claude/streaming")],
        example: STREAM,
            "event: ping\ndata: {'type': 'ping'}" => "event: content_block_stop\ndata: {'type':'content_block_stop','index':0}",
    }
    NOT_STOPPED: Error "block-not-stopped" {
        summary: "A block is still open at `message_stop`.",
        cause: "The server closes a block only when the next begins. A last block that is cut off by \
                `max_tokens` or the like may stay open.",
        cure: "Stop every block before `message_delta`.",
        evidence: [Docs("build-with-claude/streaming")],
        example: STREAM, "event: content_block_stop\ndata: {'type':'content_block_stop','index':1}\n\n" => "",
    }
    OVERLAP: Warning "overlapping-blocks" {
        summary: "A block starts while another is open.",
        cause: "The server closes all blocks at the end. The API never does, and a client that tracks \
                one current block puts deltas in the wrong one.",
        cure: "Stop each block before the next starts.",
        evidence: [Observed, Issue("crmne/ruby_llm/pull/711")],
        example: STREAM,
            "event: content_block_stop\ndata: {'type':'content_block_stop','index':0}\n\n" => "",
            "event: message_delta" => "event: content_block_stop\ndata: {'type':'content_block_stop','index':0}\n\nevent: message_delta",
    }
    BLOCK_AFTER_DELTA: Error "block-after-message-delta" {
        summary: "A block starts or stops after the stop reason was given.",
        cause: "A gateway joined two upstream responses, or flushed a buffered tool call late.",
        cure: "Send `message_delta` after the last block's stop.",
        evidence: [Docs("build-with-claude/streaming")],
        example: STREAM,
            "event: content_block_start" => "event: message_delta\ndata: {'type':'message_delta','delta':{'stop_reason':'end_turn'},'usage':{'output_tokens':9}}\n\nevent: content_block_start",
    }
    DELTA_MISMATCH: Error "delta-type-mismatch" {
        summary: "A delta is of the wrong kind for its block.",
        cause: "The model went from a tool call or thinking to text, and no new block was started. \
                The SDKs drop the delta.",
        cure: "Start a new block at each change of kind.",
        evidence: [Sdk, Issue("sgl-project/sglang/pull/24294")],
        example: STREAM, "'thinking_delta','thinking'" => "'text_delta','text'",
    }
    INVALID_TOOL_INPUT: Error "tool-input-not-json" {
        summary: "A call's input fragments do not join to a JSON object.",
        cause: "A fragment was lost or sent twice. It is legal after `max_tokens`, and for a tool with \
                eager input streaming. If that is unknown, it is an error only under the stop reason `tool_use`.",
        cure: "Pass on each fragment once. In a client, do not run the call.",
        evidence: [Docs("agents-and-tools/tool-use/fine-grained-tool-streaming"), Sdk],
        example: STREAM [
            "< 200" => "> POST /v1/messages\nx-api-key: dummy\nanthropic-version: 2023-06-01\n{'model': 'claude-sonnet-4-6', 'max_tokens': 64, 'stream': true, 'messages': [{'role': 'user', 'content': 'Hi'}]}\n< 200"
        ], r"'{\'port" => r"'\'port",
    }
}

pub(super) fn rule_for(defect: &DefectKind) -> &'static Rule {
    use DefectKind::*;
    match defect {
        InvalidUtf8 => &framing::INVALID_UTF8,
        UnpairedSurrogate => &framing::SPLIT_SURROGATE,
        InvalidJson(_) => &framing::INVALID_JSON,
        MissingEventName => &framing::MISSING_EVENT_NAME,
        EventNameMismatch { .. } => &framing::EVENT_NAME_MISMATCH,
        DoneSentinel => &framing::DONE_SENTINEL,
        UnterminatedEvent => &framing::UNTERMINATED_EVENT,
        EventTooLarge | ResponseTooLarge | TooManyOpenBlocks => &framing::OVER_LIMIT,
        MalformedEvent(_) => &fields::MALFORMED,
        MissingMessageStart => &MISSING_START,
        DuplicateMessageStart => &DUPLICATE_START,
        MissingMessageDelta => &MISSING_DELTA,
        Truncated => &TRUNCATED,
        DuplicateMessageStop => &DUPLICATE_STOP,
        EventAfterEnd => &EVENT_AFTER_END,
        UnexpectedIndex { .. } => &INDEX_GAP,
        IndexReused(_) => &INDEX_REUSED,
        BlockNotStarted(_) => &NOT_STARTED,
        BlockAlreadyStopped(_) => &ALREADY_STOPPED,
        UnclosedBlock(_) => &NOT_STOPPED,
        OverlappingBlocks(_) => &OVERLAP,
        BlockAfterMessageDelta(_) => &BLOCK_AFTER_DELTA,
        DeltaTypeMismatch { .. } => &DELTA_MISMATCH,
        InvalidToolInput { .. } => &INVALID_TOOL_INPUT,
    }
}

/// Whether the defect means that something which was sent, or meant to be, has not been read.
pub(super) fn leaves_a_gap(defect: &DefectKind) -> bool {
    use DefectKind::*;
    matches!(
        defect,
        InvalidJson(_)
            | MalformedEvent(_)
            | MissingMessageDelta
            | EventAfterEnd
            | BlockNotStarted(_)
            | BlockAlreadyStopped(_)
            | DeltaTypeMismatch { .. }
            | EventTooLarge
            | ResponseTooLarge
            | TooManyOpenBlocks
    )
}
