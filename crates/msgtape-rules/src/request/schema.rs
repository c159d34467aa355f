//! The shape of a request, after the types of the official Python SDK 2.25.0.
//!
//! Where the API keeps adding detail, a part is only `Map` or `Any`.

use crate::shape::Shape::{self, *};
use crate::shape::object;

pub(super) const MESSAGES: Shape = object! {
    { model: Name(usize::MAX), messages: List(&Any), max_tokens: Integer }
    {
        system: SYSTEM, tools: TOOLS, tool_choice: TOOL_CHOICE, thinking: THINKING, stream: Boolean,
        temperature: Number, top_p: Number, top_k: Integer, stop_sequences: List(&Text),
        metadata: object!({} { user_id: Text }), cache_control: CACHE, output_config: OUTPUT,
        output_format: FORMAT, container: CONTAINER, mcp_servers: MCP_SERVERS, thread: THREAD,
        speed: SPEED, inference_geo: KnownBut(&["global", "us"], &["eu"]), user_profile_id: Text,
        service_tier: KnownBut(&["auto", "standard_only"], &["priority", "default", "flex"]),
        context_management: CONTEXT, compaction: Map, resumption: Map, billing_policy: Map,
        diagnostics: Map, fallbacks: Any, fallback_credit_token: Any, server_timeout_minutes: Integer,
    }
    [
        max_completion_tokens frequency_penalty presence_penalty response_format stream_options
        parallel_tool_calls reasoning_effort logit_bias n stop seed user logprobs functions effort betas
    ]
};

pub(super) const COUNT_TOKENS: Shape = object! {
    { model: Text, messages: List(&Any) }
    {
        system: SYSTEM, tools: TOOLS, tool_choice: TOOL_CHOICE, thinking: THINKING, speed: SPEED,
        cache_control: CACHE, output_config: OUTPUT, output_format: FORMAT, mcp_servers: MCP_SERVERS,
        context_management: CONTEXT, compaction: Map, resumption: Map, billing_policy: Map,
    }
    [max_tokens stream metadata stop_sequences thread]
};

pub(super) const ROLE: Shape = Only(&["user", "assistant"]);

pub(super) const MESSAGE: Shape = object! {
    { role: ROLE, content: TextOr(&List(&BLOCK)) }
    [id model stop_reason stop_sequence usage cache_control tool_calls tool_call_id name reasoning_content clear_at]
};

pub(super) const SYSTEM_MESSAGE: Shape = object! {
    { role: Text } { content: TextOr(&List(&BLOCK)), clear_at: Known(&["next_user_message", "never"]), output_config: OUTPUT }
};

const BLOCK: Shape = Tagged(&[
    ("text", TEXT),
    ("tool_use", TOOL_USE),
    ("tool_result", TOOL_RESULT),
    ("thinking", object! { { thinking: Text, signature: Text } [cache_control] }),
    ("redacted_thinking", object! { { data: Text } [cache_control] }),
    ("image", IMAGE),
    ("document", DOCUMENT),
    ("search_result", SEARCH_RESULT),
    ("server_tool_use", SERVER_CALL),
    ("advisor_tool_result", ADVISOR_RESULT),
    ("web_search_tool_result", WEB_SEARCH_RESULT),
    ("web_fetch_tool_result", SERVER_RESULT),
    ("code_execution_tool_result", SERVER_RESULT),
    ("bash_code_execution_tool_result", SERVER_RESULT),
    ("text_editor_code_execution_tool_result", SERVER_RESULT),
    ("tool_search_tool_result", SERVER_RESULT),
    ("mcp_tool_use", MCP_TOOL_USE),
    ("mcp_tool_result", TOOL_RESULT),
    ("mcp_tool_listing", object! { { mcp_server_name: Text, tools: List(&Map) } }),
    ("container_upload", object! { { file_id: Text } { cache_control: CACHE } }),
    ("compaction", COMPACTION),
    ("tool_addition", TOOL_CHANGE),
    ("tool_removal", TOOL_CHANGE),
    ("fallback", object! { { to: Map } { from: Map, trigger: Any } }),
    ("connector_text", Map),
    ("text_delta", Foreign),
    ("input_json_delta", Foreign),
    ("thinking_delta", Foreign),
    ("signature_delta", Foreign),
    ("citations_delta", Foreign),
    ("incomplete_", Foreign),
    ("image_url", Foreign),
    ("input_", Foreign),
    ("output_text", Foreign),
    ("file", Foreign),
    ("audio", Foreign),
    ("reasoning", Foreign),
    ("function_call", Foreign),
    ("function_call_output", Foreign),
    ("tool_call", Foreign),
    ("tool-call", Foreign),
    ("tool-result", Foreign),
]);

