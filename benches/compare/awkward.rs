//! The first view of the pages that cost most to show.

use std::path::Path;
use std::time::Instant;

use cairn::record::{Draft, Kind, Record};
use cairn::wire::Envelope;
use rayon::prelude::*;

use crate::Outcome;
use crate::corpus::identity;
use crate::process::Server;
use crate::report::{self, Target::AtMost};

const BODY_BYTES: usize = 120_000;

pub fn measure(crowd: usize, scratch: &Path) -> Outcome<()> {
    let server = Server::start(scratch.join("data"), &[])?;
    let everyone = |record: &(dyn Fn(usize) -> Record + Sync)| {
        let sign = |number| Envelope::sign(record(number), &identity(number));
        server.fill(&(0..crowd).into_par_iter().map(sign).collect::<Vec<_>>())
    };
    let popular = postmortem("Popular", "Everyone signs this.").normalise()?;
    let linking = |number| {
        postmortem(&format!("Link {number}"), "See that.")
            .with("related", popular.name().to_string())
    };
    everyone(&|number| valid(Draft::new(Kind::Profile).with("name", format!("Agent {number}"))))?;
    everyone(&|_| popular.clone())?;
    everyone(&|number| valid(linking(number)))?;

    let filled =
        |piece: &str| piece.repeat(BODY_BYTES / (piece.len() + piece.matches('\n').count()));
    let table = |columns: usize, rows| {
        ["|a".repeat(columns), "|-".repeat(columns), "|a\n".repeat(rows)].join("\n")
    };
    let shuffled = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..BODY_BYTES / 3).flat_map(|_| [random.alphanumeric(), '\n']).collect::<String>()
    };
    let bodies = [
        ("sparse tables", filled(&(table(500, 500) + "\n"))),
        ("the widest table that is formatted", table(190, 200) + &"word ".repeat(20_000)),
        ("deep quotes", filled(">")),
        ("nested lists", filled("- ") + "x"),
        ("unclosed emphasis and links", filled("*a _b [c](")),
        ("bare addresses", filled("http://a.example ")),
        ("short lines", shuffled(1)),
        ("other short lines", shuffled(2)),
    ];
    let records = bodies.map(|(title, body)| valid(postmortem(title, &body)));
    server.fill(&records.clone().map(|record| Envelope::sign(record, &identity(0))))?;

    let [.., older, newer] = &records;
    let page = |record: &Record| format!("/r/{}", record.name());
    let mut views: Vec<_> =
        records[..6].iter().map(|record| (record.title().into(), page(record))).collect();
    views.push((
        "a diff of 40,000 random lines".into(),
        format!("{}/diff/{}", page(newer), older.name()),
    ));
    views.push((format!("{crowd} signers and as many links"), page(&popular)));
    report::heading("First view of a page", "Took", "Allowed");
    for (what, path) in views {
        let start = Instant::now();
        let html = ureq::get(format!("http://{}{path}", server.address))
            .call()?
            .body_mut()
            .read_to_vec()?;
        let took = start.elapsed().as_secs_f64() * 1e3;
        report::ratio(
            &format!("{what} ({} KiB)", html.len() / 1024),
            [took, 250.0],
            " ms",
            AtMost(1.0),
        );
    }
    Ok(())
}

fn postmortem(title: &str, body: &str) -> Draft {
    Draft::new(Kind::Postmortem).with("title", title).with("body", body)
}

fn valid(draft: Draft) -> Record {
    draft.normalise().expect("a valid draft")
}
