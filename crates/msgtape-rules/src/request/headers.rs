//! The request's headers, and the features that need a beta.

use msgtape_protocol::json::Json;
use msgtape_protocol::{ADVISOR_BETA, ADVISOR_TOOL_TYPE, API_VERSIONS, BlockKind};

use super::{Report, Role, Type, View, compaction};
use crate::rule::rules;
use crate::{Body, Finding, Location, RequestContext, Rule, Severity};

rules! {
    "Request headers";

    MISSING_API_KEY: Error "missing-api-key" {
        summary: "A live request has neither `x-api-key` nor `authorization`.",
        cause: "The client has no key configured, or a proxy removed the header.",
        cure: "Send a key. A replay takes any value.",
        evidence: [Observed],
        refusal: 401 "x-api-key header is required",
        example: LIVE, "x-api-key: dummy\n" => "",
    }
    MISSING_VERSION: Error "missing-version-header" {
        summary: "A live request has no `anthropic-version`.",
        cause: "The request was written by hand, or a proxy removed the header.",
        cure: "Send `anthropic-version: 2023-06-01` or `2026-10-21`.",
        evidence: [Docs("api/versioning"), Observed],
        refusal: 400 "anthropic-version: header is required",
        example: LIVE, "anthropic-version: 2023-06-01\n" => "",
    }
    INVALID_VERSION: Error "invalid-version-header" {
        summary: "`anthropic-version` is not a version of the API.",
        cause: "It holds a model's date, or the version string of a cloud platform. A date after \
                the newest known version is only a warning.",
        cure: "Send `2023-06-01` or `2026-10-21`.",
        evidence: [Docs("api/versioning"), Observed],
        refusal: 400 "anthropic-version: \"{value}\" is not a valid version",
        example: LIVE, "2023-06-01" => "vertex-2023-10-16",
    }
    MALFORMED_BETA: Warning "malformed-beta-header" {
        summary: "A name in `anthropic-beta` does not look like a beta.",
        cause: "The date is missing, or the list was serialised with brackets or spaces. One name \
                that the API does not know fails the request.",
        cure: "Send whole names, separated by commas.",
        evidence: [Docs("api/beta-headers")],
        refusal: 400 "Unexpected value(s) `{value}` for the `anthropic-beta` header.",
        example: LIVE, "context-1m-2025-08-07" => "context-1m",
    }
    MISSING_BETA: Error "missing-beta-header" {
        summary: "A request uses a beta feature without naming it in `anthropic-beta`.",
        cause: "A gateway dropped the header, or the client turned the advisor off while its blocks \
                are still in the history. It is a warning in a recording, and for context management, \
                fallbacks, MCP servers, task budgets and the settings of a `system` message.",
        cure: "Send the beta that the finding names.",
        evidence: [Docs("api/beta-headers"), Docs("agents-and-tools/tool-use/advisor-tool")],
        refusal: 400 "{path}: Extra inputs are not permitted",
        example: LIVE [
            "context-1m-2025-08-07" => "message-threads-2026-08-12",
            "4096," => "4096, 'thread': {'type': 'create'},"
        ], "anthropic-beta: message-threads-2026-08-12\n" => "",
    }
}

