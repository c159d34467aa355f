//! YAML, and scripts in it or in JSON. Whatever is accepted can be played.

#![no_main]

use msgtape_protocol::outline::Outliner;
use msgtape_protocol::script::{Asked, Player};
use msgtape_protocol::{Script, yaml};

const REQUEST: &[u8] = br#"{"model": "m", "stream": true, "system": "title", "tools": [
    {"name": "get_weather", "input_schema": {"type": "object", "required": ["city"]}}
], "messages": [{"role": "user", "content": "12"}]}"#;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(converted) = yaml::to_json(text) {
        converted.line_at(converted.json.len());
    }
    let Ok(script) = Script::parse(text) else { return };
    for step in script.steps() {
        let response = step.response(&Asked::stream("m"), 1);
        assert!(response.status >= 400 || response.reply().round.complete);
    }
    let (mut player, request) = (Player::new(script), Outliner::default().outline(REQUEST));
    let request = request.expect("it has messages");
    for seed in 0..3 {
        if let Ok(choice) = player.choose(&request) {
            player.serve(choice, &request, seed);
        }
    }
});
