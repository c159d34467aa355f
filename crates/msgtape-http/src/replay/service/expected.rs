//! Failures that a test has said that it wants.

use msgtape_rules::Rule;
use serde::Deserialize;

use crate::replay::{Problem, ProblemKind, Verdict};

/// The body of `POST RUN/expect`, and the `expect` of an opening.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expected {
    /// For each refusal, a rule's id or other text of its message. An empty text stands for any.
    refusals: Vec<String>,
    no_request: bool,
}

impl Expected {
    pub fn add(&mut self, more: Self) {
        self.refusals.extend(more.refusals);
        self.no_request |= more.no_request;
    }

    pub fn has_refusals(&self) -> bool {
        !self.refusals.is_empty()
    }

    pub fn forbids_requests(&self) -> bool {
        self.no_request
    }

    /// Takes out the problems that were expected, and gives the refusals that are still awaited.
    pub fn excuse(&self, verdict: &mut Verdict) -> Vec<&str> {
        if self.no_request {
            verdict.problems.retain(|problem| problem.kind != ProblemKind::NoRequest);
        }
        // The most particular first, so that "any" does not take a refusal which another one names.
        let mut awaited: Vec<_> = self.refusals.iter().map(String::as_str).collect();
        awaited.sort_by_key(|text| std::cmp::Reverse(text.len()));
        awaited.retain(|text| {
            let fits = |problem: &Problem| {
                // One rule's id may be a part of another's.
                let is_named = match Rule::find(text) {
                    Some(rule) => problem.rule == Some(rule.id),
                    None => problem.message.contains(text),
                };
                problem.kind == ProblemKind::Refusal && is_named
            };
            let found = verdict.problems.iter().position(fits);
            found.map(|at| verdict.problems.remove(at)).is_none()
        });
        awaited
    }

    /// Judges a run that has ended. `rejected` of its requests got a 400, from the rules or from the
    /// upstream, now or when it was recorded. The upstream names no rule, so its 400 stands for any.
    pub fn judge(&self, verdict: &mut Verdict, rejected: usize) {
        let is_refusal = |problem: &&Problem| problem.kind == ProblemKind::Refusal;
        let by_upstream =
            rejected.saturating_sub(verdict.problems.iter().filter(is_refusal).count());
        for text in self.excuse(verdict).into_iter().skip(by_upstream) {
            let which = if text.is_empty() { String::new() } else { format!(" with {text:?}") };
            let message = format!("the test expects a refusal{which}, and none came");
            verdict.add_problem(Problem::new(ProblemKind::Expectation, &message));
        }
    }
}
