//! One response's events, a line each, with each block's deltas joined.

use std::collections::BTreeMap;

use msgtape_protocol::json::{Document, quote};
use msgtape_protocol::{Event, Round, Tokens};
use msgtape_tape::diff::Numbering;

#[derive(Debug, Default)]
pub(super) struct Events {
    /// Each line's start, and the deltas that it joins.
    lines: Vec<(String, Option<String>)>,
    /// The line of each open block's deltas, by index.
    open: BTreeMap<u64, usize>,
}

impl Events {
    /// Gives the lines once the response has ended.
    pub fn add(&mut self, event: Event<'_>, numbering: &mut Numbering) -> Option<String> {
        match event {
            Event::Thinking { index, text }
            | Event::Text { index, text }
            | Event::ToolInput { index, partial_json: text } => {
                let line = *self.open.entry(index).or_insert_with(|| {
                    self.lines.push((format!("{index} {} ", event.name()), None));
                    self.lines.len() - 1
                });
                self.lines[line].1.get_or_insert_default().push_str(text);
            }
            Event::Round(round) => return Some(std::mem::take(self).finish(round)),
            _ => {
                let (index, detail) = describe(event, numbering);
                index.map(|index| self.open.remove(&index));
                let index = index.map(|index| index.to_string());
                let words = index.into_iter().chain([event.name().into()]).chain(detail);
                self.lines.push((Vec::from_iter(words).join(" "), None));
            }
        }
        None
    }

    fn finish(self, round: &Round) -> String {
        let line = |(start, deltas): (String, Option<String>)| {
            start + &deltas.as_deref().map(quote).unwrap_or_default() + "\n"
        };
        let mut text = String::from_iter(self.lines.into_iter().map(line));
        let stop_reason = round.stop_reason.as_deref().unwrap_or("(no stop reason)");
        text += &match round.complete {
            true => format!("round {stop_reason}\n"),
            false => format!("round {stop_reason} INCOMPLETE, transport {:?}\n", round.ending),
        };
        text += &usage("executor", round.usage);
        text.extend(round.advisor_usage.iter().map(|call| usage(&call.model, call.tokens)));
        text
    }
}

/// The block's index, and the words after the event's name.
fn describe(event: Event<'_>, numbering: &mut Numbering) -> (Option<u64>, Vec<String>) {
    let (index, mut words, complete) = match event {
        Event::ThinkingStart { index } | Event::StreamStart { index } => (index, vec![], true),
        Event::StreamEnd { index, complete } => (index, vec![], complete),
        Event::ThinkingEnd { index, signature, complete } => {
            let signature = signature.map(|signature| numbering.signature(signature));
            (index, vec![signature.unwrap_or_else(|| "(unsigned)".into())], complete)
        }
        Event::ToolStart { index, id, name } => (index, vec![numbering.id(id), name.into()], true),
        Event::ToolEnd { index, input, complete, .. } => {
            (index, Vec::from_iter(input.map(ToString::to_string)), complete)
        }
        Event::AdvisorStart { index, id }
        | Event::AdvisorPending { index, id }
        | Event::AdvisorInterrupted { index, id } => (index, vec![numbering.id(id)], true),
        Event::AdvisorResult { index, id, text } => {
            (index, vec![numbering.id(id), text.map_or_else(|| "(encrypted)".into(), quote)], true)
        }
        Event::AdvisorError { index, id, code } => {
            (index, vec![numbering.id(id), code.into()], true)
        }
        Event::Block { index, block, complete } => {
            let json = block.to_string();
            (
                index,
                Vec::from_iter(Document::parse(&json).map(|it| numbering.json(it.root()))),
                complete,
            )
        }
        Event::Error(error) => {
            return (None, vec![error.error_type.clone(), quote(&error.message)]);
        }
        Event::Thinking { .. } | Event::Text { .. } | Event::ToolInput { .. } | Event::Round(_) => {
            unreachable!("these have lines of their own")
        }
    };
    words.extend((!complete).then(|| "INCOMPLETE".into()));
    (Some(index), words)
}

/// The whole prompt is counted, since how much of it was cached varies between recordings.
fn usage(whose: &str, tokens: Tokens) -> String {
    let prompt = tokens
        .input_tokens
        .saturating_add(tokens.cache_creation_input_tokens)
        .saturating_add(tokens.cache_read_input_tokens);
    format!("  {whose}: {prompt} in, {} out\n", tokens.output_tokens)
}
