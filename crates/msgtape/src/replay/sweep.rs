//! One test under every fault that its conversation has a place for.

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
    /// client has given up if it returns an error or panics.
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
        let report = sweep.plain_report(r#".fault("FAULT").start()"#);
        assert!(sweep.is_ok(), "msgtape: the sweep failed\n\n{report}");
        sweep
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
                let panic = running.join().err().and_then(|panic| panic.downcast().ok());
                (Exit::Failure, panic.map_or_else(String::new, |text| *text))
            }
        };
        replay.worker.wait_for(server.stop());
        (run, exit, output)
    }
}
