//! What must hold of any step before its own checks mean anything.

use crate::check::{Check, Judgement, Miss, Trial};
use crate::observation::Observation;
use crate::{Answer, Case, Mismatch, Suite};

pub(super) fn screen(suite: Suite, case: &Case, trial: Trial<'_>) -> Judgement {
    let wrong = |at, expected, observed: &str| Err(Mismatch::new(at, expected, observed).into());
    // A subject that took a feature in the first step cannot refuse it in the next.
    let feature = case.feature.as_ref().filter(|_| trial.earlier.is_none());
    let refused = |why: &str| feature.map(|_| Err(Miss::Unsupported(why.into())));
    let why = match &trial.seen.answer {
        Err(why) => return wrong("the call", "an answer", why),
        Ok(Answer::Unsupported(why)) => {
            return refused(why).unwrap_or_else(|| wrong("the call", "support for it", why));
        }
        Ok(Answer::Error(why)) => why,
        Ok(Answer::Message(_) | Answer::Incomplete(_) | Answer::Recovered(..)) => "a success",
    };
    let status = trial.seen.response.as_ref().map(|response| response.status);
    let awaits_error = |check: &Check| matches!(check, Check::Rejects(_) | Check::Envelope);
    let cleanly_refused =
        || refused(why).filter(|_| matches!(status, Some(400 | 403 | 404 | 405 | 413 | 422 | 501)));
    match suite {
        Suite::Server if is_busy(trial.seen) => Err(Miss::Inconclusive(why.into())),
        Suite::Server if trial.step.expect.iter().any(awaits_error) => {
            let has_no_keys =
                trial.step.expect.contains(&Check::Rejects(401)) && status == Some(200);
            refused("the server takes any key").filter(|_| has_no_keys).unwrap_or(Ok(()))
        }
        Suite::Server if status == Some(200) => Ok(()),
        Suite::Server => cleanly_refused().unwrap_or_else(|| wrong("the call", "status 200", why)),
        _ if !trial.seen.received.is_empty() => was_broken_as_staged(trial),
        Suite::Translator if trial.step.may_be_local => cleanly_refused().unwrap_or(Ok(())),
        _ => match (suite, &trial.seen.unplayed) {
            (Suite::Translator, Some(path)) => Some(Err(Miss::Inconclusive(format!(
                "the gateway called {path}, which the suite does not play"
            )))),
            (Suite::Translator, None) => cleanly_refused(),
            (Suite::Gateway, _) => refused("the request is not passed on"),
            _ => None,
        }
        .unwrap_or_else(|| wrong("requests upstream", "1 or more", &format!("0, and {why}"))),
    }
}

/// A subject that asks for no stream gets a whole reply, and is right to pass it on as one.
fn was_broken_as_staged(trial: Trial<'_>) -> Judgement {
    let served = trial.served()?;
    match trial.step.stream
        && trial.step.reply.breaks_only_as_a_stream()
        && served.status == 200
        && !served.is_stream
    {
        true => Err(Miss::Inconclusive("it asked for no stream, so none could break".into())),
        false => Ok(()),
    }
}

/// Whether a server said that it has no capacity just now, which says nothing of the case.
pub(super) fn is_busy(seen: &Observation) -> bool {
    seen.response.as_ref().is_some_and(|response| {
        let error = response.is_stream.then(|| response.reply().round.error).flatten();
        matches!(response.status, 429 | 503 | 529)
            || error.is_some_and(|error| error.error_type == "overloaded_error")
    })
}
