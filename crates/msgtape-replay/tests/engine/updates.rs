//! What an update writes, and that the tape then serves later runs.

use msgtape_replay::Options;
use msgtape_tape::Tape;
use msgtape_tape::facts::Facts;
use serde_json::{Value, json};

use crate::support::*;

/// The tape after a run that passed.
fn updated(mut tape: Tape, options: Options, client: impl FnOnce(&mut Rig)) -> Tape {
    let facts = options.facts.clone();
    let mut rig = Rig::with(tape.clone(), Options { update: true, ..options });
    client(&mut rig);
    rig.assert_passed();
    rig.replay.updates(&facts, rig.now).iter().for_each(|update| update.apply(&mut tape));
    tape
}

fn stored(tape: &Tape) -> Vec<Value> {
    let bodies = tape.exchanges.iter().map(|it| it.request.body.as_ref().unwrap().bytes());
    bodies.map(|body| serde_json::from_slice(&body).unwrap()).collect()
}

fn prompted(system: &str) -> Value {
    with(asking("Tide?"), "system", system)
}

#[test]
fn what_varied_stays_as_recorded_and_new_text_gets_placeholders() {
    let old = tape([(prompted("It is 2026-11-25. Be kind."), saying("Low"))]);
    let facts = Facts::default().with_folder("HOME", "/home/annika");
    let new = updated(old, Options { facts, ..Options::default() }, |rig| {
        rig.ask(prompted("It is 2027-01-04. Be kind. Use /home/annika/notes.")).unwrap();
    });
    assert_eq!(stored(&new), [prompted("It is 2026-11-25. Be kind. Use {{HOME}}/notes.")]);
    assert!(new.manifest.updated.is_empty() && new.exchanges[0].request.stale);
}

#[test]
fn a_run_with_a_fault_updates_every_step_and_stores_nothing_of_the_recovery() {
    let steps = |system| [prompted(system), followed(&prompted(system), "Low water", "Thanks")];
    let [first, second] = steps("Be terse.");
    let resumed = followed(&first, "Low", "Go on.");
    let other_model = |request: &Value| with(request.clone(), "model", "claude-haiku-4-5");
    for (fault, recovery) in [
        ("status:529", [first.clone(), second.clone()]),
        ("cut@text", [first.clone(), second.clone()]),
        ("status:529", [other_model(&first), other_model(&second)]),
        ("cut@text", [resumed.clone(), followed(&resumed, " water", "Thanks")]),
    ] {
        let old = tape(steps("Be kind.").into_iter().zip(["Low water", "Welcome"].map(saying)));
        let options = Options { faults: vec![fault.parse().unwrap()], ..Options::default() };
        let new = updated(old, options, |rig| {
            for body in [&first].into_iter().chain(&recovery) {
                rig.send(&request(body));
            }
        });
        assert_eq!(json!(stored(&new)), json!([first, second]), "{fault}: {}", recovery[0]);
    }
}
