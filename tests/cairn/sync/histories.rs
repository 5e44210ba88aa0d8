//! What happens to a file over time.

use serde_json::json;

use super::{Team, report};
use crate::client::proxy::Proxy;
use crate::private::{Private, TOKEN};
use crate::support::*;

on_both_journals!(a_file_keeps_one_history_through_an_edit_a_revert_a_rename_and_a_deletion);

fn a_file_keeps_one_history_through_an_edit_a_revert_a_rename_and_a_deletion(backend: Backend) {
    let team = Team::on(backend.start());
    team.write("a.md", report("Alpha", "First."));
    team.write("other.md", report("Other", ""));
    team.sync([2, 0, 0, 0]).says("new       a.md: Alpha");
    let first = team.record("a.md");
    assert_eq!(first["synced_from"], "ops/a.md");

    team.write("a.md", report("Alpha", "Second."));
    team.sync([0, 1, 0, 1]);
    team.write("a.md", report("Alpha", "First.").replace('\n', "\r\n"));
    team.sync([0, 1, 0, 1]);
    assert_eq!(team.record("a.md")["body"], first["body"]);

    team.delete("a.md");
    team.write("2024/b.md", report("Alpha", "Moved and edited."));
    team.sync([0, 1, 0, 1]).says("2024/b.md, renamed from a.md");
    assert_eq!(team.at("a.md"), team.at("2024/b.md"));

    team.delete("2024/b.md");
    team.run(&[]).expect(0).says("0 retracted").warns("until you give --prune: 2024/b.md");
    assert_eq!(team.titles(), ["Alpha", "Other"]);
    team.sync([0, 0, 1, 1]).says("retracted 2024/b.md");
    assert_eq!(team.titles(), ["Other"]);
    team.server.page(team.at("a.md")).says("Its author has retracted this");

    team.write("2024/b.md", report("Alpha", "Moved and edited."));
    team.sync([0, 1, 0, 1]).says("which had been withdrawn");
    assert_eq!((team.versions("a.md"), team.titles().len()), (5, 2));
}

#[test]
fn a_new_file_at_a_path_that_was_left_starts_its_own_history_even_with_the_old_text() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    team.rename("a.md", "b.md");
    team.sync([0, 1, 0, 0]);
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 1]);
    assert_eq!((team.versions("a.md"), team.versions("b.md")), (1, 2));
}

#[test]
fn a_copy_about_another_day_is_no_rename_unless_the_file_says_so() {
    let team = Team::new();
    team.write("2024-01-01.md", report("Alpha", "On Monday."));
    team.sync([1, 0, 0, 0]);
    team.delete("2024-01-01.md");
    team.write("2024-06-06.md", report("Alpha", "On Thursday."));
    team.sync([1, 0, 1, 0]);

    team.write("c.md", "---\nsupersedes: 2024-06-06.md\n---\n# Rewritten\n\nWholly.");
    team.run(&[]).expect(1).warns("c.md: supersedes names 2024-06-06.md, which is still in");
    team.delete("2024-06-06.md");
    team.sync([0, 1, 0, 0]).says("renamed from 2024-06-06.md");
}

#[test]
fn what_the_author_published_by_hand_is_superseded_and_what_others_did_is_not() {
    let team = Team::new();
    let stranger = Agent::declared("stranger", &team.server);
    let publish = |agent: &Agent, file: &str, flags: &[&str]| {
        let key = team.cli.key_file(agent);
        let args = ["publish", file, "--key", &key, "--server", &team.server.url, "--json"];
        let said = team.cli.run(&[&args, flags].concat()).expect(0).json();
        said["name"].as_str().unwrap().to_owned()
    };
    for ending in ["One.", "Two.", "Three."] {
        team.write("a.md", report("Alpha", ending));
        publish(&team.delegate(), "docs/a.md", &[]);
    }
    team.write("a.md", report("Alpha", "Never published."));
    team.write("b.md", "Charged twice.\n\nA retry.");
    let as_it_is = publish(&team.owner, "docs/b.md", &[]);
    team.cli.write("retitled.md", report("Retitled", ""));
    publish(&team.owner, "retitled.md", &["--supersedes", &as_it_is]);
    team.write("c.md", report("Gamma", ""));
    publish(&stranger, "docs/c.md", &[]);
    team.owner.publish(&team.server, &postmortem("Alpha"));

    team.sync([1, 2, 0, 0]).says("a.md, in place of what was published by hand");
    assert_eq!(["a.md", "b.md", "c.md"].map(|file| team.versions(file)), [4, 3, 1]);
    assert_eq!(team.titles(), ["Alpha", "Alpha", "B", "Gamma", "Gamma"]);

    let by_hand =
        publish(&team.owner, "retitled.md", &["--supersedes", &team.at("c.md").to_string()]);
    assert_eq!(team.at("c.md").to_string(), by_hand);
    team.sync([0, 1, 0, 2]);
    assert_eq!(team.versions("c.md"), 3);
}

