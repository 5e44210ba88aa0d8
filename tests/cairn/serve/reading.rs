//! Reading a record, and the conventions of HTTP around it.

use cairn::record::Name;
use cairn::wire::Code;
use serde_json::json;

use crate::support::*;

on_both_journals!(a_cached_page_is_good_until_the_record_gains_something, signers_come_in_pages);

fn with_a_lesson() -> (Server, Name) {
    let server = Server::start();
    let name = Agent::declared("ada", &server).publish(&server, &postmortem("Charged twice")).name;
    (server, name)
}

/// Every kind of thing that can be read, with the start of its media type.
fn routes(name: Name) -> Vec<(String, &'static str)> {
    let fixed = [
        ("/", "text/html"),
        ("/records?q=charged", "text/html"),
        ("/receipt/1", "text/html"),
        ("/log", "text/html"),
        ("/publish", "text/html"),
        ("/publish/dedup-schema", "text/html"),
        ("/join", "text/html"),
        ("/verify", "text/html"),
        ("/api/records", "application/json"),
        ("/api/entries", "application/x-ndjson"),
        ("/log/checkpoint", "text/plain"),
        ("/log/key", "text/plain"),
        ("/log/proof/1", "text/plain"),
        ("/log/tile/0/000.p/2", "application/octet-stream"),
        ("/feed.atom", "application/atom+xml"),
        ("/sitemap.xml", "application/xml"),
        ("/robots.txt", "text/plain"),
    ];
    let named = [
        (format!("/r/{name}"), "text/html"),
        (format!("/r/{name}/history"), "text/html"),
        (format!("/r/{name}.json"), "application/json"),
        (format!("/r/{name}.md"), "text/markdown"),
        (format!("/api/records/{name}"), "application/json"),
        (format!("/id/{}", Agent::new("ada").did()), "text/html"),
    ];
    fixed.map(|(path, kind)| (path.to_owned(), kind)).into_iter().chain(named).collect()
}

#[test]
fn every_route_names_its_type_and_answers_head_alike() {
    let (server, name) = with_a_lesson();
    for (path, kind) in routes(name) {
        let (get, head) = (server.get(&path).expect(200), server.request("HEAD", &path, &[]));
        assert!(get.header("Content-Type").unwrap().starts_with(kind), "{path}: {:?}", get.headers);
        assert_eq!(get.header("X-Content-Type-Options"), Some("nosniff"), "{path}");
        assert_eq!(get.header("Set-Cookie"), None, "{path}");
        assert_eq!((head.status, head.bytes.len()), (200, 0), "{path}");
        for header in ["Content-Type", "Content-Length", "Cache-Control"] {
            assert_eq!(head.header(header), get.header(header), "{header} of {path}");
        }
    }
    assert_eq!(server.size(), 2);
}

#[test]
fn pages_have_no_script_and_forbid_any() {
    let (server, name) = with_a_lesson();
    let pages = routes(name).into_iter().filter(|(_, kind)| *kind == "text/html");
    for path in pages.map(|(path, _)| path).chain(["/nowhere".into()]) {
        let page = server.get(&path).lacks("<script");
        let policy = page.header("Content-Security-Policy").expect(&path);
        assert!(
            policy.contains("default-src 'none'") && policy.contains("script-src 'none'"),
            "{policy}"
        );
        assert!(policy.contains("frame-ancestors 'none'"), "{policy}");
        assert_eq!(page.text.matches("<h1").count(), 1, "{path}");
    }
}

#[test]
fn a_prefix_of_eight_digits_leads_to_the_record() {
    let (server, name) = with_a_lesson();
    let name = name.to_string();
    for (given, ending) in [(&name[..8], ""), (&name[..63], ".json"), (&name.to_uppercase(), ".md")]
    {
        let reply = server.get(&format!("/r/{given}{ending}"));
        // Another record may come to share the prefix, so the redirect is not for good.
        assert_eq!(reply.status, 307);
        assert_eq!(reply.location(), format!("/r/{name}{ending}"));
    }
    server.get(&format!("/r/{}", &name[..7])).expect(404).says("at least 8");
    server.get("/r/not-hex-digits").expect(404);
}

#[test]
fn raw_bytes_are_cached_for_a_day_at_most_and_absence_never() {
    let (server, name) = with_a_lesson();
    let raw = server.get(&format!("/r/{name}.json"));
    let policy = raw.header("Cache-Control").unwrap();
    let age = policy.split(", ").find_map(|part| part.strip_prefix("max-age=")).unwrap();
    assert!(age.parse::<u32>().unwrap() <= 86_400 && !policy.contains("immutable"), "{policy}");

    let tag = raw.header("ETag").unwrap();
    for given in [tag, &format!("W/{tag}"), &format!("\"other\", {tag}")] {
        let reply = server.header("If-None-Match", given).get(&format!("/r/{name}.json"));
        assert_eq!((reply.status, reply.header("ETag"), reply.text.len()), (304, Some(tag), 0));
    }
    server.header("If-None-Match", "\"other\"").get(&format!("/r/{name}.json")).expect(200);

    let absent = server.get(&format!("/r/{}.json", Name::of(b"absent"))).expect(404);
    assert_eq!(absent.header("Cache-Control"), Some("no-store"));
}

