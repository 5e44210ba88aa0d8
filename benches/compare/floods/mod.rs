//! What floods cost everyone else, each beside a control. Pages are timed straight after an entry
//! that bears on them, so no cache answers for them.

mod commons;

use std::path::Path;

use cairn::record::{Draft, Kind};

use self::commons::{
    BYSTANDER, Commons, SAMPLES, TEAM, attestation, flags, lesson, name, profile, sign,
};
use crate::Outcome;
use crate::corpus::identity;
use crate::process::{Server, cairn, cost};
use crate::report::{self, Target::AtMost};

/// Keys from here on are made for a flood.
const CROWD: usize = 10;

/// `crowd` is the size of the largest flood.
pub fn measure(crowd: usize, scratch: &Path) -> Outcome<()> {
    report::heading("Floods", "With the flood", "Control");
    proposed_revisions(scratch)?;
    long_history(scratch)?;
    delegates(scratch)?;
    crowd_on_one_lesson(crowd, scratch)?;
    takedown_by_signer(scratch)
}

fn proposed_revisions(scratch: &Path) -> Outcome<()> {
    let front_page = |with_links: bool| -> Outcome<[f64; 2]> {
        let commons = Commons::start(scratch)?;
        let ours: Vec<_> = (0..20).map(|number| lesson(format!("Ours {number}"))).collect();
        commons.fill(0..ours.len(), |number| (TEAM, ours[number].clone()))?;
        let names: Vec<_> = ours.iter().map(|it| name(it).to_string()).collect();
        let spam = |title: String| {
            let links = names.iter().filter(|_| with_links);
            links.fold(lesson(title), |draft, name| draft.adding("supersedes", name))
        };
        commons.declare(CROWD..CROWD + 4)?;
        commons.fill(0..3_600, |number| (CROWD + number % 4, spam(format!("Spam {number}"))))?;
        // The same entry on both sides, so that both have to make the same rows again.
        let touch = |round: usize| {
            let related = |draft: Draft, name| draft.adding("related", name);
            commons.publish(BYSTANDER, names.iter().fold(lesson(format!("See {round}")), related))
        };
        let [flooded] = commons.medians([&"/".into()], touch)?;
        commons.fill(CROWD..CROWD + 4, |who| {
            (TEAM, commons.about(Kind::Ban, who).with("reason", "spam"))
        })?;
        let [banned] = commons.medians([&"/".into()], |round| touch(SAMPLES + round))?;
        Ok([flooded, banned])
    };
    let rows = [
        "front page, 3,600 lessons that supersede 20 trusted ones; without links",
        "the same, after a ban",
    ];
    compare(rows, front_page(true)?, front_page(false)?, 2.0);
    Ok(())
}

fn long_history(scratch: &Path) -> Outcome<()> {
    let measure = |versions: usize| -> Outcome<([f64; 4], [f64; 3])> {
        let commons = Commons::start(scratch)?;
        let mut drafts = vec![lesson("Version 0")];
        for number in 1..versions {
            let earlier = name(&drafts[number - 1]).to_string();
            drafts.push(lesson(format!("Version {number}")).with("supersedes", earlier));
        }
        commons.declare(CROWD..CROWD + 1)?;
        let start = commons.server.metric("cairn_log_size")?;
        // One batch at a time, so that they arrive in order.
        for batch in drafts.chunks(cairn::wire::MAX_BATCH_ITEMS) {
            commons.server.fill(&batch.iter().map(|it| sign(CROWD, it)).collect::<Vec<_>>())?;
        }
        let names: Vec<_> = drafts.iter().map(name).collect();
        let (first, latest) = (names[0], names[versions - 1]);
        let events = format!("/api/events?from={}", start + versions - versions.min(95));
        let pages =
            [format!("/r/{first}"), format!("/r/{latest}"), format!("/r/{latest}/history"), events];
        // A dispute bears on every version after it.
        let dispute = |round| commons.publish(BYSTANDER, attestation(first, "disputed", round));
        let pages = commons.medians(pages.each_ref(), dispute)?;
        let histories: Vec<_> = names.iter().map(|name| format!("/r/{name}/history")).collect();
        Ok((pages, commons.bystander_during(&histories)?))
    };
    let ((long, beside_long), (short, _), (_, beside_none)) =
        (measure(950)?, measure(95)?, measure(1)?);
    let pages = ["first version's page", "latest version's page", "history", "95 events"];
    compare(pages.map(|page| format!("{page}, of 950 versions; of 95")), long, short, 3.0);
    let waits = ["page", "publish", "`/healthz`"].map(|what| {
        format!("a bystander's {what}, while 32 connections read histories of 950 versions; of one")
    });
    compare(waits, beside_long, beside_none, 2.0);
    Ok(())
}

