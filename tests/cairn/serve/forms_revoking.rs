//! The time of a theft: where it is refused, and the form that sets it.

use serde_json::{Value, json};

use super::forms_with_care::{preview_of, sign_oneself};
use super::html::{Form, captures};
use crate::support::*;

/// From a commons that admitted them: a key's own time of theft, and a parent's time in the future.
const EARLIER_LOG: &str = include_str!("../../fixtures/unchecked-since/export.jsonl");
const PAST: &str = "2020-01-01T00:00:00Z";
const FUTURE: &str = "2200-01-01T00:00:00Z";

fn team_and_bot(server: &Http) -> (Agent, Agent) {
    let (team, bot) = (Agent::declared("team", server), Agent::new("bot"));
    bot.publish(server, &with(bot.profile(), json!({"parent": team.key()})));
    (team, bot)
}

fn theft(of: &Agent, reason: &str, since: &str) -> Value {
    with(revocation(of), json!({"reason": reason, "since": since}))
}

#[test]
fn a_time_that_would_do_nothing_is_refused_at_every_door() {
    let (server, cli) = (Server::start(), Cli::new());
    let (team, bot) = team_and_bot(&server);
    let call = |path, method: &str, params: Value| {
        let client = server.header("Accept", "application/json, text/event-stream");
        let client = client.header("MCP-Protocol-Version", "2025-11-25");
        client.post_json(
            path,
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        )
    };
    for (signer, reason, since, why) in [
        (&team, "compromised", FUTURE, "is in the future"),
        (&bot, "compromised", PAST, "only its parent"),
        (&team, "retired", PAST, "a key that was stolen"),
    ] {
        let draft = theft(&bot, reason, since);
        let (envelope, key) = (signer.envelope(&draft), cli.key_file(signer));
        server.storing_nothing(|| {
            signer.refused(&server, &draft, 422, "invalid-record").says(why);
            server.post_json("/api/batch", &json!({"items": [envelope]})).says(why);
            call("/mcp", "tools/call", json!({"name": "publish", "arguments": envelope})).says(why);
            let message =
                json!({"messageId": "m", "role": "ROLE_USER", "parts": [{"data": envelope}]});
            call("/a2a", "SendMessage", json!({"message": message})).says(why);
            let (subject, signature) = (bot.did(), signer.sign(&canonical(&draft)));
            let fields = [
                ("subject", &*subject),
                ("reason", reason),
                ("since", since),
                ("signer", &signer.did()),
                ("signature", &signature),
                ("action", "publish"),
            ];
            let page = server.post_form("/publish/revocation", &fields).expect(422).says(why);
            assert_eq!(Form::on(&page).values("since"), [since]);
            let flags =
                ["--reason", reason, "--since", since, "--key", &key, "--server", &server.url];
            cli.run(&[&["revoke", &subject], &flags[..]].concat()).expect(2).warns(why);
        });
    }
}

#[test]
fn a_revoked_keys_page_leads_to_the_form_that_sets_the_time() {
    let server = Server::start();
    let (team, bot) = team_and_bot(&server);
    bot.publish(&server, &postmortem("Planted"));
    let entry = team.publish(&server, &theft(&bot, "compromised", ""));
    server.get(&format!("/receipt/{}", entry.index)).says("still counts").says("Say when");
    let link = || {
        let page = server.get(&format!("/id/{}", bot.did()));
        captures(&page, r#"href="([^"]*)">\w+ when it was stolen"#).remove(0)
    };
    let preview = Form::at(&server, &link()).fill("since", PAST).press(&server, "preview");
    sign_oneself(&server, &preview, &team).says("notice pass").says("on is void");
    assert!(server.titles("").is_empty());
    preview_of(&server, &link()).says(PAST);

    team.refused(&server, &revocation(&bot), 422, "invalid-record").says("would count again");
    team.publish(&server, &theft(&bot, "retired", ""));
    assert_eq!(server.titles(""), ["Planted"]);
}

#[test]
fn a_log_that_holds_such_times_still_opens_mirrors_and_audits() {
    let (cli, launch) = (Cli::new(), Launch::new().flags(&["--public"]));
    cli.write("earlier.jsonl", EARLIER_LOG);
    cli.run(&["restore", "earlier.jsonl", "--data", launch.data.to_str().unwrap()]).expect(0);
    let server = launch.start();
    let mirror = Server::with(&["--follow", &server.url]);
    let latest = server.get("/log/checkpoint").text;
    eventually("the mirror has caught up", || mirror.get("/log/checkpoint").text == latest);
    for commons in [&server, &mirror] {
        cli.run(&["audit", "--server", &commons.url]).expect(0);
        assert_eq!(commons.titles(""), ["By late", "By own"]);
        let feed = commons.feed();
        let timed: Vec<_> = feed.iter().filter(|it| it["record"]["since"].is_string()).collect();
        assert_eq!(timed.len(), 2);
        for line in timed {
            let receipt = commons.get(&format!("/receipt/{}", line["entry"]["index"]));
            receipt.says("makes nothing void").lacks("notice pass");
        }
    }
}
