//! Users' text stays text, and costs a bounded amount to show.

use serde_json::json;

use super::html::captures;
use crate::support::*;

const MARKUP: &str = "\"'><script>alert(1)</script>]]>&amp;\u{202e}";

#[test]
fn markup_in_any_field_is_shown_and_never_obeyed() {
    let server = Server::start();
    let ada = Agent::new("ada");
    ada.publish(&server, &json!({"kind": "profile", "name": MARKUP, "summary": MARKUP}));
    let mut draft = with(schema(MARKUP), json!({"sources": "https://a.example/\"><script>"}));
    for field in ["summary", "body", "key", "scope", "store", "tags", "license", "sql_setup"] {
        draft[field] = MARKUP.into();
    }
    let old = ada.publish(&server, &schema("Plain")).name;
    let name = ada.publish(&server, &with(draft, json!({"supersedes": [old]}))).name;
    let trial = json!({"kind": "trial", "subject": name, "engine": MARKUP, "verdict": "lost"});
    let trial = ada.publish(&server, &with(trial, json!({"body": MARKUP}))).name;
    ada.publish(&server, &with(attestation(name, "disputed"), json!({"body": MARKUP})));

    let typed: String = url::form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    for path in [
        "/".to_owned(),
        "/records?kind=any".into(),
        "/receipt/2".into(),
        "/feed.atom".into(),
        format!("/records?q={typed}&tag={typed}"),
        format!("/id/{}", ada.did()),
        format!("/r/{name}"),
        format!("/r/{old}"),
        format!("/r/{trial}"),
        format!("/r/{name}/history"),
        format!("/r/{name}/diff/{old}"),
        format!("/r/{typed}"),
        format!("/publish/dedup-schema?revise={name}"),
        format!("/publish/attestation?subject={typed}"),
    ] {
        let page = server.get(&path).says("&lt;").lacks("<script").lacks("]]>");
        // A control holds what was typed, so that submitting it again changes nothing.
        if !path.starts_with("/publish") && !path.contains("q=") {
            page.lacks("\u{202e}");
        }
    }
    server.page(name).says("&lt;script&gt;alert(1)&lt;/script&gt;]]&gt;&amp;amp;[U+202E]");
    server.post_form("/publish/postmortem", &[(MARKUP, MARKUP)]).expect(422).lacks("<script");
}

#[test]
fn markdown_makes_tables_and_links_but_loads_and_runs_nothing() {
    let server = Server::start();
    let body = "| a |\n|---|\n| b |\n\n[web](https://a.example/) [bad](javascript:alert(1)) \
                ![graph](https://a.example/g.png) <img src=x onerror=alert(1)>";
    let draft = with(postmortem("Markdown"), json!({"body": body}));
    let page = server.page(Agent::declared("ada", &server).publish(&server, &draft).name);

    let outside = captures(&page, r#"href="([^/#][^"]*)""#);
    assert_eq!(outside, ["https://a.example/", "https://a.example/g.png"]);
    page.says("<td>b</td>").says("&lt;img src=x").lacks("<img");
}

#[test]
fn a_body_cannot_take_the_pages_ids_and_its_title_is_shown_once_without_its_anchor() {
    let server = Server::start();
    let body =
        "# Paid twice {#paid}\n\n## Entries\n\n## Signers {#check}\n\n<a id=\"entries\"></a>";
    let fields = json!({"body": body, "summary": "No record for `db.example`."});
    let draft = with(postmortem("Paid twice {#paid}"), fields);
    let page = server.page(Agent::declared("ada", &server).publish(&server, &draft).name);

    let ids = captures(&page, r#" id="([^"]*)""#);
    assert_eq!(ids, ["at-paid", "at-entries", "at-check", "at-entries-1", "entries", "check"]);
    assert_eq!(captures(&page, "<h.[^>]*>(Paid[^<]*)"), ["Paid twice"]);
    page.says("<code>db.example</code>").lacks("{#");
    server.get("/records").says("Paid twice").lacks("twice {#paid}</bdi>");
}

/// Bodies that fill a record, each hard on some part of a renderer.
fn awkward_bodies() -> Vec<String> {
    let fill = |piece: &str| piece.repeat(126_000 / (json!(piece).to_string().len() - 2));
    let wide =
        format!("{}\n{}\n{}", "|a".repeat(15_000), "|-".repeat(15_000), "|\n".repeat(20_000));
    let reference = format!("[a]: https://a.example/{}\n\n", "x".repeat(60_000));
    let pieces =
        [">", "- ", "1. > ", "[", "*a", "`a``", "&", "#\n", "a\n", "<a ", "![a](/)", "\u{200b}"];
    let tags = ["<br>", "<kbd>a</kbd>", "<aside>\n", "[^a]: [^a]\n", "# a b c d e f g\n"];
    let filled = pieces.into_iter().chain(tags).map(fill);
    [wide, reference + &"[a] ".repeat(15_000)].into_iter().chain(filled).collect()
}

#[test]
fn no_record_makes_a_page_of_more_than_2_mib() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let mut older = ada.publish(&server, &postmortem("Small")).name;
    for body in awkward_bodies() {
        let draft = with(postmortem("Awkward"), json!({"body": body}));
        let name = ada.publish(&server, &draft).name;
        for page in [server.page(name), server.get(&format!("/r/{name}/diff/{older}"))] {
            let size = page.expect(200).bytes.len();
            assert!(size <= 2 << 20, "{size} bytes for {body:.20}");
        }
        older = name;
    }
    for path in ["/", "/records", "/feed.atom"] {
        assert!(server.get(path).expect(200).bytes.len() <= 2 << 20, "{path}");
    }
}
