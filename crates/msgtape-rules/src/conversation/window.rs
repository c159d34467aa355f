//! Cuts a request down to what has not been checked before.
//!
//! A window is a request of its own: the newest messages, with short stand-ins for `tools` and
//! `system` where those are known to be sound. It may show a fault that the whole request lacks,
//! and then the whole request is read. It never hides one.

use msgtape_protocol::json::{Json, Kind, splice};
use msgtape_protocol::outline::{Id, IdMap, Messages, Outline, Part};
use msgtape_protocol::{PrefixCheck, limits};

use super::digest;
use crate::RequestContext;
use crate::request::messages::MOST_MESSAGES;
use crate::request::{Elided, Role, Summary, Type, View};

/// What was learned from earlier requests.
#[derive(Debug, Default)]
pub(super) struct Memory {
    summaries: IdMap<Summary>,
    stubs: IdMap<Stub>,
    /// Parts and lists of messages that had no error, each with the settings that bear on it.
    sound: IdMap<()>,
    /// The lowest index of a message that had a call with this id.
    first_calls: IdMap<usize>,
}

/// `tools` or `system` without their prose and schemas.
#[derive(Debug)]
struct Stub {
    part: Part,
    digest: Id,
}

pub(super) struct Window {
    pub json: String,
    pub elided: Elided,
    /// The id of the list that each of its messages ends.
    lists: Vec<Id>,
    /// What a verdict on earlier messages depends on.
    history_settings: Id,
    /// What to keep as sound if the request has no error.
    vouched: Vec<Id>,
}

impl Memory {
    /// The part of a request that has to be checked.
    pub fn unchecked(&mut self, outline: &Outline, context: &RequestContext<'_>) -> Window {
        let ids = |start: Id, keys: &[&str]| {
            let id = |key: &&str| outline.field(key).map(Part::id).unwrap_or_default();
            keys.iter().map(id).fold(start, Id::then)
        };
        let header = |name| context.header(name).map(Id::of).unwrap_or_default();
        let path = Id::of(&context.request.path)
            .then(Id::of([u8::from(context.is_live), context.platform() as u8]));
        let path = context.allowed.iter().map(|rule| Id::of(rule.id)).fold(path, Id::then);
        let call = path.then(header("anthropic-version")).then(header("anthropic-beta"));
        let settings = ids(call, &["model", "anthropic_beta"]);
        let vouched = [
            ids(settings, &["system"]),
            ids(settings, &["tools", "output_config", "output_format"]),
        ];
        let [system, tools] = vouched.map(|key| self.sound.contains_key(&key));
        let (stubbed, mut elided) = self.stubbed(outline, system, tools);

        let model = outline.field("model").map(Part::document);
        let model = model.as_ref().and_then(|name| context.catalog.find(&name.root().as_str()?));
        let is_bound = model.is_some_and(|model| model.prefix_check != PrefixCheck::Never);
        let output = outline.field("output_config").map(Part::document);
        let effort =
            output.as_ref().and_then(|it| it.root().get("effort")).map(|it| Id::of(it.raw()));
        let history_settings = ids(settings, &["tools", "thinking", "thread", "mcp_servers"])
            .then(effort.unwrap_or_default())
            .then(elided.system.filter(|_| is_bound).unwrap_or_default());
        let mut next: Option<Part> = None;
        let (start, rest) = outline.messages.split(|list| {
            let following = std::mem::replace(&mut next, list.split_last().map(|it| it.1.clone()));
            self.sound.contains_key(&history_settings.then(list.id()))
                && following.is_some_and(|message| is_from_assistant(&message))
        });
        elided.history = self.summary(start);
        Window { history_settings, vouched: vouched.into(), ..Window::new(&stubbed, elided, &rest) }
    }

    /// The part of a request that has not been summarised, and its last message in any case.
    pub fn unread(&mut self, outline: &Outline) -> Window {
        let (stubbed, mut elided) = self.stubbed(outline, true, true);
        let (start, rest) = outline.messages.split(|list| {
            list.len() < outline.messages.len() && self.summaries.contains_key(&list.id())
        });
        elided.history = self.summary(start);
        Window::new(&stubbed, elided, &rest)
    }

    /// Summarises each list that ends in the window, and gives the summary of the whole.
    pub fn summarise(&mut self, window: &Window, view: &View<'_>) -> Summary {
        let mut summary = window.elided.history.clone();
        for (message, list) in view.messages.iter().zip(&window.lists) {
            let known = self.summaries.entry(*list).or_insert_with(|| {
                summary.push(message.role, message.json.raw().len(), view.blocks_of(message));
                summary.clone()
            });
            summary.clone_from(known);
        }
        summary
    }

