//! Where a request's verdict depends on its surroundings.

use crate::transcript::{assert_finds, check, failing, passing};

const LIVE: &str = "messages\nx-api-key: dummy\nanthropic-version: 2023-06-01\n";

#[test]
fn a_large_budget_depends_on_tools_the_model_and_the_beta() {
    let id = "budget-not-below-max-tokens";
    let interleaver = ("haiku-4-5", "sonnet-4-6");
    let with_beta = format!("{LIVE}anthropic-beta: interleaved-thinking-2025-05-14\n");
    assert_finds(&failing(id, &[interleaver]), &[&format!("warning {id}")]);
    assert_finds(&failing(id, &[interleaver, ("messages\n", LIVE)]), &[&format!("error {id}")]);
    assert_finds(&failing(id, &[interleaver, ("messages\n", &with_beta)]), &[]);
    assert_finds(&failing(id, &[("messages\n", &with_beta)]), &[&format!("error {id}")]);
}

#[test]
fn a_setting_of_a_system_message_needs_its_beta() {
    for (id, beta) in [
        ("per-turn-effort-unsupported", "mid-conversation-output-config-2026-07-01"),
        ("per-turn-effort-unsupported", "per-turn-control-2026-07-01"),
        ("invalid-turn-scoped-message", "mid-conversation-system-clear-at-2026-08-21"),
    ] {
        assert_finds(&passing(id, &[("messages\n", LIVE)]), &["warning missing-beta-header"]);
        assert_finds(
            &passing(id, &[("messages\n", &format!("{LIVE}anthropic-beta: {beta}\n"))]),
            &[],
        );
    }
}

#[test]
fn the_older_output_format_needs_its_beta() {
    let format = "4096, 'output_format': {'type': 'json_schema', 'schema': {'type': 'string'}},";
    let sent =
        |headers: &str| passing("no-messages", &[("4096,", format), ("messages\n", headers)]);
    assert_finds(&sent(LIVE), &["error missing-beta-header"]);
    assert_finds(&sent(&format!("{LIVE}anthropic-beta: structured-outputs-2025-11-13\n")), &[]);
}

#[test]
fn an_unknown_model_is_no_finding() {
    assert_finds(&failing("max-tokens-too-large", &[("sonnet-4-6", "sonnet-9")]), &[]);
    assert_finds(&failing("invalid-advisor-pair", &[("sonnet-4-6", "sonnet-9")]), &[]);
}

#[test]
fn the_new_version_takes_no_sampling_on_any_model() {
    let header = LIVE.replace("2023-06-01", "2026-10-21");
    let request = passing("value-out-of-range", &[("messages\n", &header)]);
    assert_finds(&request, &["error sampling-unsupported"]);
}

#[test]
fn counting_tokens_takes_a_prefill_and_no_max_tokens() {
    let counting = ("/v1/messages", "/v1/messages/count_tokens");
    assert_finds(&failing("prefill-unsupported", &[counting]), &["error forbidden-field"]);
    let valid = failing("prefill-unsupported", &[counting, ("'max_tokens': 4096,", "")]);
    assert_finds(&format!("{valid}< 200\n{{\"input_tokens\": 12}}"), &[]);
    assert_finds(&format!("{valid}< 200\n{{\"tokens\": 12}}"), &["error malformed-response"]);
}

#[test]
fn a_running_call_may_have_more_results() {
    let wait = ("'tools': [", "'tools': [{'type': 'wait_20261101', 'name': 'wait'},");
    let running = ("'14:20'},", "'14:20', 'status': 'running'},");
    assert_finds(&failing("duplicate-tool-result", &[running, wait]), &[]);
}

#[test]
fn a_late_result_is_one_fault() {
    let late = "{'role': 'user', 'content': 'Wait.'}, {'role': 'assistant', 'content': 'Yes.'}, {'role': 'user'";
    let request = passing("tool-use-without-result", &[("{'role': 'user'", late)]);
    assert_finds(&request, &["error tool-use-without-result"]);
}

#[test]
fn the_api_numbers_messages_after_joining_them() {
    let orphan =
        "tide?'}, {'role': 'user', 'content': [{'type': 'tool_result', 'tool_use_id': 'x'}]}";
    let findings = check(&passing("no-messages", &[("tide?'}", orphan)]));
    assert_eq!(findings[0].at.label, "messages.1.content.0.tool_use_id");
    assert!(
        findings[0].refusal.as_ref().unwrap().error.message.starts_with("messages.0.content.1: ")
    );
}

#[test]
fn only_the_refusal_that_names_a_fault_makes_it_a_note() {
    let refused = |message: &str| {
        let error = format!(r#"{{"type":"invalid_request_error","message":"{message}"}}"#);
        format!("{}< 400\n{{\"type\":\"error\",\"error\":{error}}}", failing("no-messages", &[]))
    };
    assert_finds(&refused("messages: at least 1 message is required"), &["note no-messages"]);
    assert_finds(&refused("Your credit balance is too low."), &["error no-messages"]);
}

#[test]
fn a_mistake_made_thousands_of_times_is_reported_twenty_times() {
    let many = "{'role': 'user', 'content': ''},".repeat(5000) + "{'role'";
    assert_eq!(check(&passing("no-messages", &[("{'role'", &many)])).len(), 20);
}

#[test]
fn an_unconfirmed_fact_about_a_model_is_only_a_warning() {
    let too_long = failing("max-tokens-too-large", &[]).replace("sonnet-4-6", "opus-5-6");
    assert_finds(&too_long, &["warning max-tokens-too-large"]);
    let forced = failing("forced-tool-unsupported", &[]).replace("opus-5-5", "sonnet-5-6");
    assert_finds(&forced, &["warning forced-tool-unsupported"]);
}

#[test]
fn a_message_of_another_api_is_one_fault() {
    let request = r#"{"model": "m", "max_tokens": 9, "messages": [{"role": "tool", "content": "x", "tool_call_id": "t"}]}"#;
    assert_finds(&format!("> POST /v1/messages\n{request}\n"), &["error invalid-value"]);
}
