//! Carries out the steps of the client's attempt loop.

use std::pin::pin;
use std::sync::Arc;

use msgtape_client::{Request, Step, Turn};
use msgtape_protocol::{Ending, Reply};

use super::{Progress, TurnError, Upstream};
use crate::scenario::{Abort, Tool};

const MOST_TOOL_ROUNDS: usize = 20;

pub(super) struct Attempts<'a, U, F> {
    turn: Turn<'a>,
    upstream: &'a mut U,
    watch: Watch<'a, F>,
}

/// Passes reports on, and notices the moment at which the scenario aborts.
struct Watch<'a, F> {
    observe: F,
    abort: Option<&'a Abort>,
    reports: usize,
    aborted: bool,
}

impl<'a, U: Upstream, F: FnMut(Progress<'_>)> Attempts<'a, U, F> {
    pub fn new(turn: Turn<'a>, upstream: &'a mut U, abort: Option<&'a Abort>, observe: F) -> Self {
        Self { turn, upstream, watch: Watch { observe, abort, reports: 0, aborted: false } }
    }

    pub async fn run(
        mut self,
        tools: &[Tool],
        interrupt: impl Future<Output = ()>,
    ) -> Result<Arc<Reply>, TurnError> {
        let mut interrupt = pin!(interrupt);
        let mut tool_rounds = 0;
        loop {
            match self.turn.poll_step().expect("each step is answered before the next is polled") {
                Step::Notice(notice) => self.watch.report(Progress::Notice(&notice)),
                Step::Reply(reply) => self.watch.report(Progress::Reply(&reply)),
                Step::Done(outcome) => return Ok(outcome?),
                _ if self.watch.aborted => self.end(Ending::ClientAbort),
                Step::Wait(delay) => tokio::select! {
                    () = &mut interrupt => self.end(Ending::ClientAbort),
                    () = self.upstream.wait(delay) => {}
                },
                Step::Send(request) => tokio::select! {
                    () = &mut interrupt => self.end(Ending::ClientAbort),
                    () = self.exchange(&request) => {}
                },
                Step::RunTools if tool_rounds == MOST_TOOL_ROUNDS => {
                    return Err(TurnError::StillCalling(tool_rounds));
                }
                Step::RunTools => {
                    tool_rounds += 1;
                    self.run_tools(tools);
                }
            }
        }
    }

    async fn exchange(&mut self, request: &Request) {
        self.watch.report(Progress::Request(request));
        match self.upstream.send(request).await {
            _ if self.watch.aborted => return self.end(Ending::ClientAbort),
            Err(cause) => return self.turn.handle_unreachable(&cause, self.upstream.now()),
            Ok(head) => {
                self.watch.report(Progress::Status(head.status));
                let headers = head.headers.iter().map(|(name, value)| (&**name, &**value));
                self.turn.handle_head(head.status, headers);
            }
        }
        while !self.watch.aborted {
            match self.upstream.receive().await {
                Ok(chunk) => self.feed(&chunk),
                Err(ending) => return self.end(ending),
            }
        }
        self.end(Ending::ClientAbort);
    }

    fn feed(&mut self, chunk: &[u8]) {
        // Line by line, a scripted abort falls at the same event however the body is chunked.
        let by_line = self.watch.abort.is_some();
        for piece in chunk.split_inclusive(|byte| by_line && *byte == b'\n') {
            if !self.watch.aborted {
                self.turn.handle_chunk(piece, |event| self.watch.report(Progress::Event(event)));
            }
        }
    }

    fn end(&mut self, ending: Ending) {
        self.upstream.hang_up();
        let now = self.upstream.now();
        self.turn.handle_end(ending, now, |event| self.watch.report(Progress::Event(event)));
    }

    fn run_tools(&mut self, tools: &[Tool]) {
        self.turn.handle_tools(|call| {
            let tool = tools.iter().find(|tool| tool.name == call.name);
            let unknown = || Err(format!("There is no tool named {}.", call.name));
            let output = tool.map_or_else(unknown, Tool::output);
            self.watch.report(Progress::ToolResult(call, &output));
            output
        });
    }
}

impl<F: FnMut(Progress<'_>)> Watch<'_, F> {
    fn report(&mut self, report: Progress<'_>) {
        self.reports += 1;
        self.aborted |= match self.abort {
            Some(Abort::Label(label)) => label.matches(report),
            Some(Abort::Reports(count)) => self.reports >= *count,
            None => false,
        };
        (self.observe)(report);
    }
}