const TEXT: Shape = object! {
    { text: Text } { cache_control: CACHE, citations: List(&CITATION) }
    [annotations _meta id index parsed_output]
};

const CITATION: Shape = Tagged(&[
    ("char_location", Map),
    ("page_location", Map),
    ("content_block_location", Map),
    ("search_result_location", Map),
    (
        "web_search_result_location",
        object! { { cited_text: Text, encrypted_index: Text, url: Text } { title: Text } },
    ),
    ("url_citation", Foreign),
]);

const TOOL_USE: Shape = object! {
    { id: Text, name: Name(200), input: Map }
    { cache_control: CACHE, caller: Map, toolset_name: Text }
    [index partial_json]
};

const SERVER_CALL: Shape = object! {
    { id: Text, name: SERVER_TOOL_NAME, input: Map } { cache_control: CACHE, caller: Map }
    [index partial_json]
};

const SERVER_TOOL_NAME: Shape = Known(&[
    "advisor",
    "web_search",
    "web_fetch",
    "code_execution",
    "bash_code_execution",
    "text_editor_code_execution",
    "tool_search_tool_regex",
    "tool_search_tool_bm25",
]);

const MCP_TOOL_USE: Shape = object! {
    { id: Text, name: Text, server_name: Text, input: Map } { cache_control: CACHE }
};

const TOOL_RESULT: Shape = object! {
    { tool_use_id: Text }
    {
        content: TextOr(&List(&RESULT_PART)), is_error: Boolean, cache_control: CACHE,
        status: Known(&["running", "completed", "failed"]), toolset_name: Text,
    }
};

const RESULT_PART: Shape = Tagged(&[
    ("text", TEXT),
    ("image", IMAGE),
    ("document", DOCUMENT),
    ("search_result", SEARCH_RESULT),
    ("tool_reference", object! { { tool_name: Text } { cache_control: CACHE } }),
    ("browser_state", Map),
    ("image_url", Foreign),
    ("input_", Foreign),
    ("audio", Foreign),
    ("file", Foreign),
    ("json", Foreign),
    ("resource", Foreign),
    ("resource_link", Foreign),
    ("thinking", Foreign),
    ("tool_use", Foreign),
    ("tool_result", Foreign),
]);

const SERVER_RESULT: Shape = object! {
    { tool_use_id: Text, content: Any } { cache_control: CACHE, caller: Map }
};

const WEB_SEARCH_RESULT: Shape = object! {
    { tool_use_id: Text, content: ListOr(&WEB_PAGE, &object!({ error_code: Text })) }
    { cache_control: CACHE, caller: Map }
};

const WEB_PAGE: Shape =
    object! { { url: Text, title: Text, encrypted_content: Name(usize::MAX) } { page_age: Text } };

const ADVISOR_RESULT: Shape = object! {
    { tool_use_id: Text, content: crate::response::ADVICE } { cache_control: CACHE }
};

const IMAGE: Shape = object! {
    { source: Tagged(&[("base64", IMAGE_DATA), ("url", URL), ("file", FILE)]) }
    { cache_control: CACHE, transformations: Map }
};

