//! One open block, and the one place that maps block types to their events.

use crate::json::{Document, Field, Json, Kind};
use crate::{AdvisorOutcome, Block, BlockEnd, BlockKind, BlockRef, Delta, Event, Listener, Place};

#[derive(Debug)]
pub(super) struct OpenBlock {
    pub id: BlockRef,
    pub block: Block,
    pub started_at: Place,
    /// The index and start of the first block that began while this one was the latest open.
    pub overlapped_by: Option<(u64, Place)>,
    pub lost_a_delta: bool,
    /// Input fragments, parsed once at the end: parsing on every delta is quadratic.
    input: String,
}

impl OpenBlock {
    pub fn start(
        ordinal: usize,
        index: u64,
        payload: Json<'_>,
        started_at: Place,
        listener: &mut impl Listener,
    ) -> Self {
        let block = Block::from(payload);
        let at = BlockRef { ordinal, index, kind: block.kind };
        listener.block_start(at, payload);
        let id = block.call_id().unwrap_or_default();
        match block.kind {
            BlockKind::Text => listener.event(Event::StreamStart { index }),
            BlockKind::Thinking => listener.event(Event::ThinkingStart { index }),
            BlockKind::AdvisorCall => listener.event(Event::AdvisorStart { index, id }),
            BlockKind::ToolUse => {
                let name = block.fields.text("name").unwrap_or_default();
                listener.event(Event::ToolStart { index, id, name });
            }
            _ => {}
        }
        match (block.kind, block.prose().filter(|text| !text.is_empty())) {
            (BlockKind::Text, Some(text)) => listener.event(Event::Text { index, text }),
            (_, Some(text)) => listener.event(Event::Thinking { index, text }),
            (_, None) => {}
        }
        let input = String::new();
        Self { id: at, block, started_at, overlapped_by: None, lost_a_delta: false, input }
    }

    pub fn call_id(&self) -> &str {
        self.block.call_id().unwrap_or_default()
    }

    #[inline]
    pub fn apply(&mut self, delta: Delta<'_>, listener: &mut impl Listener) {
        let index = self.id.index;
        listener.block_delta(self.id, delta);
        match (self.id.kind, delta) {
            (BlockKind::Text, Delta::Text(text)) => listener.event(Event::Text { index, text }),
            (BlockKind::Thinking, Delta::Thinking(text)) => {
                listener.event(Event::Thinking { index, text });
            }
            (kind, Delta::InputJson(partial_json)) => {
                self.input.push_str(partial_json);
                if kind == BlockKind::ToolUse {
                    listener.event(Event::ToolInput { index, partial_json });
                }
            }
            _ => self.store(delta),
        }
    }

    fn store(&mut self, delta: Delta<'_>) {
        let fields = &mut self.block.fields;
        match delta {
            Delta::Signature(signature) => fields.set("signature", signature),
            Delta::Compaction(delta) => {
                let values = delta.fields().filter(|(key, _)| key != "type");
                values.for_each(|(key, value)| fields.set(&key, value));
            }
            // Only a block of unknown type gets here, and its event holds it whole.
            Delta::Text(text) => fields.append("text", text),
            Delta::Thinking(text) => fields.append("thinking", text),
            Delta::InputJson(_) | Delta::Citation(_) | Delta::Unknown(_) => {}
        }
    }

    /// Emits the end event. Fails with the cause if the tool input is not a whole object.
    pub fn end(&mut self, end: BlockEnd, listener: &mut impl Listener) -> Result<(), String> {
        let BlockRef { index, kind, .. } = self.id;
        let input = self.settle_input(end);
        let complete = input.is_ok()
            && !self.lost_a_delta
            && (end == BlockEnd::Stopped || end == BlockEnd::Cut && kind.arrives_whole());
        self.block.finished = complete;
        let (block, id) = (&self.block, self.call_id());
        listener.block_end(self.id, block, end);
        match (kind, block.advisor_outcome()) {
            (BlockKind::Text, _) => listener.event(Event::StreamEnd { index, complete }),
            (BlockKind::Thinking, _) => {
                listener.event(Event::ThinkingEnd {
                    index,
                    signature: block.signature(),
                    complete,
                });
            }
            (BlockKind::ToolUse, _) => {
                let input = block.fields.get("input").filter(|_| complete);
                listener.event(Event::ToolEnd { index, id, input, complete });
            }
            // Its result, or the end of the response, closes it.
            (BlockKind::AdvisorCall, _) => {}
            (_, Some(AdvisorOutcome::Advice(text))) => {
                listener.event(Event::AdvisorResult { index, id, text: text.as_deref() });
            }
            (_, Some(AdvisorOutcome::Error(code))) => {
                listener.event(Event::AdvisorError { index, id, code: &code });
            }
            (_, None) => listener.event(Event::Block { index, block, complete }),
        }
        input
    }

    fn settle_input(&mut self, end: BlockEnd) -> Result<(), String> {
        let text = std::mem::take(&mut self.input);
        let fields = &mut self.block.fields;
        if text.is_empty() {
            let is_placeholder = matches!(fields.raw("input"), None | Some("{}"));
            if self.id.kind.is_call() && is_placeholder {
                // Without a stop, nothing shows that the call has no arguments.
                let input = match end {
                    BlockEnd::Stopped => Field::Raw("{}".into()),
                    BlockEnd::Withdrawn | BlockEnd::Cut => Field::from(text),
                };
                fields.set("input", input);
            }
            return Ok(());
        }
        let cause = match Document::parse(&text) {
            Ok(input) if input.root().kind() == Kind::Object => {
                fields.set("input", input.root());
                return Ok(());
            }
            Ok(input) => format!("it is {}", input.root().kind()),
            Err(error) => error.to_string(),
        };
        fields.set("input", text);
        Err(cause)
    }
}
