//! Reading a list that anyone can add to, at a cost that they cannot raise.
//!
//! Keys cost nothing, so only a list's latest authors are heard, and only their latest acts. But
//! every trusted author is heard, however long ago they spoke, so no flood hides what they said.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Act, Answer, Facts, Judge, Scan, Shared, Topic};
use crate::identity::Key;

/// How many acts are read in all, of authors who are not trusted, and how many of each trusted one.
const ACTS_READ: usize = 200;
/// When that is used up, each further author still has this many read.
const LEAST_ACTS_READ: usize = 4;

/// How much to gather.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// How many authors are heard, besides the trusted.
    pub authors: usize,
    pub from_each: usize,
    /// Once there are this many, nobody more is heard, trusted or not.
    pub in_all: usize,
}

impl Wanted {
    /// For a list on a page.
    pub const LIST: Self = Self { authors: 200, from_each: usize::MAX, in_all: usize::MAX };
}

impl<F: Facts> Judge<'_, F> {
    /// The latest authors in a list, then any others in it who may be trusted. Also says whether
    /// those are all.
    pub(super) fn authors_in(&self, list: Shared, most: usize) -> Answer<(Vec<Key>, bool), F> {
        let latest = self.facts.newest_first(Topic::Authors(list)).take(most + 1);
        let mut authors: Vec<Key> = latest.map_ok(|act| act.author()).try_collect()?;
        if authors.len() <= most {
            return Ok((authors, true));
        }
        authors.truncate(most);
        let mut heard: HashSet<Key> = authors.iter().copied().collect();
        for author in self.possibly_trusted()? {
            if heard.insert(author) && self.facts.has_acts(Topic::By(list, author))? {
                authors.push(author);
            }
        }
        Ok((authors, false))
    }

    /// The signatures in these lists that count, and that `keep` accepts, each with its detail. Each
    /// list is read back from the position that comes with it.
    pub(super) fn gather(
        &self,
        lists: impl IntoIterator<Item = (Shared, u64)>,
        wanted: Wanted,
        keep: impl Fn(&Act) -> Answer<bool, F>,
    ) -> Answer<Vec<Act>, F> {
        let (mut authors_left, mut acts_left) = (wanted.authors, ACTS_READ);
        let (mut gathered, mut seen) = (Vec::new(), HashSet::new());
        for (list, position) in lists {
            let (authors, _) = self.authors_in(list, authors_left)?;
            authors_left = authors_left.saturating_sub(authors.len());
            for author in authors {
                if gathered.len() >= wanted.in_all {
                    return Ok(gathered);
                }
                if self.key(author)?.ban.is_some() {
                    continue;
                }
                // Such an author is read until a trusted act turns up, if there is one.
                let mut awaits_trusted = self.may_be_trusted(author)?;
                let is_stranger = !awaits_trusted;
                let most = if is_stranger { acts_left.max(LEAST_ACTS_READ) } else { ACTS_READ };
                let mut acts = self.facts.scan(Topic::By(list, author), Scan::BackFrom(position));
                let (mut read, mut kept) = (0, 0);
                while (awaits_trusted || read < most && kept < wanted.from_each)
                    && let Some(act) = acts.next().transpose()?
                {
                    read += 1;
                    if let Some(signature) = self.counted_signature(&act, author)?
                        && !seen.contains(&signature.index)
                        && keep(&signature)?
                    {
                        let is_awaited = awaits_trusted && self.trusts(&signature)?;
                        awaits_trusted &= !is_awaited;
                        if is_awaited || read <= most {
                            kept += 1;
                            seen.insert(signature.index);
                            gathered.push(signature);
                        }
                    }
                }
                if is_stranger {
                    acts_left = acts_left.saturating_sub(read);
                }
            }
        }
        Ok(gathered)
    }

    /// The signature with which the author speaks for an act's record, with that act's detail.
    /// `None` if the record is erased.
    pub(super) fn counted_signature(&self, act: &Act, author: Key) -> Answer<Option<Act>, F> {
        if self.is_erased(act.name)? {
            return Ok(None);
        }
        Ok(self.signature_of(act.name, author)?.map(|it| Act { detail: act.detail, ..it }))
    }
}