    /// Whether a call in the window may have the id of one before it.
    pub fn may_repeat_a_call(&mut self, view: &View<'_>) -> bool {
        let (start, mut may_repeat) = (view.elided.history.messages, false);
        for (index, message) in (start..).zip(&view.messages) {
            let blocks = view.blocks_of(message).iter();
            let calls = blocks.filter(|it| matches!(it.kind, Type::ToolUse | Type::ServerCall));
            for (id, _) in calls.filter_map(|call| call.call_id()) {
                let first = self.first_calls.entry(Id::of(&*id)).or_insert(index);
                may_repeat |= *first < start;
                *first = index.min(*first);
            }
        }
        may_repeat
    }

    /// Notes that the request had no error. It must have been summarised.
    pub fn vouch(&mut self, window: &Window, view: &View<'_>) {
        self.sound.extend(window.vouched.iter().map(|key| (*key, ())));
        let Some((last, whole)) = view.messages.last().zip(window.lists.last()) else { return };
        if view.continued_thread().is_some() {
            return;
        }
        // Some rules apply only in an open tool loop, or only until a compaction or a new tool.
        // A branch could bring them back, so no list counts as sound that they were not run on.
        let Summary { compactions, adds_tools, .. } = self.summaries[whole];
        let loop_start = view.open_tool_loop().next().filter(|_| last.role != Role::Assistant);
        let loop_start = loop_start.map_or(usize::MAX, |message| message.json.span().start);
        for (pair, list) in view.messages.windows(2).zip(&window.lists) {
            let summary = &self.summaries[list];
            if pair[0].role != Role::Assistant
                && pair[1].role == Role::Assistant
                && summary.open_server_calls == 0
                && (summary.compactions, summary.adds_tools) == (compactions, adds_tools)
                && (!summary.is_in_loop || pair[1].json.span().start >= loop_start)
            {
                self.sound.insert(window.history_settings.then(*list), ());
            }
        }
    }

    fn summary(&self, list: &Messages) -> Summary {
        self.summaries.get(&list.id()).cloned().unwrap_or_default()
    }

    /// The outline with stand-ins for those of `system` and `tools` that are asked for.
    fn stubbed(&mut self, outline: &Outline, system: bool, tools: bool) -> (Outline, Elided) {
        let (mut stubbed, mut elided) = (outline.clone(), Elided::default());
        for (key, part) in &mut stubbed.fields {
            let (digest, is_wanted, make): (_, _, fn(Json<'_>) -> Stub) = match key.as_str() {
                "system" => (&mut elided.system, system, Stub::of_system),
                "tools" => (&mut elided.tools, tools, Stub::of_tools),
                _ => continue,
            };
            let stub = self.stubs.entry(Id::of(&*key).then(part.id()));
            let stub = stub.or_insert_with(|| make(part.document().root()));
            *digest = Some(stub.digest);
            if is_wanted {
                *part = stub.part.clone();
            }
        }
        (stubbed, elided)
    }
}

impl Window {
    fn new(outline: &Outline, elided: Elided, messages: &[(&Messages, &Part)]) -> Self {
        Self {
            json: outline.with_messages(messages.iter().map(|(_, message)| *message)),
            elided,
            lists: messages.iter().map(|(list, _)| list.id()).collect(),
            history_settings: Id::default(),
            vouched: Vec::new(),
        }
    }

    pub fn view<'a>(&self, root: Json<'a>, context: &RequestContext<'a>) -> View<'a> {
        View { elided: self.elided.clone(), ..View::new(root, context) }
    }
}

/// Whether the request may be over a limit that no window shows.
pub(super) fn may_be_too_large(outline: &Outline, whole: &Summary) -> bool {
    let fields: usize = outline.fields.iter().map(|(key, it)| key.len() + it.text().len()).sum();
    whole.messages > MOST_MESSAGES || fields + whole.bytes > limits::REQUEST_BYTES / 2
}

impl Stub {
    fn of_system(system: Json<'_>) -> Self {
        let texts = system.items().filter_map(|block| block.get("text")).chain([system]);
        let texts = texts.filter(|text| text.kind() == Kind::String && !text.is_str(""));
        Self::new(system, digest::of_system(Some(system)), texts.map(|text| (text, r#""-""#)))
    }

    fn of_tools(tools: Json<'_>) -> Self {
        let stand_in = |(key, value): (std::borrow::Cow<'_, str>, _)| match &*key {
            "description" => Some((value, r#""-""#)),
            "input_schema" => Some((value, r#"{"type":"object","additionalProperties":false}"#)),
            "input_examples" => Some((value, "[]")),
            _ => None,
        };
        let edits = tools.items().flat_map(Json::fields).filter_map(stand_in);
        Self::new(tools, digest::of_tools(Some(tools)), edits)
    }

    fn new<'a>(
        whole: Json<'a>,
        digest: Id,
        edits: impl Iterator<Item = (Json<'a>, &'static str)>,
    ) -> Self {
        let edits = edits.map(|(value, stand_in)| (value.span(), stand_in.into()));
        Self { part: Part::new(&splice(whole.raw(), edits.collect())), digest }
    }
}

fn is_from_assistant(message: &Part) -> bool {
    message.document().root().get("role").is_some_and(|role| role.is_str("assistant"))
}
