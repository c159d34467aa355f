use crate::support::{Sandbox, repository};

#[test]
fn the_rules_page_is_current() {
    let page = std::fs::read_to_string(repository().join("docs/rules.md")).unwrap_or_default();
    let is_current = page.replace("\r\n", "\n") == msgtape_rules::reference_page();
    assert!(is_current, "docs/rules.md is stale: run `cargo xtask codegen`");
}

#[test]
fn the_list_names_every_rule() {
    let list = Sandbox::new().run(&["rules"]).stdout;
    assert!(msgtape_rules::Rule::all().all(|rule| list.contains(&format!("  {} ", rule.id))));
}

#[test]
fn a_rule_is_explained() {
    insta::assert_snapshot!(Sandbox::new().run(&["rules", "tool-result-without-call"]).stdout);
}

#[test]
fn an_unknown_id_gets_a_suggestion() {
    let run = Sandbox::new().run(&["rules", "overlapping-block"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("did you mean `overlapping-blocks`?"), "{run:?}");
}
