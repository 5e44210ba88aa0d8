//! The topics that each entry bears on. Nothing is judged here, and a kind or a field that this
//! release does not know is filed nowhere.

use super::names::{fingerprint_hash, look_of};
use super::{Act, Attested, Declaration, Detail, Link, Topic, Tried};
use crate::log::{Entry, Time};
use crate::record::{Fingerprints, Kind, Name, Record};

/// `record` is `None` if it was erased. `is_first` says whether this is the record's first entry.
pub fn topics(entry: &Entry, record: Option<&Record>, is_first: bool) -> Vec<(Topic, Act)> {
    let (act, kind, mut filed) = (Act::from(entry), entry.known_kind(), Vec::new());
    if !is_first {
        filed.extend([(Topic::Cosigners(act.name), act), (Topic::CosignedBy(act.signer), act)]);
    }
    // Even an erased profile keeps its place among its signer's.
    if kind == Some(Kind::Profile) {
        let is_hosted = record.is_some_and(|profile| !profile.list("custody").is_empty());
        let detail = if is_hosted { Detail::Hosted } else { Detail::Nothing };
        filed.push((Topic::Profiles(act.signer), Act { detail, ..act }));
    }
    let (Some(record), Some(kind)) = (record, kind) else { return filed };
    if is_first {
        filed.extend(links(act, kind, record));
    }
    if let Some(path) = record.synced_from() {
        filed.extend([(Topic::synced(&path), act), (Topic::collection(path.collection()), act)]);
    }
    let said = statement(act, kind, record);
    filed.extend(said.into_iter().map(|(topic, detail)| (topic, Act { detail, ..act })));
    if let (Kind::Takedown, Some(erased)) = (kind, record.subject()) {
        let kept = Act { name: erased, detail: Detail::Kept, ..act };
        filed.extend(record.names("superseded").flat_map(|earlier| revision(kept, earlier)));
        filed.extend(erased_text(kept, record));
    }
    filed
}

/// For a key's first profile.
pub fn declaration(entry: &Entry, profile: Option<&Record>) -> (Declaration, Topic) {
    let parent = profile.and_then(|profile| profile.key("parent"));
    let declared = Declaration { profile: entry.into(), parent, was_erased: profile.is_none() };
    (declared, Topic::Fingerprint(fingerprint_hash(&entry.signer.fingerprint())))
}

/// A text is refused from everyone, or a new key would bring it back. But abuse is often a copy of
/// someone's honest lesson under another title, and its takedown must not shut that author out.
fn erased_text(erased: Act, takedown: &Record) -> Option<(Topic, Act)> {
    let kept = Fingerprints::kept_by(takedown);
    let spares_others = takedown.get("reason") == Some("abuse") || kept.is_short();
    let detail = if spares_others { Detail::SignersOnly } else { Detail::Nothing };
    Some((Topic::erased_text(kept.text()?), Act { detail, ..erased }))
}

/// Links belong to a record, so they are filed once.
fn links(first: Act, kind: Kind, record: &Record) -> Vec<(Topic, Act)> {
    let mut filed = Vec::new();
    if kind.field("supersedes").is_some() {
        filed.extend(record.names("supersedes").flat_map(|earlier| revision(first, earlier)));
    }
    for link in Link::ALL.into_iter().filter(|_| kind.is_lesson()) {
        filed.extend(record.names(link.field()).map(|to| (Topic::Links(to, link), first)));
    }
    filed
}

fn revision(later: Act, earlier: Name) -> [(Topic, Act); 2] {
    let backwards = Act { name: earlier, ..later };
    [(Topic::Successors(earlier), later), (Topic::Predecessors(later.name), backwards)]
}

/// A statement speaks for each of its signers.
fn statement(act: Act, kind: Kind, record: &Record) -> Vec<(Topic, Detail)> {
    let (by, verdict) = (act.signer, record.get("verdict"));
    let time = |field| record.unix_time(field).map(Time::from_unix);
    match (kind, record.subject(), record.key("subject")) {
        (Kind::Profile, ..) => vec![(Topic::Namesakes(look_of(record.title())), Detail::Nothing)],
        (Kind::Attestation, Some(lesson), _) => {
            let verdict = Attested::ALL.into_iter().find(|known| known.word() == verdict);
            vec![(
                Topic::Attestations(lesson),
                Detail::Attested(verdict.unwrap_or(Attested::Unknown)),
            )]
        }
        (Kind::Trial, Some(schema), _) => {
            let verdict = Tried::ALL.into_iter().find(|known| known.word() == verdict);
            let tried = Detail::Tried {
                verdict: verdict.unwrap_or(Tried::Unknown),
                suite: record.get("suite").and_then(|suite| suite.parse().ok()),
                has_warning: !record.list("warning").is_empty(),
            };
            vec![(Topic::Trials(schema), tried), (Topic::TrialsBy(by), tried)]
        }
        (Kind::Reproduction, Some(of), _) => vec![
            (Topic::Reproductions(of), Detail::Nothing),
            (Topic::ReproductionsBy { by, of }, Detail::Nothing),
        ],
        (Kind::Retraction, Some(subject), _) => {
            vec![(Topic::Retractions(subject), Detail::Nothing)]
        }
        (Kind::Takedown, Some(subject), _) => {
            vec![(
                Topic::Takedowns(subject),
                record.key("parent").map_or(Detail::Nothing, Detail::Key),
            )]
        }
        (Kind::Vouch, _, Some(of)) => vec![
            (Topic::Vouches { by, of }, Detail::Nothing),
            (Topic::VouchesFor(of), Detail::Nothing),
            (Topic::VouchesBy(by), Detail::Key(of)),
        ],
        (Kind::Delegation, _, Some(to)) => vec![
            (Topic::Delegations { by, to }, Detail::Until(time("until").unwrap_or_default())),
            (Topic::DelegationsTo(to), Detail::Nothing),
            (Topic::DelegationsBy(by), Detail::Key(to)),
        ],
        (Kind::Ban, _, Some(subject)) => vec![(Topic::Bans(subject), Detail::Nothing)],
        (Kind::Revocation, _, Some(subject)) => {
            let reason = match record.get("reason") {
                None => Detail::Nothing,
                Some("retired") => Detail::Retired,
                Some("compromised") => Detail::Compromised { since: time("since") },
                // A reason that this release does not know is not taken for a harmless one.
                Some(_) => Detail::Compromised { since: None },
            };
            vec![(Topic::Revocations(subject), reason)]
        }
        _ => Vec::new(),
    }
}
