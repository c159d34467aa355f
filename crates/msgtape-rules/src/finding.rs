//! What a rule reports.

use std::fmt;
use std::ops::Range;

use msgtape_protocol::ApiError;
use serde::Serialize;

use crate::Rule;
use crate::path::Path;

pub(crate) const MOST_OF_A_KIND: usize = 20;
const LONGEST_TEXT: usize = 240;

/// One fault. `Display` gives it on one line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that names the fault.
    pub rule: &'static Rule,
    /// The rule's severity, or a lower one where the evidence in this case is weaker.
    pub severity: Severity,
    /// What is wrong. It may quote the input, so make it inert before it reaches a terminal.
    pub message: String,
    /// Where it showed.
    pub at: Location,
    /// The earlier place that it conflicts with.
    pub earlier: Option<Location>,
    /// For a fault in a request, what the API answers. Only an error is certain to get that answer.
    pub refusal: Option<Refusal>,
    /// Whether it shows only against an earlier response, and not in the request alone.
    pub is_against_served: bool,
}

/// How sure it is that something is broken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing, and no reason to fail.
    Note,
    /// The evidence conflicts or is stale, or the API never sends this shape.
    Warning,
    /// The API is known to reject it, or it breaks the documented grammar.
    Error,
}

/// A place in a request or a response.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The number of an earlier exchange, as given to the [`Conversation`](crate::Conversation).
    /// `None` is the exchange under check.
    pub exchange: Option<usize>,
    /// Which part of the exchange.
    pub body: Body,
    /// The bytes within that body. It is empty for a header, and at the end of a stream.
    pub span: Range<usize>,
    /// The place in words: `messages.1.content.0`, `event 7`, or a header's name. It is empty for
    /// a whole body.
    pub label: String,
    /// In a request's body, the JSON pointer of the value, or of the field whose key is meant.
    pub pointer: String,
}

/// A part of an exchange.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// The request's headers.
    Headers,
    /// The request's body.
    Request,
    /// The response's body.
    Response,
}

/// The API's answer to a faulty request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    /// The error's type, and the API's own text with this request's indexes and ids.
    pub error: ApiError,
}

/// The first error among `findings` that makes the API refuse the request, and its answer.
pub fn first_refusal(findings: &[Finding]) -> Option<(&Finding, &Refusal)> {
    let mut errors = findings.iter().filter(|finding| finding.is_error());
    errors.find_map(|finding| Some((finding, finding.refusal.as_ref()?)))
}

impl Finding {
    pub(crate) fn new(
        rule: &'static Rule,
        severity: Severity,
        at: Location,
        message: impl fmt::Display,
    ) -> Self {
        let message = clipped(message.to_string());
        Self { rule, severity, message, at, earlier: None, refusal: None, is_against_served: false }
    }

    /// Whether its severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Location {
    pub(crate) fn new(body: Body, span: Range<usize>, label: impl Into<String>) -> Self {
        Self { exchange: None, body, span, label: clipped(label.into()), pointer: String::new() }
    }

    pub(crate) fn in_request(span: Range<usize>, path: &Path<'_>) -> Self {
        Self { pointer: path.pointer(), ..Self::new(Body::Request, span, path.plain()) }
    }
}

/// Whether one more finding of this kind is worth reporting. The bound keeps the work linear in a
/// body that repeats one mistake thousands of times.
pub(crate) fn has_room(findings: &[Finding], rule: &Rule, severity: Severity) -> bool {
    let alike = |finding: &&Finding| finding.rule == rule && finding.severity == severity;
    findings.iter().filter(alike).count() < MOST_OF_A_KIND
}

/// Messages quote ids and names, which can be of any length. No word is cut, since whoever prints
/// the message might not recognise half of a secret.
fn clipped(text: String) -> String {
    let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) else { return text };
    let is_in_word = |it: char| it.is_ascii_graphic() && !"`'\"".contains(it);
    format!("{}...", text[..end].trim_end_matches(is_in_word))
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}[{}]: {}", self.severity, self.rule.id, self.message)?;
        match self.at.label.as_str() {
            "" => Ok(()),
            label => write!(formatter, " (at {label})"),
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
