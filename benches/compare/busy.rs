//! Reading from a commons that has other work: statements, a large fleet, or a shared database.

use std::path::Path;
use std::time::{Duration, Instant};

use cairn::record::{Draft, Kind};
use cairn::wire::Envelope;
use rayon::prelude::*;

use crate::Outcome;
use crate::baselines::Postgres;
use crate::corpus::{self, Corpus};
use crate::load::{self, Posts};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{self, repeat};
use crate::subject::Subject;

const HOT_PAGES: usize = 1_000;
const BETWEEN_ATTESTATIONS: Duration = Duration::from_millis(100);
const FLEET_KEYS: usize = 5_000;
/// Past the numbers of the corpus' own signers and records.
const FLEET_START: usize = 1 << 40;

pub fn measure(records: usize, corpus: &Corpus, scratch: &Path) -> Outcome<()> {
    let mut on_files = Subject::holding(records, corpus, scratch, Vec::new())?;
    report::heading(&format!("With {records} records"), "Cairn", "Baseline");

    let mut attested = HOT_PAGES..;
    let rates = repeat(|| {
        let idle = on_files.read(HOT_PAGES)?.rate;
        Ok([read_while_attesting(&on_files, corpus, &mut attested)?, idle])
    })?;
    report::ratio("hot pages, with ten attestations a second; idle", rates, "/s", AtLeast(0.9));

    let fleet = enlist_fleet(&on_files, corpus)?;
    let millis = |filter: &str| on_files.search(filter, load::SECONDS).map(|it| 1e3 / it.rate);
    let times = repeat(|| Ok([millis(&format!("&fleet={fleet}"))?, millis("")?]))?;
    report::ratio("a search in a fleet of 5,000 keys; in all", times, " ms", AtMost(5.0));

    let (postgres, elsewhere) = (Postgres::fresh()?, tempfile::tempdir_in(scratch)?);
    let flags = postgres.flags(elsewhere.path());
    let mut on_postgres = Subject::holding(records, corpus, elsewhere.path(), flags)?;
    let rates = repeat(|| {
        let shared = on_postgres.read_while_publishing()?.rate;
        postgres.rest()?;
        Ok([shared, on_files.read_while_publishing()?.rate])
    })?;
    report::ratio("hot pages while publishing, on PostgreSQL; on files", rates, "/s", AtLeast(0.5));
    Ok(())
}

/// The hot pages' own authors attest other lessons, each a new one.
fn read_while_attesting(
    subject: &Subject,
    corpus: &Corpus,
    lessons: &mut impl Iterator<Item = usize>,
) -> Outcome<f64> {
    let (address, pages) = (&*subject.server.address, subject.pages(HOT_PAGES));
    std::thread::scope(|scope| {
        let reader =
            scope.spawn(|| load::read(address, &pages, load::SECONDS).map_err(|it| it.to_string()));
        for number in lessons.take_while(|_| !reader.is_finished()) {
            let next = Instant::now() + BETWEEN_ATTESTATIONS;
            let draft = Draft::new(Kind::Attestation)
                .with("subject", corpus.record(number).name().to_string())
                .with("verdict", "confirmed");
            let envelope = Envelope::sign(draft.normalise()?, corpus.signer(number + 1));
            Posts::new("/api/records", [envelope.to_json()].into_iter()).send(&[address], 1)?;
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
        }
        Ok(reader.join().expect("reading does not panic")?.rate)
    })
}

/// Declares keys with a lesson each, and returns the key that vouches for them all.
fn enlist_fleet(subject: &Subject, corpus: &Corpus) -> Outcome<String> {
    let (parent, commons) = (corpus.signer(0), subject.server.text("/log/did")?);
    let sign =
        |draft: Draft, signer: &_| Envelope::sign(draft.normalise().expect("it is valid"), signer);
    let enlist = |number: usize| {
        let member = corpus::identity(number);
        let profile = Draft::new(Kind::Profile)
            .with("name", format!("Job {number}"))
            .with("parent", parent.key().to_string());
        let vouch = Draft::new(Kind::Vouch)
            .with("subject", member.key().to_string())
            .with("commons", commons.trim());
        [
            sign(profile, &member),
            sign(vouch, parent),
            Envelope::sign(corpus.record(number), &member),
        ]
    };
    let members: Vec<_> =
        (FLEET_START..FLEET_START + FLEET_KEYS).into_par_iter().map(enlist).collect();
    // Batches are sent side by side, so each stage must have ended before the next begins.
    for stage in 0..3 {
        subject.server.fill(&members.iter().map(|it| it[stage].clone()).collect::<Vec<_>>())?;
    }
    let found = subject.server.text(&format!("/api/records?limit=1&fleet={}", parent.key()))?;
    let is_listed = members.iter().any(|it| found.contains(&it[2].record.name().to_string()));
    assert!(is_listed, "the fleet's newest lesson should be a member's: {found}");
    Ok(parent.key().to_string())
}
