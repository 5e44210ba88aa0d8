//! What a read costs, in rows of the index, must not grow with a flood, and bad news that is
//! trusted must stay in sight behind it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use itertools::Itertools;
use tempfile::TempDir;

use super::Reader;
use crate::commons::{Commons, Listing, Paging, Settings};
use crate::identity::{Identity, Key};
use crate::log::{Entry, Time};
use crate::record::{Draft, Kind, Name, Record};
use crate::standing::Act;
use crate::store::Effort;
use crate::wire::{Content, Description, FeedItem};

const TEAM: usize = 0;
/// The team vouches for it.
const MEMBER: usize = 1;
const EVE: usize = 2;
/// Those from here on have no other part.
const CROWD: usize = 10;

fn key(who: usize) -> Key {
    Identity::from_seed(*blake3::hash(&who.to_le_bytes()).as_bytes()).key()
}

fn schema(title: impl ToString) -> Draft {
    let draft = Draft::new(Kind::DedupSchema).with("title", title.to_string());
    draft.with("key", "order id").with("sql_handler", "SELECT 1")
}

fn about(kind: Kind, subject: impl ToString) -> Draft {
    Draft::new(kind).with("subject", subject.to_string())
}

fn attestation(of: Name, verdict: &str, note: usize) -> Draft {
    about(Kind::Attestation, of).with("verdict", verdict).with("body", note.to_string())
}

fn trial(of: Name, verdict: &str, run: usize) -> Draft {
    about(Kind::Trial, of).with("verdict", verdict).with("engine", format!("Run {run}"))
}

fn power(kind: Kind, subject: usize) -> Draft {
    about(kind, key(subject)).with("commons", key(TEAM).to_string())
}

/// A team's schema, which a trusted member has disputed, failed, fixed and reproduced.
struct Scene {
    reader: Reader,
    waiting: Vec<FeedItem>,
    original: Name,
    /// The schema's latest version.
    latest: Name,
    _data: TempDir,
}

impl Scene {
    fn new() -> Self {
        let (data, original) =
            (TempDir::new().unwrap(), schema("Inbox").normalise().unwrap().name());
        let settings = Settings { trust: Some(vec![key(TEAM)]), ..Settings::default() };
        let reader = Reader::open(&data, &settings);
        let mut scene =
            Self { reader, waiting: Vec::new(), original, latest: original, _data: data };
        scene.sign(TEAM, Draft::new(Kind::Profile).with("name", "Team"));
        scene.sign(EVE, Draft::new(Kind::Profile).with("name", "Eve"));
        scene.sign(TEAM, power(Kind::Vouch, MEMBER));
        scene.sign(TEAM, schema("Inbox"));
        scene.sign(MEMBER, attestation(original, "disputed", usize::MAX));
        scene.sign(MEMBER, trial(original, "duplicated", usize::MAX));
        scene.sign(MEMBER, schema("Remedy").with("fixes", original.to_string()));
        scene.sign(MEMBER, about(Kind::Reproduction, original).with("plan", "ours"));
        scene
    }

    /// A copy checks no signature, so these are blank.
    fn sign(&mut self, who: usize, draft: Draft) -> Name {
        let record: Record = draft.normalise().unwrap();
        let entry = Entry {
            index: self.reader.commons.size() + self.waiting.len() as u64,
            kind: record.kind_word().into(),
            name: record.name(),
            signature: crate::identity::Signature::from_bytes([0; 64]),
            signer: key(who),
            time: Time::from_unix(1_700_000_000),
        };
        let (name, content) = (entry.name, Content::Record(record.into()));
        self.waiting.push(FeedItem { entry, content, key_digest: None });
        name
    }

    fn revise(&mut self, number: usize) {
        self.latest = self.sign(TEAM, schema(number).with("supersedes", self.latest.to_string()));
    }

    fn commons(&mut self) -> &Arc<Commons> {
        self.reader.commons.copy(std::mem::take(&mut self.waiting)).unwrap();
        &self.reader.commons
    }

    fn describe(&mut self, name: Name) -> Description {
        self.commons().describe(name, Paging::default()).unwrap()
    }

