//! No request gets the answer to another.

use msgtape_replay::{Match, Options};

use crate::support::{Rig, asking, matching, saying, tape, with, with_var};

const IDS: [&str; 4] = [
    "3f2b8c1e-9d4a-4b7e-8f10-2c6d5e7a9b01",
    "a81c04d7-55e2-4c19-b3aa-90f7e6d2c418",
    "5d0e77b2-1c68-4f3d-a9e4-7b21c8f05d36",
    "e64a9f30-b7d1-42c5-8e0b-d93a61f4c7e2",
];

fn status_of(id: &str) -> serde_json::Value {
    asking(&format!("Status of {id}?"))
}

fn two_jobs() -> msgtape_tape::Tape {
    tape([(status_of(IDS[0]), saying("Done")), (status_of(IDS[1]), saying("Failed"))])
}

#[test]
fn two_questions_in_the_other_order_keep_their_answers_under_a_var() {
    let on = |date: &str| asking(&format!("Tide on {date}?"));
    let tape = tape([
        (on("2026-03-02"), saying("Low on 2026-03-02")),
        (on("2026-03-09"), saying("High on 2026-03-09")),
    ]);
    let mut rig = Rig::new(with_var(tape, "DATE", r"\d{4}-\d\d-\d\d"));
    assert_eq!(rig.ask(on("2026-03-09")).unwrap(), "High on 2026-03-09");
    assert_eq!(rig.ask(on("2026-03-02")).unwrap(), "Low on 2026-03-02");
}

#[test]
fn today_and_tomorrow_keep_their_answers_a_day_later() {
    let on = |date: &str| asking(&format!("Tide on {date}?"));
    let tape = tape([(on("2026-11-25"), saying("Low")), (on("2026-11-26"), saying("High"))]);
    let mut rig = Rig::at("2026-11-26T10:00:00Z", vec![tape], Options::default());
    // The date that is on the tape matches itself, so its answer is still true of it.
    assert_eq!(rig.ask(on("2026-11-26")).unwrap(), "High");
    assert_ne!(rig.ask(on("2026-11-27")).as_deref(), Ok("Low"));
}

#[test]
fn a_request_that_fits_two_different_replies_is_a_miss_that_says_so() {
    for mode in [Match::Content, Match::Conversation, Match::Order] {
        let error = Rig::with(two_jobs(), matching(mode)).ask(status_of(IDS[2])).unwrap_err();
        assert!(error.contains("is ambiguous: it fits 001 and 002 equally well"), "{error}");
    }
}

#[test]
fn replies_that_differ_only_in_what_varies_are_no_ambiguity() {
    let job = |id: &str| (status_of(id), saying(&format!("{id} is done")));
    let mut rig = Rig::new(tape([job(IDS[0]), job(IDS[1])]));
    for id in [IDS[3], IDS[2]] {
        assert_eq!(rig.ask(status_of(id)).unwrap(), format!("{id} is done"));
    }
}

#[test]
fn a_value_that_is_on_the_tape_takes_no_other_answer_when_its_own_is_used() {
    let mut rig = Rig::new(two_jobs());
    assert_eq!(rig.ask(status_of(IDS[1])).unwrap(), "Failed");
    assert!(rig.ask(status_of(IDS[1])).is_err());
}

#[test]
fn a_renaming_is_one_to_one_and_holds_for_the_whole_run() {
    let pair = |a: usize, b: usize| asking(&format!("Move {} to {}.", IDS[a], IDS[b]));
    let fresh =
        || Rig::new(tape([(pair(0, 1), saying("Moved")), (status_of(IDS[0]), saying("Gone"))]));
    assert!(fresh().ask(pair(2, 2)).is_err());
    let mut rig = fresh();
    rig.ask(pair(2, 3)).unwrap();
    assert!(rig.ask(status_of(IDS[3])).is_err());
    assert_eq!(rig.ask(status_of(IDS[2])).unwrap(), "Gone");
}

