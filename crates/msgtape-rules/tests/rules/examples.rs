//! Every rule is complete, and its examples do what they claim.

use std::collections::HashSet;
use std::fmt::Write;

use msgtape_rules::{Body, Rule};

use crate::transcript::{check, verdicts};

#[test]
fn every_rule_is_described() {
    let mut ids = HashSet::new();
    for rule in Rule::all() {
        assert!(ids.insert(rule.id), "{rule:?} is declared twice");
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
        };
        assert!(rule.id.split('-').all(is_word), "{rule:?} is not in kebab case");
        for text in [rule.summary, rule.cause, rule.cure] {
            assert!(
                text.ends_with('.') && !text.contains('\n'),
                "{rule:?}: {text:?} is no sentence"
            );
        }
        assert!(!rule.evidence.is_empty(), "{rule:?} has no evidence");
        assert!(!rule.example.diff().is_empty(), "{rule:?} has no failing example");
    }
}

#[test]
fn each_passing_example_has_no_finding() {
    let verdict = |rule: &'static Rule| (rule, verdicts(&check(&rule.example.passing())));
    let failures: Vec<_> =
        Rule::all().map(verdict).filter(|(_, found)| !found.is_empty()).collect();
    assert_eq!(failures, []);
}

#[test]
fn each_failing_example_has_one_finding_of_its_rule() {
    let (mut shown, mut failures) = (String::new(), Vec::new());
    for rule in Rule::all() {
        let findings = check(&rule.example.failing());
        if verdicts(&findings) != [format!("{} {}", rule.severity, rule.id)] {
            failures.push((rule, verdicts(&findings)));
            continue;
        }
        let finding = &findings[0];
        let is_about_a_request = finding.at.body != Body::Response;
        assert_eq!(finding.refusal.is_some(), is_about_a_request, "the API's text for {rule:?}");
        writeln!(shown, "{finding}").unwrap();
        if let Some(refusal) = &finding.refusal {
            let mut after_braces = refusal.error.message.split('{').skip(1);
            assert!(!after_braces.any(|rest| rest.starts_with(char::is_alphabetic)), "{refusal:?}");
            writeln!(shown, "    {} {}", refusal.status, refusal.error).unwrap();
        }
    }
    assert_eq!(failures, []);
    insta::assert_snapshot!(shown);
}
