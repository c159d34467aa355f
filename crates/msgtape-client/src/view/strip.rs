//! What is left of one reply once its unsendable blocks are out.

use std::sync::LazyLock;

use msgtape_protocol::{Block, BlockKind};

/// The text that stands in for a message which held nothing but advisor blocks and thinking.
pub const PLACEHOLDER: &str = "[Advisor response]";

static PLACEHOLDER_BLOCK: LazyLock<Block> = LazyLock::new(|| Block::from_text(PLACEHOLDER));

/// What the attempt's model will make of a reply's signatures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Signatures {
    /// It does not check what came before them.
    Unchecked,
    /// It checks, and nothing before them has changed.
    Intact,
    /// It would refuse them, or might.
    Broken,
}

pub(super) fn reply(
    blocks: &[Block],
    is_unsendable: impl Fn(usize) -> bool,
    mut signatures: Signatures,
) -> Vec<&Block> {
    let mut kept = Vec::with_capacity(blocks.len());
    let is_checked = signatures != Signatures::Unchecked;
    let mut lost_advice = false;
    for (index, block) in blocks.iter().enumerate() {
        let is_refused = block.kind.is_thinking() && signatures == Signatures::Broken;
        if is_valid(block) && !is_refused && !is_unsendable(index) {
            kept.push(block);
        } else if block.kind.is_advisor() {
            lost_advice = true;
            signatures = Signatures::Broken;
        } else if is_checked {
            signatures = Signatures::Broken;
        }
    }
    if !kept.iter().any(|block| has_substance(block)) {
        // The blank text goes, and thinking that follows it was signed over it.
        let blank = kept.iter().position(|block| is_checked && !block.kind.is_thinking());
        kept.truncate(blank.unwrap_or(kept.len()));
        kept.retain(|block| block.kind.is_thinking());
        kept.extend(lost_advice.then(|| &*PLACEHOLDER_BLOCK));
    }
    // The API has been seen to refuse a message that ends with thinking, and never needs one.
    while kept.pop_if(|last| last.kind.is_thinking()).is_some() {}
    kept
}

/// Text that was cut short is still text. No other block is of use in part.
fn is_valid(block: &Block) -> bool {
    match block.kind {
        BlockKind::Text => block.prose().is_some_and(|text| !text.is_empty()),
        BlockKind::Thinking => block.signature().is_some(),
        _ => block.finished,
    }
}

fn has_substance(block: &Block) -> bool {
    match block.kind {
        BlockKind::Text => block.prose().is_some_and(|text| !text.trim().is_empty()),
        kind => !kind.is_thinking(),
    }
}
