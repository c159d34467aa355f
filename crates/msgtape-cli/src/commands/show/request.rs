//! Renders a request: its settings on one line, what it changed, and its turns.

use std::io::{self, Write};

use anyhow::anyhow;
use msgtape_protocol::ADVISOR_TOOL_TYPE;
use msgtape_protocol::json::{self, Document, Json};
use msgtape_protocol::outline::{Id, Outline, Outliner, Part};
use msgtape_protocol::text::{count, inert};
use msgtape_tape::diff::Step;
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Request, RequestBody};

use crate::render::{shortened, write_hunk};
use crate::terminal::{HEADING, QUIET};

/// A request that drops the start of a long history has a change for each message.
const MOST_CHANGES: usize = 20;

/// Renders the requests of one tape.
pub struct RequestRenderer<'a> {
    redactor: &'a Redactor,
    outliner: Outliner,
    /// The latest `tools` and their summary, since they are long and seldom change.
    tools: (Id, Vec<String>),
}

impl<'a> RequestRenderer<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self { redactor, outliner: Outliner::default(), tools: Default::default() }
    }

    /// After a `step`, only the turns that follow the last of the assistant are new.
    pub fn render(
        &mut self,
        request: &Request,
        step: Option<&Step>,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let Some(body) = &request.body else { return Ok(()) };
        let Some(outline) = body.outline(&mut self.outliner) else {
            return self.other_body(request, body, out);
        };
        let settings = self.settings(&outline);
        writeln!(out, "{QUIET}{}{QUIET:#}", inert(&self.redactor.hide(&settings)))?;
        if let Some(Step { after, changes, .. }) = step.filter(|step| !step.changes.is_empty()) {
            writeln!(out, "{HEADING}Changed since #{after}:{HEADING:#}")?;
            changes.iter().take(MOST_CHANGES).try_for_each(|hunk| write_hunk(hunk, out))?;
            if changes.len() > MOST_CHANGES {
                writeln!(out, "and {} more", changes.len() - MOST_CHANGES)?;
            }
        }
        if let Some(system) =
            outline.field("system").filter(|it| step.is_none() && it.text() != "null")
        {
            self.turn("System", system.document().root(), out)?;
        }
        let messages = outline.messages.newest_first().map(Part::document);
        let is_new = |it: &Document<'_>| step.is_none() || role(it.root()) != "Assistant";
        for message in Vec::from_iter(messages.take_while(is_new)).iter().rev() {
            let message = message.root();
            self.turn(role(message), message.get("content").unwrap_or(message), out)?;
        }
        Ok(())
    }

    /// Such as an upload, a batch, or a request that the API refused as malformed.
    fn other_body(
        &self,
        request: &Request,
        body: &RequestBody,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let bytes = body.bytes();
        let line = match Document::from_bytes(&bytes) {
            Ok(it) => shortened(self.redactor.hide_json(&json::compact(it.root())).into()),
            Err(_) if bytes.is_empty() => return Ok(()),
            Err(_) if !request.endpoint().takes_messages() => count(bytes.len(), "byte"),
            Err(mut error) => {
                error.line += body.lines_before;
                return Err(anyhow!(
                    "{}: the request is not valid JSON: {error}",
                    body.path.display()
                ));
            }
        };
        Ok(writeln!(out, "{QUIET}{}{QUIET:#}", inert(&line))?)
    }

    /// Text in full, and any other block on one line.
    fn turn(&self, role: &str, content: Json<'_>, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{HEADING}{role}:{HEADING:#}")?;
        for block in content.as_str().map(|_| content).into_iter().chain(content.items()) {
            let line = match block.as_str().or(block.text("text").filter(|_| block.is_type("text")))
            {
                Some(text) => self.redactor.hide(&text).into_owned(),
                None => format!(
                    "▪ {}",
                    shortened(self.redactor.hide_json(&json::compact(block)).into())
                ),
            };
            writeln!(out, "{}", inert(&line))?;
        }
        Ok(())
    }

    fn settings(&mut self, request: &Outline) -> String {
        let field = |key| request.field(key).filter(|it| it.text() != "null").map(Part::document);
        let mut parts =
            Vec::from_iter(field("model").and_then(|it| it.root().as_str().map(String::from)));
        parts.push(count(request.messages.len(), "message"));
        parts.extend(field("max_tokens").map(|limit| format!("max_tokens {}", limit.text())));
        parts.extend(field("thinking").map(
            |thinking| match thinking.root().get("budget_tokens") {
                Some(budget) => format!("thinking {}", budget.raw()),
                None => format!("thinking {}", thinking.root().text("type").unwrap_or_default()),
            },
        ));
        if let Some(tools) = request.field("tools") {
            if self.tools.0 != tools.id() {
                self.tools = (tools.id(), self.summary(tools.document().root()));
            }
            parts.extend_from_slice(&self.tools.1);
        }
        parts.join(" · ")
    }

    fn summary(&self, tools: Json<'_>) -> Vec<String> {
        let (advisors, tools): (Vec<_>, Vec<_>) =
            tools.items().partition(|tool| tool.is_type(ADVISOR_TOOL_TYPE));
        let advisor = |tool: &Json| format!("advisor {}", tool.text("model").unwrap_or_default());
        let names =
            Vec::from_iter(tools.iter().filter_map(|it| it.text("name").or(it.text("type"))));
        let list = || shortened(format!("tools {}", self.redactor.hide(&names.join(", "))));
        advisors.iter().map(advisor).chain((!names.is_empty()).then(list)).collect()
    }
}

fn role(message: Json<'_>) -> &'static str {
    match message.text("role").as_deref() {
        Some("user") => "User",
        Some("assistant") => "Assistant",
        Some("system") => "System",
        _ => "Unknown role",
    }
}