    /// The rows that each kind of read takes, with nothing cached.
    fn costs(&mut self) -> Vec<(&'static str, u64)> {
        let (original, latest, commons) = (self.original, self.latest, self.commons());
        let (paging, last) = (Paging::default(), commons.entry(commons.size() - 1).unwrap());
        let fleet = Listing::parse([("fleet", key(TEAM).to_string())]).unwrap();
        let view = commons.store.view().unwrap();
        let reads: [(_, &dyn Fn()); 8] = [
            ("first page", &|| drop(commons.details(original, paging).unwrap())),
            ("latest page", &|| drop(commons.details(latest, paging).unwrap())),
            ("history", &|| drop(commons.history(original, paging).unwrap())),
            ("keys", &|| drop([TEAM, EVE].map(|who| commons.key_details(key(who)).unwrap()))),
            ("filters", &|| drop(commons.resolve(&fleet, true).unwrap())),
            ("receipt", &|| drop(commons.entry_status(last.index).unwrap())),
            ("news", &|| drop(commons.judge(&view).news(&Act::from(&last)).unwrap())),
            ("takedown", &|| drop(commons.judge(&view).replaced_by(last.name).unwrap())),
        ];
        let rows = |read: &dyn Fn()| {
            commons.signers.clear();
            commons.briefs.clear();
            commons.selections.clear();
            commons.trusted_lessons.clear();
            commons.trusted_trials.clear();
            Effort::new(u64::MAX, Arc::default()).run(read).unwrap().1
        };
        reads.into_iter().map(|(what, read)| (what, rows(read))).collect()
    }

    fn assert_trusted_word_is_in_sight(&mut self) {
        let said = self.describe(self.latest);
        let disputes =
            if self.latest == self.original { &said.attestations } else { &said.earlier_disputes };
        assert_eq!(
            (disputes.items[0].signer.key, &*disputes.items[0].verdict),
            (key(MEMBER), "disputed")
        );
        let (badge, trial) = (&said.backing.verdicts[0], &said.trials.items[0]);
        assert_eq!((&*badge.verdict, badge.trusted), ("duplicated", true));
        assert_eq!(trial.signers[0].key, key(MEMBER));
        assert_eq!(said.remedies.items[0].title, "Remedy");
        assert_eq!(said.reproductions.items[0].brief.backing.publisher.key, key(MEMBER));
        assert_eq!(self.describe(self.original).current, [self.latest]);
        assert!(self.reader.list(("trial", "once")).is_empty());
    }
}

/// `size` steps must fill every page and window that the flood bears on.
fn assert_bounded(size: usize, step: impl Fn(&mut Scene, usize)) -> Scene {
    let mut scene = Scene::new();
    let [smaller, larger] = [0..size, size..size + size / 2].map(|numbers| {
        numbers.for_each(|number| step(&mut scene, number));
        scene.assert_trusted_word_is_in_sight();
        scene.costs()
    });
    for ((what, before), (_, after)) in smaller.into_iter().zip(larger) {
        // Which look-ups the view remembers depends on the names, so counts vary a little.
        assert!(after <= before + before / 10 + 20, "{what}: {before} rows, and then {after}");
    }
    scene
}

#[test]
fn one_key_cannot_raise_a_cost() {
    assert_bounded(220, |scene, number| {
        let lesson = scene.original;
        let links = ["supersedes", "fixes", "related"].into_iter();
        scene.sign(
            EVE,
            links.fold(schema(number), |draft, link| draft.with(link, lesson.to_string())),
        );
        scene.sign(EVE, about(Kind::Reproduction, lesson).with("plan", number.to_string()));
        scene.sign(EVE, trial(lesson, "duplicated", number));
        scene.sign(
            EVE,
            Draft::new(Kind::Profile).with("name", "Team").with("summary", number.to_string()),
        );
        scene.sign(EVE, attestation(lesson, "disputed", number));
    });
}

#[test]
fn a_crowd_of_signers_and_attesters_cannot_raise_a_cost() {
    let mut scene = assert_bounded(1_010, |scene, number| {
        let lesson = scene.original;
        scene.sign(CROWD + number, schema("Inbox"));
        scene.sign(CROWD + number, attestation(lesson, "disputed", 0));
    });
    let tally = scene.describe(scene.original).backing.tally;
    assert_eq!((tally.disputed, tally.trusted.disputed, tally.complete), (1_001, 1, false));
}

