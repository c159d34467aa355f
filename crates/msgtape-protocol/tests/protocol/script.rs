//! Scripts: reading them, rendering a step, and choosing the step for a request.

use msgtape_protocol::outline::{Outline, Outliner};
use msgtape_protocol::script::{Asked, Player, Serving, Step};
use msgtape_protocol::{ApiError, BlockKind, Message, Script};
use serde_json::{Value, json};

const MODEL: &str = "claude-sonnet-4-6";

fn request(messages: &[Value], more: Value) -> Outline {
    let schema = json!({"type": "object", "required": ["city"], "additionalProperties": false,
        "properties": {"city": {"type": "string"}, "days": {"$ref": "#/$defs/days"}},
        "$defs": {"days": {"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 1}]}}});
    let tools = json!([{"name": "weather", "input_schema": schema}]);
    let mut body = json!({"model": MODEL, "tools": tools, "messages": messages});
    body.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    Outliner::default().outline(body.to_string().as_bytes()).unwrap()
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn assistant(reply: &Message) -> Value {
    json!({"role": "assistant", "content": reply.content})
}

fn result(reply: &Message, text: &str, is_error: bool) -> Value {
    let id = reply.blocks(BlockKind::ToolUse).next().unwrap().call_id();
    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id,
        "is_error": is_error, "content": [{"type": "text", "text": text}]}]})
}

struct Run(Player, u64);

impl Run {
    fn of(script: impl Into<Script>) -> Self {
        Self(Player::new(script.into()), 0)
    }

    fn serve(&mut self, messages: &[Value], more: Value) -> Result<(Message, Serving), String> {
        let request = request(messages, more);
        let choice = self.0.choose(&request).map_err(|why| why.to_string())?;
        self.1 += 1;
        let (response, serving) = self.0.serve(choice, &request, self.1);
        Ok((response.reply().message, serving))
    }

    fn ask(&mut self, messages: &[Value]) -> Result<Message, String> {
        self.serve(messages, Value::Null).map(|(message, _)| message)
    }

    fn say(&mut self, text: &str) -> String {
        self.ask(&[user(text)]).map_or_else(|why| why, |message| message.text())
    }

    fn break_reply(&mut self, messages: &[Value]) -> Message {
        let (message, serving) = self.serve(messages, Value::Null).unwrap();
        self.0.give_back(serving);
        message
    }
}

fn call() -> Step {
    Step::new().tool("weather", json!({"city": "Oslo"}))
}

#[test]
fn a_stream_and_a_whole_message_agree_and_only_the_seed_changes_ids() {
    let step = Step::new().thinking("Hm.").advisor("Check.").text("Sure.").tool("weather", "{}");
    let streamed = step.response(&Asked::stream(MODEL), 1);
    let reply = streamed.reply();
    assert!(reply.round.complete && reply.defects.is_empty());
    assert_eq!(reply.message, step.response(&Asked::whole(MODEL), 1).reply().message);
    assert_eq!(reply.round.stop_reason.as_deref(), Some("tool_use"));
    assert_eq!(reply.round.advisor_usage.len(), 1);
    let body = String::from_utf8_lossy(&streamed.body.bytes);
    assert!(body.contains(r#""stop_details":null},"usage":{"input_tokens":25,"#), "{body}");

    let (first, other) = (reply.message.content, step.to_message(&Asked::whole(MODEL), 2).content);
    assert_eq!(first[1].call_id(), first[2].call_id());
    assert_ne!(first[0].signature(), other[0].signature());
    assert_ne!(first[4].call_id(), other[4].call_id());
}

#[test]
fn a_status_is_the_apis_error() {
    let step = Step::from("Slow down.").status(429).header("Retry-After", "7");
    let response = step.response(&Asked::stream(MODEL), 1);
    let error = ApiError::from_body(&response.body.bytes);
    assert_eq!(error, Some(ApiError::new("rate_limit_error", "Slow down.")));
    assert_eq!((response.is_stream, response.headers.get("retry-after")), (false, Some("7")));
}

#[test]
fn advice_answers_the_call_that_a_paused_turn_left_open() {
    let paused = Step::new().block(json!({"type": "server_tool_use", "name": "advisor"}));
    let mut run = Run::of([paused, Step::new().advisor("Go.")]);
    let tools = json!({"tools": [{"name": "advisor", "model": "claude-opus-4-8"}]});
    let (first, _) = run.serve(&[user("Hi")], tools.clone()).unwrap();
    assert_eq!(first.envelope.text("stop_reason"), Some("pause_turn"));
    let (second, _) = run.serve(&[user("Hi"), assistant(&first)], tools).unwrap();
    assert_eq!(second.content.len(), 1);
    assert_eq!(second.content[0].call_id(), first.content[0].call_id());
}

#[test]
fn the_step_after_a_call_needs_its_result_even_across_an_error() {
    let mut run = Run::of([call(), Step::new().status(529), Step::from("Cold.").expect("12")]);
    let reply = run.ask(&[user("Hi")]).unwrap();
    let with = |text| [user("Hi"), assistant(&reply), result(&reply, text, false)];
    let owed =
        "needs the result of the call that step 1 made to `weather`, and the request has none";
    assert_eq!(run.say("12"), format!("step 2 {owed}"));
    run.ask(&with("12 C")).unwrap();
    assert_eq!(run.say("12"), format!("step 3 {owed}"));
    assert_eq!(
        run.ask(&with("13 C")).unwrap_err(),
        r#"step 3 expects "12" in the newest user message, which is "13 C""#
    );
    assert_eq!(Vec::from_iter(run.0.unserved()), [2]);
    assert_eq!(run.ask(&with("12 C")).unwrap().text(), "Cold.");
    assert_eq!(run.0.unserved().count(), 0);
}

#[test]
fn no_result_is_owed_for_a_forced_call_or_one_that_repeats() {
    let mut run = Run::of([call(), call()]);
    let forced = json!({"tool_choice": {"type": "tool", "name": "weather"}});
    assert!((0..2).all(|_| run.serve(&[user("Hi")], forced.clone()).is_ok()));
    let mut run = Run::of(call().repeat());
    assert!((0..2).all(|_| run.ask(&[user("Hi")]).is_ok()));
}

#[test]
fn a_call_needs_its_tool_and_an_input_that_fits() {
    let why = |name: &str, input: Value| Run::of(Step::new().tool(name, input)).say("Hi");
    assert_eq!(
        why("tide", json!({})),
        "step 1 calls `tide`, but the request offers only `weather`"
    );
    for (input, misfit) in [
        (json!({}), r#"`input` must have "city""#),
        (json!({"city": 1}), r#"`input.city` must be of type "string""#),
        (json!({"city": "", "town": ""}), "`input.town` is not allowed"),
        (json!({"city": "", "days": 0}), "or `input.days` must be at least 1"),
        (json!({"city": "", "days": 1.5}), r#"or `input.days` must be of type "integer""#),
    ] {
        let why = why("weather", input);
        assert!(why.ends_with(misfit), "{why}");
    }
    assert_eq!(why("weather", json!({"city": "", "days": 2.0})), "");

    let endless = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]});
    let tools = json!({"tools": [{"name": "weather", "input_schema": endless}]});
    assert!(Run::of(call()).serve(&[user("Hi")], tools).is_ok());
}

#[test]
fn when_comes_before_the_plain_steps_and_repeat_does_not_shut_them_out() {
    let mut run = Run::of([
        Step::from("pong").expect("ping").repeat(),
        Step::from("bye"),
        Step::from("once").when_user("first").when_model("sonnet"),
        Step::from("Title").when_system("title").repeat(),
        Step::from("never").when_tool("tide"),
    ]);
    let titled = json!({"system": [{"type": "text", "text": "Write a title."}]});
    for _ in 0..2 {
        assert_eq!(run.serve(&[user("ping")], titled.clone()).unwrap().0.text(), "Title");
        assert_eq!(run.say("ping"), "pong");
    }
    assert_eq!([run.say("first"), run.say("first")], ["once", "bye"]);
    assert_eq!(
        run.say("ping"),
        r#"the script has no step left for a request whose newest user message is "ping""#
    );
    assert_eq!(Vec::from_iter(run.0.unmet()), [4]);
    run.0.add(Script::from(["more"]));
    assert_eq!(run.say("ping"), "more");
}

#[test]
fn a_broken_reply_is_served_again_to_each_kind_of_recovery() {
    let mut run = Run::of([call().expect("Hi"), Step::from("Cold.")]);
    let first = run.break_reply(&[user("Hi")]);
    let again = run.break_reply(&[user("Hi")]);
    assert_ne!(first.content[0].call_id(), again.content[0].call_id());
    let partial = json!({"role": "assistant", "content": "I will"});
    let resumed = run.break_reply(&[user("Hi"), partial, user("Go on.")]);
    let last = run.break_reply(&[user("Hi"), assistant(&resumed), result(&resumed, "Cut", true)]);
    assert_eq!(last.content[0].kind, BlockKind::ToolUse);
    let ran = [user("Hi"), assistant(&last), result(&last, "12", false)];
    assert_eq!(run.ask(&ran).unwrap().text(), "Cold.");
}

#[test]
fn another_question_does_not_get_a_broken_reply() {
    let mut run = Run::of(["One.", "Two."]);
    run.break_reply(&[user("First?")]);
    assert_eq!([run.say("Second?"), run.say("First?")], ["Two.", "One."]);
}

#[test]
fn every_string_is_filled_in() {
    let step = |at: &str| Step::from(at).tool("read", json!({"paths": [at]})).expect(at);
    let filled = Script::from(step("{{CWD}}/a")).filled(|text| text.replace("{{CWD}}", "C:\\w"));
    assert_eq!(filled, step("C:\\w/a").into());
}

#[test]
fn json_from_another_program_names_the_step_of_a_mistake() {
    let read = |json: &str| serde_json::from_str::<Script>(json).map_err(|error| error.to_string());
    assert_eq!(read(r#"{"steps":[{"reply":"Hi"}]}"#), Ok(Script::from(["Hi"])));
    assert_eq!(
        read(r#"[{"reply":{"tool":"weather","input":{"city":"Oslo"}}}]"#),
        Ok(call().into())
    );
    assert!(read(r#"[{"reply":"Hi"},{}]"#).unwrap_err().starts_with("step 2: a step needs"));
    let error = Script::from_json("{\"steps\": [\n{\"reply\": \"Hi\",\n\"repeat\": 1}]}");
    assert_eq!(error.unwrap_err().line, Some(3));
}

#[cfg(feature = "yaml")]
#[test]
fn a_mistake_in_yaml_names_its_line() {
    for (second_step, line, cause) in [
        ("reply: Hi\n    expct: x", 4, r#"step 2: a step has no key "expct": use `reply`"#),
        ("reply: Hi\n    reply: Ho", 4, "step 2: a step has `reply` twice"),
        ("expect: x", 3, "step 2: a step needs a `reply`"),
        ("reply:\n    repeat: true", 3, "step 2: `reply` must be text, not null"),
        ("reply:\n      - text: a\n        tool: b", 5, "step 2: `text` and `tool` are two"),
        ("reply:\n      - tool: a\n        input: [1]", 5, "step 2: `input` must be an object"),
        ("reply:\n      - block: {id: 1}", 4, "step 2: `block` must be an object with a `type`"),
        ("reply: Hi\n    when: title", 4, "step 2: `when` must be an object"),
        ("reply: Hi\n    status: 302", 4, "step 2: `status` is 200, or"),
        ("status: 500\n    reply: {tool: a}", 4, "step 2: an error `status` has no message"),
        ("reply: Hi\n    usage: {output_tokens: -1}", 4, "step 2: `output_tokens` is a whole"),
        ("reply: Hi\n    headers: {a: \"b\\nc\"}", 4, "step 2: HTTP does not allow"),
        ("reply: {tool: a, input: {at: {{CWD}}}}", 3, "a value that starts with {{ needs quotes"),
        ("reply: Note: this", 3, "invalid YAML"),
        ("reply:\u{a0}Hello", 3, "a no-break space follows the key"),
    ] {
        let error = Script::parse(&format!("steps:\n  - reply: 12\n  - {second_step}\n"));
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(&format!("line {line}: {cause}")), "{second_step}\n{error}");
    }
    let script = Script::parse("steps:\n  - reply: Hi\n    fault: x").unwrap();
    assert_eq!(script.steps()[0].parse_fault::<u8>().unwrap_err().line, Some(3));
}
