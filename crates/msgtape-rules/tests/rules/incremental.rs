//! Checking only what is new in each request finds what checking all of it finds.

use msgtape_protocol::outline::Outliner;
use msgtape_protocol::{Exchange, Request, Response};
use msgtape_rules::{Conversation, Finding, Rule};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use testkit::generate;

use crate::transcript::{failing, read, verdicts};

const MARK: &str = ",'cache_control':{'type':'ephemeral'}";
const THINKING: &str = "{'type':'thinking','thinking':'Hmm #','signature':'c2ln#'}";
const TEXT: &str = "{'type':'text','text':'Words #'}";
const CALL: &str = "{'type':'tool_use','id':'toolu_#','name':'get_tide','input':{}}";
const ASK: &str = "{'type':'server_tool_use','id':'srvtoolu_#','name':'advisor','input':{}}";
const ADVICE: &str = "{'type':'advisor_tool_result','tool_use_id':'srvtoolu_#',\
    'content':{'type':'advisor_result','text':'Wait.'}}";
const CITED: &str = "{'type':'text','text':'Words #','citations':[{'type':'web_search_result_location',\
    'url':'https://example.com','cited_text':'14:20','encrypted_index':'aW5k'}]}";
const COMPACTION: &str = "{'type':'compaction','content':'So far'}";

const REPLIES: &[&[&str]] = &[
    &[THINKING, CALL],
    &[THINKING, TEXT, CALL],
    &[THINKING, ASK, ADVICE, CALL],
    &[THINKING, TEXT],
    &[CALL],
    &[TEXT],
    &[COMPACTION, TEXT],
    &[ASK, CALL],
    &[CITED],
];

const SETTINGS: &[&str] = &[
    "'model':'claude-opus-5-6'",
    "'model':'claude-opus-5-5'",
    "'model':'claude-sonnet-5'",
    "'model':'claude-haiku-4-5','thinking':{'type':'enabled','budget_tokens':1024}",
];

/// Each replaces one occurrence in a request. Some are faults, and some are only changes.
const EDITS: &[(&str, &str)] = &[
    ("'signature':'c2ln", "'signature':'other"),
    ("'Hmm", "'Edited"),
    ("'Words", "'Edited"),
    ("'Go on", "'Edited"),
    ("'tool_use_id':'toolu_", "'tool_use_id':'other_"),
    ("'type':'text'", "'type':'text','private':1"),
    ("'type':'text'", "'type':'text','cache_control':{'type':'ephemeral'}"),
    ("'type':'text'", "'type':'text','cache_control':{'type':'ephemeral','ttl':'1h'}"),
    ("'content':'14:20'", "'content':'14:20','status':'running'"),
    ("'role':'assistant'", "'role':'user'"),
    ("'role':'user'", "'role':'system'"),
    ("'name':'get_tide','input'", "'toolset_name':'browser','name':'list_tabs','input'"),
    ("'Wait.'", "'Edited'"),
    ("'Be brief.'", "'Edited'"),
    ("'Be brief.'", "' '"),
    ("'type':'object'", "'type':'array'"),
    ("'Tides'", "'Edited'"),
    ("'name':'get_tide','description'", "'name':'get_wind','description'"),
    ("'content':'14:20'", "'content':[{'type':'tool_reference','tool_name':'get_tide'}]"),
    (
        "'type':'text','text':'Go on",
        "'type':'document','source':{'type':'file','file_id':'file_1'},'title':'",
    ),
    (
        "'type':'text','text':'Go on",
        "'type':'document','source':{'type':'file','file_id':'file_1'},'citations':{'enabled':true},'title':'",
    ),
    ("'content':'So far'", "'content':'So far','signature':'c2ln'"),
];

#[derive(Debug, Clone)]
struct Turn {
    reply: &'static [&'static str],
    settings: Option<&'static str>,
    /// An edit, where to make it, and whether it stays in the history.
    edit: Option<((&'static str, &'static str), Index, bool)>,
    branch: Option<Index>,
    reuses_ids: bool,
}