const IMAGE_DATA: Shape = object! {
    { media_type: Only(&["image/jpeg", "image/png", "image/gif", "image/webp"]), data: Text }
};

const DOCUMENT: Shape = object! {
    { source: DOCUMENT_SOURCE } { cache_control: CACHE, citations: Map, context: Text, title: Text }
};

const DOCUMENT_SOURCE: Shape = Tagged(&[
    ("base64", object! { { media_type: Only(&["application/pdf"]), data: Text } }),
    ("text", object! { { media_type: Only(&["text/plain"]), data: Text } }),
    ("content", object! { { content: TextOr(&List(&DOCUMENT_PART)) } }),
    ("url", URL),
    ("file", FILE),
]);

const DOCUMENT_PART: Shape = Tagged(&[("text", TEXT), ("image", IMAGE), ("document", Foreign)]);

const URL: Shape = object! { { url: Text } };
const FILE: Shape = object! { { file_id: Text } };

const SEARCH_RESULT: Shape = object! {
    { source: Text, title: Text, content: List(&ONLY_TEXT) }
    { cache_control: CACHE, citations: Map }
};

const COMPACTION: Shape = object! {
    {} { content: Text, encrypted_content: Text, signature: Text, tool_changes: Any, cache_control: CACHE }
};

const TOOL_CHANGE: Shape = object! { { tool: CHANGED_TOOL } { cache_control: CACHE } };

const CHANGED_TOOL: Shape = Tagged(&[
    ("tool_reference", object! { { name: Text } }),
    ("tool_definition", object! { { definition: TOOL } }),
    ("mcp_", Map),
]);

const SYSTEM: Shape = NotNull(&TextOr(&List(&ONLY_TEXT)));

const ONLY_TEXT: Shape = Tagged(&[("text", TEXT), ("image", Foreign), ("document", Foreign)]);

const CACHE: Shape =
    Tagged(&[("ephemeral", object! { {} { ttl: NotNull(&Only(&["5m", "1h"])), scope: Text } })]);

/// One of Anthropic's tools: its fixed name, then its own required and optional fields.
macro_rules! builtin {
    ($name:literal) => { builtin!($name, {} {}) };
    ($name:literal, { $($required:tt)* } { $($optional:tt)* }) => {
        object! {
            { name: Only(&[$name]), $($required)* }
            {
                cache_control: CACHE, strict: Boolean, defer_loading: Boolean,
                allowed_callers: List(&Text), input_examples: List(&Map), $($optional)*
            }
            [description input_schema eager_input_streaming]
        }
    };
}

const TOOLS: Shape = NotNull(&List(&TOOL));

const TOOL: Shape = Tagged(&[
    ("", CUSTOM_TOOL),
    ("custom", CUSTOM_TOOL),
    ("advisor_", ADVISOR_TOOL),
    ("bash_", builtin!("bash")),
    ("browser_", Map),
    ("code_execution_", builtin!("code_execution")),
    ("computer_toolset_", Map),
    (
        "computer_",
        builtin!("computer", { display_width_px: Integer, display_height_px: Integer } {
            display_number: Integer, enable_zoom: Boolean
        }),
    ),
    ("mcp_toolset", MCP_TOOLSET),
    ("memory_", builtin!("memory")),
    ("text_editor_20241022", builtin!("str_replace_editor")),
    ("text_editor_20250124", builtin!("str_replace_editor")),
    ("text_editor_", builtin!("str_replace_based_edit_tool", {} { max_characters: Integer })),
    ("tool_search_tool_bm25_", builtin!("tool_search_tool_bm25")),
    ("tool_search_tool_regex_", builtin!("tool_search_tool_regex")),
    ("tool_search_tool_", Map),
    ("wait_", builtin!("wait", {} { max_wait_seconds: Integer })),
    (
        "web_fetch_",
        builtin!("web_fetch", {} {
            allowed_domains: List(&Text), blocked_domains: List(&Text), citations: Map,
            max_content_tokens: Integer, max_uses: Integer, response_inclusion: Text,
            url_sources: Map, use_cache: Boolean
        }),
    ),
    ("web_search_preview", Foreign),
    (
        "web_search_",
        builtin!("web_search", {} {
            allowed_domains: List(&Text), blocked_domains: List(&Text), max_uses: Integer,
            response_inclusion: Text, user_location: Tagged(&[("approximate", Map)])
        }),
    ),
    ("web_search", Foreign),
    ("function", Foreign),
]);

