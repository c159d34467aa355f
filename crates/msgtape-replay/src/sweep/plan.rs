//! The faults that a run's replies have a place for.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use msgtape_protocol::{Block, BlockKind, Endpoint, Message, Response};

use crate::shelf::Slot;
use crate::{Fault, Replay};

/// The faults that break a reply off, each with its column on the map.
const BREAKS: [(&str, &str); 3] =
    [("cut", "cut"), ("reset", "reset"), ("error", "error:overloaded_error")];

const STATUSES: [(&str, &str); 3] =
    [("429", "status:429+1s"), ("500", "status:500"), ("529", "status:529")];

const ADVISOR_ERRORS: [&str; 7] = [
    "overloaded",
    "too_many_requests",
    "unavailable",
    "execution_time_exceeded",
    "prompt_too_long",
    "max_uses_exceeded",
    "model_not_found",
];

/// The columns of the map, in order.
pub(super) const COLUMNS: [&str; 7] = ["cut", "reset", "error", "429", "500", "529", "advisor"];

/// Every fault that has a place in the replies of a run, in the order of the conversation.
#[derive(Debug, Clone, Default)]
pub struct Survey(pub(super) Vec<Target>);

/// One fault at one place.
#[derive(Debug, Clone)]
pub(super) struct Target {
    pub fault: Fault,
    pub exchange: usize,
    /// Such as `in tool_use get_weather`.
    pub place: String,
    /// Tells apart the places of one exchange.
    pub row: usize,
    pub column: &'static str,
    pub is_in_block: bool,
    shape: Shape,
}

/// What a client can tell of a place. It is taken to act alike at two places of one shape.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Shape {
    /// A call with other tools, as by a subagent or for a title, is often made by other code.
    tools: Vec<String>,
    place: String,
    /// The types of the blocks before it, but for text.
    earlier: BTreeSet<String>,
}

/// The targets of one exchange, in the making.
struct Places {
    exchange: usize,
    shape: Shape,
    targets: Vec<Target>,
}

impl Replay {
    /// Where the replies that were served could have been harmed.
    pub fn survey(&self) -> Survey {
        let targets = self.first_replies.iter().map(|(&number, reply)| self.targets(number, reply));
        Survey(targets.flatten().collect())
    }

    fn targets(&self, exchange: usize, (slot, response): &(Slot, Arc<Response>)) -> Vec<Target> {
        let (call, reply) = (&self.shelf.stored[*slot].call, response.reply());
        if call.endpoint() != Endpoint::Messages || response.status != 200 || !reply.round.complete
        {
            return Vec::new();
        }
        let shape = Shape { tools: call.tools(), place: String::new(), earlier: BTreeSet::new() };
        let mut places = Places { exchange, shape, targets: Vec::new() };
        let turn = if call.outline.messages.len() > 1 { "later request" } else { "first request" };
        places.add("the request", turn, STATUSES.map(|(column, fault)| (column, fault.into())));
        if reply.message.blocks(BlockKind::AdvisorResult).next().is_some() {
            for code in ADVISOR_ERRORS {
                let fault = [("advisor", format!("advisor-error:{code}"))];
                places.add(&format!("advice: {code}"), code, fault);
            }
        }
        match response.is_stream {
            true => places.add_stream(&reply.message),
            false => places.add_breaks("in the body", "body", "body"),
        }
        places.targets.retain(|target| target.fault.has_place_in(response));
        places.targets
    }
}

impl Places {
    fn add_stream(&mut self, message: &Message) {
        let stop_reason = message.envelope.text("stop_reason").unwrap_or_default();
        self.add_breaks("before any event", "no event", "event:0");
        self.add_breaks("before any block", "no block", "start");
        for (nth, block) in message.content.iter().enumerate() {
            let is_first = message.content[..nth].iter().all(|it| it.kind != block.kind);
            let inside = match block.kind {
                BlockKind::Thinking if is_first => "thinking".into(),
                BlockKind::Text if is_first => "text".into(),
                BlockKind::ToolUse if is_first => "tool-input".into(),
                _ => format!("block:{}", nth + 1),
            };
            let after = match block.kind {
                BlockKind::AdvisorCall if is_first => "advisor-call".into(),
                _ => format!("after-block:{}", nth + 1),
            };
            let (name, kind) = (name_of(block), format!("{:?} {}", block.kind, block.type_name()));
            if !block.kind.arrives_whole() {
                // Half of a final answer is what a user gets, unlike half of a remark before a call.
                let is_answer = block.kind == BlockKind::Text && stop_reason != "tool_use";
                let shape = if is_answer { "in the answer".into() } else { format!("in {kind}") };
                self.add_breaks(&format!("in {name}"), &shape, &inside);
            }
            let side = if nth + 1 == message.content.len() { "after the last" } else { "after" };
            self.add_breaks(&format!("after {name}"), &format!("{side} {kind}"), &after);
            self.shape.earlier.extend((block.kind != BlockKind::Text).then_some(kind));
        }
        self.shape.earlier.clear();
        self.add_breaks("before message_stop", &format!("stop for {stop_reason}"), "message-stop");
    }

    fn add_breaks(&mut self, place: &str, shape: &str, spelling: &str) {
        self.add(place, shape, BREAKS.map(|(column, how)| (column, format!("{how}@{spelling}"))));
    }

    fn add<const N: usize>(
        &mut self,
        place: &str,
        shape: &str,
        faults: [(&'static str, String); N],
    ) {
        let (exchange, row) = (self.exchange, self.targets.len());
        self.targets.extend(faults.map(|(column, fault)| Target {
            fault: format!("{exchange}:{fault}").parse().expect("it is spelled as a fault"),
            exchange,
            place: msgtape_protocol::text::inert(place).replace('\n', " "),
            row,
            column,
            is_in_block: shape.starts_with("in "),
            shape: Shape { place: shape.into(), ..self.shape.clone() },
        }));
    }
}

/// Leaves the first place of each shape.
pub(super) fn fold(targets: &mut Vec<Target>) {
    let mut seen = HashSet::new();
    targets.retain(|target| seen.insert((target.column, target.shape.clone())));
}

fn name_of(block: &Block) -> String {
    let name = match block.fields.text("name").filter(|_| block.kind.is_call()) {
        Some(tool) => format!("the call to {tool}"),
        None => block.type_name().into(),
    };
    msgtape_protocol::text::clip(&name, 40).into()
}
