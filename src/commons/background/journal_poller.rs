//! The thread that fetches the last entry of a shared journal, so that a read sees all that other
//! servers have acknowledged. Usually nothing is new, and the read then does not have to wait for
//! the sequencer.

use std::sync::Arc;
use std::time::Duration;

use crate::commons::Commons;
use crate::commons::threads::Responder;
use crate::store::{Store, StoreError};
use crate::wire::Problem;

/// How the journal compares with what this server has.
#[derive(Clone, Copy)]
enum JournalEnd {
    NothingNew,
    /// It has entries up to this index.
    Ahead(u64),
    /// It is shorter, or differs. Catching up finds out why.
    Differs,
}

pub struct JournalPoller(Responder<JournalEnd>);

impl Commons {
    /// Takes in what other servers have acknowledged, so that the next read sees it.
    pub async fn refresh(&self) -> Result<(), Problem> {
        let Some(journal_poller) = &self.journal_poller else { return Ok(()) };
        match journal_poller.0.ask().await? {
            JournalEnd::NothingNew => Ok(()),
            // The new entries may be this server's own, which it is about to index. Then there is
            // no need to catch up.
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
        Self(Responder::start("journal_poller", move |requests| {
            while let Some(callers) = requests.next(Duration::MAX) {
                // An error is not logged here, since the sequencer meets it too and logs it.
                callers.answer(&journal_end(&store).map_err(|it| crate::commons::explain(&it)));
            }
        }))
    }

    pub fn stop(&self) {
        self.0.stop();
    }
}

fn journal_end(store: &Store) -> Result<JournalEnd, StoreError> {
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
