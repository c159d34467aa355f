use msgtape_protocol::{AdvisorPairError, Catalog};

#[test]
fn an_advisor_ranks_at_least_two_and_at_least_its_executor() {
    let pair = |executor: &str, advisor: &str| {
        let found = Catalog::builtin()
            .advisor_for(&format!("claude-{executor}"), &format!("claude-{advisor}"));
        found.map(|model| model.id.as_str())
    };
    assert_eq!(pair("haiku-4-5-20251001", "sonnet-4-6"), Ok("claude-sonnet-4-6"));
    assert_eq!(pair("sonnet-4-6", "sonnet-4-6"), Ok("claude-sonnet-4-6"));
    assert_eq!(pair("fable-5", "opus-5"), Ok("claude-opus-5"));
    assert!(matches!(pair("haiku-4-5", "haiku-4-5"), Err(AdvisorPairError::CannotAdvise(_))));
    assert!(matches!(pair("opus-4-6", "sonnet-4-6"), Err(AdvisorPairError::BelowExecutor { .. })));
    assert_eq!(
        pair("opus-4-5", "opus-5"),
        Err(AdvisorPairError::Unranked("claude-opus-4-5".into()))
    );
    assert_eq!(pair("opus-5", "nova"), Err(AdvisorPairError::Unknown("claude-nova".into())));
}

#[test]
fn a_file_adds_models_and_replaces_known_ones() {
    let file = r#"{"models": [{"id": "local", "advisor_rank": 9}, {"id": "claude-haiku-4-5", "advisor_rank": 3}]}"#;
    let catalog = Catalog::builtin().extended(file).unwrap();
    assert_eq!(catalog.models().len(), Catalog::builtin().models().len() + 1);
    assert!(catalog.advisor_for("claude-opus-5", "local").is_ok());
    assert_eq!(catalog.find("claude-haiku-4-5-20251001").unwrap().advisor_rank, Some(3));
}

#[test]
fn a_misspelt_field_is_named_with_its_place() {
    let error = Catalog::builtin()
        .extended("{\"models\": [\n{\"id\": \"x\", \"rank\": 1}]}")
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("unknown field `rank`") && error.ends_with("at line 2 column 18"),
        "{error}"
    );
}
