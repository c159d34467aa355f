//! Conversations as the official SDK's tool runner, threads, resumption and fallbacks build them.

use crate::transcript::{assert_finds, check, failing};

const ASK: &str = "{'role': 'user', 'content': 'Tide?'}";
const CREATE: &str = "'thread': {'type': 'create'},";
const TOKEN: &str = "'resumption': {'type': 'enabled', 'token': 't'},";
const CREDIT: &str = "'fallback_credit_token': {'token': 't', 'mode': 'best_effort'},";
const FALLBACK: &str = "{'type': 'fallback', 'from': {'model': 'a'}, 'to': {'model': 'b'}}";
const SEARCH: &str =
    "{'type': 'server_tool_use', 'id': 'srvtoolu_1', 'name': 'web_search', 'input': {}}";
const TEXT: &str = "{'type': 'text', 'text': 'At '}";

fn request(settings: &str, messages: &[&str]) -> String {
    let messages = messages.join(", ");
    format!("> POST /v1/messages\n{{'model': 'claude-opus-5-6', 'max_tokens': 64, {settings} 'messages': [{messages}]}}\n")
        .replace('\'', "\"")
}

fn response(number: u8, stop: &str, blocks: &[&str]) -> String {
    let blocks = blocks.join(", ");
    format!(
        "< 200\n{{'id': 'msg_{number}', 'type': 'message', 'role': 'assistant', 'model': 'm', 'content': [{blocks}], \
         'stop_reason': '{stop}', 'usage': {{'input_tokens': 1, 'output_tokens': 1}}}}\n"
    )
    .replace('\'', "\"")
}

fn after(number: u8) -> String {
    format!("'thread': {{'type': 'continue', 'previous_message_id': 'msg_{number}'}},")
}

fn call(number: u8) -> String {
    format!("{{'type': 'tool_use', 'id': 'toolu_{number}', 'name': 'tide', 'input': {{}}}}")
}

fn thinking(signature: &str) -> String {
    format!("{{'type': 'thinking', 'thinking': '', 'signature': '{signature}'}}")
}

fn said(blocks: &[&str]) -> String {
    format!("{{'role': 'assistant', 'content': [{}]}}", blocks.join(", "))
}

fn results(numbers: &[u8]) -> String {
    let result = |number| format!("{{'type': 'tool_result', 'tool_use_id': 'toolu_{number}'}}");
    format!(
        "{{'role': 'user', 'content': [{}]}}",
        Vec::from_iter(numbers.iter().map(result)).join(", ")
    )
}

#[test]
fn a_token_leaves_the_last_calls_open() {
    let turn = said(&[&call(1)]);
    assert_finds(&request(TOKEN, &[ASK, &turn]), &[]);
    assert_finds(&request(CREDIT, &[ASK, &turn]), &[]);
    assert_finds(&request("", &[ASK, &turn]), &["error tool-use-without-result"]);
    assert_finds(&request(TOKEN, &[ASK, &turn, ASK]), &["error tool-use-without-result"]);
}

#[test]
fn a_paused_turn_goes_back_with_its_calls_unanswered() {
    let tools = "'tools': [{'type': 'web_search_20250305', 'name': 'web_search'}],";
    assert_finds(&request(tools, &[ASK, &said(&[&call(1), SEARCH])]), &[]);
}

#[test]
fn the_runner_never_answers_a_call_of_a_turn_that_paused_without_a_token() {
    let (warning, error) = (["warning tool-use-without-result"], ["error tool-use-without-result"]);
    let (paused, resumed) = (said(&[TEXT, &call(1)]), said(&[&call(2)]));
    let history = |stop, answered| {
        [
            request("", &[ASK]) + &response(1, stop, &[TEXT, &call(1)]),
            request("", &[ASK, &paused]) + &response(2, "tool_use", &[&call(2)]),
            request("", &[ASK, &paused, &resumed, &results(answered)]),
        ]
    };
    assert_finds(&history("pause_turn", &[2]).concat(), &warning);
    assert_finds(&history("pause_turn", &[1]).concat(), &[warning[0], error[0]]);
    assert_finds(&history("tool_use", &[1, 2]).concat(), &error);

    let thread = request(CREATE, &[ASK])
        + &response(1, "pause_turn", &[&call(1)])
        + &request(&after(1), &[])
        + &response(2, "tool_use", &[&call(2)]);
    assert_finds(&(thread.clone() + &request(&after(2), &[&results(&[2])])), &warning);
    assert_finds(&(thread + &request(&after(2), &[&results(&[1])])), &error);

    let tools = "'tools': [{'type': 'web_search_20250305', 'name': 'web_search'}],";
    assert_finds(&request(tools, &[ASK, &said(&[SEARCH, &call(1)])]), &warning);
}

