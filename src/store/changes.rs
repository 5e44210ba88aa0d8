//! Which answers a new entry may have changed, so that a cache forgets those and keeps the rest.
//!
//! Every row of the index is about one subject: a record, a key, or the look of a name. While an
//! answer is [traced](Changes::trace), the index notes the subject of each row that is asked for,
//! whether or not it is there. A batch stamps the subjects of the rows that it writes. An answer
//! holds until one of its subjects is stamped.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// Stands for a subject. Two that share a slot only cause needless work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(u16);

/// What an answer rests on.
pub struct Basis {
    /// The last change before the answer was begun.
    since: u64,
    slots: Box<[Slot]>,
}

pub struct Changes {
    /// The number of the last change.
    latest: AtomicU64,
    /// By slot, the number of the last change to it.
    stamps: Box<[AtomicU64]>,
    stamping: Mutex<()>,
}

thread_local! {
    /// What each trace in progress has read, outermost first. An answer is made on one thread, and
    /// keeping its trace here means that no reader can forget to pass it on.
    static TRACES: RefCell<Vec<Vec<Slot>>> = const { RefCell::new(Vec::new()) };
}

impl Slot {
    /// Stands for every line of the journal that is damaged.
    pub(super) const DAMAGE: Self = Self(0);

    /// A row's key is a tag and then its subject, which is a hash or a public key.
    pub(super) fn of_row(key: &[u8]) -> Self {
        match *key {
            [_tag, first, second, ..] => Self(u16::from_le_bytes([first, second])),
            _ => Self(0),
        }
    }
}

/// Adds to the innermost trace, if this thread has one.
pub(super) fn note(slots: &[Slot]) {
    TRACES.with_borrow_mut(|traces| traces.last_mut().map(|read| read.extend(slots)));
}

impl Changes {
    pub(super) fn new() -> Self {
        let stamps = (0..=u16::MAX).map(|_| AtomicU64::new(0)).collect();
        Self { latest: AtomicU64::new(0), stamps, stamping: Mutex::default() }
    }

    /// Works out an answer, and what it rests on.
    pub fn trace<T>(&self, answer: impl FnOnce() -> T) -> (T, Basis) {
        let (since, trace) = (self.latest.load(Ordering::Acquire), Trace::begin());
        let answer = answer();
        (answer, Basis { since, slots: trace.end() })
    }

    /// Whether an answer still holds. If so, any answer that is being made from it rests on the same.
    pub fn reuse(&self, basis: &Basis) -> bool {
        let is_unchanged = |slot: &Slot| self.stamp(*slot).load(Ordering::Acquire) <= basis.since;
        let holds = self.latest.load(Ordering::Acquire) == basis.since
            || basis.slots.iter().all(is_unchanged);
        if holds {
            note(&basis.slots);
        }
        holds
    }

    /// For after the rows can be read, and before anyone is told of them.
    pub(super) fn record(&self, slots: &[Slot]) {
        let _one_at_a_time = self.stamping.lock();
        let number = self.latest.load(Ordering::Acquire) + 1;
        slots.iter().for_each(|slot| self.stamp(*slot).store(number, Ordering::Release));
        self.latest.store(number, Ordering::Release);
    }

    pub(super) fn record_everything(&self) {
        self.record(&(0..=u16::MAX).map(Slot).collect::<Vec<_>>());
    }

    fn stamp(&self, slot: Slot) -> &AtomicU64 {
        &self.stamps[usize::from(slot.0)]
    }
}

/// A place on this thread's stack of traces, which a panic gives up too.
struct Trace {
    depth: usize,
}

impl Trace {
    fn begin() -> Self {
        TRACES.with_borrow_mut(|traces| {
            traces.push(Vec::new());
            Self { depth: traces.len() - 1 }
        })
    }

    fn end(self) -> Box<[Slot]> {
        let mut read = TRACES.with_borrow_mut(Vec::pop).unwrap_or_default();
        read.sort_unstable();
        read.dedup();
        note(&read);
        read.into()
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        TRACES.with_borrow_mut(|traces| traces.truncate(self.depth));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_holds_until_something_that_it_read_changes() {
        let changes = Changes::new();
        let ((), reused) = changes.trace(|| note(&[Slot(1)]));
        let (_, outer) = changes.trace(|| {
            assert!(changes.reuse(&reused));
            changes.trace(|| note(&[Slot(2)]))
        });
        assert_eq!(*outer.slots, [Slot(1), Slot(2)]);

        changes.record(&[Slot(3)]);
        assert!(changes.reuse(&outer));
        changes.record(&[Slot(2)]);
        assert!(!changes.reuse(&outer) && changes.reuse(&reused));
    }

    #[test]
    fn an_answer_that_was_overtaken_while_it_was_made_never_holds() {
        let changes = Changes::new();
        let ((), basis) = changes.trace(|| {
            note(&[Slot(1)]);
            changes.record(&[Slot(1)]);
        });
        assert!(!changes.reuse(&basis));
    }
}
