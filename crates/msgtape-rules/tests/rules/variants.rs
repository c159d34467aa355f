//! The further ways to break a rule, and what only looks like them.

use crate::transcript::{assert_finds, check, failing, passing};

/// Puts each text in place of `old` in a rule's passing example, and expects that one verdict.
#[track_caller]
fn assert_each(id: &str, old: &str, expected: &str, texts: &[&str]) {
    let expected = Vec::from_iter(Some(expected).filter(|verdict| !verdict.is_empty()));
    texts.iter().for_each(|text| assert_finds(&passing(id, &[(old, text)]), &expected));
}

#[test]
fn a_tool_schema_is_held_to_the_draft() {
    let (id, old) = ("tool-schema-invalid", "{'type': 'number'}");
    let invalid = [
        "{'type': 'int'}",
        "{'type': ['string', 'string']}",
        "{'type': 'string', 'required': true}",
        "{'type': 'object', 'required': ['a', 'a']}",
        "{'type': 'number', 'minimum': 0, 'exclusiveMinimum': true}",
        "{'type': 'string', 'maxLength': '5'}",
        "{'anyOf': []}",
        "{'enum': 'a'}",
        "{'properties': {'a': 'string'}}",
        "{'properties': []}",
    ];
    assert_each(id, old, "error tool-schema-invalid", &invalid);
    assert_each(id, old, "warning tool-schema-invalid", &["{'description': null}"]);
    let valid = [
        "true",
        "{}",
        "{'type': ['string', 'null'], 'nullable': true, 'default': {'type': 5}}",
        "{'properties': {'type': {'type': 'string'}, 'required': {}, '$filter': {}}}",
        "{'oneOf': [{'const': 1}], 'enum': [], 'minItems': 2.0}",
    ];
    assert_each(id, old, "", &valid);
}

#[test]
fn a_strict_schema_takes_only_what_a_grammar_can_express() {
    let (id, old) = ("strict-schema-untyped", "{'type': 'string'}");
    let unsupported = [
        "{'type': 'array', 'items': {'type': 'string'}, 'minItems': 2}",
        "{'type': 'array', 'items': {'type': 'string'}, 'maxItems': 2}",
        "{'type': 'array', 'items': [{'type': 'string'}]}",
        "{'oneOf': [{'type': 'string'}]}",
        "{'type': 'string', 'anyOf': [{'type': 'string'}]}",
        "{'type': 'string', 'format': 'color'}",
        "{'type': 'string', 'pattern': '^(?!a)'}",
        r"{'type': 'string', 'pattern': '(a)\\1'}",
        r"{'type': 'string', 'pattern': '\\bword'}",
    ];
    assert_each(id, old, "error strict-schema-keyword-unsupported", &unsupported);
    assert_each(id, old, "error strict-schema-untyped", &["{'title': 'Any'}"]);
    assert_each(
        id,
        old,
        "error strict-schema-enum-mismatch",
        &["{'type': 'string', 'enum': ['a', null]}"],
    );
    let supported = [
        "{'type': 'array', 'items': {'type': 'string'}, 'minItems': 1}",
        "{'type': 'string', 'minLength': 2, 'format': 'email'}",
        r"{'type': 'string', 'pattern': '^(?:a|[(?=\\b])\\\\b$'}",
        "{'anyOf': [{'type': 'string', 'enum': ['a']}, {'type': 'null'}], 'default': null}",
        "{'const': 'a'}",
    ];
    assert_each(id, old, "", &supported);
}

#[test]
fn a_result_is_judged_by_its_parts() {
    let (id, old) = ("tool-result-without-call", "'14:20'");
    let found = "{'type': 'search_result', 'source': 's', 'title': 't', 'content': [{'type': 'text', 'text': 'x'}]}";
    let marked = "{'type': 'text', 'text': 'x', 'cache_control': {'type': 'ephemeral'}}";
    let plain = "{'type': 'text', 'text': 'x'}";
    assert_each(id, old, "error error-result-empty", &["[], 'is_error': true"]);
    assert_each(id, old, "error empty-text-block", &["[{'type': 'text', 'text': ''}]"]);
    assert_each(id, old, "error tool-result-content-mixed", &[&format!("[{found}, {plain}]")]);
    assert_each(
        id,
        old,
        "warning search-result-empty",
        &[&format!("[{}]", found.replace(plain, ""))],
    );
    assert_each(id, old, "error cache-control-inside-result", &[&format!("[{marked}, {marked}]")]);
    assert_each(id, old, "error cache-control-inside-result", &[&format!("[{marked}, {plain}]")]);
    assert_each(id, old, "warning invalid-result-status", &["'x', 'status': 'running'"]);
    assert_each(
        id,
        old,
        "",
        &["''", "[]", &format!("[{found}, {found}]"), &format!("[{plain}, {marked}]")],
    );
}

