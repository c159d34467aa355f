//! The order of a response's wire events, from `message_start` to its ending.

use super::blocks::Blocks;
use super::defects::Defects;
use crate::json::{Json, Kind};
use crate::sse::Frame;
use crate::{ApiError, BlockEnd, DefectKind, Delta, Ending, Event, Listener, Place, Round, limits};

#[derive(Debug, Default)]
pub(super) struct Response {
    pub blocks: Blocks,
    pub defects: Defects,
    phase: Phase,
    round: Round,
    message_start: Option<Place>,
    message_delta: Option<Place>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Waiting,
    Open,
    Stopped(Place),
    Failed(Place),
    /// Reading was given up.
    Refused,
}

impl Response {
    pub fn has_ended(&self) -> bool {
        !matches!(self.phase, Phase::Waiting | Phase::Open)
    }

    pub fn is_refused(&self) -> bool {
        self.phase == Phase::Refused
    }

    pub fn wire_event(&mut self, frame: &Frame<'_>, event: Json<'_>, listener: &mut impl Listener) {
        let at = Place::from(frame);
        let Some(data_type) = event.text("type") else {
            return match frame.name {
                Some(b"ping") => {}
                Some(b"error") => self.error(event, at, listener),
                _ => self.defects.lose_event(DefectKind::MalformedEvent("type"), at, listener),
            };
        };
        match frame.name {
            Some(name) if name == data_type.as_bytes() => {}
            Some(name) => {
                let name = String::from_utf8_lossy(name).into_owned();
                let kind = DefectKind::EventNameMismatch { name, data_type: data_type.to_string() };
                self.defects.report(kind, at, None, listener);
            }
            None => self.defects.report(DefectKind::MissingEventName, at, None, listener),
        }
        if let Err(field) = self.interpret(&data_type, event, frame, listener) {
            self.defects.lose_event(DefectKind::MalformedEvent(field), at, listener);
        }
    }