fn turn() -> impl Strategy<Value = Turn> {
    use prop::option::weighted;
    let edit = weighted(0.15, (select(EDITS), any::<Index>(), prop::bool::weighted(0.3)));
    let (settings, branch) = (weighted(0.1, select(SETTINGS)), weighted(0.1, any::<Index>()));
    (select(REPLIES), settings, edit, branch, prop::bool::weighted(0.05)).prop_map(
        |(reply, settings, edit, branch, reuses_ids)| Turn {
            reply,
            settings,
            edit,
            branch,
            reuses_ids,
        },
    )
}

/// An agent's conversation. The last two user messages have cache breakpoints.
fn play(mut settings: &str, turns: &[Turn]) -> Vec<Exchange> {
    let mut history = vec!["{'role':'user','content':[{'type':'text','text':'Hi'@}]}".to_string()];
    let mut exchanges = Vec::new();
    for (number, turn) in turns.iter().enumerate() {
        settings = turn.settings.unwrap_or(settings);
        history.truncate(turn.branch.map_or(usize::MAX, |at| at.index(history.len()) + 1));
        let mut parts = vec![format!(
            "{{{settings},'max_tokens':4096,'system':'Be brief.','tools':[{{'name':'get_tide',\
             'description':'Tides','input_schema':{{'type':'object'}}}}],'messages':["
        )];
        parts.extend(history.iter().cloned());
        if let Some(((old, new), which, stays)) = &turn.edit {
            let holders: Vec<_> = (0..parts.len()).filter(|at| parts[*at].contains(old)).collect();
            if let Some(&at) = (!holders.is_empty()).then(|| which.get(&holders)) {
                parts[at] = parts[at].replacen(old, new, 1);
                if *stays {
                    history = parts[1..].to_vec();
                }
            }
        }
        let mark = |(at, part): (usize, &String)| {
            part.replace('@', if at + 2 >= parts.len() { MARK } else { "" })
        };
        let request = parts.iter().enumerate().map(mark).collect::<String>() + "]}";
        let content = turn
            .reply
            .join(",")
            .replace("toolu_#", if turn.reuses_ids { "toolu_0" } else { "toolu_#" });
        let (answer, stop) = match (turn.reply.contains(&CALL), turn.reuses_ids) {
            (true, true) => ("'tool_result','tool_use_id':'toolu_0','content':'14:20'", "tool_use"),
            (true, _) => ("'tool_result','tool_use_id':'toolu_#','content':'14:20'", "tool_use"),
            _ => ("'text','text':'Go on #'", "end_turn"),
        };
        let fill = |text: String| text.replace('#', &number.to_string());
        history.push(fill(format!(
            ",{{'role':'assistant','content':[{content}]}},{{'role':'user','content':[{{'type':{answer}@}}]}}"
        )));
        let response = fill(format!(
            "{{'id':'msg_#','type':'message','role':'assistant','model':'m','content':[{content}],\
             'stop_reason':'{stop}','usage':{{'input_tokens':1,'output_tokens':1}}}}"
        ));
        exchanges.push(Exchange {
            number,
            request: Request::messages(request.replace('\'', "\"")),
            response: Some(Response::json(200, response.replace('\'', "\""))),
        });
    }
    exchanges
}

/// These bodies are small, and so are read whole unless they come outlined.
fn outlined(exchanges: &[Exchange]) -> Vec<Exchange> {
    let (mut outliner, mut exchanges) = (Outliner::default(), exchanges.to_vec());
    for body in exchanges.iter_mut().filter_map(|exchange| exchange.request.body.as_mut()) {
        if let Some(outline) = body.outline(&mut outliner) {
            *body = outline.into();
        }
    }
    exchanges
}

fn checked(exchanges: &[Exchange]) -> Vec<Vec<Finding>> {
    let mut conversation = Conversation::default();
    exchanges.iter().map(|exchange| conversation.check_exchange(exchange)).collect()
}