#[test]
fn what_belongs_to_a_stream_or_another_api_is_no_block() {
    let blocks = [
        "[{'type': 'input_json_delta', 'partial_json': ''}]",
        "[{'type': 'input_text', 'text': 'Hi'}]",
        "[{'type': 'incomplete_text', 'text': 'Hi'}]",
        "[{'type': 'document', 'source': {'type': 'text', 'media_type': 'text/markdown', 'data': 'x'}}]",
    ];
    assert_each("no-messages", "'When is high tide?'", "error invalid-value", &blocks);
}

#[test]
fn settings_have_their_limits() {
    let expect = |verdict, settings: &[&str]| {
        settings
            .iter()
            .for_each(|it| assert_each("no-messages", "4096", verdict, &[&format!("4096, {it}")]));
    };
    expect(
        "error value-out-of-range",
        &[
            "'top_k': -5",
            "'context_management': {'edits': [{'type': 'compact_20260112', 'trigger': {'type': 'input_tokens', 'value': 9}}]}",
        ],
    );
    expect(
        "error invalid-value",
        &[
            "'output_config': {'effort': 'minimal'}",
            "'output_config': {'format': {'type': 'json_object'}}",
            "'cache_control': {'type': 'ephemeral', 'ttl': '10m'}",
            "'tools': [{'type': 'text_editor_20250728', 'name': 'str_replace_editor'}]",
        ],
    );
    expect(
        "error forbidden-field",
        &[
            "'thinking': {'type': 'adaptive', 'budget_tokens': 2000}",
            "'tools': [{'type': 'bash_20250124', 'name': 'bash', 'description': 'Runs'}]",
        ],
    );
    expect(
        "error missing-field",
        &["'tools': [{'type': 'computer_20251124', 'name': 'computer'}]"],
    );
    expect("error parameter-unsupported", &["'speed': 'fast'"]);
    expect(
        "error invalid-stop-sequence",
        &[&format!("'stop_sequences': ['{}']", "x".repeat(2501))],
    );
    expect(
        "error invalid-user-id",
        &[&format!("'metadata': {{'user_id': '{}'}}", "x".repeat(513))],
    );
    expect(
        "",
        &[
            "'top_k': -1",
            "'tool_choice': {'type': 'auto'}",
            r"'stop_sequences': ['\nUser:']",
            "'speed': 'standard'",
        ],
    );
}

#[test]
fn a_name_in_the_history_may_have_200_characters() {
    let name = |length| format!("'name': '{}'", "é".repeat(length));
    let id = "string-length-out-of-range";
    assert_each(id, "'name': 'get_tide'", "", &[&name(200)]);
    assert_each(id, "'name': 'get_tide'", &format!("error {id}"), &[&name(201)]);
}

#[test]
fn many_images_have_a_lower_limit() {
    // Only the width differs, in the header of a PNG.
    let sized = |width: &str, others: &str| {
        let edits =
            [("UgAAAAEA", width), ("{'type': 'text'", &format!("{others}{{'type': 'text'"))];
        passing("image-dimensions-too-large", &edits)
    };
    let (pixels_2560, pixels_4096) = ("UgAACgAA", "UgAAEAAA");
    assert_finds(&sized(pixels_4096, ""), &[]);
    assert_finds(&sized(pixels_4096, "<20 images>"), &["error image-dimensions-too-large"]);
    assert_finds(&sized(pixels_2560, "<20 images>"), &["warning image-dimensions-too-large"]);
}

#[test]
fn data_that_the_api_took_was_replaced_by_the_recorder() {
    let reply = passing("response-repeats-call-id", &[]);
    assert_finds(&(failing("media-unreadable", &[]) + &reply), &[]);
}

