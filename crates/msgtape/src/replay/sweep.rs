//! One test under every fault that its conversation has a place for.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use msgtape_http::replay::Run;
use msgtape_http::replay::sweep::{Exit, Settings, Sweep};

use super::{Replay, ReplayBuilder, or_fail};

type Test = Arc<dyn Fn(&Replay) -> Result<(), String> + Send + Sync>;

impl ReplayBuilder {
    /// Runs `test` unharmed, and then once for each fault that its replies have a place for. Its
    /// client has given up if it returns an error or panics. A panic whose message starts with
    /// `assertion` is taken for the test's own check of what the client returned.
    ///
    /// Each run has a thread of its own, which is left behind if it hangs.
    ///
    /// # Panics
    /// If the unharmed run fails, or the sweep does. The message is the report.
    #[track_caller]
    pub fn sweep<T, E: Display>(
        self,
        settings: Settings,
        test: impl Fn(&Replay) -> Result<T, E> + Send + Sync + 'static,
    ) -> Sweep {
        let test: Test = Arc::new(move |it| test(it).map(drop).map_err(|error| error.to_string()));
        self.keep_up(&test);
        let started = Instant::now();
        let (run, exit, output) = self.clone().play(&test, Duration::MAX);
        let verdict = run.verdict();
        assert!(
            exit == Exit::Success && verdict.is_ok(),
            "msgtape: the unharmed run must pass before faults are tried\n{verdict}\n{output}"
        );
        let mut sweep = or_fail(Sweep::new(run.survey(), settings));
        let patience = sweep.patience(started.elapsed());
        while let Some((nth, fault)) = sweep.next_fault() {
            let mut harmed = self.clone();
            harmed.options.faults.push(fault.clone());
            let (run, exit, output) = harmed.play(&test, patience);
            sweep.add(nth, run.trial(exit, &output));
        }
        let report = sweep.plain_report(r#"the sweep, with only: vec!["FAULT".into()]"#);
        assert!(sweep.is_ok(), "msgtape: the sweep failed\n\n{report}");
        eprintln!("msgtape sweep: {}", report.lines().last().unwrap_or_default());
        sweep
    }

    /// The sweep's own runs write nothing, so recording or updating takes an ordinary run first.
    #[track_caller]
    fn keep_up(&self, test: &Test) {
        if or_fail(self.upkeep.clone().with_variables()).is_any() {
            let replay = self.clone().start();
            or_fail(test(&replay));
        }
    }

    #[track_caller]
    fn play(self, test: &Test, patience: Duration) -> (Run, Exit, String) {
        let mut replay = or_fail(self.start_read_only());
        let run = replay.responder.session.run().expect("it does not record").clone();
        // Without its server, a replay takes no verdict when it is dropped, and so cannot panic.
        let server = replay.server.take().expect("it has just started");
        let replay = Arc::new(replay);
        let ((done, ended), test, shared) = (mpsc::channel(), test.clone(), replay.clone());
        let running = thread::spawn(move || done.send(test(&shared)));
        let (exit, output) = match ended.recv_timeout(patience) {
            Ok(Ok(())) => (Exit::Success, String::new()),
            Ok(Err(error)) => (Exit::Failure, error),
            Err(RecvTimeoutError::Timeout) => (Exit::Hung, String::new()),
            Err(RecvTimeoutError::Disconnected) => {
                let message = running.join().err().map(message_of).unwrap_or_default();
                let is_assertion = message.starts_with("assertion");
                (if is_assertion { Exit::Assertion } else { Exit::Failure }, message)
            }
        };
        replay.worker.wait_for(server.stop());
        (run, exit, output)
    }
}

fn message_of(panic: Box<dyn Any + Send>) -> String {
    match panic.downcast::<String>() {
        Ok(formatted) => *formatted,
        Err(panic) => panic.downcast_ref::<&str>().copied().unwrap_or_default().into(),
    }
}