#[test]
fn a_job_that_another_overtakes_at_any_request_adds_no_record() {
    for overtaken_at in 0.. {
        let team = Team::new();
        team.write("gone.md", report("Gone", ""));
        team.write("moved.md", report("Moved", ""));
        team.sync([2, 0, 0, 0]);
        team.delete("gone.md");
        team.rename("moved.md", "here.md");
        team.write("a.md", "# By hand\n\nA retry ran the job again.");
        team.owner.publish(&team.server, &postmortem("By hand"));

        let rival = team.command(&team.delegate(), &team.server.url, &["--prune"]);
        let race = std::sync::Arc::new(std::sync::Mutex::new((0, Some(rival))));
        let (server, shared) = (Http::clone(&team.server), race.clone());
        let proxy = Proxy::start(move |request| {
            let (seen, rival) = &mut *shared.lock().unwrap();
            if let Some(mut rival) = rival.take_if(|_| *seen == overtaken_at) {
                run(&mut rival).expect(0);
            }
            *seen += 1;
            request.forward(&server)
        });
        run(&mut team.command(&team.delegate(), &proxy.url, &["--prune"])).expect(0);
        assert_eq!(team.server.titles("all=true").len(), 5, "at request {overtaken_at}");
        assert_eq!(team.titles(), ["By hand", "Moved"]);
        if race.lock().unwrap().1.is_some() {
            return assert!(overtaken_at > 4);
        }
    }
}

#[test]
fn a_fork_is_merged() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    let revision = json!({"synced_from": "ops/a.md", "supersedes": [team.at("a.md")]});
    for title in ["One branch", "Another"] {
        team.delegate().publish(&team.server, &with(postmortem(title), revision.clone()));
    }
    team.sync([0, 1, 0, 0]).says("which had forked");
    assert_eq!(team.versions("a.md"), 4);
}

#[test]
fn pruning_most_of_a_collection_needs_force_and_a_dry_run_writes_nothing() {
    let team = Team::new();
    for subject in ["a", "b", "c"] {
        team.write(&format!("{subject}.md"), report(subject, ""));
    }
    let job = team.delegate();
    let idle = |flags: &[&str]| {
        team.server.storing_nothing(|| run(&mut team.command(&job, &team.server.url, flags)))
    };
    let planned = idle(&["--dry-run", "--json"]).expect(0).json();
    assert_eq!(planned["summary"], "3 new, 0 revised, 0 retracted, 0 unchanged");
    assert!(!team.cli.folder().join(job.did()).exists());
    team.sync([3, 0, 0, 0]);
    assert_eq!(planned["files"][0]["name"], json!(team.at("a.md")));
    assert_eq!(planned["files"][0]["url"], format!("{}{}", team.server.url, team.address("a.md")));

    team.delete("a.md");
    idle(&["--prune", "--dry-run"]).expect(0).says("0 new, 0 revised, 1 retracted, 2 unchanged");
    team.delete("b.md");
    team.write("d.md", report("d", ""));
    idle(&["--prune"]).expect(1).warns("would retract 2 of the 3 lessons in ops");
    team.delete("c.md");
    team.delete("d.md");
    idle(&["--prune"]).expect(1).warns("holds no lesson to sync");
    team.sync([0, 0, 3, 0]);
}

#[test]
fn a_key_that_may_not_sign_is_told_so_once() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.write("b.md", report("Beta", ""));
    let job = team.delegate();
    job.publish(&team.server, &revocation(&job));
    let ran = run(&mut team.command(&job, &team.server.url, &[])).expect(1).lacks("2 new");
    assert_eq!(ran.stderr.matches("was revoked by entry").count(), 1);
}

#[test]
fn a_private_commons_is_synced_with_a_token_and_a_short_lived_key() {
    let (Private { server, reader, .. }, cli) = (&Private::start(), Cli::new());
    let owner = Agent::declared("team", reader);
    let command = |args: &[&str], key: &str| {
        let mut command = cli.command(&[args, &["--key", key]].concat());
        command.env("CAIRN_SERVER", &server.url).env("CAIRN_TOKEN", TOKEN);
        command
    };
    let sync = |key| command(&["sync", "docs", "--as", "ops"], key);
    for (job, summary) in [("1.key", "1 new, 0 revised"), ("2.key", "0 new, 1 revised")] {
        let delegate = ["id", "delegate", "--ttl", "1h", "--out", job];
        run(&mut command(&delegate, &cli.key_file(&owner))).expect(0);
        cli.write("docs/a.md", report("Alpha", job));
        run(sync(job).env_remove("CAIRN_TOKEN")).expect(1).warns("CAIRN_TOKEN");
        run(&mut sync(job)).expect(0).says(summary).lacks(TOKEN);
    }
    let address = format!("/id/{}/at/ops/a.md", owner.key());
    server.get(&address).expect(401);
    reader.get(reader.get(&address).location()).says("2.key");
}

#[test]
fn a_collection_of_several_pages_can_be_moved_whole() {
    let team = Team::new();
    let files = || (0..130).map(|number| format!("{number}.md"));
    files().for_each(|file| team.write(&file, "The same text."));
    team.sync([130, 0, 0, 0]);
    files().for_each(|file| team.rename(&file, &format!("old/{file}")));
    team.sync([0, 130, 0, 0]).says("old/77.md, renamed from 77.md");
}

#[test]
fn a_report_of_another_day_does_not_replace_one_that_was_published_by_hand() {
    let team = Team::new();
    team.cli.write("old.md", report("Alpha", "Date: 2024-01-01"));
    let key = team.cli.key_file(&team.owner);
    team.cli.run(&["publish", "old.md", "--key", &key, "--server", &team.server.url]).expect(0);
    team.write("new.md", report("Alpha", "Date: 2025-05-05"));
    team.sync([1, 0, 0, 0]);
    assert_eq!(team.titles(), ["Alpha", "Alpha"]);
}
