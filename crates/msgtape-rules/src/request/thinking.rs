//! The `thinking` parameter.

use msgtape_protocol::json::Json;
use msgtape_protocol::{MIN_THINKING_BUDGET, Model, ThinkingMode};

use super::{Report, View};
use crate::Endpoint;
use crate::rule::rules;

rules! {
    "Thinking settings";

    MODE_UNSUPPORTED: Error "thinking-mode-unsupported" {
        summary: "The model does not have this `thinking.type`.",
        cause: "Models from 4.7 on have no manual mode, those up to 4.5 have no adaptive mode, and \
                some cannot turn thinking off.",
        cure: "Choose the mode for each model, also after a fallback.",
        evidence: [Docs("build-with-claude/thinking-troubleshooting")],
        refusal: 400 "\"thinking.type.{mode}\" is not supported for this model. Use \"thinking.type.adaptive\" and \"output_config.effort\" to control thinking behavior.",
        example: TOOL_LOOP, "haiku-4-5" => "opus-4-8",
    }
    BUDGET_TOO_SMALL: Error "budget-below-minimum" {
        summary: "`budget_tokens` is under 1024.",
        cause: "It was worked out as a share of a small `max_tokens`.",
        cure: "Raise it to 1024, or turn thinking off.",
        evidence: [Docs("build-with-claude/extended-thinking"), Observed],
        refusal: 400 "{path}: Input should be greater than or equal to 1024",
        example: TOOL_LOOP, "2000" => "500",
    }
    BUDGET_TOO_LARGE: Error "budget-not-below-max-tokens" {
        summary: "`budget_tokens` is not less than `max_tokens`.",
        cause: "Thinking and the answer share `max_tokens`. With tools, a model that interleaves and \
                the interleaved-thinking beta, a larger budget is allowed; if only the headers are \
                unknown, this is a warning.",
        cure: "Raise `max_tokens` above the budget.",
        evidence: [Docs("build-with-claude/extended-thinking"), Observed],
        refusal: 400 "`max_tokens` must be greater than `thinking.budget_tokens`.",
        example: TOOL_LOOP, "2000" => "4096",
    }
    FORCED_TOOL: Error "forced-tool-with-thinking" {
        summary: "`tool_choice` forces a call while manual thinking is on.",
        cause: "A framework gets structured output by forcing a tool.",
        cure: "Use `auto`, adaptive thinking, or no thinking.",
        evidence: [Docs("build-with-claude/thinking"), Observed],
        refusal: 400 "Thinking may not be enabled when tool_choice forces tool use.",
        example: TOOL_LOOP, "'auto'" => "'any'",
    }
    EFFORT_NEEDS_THINKING: Error "effort-needs-thinking" {
        summary: "Thinking is off at effort `xhigh` or `max`, on a model that must think there.",
        cause: "Effort and thinking are set in different places.",
        cure: "Lower the effort to `high`, or leave thinking on.",
        evidence: [Docs("build-with-claude/thinking-troubleshooting")],
        refusal: 400 "output_config.effort '{level}' is not supported when thinking is disabled on this model.",
        example: CHAT [
            "sonnet-4-6" => "opus-5",
            "4096," => "4096, 'thinking': {'type': 'disabled'}, 'output_config': {'effort': 'high'},"
        ], "'high'" => "'max'",
    }
    EFFORT_CHANGED: Error "effort-changed-without-thinking" {
        summary: "A `system` message changes the effort while thinking is off.",
        cause: "Some models take a new effort level within a conversation only while they think.",
        cure: "Keep one level, or turn thinking on.",
        evidence: [Docs("api/errors")],
        refusal: 400 "{message}: output_config.effort '{level}' differs from the '{before}' in effect before it; effort cannot change when thinking is disabled on this model.",
        example: CHAT [
            "sonnet-4-6" => "haiku-5-5",
            "4096," => "4096, 'thinking': {'type': 'disabled'}, 'output_config': {'effort': 'high'},",
            "tide?'}" => "tide?'},\n    {'role': 'system', 'content': [], 'output_config': {'effort': 'high'}}"
        ], "'high'" => "'low'",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let (Some(thinking), Some(mode)) = (request.root.get("thinking"), request.thinking_mode())
    else {
        return;
    };
    if let Some(model) = request.model.filter(|model| !model.supports(mode)) {
        return add_unsupported(thinking, mode, model, report);
    }
    if mode == ThinkingMode::Enabled {
        check_budget(request, thinking, report);
        if let Some(choice) = request.forced_tool_choice() {
            let text = "a tool call cannot be forced while manual thinking is on";
            report.add(&FORCED_TOOL, choice, text).earlier(thinking);
        }
    } else if mode != ThinkingMode::Adaptive
        && request.model.is_some_and(|model| model.thinks_above_high_effort)
        && let Some(effort) = request.root.pointer("/output_config/effort")
    {
        check_effort(request, thinking, effort, report);
    }
}

fn check_effort(request: &View<'_>, thinking: Json<'_>, effort: Json<'_>, report: &mut Report<'_>) {
    let Some(level) = effort.as_str() else { return };
    let mut later =
        request.messages.iter().filter_map(|it| it.json.pointer("/output_config/effort"));
    if matches!(&*level, "xhigh" | "max") {
        let text = format_args!("effort `{level}` needs thinking on this model");
        report.add(&EFFORT_NEEDS_THINKING, effort, text).earlier(thinking).fill("{level}", level);
    } else if let Some(changed) = later.find(|it| !it.is_null() && !it.is_str(&level)) {
        report
            .add(&EFFORT_CHANGED, changed, "the effort changes while thinking is off")
            .earlier(effort)
            .fill("{level}", changed.as_str().unwrap_or_default())
            .fill("{before}", level);
    }
}

fn add_unsupported(thinking: Json<'_>, mode: ThinkingMode, model: &Model, report: &mut Report<'_>) {
    let name = thinking.text("type").unwrap_or_default();
    let text = format_args!("`{}` has no thinking mode `{name}`", model.id);
    let draft = report.add(&MODE_UNSUPPORTED, thinking.get("type").unwrap_or(thinking), text);
    match mode {
        ThinkingMode::Adaptive => {
            draft.api_text("adaptive thinking is not supported on this model")
        }
        ThinkingMode::BetweenTools => {
            draft.api_text("\"thinking.type.between_tools\" is not supported for this model.")
        }
        ThinkingMode::Disabled if model.supports(ThinkingMode::BetweenTools) => draft.api_text(
            r#"To turn thinking off on this model, send "thinking": {"type": "between_tools"}"#,
        ),
        _ => draft.fill("{mode}", name),
    };
}

fn check_budget(request: &View<'_>, thinking: Json<'_>, report: &mut Report<'_>) {
    let Some(at) = thinking.get("budget_tokens") else { return };
    let Ok(budget) = at.raw().parse::<i128>() else { return };
    if budget < i128::from(MIN_THINKING_BUDGET) {
        let text = format_args!("the budget is {budget}, and the least is {MIN_THINKING_BUDGET}");
        report.add(&BUDGET_TOO_SMALL, at, text);
    } else if let Some((limit_at, limit)) = request.max_tokens()
        && request.context.endpoint == Endpoint::Messages
        && (1..=budget).contains(&i128::from(limit))
    {
        let has_tools =
            request.root.list("tools").next().is_some() || request.continued_thread().is_some();
        let may_interleave = has_tools && request.model.is_none_or(|model| model.interleaves);
        let interleaves = match may_interleave {
            true => request.context.has_beta("interleaved-thinking-"),
            false => Some(false),
        };
        if interleaves != Some(true) {
            let text =
                format_args!("the budget of {budget} is not below `max_tokens`, which is {limit}");
            report
                .add_if_certain(interleaves.is_some(), &BUDGET_TOO_LARGE, at, text)
                .earlier(limit_at);
        }
    }
}