const CUSTOM_TOOL: Shape = object! {
    { name: Text, input_schema: Any }
    {
        description: Text, cache_control: CACHE, strict: Boolean, defer_loading: Boolean,
        eager_input_streaming: Boolean, allowed_callers: List(&Text), input_examples: List(&Map),
    }
    [parameters inputSchema outputSchema annotations]
};

const ADVISOR_TOOL: Shape = object! {
    { name: Only(&["advisor"]), model: Text }
    {
        max_uses: Integer, max_tokens: Integer, caching: CACHE, cache_control: CACHE, strict: Boolean,
        defer_loading: Boolean, allowed_callers: List(&Text),
    }
};

const TOOL_CHOICE: Shape = Tagged(&[
    ("auto", object! { {} { disable_parallel_tool_use: Boolean } }),
    ("any", object! { {} { disable_parallel_tool_use: Boolean } }),
    ("tool", object! { { name: Text } { disable_parallel_tool_use: Boolean } }),
    ("none", object! { {} [disable_parallel_tool_use] }),
    ("function", Foreign),
    ("required", Foreign),
]);

const THINKING: Shape = Tagged(&[
    ("enabled", object! { { budget_tokens: Integer } { display: DISPLAY, block_binding: Map } }),
    ("adaptive", object! { {} { display: DISPLAY, block_binding: Map } [budget_tokens effort] }),
    ("auto", Map),
    ("disabled", object! { {} [display block_binding budget_tokens] }),
    ("between_tools", object! { {} }),
]);

const DISPLAY: Shape = Known(&["summarized", "omitted", "updates", "titles"]);
const SPEED: Shape = Known(&["standard", "fast"]);

const OUTPUT: Shape = object! {
    {} { effort: EFFORT, format: FORMAT, task_budget: Map }
};

const EFFORT: Shape = KnownBut(&["low", "medium", "high", "xhigh", "max"], &["none", "minimal"]);

const FORMAT: Shape = Tagged(&[
    ("json_schema", object! { { schema: Map } [name strict description json_schema] }),
    ("json_object", Foreign),
    ("text", Foreign),
]);

const CONTAINER: Shape = TextOr(&object! { {} { id: Text, skills: List(&SKILL) } });

const SKILL: Shape =
    object! { { type: Known(&["anthropic", "custom"]), skill_id: Text } { version: Text } };

const CONTEXT: Shape = object! { {} { edits: List(&CONTEXT_EDIT) } };

const CONTEXT_EDIT: Shape = Tagged(&[
    (
        "clear_tool_uses_",
        object! {
            {}
            {
                trigger: AMOUNT, keep: AMOUNT, clear_at_least: AMOUNT, exclude_tools: List(&Text),
                clear_tool_inputs: Any,
            }
        },
    ),
    ("clear_thinking_", object! { {} { keep: TextOr(&Map) } }),
    (
        "compact_",
        object! { {} { trigger: AMOUNT, instructions: Text, pause_after_compaction: Boolean } },
    ),
]);

const AMOUNT: Shape = object! { { type: Text, value: Integer } };

const MCP_TOOLSET: Shape = object! {
    { mcp_server_name: Text } { configs: Map, default_config: Map, tools: List(&Map), cache_control: CACHE }
};

const MCP_SERVERS: Shape = List(&object! {
    { name: Text, url: Text } { authorization_token: Text, tool_configuration: Map }
});

const THREAD: Shape =
    Tagged(&[("create", object! { {} }), ("continue", object! { { previous_message_id: Text } })]);
