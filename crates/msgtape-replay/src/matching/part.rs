//! Compares one part of a live request with one part of a recorded one.

use std::borrow::Cow;

use msgtape_protocol::align::{self, Change};
use msgtape_protocol::canonical::{Policy, Value};
use msgtape_protocol::outline::{Id, Part};
use msgtape_tape::redact::Redactor;

use super::{Pair, step};
use crate::varies::{self, Context, Renaming};

/// How far a comparison goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    UntilDrift,
    Whole,
}

#[derive(Debug, Default)]
pub(crate) struct PartFit {
    /// The id of the pair.
    pub pair: Id,
    pub renamings: Vec<Renaming>,
    /// What nothing explains. Values that vary are as recorded on both sides.
    pub drift: Vec<Change>,
    /// Whether the drift shows that this is not the recorded step of the conversation.
    pub is_other_step: bool,
    /// The live part, if the client wrote it and it does not drift.
    pub counted: Option<Part>,
    /// If it drifts, each live string in which something varies, with its recorded values put back.
    pub restored: Vec<(String, String)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Comparer<'a> {
    pub context: Context<'a>,
    pub policy: Policy,
    pub ignore: &'a [String],
}

impl Comparer<'_> {
    /// `None` if the parts drift and `depth` does not allow that.
    pub fn compare(&self, pair: &Pair<'_>, depth: Depth) -> Option<PartFit> {
        let is_echo = |part: &&Part| {
            part.text().contains("\"assistant\"")
                && part.document().root().text("role").is_some_and(|it| it == "assistant")
        };
        let counted = pair.new.filter(|part| !is_echo(part)).cloned();
        let mut fit = PartFit { pair: pair.id(), counted, ..PartFit::default() };
        if pair.old.map(Part::id) == pair.new.map(Part::id) {
            return Some(fit);
        }
        let [mut old, new] = [pair.old, pair.new]
            .map(|part| pair.place.read(&self.with_recorded_ids(part?), self.policy));
        old.iter_mut().for_each(|old| old.change_text(&mut |text| self.context.leeway.fill(text)));
        for mut change in align::changes(&pair.place.pointer(), old.as_ref(), new.as_ref()) {
            if self.ignore.iter().any(|pattern| covers(pattern, &change.pointer)) {
                fit.counted = None;
            } else if !self.explain(&mut change, depth, &mut fit) {
                (depth == Depth::Whole).then_some(())?;
                fit.drift.push(change);
            }
        }
        if fit.drift.is_empty() {
            fit.restored = Vec::new();
        } else {
            fit.counted = None;
            fit.is_other_step =
                fit.drift.iter().any(|change| step::is_other(change, old.as_ref(), new.as_ref()));
        }
        // What matching overlooks, such as `metadata`, is no evidence about an id.
        fit.counted.take_if(|_| new.is_none());
        Some(fit)
    }

    /// Whether all of the change varies. If not, what does is taken out of it.
    fn explain(&self, change: &mut Change, depth: Depth, fit: &mut PartFit) -> bool {
        let (Some(Value::Text(old)), Some(Value::Text(new))) = (&change.old, &mut change.new)
        else {
            return false;
        };
        let key = change.pointer.rsplit('/').next().unwrap_or_default();
        let is_input = change.pointer.contains("/input/");
        if !is_input
            && (matches!(key, "signature" | "data") || key.starts_with("encrypted_"))
            && change.within.last().is_none_or(|it| it != "text")
        {
            // A history that was saved from the live API still has the account in its signatures.
            return Redactor::without_account(old) == Redactor::without_account(new);
        }
        let is_tool_result = change.within.iter().any(|name| name.ends_with("tool_result"));
        let context = Context { is_tool_result, ..self.context };
        let (renamings, restored) = match varies::explain(old, new, context) {
            Some(renamings) => (renamings, old.clone()),
            None if depth == Depth::Whole => varies::explain_part(old, new, context),
            None => return false,
        };
        fit.renamings.extend(renamings);
        fit.restored.push((std::mem::replace(new, restored.clone()), restored));
        old == new
    }

    /// A reply that was served again has fresh ids and signatures, which no tape has.
    fn with_recorded_ids<'a>(&self, part: &'a Part) -> Cow<'a, Part> {
        let originals = self.context.bindings.originals.iter();
        originals.fold(Cow::Borrowed(part), |part, (fresh, recorded)| {
            match part.text().contains(fresh) {
                true => Cow::Owned(Part::new(&part.text().replace(fresh, recorded))),
                false => part,
            }
        })
    }
}

/// Whether `pointer` is at or below `pattern`, in which a step `*` is any key or index.
fn covers(pattern: &str, pointer: &str) -> bool {
    let mut steps = pointer.split('/');
    pattern
        .split('/')
        .all(|wanted| steps.next().is_some_and(|step| wanted == "*" || wanted == step))
}
