//! Output limits, sampling and effort.

use msgtape_protocol::json::Json;
use msgtape_protocol::{Model, ModelFeature, ThinkingMode};

use super::{Report, View};
use crate::Endpoint;
use crate::rule::rules;

rules! {
    "Request parameters";

    VALUE_OUT_OF_RANGE: Error "value-out-of-range" {
        summary: "A number is outside its range.",
        cause: "`temperature` was set for an API where it runs to 2, or a negative number stands \
                for \"no limit\".",
        cure: "Keep `temperature` and `top_p` from 0 to 1, and `max_tokens` at 0 or more.",
        evidence: [Sdk, Observed],
        refusal: 400 "{path}: range: 0..1",
        example: CHAT ["4096," => "4096, 'temperature': 0.7,"], "0.7" => "1.5",
    }
    MAX_TOKENS_TOO_LARGE: Error "max-tokens-too-large" {
        summary: "`max_tokens` is over the model's output limit.",
        cause: "The context window was taken for the output limit, or a fallback model has a lower one.",
        cure: "Lower it to the limit that the finding names.",
        evidence: [Observed],
        refusal: 400 "{path}: {count} > {limit}, which is the maximum allowed number of output tokens for {model}",
        example: CHAT, "4096" => "200000",
    }
    ZERO_MAX_TOKENS: Error "zero-max-tokens-conflict" {
        summary: "`max_tokens` is 0 in a request that needs output.",
        cause: "A request to warm the cache kept its streaming, manual thinking, output format or \
                forced tool.",
        cure: "Remove that setting from the warming request.",
        evidence: [Docs("build-with-claude/prompt-caching")],
        refusal: 400 "max_tokens: 0 cannot be used with `{field}`",
        example: CHAT ["4096," => "0,"], ": 0," => ": 0, 'stream': true,",
    }
    SAMPLING_UNSUPPORTED: Error "sampling-unsupported" {
        summary: "`temperature`, `top_p` or `top_k` is set where it has been removed.",
        cause: "Models from 4.7 on take only the default values, and version `2026-10-21` takes \
                none on any model.",
        cure: "Leave the parameter out.",
        evidence: [Docs("api/migration-2026-10-21"), Observed],
        refusal: 400 "`{path}` is deprecated for this model.",
        example: CHAT ["sonnet-4-6" => "opus-4-8"], "4096," => "4096, 'temperature': 0.2,",
    }
    SAMPLING_WITH_THINKING: Error "sampling-with-thinking" {
        summary: "Sampling is changed while thinking is on.",
        cause: "The client has a default temperature of its own.",
        cure: "Leave out `temperature` and `top_k`, and keep `top_p` at 0.95 or more.",
        evidence: [Docs("build-with-claude/thinking"), Observed],
        refusal: 400 "`temperature` may only be set to 1 when thinking is enabled.",
        example: TOOL_LOOP, "4096," => "4096, 'temperature': 0.2,",
    }
    EFFORT_UNSUPPORTED: Error "effort-unsupported" {
        summary: "The model lacks this effort level.",
        cause: "One effort setting is shared by several models.",
        cure: "Choose a level that the model has, or leave `effort` out.",
        evidence: [Observed],
        refusal: 400 "This model does not support effort level '{level}'.",
        example: CHAT ["sonnet" => "opus", "4096," => "4096, 'output_config': {'effort': 'high'},"],
            "'high'" => "'xhigh'",
    }
    TEMPERATURE_WITH_TOP_P: Error "temperature-with-top-p" {
        summary: "Both `temperature` and `top_p` are set, on a model that takes only one.",
        cause: "The client sends a default for each. Even two default values are refused.",
        cure: "Leave one of them out.",
        evidence: [Observed],
        refusal: 400 "`temperature` and `top_p` cannot both be specified for this model. Please use only one.",
        example: CHAT ["4096," => "4096, 'temperature': 1,"], "1," => "1, 'top_p': 1,",
    }
    PARAMETER_UNSUPPORTED: Error "parameter-unsupported" {
        summary: "The model has no `inference_geo`, fast mode or task budget.",
        cause: "One setting is shared by several models.",
        cure: "Leave the parameter out for this model.",
        evidence: [Observed],
        refusal: 400 "'{model}' does not support inference_geo.",
        example: CHAT ["4096," => "4096, 'inference_geo': 'us',"], "sonnet-4-6" => "haiku-4-5",
    }
    INVALID_STOP_SEQUENCE: Error "invalid-stop-sequence" {
        summary: "A stop sequence is empty or only whitespace, or they are over 2,500 characters in all.",
        cause: "A line break is a common stop sequence with other providers.",
        cure: "Leave it out, and cut the reply in the client.",
        evidence: [Observed],
        refusal: 400 "stop_sequences: each stop sequence must contain non-whitespace",
        example: CHAT ["4096," => "4096, 'stop_sequences': ['END'],"], "END" => r"\n",
    }
    INVALID_USER_ID: Error "invalid-user-id" {
        summary: "`metadata.user_id` is an email address, or has more than 512 characters.",
        cause: "A gateway passes on the user's login.",
        cure: "Send a hash or another opaque id.",
        evidence: [Observed],
        refusal: 400 "{path}: user_id appears to contain an email address. Please send a uuid or hash value instead.",
        example: CHAT ["4096," => "4096, 'metadata': {'user_id': 'u-17'},"], "u-17" => "ann@example.com",
    }
}

