//! The stop reason and the usage.

use msgtape_protocol::Round;
use msgtape_protocol::json::Json;

use super::Permitted;
use super::blocks::Blocks;
use super::report::{Report, Spot};
use crate::rule::rules;

rules! {
    "Stop reasons and usage";

    MISSING_STOP_REASON: Error "missing-stop-reason" {
        summary: "A finished response has no stop reason.",
        cause: "The upstream's reason has no translation, or a later `message_delta` set it back to null.",
        cure: "Give the reason in the last `message_delta`.",
        evidence: [Sdk],
        example: STREAM, "'stop_reason':'tool_use'" => "'stop_reason':null",
    }
    UNKNOWN_STOP_REASON: Warning "unknown-stop-reason" {
        summary: "The stop reason is not one that this version knows.",
        cause: "OpenAI's `stop`, `length` or `tool_calls` was passed through, or it is newer than msgtape.",
        cure: "Translate it to `end_turn`, `max_tokens` or `tool_use`.",
        evidence: [Docs("build-with-claude/handling-stop-reasons"), Sdk],
        example: STREAM, "'stop_reason':'tool_use'" => "'stop_reason':'tool_calls'",
    }
    CALL_AT_END_TURN: Warning "end-turn-with-tool-use" {
        summary: "The response has a client tool call, but stops with `end_turn`.",
        cause: "The upstream reports a plain stop for tool calls too. An agent that goes by the stop \
                reason never runs the tool.",
        cure: "Stop with `tool_use`.",
        evidence: [Docs("build-with-claude/handling-stop-reasons"), Issue("maximhq/bifrost/issues/6123")],
        example: STREAM, "'stop_reason':'tool_use'" => "'stop_reason':'end_turn'",
    }
    NO_CALL: Warning "tool-use-stop-without-call" {
        summary: "The response stops with `tool_use`, but has no client tool call.",
        cause: "The server failed to parse the model's call, and dropped it. An agent may loop for ever.",
        cure: "Send the call, or another stop reason.",
        evidence: [Docs("build-with-claude/handling-stop-reasons"), Issue("earendil-works/pi/issues/9681")],
        example: MESSAGE, "end_turn" => "tool_use",
    }
    STOP_SEQUENCE: Warning "stop-sequence-mismatch" {
        summary: "`stop_sequence` does not fit the stop reason or the request.",
        cause: "The upstream does not say which sequence matched.",
        cure: "With the reason `stop_sequence`, name one of the request's sequences. Otherwise send null.",
        evidence: [Sdk, Observed],
        example: MESSAGE, "end_turn" => "stop_sequence",
    }
    USAGE_DECREASED: Warning "output-tokens-decreased" {
        summary: "`output_tokens` goes down during a stream.",
        cause: "The server sends increments or a zero. The counts are running totals, and clients overwrite them.",
        cure: "Send the total so far.",
        evidence: [Docs("build-with-claude/streaming")],
        example: STREAM, "'output_tokens':40" => "'output_tokens':0",
    }
    THINKING_TOKENS: Warning "thinking-tokens-exceed-output" {
        summary: "`thinking_tokens` is more than `output_tokens`.",
        cause: "The upstream counts reasoning apart from output.",
        cure: "Include thinking in `output_tokens`.",
        evidence: [Docs("build-with-claude/extended-thinking"), Sdk],
        example: STREAM [":40" => ":40,'output_tokens_details':{'thinking_tokens':30}"], ":30" => ":300",
    }
    ITERATION_SUM: Warning "usage-iterations-mismatch" {
        summary: "The top-level token counts are not the sums of the executor's iterations.",
        cause: "The advisor's tokens were added in. They are billed at another model's rates.",
        cure: "Sum only the iterations of type `message`.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool"), Observed],
        example: MESSAGE, "'output_tokens': 30" => "'output_tokens': 100",
    }
    ADVISOR_ITERATIONS: Warning "advisor-usage-mismatch" {
        summary: "`usage.iterations` does not have one `advisor_message` for each advisor call.",
        cause: "A gateway rebuilt the usage, so the advisor's cost is lost or counted twice.",
        cure: "Pass on `usage` whole.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool"), Observed],
        example: MESSAGE,
            "    {'type': 'advisor_message', 'model': 'claude-opus-4-8', 'input_tokens': 90, 'output_tokens': 70},\n" => "",
    }
}

const STOP_REASONS: [&str; 10] = [
    "end_turn",
    "tool_use",
    "max_tokens",
    "stop_sequence",
    "pause_turn",
    "refusal",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
    "compaction",
    "server_timeout",
];

/// What the latest message or `message_delta` said.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    stop_reason_at: Spot,
    stop_sequence: Option<String>,
    output_tokens: Option<(u64, Spot)>,
    iterations_at: Option<Spot>,
    /// After a fallback, the counts are those of another attempt.
    has_fallback: bool,
}

