//! All that the rules need to know of the parts of a request that they do not read again.

use super::{Block, Role, Type, caching, media};
use crate::conversation::prefix::History;
use msgtape_protocol::outline::Id;

/// What a view leaves out. By default, nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Elided {
    /// The messages before those of the view.
    pub history: Summary,
    /// The digest of `system`, where that is known without reading it.
    pub system: Option<Id>,
    /// The same for `tools`.
    pub tools: Option<Id>,
}

/// A list of messages, as far as it bears on those that follow.
#[derive(Debug, Clone, Default)]
pub(crate) struct Summary {
    pub messages: usize,
    /// Their length as JSON.
    pub bytes: usize,
    pub signed: History,
    /// Whether each cache breakpoint lasts an hour. One too many is enough to know of.
    pub breakpoints: Vec<bool>,
    pub adds_tools: bool,
    pub may_hold_pages: bool,
    pub media: media::Tally,
    pub compactions: usize,
    pub has_signed_compaction: bool,
    pub open_server_calls: usize,
    /// Whether the assistant has spoken since the last user turn without a tool result.
    pub is_in_loop: bool,
    was_in_loop: bool,
    last_role: Option<Role>,
}

impl Summary {
    /// Adds a message.
    pub fn push(&mut self, role: Role, bytes: usize, blocks: &[Block<'_>]) {
        self.messages += 1;
        self.bytes += bytes;
        match (role, self.last_role.replace(role)) {
            (Role::Assistant, _) => self.is_in_loop = true,
            (Role::User, Some(Role::User)) | (Role::System, _) => {}
            (Role::User, _) => self.was_in_loop = std::mem::take(&mut self.is_in_loop),
        }
        for block in blocks {
            self.signed.push(*block);
            block.with_parts().for_each(|part| self.media.add(part));
            self.has_signed_compaction |= block.is_signed_compaction();
            self.may_hold_pages |= block.may_hold_pages();
            self.adds_tools |= block.adds_tools();
            if self.breakpoints.len() <= caching::MOST_BREAKPOINTS {
                self.breakpoints.extend(block.breakpoint().map(caching::lasts_an_hour));
            }
            match block.kind {
                Type::ToolResult if role == Role::User => self.is_in_loop = self.was_in_loop,
                Type::ServerCall => self.open_server_calls += 1,
                Type::ServerResult => {
                    self.open_server_calls = self.open_server_calls.saturating_sub(1);
                }
                Type::Compaction => self.compactions += 1,
                _ => {}
            }
        }
    }
}