#[test]
fn calls_carry_across_a_resumed_thread() {
    let first = request(CREATE, &[ASK]) + &response(1, "max_tokens", &[&call(1)]);
    let second = request(&(after(1) + TOKEN), &[]) + &response(2, "max_tokens", &[&call(2)]);
    let third = request(&(after(2) + TOKEN), &[]) + &response(3, "tool_use", &[]);
    let answered = |start: &[&str], calls| start.concat() + &request(&after(3), &[&results(calls)]);
    assert_finds(&answered(&[&first, &second, &third], &[1, 2]), &[]);
    assert_finds(&answered(&[&first, &second, &third], &[2]), &["error tool-use-without-result"]);
    assert_finds(
        &answered(&[&first, &second, &third], &[1, 2, 9]),
        &["error tool-result-without-call"],
    );
    assert_finds(&answered(&[&second, &third], &[1, 2]), &[]);
}

#[test]
fn a_call_before_a_fallback_may_go_with_or_without_its_result() {
    let blocks = [&*call(1), SEARCH, FALLBACK, &call(2)];
    let first = request(CREATE, &[ASK]) + &response(1, "tool_use", &blocks);
    for (calls, expected) in
        [(&[2][..], &[][..]), (&[1, 2], &[]), (&[1], &["error tool-use-without-result"])]
    {
        assert_finds(&(first.clone() + &request(&after(1), &[&results(calls)])), expected);
        assert_finds(
            &(first.clone() + &request(CREATE, &[ASK, &said(&blocks), &results(calls)])),
            expected,
        );
    }
}

#[test]
fn a_reply_may_end_normally_after_a_fallback_cut_its_work_short() {
    let unsigned = "{'type': 'thinking', 'thinking': 'So', 'signature': 'c2ln'}";
    assert_finds(
        &(request("", &[ASK])
            + &response(1, "end_turn", &[unsigned, &call(1), SEARCH, FALLBACK, TEXT])),
        &[],
    );
}

#[test]
fn declined_thinking_may_be_dropped_or_kept() {
    let (declined, kept) = (thinking("AAAA"), thinking("BBBB"));
    let tape = |model: &str, sent: &[&str]| {
        let first =
            request("", &[ASK]) + &response(1, "tool_use", &[&declined, FALLBACK, &kept, &call(1)]);
        (first + &request("", &[ASK, &said(sent), &results(&[1])])).replace("opus-5-6", model)
    };
    for model in ["opus-5", "opus-5-6"] {
        assert_finds(&tape(model, &[FALLBACK, &kept, &call(1)]), &[]);
        assert_finds(&tape(model, &[&declined, FALLBACK, &kept, &call(1)]), &[]);
    }
}

#[test]
fn the_fallback_middleware_joins_a_refusal_to_its_retry() {
    let (declined, kept) = (thinking("AAAA"), thinking("BBBB"));
    let refused = request("", &[ASK]) + &response(1, "refusal", &[&declined, TEXT]);
    let retried = request("", &[ASK]) + &response(2, "tool_use", &[&kept, &call(1)]);
    let joined = said(&[&declined, TEXT, &kept, &call(1)]);
    assert_finds(&(refused + &retried + &request("", &[ASK, &joined, &results(&[1])])), &[]);
}

#[test]
fn a_refused_turn_of_a_thread_may_be_sent_again() {
    let first = request(CREATE, &[ASK]) + &response(1, "end_turn", &[TEXT]);
    let twice = |stop| {
        [&*first, &request(&after(1), &[ASK]), &response(2, stop, &[]), &request(&after(1), &[ASK])]
            .concat()
    };
    assert_finds(&twice("refusal"), &[]);
    assert_finds(&twice("end_turn"), &["error thread-already-continued"]);
}

#[test]
fn tools_may_change_right_after_a_compaction() {
    let summary = said(&["{'type': 'compaction', 'content': 'So far', 'signature': 'c2ln'}"]);
    let change = "{'role': 'system', 'content': [{'type': 'tool_removal', 'tool': {'type': 'tool_reference', 'name': 'tide'}}]}";
    assert_finds(&request(CREATE, &[&summary]), &[]);
    assert_finds(&request(CREATE, &[&summary, change]), &[]);
}

#[test]
fn a_thread_refusal_has_the_code_that_the_sdk_recovers_by() {
    let refusal = check(&failing("thread-already-continued", &[])).remove(0).refusal.unwrap();
    let envelope = refusal.error.to_envelope().to_string();
    assert!(
        envelope.contains(r#""details":{"error_code":"thread_already_continued"}"#),
        "{envelope}"
    );
}
