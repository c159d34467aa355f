//! The delay that a recording proxy adds to each chunk.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use msgtape_http::server::{self, Body, LOOPBACK, Server};
use msgtape_http::transport::Piece;
use msgtape_protocol::Ending;

use crate::process::{Running, send};
use crate::{Bench, report, timing};

/// Names an upstream, and turns this program into a bare relay.
pub const BARE_VARIABLE: &str = "BENCH_RELAY_TO";

const GAP: Duration = Duration::from_millis(2);
const ROUNDS: usize = 15;

/// When the upstream sent each event of the current response, and where the event ends.
type Sent = Arc<Mutex<Vec<(Instant, usize)>>>;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let (stream, _) = bench.inputs.reply();
    let sent = Sent::default();
    let upstream = bench.runtime.block_on(async { paced_upstream(&stream, &sent) })?;
    let url = upstream.base_url();
    bench.write("recorded/none.json", r#"{"fixtures":[]}"#)?;
    let ours = Running::start(bench.msgtape(&["record", "relayed", "--upstream", &url]))?;
    let theirs = Running::start(bench.aimock(&[
        "--record",
        "--fixtures",
        "recorded",
        "--provider-anthropic",
        &url,
    ]))?;

    let mut bare = bench.program(std::env::current_exe()?);
    bare.env(BARE_VARIABLE, upstream.address().to_string());
    let bare = Running::start(bare)?;

    let mut delays = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        for (base_url, delays) in
            [&url, &ours.base_url, &theirs.base_url, &bare.base_url].into_iter().zip(&mut delays)
        {
            let request = bench.inputs.request(0);
            delays
                .extend(bench.runtime.block_on(chunk_delays(base_url, &request, &stream, &sent))?);
        }
    }
    let [direct, through @ ..] = delays.map(timing::median);
    let added = through.map(|delay| delay - direct);
    report::table(
        "Delay added by recording",
        &["Measure", "msgtape", "aimock", "A bare TCP relay", "Ratio"],
    );
    let cells = [&added.map(report::duration)[..], &[report::ratio(added[1] / added[0])]];
    report::row(&[&["Median delay added to a chunk".into()], &cells.concat()[..]].concat());
    Ok(())
}

/// Copies bytes both ways and reads none of them: the least that any proxy can add.
pub fn relay_bare(upstream: &str) -> anyhow::Result<()> {
    let port = std::env::args().next_back().context("no port")?;
    for client in TcpListener::bind(format!("127.0.0.1:{port}"))?.incoming() {
        let (client, server) = (client?, TcpStream::connect(upstream)?);
        client.set_nodelay(true)?;
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            std::thread::spawn(move || {
                let mut chunk = [0; 8 << 10];
                while let length @ 1.. = from.read(&mut chunk)? {
                    to.write_all(&chunk[..length])?;
                }
                to.shutdown(Shutdown::Write)
            });
        }
    }
    Ok(())
}

fn paced_upstream(stream: &str, sent: &Sent) -> std::io::Result<Server> {
    let (stream, sent) = (Arc::<str>::from(stream), Arc::clone(sent));
    Server::bind(LOOPBACK, move |_: server::Request| {
        let (stream, sent) = (Arc::clone(&stream), Arc::clone(&sent));
        let (sender, body) = Body::live();
        tokio::spawn(async move {
            let mut end = 0;
            for event in stream.split_inclusive("\n\n") {
                tokio::time::sleep(GAP).await;
                end += event.len();
                sent.lock().expect("no holder panics").push((Instant::now(), end));
                let _ = sender.send(event.to_owned().into()).await;
            }
            sender.finish(Ending::Complete).await;
        });
        async { server::Response::event_stream(body) }
    })
}

/// For each event, the seconds from its sending until the client had all of it.
async fn chunk_delays(
    base_url: &str,
    request: &str,
    expected: &str,
    sent: &Sent,
) -> anyhow::Result<Vec<f64>> {
    let mut response = send(base_url, "/v1/messages", request).await?;
    let (mut body, mut arrivals) = (Vec::new(), Vec::new());
    while let Piece::Chunk(chunk) = response.body.next().await? {
        arrivals.push((Instant::now(), body.len() + chunk.len()));
        body.extend_from_slice(&chunk);
    }
    ensure!(body == expected.as_bytes(), "{base_url} changed the stream");
    let delay = |(sent_at, end): (Instant, usize)| {
        let (arrived_at, _) = arrivals[arrivals.partition_point(|(_, received)| *received < end)];
        (arrived_at - sent_at).as_secs_f64()
    };
    Ok(sent.lock().expect("no holder panics").drain(..).map(delay).collect())
}
