//! Writes a staged reply as an OpenAI chat completion, for gateways that translate.

use msgtape_protocol::json::{Field, Object};
use msgtape_protocol::{Block, BlockKind};

use super::reply::{INPUT_TOKENS, OUTPUT_TOKENS, laid_over};
use super::{Quirk, StagedReply};

const DELTA_FIELDS: [(&str, &str); 3] =
    [("content", r#""""#), ("reasoning_content", r#""""#), ("tool_calls", "[]")];

pub(super) fn completion(reply: &StagedReply) -> String {
    let mut message = object([("role", "assistant".into())]);
    let (calls, prose): (Vec<_>, Vec<_>) = reply.blocks().into_iter().partition(is_call);
    for block in &prose {
        message.append(prose_field(reply, block), block.prose().unwrap_or_default());
    }
    if message.get("content").is_none() {
        message.set("content", Field::null());
    }
    if !calls.is_empty() {
        let whole = |block| call(block, arguments(reply, block));
        message.set("tool_calls", Field::array(calls.iter().map(whole)));
    }
    let choice = finished(reply, object([("index", 0.into()), ("message", message.into())]));
    envelope("chat.completion", [choice]).with("usage", usage(reply)).to_string()
}

/// As from OpenAI, a last chunk has the usage only if the request asks for it.
pub(super) fn stream(reply: &StagedReply, include_usage: bool) -> String {
    let has = |quirk| reply.quirks.contains(&quirk);
    let choice = |mut delta: Object| {
        for (key, empty) in
            DELTA_FIELDS.into_iter().filter(|_| has(Quirk::NullFields) || has(Quirk::EmptyFields))
        {
            if delta.get(key).is_none() {
                delta.set(
                    key,
                    Field::Raw(if has(Quirk::NullFields) { "null" } else { empty }.into()),
                );
            }
        }
        object([("index", 0.into()), ("delta", delta.into()), ("finish_reason", Field::null())])
    };
    let chunk = |choice: Option<Object>| envelope("chat.completion.chunk", choice);
    let mut deltas = deltas(reply);
    let last = has(Quirk::FinishWithContent).then(|| deltas.pop()).flatten().unwrap_or_default();
    let mut chunks = Vec::from_iter(has(Quirk::NoChoicesFirst).then(|| chunk(None)));
    chunks.extend(deltas.into_iter().map(|delta| chunk(Some(choice(delta)))));
    let finish = chunk(Some(finished(reply, choice(last))));
    if has(Quirk::ErrorChunk) {
        chunks.splice(3.., [error(500, &reply.error)]);
    } else if has(Quirk::UsageWithFinish) {
        chunks.push(finish.with("usage", usage(reply)));
    } else {
        chunks.push(finish);
        chunks.extend(include_usage.then(|| chunk(None).with("usage", usage(reply))));
    }
    let done = (!has(Quirk::NoDone) && !has(Quirk::ErrorChunk)).then(|| "[DONE]".into());
    let data = chunks.iter().map(Object::to_string).chain(done);
    data.map(|data| format!("data: {data}\n\n")).collect()
}

pub(super) fn error(status: u16, message: &str) -> Object {
    let (error_type, code) = match status {
        401 => ("invalid_request_error", "invalid_api_key".into()),
        429 => ("requests", "rate_limit_exceeded".into()),
        500.. => ("server_error", Field::null()),
        _ => ("invalid_request_error", Field::null()),
    };
    let fields = [
        ("message", message.into()),
        ("type", error_type.into()),
        ("param", Field::null()),
        ("code", code),
    ];
    object([("error", object(fields).into())])
}

fn deltas(reply: &StagedReply) -> Vec<Object> {
    let has = |quirk| reply.quirks.contains(&quirk);
    let of_calls = |calls: &[Object]| object([("tool_calls", Field::array(calls))]);
    let mut deltas = vec![object([("role", "assistant".into()), ("content", "".into())])];
    // Each fragment of a call, after its place among that call's fragments.
    let (mut fragments, mut index) = (Vec::new(), 0);
    let blocks = reply.blocks();
    for run in blocks.chunk_by(|a, b| is_call(a) && is_call(b)) {
        for block in run {
            if is_call(block) {
                fragments.extend(call_fragments(reply, block, index).into_iter().enumerate());
                index += 1;
            }
            let pieces = pieces(block.prose().unwrap_or_default(), reply.delta_chars);
            deltas.extend(pieces.map(|piece| object([(prose_field(reply, block), piece.into())])));
        }
        if has(Quirk::InterleavedCalls) {
            fragments.sort_by_key(|(nth, _)| *nth);
        }
        let calls: Vec<_> = fragments.drain(..).map(|(_, fragment)| fragment).collect();
        let together = if has(Quirk::CallsInOneChunk) { usize::MAX } else { 1 };
        deltas.extend(calls.chunks(together).map(of_calls));
    }
    deltas
}

fn call_fragments(reply: &StagedReply, block: &Block, index: u64) -> Vec<Object> {
    let has = |quirk| reply.quirks.contains(&quirk);
    let indexed = |fragment: Object| laid_over(object([("index", index.into())]), &fragment);
    if has(Quirk::WholeCalls) || has(Quirk::CallsInOneChunk) {
        return vec![indexed(call(block, arguments(reply, block)))];
    }
    let fragment = |piece: String| {
        let id = block.call_id().filter(|_| has(Quirk::RepeatedIds));
        let fragment = Object::from_iter(id.map(|id| ("id", id.into())));
        fragment.with("function", object([("arguments", piece.into())]))
    };
    let rest = pieces(arguments(reply, block), reply.delta_chars).map(fragment);
    [call(block, "")].into_iter().chain(rest).map(indexed).collect()
}

fn call(block: &Block, arguments: &str) -> Object {
    let text = |key| block.fields.text(key).unwrap_or_default().into();
    let function = object([("name", text("name")), ("arguments", arguments.into())]);
    object([("id", text("id")), ("type", "function".into()), ("function", function.into())])
}

fn arguments<'a>(reply: &StagedReply, block: &'a Block) -> &'a str {
    let input = block.fields.raw("input").or(block.fields.text("input"));
    input.filter(|_| !reply.quirks.contains(&Quirk::NoArguments)).unwrap_or_default()
}