#[test]
fn context_management_needs_its_beta() {
    let edit =
        ("4096,", "4096, 'context_management': {'edits': [{'type': 'clear_tool_uses_20250919'}]},");
    assert_finds(&passing("missing-api-key", &[edit]), &["warning missing-beta-header"]);
    let beta = ("context-1m-2025-08-07", "context-management-2025-06-27");
    assert_finds(&passing("missing-api-key", &[edit, beta]), &[]);
}

#[test]
fn input_that_is_to_be_run_must_be_json() {
    let broken = (r"'{\'port", r"'\'port");
    assert_finds(&passing("truncated-stream", &[broken]), &["error tool-input-not-json"]);
    let eager = (
        "64,",
        "64, 'tools': [{'name': 'get_tide', 'input_schema': {'type': 'object'}, 'eager_input_streaming': true}],",
    );
    assert_finds(&failing("tool-input-not-json", &[eager]), &[]);
}

#[test]
fn a_platform_has_its_own_headers_errors_and_model_names() {
    let bedrock = ("/v1/messages", "/_bedrock/v1/messages");
    for id in [
        "missing-api-key",
        "missing-version-header",
        "invalid-version-header",
        "tool-type-unsupported",
    ] {
        assert_finds(&failing(id, &[bedrock]), &[]);
    }
    assert_finds(&(passing("no-messages", &[bedrock]) + "< 424\n{\"message\": \"No\"}"), &[]);
    for name in ["us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5@20251001"] {
        let request = failing("max-tokens-too-large", &[bedrock, ("claude-sonnet-4-6", name)]);
        assert_finds(&request, &["error max-tokens-too-large"]);
    }
}

#[test]
fn the_requests_inside_a_batch_are_checked_and_the_batch_is_not_refused() {
    let findings = check(&passing("invalid-batch-item", &[("Dover?", "")]));
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((finding.rule.id, &finding.refusal), ("empty-message", &None));
    assert_eq!(finding.at.label, "requests.1.params.messages.0.content");
    assert_each("invalid-batch-item", "64", "warning invalid-batch-item", &["64, 'stream': true"]);
    assert_each("invalid-batch-item", "64", "", &["300000"]);
}

#[test]
fn a_tool_change_names_a_tool_that_is_defined_by_then() {
    let id = "tool-change-undefined";
    let definition = "{'type': 'tool_addition', 'tool': {'type': 'tool_definition', \
        'definition': {'name': 'get_wind', 'input_schema': {'type': 'object'}}}}";
    let before = format!("[{definition}, {{'type': 'tool_removal'");
    assert_finds(&failing(id, &[("[{'type': 'tool_removal'", &before)]), &[]);
    let after = format!("'get_wind'}}}}, {definition}");
    assert_finds(&failing(id, &[("'get_wind'}}", &after)]), &["error tool-change-undefined"]);
    let misnamed = before.replace("get_wind", "sea.wind");
    assert_finds(
        &failing(id, &[("'get_wind'", "'get_tide'"), ("[{'type': 'tool_removal'", &misnamed)]),
        &["warning invalid-tool-name"],
    );
    let no_schema = before.replace(", 'input_schema': {'type': 'object'}", "");
    assert_finds(
        &failing(id, &[("[{'type': 'tool_removal'", &no_schema)]),
        &["error missing-field"],
    );
    let toolset = ("'tools': [", "'tools': [{'type': 'browser_toolset_20260801'}, ");
    assert_finds(&failing(id, &[toolset]), &["warning tool-change-undefined"]);
    assert_each(id, "'system'", "error block-in-wrong-role", &["'user'"]);
    assert_each(id, "opus-5", "error system-message-unsupported", &["haiku-4-5"]);
    assert_each(id, "opus-5", "", &["opus-4-8", "sonnet-5-5", "haiku-5-5", "sonnet-9"]);
    let scoped = "'system', 'clear_at': 'next_user_message',";
    assert_each(id, "'system',", "error invalid-turn-scoped-message", &[scoped]);
    assert_each(id, "'system',", "", &["'system', 'clear_at': 'never',"]);
}

