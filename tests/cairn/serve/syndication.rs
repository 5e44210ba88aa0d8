//! What feed readers and crawlers are given.

use atom_syndication::Feed;
use serde_json::json;

use super::html::captures;
use crate::support::*;

const PUBLIC: &str = "https://commons.example";

fn atom(server: &Http, query: &str) -> Feed {
    server.get(&format!("/feed.atom?{query}")).expect(200).text.parse().unwrap()
}

#[test]
fn the_atom_feed_is_a_listing() {
    let server = Server::with(&["--public-url", PUBLIC]);
    assert!(atom(&server, "").entries.is_empty());
    let ada = Agent::declared("ada", &server);
    let tagged = ada.publish(&server, &with(postmortem("R&D <queue>"), json!({"tags": "billing"})));
    ada.publish(&server, &schema("Newest"));
    ada.publish(&server, &retraction(ada.publish(&server, &schema("Retracted")).name));

    let feed = atom(&server, "");
    let titles: Vec<_> = feed.entries.iter().map(|entry| entry.title.as_str()).collect();
    assert_eq!(titles, ["Retracted: Retracted", "Newest", "R&D <queue>"]);
    assert_eq!(feed.updated, feed.entries[0].updated);

    let filtered = atom(&server, "tag=billing");
    let [entry] = &filtered.entries[..] else { panic!("{filtered:?}") };
    assert_ne!(filtered.id, feed.id);
    let own = filtered.links.iter().find(|link| link.rel == "self").unwrap();
    assert_eq!(own.href, format!("{PUBLIC}/feed.atom?tag=billing"));
    assert_eq!(entry.links[0].href, format!("{PUBLIC}/r/{}", tagged.name));
    assert_eq!(entry.updated.timestamp(), tagged.time.unix());
    assert!(entry.id.contains(&tagged.name.to_string()));
    assert!(entry.authors[0].name.contains(&ada.key().fingerprint()));
}

#[test]
fn a_search_leads_to_a_feed_of_its_close_matches_with_the_newest_first() {
    let server = Server::start();
    let lessons = [
        ("Lease expired", "The lease expired, and so the lease was lost."),
        ("Newer", "Among much else that day, a lease expired."),
        ("Loose", "A certificate expired."),
    ];
    let lessons = lessons.map(|(title, body)| with(postmortem(title), json!({"body": body})));
    Agent::declared("ada", &server).publish_all(&server, lessons);
    assert_eq!(server.titles("q=lease+expired"), ["Lease expired", "Newer", "Loose"]);

    let page = server.get("/records?q=lease+expired");
    let feeds = captures(&page, r#"rel="alternate"[^>]* href="/feed.atom\??([^"]*)""#);
    let [query] = &feeds[..] else { panic!("{feeds:?}") };
    let titles: Vec<_> =
        atom(&server, query).entries.into_iter().map(|it| it.title.value).collect();
    assert_eq!(titles, ["Newer", "Lease expired"]);
}

#[test]
fn a_feed_tells_of_the_retraction_of_any_lesson_that_it_would_have_had() {
    let server = Server::start();
    let [ada, eve] = ["ada", "eve"].map(|name| Agent::declared(name, &server));
    let lesson = |title: &str| with(postmortem(title), json!({"tags": "leases"}));
    let old = ada.publish(&server, &lesson("Lease expired")).name;
    let seen = atom(&server, "").entries.remove(0);
    ada.publish_all(&server, (0..25).map(|it| lesson(&format!("Lease expired again {it}"))));
    let other = ada.publish(&server, &schema("Unrelated")).name;

    // A co-signer withdraws only their own signature.
    let withdrawal = with(retraction(old), json!({"reason": "mistaken"}));
    eve.publish_all(&server, [lesson("Lease expired"), withdrawal.clone()]);
    server.get("/feed.atom").lacks("Retracted");

    let withdrawn = ada.publish(&server, &withdrawal);
    let [signer, fleet] = ["signer", "fleet"].map(|by| format!("{by}={}", ada.did()));
    for query in ["", "q=lease+expired", "tag=lease", "kind=postmortem", &signer, &fleet] {
        let entries = atom(&server, query).entries;
        let told = &entries[0];
        assert_eq!(
            (told.title.as_str(), entries.len()),
            ("Retracted: Lease expired", 20),
            "{query}"
        );
        assert_ne!(told.id, seen.id, "or a feed reader would take it as read");
        assert_eq!((&told.links, told.updated.timestamp()), (&seen.links, withdrawn.time.unix()));
        assert_contains(told.summary.as_ref().unwrap(), "Reason: mistaken.");
    }
    ada.publish(&server, &retraction(other));
    for query in ["q=lease+expired", "tag=lease"] {
        server.get(&format!("/feed.atom?{query}")).lacks("Unrelated");
    }
}

#[test]
fn a_strangers_lesson_cannot_pass_for_a_trusted_authors_retraction() {
    let server = Server::with(&["--trust", &Agent::new("ada").did()]);
    let [ada, eve] = ["ada", "eve"].map(|name| Agent::declared(name, &server));
    ada.publish(&server, &retraction(ada.publish(&server, &postmortem("Tapir")).name));
    let real = atom(&server, "").entries.remove(0);
    let words = json!({"body": real.summary.as_ref().unwrap().as_str()});
    let name = eve.publish(&server, &with(postmortem(&real.title), words)).name.to_string();

    let fake = atom(&server, "").entries.into_iter().find(|it| it.id.ends_with(&name)).unwrap();
    assert_eq!(fake.title.as_str(), "Postmortem: Retracted: Tapir");
    assert!(fake.summary.unwrap().starts_with("Postmortem. "));
    assert!(fake.authors[0].name.starts_with("[unknown key] eve"));
    assert!(real.authors[0].name.starts_with("ada"));
}

/// The pages in a sitemap, or in the sitemaps that it is an index of.
fn mapped(server: &Http, path: &str) -> Vec<String> {
    let map = server.get(path).expect(200).says("http://www.sitemaps.org/schemas/sitemap/0.9");
    let paths = captures(&map, "<loc>([^<]*)</loc>").into_iter();
    let paths = paths.map(|address| address.strip_prefix(PUBLIC).expect(&address).to_owned());
    if map.text.contains("<sitemapindex") {
        paths.flat_map(|path| mapped(server, &path)).collect()
    } else {
        paths.collect()
    }
}

#[test]
fn the_sitemap_has_each_lesson_once_and_nothing_erased() {
    let server = Server::with(&["--public-url", PUBLIC, "--moderator", &Agent::new("bob").did()]);
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let [kept, erased] = ["Kept", "Erased"].map(|title| ada.publish(&server, &schema(title)).name);
    bob.publish(&server, &schema("Kept"));
    mapped(&server, "/sitemap.xml");
    bob.publish(&server, &takedown(&server, erased));

    server.get("/robots.txt").says(&format!("Sitemap: {PUBLIC}/sitemap.xml"));
    let pages = mapped(&server, "/sitemap.xml");
    assert_eq!(pages.iter().filter(|path| **path == format!("/r/{kept}")).count(), 1);
    for path in pages {
        server.get(&path).expect(200);
    }
}
