//! Random commits, each synced by jobs that are killed halfway or race each other.
//!
//! To run it at length: `CAIRN_TEST_SEEDS=40 cargo test --test cairn sync::random -- --nocapture`

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::mpsc;

use fastrand::Rng;
use serde_json::Value;

use super::{Team, report};
use crate::client::proxy::{Proxy, Request};
use crate::support::*;

const PATHS: [&str; 6] = ["a.md", "b.md", "c.md", "old/a.md", "old/d.md", "e.qmd"];
const COMMITS: usize = 20;
const FLAGS: [&str; 2] = ["--prune", "--force"];

/// There are few subjects and editions, so that old texts keep coming back, at any path.
#[derive(Clone, PartialEq)]
struct File {
    subject: usize,
    edition: usize,
    related: Option<&'static str>,
}

type Tree = BTreeMap<&'static str, File>;

#[test]
fn every_file_ends_with_exactly_one_current_lesson() {
    let mut seen = BTreeMap::<&str, usize>::new();
    for seed in 0..count_from("CAIRN_TEST_SEEDS", 2) {
        let (team, mut rng) = (Team::new(), Rng::with_seed(seed as u64));
        let mut commits = vec![Tree::new()];
        for commit in 0..COMMITS {
            let mut tree = commits[commit].clone();
            for _ in 0..rng.usize(1..=4) {
                *seen.entry(change(&mut tree, &commits, &mut rng)).or_default() += 1;
            }
            check_out(&team, &mut tree);
            commits.push(tree.clone());

            let (context, mut expected) = (format!("seed {seed}, commit {commit}"), records(&team));
            let plan = team.run(&[&FLAGS[..], &["--dry-run", "--json"]].concat()).expect(0).json();
            if rng.bool() && kill_halfway(&team, &mut rng) {
                *seen.entry("killed jobs").or_default() += 1;
                // The next commit may come before any job has finished this one.
                if rng.bool() && commit + 1 < COMMITS {
                    continue;
                }
            }
            let jobs = rng.usize(1..=2);
            *seen.entry("races").or_default() += jobs - 1;
            at_once(jobs, |_| team.run(&FLAGS).expect(0));
            check(&team, &tree, &context);

            // However it was interrupted, it made the very versions that one calm job would have.
            for file in plan["files"].as_array().unwrap() {
                let name = file["name"].as_str().unwrap();
                assert_eq!(team.at(file["file"].as_str().unwrap()).to_string(), name, "{context}");
                expected.insert(name.to_owned());
            }
            if tree.values().all(|file| file.related.is_none()) {
                assert_eq!(records(&team), expected, "{context}");
            }
        }
        team.sync([0, 0, 0, commits[COMMITS].len()]);
    }
    println!("{seen:?}");
    for event in ["edits", "reverts", "renames", "deletions", "killed jobs", "races"] {
        assert!(seen[event] > 0, "no {event}");
    }
}

fn change(tree: &mut Tree, commits: &[Tree], rng: &mut Rng) -> &'static str {
    let (path, other) = (rng.choice(PATHS).unwrap(), rng.choice(PATHS).unwrap());
    let Some(mut file) = tree.remove(path) else {
        tree.insert(path, File { subject: rng.usize(..4), edition: 0, related: None });
        return "additions";
    };
    let (what, to) = match rng.u8(..6) {
        0 => return "deletions",
        1 => {
            *tree = rng.choice(commits).unwrap().clone();
            return "reverts";
        }
        2 | 3 if path != other => {
            file.edition += rng.usize(..2);
            ("renames", other)
        }
        4 => {
            file.related = Some(other);
            ("links", path)
        }
        _ => {
            file.edition = (file.edition + 1) % 3;
            ("edits", path)
        }
    };
    tree.insert(to, file);
    what
}

fn text(file: &File) -> String {
    report(&format!("subject{}-", file.subject), &format!("Edition {}.", file.edition))
}

fn check_out(team: &Team, tree: &mut Tree) {
    let present: BTreeSet<_> = tree.keys().copied().collect();
    for path in PATHS {
        let _ = std::fs::remove_file(team.path(path));
        let Some(file) = tree.get_mut(path) else { continue };
        file.related = file.related.filter(|to| *to != path && present.contains(to));
        let link = file.related.map(|to| format!("---\nrelated: /{to}\n---\n")).unwrap_or_default();
        team.write(path, link + &text(file));
    }
}

/// Lets some of a job's first batch through, and kills the job while it waits for the answer.
/// Says whether there was a batch.
fn kill_halfway(team: &Team, rng: &mut Rng) -> bool {
    let (server, share) = (Http::clone(&team.server), rng.f64());
    let (reached, has_reached) = mpsc::channel();
    let (_killed, is_killed) = mpsc::channel::<()>();
    let is_killed = std::sync::Mutex::new(is_killed);
    let proxy = Proxy::start(move |request: &Request| {
        if request.path != "/api/batch" {
            return request.forward(&server);
        }
        let mut batch: Value = serde_json::from_slice(&request.body).unwrap();
        let items = batch["items"].as_array_mut().unwrap();
        items.truncate((share * (items.len() + 1) as f64) as usize);
        publish_envelopes(&server, items);
        reached.send(()).unwrap();
        let _ = is_killed.lock().unwrap().recv();
        None
    });
    let mut command = team.command(&team.delegate(), &proxy.url, &FLAGS);
    let mut job = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut is_halfway = false;
    eventually("the job sends a batch or ends", || {
        is_halfway = has_reached.try_recv().is_ok();
        is_halfway || job.try_wait().unwrap().is_some()
    });
    job.kill().unwrap();
    assert_eq!(job.wait().unwrap().success(), !is_halfway);
    is_halfway
}

/// Every lesson that was ever published.
fn records(team: &Team) -> BTreeSet<String> {
    let lessons = team.server.feed().into_iter().filter(|it| it["entry"]["kind"] == "postmortem");
    lessons.map(|it| it["entry"]["name"].as_str().unwrap().to_owned()).collect()
}

/// By the commons' own listing, which sync does not go by.
fn check(team: &Team, tree: &Tree, context: &str) {
    let listed = team.server.get("/api/records?limit=100").json();
    let mut paths = Vec::new();
    for lesson in listed["results"].as_array().unwrap() {
        let about = team.server.about(lesson["name"].as_str().unwrap().parse().unwrap());
        let path = about["record"]["synced_from"].as_str().unwrap().strip_prefix("ops/").unwrap();
        let file = tree.get(path).unwrap_or_else(|| panic!("{context}: {path} is still current"));
        let body = text(file).split_once("\n\n").unwrap().1.trim().to_owned();
        assert_eq!(about["record"]["body"], body, "{context}: {path}");
        assert_eq!(about["current"], serde_json::json!([team.at(path)]), "{context}: {path}");
        paths.push(path.to_owned());
    }
    paths.sort();
    assert_eq!(paths, tree.keys().copied().collect::<Vec<_>>(), "{context}");
}