#[test]
fn under_repeat_each_run_of_the_client_has_its_own_values() {
    let tape = tape([(status_of(IDS[0]), saying(IDS[0])), (asking("Which?"), saying(IDS[0]))]);
    let mut rig = Rig::with(tape, Options { repeat: true, ..Options::default() });
    for id in [IDS[1], IDS[2], IDS[0]] {
        assert_eq!(rig.ask(status_of(id)).unwrap(), id);
        assert_eq!(rig.ask(asking("Which?")).unwrap(), id);
    }
}

#[test]
fn order_prefers_a_request_further_down_that_means_the_same() {
    let mut rig = Rig::with(two_jobs(), matching(Match::Order));
    let marked = with(status_of(IDS[1]), "metadata", serde_json::json!({"user_id": "u"}));
    assert_eq!(rig.ask(marked).unwrap(), "Failed");
}

#[test]
fn each_of_thousands_of_values_of_a_var_gets_its_own_answer() {
    let order = |nth: usize| asking(&format!("Ship order-{nth}."));
    let tape = tape((0..2000).map(|nth| (order(nth), saying(&nth.to_string()))));
    let mut rig = Rig::new(with_var(tape, "ORDER", r"order-\d+"));
    for nth in (0..2000).rev() {
        assert_eq!(rig.ask(order(nth)).unwrap(), nth.to_string());
    }
}

#[test]
fn two_agents_with_one_question_keep_their_answers_when_both_prompts_change() {
    let reviewer = |kind: &str, more: &str| {
        with(asking("Review the diff"), "system", format!("You are a {kind} reviewer.{more}"))
    };
    for mode in [Match::Conversation, Match::Order] {
        let tape = tape(["security", "style"].map(|kind| (reviewer(kind, ""), saying(kind))));
        let mut rig = Rig::with(tape, matching(mode));
        for kind in ["style", "security"] {
            assert_eq!(rig.ask(reviewer(kind, " Be kind.")).unwrap(), kind);
        }
    }
}

#[test]
fn a_request_whose_answer_went_to_a_similar_one_takes_no_other() {
    let [french, review] =
        ["Translate to French: good morning", "Classify this review"].map(asking);
    let tape = tape([(&french, saying("Bonjour")), (&review, saying("Positive"))]);
    let mut rig = Rig::with(tape, matching(Match::Order));
    rig.ask(asking("Translate to German: good morning")).unwrap();
    assert!(rig.ask(french).is_err());
}

/// Texts that differ from one another in a few words, or in all.
fn document(nth: usize) -> String {
    let words = (0..40).map(|at| format!("w{}", (nth / 4 * 40 + at) * 7919 % 1009));
    format!("{} part {}", Vec::from_iter(words).join(" "), ["one", "two", "six", "ten"][nth % 4])
}

#[test]
fn each_document_of_a_large_job_gets_its_own_answer_after_the_prompt_has_changed() {
    let in_message: fn(&str, usize) -> _ = |task, nth| asking(&format!("{task} {}", document(nth)));
    let in_system: fn(&str, usize) -> _ = |task, nth| with(asking(task), "system", document(nth));
    for job in [in_message, in_system] {
        let tape = tape((0..60).map(|nth| (job("Summarise it.", nth), saying(&nth.to_string()))));
        let mut rig = Rig::with(tape, matching(Match::Conversation));
        assert!(rig.ask(job("Shorten it.", 60)).is_err());
        for nth in (0..60).rev() {
            assert_eq!(rig.ask(job("Shorten it.", nth)).unwrap(), nth.to_string());
        }
    }
}

#[test]
fn many_equal_requests_keep_their_order_with_or_without_drift() {
    for asked in ["Roll a die.", "Roll one die."] {
        let tape = tape((0..30).map(|nth| (asking("Roll a die."), saying(&nth.to_string()))));
        let mut rig = Rig::with(tape, matching(Match::Conversation));
        for nth in 0..30 {
            assert_eq!(rig.ask(asking(asked)).unwrap(), nth.to_string());
        }
        assert!(rig.ask(asking(asked)).unwrap_err().contains("already answered by 030"));
    }
}
