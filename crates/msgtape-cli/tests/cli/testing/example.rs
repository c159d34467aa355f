use msgtape::Replay;

use super::ask;

const TAPE: &str = "../../fixtures/text/plain";
const QUESTION: &str = "Why are there two high tides a day?";

#[tokio::test]
async fn an_overload_is_retried() {
    let replay = Replay::tape(TAPE).fault("status:529x2").start();
    assert!(ask(replay.base_url(), QUESTION).await.is_some());
}

#[tokio::test]
async fn half_an_answer_is_no_answer() {
    let replay = Replay::tape(TAPE).fault("cut@text").start();
    assert_eq!(ask(replay.base_url(), QUESTION).await, None);
}