#[test]
fn only_some_models_take_an_effort_in_a_message() {
    let id = "per-turn-effort-unsupported";
    assert_each(id, "opus-5", &format!("error {id}"), &["fable-5", "opus-4-8", "haiku-4-5"]);
    assert_each(id, "opus-5", "", &["fable-5-1", "opus-5-6", "sonnet-5-5", "haiku-5-5", "opus-9"]);
    let scoped = "'system', 'clear_at': 'next_user_message',";
    assert_each(id, "'system',", "error invalid-turn-scoped-message", &[scoped]);
}

#[test]
fn a_web_tool_takes_null_but_no_empty_setting() {
    let (id, old) = ("web-tool-setting-empty", "'allowed_domains': ['example.com']");
    let empty = ["'blocked_domains': []", "'user_location': {'type': 'approximate', 'city': null}"];
    assert_each(id, old, "error web-tool-setting-empty", &empty);
    assert_each(id, old, "error value-out-of-range", &["'max_uses': 0"]);
    let valid = [
        "'allowed_domains': null, 'blocked_domains': ['example.com'], 'max_uses': null",
        "'user_location': {'type': 'approximate', 'country': 'FR'}, 'max_uses': 1",
        "'user_location': null",
    ];
    assert_each(id, old, "", &valid);
}

#[test]
fn a_search_result_may_lose_pages_or_come_from_elsewhere() {
    let id = "search-result-altered";
    assert_finds(&failing(id, &[("srvtoolu_1", "srvtoolu_2"), ("srvtoolu_1", "srvtoolu_2")]), &[]);
    assert_each(id, "cGFnZQ==", "", &["REDACTED"]);
    let page = "{'type': 'web_search_result', 'url': 'https://example.com', 'title': 'Tides', \
        'encrypted_content': 'cGFnZQ=='}";
    assert_each(id, page, "", &[""]);
}

#[test]
fn a_summary_is_tied_by_its_text_or_its_signature() {
    let id = "compaction-block-altered";
    assert_each(id, "c2lnbmVk", "error compaction-block-altered", &["c2ln"]);
    assert_finds(&failing(id, &[("c2lnbmVk", "b3RoZXI=")]), &[]);
}

#[test]
fn a_browser_result_follows_the_documented_form() {
    let (id, old) = ("invalid-browser-result", "true}]}");
    let invalid = [
        "true}]}, {'type': 'text', 'text': 'Listed.'}",
        "true}]}, {'type': 'browser_state', 'tabs': []}",
        "true}, {'tab_id': '1'}]}",
        "true}, {'tab_id': '2', 'active': true}]}",
        "true}], 'state_changes': []}",
        "true}], 'state_changes': [{'type': 'tab_opened', 'tab_id': '2'}]}",
    ];
    assert_each(id, old, "warning invalid-browser-result", &invalid);
    let opened =
        "true}, {'tab_id': '2'}], 'state_changes': [{'type': 'tab_opened', 'tab_id': '2'}]}";
    assert_each(id, old, "", &[opened]);
    assert_finds(&passing(id, &[(old, invalid[0]), ("list_tabs", "left_click")]), &[]);
    let twice = "20260801'}, {'type': 'browser_toolset_20260801'}";
    let named = "20260801'}, {'name': 'browser', 'input_schema': {'type': 'object'}}";
    assert_each(id, "20260801'}", "warning invalid-toolset", &[twice, named]);
    assert_each(id, "20260801'}", "", &["20260801'}, {'type': 'computer_toolset_20260801'}"]);
}

#[test]
fn some_settings_are_refused_by_their_value_or_their_model() {
    let id = "no-messages";
    let choice = "4096, 'tool_choice': {'type': 'none', 'disable_parallel_tool_use': true},";
    assert_each(id, "4096,", "error forbidden-field", &[choice]);
    let no_ttl = "4096, 'cache_control': {'type': 'ephemeral', 'ttl': null},";
    assert_each(id, "4096,", "error invalid-value", &[no_ttl]);
    let budget = "4096, 'output_config': {'task_budget': {'type': 'tokens', 'total': 30000}},";
    assert_each(id, "4096,", "error parameter-unsupported", &[budget]);
    assert_finds(&passing(id, &[("4096,", budget), ("sonnet-4-6", "opus-5")]), &[]);
    let small = [("4096,", budget), ("sonnet-4-6", "opus-5"), ("30000", "19999")];
    assert_finds(&passing(id, &small), &["error value-out-of-range"]);
}
