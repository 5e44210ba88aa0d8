//! What the commons' threads have in common: starting, stopping, and answering callers together.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::wire::{Code, Problem};

/// A named thread that can be stopped through a shared reference.
pub struct WorkerThread {
    thread: Thread,
    /// `None` once it has been stopped.
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl WorkerThread {
    pub fn start(name: &str, run: impl FnOnce() + Send + 'static) -> Self {
        let handle = std::thread::Builder::new().name(name.into()).spawn(run);
        let handle = handle.expect("a thread can be started");
        Self { thread: handle.thread().clone(), handle: Mutex::new(Some(handle)) }
    }

    /// Ends the thread's `park_timeout` early.
    pub fn wake(&self) {
        self.thread.unpark();
    }

    /// Calls `ask_to_stop`, and waits for the thread to end. Only the first call does anything.
    pub fn stop(&self, ask_to_stop: impl FnOnce()) {
        if let Some(handle) = self.handle.lock().take() {
            ask_to_stop();
            self.wake();
            // A panic was reported when it happened.
            let _ = handle.join();
        }
    }
}

/// The answer to a caller whose request was dropped because its thread has ended.
pub fn stopping() -> Problem {
    Problem::new(Code::Unavailable, "The server is stopping.")
}

/// A thread that answers one question, such as "can the journal be written?". All callers who are
/// waiting when it begins a check share the result, so a crowd costs no more than one caller.
pub struct Responder<T> {
    requests: Sender<Request<T>>,
    thread: WorkerThread,
}

enum Request<T> {
    Ask(oneshot::Sender<Result<T, Problem>>),
    Stop,
}

/// The thread's end of a [`Responder`].
pub struct Requests<T>(Receiver<Request<T>>);

/// The callers who wait for one answer.
pub struct Callers<T>(Vec<oneshot::Sender<Result<T, Problem>>>);

impl<T: Send + 'static> Responder<T> {
    pub fn start(name: &str, run: impl FnOnce(Requests<T>) + Send + 'static) -> Self {
        let (requests, receiver) = mpsc::channel();
        Self { requests, thread: WorkerThread::start(name, move || run(Requests(receiver))) }
    }

    /// The result of a check that begins after this call.
    pub async fn ask(&self) -> Result<T, Problem> {
        let (reply, answer) = oneshot::channel();
        self.requests.send(Request::Ask(reply)).map_err(|_| stopping())?;
        answer.await.map_err(|_| stopping())?
    }

    pub fn stop(&self) {
        self.thread.stop(|| drop(self.requests.send(Request::Stop)));
    }
}

impl<T> Requests<T> {
    /// Waits up to `timeout` for a caller, and returns all who are waiting, which may be nobody.
    /// `None` means that the thread must end.
    pub fn next(&self, timeout: Duration) -> Option<Callers<T>> {
        let first = match self.0.recv_timeout(timeout) {
            Err(RecvTimeoutError::Disconnected) => return None,
            received => received.ok(),
        };
        let callers = first.into_iter().chain(self.0.try_iter()).map(|request| match request {
            Request::Ask(reply) => Some(reply),
            Request::Stop => None,
        });
        callers.collect::<Option<_>>().map(Callers)
    }
}

impl<T: Clone> Callers<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn answer(self, result: &Result<T, Problem>) {
        // A caller may have stopped waiting.
        self.0.into_iter().for_each(|reply| drop(reply.send(result.clone())));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn waiting_callers_share_an_answer_and_a_later_one_gets_a_new_one() {
        let (begin, may_begin) = mpsc::channel();
        let responder = Responder::start("test", move |requests| {
            may_begin.recv().unwrap();
            for (check, callers) in std::iter::from_fn(|| requests.next(Duration::MAX)).enumerate()
            {
                callers.answer(&Ok(check));
            }
        });
        let mut waiting = [responder.ask().boxed(), responder.ask().boxed()];
        assert!(waiting.iter_mut().all(|caller| caller.now_or_never().is_none()));
        begin.send(()).unwrap();
        for caller in waiting {
            assert_eq!(caller.await, Ok(0));
        }
        assert_eq!(responder.ask().await, Ok(1));

        responder.stop();
        responder.stop();
        assert_eq!(responder.ask().await, Err(stopping()));
    }
}