#[test]
fn a_crowd_of_fixes_trials_retractions_and_grants_cannot_raise_a_cost() {
    assert_bounded(310, |scene, number| {
        let (lesson, who) = (scene.original, CROWD + number);
        scene.sign(who, schema(number).with("fixes", lesson.to_string()));
        scene.sign(who, about(Kind::Retraction, lesson));
        scene.sign(who, power(Kind::Vouch, TEAM));
        scene.sign(who, power(Kind::Delegation, TEAM).with("until", "2030-01-01T00:00:00Z"));
        scene.sign(EVE, power(Kind::Vouch, who));
        scene.sign(who, trial(lesson, "duplicated", number));
    });
}

#[test]
fn a_teams_jobs_cannot_raise_a_cost_or_bury_a_failure() {
    assert_bounded(220, |scene, number| {
        let (lesson, job) = (scene.original, CROWD + number);
        scene.sign(TEAM, power(Kind::Delegation, job).with("until", "2030-01-01T00:00:00Z"));
        let profile = Draft::new(Kind::Profile).with("name", "Team");
        scene.sign(job, profile.with("parent", key(TEAM).to_string()));
        scene.sign(job, schema("Inbox"));
        scene.sign(job, trial(lesson, "once", number));
        scene.sign(job, attestation(lesson, "confirmed", 0));
    });
}

#[test]
fn a_long_history_costs_no_more_and_sheds_nothing() {
    let mut scene = assert_bounded(200, Scene::revise);
    assert_eq!(scene.reader.list(("trial", "duplicated")), [scene.latest].into());
    let (mut versions, mut paging) = (Vec::new(), Some(Paging::default()));
    while let Some(wanted) = paging {
        let page = scene.reader.commons.describe(scene.latest, wanted).unwrap().versions;
        versions.extend(page.items);
        paging =
            page.next.map(|it| Paging::parse(Some("versions"), Some(&it.to_string())).unwrap());
    }
    assert_eq!((versions.len(), versions.iter().unique().count()), (301, 301));

    // What is said late of an old version counts too, and a fork far from both ends is found.
    scene.sign(EVE, attestation(versions[150], "disputed", 0));
    let fork = scene.sign(TEAM, schema("Fork").with("supersedes", versions[200].to_string()));
    let said = scene.describe(scene.latest);
    assert_eq!((said.backing.tally.disputed_earlier, said.current), (2, vec![fork, scene.latest]));
    assert_eq!(scene.describe(fork).backing.tally.disputed_earlier, 1);
}

#[test]
fn a_long_read_waits_its_turn_while_short_ones_go_on() {
    let mut scene = Scene::new();
    (0..150).for_each(|number| scene.revise(number));
    let (commons, name) = (scene.commons().clone(), scene.latest);
    scene.reader.runtime.block_on(async {
        let turns = commons.long_reads.available_permits() as u32;
        let all_turns = commons.long_reads.acquire_many(turns).await.unwrap();
        let (stopped, mut was_stopped) = tokio::sync::mpsc::unbounded_channel();
        let mut long = Box::pin(commons.read(move |commons| {
            let history = commons.history(name, Paging::default());
            stopped.send(history.is_err()).unwrap();
            history
        }));
        assert!((&mut long).now_or_never().is_none());
        assert_eq!(was_stopped.recv().await, Some(true));
        commons.read(|commons| commons.key_details(key(TEAM))).await.unwrap();
        assert!((&mut long).now_or_never().is_none());
        drop(all_turns);
        assert_eq!(long.await.unwrap().versions.items.len(), 100);
    });
}

#[test]
fn a_read_stops_when_its_caller_has_gone() {
    let mut scene = Scene::new();
    let (commons, name) = (scene.commons().clone(), scene.latest);
    let ((tell, told), has_gone) = (std::sync::mpsc::channel(), Arc::new(AtomicBool::new(false)));
    let (_context, gone) = (scene.reader.runtime.enter(), has_gone.clone());
    let mut read = Box::pin(commons.blocking(move |commons| {
        tell.send(commons.describe(name, Paging::default()).is_ok()).unwrap();
        while !gone.load(Ordering::Acquire) {
            std::thread::yield_now();
        }
        tell.send(commons.describe(name, Paging::default()).is_ok()).unwrap();
        Ok(())
    }));
    assert!((&mut read).now_or_never().is_none());
    assert_eq!(told.recv(), Ok(true));
    drop(read);
    has_gone.store(true, Ordering::Release);
    assert_eq!(told.recv(), Ok(false));
}
