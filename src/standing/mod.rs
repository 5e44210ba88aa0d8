//! Which signed statements count. The log says what was signed; this says what that amounts to:
//! which version is current, who stands behind it, and how it fared. Every page, listing, feed, tool
//! and static copy asks here, and so does admission.
//!
//! Three words carry the rules.
//!
//! - An entry's **author** is its signer or, for a delegate, the signer's parent.
//! - An entry is **void** if its signer or author is banned, or was stolen by the entry's time. It
//!   still verifies, and has no effect.
//! - An entry is **trusted** if it is in the fleet of a key that the reader's commons trusts.
//!
//! For example:
//!
//! ```text
//! 0  10:00  bot    profile, with parent team
//! 1  10:01  bot    lesson A
//! 2  11:00  bot    lesson B, which supersedes A      B is current
//! 3  11:05  team   revocation of bot, since 10:30    entry 2 is void, so A is current again
//! ```
//!
//! A later entry can thus change what an earlier one means, so nothing is decided when an entry is
//! stored. It is only [filed](filing) under the [topics](Topic) that it bears on, and a [`Judge`]
//! reads those when asked. There is no I/O here: whoever keeps the lists implements [`Facts`].
//!
//! Anyone can lengthen most lists, so no answer reads a whole one. A question about one author reads
//! only that author's part. A question about everyone reads the latest authors and the trusted
//! ones: see [`crowds`].

mod addresses;
mod crowds;
mod design;
mod facts;
pub mod filing;
mod fleets;
mod keys;
mod lineage;
mod names;
mod news;
mod opinions;
mod records;
mod remedies;
mod reproductions;
mod signatures;
mod takedowns;
mod topics;
mod trials;
mod versions;
mod withdrawals;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

pub use self::facts::{
    Act, Acts, Attested, ChainPlace, Declaration, Detail, Facts, Held, Link, Scan, Tried,
};
pub use self::fleets::Fleet;
pub use self::keys::KeyStanding;
use self::lineage::Lineage;
pub use self::news::News;
pub use self::opinions::Opinion;
pub use self::reproductions::Reproduced;
pub use self::signatures::{COSIGNERS_COUNTED, Cosigned};
pub use self::topics::{Shared, Topic};
pub use self::trials::{TrialGist, TrialRun, gists, passes};
pub use self::versions::Versions;
use crate::identity::Key;
use crate::record::Name;

/// The set of scenarios that trials play today. Adding one that a schema could fail raises it.
pub const SUITE: &str = "3";

type Answer<T, F> = Result<T, <F as Facts>::Error>;

/// Answers questions about one state of the log. It remembers what it has worked out, so it must
/// not be kept while the log grows.
pub struct Judge<'a, F> {
    facts: &'a F,
    /// The keys whose fleets are trusted.
    trusted: Cow<'a, [Key]>,
    held: Memo<Name, Option<Held>>,
    keys: Memo<Key, KeyStanding>,
    /// By a signature's index, the versions that lead to it.
    ancestors: Memo<u64, Lineage>,
    /// By record, one signature of each author that is looked at.
    signatures: Memo<Name, Vec<Act>>,
    /// By trusted key, all that it has ever vouched for.
    vouched_for: Memo<Key, Vec<Key>>,
}

impl<'a, F: Facts> Judge<'a, F> {
    pub fn new(facts: &'a F, trusted: impl Into<Cow<'a, [Key]>>) -> Self {
        let (held, keys, ancestors, signatures, vouched_for) = Default::default();
        Self { facts, trusted: trusted.into(), held, keys, ancestors, signatures, vouched_for }
    }

    pub fn held(&self, name: Name) -> Answer<Option<Held>, F> {
        self.held.get(name, || self.facts.held(name)).map(|held| *held)
    }

    fn is_erased(&self, name: Name) -> Answer<bool, F> {
        Ok(self.held(name)?.is_some_and(|held| held.takedown.is_some()))
    }
}

/// The first thing that `pick` makes of an item. Later items are not read.
fn find<A, T, E>(
    items: impl IntoIterator<Item = Result<A, E>>,
    mut pick: impl FnMut(A) -> Result<Option<T>, E>,
) -> Result<Option<T>, E> {
    items.into_iter().find_map(|item| item.and_then(&mut pick).transpose()).transpose()
}

/// All that `pick` makes of the items, as it is asked for.
fn picked<A, T, E>(
    items: impl IntoIterator<Item = Result<A, E>>,
    mut pick: impl FnMut(A) -> Result<Option<T>, E>,
) -> impl Iterator<Item = Result<T, E>> {
    items.into_iter().filter_map(move |item| item.and_then(&mut pick).transpose())
}

struct Memo<K, V>(RefCell<HashMap<K, Rc<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    fn get<E>(&self, key: K, work_out: impl FnOnce() -> Result<V, E>) -> Result<Rc<V>, E> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let value = Rc::new(work_out()?);
        self.0.borrow_mut().insert(key, value.clone());
        Ok(value)
    }
}
