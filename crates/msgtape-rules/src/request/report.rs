//! Collects the findings of one request.

use std::fmt::Display;

use msgtape_protocol::ApiError;
use msgtape_protocol::json::Json;

use super::View;
use crate::finding::has_room;
use crate::path::Path;
use crate::{Finding, Location, Refusal, Rule, Severity};

pub(crate) struct Report<'doc> {
    root: Json<'doc>,
    /// How many messages are left out before those of `root`.
    elided: usize,
    allowed: &'doc [&'static Rule],
    pub findings: Vec<Finding>,
}

/// The finding just added, unless there were enough of its kind.
pub(crate) struct Draft<'report, 'doc>(Option<(&'report mut Finding, Path<'doc>)>, Json<'doc>);

impl<'doc> Report<'doc> {
    pub fn new(request: &View<'doc>) -> Self {
        let (elided, allowed) = (request.elided.history.messages, request.context.allowed);
        Self { root: request.root, elided, allowed, findings: Vec::new() }
    }

    pub fn add(
        &mut self,
        rule: &'static Rule,
        at: Json<'_>,
        text: impl Display,
    ) -> Draft<'_, 'doc> {
        self.add_if_certain(true, rule, at, text)
    }

    /// Adds a finding that is no more than a warning unless it is `certain`.
    #[cold]
    pub fn add_if_certain(
        &mut self,
        certain: bool,
        rule: &'static Rule,
        at: Json<'_>,
        text: impl Display,
    ) -> Draft<'_, 'doc> {
        let severity = if certain { rule.severity } else { rule.severity.min(Severity::Warning) };
        if self.allowed.contains(&rule) || !has_room(&self.findings, rule, severity) {
            return Draft(None, self.root);
        }
        let path = Path::to(&at.span(), self.root).after_messages(self.elided);
        let location = Location::in_request(at.span(), &path);
        self.findings.push(Finding::new(rule, severity, location, text).refused());
        let draft = Draft(self.findings.last_mut().map(|finding| (finding, path)), self.root);
        draft.api_text(rule.refusal.map_or("", |(_, text)| text))
    }

    pub fn has_finding_of(&self, rule: &Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }

    /// Whether an error lies under this top-level key.
    pub fn has_error_in(&self, key: &str) -> bool {
        let is_under = |finding: &Finding| finding.at.label.split('.').next() == Some(key);
        self.findings.iter().any(|finding| finding.is_error() && is_under(finding))
    }
}

impl Draft<'_, '_> {
    /// Names an earlier place in the same request.
    pub fn earlier(self, place: Json<'_>) -> Self {
        if self.0.is_none() {
            return self;
        }
        let path = Path::to(&place.span(), self.1);
        self.earlier_at(Location::in_request(place.span(), &path))
    }

    pub fn earlier_at(mut self, place: Location) -> Self {
        if let Some((finding, _)) = &mut self.0 {
            finding.earlier = Some(place);
        }
        self
    }

    /// Gives another of the API's texts for this rule. Its `{path}`, `{object}`, `{message}`,
    /// `{tool}`, `{block}` and `{place}` are filled in from the finding's place.
    pub fn api_text(mut self, template: &str) -> Self {
        if let Some((Finding { refusal: Some(refusal), .. }, path)) = &mut self.0 {
            let text = template
                .replace("{message}", &path.first(2))
                .replace("{place}", &path.plain())
                .replace("{tool}", &path.first(2))
                .replace("{block}", &path.joined(self.1, 4))
                .replace("{object}", &path.tagged(true))
                .replace("{path}", &path.tagged(false));
            // At the root, the path is empty.
            refusal.error.message = text.trim_start_matches(['.', ':', ' ']).into();
        }
        self
    }

    /// Fills in a placeholder with the path of the message that holds `place`.
    pub fn fill_message(self, placeholder: &str, place: Json<'_>) -> Self {
        if self.0.is_none() {
            return self;
        }
        let message = Path::to(&place.span(), self.1).joined(self.1, 2);
        self.fill(placeholder, message)
    }

    /// Sets the refusal's `error.details.error_code`.
    pub fn error_code(mut self, code: &str) -> Self {
        if let Some((Finding { refusal: Some(refusal), .. }, _)) = &mut self.0 {
            refusal.error.error_code = Some(code.into());
        }
        self
    }

    /// Fills in one `{placeholder}` of the API's text.
    pub fn fill(mut self, placeholder: &str, value: impl Display) -> Self {
        if let Some((finding, _)) = &mut self.0 {
            finding.fill(placeholder, value);
        }
        self
    }
}

impl Finding {
    /// This finding with its rule's refusal, whose placeholders are still to be filled in.
    pub(super) fn refused(self) -> Self {
        let refusal =
            |(status, text)| Refusal { status, error: ApiError::for_status(status, text) };
        Self { refusal: self.rule.refusal.map(refusal), ..self }
    }

    pub(super) fn fill(&mut self, placeholder: &str, value: impl Display) {
        if let Some(Refusal { error, .. }) = &mut self.refusal {
            error.message = error.message.replace(placeholder, &value.to_string());
        }
    }
}
