//! An exchange's blocks, laid out along its events.

use msgtape_conform::Side;
use msgtape_protocol::json::{Document, Json, pretty};
use msgtape_protocol::sse::Frame;
use msgtape_protocol::text::{clip, inert};
use msgtape_protocol::{
    Block, BlockEnd, BlockKind, BlockRef, Defect, Delta, Ending, Listener, Round,
};
use msgtape_protocol::{Exchange, Response};

const BODY_CHARS: usize = 12_000;
const PREVIEW_CHARS: usize = 160;
const MOST_BARS: usize = 40;

#[derive(Default)]
pub struct Timeline {
    pub heading: String,
    /// The status, the size and how the response ended.
    pub summary: String,
    pub bars: Vec<Bar>,
    pub defects: Vec<String>,
    pub request: String,
    pub response: String,
    /// How many events there are. A response that is no stream has one for each block.
    pub events: usize,
    is_stream: bool,
}

/// One block, from the event that starts it to the event that ends it.
pub struct Bar {
    pub name: String,
    pub class: &'static str,
    pub preview: String,
    pub first: usize,
    pub last: usize,
    pub is_cut: bool,
}

impl Timeline {
    pub fn of(side: Side, exchange: &Exchange) -> Self {
        let Exchange { number, request, response } = exchange;
        let place = if side == Side::Front { "In front of the subject" } else { "At the upstream" };
        let mut timeline = Self {
            heading: format!("{place}, request {number}"),
            summary: "no response".into(),
            request: request.body.as_ref().map(|body| shown(&body.bytes())).unwrap_or_default(),
            ..Self::default()
        };
        if let Some(response) = response {
            timeline.is_stream = response.is_stream;
            timeline.response = shown(&response.body.bytes);
            let round = (response.status == 200).then(|| response.parse(&mut timeline));
            timeline.summary = timeline.summarise(response, round.unwrap_or_default());
        }
        timeline
    }

    /// Where a bar starts and how wide it is, as CSS.
    pub fn extent(&self, bar: &Bar) -> String {
        let percent = |events: usize| 100.0 * events as f64 / self.events.max(1) as f64;
        let (left, width) = (percent(bar.first - 1), percent(bar.last + 1 - bar.first));
        format!("margin-left:{left:.2}%;width:{width:.2}%")
    }

    fn summarise(&self, response: &Response, round: Round) -> String {
        let ending = match response.ending {
            Ending::Complete => None,
            Ending::ClosedEarly => Some("connection closed early"),
            Ending::Reset => Some("connection reset"),
            Ending::ClientAbort => Some("the client hung up"),
        };
        let facts = [
            Some(format!("status {}", response.status)),
            self.is_stream.then(|| format!("{} events", self.events)),
            round.stop_reason.map(|reason| format!("stop reason {reason}")),
            round.error.map(|error| error.to_string()),
            ending.map(Into::into),
        ];
        clipped(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · "), PREVIEW_CHARS)
    }
}

impl Listener for Timeline {
    fn frame(&mut self, frame: &Frame<'_>, _: Option<Json<'_>>) {
        self.events = frame.number;
    }

    fn defect(&mut self, defect: &Defect) {
        self.defects.extend(
            (self.defects.len() < MOST_BARS).then(|| clipped(&defect.to_string(), PREVIEW_CHARS)),
        );
    }

    fn block_start(&mut self, at: BlockRef, start: Json<'_>) {
        self.events += usize::from(!self.is_stream);
        let class = match at.kind {
            BlockKind::Text => "text",
            kind if kind.is_thinking() => "thinking",
            kind if kind.is_advisor() => "advisor",
            kind if kind.is_call() => "tool",
            _ => "other",
        };
        let name = format!("{} {}", at.index, start.text("type").unwrap_or_default());
        let prose = at.kind.prose_field().map(|field| start.text(field).unwrap_or_default());
        let whole = || start.get("input").unwrap_or(start).raw().trim_start_matches("{}").into();
        let (name, preview) =
            (clipped(&name, 40), clipped(&prose.unwrap_or_else(whole), PREVIEW_CHARS));
        let here = self.events.max(1);
        let bar = Bar { name, class, preview, first: here, last: here, is_cut: false };
        self.bars.extend((self.bars.len() < MOST_BARS).then_some(bar));
    }

    fn block_delta(&mut self, at: BlockRef, delta: Delta<'_>) {
        if let Delta::Text(more) | Delta::Thinking(more) | Delta::InputJson(more) = delta
            && let Some(bar) = self.bars.get_mut(at.ordinal)
            && bar.preview.len() < PREVIEW_CHARS
        {
            bar.preview += &clipped(more, PREVIEW_CHARS);
        }
    }

    fn block_end(&mut self, at: BlockRef, _: &Block, end: BlockEnd) {
        if let Some(bar) = self.bars.get_mut(at.ordinal) {
            (bar.last, bar.is_cut) = (self.events.max(bar.first), end == BlockEnd::Cut);
        }
    }
}

fn shown(body: &[u8]) -> String {
    let indented = Document::from_bytes(body).map(|json| pretty(json.root()).into());
    clipped(&indented.unwrap_or_else(|_| String::from_utf8_lossy(body)), BODY_CHARS)
}

fn clipped(text: &str, chars: usize) -> String {
    inert(&clip(text, chars)).into()
}