const LEAST_TASK_BUDGET: u32 = 20_000;
const LONGEST_STOP_SEQUENCES: usize = 2500;
const LONGEST_USER_ID: usize = 512;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    if request.context.endpoint == Endpoint::Messages {
        check_max_tokens(request, report);
        check_sampling(request, report);
        check_model_features(request, report);
        check_stop_sequences(request, report);
        check_user_id(request, report);
    }
    if let Some(model) = request.model
        && let Some(effort) = request.root.pointer("/output_config/effort")
        && let Some(level) = model.rejected_efforts.iter().find(|level| effort.is_str(level))
    {
        let text = format_args!("`{}` has no effort level `{level}`", model.id);
        let draft = report.add(&EFFORT_UNSUPPORTED, effort, text).fill("{level}", level);
        if model.rejected_efforts.iter().any(|level| level == "low") {
            draft.api_text("This model does not support the effort parameter.");
        }
    }
    let budget = request.root.get("output_config").and_then(|it| it.non_null("task_budget"));
    if let Some((model, budget)) = request.model_without(ModelFeature::TaskBudget).zip(budget) {
        report
            .add(
                &PARAMETER_UNSUPPORTED,
                budget,
                format_args!("`{}` takes no task budget", model.id),
            )
            .api_text("This model does not support user-configurable task budgets.");
    } else if let Some(total) = budget.and_then(|budget| budget.get("total")) {
        let text = "`task_budget.total` must be at least 20,000 tokens for this model.";
        check_at_least(total, LEAST_TASK_BUDGET, text, report);
    }
}

/// Reports a `max_tokens` that is over the limit of the model that it is for.
pub(super) fn check_output_limit(
    max_tokens: Json<'_>,
    model: Option<&Model>,
    report: &mut Report<'_>,
) {
    if let Some((model, count)) = model.zip(max_tokens.as_u64())
        && let Some(limit) = model.max_output_tokens.filter(|limit| count > u64::from(*limit))
    {
        let text = format_args!("`{}` writes at most {limit} tokens, not {count}", model.id);
        let is_certain = model.is_verified("max_output_tokens");
        let draft = report
            .add_if_certain(is_certain, &MAX_TOKENS_TOO_LARGE, max_tokens, text)
            .fill("{count}", count);
        draft.fill("{limit}", limit).fill("{model}", model.aliases.first().unwrap_or(&model.id));
    }
}

/// Reports an integer that is below `minimum`.
pub(super) fn check_minimum(value: Json<'_>, minimum: u32, report: &mut Report<'_>) {
    check_at_least(
        value,
        minimum,
        "{path}: Input should be greater than or equal to {minimum}",
        report,
    );
}

/// The same, where the API has a text of its own.
pub(super) fn check_at_least(
    value: Json<'_>,
    minimum: u32,
    api_text: &str,
    report: &mut Report<'_>,
) {
    if value.raw().parse::<i64>().is_ok_and(|number| number < i64::from(minimum)) {
        report
            .add(&VALUE_OUT_OF_RANGE, value, format_args!("{} is less than {minimum}", value.raw()))
            .api_text(api_text)
            .fill("{minimum}", minimum);
    }
}

fn check_model_features(request: &View<'_>, report: &mut Report<'_>) {
    let field = |key| request.root.non_null(key);
    if let Some(model) = request.model_without(ModelFeature::TemperatureWithTopP)
        && let Some((temperature, top_p)) = field("temperature").zip(field("top_p"))
        && top_p.as_f64().is_some_and(|top_p| top_p >= 0.0)
        && !request.context.is_new_version()
    {
        let text = format_args!("`{}` takes `temperature` or `top_p`, but not both", model.id);
        report.add(&TEMPERATURE_WITH_TOP_P, top_p, text).earlier(temperature);
    }
    let fast = field("speed").filter(|speed| speed.is_str("fast"));
    for (feature, value, name) in [
        (ModelFeature::InferenceGeo, field("inference_geo"), "inference_geo"),
        (ModelFeature::FastMode, fast, "the `speed` parameter"),
    ] {
        if let Some((model, value)) = request.model_without(feature).zip(value) {
            let text = format!("'{}' does not support {name}", model.id);
            report.add(&PARAMETER_UNSUPPORTED, value, &text).api_text(&format!("{text}."));
        }
    }
}

