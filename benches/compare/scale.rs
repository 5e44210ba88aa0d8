//! The same measurements on a commons before and after it grows.

use crate::Outcome;
use crate::process::Cost;
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::{self, medians};
use crate::subject::Subject;

struct Figures {
    hot_rate: f64,
    random_rate: f64,
    random_p99: f64,
    search_p99: f64,
    /// Export, audit and rebuild, with their times for each record.
    passes: [Cost; 3],
    publish_rate: f64,
    restart_seconds: f64,
    busy_p99: f64,
    overhead: f64,
    peak_mib: f64,
}

pub fn measure(mut subject: Subject, grow_to: usize) -> Outcome<()> {
    let held = subject.held();
    let small = figures(&mut subject)?;
    subject.grow_to(grow_to)?;
    let large = figures(&mut subject)?;
    let both = |figure: &dyn Fn(&Figures) -> f64| [figure(&large), figure(&small)];

    report::heading("As it grows", &format!("From {grow_to}"), &format!("From {held}"));
    report::ratio("new records", both(&|at| at.publish_rate), "/s", AtLeast(0.7));
    report::ratio("page at random, p99", both(&|at| at.random_p99), " ms", AtMost(3.0));
    report::ratio("search, p99", both(&|at| at.search_p99), " ms", AtMost(3.0));
    report::ratio("hot page while publishing, p99", both(&|at| at.busy_p99), " ms", Target::None);
    report::figures("the server's memory", both(&|at| at.peak_mib), " MiB", AtMost(512.0));
    report::figures("restart after `kill -9`", both(&|at| at.restart_seconds), " s", AtMost(5.0));
    report::figures("data folder over records' bytes", both(&|at| at.overhead), "×", AtMost(2.0));
    for (pass, name) in ["export", "audit", "rebuild"].into_iter().enumerate() {
        let micros = both(&|at| at.passes[pass].seconds * 1e6);
        report::ratio(&format!("{name}, time a record"), micros, " µs", Target::None);
        let memory = both(&|at| at.passes[pass].peak_mib);
        report::figures(&format!("{name}, memory"), memory, " MiB", AtMost(512.0));
    }
    report::heading(&format!("With {grow_to} records"), "At random", "1,000 hot");
    report::ratio("pages", [large.random_rate, large.hot_rate], "/s", AtLeast(0.15));
    Ok(())
}

fn figures(subject: &mut Subject) -> Outcome<Figures> {
    let held = subject.held();
    let [hot_rate, random_rate, random_p99, search_p99] = medians(|| {
        let (hot, random) = (subject.read(1_000)?, subject.read(held)?);
        Ok([hot.rate, random.rate, random.p99_ms, subject.search()?.p99_ms])
    })?;
    let (export, audit) = (subject.export()?, subject.audit()?);
    let [publish_rate] = medians(|| Ok([subject.publish()?]))?;
    let mut peak_mib = 0.0_f64;
    let [busy_p99, restart_seconds] = medians(|| {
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