/// A pointer into the request, the value there if only one needs the beta, and the beta.
type BetaField = (&'static str, Option<&'static str>, &'static str);

const BETA_FIELDS: [BetaField; 6] = [
    ("/output_format", None, "structured-outputs-2025-11-13"),
    ("/thread", None, "message-threads-2026-08-12"),
    ("/resumption", None, "resumption-2026-10-08"),
    ("/thinking/block_binding", None, "thinking-binding-controls-2026-08-01"),
    ("/thinking/display", Some("updates"), "thinking-display-updates-2026-08-18"),
    ("/thinking/display", Some("titles"), "thinking-display-titles-2026-12-01"),
];

/// Features that several betas have opened, or that may have left beta since.
const OLDER_BETA_FIELDS: [BetaField; 4] = [
    ("/compaction", None, "compact-2026-09-04"),
    ("/fallbacks", None, "server-side-fallback-2026-07-01"),
    ("/mcp_servers/0", None, "mcp-client-2025-11-20"),
    ("/output_config/task_budget", None, "task-budgets-2026-03-13"),
];

/// The fields of a `system` message, each with the betas that open it. The first is the documented one.
const MESSAGE_FIELDS: [(&str, &[&str]); 2] = [
    ("clear_at", &["mid-conversation-system-clear-at-2026-08-21"]),
    (
        "output_config",
        &["mid-conversation-output-config-2026-07-01", "per-turn-control-2026-07-01"],
    ),
];

pub(super) fn check(context: &RequestContext<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Each platform has its own credentials and versions.
    if !context.platform().is_first_party() {
        return findings;
    }
    let mut add = |rule: &'static Rule, severity, header: &str, value: &str, text: &str| {
        let place = Location::new(Body::Headers, 0..0, header);
        let mut finding = Finding::new(rule, severity, place, text).refused();
        finding.fill("{value}", value);
        findings.extend(Some(finding).filter(|_| !context.allowed.contains(&rule)));
    };
    if context.is_live && context.header("x-api-key").or(context.header("authorization")).is_none()
    {
        add(&MISSING_API_KEY, Severity::Error, "x-api-key", "", "the request has no API key");
    }
    match context.header("anthropic-version") {
        None if context.is_live => {
            let text = "the request has no `anthropic-version` header";
            add(&MISSING_VERSION, Severity::Error, "anthropic-version", "", text);
        }
        Some(version) if !API_VERSIONS.contains(&version) => {
            let is_newer = is_date(version) && API_VERSIONS.iter().all(|known| *known < version);
            let severity = if is_newer { Severity::Warning } else { Severity::Error };
            let text = format!("`{version}` is not a known version of the API");
            add(&INVALID_VERSION, severity, "anthropic-version", version, &text);
        }
        _ => {}
    }
    let betas = context.request.betas().unwrap_or_default();
    if let Some(name) = betas.into_iter().find(|name| !looks_like_a_beta(name)) {
        let text = format!("`{name}` is not of the form `feature-YYYY-MM-DD`");
        add(&MALFORMED_BETA, Severity::Warning, "anthropic-beta", name, &text);
    }
    findings
}

pub(super) fn check_betas(request: &View<'_>, report: &mut Report<'_>) {
    let context = request.context;
    if !context.platform().is_first_party() {
        return;
    }
    // Another date of the same feature may be a later revision.
    let lacks =
        |beta: &str| context.has_beta(&beta[..beta.len() - "YYYY-MM-DD".len()]) == Some(false);
    let needs = |beta: &str| format!("this needs the header `anthropic-beta: {beta}`");
    // A recorder may have filtered the header out.
    let fields = BETA_FIELDS.map(|field| (field, context.is_live));
    for ((pointer, only, beta), is_certain) in
        fields.into_iter().chain(OLDER_BETA_FIELDS.map(|field| (field, false)))
    {
        let used =
            |value: &Json<'_>| !value.is_null() && only.is_none_or(|only| value.is_str(only));
        if let Some(value) = request.root.pointer(pointer).filter(used)
            && lacks(beta)
        {
            let draft = report.add_if_certain(is_certain, &MISSING_BETA, value, needs(beta));
            if pointer == "/output_format" {
                draft.api_text(
                    "output_format: This field is deprecated. Use 'output_config.format' instead.",
                );
            }
        }
    }
    for message in request.messages.iter().filter(|message| message.role == Role::System) {
        for (key, betas) in MESSAGE_FIELDS {
            if let Some(value) = message.json.non_null(key)
                && betas.iter().all(|beta| lacks(beta))
            {
                report.add_if_certain(false, &MISSING_BETA, value, needs(betas[0]));
            }
        }
    }
    for edit in compaction::edits(request) {
        let compacts = edit.text("type").is_some_and(|name| name.starts_with("compact_"));
        let beta = if compacts { "compact-2026-01-12" } else { "context-management-2025-06-27" };
        if lacks(beta) {
            let draft = report.add_if_certain(false, &MISSING_BETA, edit, needs(beta));
            draft.api_text("context_management: Extra inputs are not permitted");
            break;
        }
    }
    let tools = request.root.list("tools").filter(|tool| tool.is_type(ADVISOR_TOOL_TYPE));
    let results = request.blocks.iter().filter(|block| block.kind == Type::ServerResult);
    let advice = results.map(|block| block.json).filter(|json| BlockKind::of(*json).is_advisor());
    if lacks(ADVISOR_BETA)
        && let Some(used) = tools.chain(advice).next()
    {
        report
            .add_if_certain(context.is_live, &MISSING_BETA, used, needs(ADVISOR_BETA))
            .api_text("{path}: Input tag '{type}' found using 'type' does not match any of the expected tags")
            .fill("{type}", used.text("type").unwrap_or_default());
    }
}

fn is_date(text: &str) -> bool {
    text.len() == 10 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

/// Some names write their date without hyphens.
fn looks_like_a_beta(name: &str) -> bool {
    let date = name.bytes().rev().take_while(|byte| byte.is_ascii_digit() || *byte == b'-');
    crate::shape::is_identifier(name) && date.filter(u8::is_ascii_digit).count() >= 8
}
