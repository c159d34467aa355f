//! Dotted paths, worked out from a span only once there is a finding.

use std::borrow::Cow;
use std::ops::Range;

use msgtape_protocol::json::{Json, Kind};

/// The keys under which the API tells objects apart by their `type`, and names it in a path.
const TAGGED: [&str; 7] =
    ["content", "tools", "thinking", "source", "tool_choice", "cache_control", "citations"];

/// The way from a document's root to one value or key.
pub(crate) struct Path<'doc>(Vec<Step<'doc>>);

struct Step<'doc> {
    name: Cow<'doc, str>,
    tag: Option<Cow<'doc, str>>,
}

impl<'doc> Path<'doc> {
    pub fn to(span: &Range<usize>, root: Json<'doc>) -> Self {
        let reaches = |value: &Json<'_>| span.start < value.span().end;
        let (mut steps, mut value, mut key) = (Vec::new(), root, Cow::from(""));
        while value.span().start < span.start {
            let name;
            if let Some((found, child)) = value.fields().find(|(_, child)| reaches(child)) {
                (name, key, value) = (found.clone(), found, child);
            } else if let Some((at, child)) = value.items().enumerate().find(|(_, x)| reaches(x)) {
                (name, value) = (at.to_string().into(), child);
            } else {
                break;
            }
            let is_tagged = value.kind() == Kind::Object && TAGGED.contains(&&*key);
            let tag = value.text("type").or((key == "tools").then(|| "custom".into()));
            steps.push(Step { name, tag: tag.filter(|_| is_tagged) });
        }
        Self(steps)
    }

    /// The path as it would be with `count` more messages at the start.
    pub fn after_messages(mut self, count: usize) -> Self {
        if let [first, message, ..] = &mut self.0[..]
            && first.name == "messages"
            && let Ok(index) = message.name.parse::<usize>()
        {
            message.name = (index + count).to_string().into();
        }
        self
    }

    /// Such as `messages.1.content.0.id`.
    pub fn plain(&self) -> String {
        self.first(usize::MAX)
    }

    /// Such as `/messages/1/content/0/id`.
    pub fn pointer(&self) -> String {
        let escaped = |step: &Step<'_>| step.name.replace('~', "~0").replace('/', "~1");
        self.0.iter().flat_map(|step| ["/".into(), escaped(step)]).collect()
    }

    /// The plain path, cut to so many steps.
    pub fn first(&self, steps: usize) -> String {
        self.0.iter().take(steps).map(|step| &*step.name).collect::<Vec<_>>().join(".")
    }

    /// The message and the block, numbered as the API does once it has joined neighbouring messages
    /// of one role. `steps` is 2 for the message alone.
    pub fn joined(&self, root: Json<'_>, steps: usize) -> String {
        let index = |step: usize| self.0.get(step)?.name.parse::<usize>().ok();
        let Some(message) = index(1).filter(|_| self.0[0].name == "messages") else {
            return self.first(steps);
        };
        let messages: Vec<_> = root.list("messages").take(message + 1).collect();
        let turns = messages.chunk_by(|a, b| a.text("role") == b.text("role"));
        let Some((turn, [before @ .., _])) = turns.enumerate().last() else {
            return self.first(steps);
        };
        let blocks: usize =
            before.iter().map(|message| message.list("content").count().max(1)).sum();
        match index(3).filter(|_| steps > 2) {
            Some(block) => format!("messages.{turn}.content.{}", blocks + block),
            None => format!("messages.{turn}"),
        }
    }

    /// As the API writes it, such as `messages.1.content.0.tool_use.id`. `inside` is for a fault in
    /// the fields of the last step, which then has its tag too.
    pub fn tagged(&self, inside: bool) -> String {
        let mut parts = Vec::new();
        // A fault in the tag itself is laid at its object's door.
        let is_the_tag = matches!(&self.0[..], [.., holder, last] if holder.tag.is_some() && last.name == "type");
        let steps = &self.0[..self.0.len() - usize::from(is_the_tag)];
        for (at, step) in steps.iter().enumerate() {
            parts.push(&*step.name);
            parts.extend(step.tag.as_deref().filter(|_| inside || at + 1 < steps.len()));
        }
        parts.join(".")
    }
}
