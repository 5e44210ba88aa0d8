//! Who may write, who belongs to whom, and what a stolen key can and cannot do.

use serde_json::json;

use super::statements::restate;
use crate::support::*;

on_both_journals!(
    a_closed_commons_admits_one_hop,
    a_vouch_can_be_withdrawn_and_given_again,
    a_revoked_keys_vouches_admit_nobody,
    a_vouch_from_another_commons_admits_nobody,
    a_thief_cannot_change_who_may_revoke,
    a_revoked_keys_records_stay_and_its_receipts_replay,
    a_fleet_filter_shows_what_its_members_stand_by,
);

/// A commons that admits `root`, which has vouched for `member`.
fn closed(backend: Backend) -> (Server, Agent, Agent) {
    let [root, moderator] = ["root", "mod"].map(|name| Agent::new(name).did());
    let server = backend.with(&["--admit", &root, "--moderator", &moderator]);
    let root = Agent::declared("root", &server);
    root.publish(&server, &vouch(&server, &Agent::new("member")));
    let member = Agent::declared("member", &server);
    (server, root, member)
}

fn a_closed_commons_admits_one_hop(backend: Backend) {
    let (server, root, member) = closed(backend);
    member.publish(&server, &postmortem("Admitted"));
    Agent::declared("mod", &server);

    let friend = Agent::new("friend");
    member.publish(&server, &vouch(&server, &friend));
    let claiming = with(friend.profile(), json!({"parent": root.key()}));
    friend.refused(&server, &claiming, 403, "not-admitted").says(&friend.did());
}

fn a_vouch_can_be_withdrawn_and_given_again(backend: Backend) {
    let (server, root, member) = closed(backend);
    let lesson = member.publish(&server, &postmortem("While admitted")).name;
    let vouch = vouch(&server, &member);
    root.publish(&server, &retraction(record(&vouch).name()));

    assert!(root.send(&server, &vouch).replayed());
    member.refused(&server, &postmortem("Since"), 403, "not-admitted");
    member.publish(&server, &retraction(lesson));

    restate(&root, &server, &vouch);
    member.publish(&server, &postmortem("Since"));
}

fn a_revoked_keys_vouches_admit_nobody(backend: Backend) {
    let (server, root, member) = closed(backend);
    root.publish(&server, &revocation(&root));
    member.refused(&server, &postmortem("Orphaned"), 403, "not-admitted");
    member.publish(&server, &revocation(&member));
}

fn a_vouch_from_another_commons_admits_nobody(backend: Backend) {
    let ((here, root, _), (there, ..)) = (closed(backend), closed(Backend::Embedded));
    let guest = Agent::new("guest");
    root.publish(&there, &vouch(&there, &guest));
    guest.publish(&there, &guest.profile());

    root.refused(&here, &vouch(&there, &guest), 403, "not-allowed").says("another commons");
    guest.refused(&here, &guest.profile(), 403, "not-admitted");
}

fn a_thief_cannot_change_who_may_revoke(backend: Backend) {
    let server = backend.with(&["--moderator", &Agent::new("thief").did()]);
    let [owner, thief] = ["owner", "thief"].map(|name| Agent::declared(name, &server));
    let child_of =
        |parent: &Agent| json!({"kind": "profile", "name": "bot", "parent": parent.key()});
    let [stolen, erased] = ["stolen", "erased"].map(Agent::new);
    for worker in [&stolen, &erased] {
        worker.publish(&server, &child_of(&owner));
        restate(worker, &server, &child_of(&thief));
    }

    thief.refused(&server, &revocation(&stolen), 403, "not-allowed").says("first profile");
    owner.publish(&server, &revocation(&stolen));
    stolen.refused(&server, &child_of(&stolen), 403, "revoked");

    // Even once it is erased, the first profile is the first.
    thief.publish(&server, &takedown(&server, record(&child_of(&owner)).name()));
    thief.refused(&server, &revocation(&erased), 403, "not-allowed");
}

fn a_revoked_keys_records_stay_and_its_receipts_replay(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let first = ada.send(&server, &postmortem("Before"));
    server.page(first.receipt().name).lacks("revoked key");
    let revoked = ada.publish(&server, &revocation(&ada));

    let again = ada.send(&server, &postmortem("Before"));
    assert!(again.replayed() && again.text == first.text, "{again:?}");
    assert_eq!(ada.publish(&server, &revocation(&ada)), revoked);
    ada.refused(&server, &postmortem("After"), 403, "revoked").says("entry 2");
    ada.refused(&server, &retraction(first.receipt().name), 403, "revoked");

    let listed = server.get("/api/records").json()["results"][0].clone();
    assert_eq!(listed["publisher"]["revoked"], json!(revoked.name));
    server.page(first.receipt().name).says("revoked key");
    server.get(&format!("/id/{}", ada.did())).says("revoked key").says("Before");
}

fn a_fleet_filter_shows_what_its_members_stand_by(backend: Backend) {
    let server = backend.start();
    let [root, member, friend] = ["root", "member", "friend"].map(|name| {
        let agent = Agent::declared(name, &server);
        agent.publish(&server, &postmortem(name));
        agent
    });
    let vouched = root.publish(&server, &vouch(&server, &member)).name;
    member.publish(&server, &vouch(&server, &friend));
    let fleet = || server.titles(&format!("fleet={}", root.did()));
    assert_eq!(fleet(), ["member", "root"]);

    let cosigned = member.publish(&server, &postmortem("friend")).name;
    friend.publish(&server, &retraction(cosigned));
    assert_eq!(fleet(), ["friend", "member", "root"]);

    root.publish(&server, &retraction(vouched));
    assert_eq!(fleet(), ["root"]);
}
