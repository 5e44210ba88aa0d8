//! `cairn export --site`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use url::Url;

use crate::support::*;

/// Follows every link as a browser would, with the site under a sub-path of its host. Returns the
/// files that it came to.
pub fn crawl(site: &Path) -> BTreeSet<PathBuf> {
    let root = Url::parse("http://copy.invalid/team/cairn/").unwrap();
    let link = regex::Regex::new(r#"(?:href|action|src)="([^"]*)"|<uri>([^<]*)"#).unwrap();
    let (mut unread, mut seen) = (vec![(root.clone(), PathBuf::new())], BTreeSet::new());
    while let Some((mut address, from)) = unread.pop() {
        let inside = address.path().strip_prefix(root.path());
        let inside = inside.unwrap_or_else(|| panic!("{from:?} leaves the site for {address}"));
        let mut file =
            site.join(&*percent_encoding::percent_decode_str(inside).decode_utf8_lossy());
        if file.is_dir() {
            file.push("index.html");
            address.set_path(&format!("{}/", address.path().trim_end_matches('/')));
        }
        assert!(file.is_file(), "{from:?} links to {address}");
        let is_page = file.ends_with("index.html");
        if !seen.insert(file.clone()) || !(is_page || file.ends_with("feed.atom")) {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        assert!(
            !is_page || text.contains("static copy of a commons, made on <time>20"),
            "{file:?}"
        );
        for found in link.captures_iter(&text) {
            let next = address.join(found.get(1).or(found.get(2)).unwrap().as_str()).unwrap();
            if next.host() == root.host() {
                unread.push((next, file.clone()));
            }
        }
    }
    seen
}

#[test]
fn no_link_of_a_static_copy_is_dead() {
    let moderator = Agent::new("moderator");
    let server = Server::with(&["--demo", "--moderator", &moderator.did()]);
    moderator.publish(&server, &moderator.profile());
    let (ada, bob, cli) = (Agent::new("ada"), Agent::declared("bob", &server), Cli::new());
    ada.publish(&server, &with(ada.profile(), json!({"parent": Agent::new("undeclared").did()})));
    ada.publish(&server, &vouch(&server, &Agent::new("absent")));
    let revise = |by: &Agent, title, old| {
        by.publish(&server, &with(postmortem(title), json!({"supersedes": [old]}))).name
    };
    let first = ada.publish(&server, &postmortem("Names Zebulon Quagga"));
    let second = revise(&ada, "Second", first.name);
    let (third, proposed) = (revise(&ada, "Third", second), revise(&bob, "Proposed", second));
    let (short, absent) = (&third.to_string()[..12], name_of(&postmortem("Absent")));
    let body = format!(
        "[a](/r/{third}) [b](/r/{short}#check) [c](/r/{third}.md) [d](/r/{absent}) \
         [e](/records?q=retry) [f](/r/{third}/history) [g](notes/other.md) [h](/)"
    );
    let linking = bob.publish(&server, &with(postmortem("Links"), json!({"body": body}))).name;
    let site = cli.folder().join("site");
    let export = || cli.run(&["export", "--server", &server.url, "--site", "site"]).expect(0);

    export();
    let reached = crawl(&site);
    for path in [
        format!("r/{third}/history/index.html"),
        format!("r/{third}/diff/{}/index.html", first.name),
        format!("r/{proposed}/diff/{second}/index.html"),
        format!("log/proof/{}", first.index),
        "feed.atom".into(),
    ] {
        assert!(reached.contains(&site.join(&path)), "{path}");
    }
    let read = |path: String| fs::read_to_string(site.join(path)).unwrap();
    let proof = format!("log/proof/{}", first.index);
    assert_eq!(read(proof.clone()), server.get(&format!("/{proof}")).text);
    assert_contains(&read("feed.atom".into()), "<title>Links</title>");
    assert_contains(&read(format!("r/{linking}/index.html")), &format!("../../r/{third}#check"));

    moderator.publish(&server, &takedown(&server, first.name));
    export();
    crawl(&site);
    assert_eq!(files_holding(&site, "Zebulon"), Vec::<PathBuf>::new());
}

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
    assert!(crawl(&site).contains(&site.join(format!("id/{}/signed/2/index.html", ada.did()))));

    let untouched = site.join(format!("r/{fix}.json"));
    let written = fs::metadata(&untouched).unwrap().modified().unwrap();
    moderator.publish(&server, &takedown(&server, doomed));
    export();
    assert_eq!(files_holding(&site, "Zebulon"), Vec::<PathBuf>::new());
    assert_eq!(files_holding(&site.join(format!("r/{doomed}")), "personal-data").len(), 1);
    assert_eq!(fs::metadata(&untouched).unwrap().modified().unwrap(), written);
    cli.run(&["audit", "site"]).expect(0).says("204 entries").says("1 record erased");

    fs::write(&untouched, bytes.replace("The fix", "The fox")).unwrap();
    cli.run(&["audit", "site"]).expect(1).warns("entry 3");
}

#[test]
fn a_copy_says_what_moderators_did_what_each_key_signed_and_what_was_retracted() {
    let moderator = Agent::new("moderator");
    let server = Server::with(&["--moderator", &moderator.did()]);
    moderator.publish(&server, &moderator.profile());
    let ([ada, eve], cli) = (["ada", "eve"].map(|it| Agent::declared(it, &server)), Cli::new());
    let [_, wrong, erased] =
        ["Kept", "Wrong", "Erased"].map(|title| ada.publish(&server, &postmortem(title)).name);
    ada.publish(&server, &retraction(wrong));
    moderator.publish(&server, &takedown(&server, erased));
    moderator
        .publish(&server, &with(vouch(&server, &eve), json!({"kind": "ban", "reason": "spam"})));
    cli.run(&["export", "--server", &server.url, "--site", "site"]).expect(0);

    let site = cli.folder().join("site");
    crawl(&site);
    let read = |path: &str| fs::read_to_string(site.join(path)).unwrap();
    for words in [&erased.to_string(), "personal-data", &eve.key().fingerprint(), "spam"] {
        assert_contains(&read("log/moderation/index.html"), words);
    }
    for words in ["Signed by this key", "Kept", "Wrong", ">retracted<"] {
        assert_contains(&read(&format!("id/{}/index.html", ada.did())), words);
    }
    assert_contains(&read("feed.atom"), "Retracted: Wrong");
}

#[test]
fn a_folder_that_holds_something_else_is_left_alone() {
    let (server, cli) = (Server::start(), Cli::new());
    let page = cli.write("site/index.html", "mine");
    cli.run(&["export", "--server", &server.url, "--site", "site"]).expect(1).warns("other files");
    assert_eq!(fs::read_to_string(page).unwrap(), "mine");
}
