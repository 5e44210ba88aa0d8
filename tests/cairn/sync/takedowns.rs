//! A sync never undoes a takedown.

use serde_json::json;

use super::{Team, report};
use crate::support::*;

const SECRET: &str = "Zebulon did it. ![](proof.png)";

fn moderated(launch: Launch) -> Team {
    let team = Team::on(launch.flags(&["--moderator", &Agent::new("moderator").did()]).start());
    Agent::declared("moderator", &team.server);
    team
}

impl Team {
    fn as_agent(&self, agent: &Agent, args: &[&str]) -> Ran {
        let key = self.cli.key_file(agent);
        self.cli.run(&[args, &["--key", &key, "--server", &self.server.url]].concat())
    }

    #[track_caller]
    fn take_down(&self, name: impl ToString, flags: &[&str]) {
        let erase = ["takedown", &name.to_string(), "--reason", "personal-data"];
        self.as_agent(&Agent::new("moderator"), &[&erase, flags].concat()).expect(0);
    }

    #[track_caller]
    fn refuses(&self, collection: &str, flags: &[&str], why: &str) {
        let sync = [&["sync", "docs", "--as", collection], flags].concat();
        self.server.storing_nothing(|| self.as_agent(&self.owner, &sync)).expect(1).warns(why);
    }
}

on_both_journals!(an_erased_text_returns_under_no_path_or_name_and_its_file_waits_for_release);

fn an_erased_text_returns_under_no_path_or_name_and_its_file_waits_for_release(backend: Backend) {
    let mut team = moderated(backend.launch());
    team.write("a.md", report("Alpha", SECRET));
    team.run(&["--link-base", "https://git.example/old"]).expect(0);
    let erased = team.at("a.md");
    team.take_down(erased, &[]);
    team.server.storing_nothing(|| team.take_down(erased, &[]));
    team.server.kill();
    std::fs::remove_dir_all(team.server.data().join("index")).unwrap();
    team.server.restart();

    let (same, held) = ("a moderator took this text down", "--release");
    team.refuses("ops", &[], same);
    team.refuses("ops", &["--link-base", "https://git.example/new"], same);
    team.refuses("sre", &[], same);
    team.refuses("ops", &["--release", "a.md"], same);
    team.write("a.md", report("Rewritten", SECRET));
    team.refuses("ops", &[], "took down its lesson");
    team.refuses("sre", &[], "took down its lesson");

    team.delete("a.md");
    team.write("2024-01-01/b.md", report("Alpha", SECRET).replace("# Alpha", "# Beta"));
    team.refuses("ops", &["--prune"], same);
    for flags in [&["--dry-run"][..], &[]] {
        team.as_agent(&team.owner, &[&["publish", "docs"], flags].concat())
            .expect(1)
            .warns("took this text down");
    }
    assert!(files_holding(&team.cli.home(), "Zebulon").is_empty());
    team.write("2024-01-01/b.md", report("Alpha", &format!("{SECRET} A typo is mended.")));
    team.refuses("ops", &[], held);
    assert_eq!(team.server.titles("q=zebulon&all=true"), [""; 0]);

    team.write("2024-01-01/b.md", report("Alpha", "Someone did it."));
    team.write("other.md", report("Other", ""));
    team.run(&[]).expect(1).says("1 new, 0 revised, 0 retracted, 0 unchanged, 1 failed");
    team.run(&["--release", "missing.md"]).expect(2);
    team.run(&["--release", "docs/2024-01-01/b.md"]).expect(0).says("1 new");
    team.write("2024-01-01/b.md", report("Alpha", "Someone did it twice."));
    team.sync([0, 1, 0, 1]);
    team.write("2024-01-01/b.md", report("Alpha", SECRET));
    team.refuses("ops", &[], same);
}

#[test]
fn a_file_is_held_whether_or_not_its_earlier_version_comes_back() {
    for flags in [&[][..], &["--bring-back"], &["--all-versions"]] {
        let team = moderated(Launch::new());
        team.write("a.md", report("Alpha", ""));
        team.sync([1, 0, 0, 0]);
        team.write("a.md", report("Alpha", SECRET));
        team.sync([0, 1, 0, 0]);
        team.take_down(team.at("a.md"), flags);
        team.write("a.md", report("Alpha", &format!("{SECRET} More.")));
        team.refuses("ops", &[], "--release");
        team.rename("a.md", "b.md");
        team.refuses("ops", &[], "--release");
        team.write("b.md", report("Alpha", "More."));
        team.run(&["--release", "b.md"]).expect(0);
        team.sync([0, 0, 0, 1]);
    }
}

#[test]
fn a_file_that_was_mended_before_the_takedown_needs_no_release() {
    let team = moderated(Launch::new());
    team.write("a.md", report("Alpha", SECRET));
    team.sync([1, 0, 0, 0]);
    let first = team.at("a.md");
    team.write("a.md", report("Alpha", "Someone did it."));
    team.sync([0, 1, 0, 0]);
    team.take_down(first, &[]);
    team.write("a.md", report("Alpha", "Someone else did it."));
    team.sync([0, 1, 0, 0]);
    team.rename("a.md", "b.md");
    team.sync([0, 1, 0, 0]);
}

