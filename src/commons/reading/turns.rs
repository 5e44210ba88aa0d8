//! Where reads run. Each stops when its caller has gone, and long ones take turns, so that however
//! many are asked for, they leave threads and cores for everyone else.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Semaphore;

use crate::commons::Commons;
use crate::store::{Effort, StoreError};
use crate::wire::{Code, Problem};

/// A read that needs more of the index's rows is long. An ordinary page needs far fewer.
const ROWS_FOR_A_PAGE: u64 = 600;
/// The same for a page of results, each of which may have to be judged.
pub(super) const ROWS_FOR_A_LIST: u64 = 4_000;
/// It must stay well below the number of threads that may block.
const MOST_LONG_READS: usize = 8;

/// Half of the cores may be busy with long reads.
pub(in crate::commons) fn long_reads() -> Arc<Semaphore> {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    Semaphore::new((cores / 2).clamp(1, MOST_LONG_READS)).into()
}

impl Commons {
    /// Runs a short piece of work where it may block.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.attempt(u64::MAX, work).await.unwrap_or_else(|| Err(StoreError::Stopped.into()))
    }

    /// Runs a read that a crowd or a long history can make long. If it turns out so, it is stopped,
    /// and begun again in its turn.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T, Problem> + Clone + Send + 'static,
    ) -> Result<T, Problem> {
        self.read_within(ROWS_FOR_A_PAGE, read).await
    }

    pub(super) async fn read_within<T: Send + 'static>(
        self: &Arc<Self>,
        rows: u64,
        read: impl FnOnce(&Self) -> Result<T, Problem> + Clone + Send + 'static,
    ) -> Result<T, Problem> {
        if let Some(answer) = self.attempt(rows, read.clone()).await {
            return answer;
        }
        let turn = self.long_reads.clone().acquire_owned().await;
        self.blocking(move |commons| {
            let _held_until_it_ends = turn;
            read(commons)
        })
        .await
    }

    /// `None` if it needed more rows.
    async fn attempt<T: Send + 'static>(
        self: &Arc<Self>,
        rows: u64,
        read: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Option<Result<T, Problem>> {
        let (commons, caller) = (self.clone(), Caller::default());
        let effort = Effort::new(rows, caller.has_gone.clone());
        match tokio::task::spawn_blocking(move || effort.run(|| read(&commons))).await {
            Ok(done) => done.map(|(answer, _)| answer),
            Err(_) => Some(Err(Problem::new(Code::Internal, "The request could not be finished."))),
        }
    }
}

/// It is dropped with a request's future, which happens when the client hangs up.
#[derive(Default)]
struct Caller {
    has_gone: Arc<AtomicBool>,
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.has_gone.store(true, Ordering::Relaxed);
    }
}
