//! Tool definitions and `tool_choice`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use msgtape_protocol::json::Json;
use msgtape_protocol::{ADVISOR_TOOL_TYPE, AdvisorPairError};

use super::{Report, View, parameters};
use crate::rule::rules;
use crate::shape::is_identifier;

rules! {
    "Tool definitions";

    INVALID_TOOL_NAME: Error "invalid-tool-name" {
        summary: "A tool's name is not 1 to 128 letters, digits, `_` or `-`.",
        cause: "It was joined to a namespace with a dot, a slash or a space. In a `tool_addition` it is a warning.",
        cure: "Replace the other characters with `_`.",
        evidence: [Observed],
        refusal: 400 "{path}: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'",
        example: STRICT, "get_tide" => "sea.get_tide",
    }
    DUPLICATE_TOOL_NAME: Error "duplicate-tool-name" {
        summary: "Two tools have the same name.",
        cause: "Lists of tools from several sources were joined.",
        cure: "Remove or rename one of them.",
        evidence: [Observed],
        refusal: 400 "tools: Tool names must be unique.",
        example: TOOL_LOOP,
            "'object'}}" => "'object'}},\n    {'name': 'get_tide', 'input_schema': {'type': 'object'}}",
    }
    FORCED_TOOL_UNDEFINED: Error "forced-tool-undefined" {
        summary: "`tool_choice` names a tool that is not in `tools`.",
        cause: "The tool was renamed or filtered out after the choice was made.",
        cure: "Define the tool, or choose another.",
        evidence: [Observed],
        refusal: 400 "Tool '{name}' not found in provided tools",
        example: STRICT ["4096," => "4096, 'tool_choice': {'type': 'tool', 'name': 'get_tide'},"],
            "'get_tide'}" => "'get_wind'}",
    }
    FORCED_TOOL_UNSUPPORTED: Error "forced-tool-unsupported" {
        summary: "`tool_choice` forces a call on a model that cannot be forced.",
        cause: "Forced calls are used to get structured output, and the newest models dropped them.",
        cure: "Use `auto` with a strict tool, or an output format.",
        evidence: [Docs("api/errors")],
        refusal: 400 "tool_choice: type \"tool\" and \"any\" are not supported for this model.",
        example: STRICT ["sonnet-4-6" => "opus-5-5", "4096," => "4096, 'tool_choice': {'type': 'auto'},"],
            "'auto'" => "'any'",
    }
    INVALID_ADVISOR_PAIR: Error "invalid-advisor-pair" {
        summary: "The advisor model cannot advise the request's model.",
        cause: "The advisor stayed the same when the main model was changed to a stronger one.",
        cure: "Choose an advisor of at least the same rank, or leave the tool out.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool"), Observed],
        refusal: 400 "{tool}.model: '{advisor}' cannot be used as an advisor when the request model is '{executor}'",
        example: ADVISED, "opus-4-8" => "sonnet-4-6",
    }
    FORCED_WITHOUT_TOOLS: Error "forced-call-without-tools" {
        summary: "`tool_choice` is `any`, but there are no tools.",
        cause: "The tools were filtered out, and the choice stayed.",
        cure: "Leave `tool_choice` out too.",
        evidence: [Observed],
        refusal: 400 "tool_choice.any may only be specified while providing tools",
        example: CHAT, "4096," => "4096, 'tool_choice': {'type': 'any'},",
    }
}

const LONGEST_NAME: usize = 128;
const LEAST_ADVISOR_TOKENS: u32 = 1024;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let mut names = HashMap::new();
    for tool in request.root.list("tools") {
        let Some((at, name)) = tool.get("name").and_then(|at| Some((at, at.as_str()?))) else {
            continue;
        };
        if check_name(at, &name, true, report)
            && let Some(first) = names.insert(name.clone(), at)
        {
            let text = format_args!("the tool `{name}` is defined twice");
            report.add(&DUPLICATE_TOOL_NAME, at, text).earlier(first);
        }
        if tool.is_type(ADVISOR_TOOL_TYPE) {
            check_advisor(request, tool, report);
        }
    }
    let Some(choice) = request.forced_tool_choice() else { return };
    if let Some(model) = request.model.filter(|model| !model.forced_tool_use) {
        let text = format_args!("`{}` cannot be forced to call a tool", model.id);
        report.add_if_certain(
            model.is_verified("forced_tool_use"),
            &FORCED_TOOL_UNSUPPORTED,
            choice,
            text,
        );
    } else if choice.is_type("any")
        && ToolNames::of(request).is_some_and(|names| names.0.is_empty())
    {
        report.add(&FORCED_WITHOUT_TOOLS, choice, "a call is forced, but there is no tool to call");
    } else if let Some(at) = choice.get("name")
        && let Some(name) = at.as_str().filter(|name| lacks_tool(request, name))
    {
        let text = format_args!("no tool is named `{name}`");
        report.add(&FORCED_TOOL_UNDEFINED, at, text).fill("{name}", &name);
    }
}

/// Gives whether the name is valid.
pub(super) fn check_name(
    at: Json<'_>,
    name: &str,
    is_certain: bool,
    report: &mut Report<'_>,
) -> bool {
    let is_valid = is_identifier(name) && name.len() <= LONGEST_NAME;
    if !is_valid {
        let text = format_args!("`{name}` is not a valid tool name");
        report.add_if_certain(is_certain, &INVALID_TOOL_NAME, at, text);
    }
    is_valid
}

/// The names of all of a request's tools.
pub(super) struct ToolNames<'a>(HashSet<Cow<'a, str>>);

impl<'a> ToolNames<'a> {
    /// `None` where threads, toolsets, MCP servers or system messages may bring other tools.
    pub fn of(request: &View<'a>) -> Option<Self> {
        if request.has_unlisted_tools() || request.root.list("mcp_servers").next().is_some() {
            return None;
        }
        request.root.list("tools").map(|tool| tool.text("name")).collect::<Option<_>>().map(Self)
    }

    /// Code execution comes with other tools, and under several names.
    pub fn lack(&self, name: &str) -> bool {
        !self.0.contains(name) && (self.0.is_empty() || !name.ends_with("code_execution"))
    }
}

/// Whether the request surely has no such tool.
pub(super) fn lacks_tool(request: &View<'_>, name: &str) -> bool {
    ToolNames::of(request).is_some_and(|names| names.lack(name))
}

fn check_advisor(request: &View<'_>, tool: Json<'_>, report: &mut Report<'_>) {
    let catalog = request.context.catalog;
    let (Some(at), Some(executor_at)) = (tool.get("model"), request.root.get("model")) else {
        return;
    };
    let (Some(advisor), Some(executor)) = (at.as_str(), executor_at.as_str()) else { return };
    if let Err(why @ (AdvisorPairError::CannotAdvise(_) | AdvisorPairError::BelowExecutor { .. })) =
        catalog.advisor_for(&executor, &advisor)
    {
        let draft = report.add(&INVALID_ADVISOR_PAIR, at, why).earlier(executor_at);
        draft.fill("{advisor}", &advisor).fill("{executor}", executor);
    }
    if let Some(max_tokens) = tool.get("max_tokens") {
        parameters::check_minimum(max_tokens, LEAST_ADVISOR_TOKENS, report);
        parameters::check_output_limit(max_tokens, catalog.find(&advisor), report);
    }
}
