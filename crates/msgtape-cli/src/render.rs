//! Renders parser events for a person. `show` and `chat` share it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use msgtape_protocol::{Block, BlockKind, Ending, Event, Round};

use msgtape_protocol::align::Hunk;
use msgtape_tape::redact::Redactor;

use crate::terminal::{ERROR, QUIET, SUCCESS, WARNING, inert};

const THINKING: Style = AnsiColor::BrightBlack.on_default();
const REPLY: Style = AnsiColor::Cyan.on_default();
const TOOL: Style = AnsiColor::Blue.on_default();
const ADVISOR: Style = AnsiColor::Magenta.on_default();

const PREVIEW_CHARS: usize = 200;

/// Writes each event as it comes. The caller flushes.
#[derive(Default)]
pub struct Renderer {
    /// What the text being written belongs to.
    section: Option<Section>,
    mid_line: bool,
    /// The name of each open tool call, by index.
    tools: Vec<(u64, String)>,
    thinking_shown: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Thinking,
    /// Consecutive text blocks, as citations make them, are one reply.
    Reply,
    Tool(u64),
}

impl Renderer {
    pub fn event(&mut self, event: Event<'_>, out: &mut impl Write) -> io::Result<()> {
        match event {
            Event::ThinkingStart { .. } => {
                self.thinking_shown = false;
                self.section = None;
                self.text(Section::Thinking, "", out)
            }
            Event::Thinking { text, .. } => {
                self.thinking_shown |= !text.is_empty();
                self.text(Section::Thinking, text, out)
            }
            Event::ThinkingEnd { complete: true, .. } if !self.thinking_shown => {
                self.text(Section::Thinking, "(not displayed)", out)
            }
            Event::Text { text, .. } => self.text(Section::Reply, text, out),
            Event::ToolStart { index, name, .. } => {
                self.tools.push((index, name.into()));
                self.text(Section::Tool(index), "", out)
            }
            Event::ToolInput { index, partial_json } => {
                self.text(Section::Tool(index), partial_json, out)
            }
            Event::ToolEnd { index, input, .. } => {
                match input {
                    // Input that was whole in the start event has had no fragments.
                    Some(input) if self.section == Some(Section::Tool(index)) && !self.mid_line => {
                        let input = input.to_string();
                        self.text(
                            Section::Tool(index),
                            &Redactor::default().hide_json(&input),
                            out,
                        )?;
                    }
                    Some(_) => {}
                    None => self.line(WARNING, "(the call is unfinished)", out)?,
                }
                self.tools.retain(|(open, _)| *open != index);
                Ok(())
            }
            Event::AdvisorStart { .. } => self.line(ADVISOR, "🧭 Consulting the advisor…", out),
            Event::AdvisorResult { text, .. } => {
                self.line(SUCCESS, "✔ Advisor:", out)?;
                self.line(ADVISOR, text.unwrap_or("(the advice is encrypted)"), out)
            }
            Event::AdvisorError { code, .. } => {
                self.line(ERROR, &format!("✘ Advisor error: {code}"), out)
            }
            Event::AdvisorPending { .. } => {
                self.line(ADVISOR, "⏳ Advisor pending: the result opens the next response", out)
            }
            Event::AdvisorInterrupted { .. } => self.line(WARNING, "⚠ Advisor interrupted", out),
            Event::Block { block, .. } => self.line(QUIET, &preview(block), out),
            Event::Error(error) => self.line(ERROR, &format!("✘ Error: {error}"), out),
            Event::Round(round) => {
                self.line(if round.complete { QUIET } else { ERROR }, &statistics(round), out)
            }
            Event::ThinkingEnd { .. } | Event::StreamStart { .. } | Event::StreamEnd { .. } => {
                Ok(())
            }
        }
    }

    /// Writes a line of its own, such as a notice between events.
    pub fn line(&mut self, style: Style, text: &str, out: &mut impl Write) -> io::Result<()> {
        let line_break = if std::mem::take(&mut self.mid_line) { "\n" } else { "" };
        self.section = None;
        writeln!(out, "{line_break}{style}{}{style:#}", inert(&Redactor::default().hide(text)))
    }

    fn text(&mut self, section: Section, text: &str, out: &mut impl Write) -> io::Result<()> {
        let style = match section {
            Section::Thinking => THINKING,
            Section::Reply => REPLY,
            Section::Tool(_) => TOOL,
        };
        if self.section != Some(section) {
            self.line(style.bold(), &self.heading(section), out)?;
            self.section = Some(section);
        }
        if text.is_empty() {
            return Ok(());
        }
        self.mid_line = !text.ends_with('\n');
        write!(out, "{style}{}{style:#}", inert(text))
    }

    fn heading(&self, section: Section) -> String {
        match section {
            Section::Thinking => "💭 Thinking:".into(),
            Section::Reply => "Reply:".into(),
            Section::Tool(index) => {
                let tool = self.tools.iter().find(|(open, _)| *open == index);
                format!("🔧 Tool call: {}", tool.map_or("", |(_, name)| name))
            }
        }
    }
}

fn preview(block: &Block) -> String {
    if block.kind == BlockKind::RedactedThinking {
        return "💭 Thinking: (redacted)".into();
    }
    let mut fields = block.fields.clone();
    fields.remove("type");
    let hidden = Redactor::default().hide_json(&fields.to_string()).into();
    format!("▪ {} {}", block.type_name(), shortened(hidden))
}

/// As much of the text as a preview shows.
pub fn shortened(text: String) -> String {
    msgtape_protocol::text::clip(&text, PREVIEW_CHARS).into()
}

/// One change: a sentence, then what was there in red and what is there in green.
pub fn write_hunk(hunk: &Hunk, out: &mut impl Write) -> io::Result<()> {
    hunk.to_string().lines().try_for_each(|line| {
        let style = match line.get(..2) {
            Some("- ") => AnsiColor::Red.on_default(),
            Some("+ ") => AnsiColor::Green.on_default(),
            _ => QUIET,
        };
        writeln!(out, "{style}{}{style:#}", inert(line))
    })
}

fn statistics(round: &Round) -> String {
    let mut parts = Vec::from_iter(round.stop_reason.clone());
    if !round.complete {
        let cause = match round.ending {
            Ending::Complete => "incomplete",
            Ending::ClosedEarly => "incomplete: connection closed",
            Ending::Reset => "incomplete: connection reset",
            Ending::ClientAbort => "incomplete: aborted",
        };
        parts.push(cause.into());
    }
    let usage = round.usage;
    parts.push(format!("{} in, {} out", usage.input_tokens, usage.output_tokens));
    let (read, written) = (usage.cache_read_input_tokens, usage.cache_creation_input_tokens);
    if read > 0 || written > 0 {
        parts.push(format!("cache {read} read, {written} written"));
    }
    parts.extend(round.advisor_usage.iter().map(|call| {
        let (model, tokens) = (&call.model, call.tokens);
        format!("advisor {model}: {} in, {} out", tokens.input_tokens, tokens.output_tokens)
    }));
    format!("── {}", parts.join(" · "))
}
