//! A commons to flood, and the timing of what it serves.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cairn::record::{Draft, Kind, Name};
use cairn::wire::Envelope;
use rayon::prelude::*;

use crate::Outcome;
use crate::corpus::identity;
use crate::process::Server;

/// It is trusted, and it moderates.
pub const TEAM: usize = 0;
pub const BYSTANDER: usize = 1;
pub const SAMPLES: usize = 31;
const CONNECTIONS: usize = 32;

pub struct Commons {
    pub server: Server,
    key: String,
    client: ureq::Agent,
    pub folder: tempfile::TempDir,
}

impl Commons {
    pub fn start(scratch: &Path) -> Outcome<Self> {
        let folder = tempfile::tempdir_in(scratch)?;
        let server = Server::start(folder.path().join("data"), &flags())?;
        let key = server.text("/log/did")?.trim().to_owned();
        let commons = Self { server, key, client: ureq::agent(), folder };
        commons.declare(TEAM..BYSTANDER + 1)?;
        Ok(commons)
    }

    pub fn declare(&self, keys: std::ops::Range<usize>) -> Outcome<()> {
        self.fill(keys, |who| (who, profile(who)))
    }

    pub fn fill(
        &self,
        numbers: std::ops::Range<usize>,
        entry: impl Fn(usize) -> (usize, Draft) + Sync,
    ) -> Outcome<()> {
        let signed = numbers.into_par_iter().map(&entry).map(|(who, draft)| sign(who, &draft));
        self.server.fill(&signed.collect::<Vec<_>>())
    }

    pub fn about(&self, kind: Kind, subject: usize) -> Draft {
        Draft::new(kind)
            .with("subject", identity(subject).key().to_string())
            .with("commons", &self.key)
    }

    pub fn publish(&self, who: usize, draft: Draft) -> Outcome<()> {
        let request = self.client.post(format!("http://{}/api/records", self.server.address));
        request.send(sign(who, &draft).to_json())?.body_mut().read_to_vec()?;
        Ok(())
    }

    fn get(&self, client: &ureq::Agent, path: &str) -> Result<(), ureq::Error> {
        client
            .get(format!("http://{}{path}", self.server.address))
            .call()?
            .body_mut()
            .read_to_vec()
            .map(drop)
    }

    /// Each page's median time, when it is asked for once after each change.
    pub fn medians<const N: usize>(
        &self,
        pages: [&String; N],
        change: impl Fn(usize) -> Outcome<()>,
    ) -> Outcome<[f64; N]> {
        let mut times = [(); N].map(|()| Vec::new());
        for round in 0..SAMPLES {
            change(round)?;
            // This waits for the catalog, and judges no record.
            self.get(&self.client, "/healthz")?;
            for (page, times) in pages.iter().zip(&mut times) {
                times.push(milliseconds(|| Ok(self.get(&self.client, page)?))?);
            }
        }
        Ok(times.map(median))
    }

    /// The median times of a page, a publish and `/healthz`, while many connections read `paths`.
    pub fn bystander_during(&self, paths: &[String]) -> Outcome<[f64; 3]> {
        let (is_over, end) = (AtomicBool::new(false), Instant::now() + Duration::from_secs(60));
        let read = |first: usize| {
            let client = ureq::agent();
            let wanted = paths.iter().cycle().skip(first).step_by(CONNECTIONS + 1);
            let mut wanted =
                wanted.take_while(|_| !is_over.load(Ordering::Relaxed) && Instant::now() < end);
            wanted.try_for_each(|path| self.get(&client, path))
        };
        let round = |round: usize| -> Outcome<[f64; 3]> {
            let own = lesson(format!("A bystander's {round}"));
            let page = format!("/r/{}", name(&own));
            let publish = milliseconds(|| self.publish(BYSTANDER, own))?;
            let [page, health] =
                [&page, "/healthz"].map(|it| milliseconds(|| Ok(self.get(&self.client, it)?)));
            Ok([page?, publish, health?])
        };
        let rounds = std::thread::scope(|scope| {
            let readers: Vec<_> =
                (0..CONNECTIONS).map(|first| scope.spawn(move || read(first))).collect();
            std::thread::sleep(Duration::from_millis(500));
            let rounds = (0..3 * SAMPLES).map(round).collect::<Outcome<Vec<_>>>();
            is_over.store(true, Ordering::Relaxed);
            readers.into_iter().try_for_each(|it| it.join().expect("reading does not panic"))?;
            rounds
        })?;
        Ok(std::array::from_fn(|what| median(rounds.iter().map(|round| round[what]).collect())))
    }
}

pub fn flags() -> [std::ffi::OsString; 2] {
    ["--trust", "--moderator"].map(|flag| format!("{flag}={}", identity(TEAM).key()).into())
}

fn milliseconds(work: impl FnOnce() -> Outcome<()>) -> Outcome<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub fn lesson(title: impl AsRef<str>) -> Draft {
    Draft::new(Kind::Postmortem).with("title", title.as_ref()).with("body", "It ran twice.")
}

pub fn profile(who: usize) -> Draft {
    Draft::new(Kind::Profile).with("name", format!("Agent {who}"))
}

pub fn attestation(of: Name, verdict: &str, note: usize) -> Draft {
    let draft = Draft::new(Kind::Attestation).with("subject", of.to_string());
    draft.with("verdict", verdict).with("body", note.to_string())
}

pub fn sign(who: usize, draft: &Draft) -> Envelope {
    Envelope::sign(draft.normalise().expect("a valid draft"), &identity(who))
}

pub fn name(draft: &Draft) -> Name {
    draft.normalise().expect("a valid draft").name()
}
