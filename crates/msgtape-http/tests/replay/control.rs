//! One server for a suite: runs over the control API.

use std::path::Path;

use msgtape_http::replay::{Options, ProblemKind, Recording, Service, SuiteSettings};
use msgtape_http::server::{LOOPBACK, Server};
use msgtape_http::transport::{Method, Request};
use msgtape_tape::Overwrite;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{Client, Got, Wire, asking, kinds, post, save, saying, tape};

pub struct Suite {
    pub service: Service,
    pub client: Client,
    pub server: Server,
}

pub struct Opened {
    pub client: Client,
    pub mode: Value,
    pub path: String,
}

impl Suite {
    pub fn new(path: &Path, recording: Option<Recording>) -> Self {
        Self::with(
            path,
            Options::default(),
            SuiteSettings { recording, ..SuiteSettings::default() },
        )
    }

    pub fn with(path: &Path, options: Options, settings: SuiteSettings) -> Self {
        let service = Service::new(&[path.into()], options, settings).unwrap();
        let server = Server::bind(LOOPBACK, service.clone()).unwrap();
        Self { service, client: Client::new(&server.base_url()), server }
    }

    pub async fn try_open(&self, body: Value) -> Got {
        self.client.send(post("/_msgtape/runs", body)).await
    }

    pub async fn open(&self, body: Value) -> Opened {
        let got = self.try_open(body).await;
        assert_eq!(got.status, 201, "{}", got.body);
        let base_url = got.json()["base_url"].as_str().unwrap().to_owned();
        let path = base_url.strip_prefix(&self.server.base_url()).unwrap().into();
        Opened { client: Client::new(&base_url), mode: got.json()["mode"].take(), path }
    }

    pub async fn close(&self, run: &Opened, query: &str) -> Value {
        let request =
            Request { method: Method::DELETE, ..Request::get(format!("{}{query}", run.path)) };
        self.client.send(request).await.json()
    }
}

/// 64 tapes of eight exchanges. With `distinct`, no two tapes have a request in common.
fn many_tapes(distinct: bool) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in 0..64 {
        let question =
            |turn| if distinct { format!("{name} {}", turn % 4) } else { "Tide?".into() };
        let turns = (0..8).map(|turn| (asking(&question(turn)), saying(&format!("{name}.{turn}"))));
        tape(turns).save(folder.path().join(format!("suite/{name}")), Overwrite::Never).unwrap();
    }
    folder
}

#[tokio::test(flavor = "multi_thread")]
async fn of_256_clients_on_64_tapes_each_run_gets_its_own_answers_in_order() {
    let folder = many_tapes(false);
    let suite = std::sync::Arc::new(Suite::new(folder.path(), None));
    let mut clients = JoinSet::new();
    for name in (0..256).map(|client| client % 64) {
        let suite = suite.clone();
        clients.spawn(async move {
            let run = suite.open(json!({"tape": format!("suite/{name}"), "strict": true})).await;
            for turn in 0..8 {
                assert_eq!(run.client.ask(&asking("Tide?")).await.text(), format!("{name}.{turn}"));
            }
            assert_eq!(suite.close(&run, "").await["ok"], true);
        });
    }
    clients.join_all().await;
    let summary = suite.service.finish(true).await.unwrap();
    assert_eq!((summary.passed, summary.failed, summary.verdicts.len()), (256, 0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn of_256_clients_on_64_tapes_at_the_root_each_gets_its_own_answers_in_order() {
    let folder = many_tapes(true);
    let suite = Suite::new(folder.path(), None);
    let mut clients = JoinSet::new();
    for (name, first) in (0..256).map(|client| (client % 64, client / 64)) {
        let client = suite.client.clone();
        clients.spawn(async move {
            for turn in [first, first + 4] {
                let got = client.ask(&asking(&format!("{name} {first}"))).await;
                assert_eq!(got.text(), format!("{name}.{turn}"));
            }
        });
    }
    clients.join_all().await;
    let [verdict] = suite.service.finish(true).await.unwrap().verdicts.try_into().unwrap();
    assert!(verdict.is_quiet() && verdict.served == 512, "{verdict}");
}

#[tokio::test]
async fn a_miss_or_a_fault_belongs_to_its_run() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("tide"), "Tide?", "Low");
    let suite = Suite::new(folder.path(), None);
    let faulty = suite.open(json!({"tape": "tide", "faults": ["status:529"], "pace": 2})).await;
    let lenient = suite.open(json!({"tape": "tide", "vars": {"WHAT": "Tide|Wind"}})).await;

    assert_eq!(lenient.client.ask(&asking("Wind?")).await.text(), "Low");
    assert_eq!(faulty.client.ask(&asking("Wind?")).await.status, 422);
    assert_eq!(faulty.client.ask(&asking("Tide?")).await.status, 529);
    let verdict = suite.close(&faulty, "").await;
    assert_eq!((&verdict["ok"], &verdict["problems"][0]["kind"]), (&json!(false), &json!("miss")));
    assert!(verdict["report"].as_str().unwrap().contains("+ Wind?"));
    assert_eq!(suite.close(&lenient, "").await["ok"], true);
    assert!(suite.service.finish(true).await.unwrap().is_ok());
}

#[tokio::test]
async fn a_run_left_open_or_no_run_at_all_counts_at_the_end() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("tide"), "Tide?", "Low");
    let suite = Suite::new(folder.path(), None);
    let summary = suite.service.finish(true).await.unwrap();
    assert_eq!(kinds(&summary.verdicts[0]), [ProblemKind::NoRequest]);

    suite.open(json!({"tape": "tide"})).await.client.ask(&asking("Wind?")).await;
    let summary = suite.service.finish(true).await.unwrap();
    assert_eq!(kinds(&summary.verdicts[0]), [ProblemKind::Miss]);
}

