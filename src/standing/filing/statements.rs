//! Where statements are filed: those about a record, and those about a key.

use itertools::Itertools;

use super::Filing;
use super::authorship::possible_authors;
use crate::log::Time;
use crate::record::{Fingerprints, Kind, Record};
use crate::standing::topics::{text_hash, trials_hash};
use crate::standing::{
    Act, Answer, Attested, ChainPlace, Detail, Facts, Held, Shared, Topic, Tried, picked,
};

impl<F: Facts> Filing<'_, F> {
    /// A statement about a record. It speaks for each of its signers.
    pub(super) fn statement(&mut self, kind: Kind, record: &Record) -> Answer<(), F> {
        let Some(subject) = record.subject() else { return Ok(()) };
        let (act, word, about) = (self.act, record.get("verdict"), self.facts.held(subject)?);
        let ChainPlace { start, depth } =
            about.map_or(ChainPlace::start_of(subject), |it| it.chain);
        match kind {
            Kind::Attestation => {
                let verdict = Attested::ALL.into_iter().find(|known| known.word() == word);
                let detail = Detail::Attested(verdict.unwrap_or(Attested::Unknown));
                self.share(Shared::Attestations(subject), act.index, detail, true);
                if verdict == Some(Attested::Disputed) {
                    self.share(Shared::Disputes(start), depth, detail, true);
                }
            }
            Kind::Trial => {
                let verdict = Tried::ALL.into_iter().find(|known| known.word() == word);
                let (verdict, has_warning) =
                    (verdict.unwrap_or(Tried::Unknown), !record.list("warning").is_empty());
                let suite = record.get("suite").and_then(|suite| suite.parse().ok());
                let detail = Detail::Tried { verdict, suite, has_warning };
                let of = trials_hash(start, about.and_then(|it| it.design));
                self.share(Shared::Trials { of, verdict, has_warning }, depth, detail, true);
                if self.is_first() {
                    self.add(Topic::Trials(subject), detail);
                }
                for (author, tried) in self.authors.clone().into_iter().cartesian_product(about) {
                    self.put(
                        Topic::TriedBy(author),
                        tried.first.index,
                        Act { name: subject, ..act },
                    );
                }
            }
            Kind::Reproduction => {
                self.share(Shared::Reproductions(start), depth, Detail::Nothing, true)
            }
            Kind::Retraction => {
                self.share(Shared::Retractions(subject), act.index, Detail::Nothing, true)
            }
            Kind::Takedown => {
                let parent = record.key("parent").map_or(Detail::Nothing, Detail::Key);
                self.add(Topic::Takedowns(subject), parent);
                about.map_or(Ok(()), |erased| self.kept(&erased, record))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// What a takedown says for the record that it erases, and so for each of that record's authors.
    fn kept(&mut self, erased: &Held, takedown: &Record) -> Answer<(), F> {
        let (name, index) = (erased.first.name, self.act.index);
        let kept = Act { name, detail: Detail::Kept, ..self.act };
        let mut voices = match erased.kind {
            Some(Kind::Profile) => vec![erased.first.signer],
            _ => possible_authors(self.facts, erased.first.signer)?,
        };
        let cosigners = self.facts.oldest_first(Topic::Authors(Shared::Cosigners(name)));
        picked(cosigners, |it| Ok(it.key())).process_results(|later| voices.extend(later))?;

        // A text is refused from everyone, or a new key would bring it back. But abuse is often a
        // copy of an honest lesson under another title, whose author must not be shut out.
        let fingerprints = Fingerprints::kept_by(takedown);
        let text = fingerprints.text().map(text_hash);
        let spares_others = takedown.get("reason") == Some("abuse") || fingerprints.is_short();
        if let Some(text) = text.filter(|_| !spares_others) {
            self.put(Topic::ErasedText(text), index, kept);
        }
        for earlier in takedown.names("superseded") {
            self.put(Topic::Predecessors(name), index, Act { name: earlier, ..kept });
        }
        for voice in voices.into_iter().unique() {
            self.put(Topic::ErasedFrom(voice), index, kept);
            if let Some(text) = text.filter(|_| spares_others) {
                self.put(Topic::By(Shared::ErasedText(text), voice), index, kept);
            }
            // In the erased record's own place, so that later revisions stay later.
            for earlier in takedown.names("superseded") {
                self.put(Topic::By(Shared::Successors(earlier), voice), erased.first.index, kept);
            }
        }
        Ok(())
    }

    /// A statement about a key.
    pub(super) fn power(&mut self, kind: Kind, record: &Record) {
        let (by, Some(subject)) = (self.act.signer, record.key("subject")) else { return };
        let time = |field| record.unix_time(field).map(Time::from_unix);
        match kind {
            Kind::Vouch => {
                let pair = Topic::Vouches { by, of: subject };
                self.add(pair, Detail::Nothing);
                self.add_unless(pair, Topic::VouchesFor(subject), Detail::Nothing);
                self.add_unless(pair, Topic::VouchesBy(by), Detail::Key(subject));
            }
            Kind::Delegation => {
                let pair = Topic::Delegations { by, to: subject };
                self.add(pair, Detail::Until(time("until").unwrap_or_default()));
                self.add_unless(pair, Topic::DelegationsTo(subject), Detail::Nothing);
                self.add_unless(pair, Topic::DelegationsBy(by), Detail::Key(subject));
            }
            Kind::Ban => self.add(Topic::Bans(subject), Detail::Nothing),
            Kind::Revocation => {
                let reason = match record.get("reason") {
                    None => Detail::Nothing,
                    Some("retired") => Detail::Retired,
                    Some("compromised") => Detail::Compromised { since: time("since") },
                    // A reason that this release does not know is not taken for a harmless one.
                    Some(_) => Detail::Compromised { since: None },
                };
                self.add(Topic::Revocations(subject), reason);
                if let Some(successor) = record.key("successor") {
                    self.add(Topic::Handovers(subject), Detail::Key(successor));
                }
            }
            _ => {}
        }
    }
}
