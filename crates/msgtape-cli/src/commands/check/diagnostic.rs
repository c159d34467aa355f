//! A finding placed in its file, and drawn as a compiler would.

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use anstream::adapter::strip_str;
use msgtape_protocol::text::inert;
use msgtape_rules::{Finding, Location, Rule, Severity};
use msgtape_tape::Body;
use msgtape_tape::redact::Redactor;
use serde::Serialize;

use super::excerpt::{Excerpt, Window};

/// As JSON, it is one line of `--format json`.
#[derive(Serialize)]
pub struct Diagnostic {
    #[serde(flatten)]
    pub at: Site,
    #[serde(serialize_with = "id_of")]
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<Site>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_error: Option<ApiAnswer>,
}

/// A place in a file.
#[derive(Serialize)]
pub struct Site {
    path: String,
    line: usize,
    column: usize,
    /// The event or the JSON path.
    place: String,
    /// There is none for a header, or for a body as a whole.
    #[serde(skip)]
    excerpt: Option<Excerpt>,
}

#[derive(Serialize)]
struct ApiAnswer {
    status: u16,
    r#type: String,
    message: String,
}

impl Diagnostic {
    pub fn new(at: Site, earlier: Option<Site>, finding: Finding) -> Self {
        let Finding { rule, severity, message, refusal, .. } = finding;
        let api_error = refusal.map(|refusal| ApiAnswer {
            status: refusal.status,
            r#type: refusal.error.error_type,
            message: hidden(&refusal.error.message),
        });
        Self { at, rule, severity, message: hidden(&message), earlier, api_error }
    }

    pub fn render(&self, renderer: &Renderer) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let title = level.primary_title(one_line(&self.message)).id(self.rule.id);
        let mut group = title.elements(self.at.elements(AnnotationKind::Primary, ""));
        if let Some(earlier) = &self.earlier {
            group = group.elements(earlier.elements(AnnotationKind::Context, "earlier: "));
        }
        if let Some(ApiAnswer { status, message, .. }) = &self.api_error {
            let verb = if self.severity == Severity::Warning { "may answer" } else { "answers" };
            let text = format!("the API {verb} {status}: {}", one_line(message));
            group = group.element(Level::NOTE.message(text));
        }
        let drawn = renderer.render(&[group.element(Level::HELP.message(self.rule.cure))]);
        // A snippet whose origin is given apart gets an empty one as well.
        let is_empty_origin = |line: &&str| strip_str(line).to_string().trim() == ":::";
        drawn.lines().filter(|line| !is_empty_origin(line)).collect::<Vec<_>>().join("\n")
    }
}

impl Site {
    pub fn new(body: &Body, place: &Location, window: Window) -> Self {
        let mut excerpt = window.into_excerpt();
        excerpt.line += body.lines_before;
        Self {
            path: body.path.to_string_lossy().into_owned(),
            line: excerpt.line,
            column: excerpt.column,
            place: hidden(&place.label),
            excerpt: (place.span.end > 0).then_some(excerpt),
        }
    }

    /// Its file, line and column.
    pub fn position(&self) -> (String, usize, usize) {
        (self.path.clone(), self.line, self.column)
    }

    /// The origin is given apart, since a clipped line would put the column wrong.
    fn elements(&self, kind: AnnotationKind, lead: &str) -> Vec<Element<'_>> {
        let origin = Origin::path(one_line(&self.path)).line(self.line).char_column(self.column);
        let snippet = self.excerpt.as_ref().map(|excerpt| {
            let label =
                Some(format!("{lead}{}", one_line(&self.place))).filter(|_| !self.place.is_empty());
            let annotation = kind.span(excerpt.marked.clone()).label(label);
            Snippet::source(&excerpt.text).line_start(excerpt.line).annotation(annotation).into()
        });
        [origin.into()].into_iter().chain(snippet).collect()
    }
}

fn hidden(text: &str) -> String {
    Redactor::default().hide(text).into()
}

/// Recorded text must not start lines of its own, which could pass for ours.
fn one_line(text: &str) -> String {
    inert(text).replace('\n', "\\n")
}

fn id_of<S: serde::Serializer>(rule: &&Rule, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(rule.id)
}
