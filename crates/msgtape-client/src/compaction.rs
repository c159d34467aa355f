//! Turns the older part of a transcript into a question that asks for its summary.

use msgtape_protocol::{AdvisorOutcome, Block, BlockKind, Reply};

use crate::view::standing;
use crate::{Entry, Settings, Transcript};

/// A summary that is being asked for.
#[derive(Debug)]
pub(crate) struct Compaction {
    /// How many entries it will replace.
    pub entries: usize,
    /// How many turns those are.
    pub turns: usize,
    /// The conversation's models and limits, without its tools, advisor or thinking.
    pub settings: Settings,
    /// The one question.
    pub prompt: Transcript,
}

const RECENT_TURNS: usize = 2;

const INSTRUCTION: &str = "Summarise the conversation above so that it can go on without it. Keep \
    the user's goals, the decisions, the facts that tools gave and what is still open. Reply with \
    the summary alone.";

impl Compaction {
    /// The cut falls at the start of a turn, so it never separates a call from its result.
    pub fn plan(transcript: &Transcript, settings: &Settings) -> Option<Self> {
        let all = transcript.entries();
        let starts: Vec<usize> = (0..all.len()).filter(|&at| all[at].starts_turn()).collect();
        let turns = starts.len().saturating_sub(RECENT_TURNS).max(1);
        let entries = *starts.get(turns)?;
        let mut prompt = Transcript::default();
        let flat = flatten(&all[..entries]);
        prompt.push_question(&*format!("<conversation>\n{flat}</conversation>\n\n{INSTRUCTION}"));
        let settings = Settings {
            fallback_models: settings.fallback_models.clone(),
            max_tokens: settings.max_tokens,
            stream: settings.stream,
            max_retries: settings.max_retries,
            ..Settings::new(&settings.model)
        };
        Some(Self { entries, turns, settings, prompt })
    }

    /// The block that stands for the older turns. A summary that was cut short would lose some.
    pub fn summary(reply: &Reply) -> Option<Block> {
        let text = reply.message.text();
        let is_whole = !reply.round.stopped_abruptly() && !reply.round.leaves_calls_pending();
        (is_whole && !text.trim().is_empty()).then(|| {
            Block::from_text(format!("A summary of the conversation so far:\n\n{}", text.trim()))
        })
    }
}

/// Text, calls and results, without thinking.
fn flatten(entries: &[Entry]) -> String {
    let mut flat = String::new();
    for (_, entry) in standing(entries) {
        let speaker = if entry.role() == "user" { "User" } else { "Assistant" };
        // Citations split one passage into many blocks.
        for run in
            entry.blocks().chunk_by(|a, b| (a.kind, b.kind) == (BlockKind::Text, BlockKind::Text))
        {
            let (label, text) = match run[0].kind {
                BlockKind::Text => (speaker.into(), run.iter().filter_map(Block::prose).collect()),
                _ => describe(&run[0]).unwrap_or_default(),
            };
            if !text.trim().is_empty() {
                flat.extend([&label, ": ", &text, "\n"]);
            }
        }
    }
    flat
}

fn describe(block: &Block) -> Option<(String, String)> {
    let content = || block.fields.text("content").or_else(|| block.fields.raw("content"));
    let (label, text) = match (block.kind, block.advisor_outcome()) {
        (_, Some(AdvisorOutcome::Advice(advice))) => return Some(("Advisor".into(), advice?)),
        (BlockKind::ToolUse | BlockKind::ServerCall, _) => {
            (format!("Call to {}", block.fields.text("name")?), block.fields.raw("input")?)
        }
        (BlockKind::Compaction, _) => ("Earlier summary".into(), block.fields.text("content")?),
        _ if block.fields.raw("is_error") == Some("true") => ("Tool error".into(), content()?),
        (_, None) if block.type_name().ends_with("tool_result") => {
            ("Tool result".into(), content()?)
        }
        _ => return None,
    };
    Some((label, text.into()))
}