impl Outcome {
    /// Reads the objects that hold the stop reason and the usage.
    pub fn read(&mut self, stop: Json<'_>, with_usage: Json<'_>, report: &mut Report) {
        self.stop_reason_at = report.cursor.spot(stop.get("stop_reason").unwrap_or(stop));
        self.stop_sequence = stop.text("stop_sequence").map(Into::into);
        report.has_gap |= stop.non_null("stop_reason").is_some_and(|it| it.as_str().is_none());
        let Some(usage) = with_usage.get("usage") else { return };
        if let Some(iterations) = usage.non_null("iterations") {
            self.iterations_at = Some(report.cursor.spot(iterations));
            self.has_fallback = iterations.items().any(|entry| entry.is_type("fallback_message"));
            if iterations.items().any(|entry| entry.is_type("advisor_message"))
                && !self.has_fallback
            {
                check_sums(usage, iterations, report);
            }
        }
        let Some((at, count)) = count_at(usage, "/output_tokens") else { return };
        let at = report.cursor.spot(at);
        let is_rebased =
            self.iterations_at.is_some() || stop.text("stop_reason").as_deref() == Some("refusal");
        if let Some((before, earlier)) = self.output_tokens.replace((count, at))
            && count < before
            && !is_rebased
        {
            let text = format_args!("`output_tokens` falls from {before} to {count}");
            report.add(&USAGE_DECREASED, at, Some(earlier), text);
        }
        if let Some((at, thinking)) = count_at(usage, "/output_tokens_details/thinking_tokens")
            && thinking > count
        {
            let text = format_args!("{thinking} of {count} output tokens are said to be thinking");
            report.add(&THINKING_TOKENS, report.cursor.spot(at), None, text);
        }
    }

    pub fn stop_reason_at(&self) -> Spot {
        self.stop_reason_at
    }

    /// For a response that reached its end.
    pub fn check(&self, round: &Round, blocks: &Blocks, asked: &Permitted, report: &mut Report) {
        let at = self.stop_reason_at;
        match (round.stop_reason.as_deref(), blocks.first_client_call) {
            (None, _) => {
                report.add(&MISSING_STOP_REASON, at, None, "the response has no stop reason")
            }
            (Some(reason), _) if !STOP_REASONS.contains(&reason) => {
                let text = format_args!("`{reason}` is not a known stop reason");
                report.add(&UNKNOWN_STOP_REASON, at, None, text);
            }
            (Some("end_turn"), call @ Some(_)) => {
                report.add(&CALL_AT_END_TURN, at, call, "the turn ends although a tool was called");
            }
            (Some("tool_use"), None) if !asked.resumes => {
                report.add(
                    &NO_CALL,
                    at,
                    None,
                    "the stop reason is `tool_use`, but no tool was called",
                );
            }
            (Some(reason), _) => self.check_stop_sequence(reason, asked, report),
        }
        let (entries, (advised, answered)) = (round.advisor_usage.len(), blocks.advice);
        if let Some(at) = self.iterations_at
            && !(advised..=answered).contains(&entries)
            && !self.has_fallback
            && !blocks.has_unanswered_calls()
        {
            let text = format_args!(
                "advisor results: {answered}, but `advisor_message` iterations: {entries}"
            );
            report.add(&ADVISOR_ITERATIONS, at, None, text);
        }
    }

    fn check_stop_sequence(&self, reason: &str, asked: &Permitted, report: &mut Report) {
        let is_unasked =
            |sequence| asked.stop_sequences.as_ref().is_some_and(|all| !all.contains(sequence));
        let text = match (reason, &self.stop_sequence) {
            ("stop_sequence", None) => {
                "the stop reason is `stop_sequence`, but none is named".into()
            }
            ("stop_sequence", Some(sequence)) if is_unasked(sequence) => {
                format!("the request has no stop sequence {sequence:?}")
            }
            ("stop_sequence", _) | (_, None) => return,
            (_, Some(_)) => format!("a stop sequence is named, but the stop reason is `{reason}`"),
        };
        report.add(&STOP_SEQUENCE, self.stop_reason_at, None, text);
    }
}

fn check_sums(usage: Json<'_>, iterations: Json<'_>, report: &mut Report) {
    for pointer in ["/input_tokens", "/output_tokens"] {
        let executor = iterations.items().filter(|entry| entry.is_type("message"));
        let counts = executor.filter_map(|entry| count_at(entry, pointer));
        let sum = counts.fold(0, |sum: u64, (_, count)| sum.saturating_add(count));
        if let Some((at, total)) = count_at(usage, pointer).filter(|(_, total)| *total != sum) {
            let text =
                format_args!("the total is {total}, but the executor's iterations add up to {sum}");
            return report.add(&ITERATION_SUM, report.cursor.spot(at), None, text);
        }
    }
}

fn count_at<'a>(usage: Json<'a>, pointer: &str) -> Option<(Json<'a>, u64)> {
    let value = usage.pointer(pointer)?;
    Some((value, value.as_u64()?))
}
