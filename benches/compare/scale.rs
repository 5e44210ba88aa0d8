//! The same measurements on a commons before and after it grows.

use crate::Outcome;
use crate::load::{self, Reads, SECONDS};
use crate::process::Cost;
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::{self, Figure, repeat};
use crate::subject::Subject;

/// How long after a restart counts as its start.
const COLD_SECONDS: u32 = 10;

type Load<'a> = dyn Fn(&Subject) -> Outcome<Reads> + 'a;

struct Figures {
    hot_rate: Figure,
    random_rate: Figure,
    random_p99: Figure,
    search_p99: Figure,
    /// Export, audit and rebuild, with their times for each record.
    passes: [Cost; 3],
    publish_rate: Figure,
    restart_seconds: Figure,
    busy_p99: Figure,
    overhead: f64,
    peak_mib: f64,
}

pub fn measure(mut subject: Subject, grow_to: usize) -> Outcome<()> {
    let held = subject.held();
    let small = figures(&mut subject)?;
    subject.grow_to(grow_to)?;
    let large = figures(&mut subject)?;
    let both = |figure: &dyn Fn(&Figures) -> Figure| [figure(&large), figure(&small)];

    report::heading("As it grows", &format!("From {grow_to}"), &format!("From {held}"));
    report::ratio("new records", both(&|at| at.publish_rate), "/s", AtLeast(0.7));
    report::ratio("page at random, p99", both(&|at| at.random_p99), " ms", AtMost(3.0));
    report::ratio("search, p99", both(&|at| at.search_p99), " ms", AtMost(3.0));
    report::ratio("hot page while publishing, p99", both(&|at| at.busy_p99), " ms", Target::None);
    report::figures("the server's memory", both(&|at| at.peak_mib.into()), " MiB", AtMost(512.0));
    report::figures("restart after `kill -9`", both(&|at| at.restart_seconds), " s", AtMost(5.0));
    report::figures(
        "data folder over records' bytes",
        both(&|at| at.overhead.into()),
        "×",
        AtMost(2.0),
    );
    for (pass, name) in ["export", "audit", "rebuild"].into_iter().enumerate() {
        let micros = both(&|at| (at.passes[pass].seconds * 1e6).into());
        report::ratio(&format!("{name}, time a record"), micros, " µs", Target::None);
        let memory = both(&|at| at.passes[pass].peak_mib.into());
        report::figures(&format!("{name}, memory"), memory, " MiB", AtMost(512.0));
    }
    report::heading(&format!("With {grow_to} records"), "At random", "1,000 hot");
    report::ratio("pages", [large.random_rate, large.hot_rate], "/s", AtLeast(0.15));
    after_a_restart(&mut subject)
}

fn after_a_restart(subject: &mut Subject) -> Outcome<()> {
    let pages = subject.pages(subject.held());
    let read = |it: &Subject| load::read(&it.server.address, &pages, COLD_SECONDS);
    let search = |it: &Subject| it.search("", COLD_SECONDS);
    report::heading(&format!("With {} records", subject.held()), "First 10 s", "Next 10 s");
    for (work, load) in [("page at random, p99", &read as &Load), ("search, p99", &search)] {
        let p99s = repeat(|| {
            subject.restart(&[])?;
            Ok([load(subject)?.p99_ms, load(subject)?.p99_ms])
        })?;
        report::ratio(work, p99s, " ms", AtMost(3.0));
    }
    Ok(())
}

fn figures(subject: &mut Subject) -> Outcome<Figures> {
    let held = subject.held();
    let [hot_rate, random_rate, random_p99, search_p99] = repeat(|| {
        let (hot, random) = (subject.read(1_000)?, subject.read(held)?);
        Ok([hot.rate, random.rate, random.p99_ms, subject.search("", SECONDS)?.p99_ms])
    })?;
    let (export, audit) = (subject.export()?, subject.audit()?);
    let [publish_rate] = repeat(|| Ok([subject.publish()?]))?;
    let mut peak_mib = 0.0_f64;
    let [busy_p99, restart_seconds] = repeat(|| {
        let (busy, restart) = (subject.read_while_publishing()?, subject.restart(&[])?);
        peak_mib = peak_mib.max(restart.peak_mib);
        Ok([busy.p99_ms, restart.seconds])
    })?;
    let overhead = subject.overhead();
    let seconds = subject.restart(&["index", "catalog"])?.seconds;
    let rebuild = Cost { seconds, peak_mib: subject.restart(&[])?.peak_mib };
    let each = |(cost, count): (Cost, usize)| Cost { seconds: cost.seconds / count as f64, ..cost };
    let passes = [(export, held), (audit, held), (rebuild, subject.held())].map(each);
    Ok(Figures {
        hot_rate,
        random_rate,
        random_p99,
        search_p99,
        passes,
        publish_rate,
        restart_seconds,
        busy_p99,
        overhead,
        peak_mib,
    })
}
