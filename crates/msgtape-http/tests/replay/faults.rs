//! Every fault, at every place.

use std::time::{Duration, Instant};

use msgtape_http::replay::{Fault, ProblemKind};
use msgtape_protocol::{AdvisorOutcome, BlockKind, Ending, StreamWriter};
use msgtape_tape::{Response, Tape};
use serde_json::{Value, json};

use crate::support::{
    Got, MODEL, Rig, Wire, asking, followed, kinds, post, saying, tape, with_faults,
};

fn rich() -> String {
    StreamWriter::new(MODEL)
        .thinking(&["One. ", "Two."], "c2lnbmVk")
        .advisor_call("srvtoolu_1")
        .advisor_result("srvtoolu_1", "Check the tables.")
        .text(&["Three. ", "Four."])
        .tool_use("toolu_1", "get_tide", &[r#"{"port":"#, r#""Brest"}"#])
        .finish("tool_use")
}

fn rich_tape() -> Tape {
    tape([(asking("Tide?"), Response::stream(rich()))])
}

/// The recording, up to the end of the event that holds `text`.
fn through(text: &str) -> String {
    let (body, start) = (rich(), rich().find(text).unwrap());
    body[..start + body[start..].find("\n\n").unwrap() + 2].into()
}

/// A stream without the ids and signatures, which a retry gets afresh.
fn anonymous(body: &str) -> String {
    let words = Vec::from_iter(body.split('"'));
    let is_fresh =
        |at: usize| at > 1 && ["id", "tool_use_id", "signature"].contains(&words[at - 2]);
    (0..words.len()).filter(|&at| !is_fresh(at)).map(|at| words[at]).collect()
}

#[tokio::test]
async fn a_break_at_each_place_is_followed_by_the_whole_recording() {
    let places = [
        ("thinking", through("One. ")),
        ("advisor-call", through(r#""content_block_stop","index":1"#)),
        ("text", through("Three. ")),
        ("tool-input", through("port")),
        ("start", through("message_start")),
        ("block:4", through("Three. ")),
        ("after-block:1", through(r#""content_block_stop","index":0"#)),
        ("message-stop", through("message_delta")),
        ("body", rich()[..rich().len() / 2].into()),
        ("event:1", through("message_start")),
        ("event:0", String::new()),
        ("byte:30", rich()[..30].into()),
    ];
    for (place, expected) in places {
        for (fault, ending) in [("cut", Ending::Complete), ("reset", Ending::Reset)] {
            let rig = Rig::new(rich_tape(), with_faults(&[&format!("{fault}@{place}")]));
            let broken = rig.ask(&asking("Tide?")).await;
            assert_eq!(
                (broken.status, &broken.body, broken.ending),
                (200, &expected, ending),
                "{place}"
            );
            assert_eq!(rig.run.verdict().unused, ["001"]);
            assert_eq!(anonymous(&rig.ask(&asking("Tide?")).await.body), anonymous(&rich()));
            rig.assert_passed();
        }
    }
}

#[tokio::test]
async fn an_error_event_replaces_the_rest_and_never_splits_an_event() {
    let event = "event: error\ndata: {\"type\":\"error\",\"error\":\
                 {\"type\":\"overloaded_error\",\"message\":\"Overloaded\"}}\n\n";
    let inside_next_event = format!("byte:{}", through("Three. ").len() + 9);
    for place in ["text", &inside_next_event] {
        let rig = Rig::new(rich_tape(), with_faults(&[&format!("error:overloaded_error@{place}")]));
        assert_eq!(rig.ask(&asking("Tide?")).await.body, through("Three. ") + event);
    }
}

#[tokio::test]
async fn a_stall_is_silence_at_its_place_and_then_the_rest() {
    let rig = Rig::new(rich_tape(), with_faults(&["stall:80ms@text"]));
    let (mut wire, start) = (Wire::connect(rig.server.address()).await, Instant::now());
    wire.ask(&asking("Tide?")).await;
    let (chunks, ending) = wire.chunks().await;
    assert!(start.elapsed() >= Duration::from_millis(80));
    assert_eq!(
        (&chunks[0], chunks.concat(), ending),
        (&through("Three. ").into(), rich().into(), Ending::Complete)
    );
    rig.assert_passed();
}

#[tokio::test]
async fn faults_fire_one_after_another_across_retries() {
    let faults = ["status:429x2", "status:529", "cut@text", "reset@thinking"];
    let rig = Rig::new(rich_tape(), with_faults(&faults));
    for (status, error_type) in
        [(429, "rate_limit_error"), (429, "rate_limit_error"), (529, "overloaded_error")]
    {
        let got = rig.ask(&asking("Tide?")).await;
        assert_eq!((got.status, &*got.error().error_type), (status, error_type));
        assert_eq!(got.headers["retry-after-ms"], "1");
    }
    for expected in [through("Three. "), through("One. "), rich()] {
        assert_eq!(anonymous(&rig.ask(&asking("Tide?")).await.body), anonymous(&expected));
    }
    rig.assert_passed();
}

#[tokio::test]
async fn a_fault_waits_for_its_place_or_its_exchange() {
    let three = || {
        tape([
            (asking("A"), saying("a")),
            (asking("B"), Response::stream(rich())),
            (asking("C"), saying("c")),
        ])
    };
    for (fault, expected) in
        [("cut@thinking", [true, false, true]), ("3:cut@text", [true, true, false])]
    {
        let rig = Rig::new(three(), with_faults(&[fault]));
        for (question, is_complete) in ["A", "B", "C"].into_iter().zip(expected) {
            assert_eq!(
                rig.ask(&asking(question)).await.reply().round.complete,
                is_complete,
                "{fault}"
            );
        }
    }
}

#[tokio::test]
async fn a_fault_that_never_fired_fails_the_run() {
    let faults = ["cut@thinking", "2:status:529", "cut@byte:99999", "status:500x2"];
    let rig = Rig::new(tape([(asking("A"), saying("a"))]), with_faults(&faults));
    rig.ask(&asking("A")).await;
    let verdict = rig.run.verdict();
    assert_eq!(kinds(&verdict), [ProblemKind::UnfiredFault; 4]);
    assert_eq!(verdict.problems[0].message, "cut@thinking never fired");
    assert_eq!(verdict.problems[3].message, "status:500x2 fired only 1 of 2 times");
}

#[tokio::test]
async fn a_place_in_a_stream_is_there_only_if_the_request_asks_for_one() {
    let message = Response::json(200, saying("Low tide").reply().message.to_json());
    let mut plain = asking("A");
    plain["stream"] = json!(false);
    let rig = || Rig::new(tape([(plain.clone(), message.clone())]), with_faults(&["cut@text"]));
    assert_eq!(rig().ask(&asking("A")).await.text(), "Low ");
    let rig = rig();
    rig.ask(&plain).await;
    assert!(rig.run.verdict().problems[0].message.contains("no reply was streamed"));
}

#[tokio::test]
async fn chunk_applies_to_every_body() {
    let recorded = [(asking("A"), saying("潮")), (asking("B"), Response::json(200, "[1,2]"))];
    let rig = Rig::new(tape(recorded.clone()), with_faults(&["chunk:2"]));
    let mut wire = Wire::connect(rig.server.address()).await;
    for (request, response) in recorded {
        wire.ask(&request).await;
        assert_eq!(wire.chunks().await.0, response.body.bytes.chunks(2).collect::<Vec<_>>());
    }
    rig.assert_passed();
}

async fn consult(rig: &Rig, request: &Value) -> Got {
    let request =
        post("/v1/messages", request).header("anthropic-beta", msgtape_protocol::ADVISOR_BETA);
    rig.client.send(request.unwrap()).await
}

#[tokio::test]
async fn after_an_advisor_error_requests_are_judged_by_what_was_served() {
    let first = asking("Tide?");
    let advised = StreamWriter::new(MODEL)
        .advisor_call("srvtoolu_1")
        .advisor_encrypted("srvtoolu_1", "YmxvYg==");
    let advised = Response::stream(advised.text(&["Low"]).finish("end_turn"));
    let mut echo = serde_json::to_value(advised.reply().message.content).unwrap();
    echo[1]["content"]["stop_reason"] = json!(null);
    let recorded_second = followed(&first, echo, "And later?".into());
    let recorded = tape([(first.clone(), advised), (recorded_second.clone(), saying("High"))]);
    let rig = Rig::new(recorded, with_faults(&["advisor-error:overloaded"]));

    let got = consult(&rig, &first).await;
    let reply = got.reply();
    let result = reply.message.blocks(BlockKind::AdvisorResult).next().unwrap();
    assert_eq!(result.advisor_outcome(), Some(AdvisorOutcome::Error("overloaded".into())));
    assert!(reply.round.complete && reply.defects.is_empty());

    assert_eq!(consult(&rig, &recorded_second).await.status, 400);
    let second = followed(&first, got.content(), "And later?".into());
    assert_eq!(consult(&rig, &second).await.text(), "High");
    assert_eq!(kinds(&rig.run.verdict()), [ProblemKind::Refusal]);
}

#[tokio::test]
async fn an_advisor_error_also_goes_into_a_message_that_is_not_streamed() {
    let message = Response::json(200, Response::stream(rich()).reply().message.to_json());
    let rig =
        Rig::new(tape([(asking("Tide?"), message)]), with_faults(&["advisor-error:unavailable"]));
    let expected = json!({"type": "advisor_tool_result_error", "error_code": "unavailable"});
    assert_eq!(rig.ask(&asking("Tide?")).await.json()["content"][2]["content"], expected);
}

#[test]
fn bad_spellings_are_explained() {
    for (spelling, cause) in [
        ("", "the faults are"),
        ("cut", "needs a place"),
        ("cut:1@text", "the faults are"),
        ("cut@txet", "the places are"),
        ("cut@event:-1", "the places are"),
        ("cut@block:0", "numbered from 1"),
        ("0:cut@text", "numbered from 1"),
        ("stall:2@text", "has a unit"),
        ("stall:-1s@text", "has a unit"),
        ("stall:1e99s@text", "has a unit"),
        ("status:200", "from 400 to 599"),
        ("status:429x0", "from 1"),
        ("status:529@text", "the faults are"),
        ("advisor-error:", "letters, digits"),
        ("chunk:0", "from 1"),
    ] {
        let error = spelling.parse::<Fault>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
