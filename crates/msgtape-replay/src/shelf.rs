//! The exchanges of a run's tapes, and the ways to look them up.

use std::collections::HashMap;
use std::sync::Arc;

use msgtape_protocol::json::Document;
use msgtape_protocol::outline::{Id, Outliner};
use msgtape_protocol::{ApiError, Exchange, Response};
use msgtape_tape::{Error, Origin, Tape};

use crate::call::Call;
use crate::matching::{Index, Peers, Shapes, Source};
use crate::{Options, Surroundings};

/// An exchange's place among all those of a run, from 0.
pub(crate) type Slot = usize;

#[derive(Debug, Default)]
pub(crate) struct Shelf {
    /// One for each tape.
    pub sources: Vec<Source>,
    pub stored: Vec<Stored>,
    /// By method and path.
    pub routes: HashMap<String, Route>,
    pub outliner: Outliner,
    pub shapes: Shapes,
}

#[derive(Debug)]
pub(crate) struct Stored {
    pub source: usize,
    pub number: usize,
    pub call: Call,
    /// Equal for the exchanges of one tape that have the same request, betas and status.
    pub twins: Id,
    /// `None` if the tape is incomplete here.
    pub response: Option<Arc<Response>>,
    /// Whether the recorded client gave up before any response. `response` then says so.
    pub was_unanswered: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Route {
    /// In recorded order.
    pub all: Vec<Slot>,
    /// Those whose request was not kept.
    pub without_request: Vec<Slot>,
    /// The others, by their number of messages.
    pub by_length: HashMap<usize, Index>,
    /// The same, by their number of the assistant's turns. It is filled when it is first needed.
    pub by_turns: HashMap<usize, Peers>,
    /// How many of `all` have been looked at for `by_turns`.
    pub sorted: usize,
}

impl Shelf {
    pub fn new(
        tapes: Vec<Tape>,
        options: &Options,
        surroundings: &Surroundings,
    ) -> Result<Self, Error> {
        let mut shelf = Self::default();
        for mut tape in tapes {
            let exchanges = std::mem::take(&mut tape.exchanges);
            let is_bare = matches!(&exchanges[..], [Exchange { response: Some(response), .. }]
                if response.body.path == tape.path && !tape.path.as_os_str().is_empty());
            shelf.sources.push(Source::new(tape, is_bare, options, surroundings)?);
            exchanges
                .into_iter()
                .for_each(|exchange| _ = shelf.add(shelf.sources.len() - 1, exchange));
        }
        Ok(shelf)
    }

    /// Adds an exchange to a tape.
    pub fn add(&mut self, source: usize, Exchange { number, request, response }: Exchange) -> Slot {
        let (slot, tape) = (self.stored.len(), &self.sources[source]);
        // In any other tape than a recording, a request without a response is just incomplete.
        let was_unanswered = response.is_none() && tape.manifest.origin == Some(Origin::Recorded);
        let silence =
            || ApiError::for_status(502, "msgtape: this call got no response when recorded");
        let response =
            response.or_else(|| was_unanswered.then(|| Response::error(502, &silence())));
        let mut call = Call::new(request, &mut self.outliner);
        call.route = tape.leeway.fill(&call.route).unwrap_or(call.route);
        let route = self.routes.entry(call.route.clone()).or_default();
        route.all.push(slot);
        match call.is_known() {
            true => {
                route.by_length.entry(call.outline.messages.len()).or_default().slots.push(slot)
            }
            false => route.without_request.push(slot),
        }
        let head = (source, call.header("anthropic-beta"), response.as_ref().map(|it| it.status));
        self.stored.push(Stored {
            twins: call.outline.id().then(Id::of(format!("{head:?}"))),
            source,
            number,
            call,
            response: response.map(Arc::new),
            was_unanswered,
        });
        slot
    }

    pub fn source_of(&self, slot: Slot) -> &Source {
        &self.sources[self.stored[slot].source]
    }

    /// Whether it is a script's step, as it was served once.
    pub fn is_step(&self, slot: Slot) -> bool {
        self.source_of(slot).script.is_some()
    }

    /// The exchanges of a method and path, in recorded order.
    pub fn on_route(&self, route: &str) -> &[Slot] {
        self.routes.get(route).map_or(&[], |route| &route.all)
    }

    pub fn status(&self, slot: Slot) -> Option<u16> {
        self.stored[slot].response.as_ref().map(|response| response.status)
    }

    /// Such as `tapes/login/002`, which is how the names of its files start.
    pub fn name(&self, slot: Slot) -> String {
        let (source, number) = (self.source_of(slot), self.stored[slot].number);
        match source.path.to_string_lossy().trim_end_matches(['/', '\\']) {
            _ if self.is_step(slot) => source.step_name(number - 1),
            "" => format!("{number:03}"),
            path if source.is_bare => path.into(),
            path => format!("{path}/{number:03}"),
        }
    }

    /// A request that the API accepted, and that an edit has left no longer JSON.
    pub fn damaged(&self) -> Option<Error> {
        (0..self.stored.len()).find_map(|slot| {
            let call = &self.stored[slot].call;
            let was_json = call.endpoint().takes_messages() && self.status(slot) == Some(200);
            let body = call.request.body.as_ref().filter(|_| was_json)?;
            let error = Document::from_bytes(body.as_whole()?).err()?;
            Some(Error::invalid(&body.path, format!("not valid JSON: {error}")))
        })
    }
}