fn prose_field(reply: &StagedReply, block: &Block) -> &'static str {
    match block.kind {
        BlockKind::Thinking if reply.quirks.contains(&Quirk::ReasoningField) => "reasoning",
        BlockKind::Thinking => "reasoning_content",
        _ => "content",
    }
}

fn finished(reply: &StagedReply, choice: Object) -> Object {
    let natural = if reply.has_calls() { "tool_calls" } else { "stop" };
    laid_over(
        choice.with("finish_reason", reply.stop.as_deref().unwrap_or(natural)),
        &reply.closing.0,
    )
}

fn usage(reply: &StagedReply) -> Object {
    let plain = object([
        ("prompt_tokens", INPUT_TOKENS.into()),
        ("completion_tokens", OUTPUT_TOKENS.into()),
        ("total_tokens", (INPUT_TOKENS + OUTPUT_TOKENS).into()),
    ]);
    laid_over(plain, &reply.usage.0)
}

fn envelope(kind: &str, choices: impl IntoIterator<Item = Object>) -> Object {
    object([
        ("id", "chatcmpl-Synthetic".into()),
        ("object", kind.into()),
        ("created", 1_767_225_600.into()),
        ("model", "synthetic".into()),
        ("choices", Field::array(choices)),
    ])
}

fn object<const N: usize>(fields: [(&str, Field); N]) -> Object {
    fields.into_iter().collect()
}

fn is_call(block: &Block) -> bool {
    block.kind == BlockKind::ToolUse
}

fn pieces(text: &str, chars: usize) -> impl Iterator<Item = String> {
    let mut rest = text.chars().peekable();
    std::iter::from_fn(move || rest.peek().is_some().then(|| rest.by_ref().take(chars).collect()))
}
