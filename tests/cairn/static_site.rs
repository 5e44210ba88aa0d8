//! `cairn export --site`.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn a_site_passes_an_audit_links_only_to_itself_and_is_brought_up_to_date() {
    let moderator = Agent::new("moderator");
    let server = Server::with(&["--moderator", &moderator.did()]);
    moderator.publish(&server, &moderator.profile());
    let (ada, cli) = (Agent::declared("ada", &server), Cli::new());
    let doomed = ada.publish(&server, &postmortem("Names Zebulon Quagga")).name;
    let fix = ada.publish(&server, &with(schema("The fix"), json!({"fixes": [doomed]}))).name;
    ada.publish_all(&server, (0..199).map(|number| postmortem(&format!("Incident {number}"))));
    let site = cli.folder().join("site");
    let export = || cli.run(&["export", "--server", &server.url, "--site", "site"]).expect(0);

    export();
    cli.run(&["audit", "site"]).expect(0).says("203 entries");
    let bytes = fs::read_to_string(site.join(format!("r/{fix}.json"))).unwrap();
    assert_eq!(bytes, server.get(&format!("/r/{fix}.json")).text);
    assert!(files_holding(&site, "Zebulon").contains(&site.join("lessons/2/index.html")));
    let link = regex::Regex::new(r#"(?:href|action)="([^"?#]*)"#).unwrap();
    for page in files_holding(&site, "<!DOCTYPE html>") {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let is_here =
                page.with_file_name("").join(&found[1]).exists() && !found[1].starts_with('/');
            assert!(is_here || found[1].starts_with("https://"), "{page:?} links to {}", &found[1]);
        }
    }

    let untouched = site.join(format!("r/{fix}.json"));
    let written = fs::metadata(&untouched).unwrap().modified().unwrap();
    moderator.publish(&server, &takedown(&server, doomed));
    export();
    assert_eq!(files_holding(&site, "Zebulon"), Vec::<std::path::PathBuf>::new());
    assert_eq!(files_holding(&site.join(format!("r/{doomed}")), "personal-data").len(), 1);
    assert_eq!(fs::metadata(&untouched).unwrap().modified().unwrap(), written);
    cli.run(&["audit", "site"]).expect(0).says("204 entries").says("1 record erased");

    fs::write(&untouched, bytes.replace("The fix", "The fox")).unwrap();
    cli.run(&["audit", "site"]).expect(1).warns("entry 3");
}

#[test]
fn a_folder_that_holds_something_else_is_left_alone() {
    let (server, cli) = (Server::start(), Cli::new());
    let page = cli.write("site/index.html", "mine");
    cli.run(&["export", "--server", &server.url, "--site", "site"]).expect(1).warns("other files");
    assert_eq!(fs::read_to_string(page).unwrap(), "mine");
}