fn a_cached_page_is_good_until_the_record_gains_something(backend: Backend) {
    let server = backend.start();
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let name = ada.publish(&server, &postmortem("Watched")).name;
    for (signer, draft) in [
        (&bob, postmortem("Watched")),
        (&bob, attestation(name, "disputed")),
        (&bob, with(schema("A fix"), json!({"fixes": [name]}))),
        (&ada, json!({"kind": "profile", "name": "countess"})),
        (&ada, retraction(name)),
        (&ada, revocation(&ada)),
    ] {
        let before = server.page(name);
        let cache = server.header("If-None-Match", before.header("ETag").unwrap());
        cache.get(&format!("/r/{name}")).expect(304);
        signer.publish(&server, &draft);
        assert_ne!(cache.page(name).text, before.text, "{draft}");
    }
}

#[test]
fn accept_chooses_the_form_of_a_record() {
    let (server, name) = with_a_lesson();
    for (accept, ending) in [
        ("application/json", ".json"),
        ("text/markdown", ".md"),
        ("text/markdown, text/html;q=0.9", ".md"),
        ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", ""),
        ("application/json;q=0.1, text/html", ""),
        ("*/*", ""),
    ] {
        let reply = server.header("Accept", accept).page(name);
        assert_eq!(reply.text, server.get(&format!("/r/{name}{ending}")).text, "{accept}");
        assert!(reply.header("Vary").unwrap().to_lowercase().contains("accept"));
    }
}

#[test]
fn scripts_on_other_sites_may_read_all_that_is_public() {
    let (server, name) = with_a_lesson();
    let foreign = server.header("Origin", "https://app.example");
    for path in [&format!("/r/{name}.json"), "/api/records", "/api/nowhere", "/log/checkpoint"] {
        assert_eq!(foreign.get(path).header("Access-Control-Allow-Origin"), Some("*"), "{path}");
    }
    for path in ["/join", "/metrics"] {
        assert_eq!(foreign.get(path).header("Access-Control-Allow-Origin"), None, "{path}");
    }
    let preflight = foreign.request("OPTIONS", "/api/records", &[]).expect(204);
    assert_eq!(preflight.header("Access-Control-Allow-Methods"), Some("GET, HEAD"));
}

#[test]
fn a_mistake_gets_a_problem_from_the_api_and_a_page_elsewhere() {
    let (server, absent) = (Server::start(), Name::of(b"absent"));
    for path in ["/api/nowhere", "/api/records/%ff", &format!("/api/records/{absent}")] {
        server.get(path).problem(404, "not-found");
    }
    let wrong = server.request("DELETE", "/api/records", &[]).problem(405, "wrong-method");
    assert!(wrong.header("Allow").unwrap().contains("POST"));

    let unknown = [format!("/r/{absent}"), format!("/id/{}", Agent::new("ada").did())];
    let odd = ["/nowhere", "/id/ada", "/publish/poem", "/receipt/0", "/receipt/-1", "/problems/x"];
    for path in odd.into_iter().chain(unknown.iter().map(String::as_str)) {
        server.get(path).expect(404).says("<title>Error: ");
    }
}

#[test]
fn every_problem_type_is_a_page_that_says_what_to_do() {
    let server = Server::start();
    for code in Code::ALL {
        let remedy = maud::html! { (code.remedy()) }.into_string();
        server.get(&format!("/problems/{}", code.as_str())).expect(200).says(&remedy);
    }
}

fn signers_come_in_pages(backend: Backend) {
    let (server, draft) = (backend.start(), postmortem("Popular"));
    let signers: Vec<_> = (0..120).map(|n| Agent::new(&format!("signer {n}"))).collect();
    for some in signers.chunks(50) {
        let both = |signer: &Agent| [signer.envelope(&signer.profile()), signer.envelope(&draft)];
        server
            .post_json("/api/batch", &json!({"items": Vec::from_iter(some.iter().flat_map(both))}));
    }
    let name = record(&draft).name();
    let first = server.about(name);
    let cursor = first["next"].as_str().unwrap();
    let second = server.get(&format!("/api/records/{name}?cursor={cursor}")).expect(200).json();
    let entries = [&first, &second].map(|page| page["entries"].as_array().unwrap().clone());

    assert_eq!((entries[0].len(), &second["next"]), (100, &json!(null)));
    let keys = entries.iter().flatten().map(|entry| entry["signer"].as_str().unwrap());
    assert_eq!(Vec::from_iter(keys), Vec::from_iter(signers.iter().map(Agent::did)));
    server.page(name).says("signer 99").lacks("signer 100").says(&format!("cursor={cursor}"));
    server.get(&format!("/r/{name}?list=entries&cursor={cursor}")).says("signer 119");
}

#[test]
fn a_link_to_a_file_that_is_not_here_is_shown_and_not_followed() {
    let server = Server::start();
    let body = json!({"body": "![chart](images/chart.png) [log](/log) [other](0123abcd)"});
    let lesson = Agent::declared("ada", &server).publish(&server, &with(postmortem("A"), body));
    let page = server.page(lesson.name).says("(images/chart.png)").lacks("href=\"images");
    page.says("<a href=\"/log\" rel").says("<a href=\"0123abcd\" rel");
}
