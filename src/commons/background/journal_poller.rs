//! The thread that asks a shared journal how it ends, so that a read sees all that other servers
//! have acknowledged. Nearly always nothing is new, and the read need not queue behind the writer.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::commons::Commons;
use crate::store::{Store, StoreError};
use crate::wire::{Code, Problem};

/// How the journal compares with what this server has.
#[derive(Clone, Copy)]
enum JournalEnd {
    NothingNew,
    /// It has entries up to this index.
    Ahead(u64),
    /// It is shorter, or differs. Catching up finds out why.
    Differs,
}

enum Call {
    Look(oneshot::Sender<Result<JournalEnd, Problem>>),
    Stop,
}

pub struct JournalPoller {
    calls: Sender<Call>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Commons {
    /// Takes in what other servers have acknowledged, so that the next read sees it.
    pub async fn refresh(&self) -> Result<(), Problem> {
        let Some(journal_poller) = &self.journal_poller else { return Ok(()) };
        match journal_poller.look().await? {
            JournalEnd::NothingNew => Ok(()),
            // They may be this server's own, which it is about to index.
            JournalEnd::Ahead(last) => tokio::select! {
                biased;
                () = self.sequencer.grown_past(last) => Ok(()),
                caught_up = self.sequencer.refresh() => caught_up,
            },
            JournalEnd::Differs => self.sequencer.refresh().await,
        }
    }
}

impl JournalPoller {
    pub fn start(store: Arc<Store>) -> Self {
        let (calls, queue) = mpsc::channel();
        let thread = crate::commons::spawn("journal_poller", move || run(&store, &queue));
        Self { calls, thread: Mutex::new(Some(thread)) }
    }

    pub fn stop(&self) {
        if let Some(thread) = self.thread.lock().take() {
            let _ = (self.calls.send(Call::Stop), thread.join());
        }
    }

    /// The result of a look that begins after this call. Callers who come together share one.
    async fn look(&self) -> Result<JournalEnd, Problem> {
        let (reply, answer) = oneshot::channel();
        // If the call is not taken, its reply is dropped, and that is reported below.
        let _ = self.calls.send(Call::Look(reply));
        answer.await.map_err(|_| Problem::new(Code::Unavailable, "The server is stopping."))?
    }
}

fn run(store: &Store, queue: &Receiver<Call>) {
    while let Ok(first) = queue.recv() {
        let mut callers = Vec::new();
        for call in std::iter::once(first).chain(queue.try_iter()) {
            let Call::Look(caller) = call else { return };
            callers.push(caller);
        }
        // The sequencer meets the same trouble, and logs it.
        let end = look(store).map_err(|error| crate::commons::explain(&error));
        callers.into_iter().for_each(|caller| drop(caller.send(end.clone())));
    }
}

fn look(store: &Store) -> Result<JournalEnd, StoreError> {
    let had = store.size();
    Ok(match store.journal().last()? {
        Some(last) if last.index >= store.size() => JournalEnd::Ahead(last.index),
        Some(last)
            if last.index + 1 >= had && store.tree().leaf(last.index) == Some(last.leaf()) =>
        {
            JournalEnd::NothingNew
        }
        _ => JournalEnd::Differs,
    })
}