fn check_stop_sequences(request: &View<'_>, report: &mut Report<'_>) {
    let mut length = 0;
    for at in request.root.list("stop_sequences") {
        let Some(sequence) = at.as_str() else { continue };
        length += sequence.chars().count();
        if sequence.trim().is_empty() {
            report.add(&INVALID_STOP_SEQUENCE, at, "the stop sequence has no visible character");
        } else if length > LONGEST_STOP_SEQUENCES {
            let text =
                format_args!("the stop sequences pass {LONGEST_STOP_SEQUENCES} characters here");
            report
                .add(&INVALID_STOP_SEQUENCE, at, text)
                .api_text("stop_sequences: total length: 0..2,500");
            return;
        }
    }
}

fn check_user_id(request: &View<'_>, report: &mut Report<'_>) {
    let Some(at) = request.root.pointer("/metadata/user_id") else { return };
    let id = at.as_str().unwrap_or_default();
    let is_plain = |part: &str| {
        !part.is_empty() && part.chars().all(|it| it.is_ascii_alphanumeric() || "._+-".contains(it))
    };
    let is_email =
        |(name, host): (&str, &str)| is_plain(name) && is_plain(host) && host.contains('.');
    if id.split_once('@').is_some_and(is_email) {
        report.add(&INVALID_USER_ID, at, "the user id is an email address");
    } else if id.chars().count() > LONGEST_USER_ID {
        report
            .add(
                &INVALID_USER_ID,
                at,
                format_args!("the user id has over {LONGEST_USER_ID} characters"),
            )
            .api_text("{path}: String should have at most 512 characters");
    }
}

fn check_max_tokens(request: &View<'_>, report: &mut Report<'_>) {
    let Some(max_tokens) = request.root.get("max_tokens") else { return };
    check_minimum(max_tokens, 0, report);
    // The beta for longer output is mostly used in batches.
    if !request.context.has_beta("output-").unwrap_or(request.context.is_in_batch) {
        check_output_limit(max_tokens, request.model, report);
    }
    if max_tokens.as_u64() != Some(0) {
        return;
    }
    let conflicts = [
        ("stream", request.is_streamed()),
        ("thinking", request.thinks_manually()),
        ("output_config", request.output_format().is_some()),
        ("tool_choice", request.forced_tool_choice().is_some()),
    ];
    if let Some((field, _)) = conflicts.into_iter().find(|(_, applies)| *applies)
        && let Some(setting) = request.root.get(field)
    {
        let text = format_args!("this `{field}` needs output, but `max_tokens` is 0");
        report.add(&ZERO_MAX_TOKENS, setting, text).earlier(max_tokens).fill("{field}", field);
    }
}

fn check_sampling(request: &View<'_>, report: &mut Report<'_>) {
    let is_removed = request.context.is_new_version();
    let thinks =
        matches!(request.thinking_mode(), Some(ThinkingMode::Enabled | ThinkingMode::Adaptive));
    for name in ["temperature", "top_p", "top_k"] {
        let Some(value) = request.root.get(name) else { continue };
        let Some(number) = value.as_f64() else { continue };
        let (is_default, suits_thinking, condition) = match name {
            "temperature" => (number == 1.0, number == 1.0, "may only be set to 1"),
            "top_p" => {
                (number >= 0.99, number >= 0.95, "must be greater than or equal to 0.95 or unset")
            }
            _ => (number < 0.0, number < 0.0, "must be unset"),
        };
        // Old clients turn `top_p` off with -1.
        let is_off = name == "top_p" && number == -1.0;
        if is_removed {
            let text = format_args!("this version of the API has no `{name}`");
            report.add(&SAMPLING_UNSUPPORTED, value, text);
        } else if name != "top_k" && !(0.0..=1.0).contains(&number) {
            let text = format_args!("`{name}` is {number}, outside 0 to 1");
            report.add_if_certain(!is_off, &VALUE_OUT_OF_RANGE, value, text);
        } else if number < -1.0 {
            let text = format_args!("`{name}` is {number}, below -1");
            report.add(&VALUE_OUT_OF_RANGE, value, text).api_text("{path}: range: -1..100,000,000");
        } else if let Some(model) = request.model.filter(|model| !model.sampling && !is_default) {
            let text = format_args!("`{}` takes only the default `{name}`", model.id);
            report.add(&SAMPLING_UNSUPPORTED, value, text);
        } else if let Some(thinking) =
            request.root.get("thinking").filter(|_| thinks && !suits_thinking)
        {
            let text = format!("`{name}` {condition} when thinking is enabled");
            let draft = report.add(&SAMPLING_WITH_THINKING, value, &text);
            draft.earlier(thinking).api_text(&format!("{text}."));
        }
    }
}
