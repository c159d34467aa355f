//! The thread that serves, so that a test may block, or have a runtime of its own.

use std::io;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Dropping it ends the thread, and every task on it.
#[derive(Debug)]
pub(super) struct Worker {
    runtime: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Worker {
    pub fn start() -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let (ready, started) = mpsc::channel();
        // The runtime is made and dropped on that thread, since an async test may do neither.
        let thread = thread::Builder::new().name("msgtape".into()).spawn(move || {
            match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let _ = ready.send(Ok(runtime.handle().clone()));
                    let _ = runtime.block_on(stopped);
                }
                Err(error) => drop(ready.send(Err(error))),
            }
        })?;
        let runtime = started.recv().map_err(io::Error::other)??;
        Ok(Self { runtime, running: Some((stop, thread)) })
    }

    /// Runs `work` on the caller's thread. The tasks that it starts run on this one.
    pub fn within<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.runtime.enter();
        work()
    }

    pub fn wait_for<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> T {
        let (done, outcome) = mpsc::channel();
        self.runtime.spawn(async move { drop(done.send(task.await)) });
        outcome.recv().expect("msgtape: the server's thread has panicked")
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
