//! Keeps a finding from coming back with every later request of a conversation.

use std::collections::{HashMap, HashSet};

use crate::finding::MOST_OF_A_KIND;
use crate::{Finding, Rule};

/// The warnings given so far, by rule, each as its place and its message.
#[derive(Debug, Default)]
pub(super) struct Warned(HashMap<&'static str, HashSet<(String, String)>>);

impl Warned {
    /// Whether a finding is worth reporting. An error always is.
    pub fn is_news(&self, finding: &Finding) -> bool {
        let is_known = |given: &HashSet<_>| given.contains(&key(finding));
        finding.is_error()
            || self.has_room(finding.rule) && !self.0.get(finding.rule.id).is_some_and(is_known)
    }

    pub fn has_room(&self, rule: &Rule) -> bool {
        self.0.get(rule.id).is_none_or(|given| given.len() < MOST_OF_A_KIND)
    }

    /// Keeps the findings that are news, and remembers them.
    pub fn sift(&mut self, findings: &mut Vec<Finding>) {
        findings.retain(|finding| {
            let is_news = self.is_news(finding);
            if is_news && !finding.is_error() {
                self.0.entry(finding.rule.id).or_default().insert(key(finding));
            }
            is_news
        });
    }
}

/// The errors of a tape's requests. Each report takes a reading of the whole request, so one that
/// stays in a growing history would make the work grow with the square of its length.
#[derive(Debug, Default)]
pub(super) struct Lasting {
    times: HashMap<(&'static str, (String, String)), usize>,
    /// The rules that are no longer run.
    pub dropped: Vec<&'static Rule>,
}

impl Lasting {
    /// Counts one request's errors, and has the last report of a rule say that it is the last.
    pub fn count(&mut self, findings: &mut [Finding]) {
        for error in findings.iter_mut().filter(|it| it.is_error()) {
            let times = self.times.entry((error.rule.id, key(error))).or_default();
            *times += 1;
            if *times == MOST_OF_A_KIND && !self.dropped.contains(&error.rule) {
                self.dropped.push(error.rule);
                error.message += &format!(
                    "; after {MOST_OF_A_KIND} requests with this fault, the rule is not run on the rest"
                );
            }
        }
    }
}

fn key(finding: &Finding) -> (String, String) {
    (finding.at.label.clone(), finding.message.clone())
}
