//! Whose an entry is, and whose revision, as far as that is known when it is filed.

use itertools::Itertools;

use crate::identity::Key;
use crate::record::{Kind, Record};
use crate::standing::{Act, Answer, ChainPlace, Declaration, Facts, Link, Topic};

/// The key's author. But if its first profile was erased before it was filed, only a later takedown
/// names the parent. Then it is the key and, after that, all who had delegated to it.
pub(super) fn possible_authors<F: Facts>(facts: &F, key: Key) -> Answer<Vec<Key>, F> {
    let Some(Declaration { profile, parent, was_erased }) = facts.declaration(key)? else {
        return Ok(vec![key]);
    };
    let delegations = match parent {
        Some(by) => facts.oldest_first(Topic::Delegations { by, to: key }).take(1),
        None if was_erased => facts.oldest_first(Topic::DelegationsTo(key)).take(usize::MAX),
        None => return Ok(vec![key]),
    };
    let in_time = delegations.take_while(|it| !matches!(it, Ok(it) if it.index > profile.index));
    let delegators: Vec<Key> = in_time.map_ok(|delegation| delegation.signer).try_collect()?;
    let itself = (was_erased || delegators.is_empty()).then_some(key);
    Ok(itself.into_iter().chain(delegators).unique().collect())
}

pub(super) fn likely_author<F: Facts>(facts: &F, key: Key) -> Answer<Key, F> {
    Ok(possible_authors(facts, key)?.pop().unwrap_or(key))
}

/// A lesson continues a chain if it revises that chain's last version, and no other chain of its author's.
pub(super) fn continued_chain<F: Facts>(
    facts: &F,
    first: &Act,
    lesson: &Record,
) -> Answer<Option<ChainPlace>, F> {
    let mut own = Vec::new();
    for name in lesson.names("supersedes") {
        if let Some(earlier) = facts.held(name)?.filter(|it| it.kind.is_some_and(Kind::is_lesson))
            && likely_author(facts, earlier.first.signer)? == likely_author(facts, first.signer)?
        {
            own.push(earlier);
        }
    }
    let Ok(start) = own.iter().map(|it| it.chain.start).all_equal_value() else { return Ok(None) };
    let last = facts.newest_first(Topic::Chain(start)).next().transpose()?;
    let last = own.iter().find(|it| it.first.name == last.map_or(start, |last| last.name));
    // What named it before it came was filed as if it began a chain.
    let was_named = facts.has_acts(Topic::Links(first.name, Link::Fixes))?
        || facts.has_acts(Topic::Links(first.name, Link::Supersedes))?;
    Ok(last.filter(|_| !was_named).map(|last| ChainPlace { start, depth: last.chain.depth + 1 }))
}
