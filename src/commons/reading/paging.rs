//! The lists about a record. Strangers can lengthen each, so each comes a page at a time.

use crate::standing::Link;
use crate::wire::{Code, Page, Problem};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    Signers,
    Attestations,
    EarlierDisputes,
    Trials,
    Reproductions,
    Remedies,
    Versions,
    LinksHere(Link),
}

impl List {
    pub fn all() -> impl Iterator<Item = Self> {
        let own = [
            Self::Signers,
            Self::Attestations,
            Self::EarlierDisputes,
            Self::Trials,
            Self::Reproductions,
            Self::Remedies,
            Self::Versions,
        ];
        own.into_iter().chain(Link::ALL.map(Self::LinksHere))
    }

    /// Its name in a query string.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Signers => "entries",
            Self::Attestations => "attestations",
            Self::EarlierDisputes => "earlier_disputes",
            Self::Trials => "trials",
            Self::Reproductions => "reproductions",
            Self::Remedies => "remedies",
            Self::Versions => "versions",
            Self::LinksHere(link) => link.field(),
        }
    }

    pub(in crate::commons) fn page_size(self) -> usize {
        match self {
            Self::Signers | Self::Versions => 100,
            _ => 20,
        }
    }
}

/// Which list to continue, and from where. The others show their first page.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Paging(Option<(List, u64)>);

impl Paging {
    pub fn parse(list: Option<&str>, cursor: Option<&str>) -> Result<Self, Problem> {
        let Some(cursor) = cursor else { return Ok(Self(None)) };
        let list = List::all().find(|known| known.as_str() == list.unwrap_or("entries"));
        let paging = list.zip(cursor.parse().ok()).map(|paging| Self(Some(paging)));
        paging.ok_or_else(|| {
            Problem::new(Code::Malformed, "list or cursor is not one that a page gave.")
        })
    }

    pub(in crate::commons) fn of(self, wanted: List) -> Option<u64> {
        self.0.filter(|(list, _)| *list == wanted).map(|(_, cursor)| cursor)
    }

    /// A page of `all`, which may be in any order. A cursor is the entry that the page begins with,
    /// so it keeps its place while others publish. `show` may pass over an item.
    pub(in crate::commons) fn page<A, T>(
        self,
        list: List,
        all: &[A],
        index_of: impl Fn(&A) -> u64,
        show: impl Fn(&A) -> Result<Option<T>, Problem>,
    ) -> Result<Page<T>, Problem> {
        // If that entry has since left the list, starting again repeats items rather than skip any.
        let start =
            self.of(list).and_then(|cursor| all.iter().position(|it| index_of(it) == cursor));
        let rest = &all[start.unwrap_or(0)..];
        let items = rest.iter().take(list.page_size()).filter_map(|item| show(item).transpose());
        Ok(Page {
            items: items.collect::<Result<_, _>>()?,
            next: rest.get(list.page_size()).map(index_of),
        })
    }
}
