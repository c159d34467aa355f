//! Checks of what a client or a gateway made of the scripted response.

use msgtape_protocol::json::{Field, quote};
use msgtape_protocol::{Block, BlockKind, Message};

use super::compare::MESSAGE;
use super::{Check, Judgement, Miss, Trial, require};
use crate::{Answer, Mismatch};

/// Errors that agree in this many characters are taken for one.
const TELLING_CHARS: usize = 100;

impl<'a> Trial<'a> {
    pub(super) fn message(self) -> Result<&'a Message, Miss> {
        let is_cut_short =
            self.step.reply.stop.as_ref().is_some_and(|reason| {
                !["end_turn", "tool_use", "stop_sequence"].contains(&&**reason)
            });
        match &self.seen.answer {
            Ok(Answer::Message(message) | Answer::Recovered(message, _)) => Ok(message),
            Ok(Answer::Incomplete(message)) if is_cut_short => Ok(message),
            _ => {
                let failure = Mismatch::new("the call", "a message", self.seen.summary());
                // A short error may stand for anything.
                let start = failure.observed.chars().filter(|letter| !letter.is_ascii_digit());
                let start: String = start.take(TELLING_CHARS).collect();
                let is_telling = start.chars().count() == TELLING_CHARS;
                Err(if is_telling { failure.with_symptom(start) } else { failure }.into())
            }
        }
    }

    /// The error that a client reported on its way through a reply that has nothing wrong with it.
    pub(crate) fn false_alarm(self) -> Option<Mismatch> {
        let Ok(Answer::Recovered(_, why)) = &self.seen.answer else { return None };
        let wants_message = |check: &Check| {
            matches!(check, Check::Succeeds | Check::Intact | Check::KnownBlocksIntact)
        };
        // An error's own words end where it begins to quote the reply.
        let words = why.split(['{', '[']).next().unwrap_or_default();
        let alarm = Mismatch::new("errors reported beside the message", "none", why);
        let is_false = self.step.expect.iter().any(wants_message) && !self.step.scripts_failure();
        is_false.then(|| alarm.with_symptom(format!("alarm {words}")))
    }

    pub(super) fn intact(self, keep: impl Fn(&Block) -> bool) -> Judgement {
        let json = |mut message: Message| {
            message.content.retain(&keep);
            message.to_json().into_bytes()
        };
        let (scripted, given) = (json(self.step.reply.message()), json(self.message()?.clone()));
        MESSAGE.covers("/content", &scripted, &given)?;
        Ok(MESSAGE.covers("/stop_reason", &scripted, &given)?)
    }

    pub(super) fn known_blocks_intact(self) -> Judgement {
        self.intact(|block| block.kind != BlockKind::Unknown)
    }

    pub(super) fn same_if_given(self, pointer: &str) -> Judgement {
        match self.message()?.envelope.get(&pointer[1..]) {
            Some(value) if *value != Field::null() => self.same(pointer),
            _ => Ok(()),
        }
    }

    pub(super) fn same(self, pointer: &str) -> Judgement {
        let (scripted, given) = (self.step.reply.message().to_json(), self.message()?.to_json());
        Ok(MESSAGE.covers(pointer, scripted.as_bytes(), given.as_bytes())?)
    }

    pub(super) fn no_success(self) -> Judgement {
        if self.seen.message().is_some() {
            let success = Mismatch::new("the call", "a failure", self.seen.summary());
            return Err(success
                .with_symptom(format!("success {}", self.step.reply.peculiarity()))
                .into());
        }
        // Some clients take a stop reason as the end, so a gateway must not make one up.
        let Some(passed_on) = self.seen.response.as_ref().map(|response| response.reply().round)
        else {
            return Ok(());
        };
        let was_sent = self.served()?.reply().round.stop_reason.is_some();
        match passed_on.stop_reason.filter(|_| passed_on.error.is_none()) {
            Some(reason) => require(was_sent, "message.stop_reason", "none, as upstream", reason),
            None => Ok(()),
        }
    }

    pub(super) fn no_invented_input(self) -> Judgement {
        let calls = self.seen.message().into_iter().flat_map(|all| all.blocks(BlockKind::ToolUse));
        let mut inputs = calls.filter_map(|call| call.fields.raw("input"));
        // The API's documentation suggests an object that wraps the broken text.
        let sent = self.step.reply.blocks();
        let broken =
            quote(sent.iter().find_map(|block| block.fields.text("input")).unwrap_or_default());
        let is_invented = |input: &&str| input.starts_with('{') && !input.contains(&broken);
        let Some(invented) = inputs.find(is_invented) else { return Ok(()) };
        let expected = "a failure, no call, or the broken text as a string";
        Err(Mismatch::new("the tool call's input", expected, invented).into())
    }

    pub(super) fn carries(self, text: &str) -> Judgement {
        let (at, given) = match &self.seen.response {
            Some(response) => ("the response", String::from_utf8_lossy(&response.body.bytes)),
            None => ("the call", self.seen.summary().into()),
        };
        require(given.contains(text), at, format!("text that has `{text}`"), given)
    }
}