#[test]
fn a_text_that_was_published_by_hand_and_erased_is_not_synced() {
    let team = moderated(Launch::new());
    team.write(
        "a.md",
        format!("---\ntitle: Alpha\n---\n{}\nSummary: it fell.", report("Alpha", SECRET)),
    );
    let said = team.as_agent(&team.owner, &["publish", "docs/a.md", "--json"]).expect(0).json();
    team.take_down(said["name"].as_str().unwrap(), &[]);
    team.refuses("ops", &[], "took this text down");
}

#[test]
fn a_takedown_without_fingerprints_holds_by_the_files_history() {
    let team = moderated(Launch::new());
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    let first = team.at("a.md");
    team.write("a.md", report("Alpha", SECRET));
    team.sync([0, 1, 0, 0]);
    let takedown = json!({
        "kind": "takedown", "subject": team.at("a.md"), "superseded": [first], "reason": "secret",
        "commons": team.server.log_key().key(),
    });
    Agent::new("moderator").publish(&team.server, &takedown);
    team.refuses("ops", &["--link-base", "https://git.example/"], "took this text down");
    team.rename("a.md", "b.md");
    team.refuses("ops", &[], "took this text down");
    team.delete("b.md");
    team.write("a.md", report("Alpha", &format!("{SECRET} More.")));
    team.refuses("ops", &[], "took down its lesson");
}

#[test]
fn a_takedown_that_is_made_in_the_form_has_the_same_fingerprints() {
    let team = moderated(Launch::new());
    team.write("a.md", report("Alpha", SECRET));
    team.sync([1, 0, 0, 0]);
    let name = team.at("a.md").to_string();
    let form = [("subject", &*name), ("reason", "personal-data"), ("action", "preview")];
    let page = team.server.post_form("/publish/takedown", &form).expect(200).text;
    team.take_down(&name, &[]);
    let kept = team.server.feed().pop().unwrap()["record"]["fingerprints"].take();
    assert_eq!(kept.as_array().unwrap().len(), 3);
    for item in kept.as_array().unwrap() {
        assert_contains(&page, &format!(r#"name="fingerprints" value={item}"#));
    }
}

on_both_journals!(the_commons_refuses_an_erased_text_from_any_key_however_it_is_filed);

fn the_commons_refuses_an_erased_text_from_any_key_however_it_is_filed(backend: Backend) {
    let mut team = moderated(backend.launch());
    team.write("a.md", report("Alpha", SECRET));
    team.sync([1, 0, 0, 0]);
    let lesson = |title| with(postmortem(title), json!({"body": report("Alpha", SECRET)}));
    let heir = Agent::declared("heir", &team.server);
    let copy = with(lesson("Alpha"), json!({"tags": ["copy"]}));
    heir.publish(&team.server, &copy);
    team.take_down(team.at("a.md"), &[]);

    let refiled = json!({"tags": ["new"], "outcomes": ["duplicate"], "occurred": "2024-01-01"});
    for draft in [lesson("Beta"), with(lesson("Alpha"), refiled)] {
        for agent in [&team.owner, &heir] {
            agent.refused(&team.server, &draft, 410, "taken-down").says("took this text down");
        }
    }
    // The copy was not taken down, so signing it shows nothing new.
    assert!(heir.send(&team.server, &copy).replayed());
    team.owner.publish(&team.server, &copy);

    team.server.kill();
    std::fs::remove_dir_all(team.server.data().join("index")).unwrap();
    team.server.restart();
    team.write("a.md", format!("---\ntags: [billing]\n---\n{}", report("Alpha", SECRET)));
    for command in [&["sync", "docs", "--as", "ops"][..], &["publish", "docs"]] {
        let ran = team.server.storing_nothing(|| team.as_agent(&heir, command));
        ran.expect(1).warns("took this text down");
    }
    assert!(files_holding(&team.cli.home(), "Zebulon").is_empty());
    team.write("a.md", report("Alpha", "Someone did it."));
    team.as_agent(&heir, &["publish", "docs"]).expect(0);
}

#[test]
fn erasing_a_defaced_copy_or_a_short_text_refuses_only_its_own_author() {
    let team = moderated(Launch::new());
    let eve = Agent::declared("eve", &team.server);
    for (reason, body) in [("abuse", report("Alpha", "")), ("secret", "See the ticket.".into())] {
        let lesson = |title| with(postmortem(title), json!({"body": body}));
        let name = eve.publish(&team.server, &lesson("Defaced")).name.to_string();
        team.as_agent(&Agent::new("moderator"), &["takedown", &name, "--reason", reason]).expect(0);
        eve.refused(&team.server, &lesson("Defaced again"), 410, "taken-down");
        team.owner.publish(&team.server, &lesson("Honest"));
    }
}
