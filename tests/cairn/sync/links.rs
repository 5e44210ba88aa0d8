//! Links between files, in fields and in bodies.

use serde_json::json;

use super::{Team, report};
use crate::serve::html::Form;
use crate::static_site::crawl;
use crate::support::*;

#[test]
fn a_link_field_may_name_a_file_and_outlasts_its_edits() {
    let team = Team::new();
    team.write("incidents/paid, twice.md", report("Paid", ""));
    let fix = "---\nkind: dedup-schema\nkey: id\nfixes: ../incidents/paid, twice.md\n---\n# Fix\n";
    team.write("designs/fix.md", fix);
    team.sync([2, 0, 0, 0]);
    let incident = || team.at("incidents/paid,%20twice.md");
    assert_eq!(team.record("designs/fix.md")["fixes"], json!([incident()]));

    for ending in ["Edited.", "And again."] {
        team.write("incidents/paid, twice.md", report("Paid", ending));
        team.sync([0, 1, 0, 1]);
    }
    assert_eq!(team.server.about(incident())["remedies"]["items"][0]["title"], "Fix");
    team.write("designs/fix.md", format!("{fix}\nMore."));
    team.sync([0, 1, 0, 1]);
    assert_eq!(team.record("designs/fix.md")["fixes"], json!([incident()]));

    team.write("designs/fix.md", fix.replace("paid", "payed"));
    team.run(&[])
        .expect(1)
        .warns("fixes names incidents/payed, twice.md, which is no other lesson");
}

#[test]
fn files_that_name_each_other_settle_in_one_sync() {
    let team = Team::new();
    let write = |ending| {
        for (file, related) in [("a", "b.md, c.md"), ("b", "[a.md]"), ("c", "b.md")] {
            let text = format!("---\nrelated: {related}\n---\n{}", report(file, ending));
            team.write(&format!("{file}.md"), text);
        }
    };
    write("");
    team.sync([3, 0, 0, 0]);
    assert_eq!(team.record("a.md")["related"].as_array().unwrap().len(), 2);
    write("Edited.");
    team.sync([0, 3, 0, 0]);
    assert_eq!(team.titles(), ["a", "b", "c"]);
}

const LINKS: &str = "[cause](../2023/outage.md#Root%20Cause) [short](../2023/outage) ![chart](chart.png) \
                     [later](later.md) [web](https://example.com/a.md)";

#[test]
fn a_revision_by_form_keeps_its_links() {
    let team = Team::new();
    team.write("2023/outage.md", report("Outage", "## Root cause"));
    team.write("2024/again.md", report("Again", LINKS));
    team.run(&["--link-base", "https://example.com/docs"]).expect(0);
    let (server, stranger) = (&team.server, Agent::declared("stranger", &team.server));
    let has_links = |page: Reply| {
        page.says(&format!("href=\"/id/{}/at/ops/2023/outage.md\"", team.owner.did()))
            .says("href=\"https://example.com/docs/2024/chart.png\"")
    };
    let mut name = team.at("2024/again.md").to_string();
    for (title, signer) in [("Second", &team.owner), ("Third", &team.owner), ("Mine", &stranger)] {
        let form = Form::at(server, &format!("/publish/postmortem?revise={name}"));
        let preview = Form::on(&has_links(form.fill("title", title).press(server, "preview")));
        let revision = preview.press(server, "download").json();
        name = signer.publish(server, &revision).name.to_string();
        has_links(server.get(&format!("/r/{name}")));
    }
}

#[test]
fn a_link_in_a_body_leads_to_the_files_address_or_into_the_repository() {
    let team = Team::new();
    team.write("2023/outage.md", report("Outage", "## Root cause"));
    team.write("2024/again.md", report("Again", LINKS));
    team.sync([2, 0, 0, 0]);
    let page = |file| team.server.get(&format!("/r/{}", team.at(file))).expect(200);
    let link = |to: &str| format!("<a href=\"{to}\" rel=\"nofollow ugc\">");
    let outage = team.address("2023/outage.md");
    page("2023/outage.md").says("id=\"at-root-cause\"").says(&format!("href=\"{outage}\""));
    page("2024/again.md")
        .says(&link(&format!("{outage}#at-root-cause")))
        .says(&link(&outage))
        .says(&link("https://example.com/a.md"))
        .says("(chart.png)")
        .lacks("href=\"chart.png")
        .lacks("href=\"later.md");

    team.write("2024/later.md", report("Later", ""));
    team.sync([1, 0, 0, 2]);
    page("2024/again.md").says(&link(&team.address("2024/later.md")));

    let base = "https://git.example/acme/ops/blob/main/docs";
    team.run(&["--link-base", base]).expect(0).says("0 new, 1 revised, 0 retracted, 2 unchanged");
    page("2024/again.md").says(&link(&format!("{base}/2024/chart.png"))).says(&link(&outage));
}

#[test]
fn a_static_copy_has_the_addresses_and_loses_one_that_was_taken_down() {
    let moderator = Agent::new("moderator");
    let team = Team::on(Server::with(&["--moderator", &moderator.did()]));
    moderator.publish(&team.server, &moderator.profile());
    team.write("2023/outage.md", report("Outage", ""));
    team.write("2024/again #2.md", report("Again", LINKS));
    team.write("zebulon/quagga.md", report("Doomed", ""));
    team.sync([3, 0, 0, 0]);
    let site = team.cli.folder().join("site");
    let export = || {
        team.cli.run(&["export", "--server", &team.server.url, "--site", "site"]).expect(0);
        crawl(&site)
    };
    let folder = |file| site.join(&team.address(file)[1..]);
    let page = |file| std::fs::read_to_string(folder(file).join("index.html")).unwrap();
    assert!(export().contains(&folder("2024/again #2.md").join("index.html")));
    assert!(folder("zebulon").exists());

    team.write("2023/outage.md", report("Outage", "Edited."));
    team.sync([0, 1, 0, 2]);
    moderator.publish(&team.server, &takedown(&team.server, team.at("zebulon/quagga.md")));
    export();
    let current = team.at("2023/outage.md");
    assert_contains(&page("2023/outage.md"), &format!("url=../../../../../../r/{current}\""));
    assert!(!folder("zebulon").exists());
}