fn live(request: &Request) -> Request {
    let headers = [
        ("x-api-key", "dummy"),
        ("anthropic-version", "2023-06-01"),
        ("anthropic-beta", "advisor-tool-2026-03-01,message-threads-2026-08-12"),
    ];
    Request { headers: Some(headers.into_iter().collect()), ..request.clone() }
}

/// Judges only every `step`th request, as a replay does that finds the others on its tape.
fn replayed(exchanges: &[Exchange], step: usize) -> Vec<Vec<Finding>> {
    let mut conversation = Conversation::default();
    let replay = |Exchange { number, request, response }: &Exchange| {
        let findings = (number % step == 0).then(|| conversation.judge(&live(request)));
        conversation.served(*number, request, response.as_ref().unwrap());
        findings
    };
    exchanges.iter().filter_map(replay).collect()
}

proptest! {
    #![proptest_config(generate::config(384))]

    #[test]
    fn windows_and_whole_requests_agree(
        settings in select(SETTINGS), turns in prop::collection::vec(turn(), 1..12), step in 1..4usize,
    ) {
        let whole = play(settings, &turns);
        prop_assert_eq!(checked(&outlined(&whole)), checked(&whole));
        prop_assert_eq!(replayed(&outlined(&whole), step), replayed(&whole, step));
    }
}

#[test]
fn every_example_gets_its_verdict_when_outlined_and_sent_twice() {
    for rule in Rule::all().filter(|rule| {
        !["request-too-large", "too-many-messages", "image-too-large"].contains(&rule.id)
    }) {
        let exchanges = read(&(rule.example.passing() + &rule.example.failing()));
        let verdicts = |all: Vec<Vec<Finding>>| verdicts(&all.concat());
        assert_eq!(
            verdicts(checked(&outlined(&exchanges))),
            verdicts(checked(&exchanges)),
            "{rule:?}"
        );
    }
}

#[test]
fn a_warning_is_given_once_and_an_error_each_time() {
    let twice = |id| verdicts(&checked(&read(&failing(id, &[]).repeat(2))).concat());
    assert_eq!(twice("unknown-field"), ["warning unknown-field"]);
    assert_eq!(twice("no-messages"), ["error no-messages"; 2]);
}

#[test]
fn an_error_that_lasts_is_reported_twenty_times_and_hides_no_other() {
    let turn =
        |edit| Turn { reply: &[CALL], settings: None, edit, branch: None, reuses_ids: false };
    let mut exchanges = play(SETTINGS[2], &vec![turn(None); 30]);
    for exchange in &mut exchanges {
        let body = exchange.request.body.as_ref().unwrap().bytes();
        let body = str::from_utf8(&body).unwrap().replace(r#""Hi""#, r#"" ""#);
        exchange.request = Request::messages(body.replace(r#"_id":"toolu_28"#, r#"_id":"other"#));
    }
    let findings = checked(&outlined(&exchanges)).concat();
    assert_eq!(findings, checked(&exchanges).concat());
    assert_eq!(verdicts(&findings[..20]), ["error whitespace-text-block"; 20]);
    assert!(findings[19].message.ends_with("the rule is not run on the rest"));
    assert_eq!(verdicts(&findings[20..]), ["error tool-result-without-call"]);
}

#[test]
fn a_thread_can_go_on_again_from_before_a_withdrawn_response() {
    let exchanges = read(&failing("thread-already-continued", &[]));
    let mut conversation = Conversation::default();
    for Exchange { number, request, response } in &exchanges[..2] {
        conversation.served(*number, request, response.as_ref().unwrap());
    }
    let again = live(&exchanges[1].request);
    assert_eq!(verdicts(&conversation.judge(&again)), ["error thread-already-continued"]);
    conversation.withdraw(2);
    assert_eq!(conversation.judge(&again), []);
}

#[test]
fn an_allowed_rule_hides_no_other() {
    let request = failing("wrong-type", &[("toolu_1", "toolu_2")]);
    let mut conversation = Conversation::default().allowing(&[Rule::find("wrong-type").unwrap()]);
    let findings = conversation.check_exchange(&read(&request)[0]);
    assert_eq!(verdicts(&findings), ["error tool-result-without-call"]);
}
