//! What holds for any values, any edit and any order.

use jiff::{SignedDuration, Timestamp};
use msgtape_protocol::script::Step;
use msgtape_replay::Options;
use msgtape_tape::Tape;
use msgtape_tape::facts::Facts;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::support::{
    MODES, Rig, asking, followed, matching, recorded_with, saying, streamed, tape, with,
};

const DATE_FORMS: [&str; 5] =
    ["%Y-%m-%d", "%a %b %d %Y", "%B %-d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%-m/%-d/%Y"];

const WORDS: [&str; 12] = [
    "tide",
    "harbour",
    "cancel",
    "refund",
    "7",
    "42",
    "1200",
    "3.14",
    "v2.31.0",
    "notes.txt",
    "1990-05-17",
    "getUserName",
];

/// The values of one run.
#[derive(Debug, Clone)]
struct World {
    time: Timestamp,
    user: String,
    folder: String,
    commit: String,
    uuid: String,
    session: String,
    temporary: String,
    port: u16,
    milliseconds: u32,
}

prop_compose! {
    fn world()(
        hours in 0..30_000i64, user in "u[a-z]{3}[0-9]{2}", folder in "[a-z]{3,8}", commit in "[0-9a-f]{7}",
        uuid in "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-a[0-9a-f]{3}-[0-9a-f]{12}",
        session in "ses_[0-9A-Za-z]{26}", temporary in "/tmp/tmp[a-z0-9_]{8}",
        port in 1024..=u16::MAX, milliseconds in 1..90_000u32,
    ) -> World {
        let time = Timestamp::from_second(1_780_000_000).unwrap() + SignedDuration::from_hours(hours);
        let folder = format!("/home/{user}/{folder}");
        World { time, user, folder, commit, uuid, session, temporary, port, milliseconds }
    }
}

impl World {
    fn facts(&self) -> Facts {
        let facts = Facts::default().with_folder("CWD", &self.folder);
        facts.with_personal("USER", &self.user).with_public("GIT_COMMIT_SHORT", &self.commit)
    }

    /// Each value that a reply can get.
    fn values(&self, form: &str) -> [String; 8] {
        [
            self.user.clone(),
            format!("{}/calc.py", self.folder),
            self.commit.clone(),
            self.time.strftime(form).to_string(),
            self.uuid.clone(),
            self.session.clone(),
            format!("{}/out.csv", self.temporary),
            format!("http://localhost:{}/", self.port),
        ]
    }

    /// The values, with words between them.
    fn text(&self, form: &str, words: &[&str]) -> String {
        let pairs = self.values(form).into_iter().zip(words);
        pairs.map(|(value, word)| format!("{word}; {value}; ")).collect()
    }

    fn first(&self, form: &str, words: &[&str]) -> Value {
        with(asking("Run it."), "system", self.text(form, words))
    }

    fn second(&self, first: &Value, call: Value) -> Value {
        let output = format!("{} took {} ms", self.uuid, self.milliseconds);
        let result =
            json!([{"type": "tool_result", "tool_use_id": call[0]["id"], "content": output}]);
        followed(first, call, result)
    }

    fn record(&self, form: &str, words: &[&str]) -> Tape {
        let first = self.first(form, words);
        let call = streamed(Step::new().tool("run", json!({"values": self.values(form)})));
        let second =
            self.second(&first, serde_json::to_value(call.reply().message.content).unwrap());
        let mut tape = tape([(first, call), (second, saying(&self.values(form).join(", ")))]);
        tape.manifest.created = Some(self.time.to_string());
        recorded_with(&self.facts(), tape)
    }

    fn replay(&self, tape: Tape) -> Rig {
        Rig::at(
            &self.time.to_string(),
            vec![tape],
            Options { facts: self.facts(), ..Options::default() },
        )
    }
}

proptest! {
    #[test]
    fn any_consistent_renaming_is_served_and_comes_back_in_the_reply(
        then in world(), now in world(), form in select(&DATE_FORMS[..]), words in vec(select(&WORDS[..]), 8),
    ) {
        let mut rig = now.replay(then.record(form, &words));
        let first = now.first(form, &words);
        let call = rig.content(&first);
        prop_assert_eq!(&call[0]["input"]["values"], &json!(now.values(form)));
        prop_assert_eq!(rig.ask(now.second(&first, call)), Ok(now.values(form).join(", ")));
    }

    #[test]
    fn any_other_edit_is_not_served(
        then in world(), now in world(), form in select(&DATE_FORMS[..]), words in vec(select(&WORDS[..]), 8),
        place: Index, edit in prop_oneof![select(&WORDS[..]).prop_map(String::from), "[a-z0-9 .]{0,5}"],
    ) {
        let mut edited = words.clone();
        *place.get_mut(&mut edited) = &edit;
        prop_assume!(edited != words);
        let answer = now.replay(then.record(form, &words)).ask(now.first(form, &edited));
        prop_assert!(answer.is_err());
    }

    #[test]
    fn the_requests_of_a_parallel_job_get_their_own_answers_or_a_miss(
        (documents, order) in btree_set(document(), 2..14).prop_flat_map(|documents| {
            let order = Just(Vec::from_iter(0..documents.len())).prop_shuffle();
            (Just(Vec::from_iter(documents)), order)
        }),
        mode in select(&MODES[..]), is_reworded: bool, trace_ids in vec("[0-9a-f]{32}", 28),
    ) {
        let job = |nth: usize, verb: &str, trace_id: &str| {
            with(asking(&documents[nth]), "system", format!("{verb} the document. Trace {trace_id}."))
        };
        let recorded = (0..documents.len()).map(|nth| (job(nth, "Sum up", &trace_ids[nth]), saying(&nth.to_string())));
        let mut rig = Rig::with(tape(recorded), matching(mode));
        let verb = if is_reworded { "Shorten" } else { "Sum up" };
        for nth in order {
            if let Ok(answer) = rig.ask(job(nth, verb, &trace_ids[14 + nth])) {
                prop_assert_eq!(answer, nth.to_string());
            }
        }
    }
}

/// Documents that are much alike, some but for a value that could vary.
fn document() -> impl Strategy<Value = String> {
    prop_oneof![
        "Invoice [1-4] is (paid|due)",
        "Ticket [0-9a-f]{32}",
        "Log of 2026-11-2[3-7]",
        "Read /tmp/job-[1-4]/(a|b)[.]txt",
        "[ab]( [ab]){0,3}",
    ]
}
