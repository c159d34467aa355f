//! Makes redacted tapes of what was seen.

use msgtape_protocol::Exchange;
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Manifest, Origin, Tape};

use crate::observation::Observation;
use crate::{Evidence, Side, Suite};

pub(super) fn tapes(
    id: &str,
    suite: Suite,
    seen: Vec<Observation>,
    redactor: &Redactor,
) -> Vec<Evidence> {
    let (mut front, mut upstream) = (Vec::new(), Vec::new());
    for Observation { mut asked, response, received, .. } in seen {
        upstream.extend(received.into_iter().map(|call| call.exchange));
        let sent = asked.headers.iter().flat_map(|headers| headers.iter());
        asked.headers = Some(sent.filter(|(_, value)| !value.is_empty()).collect());
        front.extend((suite != Suite::Client).then_some(Exchange {
            number: 0,
            request: asked,
            response,
        }));
    }
    let tape = |(side, mut exchanges): (Side, Vec<Exchange>)| {
        for (number, exchange) in (1..).zip(&mut exchanges) {
            exchange.number = number;
            redactor.exchange(exchange);
        }
        let origin = if side == Side::Front { Origin::Recorded } else { Origin::Synthetic };
        let manifest = Manifest::new(origin, side.source(id));
        Evidence { side, tape: Tape { manifest, exchanges, ..Tape::default() } }
    };
    // The upstream's comes first, so that a key of the gateway's own is known when the other is read.
    let sides = [(Side::Upstream, upstream), (Side::Front, front)];
    sides.into_iter().filter(|(_, exchanges)| !exchanges.is_empty()).map(tape).collect()
}
