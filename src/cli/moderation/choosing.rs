//! Which further records a takedown erases, or offers to. A takedown cannot be undone, so what may
//! be someone else's is only named, and what a key's owner signed before a theft is not even that.

use itertools::Itertools;

use crate::cli::{Failure, output};
use crate::client::Client;
use crate::client::http::if_served;
use crate::identity::Key;
use crate::log::Time;
use crate::record::{Kind, Name};
use crate::wire::{Backing, Description};

/// Erasing a record takes it from all its signers, so one that others signed too is only named.
pub fn signed_only_by(key: Key, client: &Client) -> Result<Vec<Name>, Failure> {
    let list = |by| client.list_all(&[(by, &key.to_string()), ("kind", "any"), ("all", "true")]);
    let (mut found, mut by_delegates) = (list("signer")?, list("fleet")?);
    by_delegates.retain(|it| it.brief.backing.publisher.delegate_of == Some(key));
    found.append(&mut by_delegates);
    let erasable = found
        .iter()
        .map(|it| &it.brief)
        .unique_by(|it| it.name)
        .filter(|it| Kind::from_word(&it.kind).is_some_and(Kind::can_be_erased));
    let (owners, erasable): (Vec<_>, Vec<_>) =
        erasable.partition(|it| is_before_theft(&it.backing, it.time) == Some(true));
    mention_owners(owners.len());
    let (own, shared): (Vec<_>, Vec<_>) = erasable.into_iter().partition(|it| it.signers == 1);
    if !shared.is_empty() {
        let list = shared.iter().map(|brief| brief.name.short()).join(" ");
        output::notice(format_args!(
            "others have signed these too, so they stay unless you name them: {list}"
        ));
    }
    Ok(own.iter().map(|brief| brief.name).collect())
}

/// A record's other versions that are not erased, and are its author's alone.
pub struct Versions {
    earlier: Vec<Name>,
    later: Vec<Name>,
    /// Its author, if that key may have been stolen and nobody has said when.
    suspect: Option<Key>,
}

impl Versions {
    /// Anyone can sign a lesson and then supersede it, so a version that is another's too is only
    /// named. `None` if the record itself is erased.
    pub fn of(name: Name, client: &Client) -> Result<Option<Self>, Failure> {
        let Some(Description { backing: named, versions: mut page, entries, .. }) =
            if_served(client.describe(name))?
        else {
            return Ok(None);
        };
        let mut versions = std::mem::take(&mut page.items);
        while let Some(cursor) = page.next {
            page = client.describe_from(name, "versions", &cursor.to_string())?.versions;
            page.next = page.next.filter(|next| *next < cursor);
            versions.append(&mut page.items);
        }
        let Some(first) = entries.first() else { return Ok(None) };
        let (author, theft) = (named.author(), is_before_theft(&named, first.time));
        let is_suspect = [author, &named.publisher]
            .iter()
            .any(|it| theft.is_none() && (it.compromised || it.revoked.is_some() && !it.retired));
        let suspect = is_suspect.then_some(named.publisher.key);
        let mut own = Self { earlier: Vec::new(), later: Vec::new(), suspect };
        let (mut owners, mut shared) = (0, Vec::new());
        for version in versions.into_iter().filter(|version| *version != name) {
            let said = if_served(client.describe(version))?;
            let Some((backing, entry)) =
                said.as_ref().and_then(|it| Some((&it.backing, it.entries.first()?)))
            else {
                continue;
            };
            if theft == Some(false) && is_before_theft(backing, entry.time) != Some(false) {
                owners += 1;
            } else if backing.author().key != author.key
                || backing.authors > 1
                || backing.void.is_some() != named.void.is_some()
            {
                shared.push(version);
            } else if entry.index < first.index {
                own.earlier.push(version);
            } else {
                own.later.push(version);
            }
        }
        mention_owners(owners);
        if !shared.is_empty() {
            output::notice(format_args!(
                "these versions of {} may be someone else's work, so they stay unless you name them: {}",
                name.short(),
                shared.iter().map(Name::short).join(" ")
            ));
        }
        Ok(Some(own))
    }

    pub fn all(self) -> Vec<Name> {
        [self.later, self.earlier].concat()
    }

    /// For a moderator who did not ask for them.
    pub fn worth_offering(self, is_vandalism: bool) -> Vec<Name> {
        match self.suspect {
            Some(key) if !(self.earlier.is_empty() && self.later.is_empty()) => {
                output::notice(format_args!(
                    "its key may have been stolen, so its other versions may be the owner's, and \
                     stay. The key's parent can undo what a thief signed:\n  \
                     cairn revoke {key} --since TIME"
                ));
                Vec::new()
            }
            _ if is_vandalism => self.later,
            _ => self.all(),
        }
    }
}

/// `None` unless a parent has said since when the signer's key, or its author's, was stolen.
fn is_before_theft(backing: &Backing, signed: Time) -> Option<bool> {
    let thefts = [backing.publisher.stolen_since, backing.author().stolen_since];
    thefts.into_iter().flatten().min().map(|since| signed < since)
}

fn mention_owners(count: usize) {
    if count > 0 {
        let count = output::count(count, "record", "records");
        output::notice(format_args!(
            "keeping {count} that the key's owner signed, and not the thief"
        ));
    }
}
