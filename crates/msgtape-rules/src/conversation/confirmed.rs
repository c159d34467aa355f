//! Faults that a tape is there to show.

use std::collections::HashSet;

use msgtape_protocol::{ApiError, Response};

use crate::response::is_failure;
use crate::{Finding, Severity};

/// Makes a note of each finding that the recorded refusal confirms.
pub(super) fn note_confirmed(findings: &mut [Finding], response: &Response) {
    if findings.is_empty() || !is_failure(response) {
        return;
    }
    let Some(recorded) = ApiError::from_body(&response.body.bytes) else { return };
    let confirms = |finding: &&Finding| {
        finding.refusal.as_ref().is_some_and(|refusal| {
            refusal.status == response.status
                && (recorded.error_code.is_some()
                    && recorded.error_code == refusal.error.error_code
                    || says_the_same(&refusal.error.message, &recorded.message))
        })
    };
    // The API names only the first place, so it confirms the same fault in others too.
    let confirmed: Vec<_> = findings.iter().filter(confirms).map(|finding| finding.rule).collect();
    for finding in findings.iter_mut().filter(|finding| confirmed.contains(&finding.rule)) {
        finding.severity = Severity::Note;
    }
}

/// The API's wording drifts, so texts count as the same if the shorter shares most of its words.
fn says_the_same(ours: &str, recorded: &str) -> bool {
    let words = |text| -> HashSet<&str> {
        // Nearly every path has these, so they tell nothing.
        let is_telling = |word: &&str| word.len() > 2 && !matches!(*word, "messages" | "content");
        str::split(text, |it: char| !it.is_alphabetic() && it != '_').filter(is_telling).collect()
    };
    let (ours, recorded) = (words(ours), words(recorded));
    let shared = ours.intersection(&recorded).count();
    shared > 0 && shared * 3 >= ours.len().min(recorded.len()) * 2
}
