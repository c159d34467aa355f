//! Says in plain words what a step asks, and what the upstream does in it.

use msgtape_protocol::Block;

use super::reply::Split;
use super::{StagedReply, Step, Suite};

/// A longer value of a request's field is left out.
const VALUE_CHARS: usize = 70;

impl Step {
    /// `nth` is its place in the conversation, from 0.
    pub fn in_words(&self, nth: usize, suite: Suite) -> String {
        let mut call = String::from(if self.stream {
            "a streamed call"
        } else {
            "a call that is not streamed"
        });
        if self.path != Self::default().path {
            call += &format!(" to {}", self.path);
        }
        if nth > 0 && !self.restart {
            call += &format!(", which sends back reply {nth}");
        }
        let fields = self.request.0.iter().map(|(key, value)| match value.to_string() {
            value if value == "null" => format!("no {key}"),
            value if value.contains("$stop_word") => {
                format!("{key} with a word of the reply before")
            }
            value if value.len() > VALUE_CHARS => key.into(),
            value => format!("{key} {value}"),
        });
        let headers = self.headers.iter().map(|(name, value)| header(name, value));
        let betas = self.betas.iter().map(|beta| format!("the beta {beta}"));
        let history = self.messages.0.iter().map(|message| {
            let content = message.fields.document("content");
            let blocks = content.iter().flat_map(|content| content.root().items()).map(Block::from);
            let role = message.fields.text("role").unwrap_or_default();
            match Vec::from_iter(blocks) {
                blocks if blocks.is_empty() => format!("{role} text"),
                blocks => format!("{role} {}", types_of(&blocks)),
            }
        });
        let mut parts = vec![call];
        parts.extend(listed("it has", fields.chain(headers).chain(betas)));
        parts.extend(listed("its prompt is followed by", history));
        parts.extend(self.tamper.map(|tamper| tamper.words().into()));
        if suite != Suite::Server && !self.may_be_local {
            let first =
                self.before.iter().map(|reply| format!("{}, and then", reply.in_words(suite)));
            let replies: Vec<_> = first.chain([self.reply.in_words(suite)]).collect();
            parts.push(format!("the upstream answers {}", replies.join(" ")));
        }
        parts.extend(self.abort.then(|| "the client hangs up".into()));
        parts.join("; ")
    }
}

impl StagedReply {
    fn in_words(&self, suite: Suite) -> String {
        let what = match (&self.body, self.status) {
            (Some(body), status) if body.is_empty() => {
                format!("{status} with a body that ends cleanly before its first byte")
            }
            (Some(body), status) => format!("{status} with the body {}", body.trim()),
            (None, 200) => types_of(&self.content.0),
            (None, status) => status.to_string(),
        };
        let reason = if suite == Suite::Translator { "finish_reason" } else { "stop_reason" };
        let split = self.split.map(|split| match split {
            Split::InsideCharacters => "chunks end inside characters".into(),
            Split::BeforeLineFeeds => "chunks end before each line feed".into(),
        });
        let fields = [&self.closing, &self.usage].map(|fields| fields.0.to_string());
        let more = (self.stop.iter().map(|stop| format!("{reason} is {stop}")))
            .chain(fields.into_iter().filter(|json| (3..2 * VALUE_CHARS).contains(&json.len())))
            .chain(self.headers.iter().map(|(name, value)| header(name, value)))
            .chain(self.quirks.iter().map(|quirk| quirk.words().into()))
            .chain(self.fault.as_deref().map(fault_in_words))
            .chain(self.chunk.map(|size| format!("chunks have up to {size} bytes")))
            .chain(split)
            .chain(self.hold.map(|_| "it waits part of the way through".into()));
        match Vec::from_iter(more).join(", ") {
            more if more.is_empty() => what,
            more => format!("{what} ({more})"),
        }
    }
}

pub(crate) fn types_of(blocks: &[Block]) -> String {
    format!("[{}]", blocks.iter().map(Block::type_name).collect::<Vec<_>>().join(", "))
}

fn header(name: &str, value: &str) -> String {
    if value.is_empty() { format!("no {name} header") } else { format!("{name}: {value}") }
}

fn listed(start: &str, items: impl Iterator<Item = String>) -> Option<String> {
    items.reduce(|list, item| format!("{list}, {item}")).map(|list| format!("{start} {list}"))
}

fn fault_in_words(fault: &str) -> String {
    let (action, place) = fault.split_once('@').expect("a case's fault has a place");
    let action = match action.split_once(':') {
        Some((_, error_type)) => format!("an {error_type} event ends the stream"),
        None if action == "cut" => "the body ends cleanly".into(),
        None => "the connection is reset".into(),
    };
    match place.split_once(':') {
        Some((unit, count)) => format!("{action} after {unit} {count}"),
        None if place == "advisor-call" => format!("{action} after the advisor's call"),
        None => format!("{action} inside the {}", place.replace('-', " ")),
    }
}
