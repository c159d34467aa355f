//! A block is judged only when something ties it to one response.

use crate::transcript::{assert_finds, check, failing, passing};

const ALTERED: &str = "thinking-signature-altered";
const PREFIX: &str = "thinking-prefix-changed";

/// One exchange on a model that checks prefixes. `history` is the messages after the first.
fn exchange(history: &str, reply: &str) -> String {
    let text = format!(
        "> POST /v1/messages\n{{'model': 'claude-opus-5-6', 'max_tokens': 64, 'messages': \
         [{{'role': 'user', 'content': 'Hi'}}{history}]}}\n< 200\n{{'id': 'REDACTED', 'type': 'message', \
         'role': 'assistant', 'model': 'claude-opus-5-6', 'content': [{reply}], \
         'stop_reason': 'end_turn', 'usage': {{'input_tokens': 1, 'output_tokens': 1}}}}\n"
    );
    text.replace('\'', "\"")
}

fn reply(signature: &str, text: &str) -> String {
    format!(
        "{{'type': 'thinking', 'thinking': '', 'signature': '{signature}'}}, {{'type': 'text', 'text': '{text}'}}"
    )
}

fn turn(blocks: &str) -> String {
    format!(
        ", {{'role': 'assistant', 'content': [{blocks}]}}, {{'role': 'user', 'content': 'More'}}"
    )
}

#[test]
fn an_altered_signature_points_at_the_exchange_that_served_it() {
    let earlier = check(&failing(ALTERED, &[])).remove(0).earlier.unwrap();
    assert_eq!(earlier.exchange, Some(1));
}

#[test]
fn omitted_thinking_is_tied_by_its_history_and_the_reply() {
    let first = exchange("", &reply("AAAA", "Hello"));
    let second = |signature, text| first.clone() + &exchange(&turn(&reply(signature, text)), "");
    assert_finds(&second("AAAA", "Hello"), &[]);
    assert_finds(&second("AAAB", "Hello"), &[&format!("error {ALTERED}")]);
    assert_finds(&second("AAAB", "From another recording"), &[]);
}

#[test]
fn either_branch_of_a_repeated_question_may_go_on() {
    let asked_twice =
        exchange("", &reply("AAAA", "Hello")) + &exchange("", &reply("BBBB", "Hello"));
    for signature in ["AAAA", "BBBB"] {
        assert_finds(
            &(asked_twice.clone() + &exchange(&turn(&reply(signature, "Hello")), "")),
            &[],
        );
    }
}

#[test]
fn a_signature_scrubbed_on_one_side_proves_nothing() {
    assert_finds(&passing(ALTERED, &[("Zmlyc3Q=", "REDACTED")]), &[]);
}

#[test]
fn thinking_may_go_from_either_end_but_not_from_between() {
    let replies = [reply("AAAA", "One"), reply("BBBB", "Two"), reply("CCCC", "Three")];
    let history = |turns: usize| replies[..turns].iter().map(|it| turn(it)).collect::<String>();
    let tape: String = (0..3).map(|at| exchange(&history(at), &replies[at])).collect();
    let without = |signature: &str| {
        let block = format!("{{'type': 'thinking', 'thinking': '', 'signature': '{signature}'}}, ");
        tape.clone() + &exchange(&history(3).replace(&block, ""), "")
    };
    assert_finds(&without("AAAA"), &[]);
    assert_finds(&without("CCCC"), &[]);
    assert_finds(&without("BBBB"), &[&format!("error {PREFIX}")]);
}

#[test]
fn the_prefix_is_blind_to_form_and_caching() {
    let blocks = "[{'text': 'When should we sail?', 'type': 'text', 'cache_control': {'type': 'ephemeral'}}]";
    assert_finds(&passing(PREFIX, &[("'When should we sail?'", blocks)]), &[]);
    assert_finds(&passing(PREFIX, &[("we sail", "I sail")]), &[&format!("error {PREFIX}")]);
}

#[test]
fn a_changed_prefix_is_fine_where_blocks_are_dropped() {
    let binding = "4096, 'thinking': {'type': 'adaptive', 'block_binding': {'prefix_mismatch_behavior': 'drop_block'}},";
    assert_finds(&failing(PREFIX, &[("4096,", binding)]), &[]);
}

#[test]
fn a_thread_is_joined_to_the_response_that_it_names() {
    let id = "thread-already-continued";
    assert_finds(&passing(id, &[("toolu_1", "toolu_2")]), &["error tool-result-without-call"]);
    let unanswered =
        ("[{'type': 'tool_result', 'tool_use_id': 'toolu_1', 'content': '14:20'}]", "'Hi'");
    assert_finds(&passing(id, &[unanswered]), &["error tool-use-without-result"]);
    assert_finds(&passing(id, &[("toolu_1", "toolu_2"), ("msg_1", "msg_elsewhere")]), &[]);
}

#[test]
fn a_blanked_signature_is_not_also_a_changed_prefix() {
    let blanked =
        passing(ALTERED, &[("Zmlyc3Q=", "")]).replace("claude-sonnet-5", "claude-opus-5-6");
    assert_finds(&blanked, &["error thinking-signature-empty"]);
}
