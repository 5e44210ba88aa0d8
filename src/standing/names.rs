//! What a key is called, and whether that could be taken for another's name.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::{Act, Answer, Facts, Judge, Topic, find};
use crate::identity::Key;
use crate::record::Kind;
use crate::wire::{LookAlike, Standing};

const FINGERPRINT_LENGTH: usize = 12;
/// Of the profiles with one look, this many of the earliest and of the latest are examined. Every
/// job of one team may go by the same name.
const NAMESAKES_EXAMINED: usize = 25;
/// The same, when someone looks a key up by its name.
const NAMESAKES_SEARCHED: usize = 100;
/// Of one key's profiles.
const PROFILES_EXAMINED: usize = 100;
const LOOK_ALIKES_GIVEN: usize = 5;

impl<F: Facts> Judge<'_, F> {
    /// The key's latest profile, whether or not a takedown keeps it superseded.
    pub fn latest_profile(&self, key: Key) -> Answer<Option<Act>, F> {
        self.first_sound(self.facts.newest_first(Topic::Profiles(key)).take(PROFILES_EXAMINED))
    }

    /// The profile that the key goes by.
    pub fn profile(&self, key: Key) -> Answer<Option<Act>, F> {
        let Some(latest) = self.latest_profile(key)? else { return Ok(None) };
        Ok((self.standing(&latest)? == Standing::Current).then_some(latest))
    }

    pub fn is_hosted(&self, key: Key) -> Answer<bool, F> {
        let profiles = self.facts.oldest_first(Topic::HostedProfiles(key));
        Ok(self.first_sound(profiles.take(PROFILES_EXAMINED))?.is_some())
    }

    /// Other authors' keys that go by a name like this one, or did before this key took it. Who was
    /// first proves little, so all are marked, unless they are trusted.
    pub fn look_alikes(&self, key: Key, name: &str) -> Answer<Vec<LookAlike>, F> {
        if self.trusts_key(key)? {
            return Ok(Vec::new());
        }
        let (namesakes, author) =
            (self.namesakes(name, NAMESAKES_EXAMINED)?, self.key(key)?.author);
        let taken_at = namesakes.iter().find(|it| it.signer == key).map_or(u64::MAX, |it| it.index);
        let mut alike = Vec::<LookAlike>::new();
        for profile in namesakes {
            let other = self.key(profile.signer)?;
            let is_new = other.author != author && alike.iter().all(|it| it.key != profile.signer);
            if is_new
                && (profile.index < taken_at
                    || self.profile(profile.signer)?.is_some_and(|it| it.name == profile.name))
            {
                alike.push(LookAlike {
                    key: profile.signer,
                    first_seen: other.declared.unwrap_or(profile).time,
                });
            }
            if alike.len() == LOOK_ALIKES_GIVEN {
                break;
            }
        }
        Ok(alike)
    }

    /// Another author's key that had a name like this one first, if that can be told.
    pub fn resembles(&self, key: Key, name: &str) -> Answer<Option<Key>, F> {
        let namesakes = self.facts.oldest_first(Topic::Namesakes(look_of(name)));
        let Some(first) = self.first_sound(namesakes.take(NAMESAKES_EXAMINED))? else {
            return Ok(None);
        };
        if self.key(first.signer)?.author == self.key(key)?.author {
            return Ok(None);
        }
        for profile in self.facts.oldest_first(Topic::Profiles(key)).take(PROFILES_EXAMINED) {
            let profile = profile?;
            // It may have had this very name.
            if profile.index < first.index && self.is_erased(profile.name)? {
                return Ok(None);
            }
        }
        Ok(Some(first.signer))
    }

    /// Another author's key whose fingerprint is in the name.
    pub fn borrowed_fingerprint(&self, key: Key, name: &str) -> Answer<Option<Key>, F> {
        let (plain, author) = (plain(name), self.key(key)?.author);
        for run in plain.as_bytes().windows(FINGERPRINT_LENGTH) {
            for declared in
                self.facts.oldest_first(Topic::Fingerprint(*blake3::hash(run).as_bytes()))
            {
                let declared = declared?;
                if self.key(declared.signer)?.author != author {
                    return Ok(Some(declared.signer));
                }
            }
        }
        Ok(None)
    }

    /// The keys with this fingerprint, or that now go by a name like this. Oldest first.
    pub fn keys_called(&self, words: &str) -> Answer<Vec<Key>, F> {
        let declared = self.facts.oldest_first(Topic::Fingerprint(fingerprint_hash(words)));
        let mut keys: Vec<Key> = declared.map_ok(|profile| profile.signer).try_collect()?;
        for profile in self.namesakes(words, NAMESAKES_SEARCHED)? {
            if self.profile(profile.signer)?.is_some_and(|current| current.name == profile.name) {
                keys.push(profile.signer);
            }
        }
        Ok(keys.into_iter().unique().collect())
    }

    /// Those that count among the earliest and the latest profiles with this look, oldest first.
    fn namesakes(&self, name: &str, from_each_end: usize) -> Answer<Vec<Act>, F> {
        let topic = Topic::Namesakes(look_of(name));
        let mut ends: Vec<Act> =
            self.facts.oldest_first(topic).take(from_each_end).try_collect()?;
        if ends.len() == from_each_end {
            for profile in self.facts.newest_first(topic).take(from_each_end) {
                ends.push(profile?);
            }
        }
        let ends = ends.into_iter().sorted_by_key(|profile| profile.index).dedup();
        ends.map(|profile| self.if_sound(profile)).flatten_ok().collect()
    }

    fn first_sound(
        &self,
        profiles: impl Iterator<Item = Answer<Act, F>>,
    ) -> Answer<Option<Act>, F> {
        find(profiles, |profile| self.if_sound(profile))
    }

    fn if_sound(&self, profile: Act) -> Answer<Option<Act>, F> {
        let is_void = self.void(&profile, Some(Kind::Profile))?.is_some();
        Ok((!is_void && !self.is_erased(profile.name)?).then_some(profile))
    }
}

/// A hash that is equal for names that a reader could take for one another (Unicode TS 39).
pub(super) fn look_of(name: &str) -> [u8; 32] {
    // A capital I looks like an l, and is an i: all three are made one.
    let folded = unicode_security::skeleton(name).collect::<String>().to_lowercase();
    let look: String = unicode_security::skeleton(&folded)
        .filter(|character| character.is_alphanumeric())
        .map(|character| if character == 'i' { 'l' } else { character })
        .collect();
    *blake3::hash(if look.is_empty() { name } else { &look }.as_bytes()).as_bytes()
}

pub(super) fn fingerprint_hash(fingerprint: &str) -> [u8; 32] {
    *blake3::hash(plain(fingerprint).as_bytes()).as_bytes()
}

/// Its letters and digits in lower-case ASCII, with what only looks like one made into it.
fn plain(text: &str) -> String {
    let ascii = text.nfkc().flat_map(|character| match character {
        plain if plain.is_ascii() => vec![plain],
        other => unicode_security::skeleton(&other.to_string()).collect(),
    });
    ascii.filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase()).collect()
}