#[tokio::test]
async fn a_broken_tape_fails_only_the_run_that_opens_it() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("good"), "Tide?", "Low");
    save(&folder.path().join("bad"), "Tide?", "Low");
    std::fs::write(folder.path().join("bad/001.meta.json"), "{").unwrap();
    let suite = Suite::new(folder.path(), None);
    assert!(suite.try_open(json!({"tape": "bad"})).await.error().message.contains("001.meta.json"));
    assert_eq!(
        suite.open(json!({"tape": "good"})).await.client.ask(&asking("Tide?")).await.text(),
        "Low"
    );
}

#[tokio::test]
async fn a_name_cannot_leave_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("outside");
    save(&outside, "Tide?", "Private");
    save(&folder.path().join("tapes/inside"), "Tide?", "Low");
    let suite = Suite::new(&folder.path().join("tapes"), None);
    for name in
        ["../outside", "inside/../../outside", r"..\outside", outside.to_str().unwrap(), "", "nul"]
    {
        assert_eq!(suite.try_open(json!({"tape": name})).await.status, 400, "{name}");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.path().join("tapes/link")).unwrap();
        assert!(
            suite.try_open(json!({"tape": "link"})).await.error().message.contains("leads out of")
        );
    }
}

#[tokio::test]
async fn a_bad_opening_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("tide"), "Tide?", "Low");
    let suite = Suite::new(folder.path(), None);
    for (body, status, cause) in [
        (json!({"tape": "wind"}), 404, "there is no tape at"),
        (json!(["tide"]), 400, "must be an object"),
        (json!({"tape": "tide", "record": true}), 400, "unknown field `record`"),
        (json!({"tape": "tide", "faults": ["cut"]}), 400, "needs a place"),
        (json!({"tape": "tide", "vars": {"A": "("}}), 400, "the var \"A\""),
        (json!({"tape": "tide", "ignore": ["model"]}), 400, "not a JSON pointer"),
    ] {
        let got = suite.try_open(body).await;
        assert!(got.status == status && got.error().message.contains(cause), "{got:?}");
    }
    let from_page =
        post("/_msgtape/runs", json!({"tape": "tide"})).header("origin", "http://page.test");
    assert_eq!(suite.client.send(from_page.unwrap()).await.status, 403);
}

#[tokio::test]
async fn a_foreign_web_page_cannot_reach_the_root() {
    let folder = tempfile::tempdir().unwrap();
    save(folder.path(), "Tide?", "Low");
    let suite = Suite::new(folder.path(), None);
    for headers in
        ["sec-fetch-site: cross-site", "host: page.test:80\r\norigin: http://page.test:80"]
    {
        let mut wire = Wire::connect(suite.server.address()).await;
        wire.write(format!("POST /v1/messages HTTP/1.1\r\n{headers}\r\n\r\n")).await;
        assert!(wire.head().await.starts_with("HTTP/1.1 403"));
    }
    let from_test_dom =
        post("/v1/messages", asking("Tide?")).header("origin", "http://localhost:3000");
    assert_eq!(suite.client.send(from_test_dom.unwrap()).await.text(), "Low");
    assert!(suite.service.finish(true).await.unwrap().is_ok());
}

#[tokio::test]
async fn an_open_run_tells_its_misses_and_a_late_request_counts_at_the_end() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("tide"), "Tide?", "Low");
    let suite = Suite::new(folder.path(), None);
    let run = suite.open(json!({"tape": "tide"})).await;
    let so_far = async || run.client.send(msgtape_http::transport::Request::get("")).await.json();
    assert_eq!(so_far().await["ok"], true);
    run.client.ask(&asking("Wind?")).await;
    assert_eq!(so_far().await["problems"][0]["kind"], "miss");

    suite.close(&run, "").await;
    assert_eq!(run.client.ask(&asking("Tide?")).await.status, 404);
    let summary = suite.service.finish(true).await.unwrap();
    assert_eq!(kinds(&summary.verdicts[0]), [ProblemKind::Miss]);
}
