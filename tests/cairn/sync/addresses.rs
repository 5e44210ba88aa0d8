//! `/id/{key}/at/…`

use serde_json::json;

use super::{Team, report};
use crate::support::*;

#[test]
fn nobody_else_can_take_an_address() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    let ours = team.at("a.md");
    let claims = |path| json!({"synced_from": path, "supersedes": [ours]});

    let member = Agent::declared("member", &team.server);
    team.owner.publish(&team.server, &vouch(&team.server, &member));
    let child = Agent::new("child");
    child.publish(&team.server, &with(child.profile(), json!({"parent": team.owner.key()})));
    for other in [Agent::declared("stranger", &team.server), member, child] {
        let theirs =
            other.publish(&team.server, &with(postmortem(&other.name), claims("ops/a.md")));
        other.publish(&team.server, &with(postmortem(&other.name), claims("ops/b.md")));
        let own_address = team.server.get(&format!("/id/{}/at/ops/a.md", other.key()));
        assert_eq!(own_address.location(), format!("/r/{}", theirs.name));
    }
    assert_eq!(team.at("a.md"), ours);
    team.server.get(&team.address("b.md")).expect(404).says("<h1>");
    team.sync([0, 0, 0, 1]);

    let by_delegate = team.server.get(&format!("/id/{}/at/ops/a.md", team.delegate().key()));
    assert_eq!(by_delegate.location(), format!("/r/{ours}"));
    assert_eq!(by_delegate.header("Cache-Control"), Some("no-cache"));
}

#[test]
fn a_version_that_a_stranger_signed_first_and_withdrew_is_reclaimed() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    let stranger = Agent::declared("stranger", &team.server);
    let theirs = run(&mut team.command(&stranger, &team.server.url, &["--json"])).expect(0).json();
    let theirs = theirs["files"][0]["name"].as_str().unwrap().parse().unwrap();
    stranger.publish(&team.server, &retraction(theirs));

    team.sync([1, 0, 0, 0]);
    assert_eq!(team.server.about(team.at("a.md"))["author"]["key"], team.owner.did());
    assert_eq!(team.titles(), ["Alpha"]);
}

#[test]
fn what_a_stolen_key_synced_leaves_the_address_when_the_theft_is_declared() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    let (ours, thief) = (team.at("a.md"), team.delegate());
    let claims = json!({"synced_from": "ops/a.md", "supersedes": [ours]});
    let forged = thief.publish(&team.server, &with(postmortem("Forged"), claims));
    assert_eq!(team.at("a.md"), forged.name);
    let theft = json!({"reason": "compromised", "since": forged.time});
    team.owner.publish(&team.server, &with(revocation(&thief), theft));
    assert_eq!(team.at("a.md"), ours);
    team.sync([0, 0, 0, 1]);
}

#[test]
fn an_address_holds_any_file_name_and_a_download_verifies() {
    let team = Team::new();
    team.write("2024/PM 1 -  100% down? #2 café.md", report("Alpha", ""));
    let said = team.run(&["--json"]).expect(0).json();
    let address = said["files"][0]["url"].as_str().unwrap().strip_prefix(&team.server.url).unwrap();
    let page = team.server.get(address).expect(307);
    team.cli.write("copy.md", team.server.get(&format!("{}.md", page.location())).text);
    team.cli.run(&["verify", "copy.md", "--server", &team.server.url]).expect(0);
    team.sync([0, 0, 0, 1]);
}

#[test]
fn no_form_asks_for_the_path_and_a_revision_is_sent_to_the_file() {
    let team = Team::new();
    team.write("a.md", report("Alpha", ""));
    team.sync([1, 0, 0, 0]);
    team.server.get("/publish/postmortem").expect(200).lacks("synced");
    let form = team.server.get(&format!("/publish/postmortem?revise={}", team.at("a.md")));
    form.expect(200).says("synced from <code>ops/a.md</code>").lacks("name=\"synced_from\"");
}
