//! Performs one step, in the way that the kind of subject needs.

use std::ops::ControlFlow;
use std::time::Duration;

use msgtape_protocol::Event;
use tokio::time::timeout;

use crate::case::{Step, Talk};
use crate::check::Check;
use crate::observation::Observation;
use crate::upstream::ScriptedUpstream;
use crate::{Client, Front, Suite};

pub(super) enum Stage {
    Client(Box<dyn Client>, ScriptedUpstream),
    /// With the responses so far. A request is sent once, however many cases look at its response.
    Server(Front, Vec<Observation>),
    Gateway {
        front: Front,
        upstream: ScriptedUpstream,
        translates: bool,
    },
}

impl Stage {
    pub fn suite(&self) -> Suite {
        match self {
            Self::Client(..) => Suite::Client,
            Self::Server(..) => Suite::Server,
            Self::Gateway { translates: false, .. } => Suite::Gateway,
            Self::Gateway { translates: true, .. } => Suite::Translator,
        }
    }

    pub async fn perform(&mut self, step: &Step, talk: &mut Talk, limit: Duration) -> Observation {
        let call = step.call(talk);
        let asked = step.request(&call, talk);
        let nonce = talk.nonce.as_deref().unwrap_or_default();
        match self {
            Self::Client(client, upstream) => {
                let limit = limit + step.demanded_wait();
                let scene = upstream.stage(step, nonce, limit);
                let answer = timeout(limit, client.call(&upstream.base_url(), &call)).await;
                let answer = answer.unwrap_or_else(|_| Err(format!("no answer within {limit:?}")));
                scene.finish(Observation::new(asked, answer)).await
            }
            Self::Server(front, earlier) => {
                let known = earlier.iter().find(|seen| seen.asked == asked).cloned();
                let mut seen = match known {
                    Some(seen) => seen,
                    None => {
                        let read_on = |_: Event<'_>| ControlFlow::Continue(());
                        let seen = front.call(asked, step.stream, limit, read_on).await;
                        let is_passing = super::screen::is_busy(&seen);
                        earlier.extend((!is_passing).then(|| seen.clone()));
                        seen
                    }
                };
                if step.expect.contains(&Check::KeepsAlive) {
                    seen.reusable = front.reuses_connection(&seen.asked, limit).await;
                }
                seen
            }
            Self::Gateway { front, upstream, .. } => {
                // A hold gives up early enough for the rest of the response to be seen.
                let scene = upstream.stage(step, nonce, limit / 2);
                let watch = |event: Event<'_>| {
                    if !step.reply.hold.is_some_and(|hold| hold.is_shown_by(event)) {
                        return ControlFlow::Continue(());
                    }
                    scene.catch_up();
                    if step.abort { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                };
                scene.finish(front.call(asked, step.stream, limit, watch).await).await
            }
        }
    }
}
