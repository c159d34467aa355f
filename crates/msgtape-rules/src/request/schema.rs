//! The shape of a request, after the types of the official Python SDK 2.25.0.
//!
//! Where the API keeps adding detail, a part is only `Map` or `Any`.

use crate::shape::Shape::{self, *};
use crate::shape::object;

pub(super) const MESSAGES: Shape = object! {
    { model: Text, messages: List(&Any), max_tokens: Integer }
    {
        system: SYSTEM, tools: TOOLS, tool_choice: TOOL_CHOICE, thinking: THINKING, stream: Boolean,
        temperature: Number, top_p: Number, top_k: Integer, stop_sequences: List(&Text),
        metadata: object!({} { user_id: Text }), cache_control: CACHE, output_config: OUTPUT,
        output_format: FORMAT, container: TextOr(&Map), mcp_servers: MCP_SERVERS, thread: THREAD,
        service_tier: Known(&["auto", "standard_only"]), speed: SPEED, inference_geo: Text,
        context_management: Map, compaction: Map, resumption: Map, billing_policy: Map,
        diagnostics: Map, fallbacks: Any, fallback_credit_token: Any, server_timeout_minutes: Integer,
    }
    [
        max_completion_tokens frequency_penalty presence_penalty response_format stream_options
        parallel_tool_calls reasoning_effort logit_bias n stop
    ]
};

pub(super) const COUNT_TOKENS: Shape = object! {
    { model: Text, messages: List(&Any) }
    {
        system: SYSTEM, tools: TOOLS, tool_choice: TOOL_CHOICE, thinking: THINKING, speed: SPEED,
        cache_control: CACHE, output_config: OUTPUT, output_format: FORMAT, mcp_servers: MCP_SERVERS,
        context_management: Map, compaction: Map, resumption: Map, billing_policy: Map,
    }
    [max_tokens stream metadata stop_sequences]
};

pub(super) const ROLE: Shape = Only(&["user", "assistant"]);

pub(super) const MESSAGE: Shape = object! {
    { role: ROLE, content: TextOr(&List(&BLOCK)) }
    [id model stop_reason stop_sequence usage cache_control tool_calls tool_call_id]
};

pub(super) const SYSTEM_MESSAGE: Shape = object! {
    { role: Text } { content: TextOr(&List(&BLOCK)), clear_at: Text, output_config: OUTPUT }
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
    ("server_tool_use", TOOL_USE),
    ("advisor_tool_result", ADVISOR_RESULT),
    ("web_search_tool_result", SERVER_RESULT),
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
    ("image_url", Foreign),
]);

const TEXT: Shape = object! { { text: Text } { cache_control: CACHE, citations: List(&Map) } };

const TOOL_USE: Shape = object! {
    { id: Text, name: Text, input: Map } { cache_control: CACHE, caller: Map, toolset_name: Text }
};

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
    ("tool_reference", Map),
    ("browser_state", Map),
    ("image_url", Foreign),
]);

const SERVER_RESULT: Shape = object! {
    { tool_use_id: Text, content: Any } { cache_control: CACHE, caller: Map }
};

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
    ("base64", object! { { media_type: Known(&["application/pdf"]), data: Text } }),
    ("text", object! { { media_type: Known(&["text/plain"]), data: Text } }),
    ("content", object! { { content: TextOr(&List(&Map)) } }),
    ("url", URL),
    ("file", FILE),
]);

const URL: Shape = object! { { url: Text } };
const FILE: Shape = object! { { file_id: Text } };

const SEARCH_RESULT: Shape = object! {
    { source: Text, title: Text, content: List(&Map) } { cache_control: CACHE, citations: Map }
};

const COMPACTION: Shape = object! {
    {} { content: Text, encrypted_content: Text, signature: Text, tool_changes: Any, cache_control: CACHE }
};

const TOOL_CHANGE: Shape = object! { { tool: Map } { cache_control: CACHE } };

const SYSTEM: Shape = NotNull(&TextOr(&List(&Tagged(&[("text", TEXT)]))));

const CACHE: Shape =
    Tagged(&[("ephemeral", object! { {} { ttl: Known(&["5m", "1h"]), scope: Text } })]);

const TOOLS: Shape = NotNull(&List(&Tagged(&[
    ("", CUSTOM_TOOL),
    ("custom", CUSTOM_TOOL),
    ("advisor_", ADVISOR_TOOL),
    ("bash_", Map),
    ("browser_", Map),
    ("code_execution_", Map),
    ("computer_", Map),
    ("mcp_toolset", Map),
    ("memory_", Map),
    ("text_editor_", Map),
    ("tool_search_tool_", Map),
    ("wait_", Map),
    ("web_fetch_", Map),
    ("web_search_", Map),
    ("function", Foreign),
])));

const CUSTOM_TOOL: Shape = object! {
    { name: Text, input_schema: Any }
    {
        description: Text, cache_control: CACHE, strict: Boolean, defer_loading: Boolean,
        eager_input_streaming: Boolean, allowed_callers: List(&Text), input_examples: List(&Map),
    }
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
    ("none", object! { {} }),
    ("function", Foreign),
    ("required", Foreign),
]);

const THINKING: Shape = Tagged(&[
    ("enabled", object! { { budget_tokens: Integer } { display: DISPLAY, block_binding: Map } }),
    ("adaptive", object! { {} { display: DISPLAY, block_binding: Map } }),
    ("auto", Map),
    ("disabled", object! { {} [display block_binding] }),
    ("between_tools", object! { {} }),
]);

const DISPLAY: Shape = Known(&["summarized", "omitted", "updates", "titles"]);
const SPEED: Shape = Known(&["standard", "fast"]);

const OUTPUT: Shape = object! {
    {} { effort: Known(&["low", "medium", "high", "xhigh", "max"]), format: FORMAT, task_budget: Map }
};

const FORMAT: Shape = Tagged(&[("json_schema", object! { { schema: Map } })]);

const MCP_SERVERS: Shape = List(&object! {
    { name: Text, url: Text } { authorization_token: Text, tool_configuration: Map }
});

const THREAD: Shape =
    Tagged(&[("create", object! { {} }), ("continue", object! { { previous_message_id: Text } })]);