fn delegates(scratch: &Path) -> Outcome<()> {
    let measure = |jobs: usize| {
        let commons = Commons::start(scratch)?;
        let team = identity(TEAM).key().to_string();
        let steps = |job: usize| {
            let delegation =
                commons.about(Kind::Delegation, CROWD + job).with("until", "2100-01-01T00:00:00Z");
            let profile = profile(TEAM).with("parent", &team);
            [
                (TEAM, delegation),
                (CROWD + job, profile),
                (CROWD + job, lesson(format!("Job {}", job % 20))),
            ]
        };
        (0..3).try_for_each(|step| commons.fill(0..jobs, |job| steps(job)[step].clone()))?;
        let job = |round| {
            steps(jobs + round).into_iter().try_for_each(|(who, it)| commons.publish(who, it))
        };
        commons.medians([&format!("/id/{team}"), &"/".into()], job)
    };
    let rows =
        ["a team's page", "front page"].map(|it| format!("{it} after a job, 4,000 delegates; 40"));
    compare(rows, measure(4_000)?, measure(40)?, 2.0);
    Ok(())
}

fn crowd_on_one_lesson(crowd: usize, scratch: &Path) -> Outcome<()> {
    let commons = Commons::start(scratch)?;
    let lessons = ["signers", "attestations", "fixes"].map(lesson);
    commons.fill(0..lessons.len(), |number| (TEAM, lessons[number].clone()))?;
    let names = lessons.each_ref().map(name);
    let pages = names.map(|name| format!("/r/{name}"));
    let grow = |keys: std::ops::Range<usize>| {
        commons.declare(keys.clone())?;
        commons.fill(keys.clone(), |who| (who, lessons[0].clone()))?;
        commons.fill(keys.clone(), |who| (who, attestation(names[1], "disputed", 0)))?;
        commons.fill(keys.clone(), |who| {
            (who, lesson(format!("Fix {who}")).with("fixes", names[2].to_string()))
        })?;
        commons.medians(pages.each_ref(), |round| {
            let word =
                |name| commons.publish(BYSTANDER, attestation(name, "confirmed", keys.end + round));
            names.into_iter().try_for_each(word)
        })
    };
    let (few, many) = (grow(CROWD..CROWD + 1_000)?, grow(CROWD + 1_000..CROWD + crowd.max(2_000))?);
    let rows = ["signers", "attestations", "fixes"]
        .map(|it| format!("a lesson with {} {it}; with 1,000", crowd.max(2_000)));
    compare(rows, many, few, 3.0);
    Ok(())
}

fn takedown_by_signer(scratch: &Path) -> Outcome<()> {
    let seconds = |rate: &str| -> Outcome<[f64; 1]> {
        let mut commons = Commons::start(scratch)?;
        commons.declare(CROWD..CROWD + 1)?;
        commons.fill(0..2_700, |number| (CROWD, lesson(format!("Spam {number}"))))?;
        commons.server.kill();
        commons.server = Server::limited(commons.server.data.clone(), &flags(), rate)?;
        let (home, key) = (commons.folder.path(), commons.folder.path().join("team.key"));
        std::fs::write(&key, identity(TEAM).to_pem())?;
        let mut takedown = cairn(home);
        takedown
            .args(["takedown", "--reason=abuse", "--signer"])
            .arg(identity(CROWD).key().to_string());
        takedown
            .env("CAIRN_KEY", key)
            .env("CAIRN_SERVER", format!("http://{}", commons.server.address));
        let took = cost(&mut takedown)?.seconds;
        assert!(!commons.server.text("/api/records")?.contains("Spam"));
        Ok([took * 1e3])
    };
    let row = "`takedown --signer` of 2,700 records at the default rates; with no limits";
    compare([row], seconds("10")?, seconds("off")?, 2.0);
    Ok(())
}

fn compare<const N: usize>(
    rows: [impl AsRef<str>; N],
    flood: [f64; N],
    control: [f64; N],
    most: f64,
) {
    for (place, row) in rows.iter().enumerate() {
        report::ratio(row.as_ref(), [flood[place], control[place]], " ms", AtMost(most));
    }
}
