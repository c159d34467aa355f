//! Renders a request: its settings on one line, then its turns.

use std::io::Write;

use anyhow::anyhow;
use msgtape_protocol::ADVISOR_TOOL_TYPE;
use msgtape_protocol::json::{self, Document, Json};
use msgtape_tape::Request;

use crate::render::shortened;
use crate::terminal::{HEADING, QUIET, count, inert};

/// Which of a request's messages to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Turns {
    All,
    /// Those after the last assistant message: the rest were shown with earlier exchanges.
    Latest,
}

pub fn render(request: &Request, turns: Turns, out: &mut impl Write) -> anyhow::Result<()> {
    let Some(body) = request.body.as_ref().filter(|body| !body.bytes().is_empty()) else {
        return Ok(());
    };
    let bytes = body.bytes();
    let document = Document::from_bytes(&bytes).map_err(|mut error| {
        error.line += body.lines_before;
        anyhow!("{}: the request is not valid JSON: {error}", body.path.display())
    })?;
    let root = document.root();
    let messages: Vec<Json> = root.list("messages").collect();
    writeln!(out, "{QUIET}{}{QUIET:#}", inert(&settings(root, messages.len())))?;
    let is_assistant = |message: &Json| message.text("role").as_deref() == Some("assistant");
    let first = match turns {
        Turns::All => 0,
        Turns::Latest => messages.iter().rposition(is_assistant).map_or(0, |last| last + 1),
    };
    let system = root.non_null("system").filter(|_| turns == Turns::All);
    if let Some(system) = system {
        writeln!(out, "{HEADING}System:{HEADING:#}\n{}", inert(&content(system)))?;
    }
    for message in &messages[first..] {
        let role = match message.text("role").as_deref() {
            Some("user") => "User",
            Some("assistant") => "Assistant",
            Some("system") => "System",
            _ => "Unknown role",
        };
        let text = message.get("content").map(content).unwrap_or_default();
        writeln!(out, "{HEADING}{role}:{HEADING:#}\n{}", inert(&text))?;
    }
    Ok(())
}

fn settings(request: Json<'_>, messages: usize) -> String {
    let mut parts = Vec::from_iter(request.text("model").map(String::from));
    parts.push(count(messages, "message"));
    parts.extend(request.get("max_tokens").map(|limit| format!("max_tokens {}", limit.raw())));
    parts.extend(request.non_null("thinking").map(
        |thinking| match thinking.get("budget_tokens") {
            Some(budget) => format!("thinking {}", budget.raw()),
            None => format!("thinking {}", thinking.text("type").unwrap_or_default()),
        },
    ));
    let (advisors, tools): (Vec<_>, Vec<_>) =
        request.list("tools").partition(|tool| tool.is_type(ADVISOR_TOOL_TYPE));
    let advisor = |tool: &Json| format!("advisor {}", tool.text("model").unwrap_or_default());
    parts.extend(advisors.iter().map(advisor));
    let names =
        Vec::from_iter(tools.iter().filter_map(|tool| tool.text("name").or(tool.text("type"))));
    if !names.is_empty() {
        parts.push(shortened(format!("tools {}", names.join(", "))));
    }
    parts.join(" · ")
}

/// Text in full, and any other block on one line.
fn content(content: Json<'_>) -> String {
    let block = |block: Json<'_>| match block.text("text").filter(|_| block.is_type("text")) {
        Some(text) => text.into_owned(),
        None => format!("▪ {}", shortened(json::compact(block))),
    };
    match content.as_str() {
        Some(text) => text.into_owned(),
        None => Vec::from_iter(content.items().map(block)).join("\n"),
    }
}
