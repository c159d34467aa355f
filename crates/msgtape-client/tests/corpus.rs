//! Every real response goes into the history and back out with nothing lost or changed.

use std::path::Path;
use std::process::ExitCode;

use msgtape_client::{Attempt, Settings, Transcript};
use msgtape_protocol::json::{Document, Field, Object};
use msgtape_protocol::{Block, Catalog, Reply, StreamWriter};
use testkit::outside;

fn main() -> ExitCode {
    outside::run(&[("real_responses_go_back_unchanged", real_responses_go_back_unchanged)])
}

fn real_responses_go_back_unchanged(folder: &Path) {
    let (mut seen, mut changed) = (0, Vec::new());
    for exchange in outside::corpus(folder).iter().filter(|exchange| exchange.status == 200) {
        let whole = exchange.read("response.json");
        let reply = match (exchange.read("response.sse"), &whole) {
            (Some(stream), _) => Reply::from_stream(&stream),
            (None, Some(message)) => Reply::from_message(message),
            (None, None) => continue,
        };
        if reply.message.content.is_empty() {
            continue;
        }
        // A whole message is its own reference. A stream's accumulation is checked with the parser.
        let received = whole.unwrap_or_else(|| reply.message.to_json().into());
        let received = Document::from_bytes(&received).unwrap();
        let request = send_back(reply);
        let request = Document::parse(&request).unwrap();
        let mut sent = request.root().list("messages").filter_map(|message| message.get("content"));
        let content = received.root().get("content").unwrap();
        seen += 1;
        if !sent.any(|sent| sent.same_value(content)) {
            changed.push(format!("{} {}", exchange.tape.display(), exchange.number));
        }
    }
    println!("{seen} responses");
    assert!(seen > 0);
    assert_eq!(changed, [""; 0]);
}

/// The request that follows the reply, with the calls that it answers before it.
fn send_back(reply: Reply) -> String {
    let mut transcript = Transcript::default();
    transcript.push_question("Question");
    transcript.push_reply(earlier_calls(&reply.message.content), None);
    let ends_turn = !reply.round.leaves_calls_pending();
    transcript.push_reply(reply, None);
    transcript.push_results(|_| Ok("Result".into()));
    if ends_turn {
        transcript.push_question("Next question");
    }
    let advisor = Some("claude-opus-4-8".into());
    let settings = Settings { advisor, ..Settings::new("claude-sonnet-4-6") };
    Attempt::new(&settings, Catalog::builtin()).build(transcript.entries()).unwrap().body().into()
}

fn earlier_calls(blocks: &[Block]) -> Reply {
    let is_called = |id| blocks.iter().any(|block| block.fields.text("id") == Some(id));
    let answered = blocks.iter().filter_map(|block| block.fields.text("tool_use_id"));
    let calls =
        answered.filter(|id| !is_called(id)).fold(StreamWriter::new("earlier"), |writer, id| {
            let call = [("type", "server_tool_use"), ("id", id), ("name", "code_execution")];
            writer.start(Object::from_iter(call.map(|(key, text)| (key, Field::from(text))))).stop()
        });
    Reply::from_stream(calls.finish("pause_turn").as_bytes())
}
