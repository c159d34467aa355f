//! The builder refuses what the model would.

use msgtape_client::{
    Attempt, BuildError, Question, Sampling, Settings, Thinking, ToolChoice, Transcript,
};
use msgtape_protocol::Catalog;
use msgtape_protocol::json::Object;
use serde_json::{Value, json};

use crate::support::{self, *};

fn attempt(settings: &Settings, question: impl Into<Question>) -> Result<Value, String> {
    let mut transcript = Transcript::default();
    transcript.push_question(question);
    let built = Attempt::new(settings, Catalog::builtin()).build(transcript.entries());
    built.map(|request| support::json(&request)).map_err(|error| error.to_string())
}

fn with_tool(model: &str, thinking: Thinking, tool_choice: ToolChoice) -> Settings {
    let tools = vec![Object::default().with("name", "tide")];
    Settings { tools, thinking, tool_choice, ..Settings::new(model) }
}

#[test]
fn sampling_values_fit_the_model_and_the_thinking() {
    let sample = |model, thinking, temperature, top_p, top_k| {
        let sampling = Sampling { temperature, top_p, top_k };
        attempt(&Settings { thinking, sampling, ..Settings::new(model) }, "Q")
    };
    let free = sample(SONNET, Thinking::Off, Some(0.2), Some(0.5), Some(40)).unwrap();
    assert_eq!(json!([free["temperature"], free["top_p"], free["top_k"]]), json!([0.2, 0.5, 40]));
    assert!(sample(SONNET, Thinking::On, Some(1.0), Some(0.95), None).is_ok());
    assert!(sample(OPUS, Thinking::Off, Some(1.0), None, None).is_ok());
    for (refused, start) in [
        (sample(SONNET, Thinking::Off, Some(1.5), None, None), "`temperature` must be from"),
        (sample(SONNET, Thinking::Off, None, Some(f64::NAN), None), "`top_p` must be from"),
        (sample(SONNET, Thinking::On, Some(0.2), None, None), "`temperature` cannot have"),
        (sample(SONNET, Thinking::Adaptive, None, Some(0.94), None), "`top_p` cannot have"),
        (sample(SONNET, Thinking::On, None, None, Some(40)), "`top_k` cannot have"),
        (sample(OPUS, Thinking::Off, None, Some(0.99), None), "`top_p` cannot be changed"),
    ] {
        assert!(refused.unwrap_err().starts_with(start), "{start}");
    }
}

#[test]
fn a_tool_is_forced_only_where_that_is_allowed() {
    let force = |model, thinking, choice| attempt(&with_tool(model, thinking, choice), "Q");
    let tide = || ToolChoice::Tool("tide".into());
    let forced = force(OPUS, Thinking::On, tide()).unwrap();
    assert_eq!(forced["tool_choice"], json!({"type": "tool", "name": "tide"}));
    let no_tools = Settings { tool_choice: ToolChoice::Any, ..Settings::new(SONNET) };
    for (refused, reason) in [
        (force(SONNET, Thinking::On, ToolChoice::Any), "manual thinking is on"),
        (force(STRONG, Thinking::Off, tide()), "this model does not allow it"),
        (force(SONNET, Thinking::Off, ToolChoice::Tool("other".into())), "no tool has that name"),
        (attempt(&no_tools, "Q"), "there are no tools"),
    ] {
        assert_eq!(refused, Err(format!("tool use cannot be forced: {reason}")));
    }
}

#[test]
fn only_the_first_response_of_a_turn_is_forced() {
    let mut conversation = conversation(with_tool(SONNET, Thinking::Off, ToolChoice::Any));
    let calls = stream().tool_use("t", "tide", &[]).finish("tool_use");
    let log = drive(conversation.ask("Q"), [calls.into(), says("A")]);
    let choices = log.requests.iter().map(|request| support::json(request)["tool_choice"].take());
    assert_eq!(Vec::from_iter(choices), [json!({"type": "any"}), Value::Null]);
}

#[test]
fn an_advisor_that_is_left_out_is_not_forced() {
    let tool_choice = ToolChoice::Tool("advisor".into());
    let mut conversation = conversation(Settings { tool_choice, ..advised(SONNET, OPUS) });
    let log =
        drive(conversation.ask("Q"), [error(400, "the advisor tool is not available"), says("A")]);
    let forced = log.requests.iter().map(|request| request.body().contains("tool_choice"));
    assert_eq!(Vec::from_iter(forced), [true, false]);
}

#[test]
fn a_prefill_needs_an_older_model_and_no_thinking() {
    let prefill = |model, thinking, text: &str| {
        let question = Question { prefill: Some(text.into()), .."Q".into() };
        attempt(&Settings { thinking, ..Settings::new(model) }, question)
    };
    let last = prefill(HAIKU, Thinking::Off, "It is").unwrap()["messages"][1].take();
    assert_eq!(last, json!({"role": "assistant", "content": [{"type": "text", "text": "It is"}]}));
    for (refused, reason) in [
        (prefill(SONNET, Thinking::Off, "It is"), "this model does not allow it"),
        (prefill(HAIKU, Thinking::On, "It is"), "thinking is on"),
        (prefill(HAIKU, Thinking::Off, "It is "), "it ends with whitespace"),
    ] {
        assert_eq!(refused, Err(format!("the answer cannot be prefilled: {reason}")));
    }
}

#[test]
fn nothing_blank_or_ambiguous_is_sent() {
    let plain = Settings::new(SONNET);
    let blank = Err(BuildError::Blank.to_string());
    assert_eq!(attempt(&plain, " \n"), blank);
    assert_eq!(attempt(&plain, Question::default()), blank);
    assert_eq!(Attempt::new(&plain, Catalog::builtin()).build(&[]), Err(BuildError::Blank));
    let no_tokens = Settings { max_tokens: 0, ..plain.clone() };
    assert_eq!(attempt(&no_tokens, "Q"), Err(BuildError::NoTokens.to_string()));
    let blank_system = Settings { system: Some(" ".into()), ..plain };
    assert!(attempt(&blank_system, "Q").unwrap().get("system").is_none());
    let tools = vec![Object::default().with("name", "advisor")];
    let twice = attempt(&Settings { tools, ..advised(SONNET, OPUS) }, "Q");
    assert_eq!(twice, Err("two tools are named `advisor`".into()));
}
