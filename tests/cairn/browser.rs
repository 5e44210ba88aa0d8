//! The pages in Chromium.

use std::process::Command;

use serde_json::json;

use crate::support::*;

fn journey(script: &str, server: &Server, arguments: &[String]) -> Ran {
    let script = format!("{}/tests/outside/browser/{script}.js", env!("CARGO_MANIFEST_DIR"));
    run(Command::new("node").arg(script).arg(&server.url).args(arguments)).expect(0)
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn a_schema_mended_and_submitted_twice_is_one_record_with_the_name_that_a_post_and_a_file_give() {
    let server = Server::start();
    let by_form = journey("publish", &server, &[]).stdout;
    assert_eq!(server.size(), 2, "one profile and one schema");

    let body = "One row for each order.\n\n    INSERT <here>";
    let draft = json!({
        "kind": "dedup-schema", "title": "Café orders, once", "key": "order id", "body": body,
        "gate": "unique-constraint", "retention": "PT24H", "tags": ["billing", "orders"],
    });
    let by_post = Agent::declared("grace", &server).publish(&server, &draft).name;
    assert_eq!(by_form.trim(), by_post.to_string());

    let cli = Cli::new();
    let fields = "key: order id\ngate: unique-constraint\nretention: 1d\ntags: [orders, billing]";
    cli.write(
        "once.md",
        format!("---\nkind: dedup-schema\n{fields}\n---\n# Café orders, once\n{body}\n"),
    );
    assert_eq!(cli.run(&["name", "once.md"]).expect(0).stdout, by_form);
    assert_eq!(server.titles(""), ["Café orders, once"]);
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn the_secret_that_was_saved_before_going_back_is_the_one_that_joins() {
    let server = Server::start();
    journey("rejoin", &server, &[]);
    assert_eq!(server.titles(""), ["By Enter"]);
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn going_back_to_a_refused_form_finds_what_was_typed_and_no_secret() {
    journey("back", &Server::start(), &[]);
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn a_search_leads_to_a_postmortem_and_its_fix_which_is_attested_and_revised() {
    let server = Server::with(&["--demo"]);
    let before = server.size();
    journey("find", &server, &[]);
    assert_eq!(server.size(), before + 3, "a profile, an attestation and a revision");
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn no_kind_of_page_has_an_accessibility_violation_or_scrolls_sideways() {
    let moderator = Agent::new("moderator");
    let server = Server::with(&["--demo", "--moderator", &moderator.did()]);
    moderator.publish(&server, &moderator.profile());
    let [ada, lookalike] = ["Ada", "Аda"].map(|name| Agent::declared(name, &server));
    let first =
        |query| server.get(&format!("/api/records?{query}")).json()["results"][0]["name"].clone();
    let page = |name: serde_json::Value| format!("/r/{}", name.as_str().unwrap());

    let body = "## Timeline\n\n| When | What |\n|--|--|\n| 09:00 | <b>Retried</b> |\n\n    charge(order)\n\n- [x] Refund";
    let old = ada.publish(&server, &with(postmortem("Charged twice"), json!({"body": body}))).name;
    let new =
        ada.publish(&server, &with(postmortem("Charged twice"), json!({"supersedes": [old]})));
    let short =
        json!({"retention": "1h", "retry_horizon": "3d", "gate": "check-then-act", "fixes": [old]});
    let design = ada.publish(&server, &with(schema("Keys in a cache"), short.clone())).name;
    lookalike.publish(&server, &with(schema("Keys in a cache"), short));
    let doubt = lookalike.publish(
        &server,
        &with(attestation(design, "disputed"), json!({"body": "It did not hold."})),
    );
    let vouched = ada.publish(&server, &vouch(&server, &lookalike));
    lookalike.publish(&server, &revocation(&lookalike));
    let erased = ada.publish(&server, &postmortem("Names a customer")).name;
    moderator.publish(&server, &takedown(&server, erased));

    let mut paths = vec![
        page(first("kind=postmortem&q=billed")),
        page(first("trial=duplicated")),
        page(first("kind=trial")),
    ];
    paths.extend([old, design, doubt.name, vouched.name, erased].map(|name| format!("/r/{name}")));
    paths.extend([format!("/r/{old}/history"), format!("/r/{}/diff/{old}", new.name)]);
    paths.extend([format!("/id/{}", lookalike.did()), format!("/receipt/{}", new.index)]);
    paths.push(format!("/publish/attestation?subject={design}"));
    paths.push(format!("/publish/postmortem?revise={old}"));
    let fixed = "/ /records?q=retry&kind=dedup-schema /records?q=zzzz /publish /publish/dedup-schema \
                 /join /id /verify /log /problems/key-reused /nowhere";
    paths.extend(fixed.split_whitespace().map(String::from));
    journey("inspect", &server, &paths);
}

#[test]
#[ignore = "needs Chromium, Node and the packages in tests/outside"]
fn what_a_reader_came_for_is_near_the_top_and_few_tabs_away() {
    let server = Server::with(&["--demo"]);
    let wide = format!("|{}\n|{}", "Column|".repeat(30), "-|".repeat(30));
    let draft = with(postmortem("Tables"), json!({"body": format!("{wide}\n\n|a|\n|-|\n|b|")}));
    let tables = Agent::declared("ada", &server).publish(&server, &draft).name;
    print!("{}", journey("reach", &server, &[format!("/r/{tables}")]).stdout);
}
