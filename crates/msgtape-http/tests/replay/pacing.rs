//! Chunk boundaries, times and endings. Only "no sooner than" is asserted, which load cannot break.

use std::time::{Duration, Instant};

use msgtape_http::replay::{Options, Pace};
use msgtape_protocol::Ending;
use msgtape_tape::{Chunk, Response};

use crate::support::{Rig, Wire, asking, saying, tape, with_faults};

/// Ends in mid-event and in mid-character.
const ENDS: [usize; 3] = [7, 300, 301];

fn timed(step: Duration, ending: Ending) -> Response {
    let response = saying("潮潮潮");
    let ends = ENDS.into_iter().chain([response.body.bytes.len()]);
    let chunks = ends.zip(2..).map(|(end, nth)| Chunk { end, at: step * nth }).collect();
    Response { headers_at: step, chunks, ending, ..response }
}

async fn play(response: Response, options: Options) -> (Vec<Vec<u8>>, Ending) {
    let rig = Rig::new(tape([(asking("Tide?"), response)]), options);
    let mut wire = Wire::connect(rig.server.address()).await;
    wire.ask(&asking("Tide?")).await;
    wire.chunks().await
}

fn at(pace: &str) -> Options {
    Options { pace: pace.parse().unwrap(), ..Options::default() }
}

#[tokio::test]
async fn recorded_pace_keeps_boundaries_and_times() {
    let step = Duration::from_millis(25);
    let response = timed(step, Ending::Complete);
    let rig = Rig::new(tape([(asking("Tide?"), response.clone())]), at("recorded"));
    let (mut wire, start) = (Wire::connect(rig.server.address()).await, Instant::now());
    wire.ask(&asking("Tide?")).await;
    assert!(start.elapsed() >= step);
    let mut position = 0;
    for Chunk { end, at } in response.chunks {
        assert_eq!(wire.chunk().await.unwrap(), response.body.bytes[position..end]);
        assert!(start.elapsed() >= at);
        position = end;
    }
    assert_eq!(wire.chunk().await, Err(Ending::Complete));
}

#[tokio::test]
async fn endings_survive_at_every_pace_and_hours_shrink() {
    for ending in [Ending::Complete, Ending::ClosedEarly, Ending::Reset] {
        for (pace, count) in [("instant", 1), ("1000000", 4)] {
            let response = timed(Duration::from_secs(3600), ending);
            let (chunks, seen) = play(response.clone(), at(pace)).await;
            assert_eq!((chunks.len(), seen), (count, ending));
            assert_eq!(chunks.concat(), response.body.bytes);
        }
    }
}

#[tokio::test]
async fn without_recorded_chunks_each_event_is_one() {
    let (chunks, _) = play(saying("Low"), at("recorded")).await;
    assert_eq!(chunks.len(), 6);
    assert!(chunks.iter().all(|chunk| chunk.starts_with(b"event: ") && chunk.ends_with(b"\n\n")));
}

#[tokio::test]
async fn a_cut_keeps_the_boundaries_before_it() {
    let options = Options { pace: Pace::RECORDED, ..with_faults(&["cut@byte:100"]) };
    let (chunks, _) = play(timed(Duration::ZERO, Ending::Reset), options).await;
    assert_eq!(chunks.iter().map(Vec::len).collect::<Vec<_>>(), [7, 93]);
}

#[tokio::test]
async fn a_recorded_abort_waits_for_the_client_and_is_used_by_its_hang_up() {
    let aborted = Response { ending: Ending::ClientAbort, ..Response::stream("event: ping\n") };
    let rig = Rig::new(
        tape([(asking("Tide?"), aborted), (asking("Tide?"), saying("Low"))]),
        at("instant"),
    );
    let mut wire = Wire::connect(rig.server.address()).await;
    wire.ask(&asking("Tide?")).await;
    assert_eq!(wire.chunk().await.unwrap(), b"event: ping\n");
    drop(wire);
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Low");
    rig.assert_passed();
}

#[test]
fn a_pace_is_a_name_or_a_positive_speed() {
    assert_eq!("2.5x".parse(), Ok(Pace::Speed(2.5)));
    for bad in ["0", "-1", "inf", "NaN", "fast", ""] {
        assert!(bad.parse::<Pace>().is_err(), "{bad}");
    }
}
