//! Running a scenario on a tape.

use msgtape_client::Failure;
use msgtape_driver::scenario::{Expectations, Label, Scenario};
use msgtape_driver::{Progress, StartError, TurnError, TurnResult};
use msgtape_protocol::StreamWriter;
use msgtape_tape::{Exchange, Response, Tape};

fn tape(bodies: impl IntoIterator<Item = String>) -> Tape {
    let exchange =
        |body| Exchange { response: Some(Response::stream(body)), ..Exchange::default() };
    Tape { exchanges: bodies.into_iter().map(exchange).collect(), ..Tape::default() }
}

fn scenario(rest: &str) -> Scenario {
    Scenario::parse(&format!("model = \"claude-sonnet-4-6\"\n{rest}")).unwrap()
}

fn play(scenario: &Scenario, tape: &Tape) -> (String, Vec<TurnResult>) {
    let mut labels = Vec::new();
    let observe =
        |report: Progress<'_>| labels.extend(Label::of(report).map(|label| label.to_string()));
    let outcomes = msgtape_driver::play(scenario, tape, observe).unwrap();
    (labels.join(" "), outcomes)
}

fn answer() -> String {
    StreamWriter::new("m").text(&["One", "Two"]).finish("end_turn")
}

#[test]
fn an_abort_falls_at_its_event_even_inside_a_chunk() {
    let mut tape = tape([answer()]);
    let response = tape.exchanges[0].response.as_mut().unwrap();
    response.chunks = vec![*response.delivery().last().unwrap()];
    for moment in ["\"text\"", "4"] {
        let (labels, outcomes) =
            play(&scenario(&format!("turns = [{{ say = \"Q\", abort_after = {moment} }}]")), &tape);
        assert!(
            labels.ends_with("200 stream_start text stream_end round:incomplete failed"),
            "{labels}"
        );
        assert_eq!(outcomes, [Err(Failure::Aborted.into())]);
    }
}

#[test]
fn an_abort_before_the_response_uses_up_its_exchange() {
    let mut tape = tape([answer(), answer()]);
    tape.exchanges[0].response = None;
    let (labels, outcomes) =
        play(&scenario("turns = [{ say = \"Q\", abort_after = 1 }, { say = \"R\" }]"), &tape);
    assert!(!labels.contains("retry") && outcomes[0].is_err() && outcomes[1].is_ok(), "{labels}");
}

#[test]
fn a_model_that_never_stops_calling_tools_is_given_up() {
    let call =
        |n| StreamWriter::new("m").tool_use(&format!("t{n}"), "tide", &[]).finish("tool_use");
    let (_, outcomes) = play(&scenario("turns = [{ say = \"Q\" }]"), &tape((0..21).map(call)));
    assert_eq!(outcomes, [Err(TurnError::StillCalling(20))]);
}

#[test]
fn expectations_are_met_in_order_only() {
    let verdict = |expect: &str| {
        let scenario = scenario(&format!("expect = {expect}\nturns = [{{ say = \"Q\" }}]"));
        let mut expectations = Expectations::new(&scenario.expect);
        msgtape_driver::play(&scenario, &tape([answer()]), |report| expectations.observe(report))
            .unwrap();
        expectations.verdict()
    };
    assert_eq!(verdict(r#"["status", "text", "round:end_turn"]"#), Ok(()));
    assert!(verdict(r#"["round:refusal"]"#).is_err());
    let missing = "`text`, item 2 of the scenario's `expect`, never came after `round`";
    assert_eq!(verdict(r#"["round", "text"]"#), Err(missing.into()));
}

#[test]
fn an_invalid_advisor_in_the_foreground_sends_nothing() {
    let scenario = scenario("advisor = \"claude-haiku-4-5\"\nturns = [{ say = \"Q\" }]");
    let outcome = msgtape_driver::play(&scenario, &tape([]), |report| panic!("{report:?}"));
    assert!(matches!(outcome, Err(StartError::Advisor(_))));
}
