//! What all kinds of subject share.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::net::SocketAddr;
use std::time::Duration;

use msgtape_conform::{Case, CaseResult, DEFAULT_MODEL, Front, Runner, Status, Suite};
use msgtape_http::transport::Upstream;
use regex::Regex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::LocalSet;

/// Long enough for any machine. No test waits it out.
pub const AMPLE: Duration = Duration::from_secs(120);

/// Flaws, each with the cases that must catch it: ids without the suite, between spaces.
pub type Flaws<F> = &'static [(&'static str, F)];

pub fn edit(text: &str, pattern: &str, with: &str) -> String {
    with_regex(pattern, |regex| regex.replace_all(text, with).into_owned())
}

pub fn finds(pattern: &str, text: &str) -> bool {
    with_regex(pattern, |regex| regex.is_match(text))
}

/// Compiling is slow in a debug build, and a flaw applies its pattern to every chunk.
fn with_regex<T>(pattern: &str, apply: impl FnOnce(&Regex) -> T) -> T {
    thread_local!(static COMPILED: RefCell<BTreeMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|all| {
        apply(all.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).unwrap()))
    })
}

pub fn front(base_url: &str) -> Front {
    Front::new(Upstream::parse(base_url).unwrap(), None, &[]).unwrap()
}

pub fn case(suite: Suite, id: &str) -> Case {
    suite.cases(DEFAULT_MODEL).into_iter().find(|case| case.is_under(id)).unwrap()
}

/// The outcomes of the whole suite that are no pass.
pub async fn misses(suite: Suite, runner: &mut Runner) -> Vec<CaseResult> {
    let mut outcomes = Vec::new();
    for case in suite.cases(DEFAULT_MODEL) {
        let mut result = runner.run(&case).await;
        result.evidence.clear();
        outcomes.push(result);
    }
    outcomes.retain(|outcome| outcome.status != Status::Passed);
    outcomes
}

pub async fn assert_passes(suite: Suite, runner: &mut Runner) {
    let misses = misses(suite, runner).await;
    let misses = misses.iter().map(|miss| serde_json::to_string(miss).unwrap() + "\n");
    assert_eq!(misses.collect::<String>(), "");
}

pub fn assert_every_case_has_a_flaw<'a>(suite: Suite, named: impl Iterator<Item = &'a str>) {
    let named = named.flat_map(str::split_whitespace).map(|id| format!("{}/{id}", suite.name()));
    let named: BTreeSet<_> = named.collect();
    let cases: BTreeSet<_> = suite.cases(DEFAULT_MODEL).into_iter().map(|case| case.id).collect();
    let unmatched: Vec<_> = cases.symmetric_difference(&named).collect();
    assert!(unmatched.is_empty(), "cases with no flaw, or flaws with no case: {unmatched:#?}");
}

/// `start` gives a runner on a subject with one flaw, and whatever keeps that subject alive.
pub async fn assert_caught<F: Copy + Debug, Kept: 'static>(
    suite: Suite,
    flaws: Flaws<F>,
    start: impl AsyncFn(F) -> (Runner, Kept) + Copy + 'static,
) {
    let (all, tasks) = (suite.cases(DEFAULT_MODEL), LocalSet::new());
    let trial = |&(ids, flaw): &'static (&str, F)| {
        let is_named = |case: &&Case| ids.split_whitespace().any(|id| case.is_under(id));
        let cases: Vec<_> = all.iter().filter(is_named).cloned().collect();
        tasks.spawn_local(async move {
            let ((mut runner, _kept), mut missed) = (start(flaw).await, Vec::new());
            for case in cases {
                let CaseResult { status, reason, .. } = runner.run(&case).await;
                if status != if case.advisory { Status::Advisory } else { Status::Failed } {
                    missed.push(format!("{} is {status} with {flaw:?}: {reason:?}", case.id));
                }
            }
            missed
        })
    };
    let mut missed = Vec::new();
    // In batches, to stay within the usual limit of open files.
    for batch in flaws.chunks(12) {
        for running in batch.iter().map(trial).collect::<Vec<_>>() {
            missed.extend(tasks.run_until(running).await.unwrap());
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

/// Copies bytes both ways, and gives its base URL. With `last`, it closes after a read that ends so.
pub async fn byte_proxy(target: SocketAddr, last: Option<&'static [u8]>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base_url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(splice(near, target, last));
        }
    });
    base_url
}

async fn splice(mut near: TcpStream, target: SocketAddr, last: Option<&[u8]>) -> Option<()> {
    let mut far = TcpStream::connect(target).await.ok()?;
    near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
    let ((mut from_near, mut to_near), (mut from_far, mut to_far)) = (near.split(), far.split());
    let back = async {
        let mut bytes = Vec::with_capacity(1 << 16);
        while last.is_none_or(|last| !bytes.ends_with(last)) {
            bytes.clear();
            from_far.read_buf(&mut bytes).await.ok().filter(|read| *read > 0)?;
            to_near.write_all(&bytes).await.ok()?;
        }
        Some(())
    };
    tokio::select! {
        _ = tokio::io::copy(&mut from_near, &mut to_far) => None,
        closed = back => closed,
    }
}
