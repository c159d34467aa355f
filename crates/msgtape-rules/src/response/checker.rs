//! The listener that runs the response rules.

use msgtape_protocol::json::Json;
use msgtape_protocol::sse::Frame;
use msgtape_protocol::{
    Block, BlockEnd, BlockRef, Defect, DefectKind, Delta, Ending, Event, Listener, Round,
};

use super::blocks::Blocks;
use super::outcome::Outcome;
use super::report::{Report, Spot};
use super::{Permitted, fields, framing, grammar};
use crate::{Finding, Severity};

/// A [`Listener`] that checks one stream as it arrives. It holds no text or thinking.
///
/// ```
/// use msgtape_protocol::{Ending, Parser, StreamWriter};
/// use msgtape_rules::{Permitted, ResponseChecker};
///
/// let body = StreamWriter::new("claude-sonnet-4-6").text(&["Hello"]).cut();
/// let asked = Permitted::default();
/// let (mut parser, mut checker) = (Parser::new(), ResponseChecker::new(&asked));
/// for chunk in body.as_bytes().chunks(16) {
///     parser.feed(chunk, &mut checker);
/// }
/// parser.finish(Ending::Complete, &mut checker);
///
/// assert_eq!(checker.into_findings()[0].rule.id, "truncated-stream");
/// ```
#[derive(Debug)]
pub struct ResponseChecker<'a> {
    asked: &'a Permitted,
    report: Report,
    blocks: Blocks,
    outcome: Outcome,
    /// The response broke off. How bad that is depends on who hung up, which is known last.
    cut: Option<Defect>,
    /// The `message_delta` that gave the stop reason, after which no block may go on.
    closing: Option<Spot>,
    /// Input that is not JSON, of tools that may stream it unchecked.
    doubtful_inputs: Vec<Defect>,
}

impl<'a> ResponseChecker<'a> {
    /// A checker for the response to `asked`.
    pub fn new(asked: &'a Permitted) -> Self {
        let (report, blocks, outcome) = Default::default();
        Self {
            asked,
            report,
            blocks,
            outcome,
            cut: None,
            closing: None,
            doubtful_inputs: Vec::new(),
        }
    }

    /// The findings, in the order of the body. Call it after
    /// [`Parser::finish`](msgtape_protocol::Parser::finish).
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.report.findings.sort_by_key(|finding| finding.at.span.start);
        self.report.findings
    }

    fn add_defect(&mut self, defect: &Defect, most: Severity) {
        let rule = grammar::rule_for(&defect.kind);
        self.report.add_as(
            most.min(rule.severity),
            rule,
            Spot(defect.at),
            defect.earlier.map(Spot),
            &defect.kind,
        );
    }

    #[cold]
    fn finish(&mut self, round: &Round) {
        let is_to_be_run = round.stop_reason.as_deref() == Some("tool_use");
        for defect in std::mem::take(&mut self.doubtful_inputs) {
            self.add_defect(
                &defect,
                if is_to_be_run { Severity::Error } else { Severity::Warning },
            );
        }
        let is_aborted = round.ending == Ending::ClientAbort;
        match self.cut.take() {
            Some(cut) => {
                self.add_defect(&cut, if is_aborted { Severity::Note } else { Severity::Error })
            }
            None if round.error.is_none() && !self.report.has_gap => {
                self.blocks.check_pairs(
                    round,
                    self.asked,
                    self.outcome.stop_reason_at(),
                    &mut self.report,
                );
                self.outcome.check(round, &self.blocks, self.asked, &mut self.report);
            }
            None => {}
        }
        if !self.report.has_gap {
            self.blocks.check_unsigned(round, &mut self.report);
        }
    }
}

impl Listener for ResponseChecker<'_> {
    #[inline]
    fn event(&mut self, event: Event<'_>) {
        if let Event::Round(round) = event {
            self.finish(round);
        }
    }

    fn defect(&mut self, defect: &Defect) {
        self.report.has_gap |= grammar::leaves_a_gap(&defect.kind);
        match defect.kind {
            DefectKind::Truncated | DefectKind::UnterminatedEvent => {
                self.cut = Some(defect.clone())
            }
            DefectKind::InvalidToolInput { .. } if self.report.has_gap => {}
            DefectKind::DuplicateMessageStop if self.report.has(&grammar::EVENT_AFTER_END) => {}
            // A response can be whole inside its `message_start`.
            DefectKind::MissingMessageDelta if self.report.has(&grammar::MISSING_START) => {}
            DefectKind::EventAfterEnd => {
                // What seemed to be missing at the end has only come late.
                let end = defect.earlier.map(|end| end.start);
                self.report.findings.retain(|finding| Some(finding.at.span.start) != end);
                self.add_defect(defect, Severity::Error);
            }
            DefectKind::InvalidToolInput { index, .. } => {
                match self.asked.is_eager(self.blocks.tool_with_bad_input(index)) {
                    Some(true) => {}
                    Some(false) => self.add_defect(defect, Severity::Error),
                    None => self.doubtful_inputs.push(defect.clone()),
                }
            }
            _ => self.add_defect(defect, Severity::Error),
        }
    }

    #[inline]
    fn frame(&mut self, frame: &Frame<'_>, data: Option<Json<'_>>) {
        framing::check_lines(frame, &mut self.report);
        if let Some(data) = data {
            self.report.cursor.move_to(frame);
            fields::check_event(data, &mut self.report);
        }
    }

    fn message_start(&mut self, message: Json<'_>) {
        fields::check_message(message, &mut self.report);
        self.outcome.read(message, message, &mut self.report);
    }

    fn block_start(&mut self, at: BlockRef, start: Json<'_>) {
        fields::check_block(start, &mut self.report);
        self.blocks.start(at, start, self.asked, &mut self.report);
    }

    #[inline]
    fn block_delta(&mut self, at: BlockRef, delta: Delta<'_>) {
        self.blocks.delta(at, delta, &mut self.report);
    }

    fn block_end(&mut self, at: BlockRef, block: &Block, end: BlockEnd) {
        if end == BlockEnd::Stopped
            && self.closing.is_some()
            && !self.report.has(&grammar::BLOCK_AFTER_DELTA)
        {
            let text =
                format_args!("block {} stops after `message_delta` gave the stop reason", at.index);
            self.report.add(
                &grammar::BLOCK_AFTER_DELTA,
                self.report.cursor.event(),
                self.closing,
                text,
            );
        }
        self.blocks.end(at, block, end, &mut self.report);
    }

    fn message_delta(&mut self, event: Json<'_>) {
        fields::check_message_delta(event, &mut self.report);
        let delta = event.get("delta").unwrap_or(event);
        self.closing = delta.non_null("stop_reason").map(|_| self.report.cursor.event());
        self.outcome.read(delta, event, &mut self.report);
    }
}
