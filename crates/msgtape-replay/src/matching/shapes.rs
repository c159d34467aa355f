//! What messages and lists of them are like, worked out once for each.

use msgtape_protocol::outline::{Id, IdMap, Messages, Outline, Part};

#[derive(Debug, Default)]
pub(crate) struct Shapes {
    messages: IdMap<MessageShape>,
    lists: IdMap<ListShape>,
    breakpoints: IdMap<bool>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct MessageShape {
    pub is_assistant: bool,
    pub role: Id,
    /// Of the role, and of the ids of the calls that it makes or answers.
    pub calls: Id,
}

#[derive(Debug, Clone, Copy, Default)]
struct ListShape {
    turns: usize,
    has_breakpoint: bool,
}

impl Shapes {
    pub fn of_message(&mut self, message: &Part) -> MessageShape {
        *self.messages.entry(message.id()).or_insert_with(|| {
            let document = message.document();
            let role = document.root().text("role").unwrap_or_default();
            let blocks = document.root().list("content");
            let mut ids = Vec::from_iter(
                blocks.filter_map(|it| it.text("tool_use_id").or_else(|| it.text("id"))),
            );
            ids.sort();
            let calls = ids.iter().fold(Id::of(&*role), |all, id| all.then(Id::of(&**id)));
            MessageShape { is_assistant: role == "assistant", role: Id::of(&*role), calls }
        })
    }

    /// How many of the messages are the assistant's.
    pub fn turns(&mut self, messages: &Messages) -> usize {
        self.of_list(messages).turns
    }

    /// Whether a request has a cache breakpoint.
    pub fn has_breakpoint(&mut self, request: &Outline) -> bool {
        request.fields.iter().any(|(key, part)| {
            (key == "cache_control" && part.text() != "null") || self.marks(part)
        }) || self.of_list(&request.messages).has_breakpoint
    }

    fn of_list(&mut self, messages: &Messages) -> ListShape {
        let (known, rest) = messages.split(|list| self.lists.contains_key(&list.id()));
        let mut shape = self.lists.get(&known.id()).copied().unwrap_or_default();
        for (list, message) in rest {
            shape.turns += usize::from(self.of_message(message).is_assistant);
            shape.has_breakpoint = shape.has_breakpoint || self.marks(message);
            self.lists.insert(list.id(), shape);
        }
        shape
    }

    fn marks(&mut self, part: &Part) -> bool {
        *self.breakpoints.entry(part.id()).or_insert_with(|| {
            part.text().contains("\"cache_control\"")
                && part
                    .document()
                    .root()
                    .walk()
                    .any(|value| value.non_null("cache_control").is_some())
        })
    }
}
