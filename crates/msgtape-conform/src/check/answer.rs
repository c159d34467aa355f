//! Checks of what a client or a gateway made of the scripted response.

use msgtape_protocol::{Block, BlockKind, Message};

use super::compare::covers;
use super::{Miss, Trial, Verdict, require};
use crate::{Answer, Mismatch};

impl<'a> Trial<'a> {
    pub(super) fn message(self) -> Result<&'a Message, Miss> {
        let failure = || Mismatch::new("the call", "a message", self.describe_answer()).into();
        self.seen.message().ok_or_else(failure)
    }

    pub(super) fn intact(self, keep: impl Fn(&Block) -> bool) -> Verdict {
        let json = |mut message: Message| {
            message.content.retain(&keep);
            message.to_json().into_bytes()
        };
        let (scripted, given) = (json(self.step.reply.message()), json(self.message()?.clone()));
        covers("message", "/content", &scripted, &given)?;
        Ok(covers("message", "/stop_reason", &scripted, &given)?)
    }

    pub(super) fn known_blocks_intact(self) -> Verdict {
        self.intact(|block| block.kind != BlockKind::Unknown)
    }

    pub(super) fn same(self, pointer: &str) -> Verdict {
        let (scripted, given) = (self.step.reply.message().to_json(), self.message()?.to_json());
        Ok(covers("message", pointer, scripted.as_bytes(), given.as_bytes())?)
    }

    pub(super) fn no_success(self) -> Verdict {
        require(self.seen.message().is_none(), "the call", "a failure", self.describe_answer())?;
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

    pub(super) fn no_invented_input(self) -> Verdict {
        let calls = self.seen.message().into_iter().flat_map(|all| all.blocks(BlockKind::ToolUse));
        let mut inputs = calls.filter_map(|call| call.fields.raw("input"));
        let Some(invented) = inputs.find(|input| input.starts_with('{')) else { return Ok(()) };
        let expected = "a failure, no call, or the broken text as a string";
        Err(Mismatch::new("the tool call's input", expected, invented).into())
    }

    pub(super) fn carries(self, text: &str) -> Verdict {
        let (at, given) = match &self.seen.response {
            Some(response) => ("the response", String::from_utf8_lossy(&response.body.bytes)),
            None => ("the call", self.describe_answer().into()),
        };
        require(given.contains(text), at, format!("text that has `{text}`"), given)
    }

    pub(super) fn describe_answer(self) -> String {
        match &self.seen.answer {
            Ok(Answer::Message(message)) => {
                let blocks: Vec<_> = message.content.iter().map(Block::type_name).collect();
                let stop = message.envelope.text("stop_reason").unwrap_or("null");
                format!("a success, with blocks [{}] and stop reason {stop}", blocks.join(", "))
            }
            Ok(Answer::Error(why)) => format!("a failure: {why}"),
            Ok(Answer::Unsupported(why)) | Err(why) => why.clone(),
        }
    }
}
