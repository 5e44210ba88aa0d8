//! Cairn and its baselines in turn, on loopback. docs/benchmarks.md has the method.

mod awkward;
mod baselines;
mod busy;
mod corpus;
mod floods;
mod live;
mod load;
mod process;
mod report;
mod scale;
mod subject;

use std::path::Path;
use std::process::Command;

use clap::{Parser, ValueEnum};

use self::baselines::{Nginx, Postgres};
use self::corpus::Corpus;
use self::load::SECONDS;
use self::process::{Server, cairn, cost, publish_rate};
use self::report::Target::{self, AtLeast, AtMost};
use self::report::{RUNS, repeat};
use self::subject::Subject;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// Records held when Cairn is compared with the baselines
    #[arg(long, default_value_t = 100_000)]
    records: usize,
    /// Records that it then grows to
    #[arg(long, default_value_t = 1_000_000)]
    grow_to: usize,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Baselines,
    Scale,
    Busy,
    Servers,
    Trials,
    Live,
    Djstripe,
    Queues,
    Bursts,
    Awkward,
    Floods,
}

fn main() -> Outcome<()> {
    let Args { parts, records, grow_to, .. } = Args::parse();
    let corpus = Corpus::new();
    for &part in Part::value_variants() {
        let scratch = tempfile::tempdir()?;
        let subject = || Subject::holding(records, &corpus, scratch.path(), Vec::new());
        match part {
            _ if !parts.is_empty() && !parts.contains(&part) => {}
            Part::Baselines => beside_baselines(subject()?, &corpus)?,
            Part::Scale => scale::measure(subject()?, grow_to)?,
            Part::Busy => busy::measure(records / 2, &corpus, scratch.path())?,
            Part::Servers => on_postgres(&corpus, records / 10, scratch.path())?,
            Part::Trials => trials(scratch.path())?,
            Part::Live => live::time()?,
            Part::Djstripe => live::djstripe()?,
            Part::Queues => live::queues()?,
            Part::Bursts => live::beside_bursts()?,
            Part::Floods => floods::measure(records, scratch.path())?,
            Part::Awkward => awkward::measure(records, scratch.path())?,
        }
    }
    Ok(())
}

fn beside_baselines(mut subject: Subject, corpus: &Corpus) -> Outcome<()> {
    let (held, step, postgres) = (subject.held(), subject.step, Postgres::fresh()?);
    postgres.load((0..held + RUNS * step).map(|number| corpus.record(number)), held)?;
    report::heading(&format!("With {held} records"), "Cairn", "Baseline");

    let queries = corpus.queries();
    let rates =
        repeat(|| Ok([subject.search("", SECONDS)?.rate, postgres.search_rate(&queries)?]))?;
    report::ratio("search; PostgreSQL `ts_rank` and `ts_headline`", rates, "/s", AtLeast(10.0));

    let hot = subject.pages(1_000);
    let nginx = Nginx::copying(&subject.server.address, &hot)?;
    let read = |server: &str| load::read(server, &hot, SECONDS).map(|reads| reads.rate);
    let rates = repeat(|| Ok([read(&subject.server.address)?, read(&nginx.address)?]))?;
    report::ratio("1,000 hot pages; nginx", rates, "/s", AtLeast(0.6));

    let known = corpus.signed(0..held);
    let rates =
        repeat(|| Ok([publish_rate(&[&subject.server], &known)?, postgres.duplicate_rate(held)?]))?;
    assert_eq!(subject.server.metric("cairn_replays_total")?, RUNS * held);
    report::ratio("replays; PostgreSQL duplicate insert", rates, "/s", AtLeast(1.0));

    subject.export()?;
    let rates =
        repeat(|| Ok([held as f64 / subject.audit()?.seconds, baselines::verify_rate(&known)?]))?;
    report::ratio("audit of an export; `verify_strict` alone", rates, "/s", AtLeast(0.5));

    let insert = |table| postgres.insert_rate(table, step);
    let [ours, indexed, plain] =
        repeat(|| Ok([subject.publish()?, insert("indexed")?, insert("plain")?]))?;
    report::ratio("new records; PostgreSQL with a text index", [ours, indexed], "/s", AtLeast(3.0));
    report::ratio("new records; PostgreSQL without one", [ours, plain], "/s", Target::None);

    let literal = corpus.record(0);
    let rates = repeat(|| Ok([subject.publish_with_wrk()?, postgres.literal_rate(&literal)?]))?;
    report::ratio("new records from wrk; pgbench inserting a literal", rates, "/s", Target::None);
    Ok(())
}

fn on_postgres(corpus: &Corpus, records: usize, scratch: &Path) -> Outcome<()> {
    let envelopes = corpus.signed(0..records);
    let rate = |count: usize| {
        let (postgres, folder) = (Postgres::fresh()?, tempfile::tempdir_in(scratch)?);
        let flags = postgres.flags(folder.path());
        let start = |number: usize| Server::start(folder.path().join(number.to_string()), &flags);
        let servers = (0..count).map(start).collect::<Outcome<Vec<_>>>()?;
        servers[0].fill(&corpus.profiles())?;
        publish_rate(&servers.iter().collect::<Vec<_>>(), &envelopes)
    };
    report::heading("On PostgreSQL", "Three servers", "One server");
    report::ratio("new records", repeat(|| Ok([rate(3)?, rate(1)?]))?, "/s", AtLeast(0.7));
    Ok(())
}

fn trials(scratch: &Path) -> Outcome<()> {
    let postgres = Postgres::fresh()?;
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/six-statements.md");
    let time = |flags: &[&str]| {
        Ok::<_, Box<dyn std::error::Error>>(
            cost(cairn(scratch).args(["trial", schema]).args(flags))?.seconds,
        )
    };
    let [sqlite, postgres] = repeat(|| Ok([time(&[])?, time(&["--postgres", &postgres.url])?]))?;
    report::heading("A trial of six statements", "Time", "Allowed");
    report::ratio("on SQLite", [sqlite, 2.0.into()], " s", AtMost(1.0));
    report::ratio("on PostgreSQL", [postgres, 10.0.into()], " s", AtMost(1.0));
    Ok(())
}

/// What a program prints. It must succeed.
fn output(command: &mut Command) -> Outcome<String> {
    let program = command.get_program().display().to_string();
    let ended = command.output().map_err(|error| format!("{program}: {error}"))?;
    if !ended.status.success() {
        return Err(format!("{program}: {}", String::from_utf8_lossy(&ended.stderr)).into());
    }
    Ok(String::from_utf8(ended.stdout)?)
}