    /// Fails with the name of a field that the event cannot do without.
    fn interpret(
        &mut self,
        data_type: &str,
        event: Json<'_>,
        frame: &Frame<'_>,
        listener: &mut impl Listener,
    ) -> Result<(), &'static str> {
        let at = Place::from(frame);
        let index = || event.get("index").and_then(Json::as_u64).ok_or("index");
        let object = |key| event.get(key).filter(|value| value.kind() == Kind::Object).ok_or(key);
        match data_type {
            "message_start" => self.message_start(object("message")?, at, listener),
            "content_block_start" => {
                let block = object("content_block")?;
                block.text("type").ok_or("content_block.type")?;
                self.block_start(index()?, block, at, listener);
            }
            "content_block_delta" => {
                self.general_delta(index()?, object("delta")?, frame, listener)?
            }
            "content_block_stop" if self.accepts(at, listener) => {
                let withdrawn = event.get("incomplete").and_then(Json::as_bool) == Some(true);
                let end = if withdrawn { BlockEnd::Withdrawn } else { BlockEnd::Stopped };
                self.blocks.stop(index()?, end, at, &mut self.defects, listener);
            }
            "message_delta" if self.accepts(at, listener) => {
                self.read_outcome(object("delta")?, event.get("usage"));
                self.message_delta = Some(at);
                listener.message_delta(event);
            }
            "message_stop" => self.message_stop(at, listener),
            "error" => self.error(event, at, listener),
            _ => {}
        }
        Ok(())
    }

    pub fn whole_message(&mut self, body: Json<'_>, at: Place, listener: &mut impl Listener) {
        if body.is_type("error") || body.non_null("error").is_some() {
            self.error(body, at, listener);
        } else if body.get("content").is_none_or(|content| content.kind() != Kind::Array) {
            self.refuse(DefectKind::MalformedEvent("content"), at, listener);
        } else {
            self.message_start(body, at, listener);
            self.message_delta = Some(at);
            self.message_stop(at, listener);
        }
    }

    #[inline]
    pub fn block_delta(
        &mut self,
        index: u64,
        delta: Delta<'_>,
        frame: &Frame<'_>,
        listener: &mut impl Listener,
    ) {
        if self.phase == Phase::Open || self.accepts(frame.into(), listener) {
            self.blocks.delta(index, delta, frame, &mut self.defects, listener);
        }
    }

    /// Gives up reading, for good.
    pub fn refuse(&mut self, kind: DefectKind, at: Place, listener: &mut impl Listener) {
        self.defects.report(kind, at, None, listener);
        self.end(Phase::Refused, listener);
    }

    /// `cut` is the defect to report if the response has not reached an ending of its own.
    pub fn finish(
        &mut self,
        ending: Ending,
        cut: DefectKind,
        at: Place,
        listener: &mut impl Listener,
    ) -> Round {
        let stopped = matches!(self.phase, Phase::Stopped(_));
        if !self.has_ended() {
            self.defects.report(cut, at, self.blocks.current_start(), listener);
            self.end(Phase::Refused, listener);
        }
        self.round.ending = ending;
        self.round.complete = stopped && !self.defects.broke_the_message();
        listener.event(Event::Round(&self.round));
        self.round.clone()
    }

    /// Whether an event that belongs inside the message can be read now.
    fn accepts(&mut self, at: Place, listener: &mut impl Listener) -> bool {
        match self.phase {
            Phase::Waiting => {
                self.defects.report(DefectKind::MissingMessageStart, at, None, listener);
                self.phase = Phase::Open;
            }
            Phase::Stopped(end) | Phase::Failed(end) => {
                self.defects.report(DefectKind::EventAfterEnd, at, Some(end), listener);
            }
            Phase::Open | Phase::Refused => {}
        }
        self.phase == Phase::Open
    }

    fn message_start(&mut self, message: Json<'_>, at: Place, listener: &mut impl Listener) {
        if self.phase == Phase::Waiting {
            self.phase = Phase::Open;
        }
        if !self.accepts(at, listener) {
            return;
        }
        if self.message_start.is_some() {
            return self.defects.report(
                DefectKind::DuplicateMessageStart,
                at,
                self.message_start,
                listener,
            );
        }
        self.message_start = Some(at);
        self.read_outcome(message, message.get("usage"));
        listener.message_start(message);
        for (index, block) in (0..).zip(message.list("content")) {
            self.blocks.start(index, block, at, &mut self.defects, listener);
            self.blocks.stop(index, BlockEnd::Stopped, at, &mut self.defects, listener);
        }
    }

    fn block_start(
        &mut self,
        index: u64,
        block: Json<'_>,
        at: Place,
        listener: &mut impl Listener,
    ) {
        if !self.accepts(at, listener) {
            return;
        }
        if self.blocks.open_count() == limits::OPEN_BLOCKS {
            return self.refuse(DefectKind::TooManyOpenBlocks, at, listener);
        }
        if self.message_delta.is_some() && self.round.stop_reason.is_some() {
            let kind = DefectKind::BlockAfterMessageDelta(index);
            self.defects.report(kind, at, self.message_delta, listener);
        }
        self.blocks.start(index, block, at, &mut self.defects, listener);
    }

    fn general_delta(
        &mut self,
        index: u64,
        delta: Json<'_>,
        frame: &Frame<'_>,
        listener: &mut impl Listener,
    ) -> Result<(), &'static str> {
        let delta_type = delta.text("type").ok_or("delta.type")?;
        let text;
        let delta = match (Delta::string_form(&delta_type), &*delta_type) {
            (Some((field, variant)), _) => {
                let value = delta.get(field).ok_or(field)?;
                if value.has_unpaired_surrogate() {
                    self.defects.report(
                        DefectKind::UnpairedSurrogate,
                        frame.into(),
                        None,
                        listener,
                    );
                }
                text = value.as_str().ok_or(field)?;
                variant(&text)
            }
            (None, "citations_delta") => Delta::Citation(delta.get("citation").ok_or("citation")?),
            (None, "compaction_delta") => Delta::Compaction(delta),
            (None, _) => Delta::Unknown(delta),
        };
        self.block_delta(index, delta, frame, listener);
        Ok(())
    }

    fn read_outcome(&mut self, with_stop_reason: Json<'_>, usage: Option<Json<'_>>) {
        self.round.stop_reason = with_stop_reason.text("stop_reason").map(Into::into);
        if let Some(usage) = usage {
            self.round.update_usage(usage);
        }
    }

    fn message_stop(&mut self, at: Place, listener: &mut impl Listener) {
        if let Phase::Stopped(first) = self.phase {
            return self.defects.report(
                DefectKind::DuplicateMessageStop,
                at,
                Some(first),
                listener,
            );
        }
        if !self.accepts(at, listener) {
            return;
        }
        if self.message_delta.is_none() && self.round.stop_reason.is_none() {
            self.defects.report(DefectKind::MissingMessageDelta, at, None, listener);
        }
        let abrupt = self.round.stopped_abruptly();
        self.blocks.report_unfinished(abrupt, at, &mut self.defects, listener);
        self.end(Phase::Stopped(at), listener);
    }

    fn error(&mut self, event: Json<'_>, at: Place, listener: &mut impl Listener) {
        if self.phase != Phase::Waiting && !self.accepts(at, listener) {
            return;
        }
        let error = ApiError::from_envelope(event).unwrap_or_else(|| {
            self.defects.report(DefectKind::MalformedEvent("error.type"), at, None, listener);
            ApiError::new("api_error", event.raw())
        });
        self.end(Phase::Failed(at), listener);
        listener.event(Event::Error(self.round.error.insert(error)));
    }

    fn end(&mut self, phase: Phase, listener: &mut impl Listener) {
        self.phase = phase;
        let pending = matches!(phase, Phase::Stopped(_)) && self.round.leaves_calls_pending();
        self.blocks.close_all(pending, listener);
    }
}
