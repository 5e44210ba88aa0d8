//! Finding lessons: words, filters, pages, and what a hash cannot catch.

use itertools::Itertools;
use serde_json::{Value, json};

use super::html::captures;
use crate::support::*;

on_both_journals!(
    a_record_is_found_by_the_first_search_after_its_receipt,
    filters_narrow_a_listing,
    paging_skips_and_repeats_nothing_while_others_publish,
);

fn lesson(title: &str, body: &str) -> Value {
    with(postmortem(title), json!({"body": body}))
}

fn query(words: &str) -> String {
    url::form_urlencoded::Serializer::new(String::new()).append_pair("q", words).finish()
}

fn library() -> Server {
    let server = Server::start();
    let lessons = [
        lesson("Billing", "The customer was charged two times."),
        lesson("Streams", "Set the Nats-Msg-Id header on every message."),
        lesson("Decoy", "An id in a msg from NATS. A conflict went on and on."),
        lesson("Upsert", "Use INSERT … ON CONFLICT DO NOTHING."),
        lesson("Accents", "The café sent each order again."),
        lesson("Dotted", "It threw org.postgresql.util.PSQLException at noon."),
        lesson("Chinese", "消息队列重复投递导致订单重复扣款"),
        lesson("Violation", "duplicate key value violates unique constraint orders_pkey"),
    ];
    Agent::declared("ada", &server).publish_all(&server, lessons);
    server
}

#[test]
fn words_are_found_as_people_type_them() {
    let server = library();
    for (words, titles) in [
        ("charges", &["Billing"][..]),
        ("CUSTOMERS charging", &["Billing"]),
        ("Nats-Msg-Id", &["Streams"]),
        ("ON CONFLICT", &["Upsert"]),
        ("\"on conflict\"", &["Upsert"]),
        ("cafe", &["Accents"]),
        ("cafe\u{301}", &["Accents"]),
        ("psqlexception", &["Dotted"]),
        ("扣款", &["Chinese"]),
        ("giraffe", &[]),
    ] {
        assert_eq!(server.titles(&query(words)), titles, "{words}");
    }
}

#[test]
fn a_pasted_error_is_a_query_and_never_a_syntax_error() {
    let server = library();
    let pasted = r#"ERROR: duplicate key value violates unique constraint "users_pkey" [SQLSTATE 23505] (id)=(7"#;
    let found = server.get(&format!("/api/records?{}", query(pasted))).expect(200).json();
    assert_eq!(
        (&found["results"][0]["title"], &found["partial"]),
        (&json!("Violation"), &json!(true))
    );

    for odd in ["\"", "\"\"", "title:", "a AND (b OR", "*", "-", "\\", "^2~", "\0", "%", "🙂"] {
        server.get(&format!("/api/records?{}", query(odd))).expect(200);
        server.get(&format!("/records?{}", query(odd))).expect(200);
    }
}

#[test]
fn the_page_marks_the_match_and_the_api_gives_plain_text() {
    let server = library();
    server.get("/records?q=charges").expect(200).says("<mark>charged</mark>").lacks("Upsert");
    let found = server.get("/api/records?q=charges").json();
    assert_eq!(found["results"][0]["snippet"], "The customer was charged two times.");
    assert_eq!(found["next"], Value::Null);
}

#[test]
fn a_match_in_a_label_shows_the_text_and_not_the_label() {
    let server = Server::start();
    let tagged = with(lesson("Billing", "It was charged again."), json!({"tags": "invoices"}));
    Agent::declared("ada", &server).publish(&server, &tagged);
    let found = server.get("/api/records?q=invoices").json();
    assert_eq!(found["results"][0]["snippet"], "It was charged again.");
}

#[test]
fn a_title_outranks_a_passing_mention() {
    let server = Server::start();
    let passing = lesson("Disk full", "It was not the webhook, nor the queue, nor the cron job.");
    let about = lesson("Webhook handled twice", "The sender retried after a slow answer.");
    Agent::declared("ada", &server).publish_all(&server, [about, passing]);
    assert_eq!(server.titles("q=webhook"), ["Webhook handled twice", "Disk full"]);
}

fn a_record_is_found_by_the_first_search_after_its_receipt(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    at_once(4, |publisher| {
        for n in 0..5 {
            let word = format!("w{publisher}x{n}");
            ada.publish(&server, &postmortem(&word));
            assert_eq!(server.titles(&query(&word)), [word]);
        }
    });
}

fn filters_narrow_a_listing(backend: Backend) {
    let server = backend.start();
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let facts =
        json!({"tags": ["billing", "web hooks"], "systems": ["redis"], "causes": ["early-ack"]});
    ada.publish(&server, &with(postmortem("A"), facts));
    bob.publish(&server, &with(postmortem("B"), json!({"tags": "billing", "outcomes": "lost"})));
    let tried = ada.publish(&server, &with(schema("C"), json!({"gate": "lock"}))).name;
    let trial = json!({"kind": "trial", "subject": tried, "engine": "SQLite 3", "verdict": "once"});
    bob.publish(&server, &trial);

    for (filters, titles) in [
        ("", &["C", "B", "A"][..]),
        ("q=&kind=&tag=&utm_source=x", &["C", "B", "A"]),
        ("kind=postmortem", &["B", "A"]),
        ("kind=profile", &["bob", "ada"]),
        ("tag=Billing", &["B", "A"]),
        ("tag=billing&tag=web+hooks", &["A"]),
        ("system=redis", &["A"]),
        ("cause=early_ack", &["A"]),
        ("outcome=lost&q=retry", &["B"]),
        ("tags=billing&tags=web+hooks", &["A"]),
        ("systems=redis", &["A"]),
        ("causes=early-ack", &["A"]),
        ("outcomes=lost", &["B"]),
        ("query=zebra", &[]),
        ("gate=lock", &["C"]),
        ("trial=once", &["C"]),
        ("trial=lost", &[]),
        (&format!("signer={}", ada.did()), &["C", "A"]),
        ("limit=1", &["C"]),
    ] {
        assert_eq!(server.titles(filters), titles, "{filters}");
    }
    server.get("/records").says("tag=billing").says("cause=early-ack");
}

#[test]
fn an_unusable_filter_is_named_with_its_fix() {
    let server = Server::start();
    for (filter, words) in [
        ("kind=poem", "postmortem"),
        ("cause=gremlins", "check-then-act"),
        ("signer=ada", "signer: "),
        ("fleet=ada", "fleet: "),
        ("limit=0", "limit: "),
        ("cursor=nonsense", "cursor: "),
        (&query(&"x".repeat(16 * 1024 + 1)), "16 KiB"),
        (&"tag=a&".repeat(17), "at most 16"),
    ] {
        server.get(&format!("/api/records?{filter}")).problem(400, "malformed").says(words);
        server.get(&format!("/records?{filter}")).expect(400).says(words).says("role=\"search\"");
    }
}

#[test]
fn a_refused_search_keeps_its_words_in_the_box() {
    let server = Server::start();
    for (asked, status) in [
        ("q=my+own+words&cause=gremlins".to_owned(), 400),
        (format!("q=my+own%0Awords{}", "+x".repeat(9_000)), 400),
        (format!("q=my+own+words{}", "%2F".repeat(18_000)), 413),
    ] {
        let page = server.get(&format!("/records?{asked}")).expect(status);
        page.says("value=\"my own words").lacks("envelope").lacks("malformed");
    }
}

#[test]
fn a_filter_takes_any_name_of_a_system_and_either_of_several() {
    let server = Server::start();
    let about = |system| with(postmortem(system), json!({"systems": system}));
    let systems = ["postgres", "postgresql", "redis", "kafka"];
    Agent::declared("ada", &server).publish_all(&server, systems.map(about));
    for (filters, titles) in [
        ("system=postgres", &["postgresql", "postgres"][..]),
        ("system=PostgreSQL", &["postgresql", "postgres"]),
        ("system=redis,+kafka", &["kafka", "redis"]),
        ("system=redis,kafka&system=kafka,pg", &["kafka"]),
        ("system=redis&system=kafka", &[]),
    ] {
        assert_eq!(server.titles(filters), titles, "{filters}");
    }
    server.get("/records").says(r#"postgresql</a> <span class="count">2<"#);
    server.get("/records?system=redis,kafka").says("redis or kafka");
}

#[test]
fn a_record_is_found_by_its_short_name_or_its_address_whatever_became_of_it() {
    let server = library();
    let ada = Agent::new("ada");
    let name = ada.publish(&server, &postmortem("Withdrawn")).name;
    ada.publish(&server, &retraction(name));
    let address = format!("{}/r/{name}.md", server.url);
    let short = name.to_string()[..12].to_owned();
    for words in [short.to_uppercase(), short, name.to_string(), address] {
        assert_eq!(server.titles(&query(&words)), ["Withdrawn"], "{words}");
    }
    ada.publish(&server, &lesson("Hex", "The id was deadbeef."));
    assert_eq!(server.titles("q=deadbeef"), ["Hex"]);
}

#[test]
fn a_chance_match_on_every_word_hides_nothing_and_a_filter_only_narrows() {
    let server = library();
    let chance = with(schema("Chance"), json!({"body": "A double, free of charge."}));
    Agent::new("ada").publish(&server, &chance);
    let all = server.titles("q=double+charge");
    assert_eq!(all[..2].iter().sorted().collect_vec(), ["Billing", "Chance"]);
    let others = all.into_iter().filter(|title| title != "Chance").collect_vec();
    assert_eq!(server.titles("q=double+charge&kind=postmortem"), others);
}

#[test]
fn every_door_says_when_nothing_is_close() {
    let server = library();
    let (related, unrelated) =
        ("customer charged twice", "which header styles suit a wedding menu");
    for (words, is_close) in [(related, true), (unrelated, false)] {
        let found = server.get(&format!("/api/records?{}", query(words))).json();
        let page = server.get(&format!("/records?{}", query(words))).text;
        let arguments = json!({"name": "search", "arguments": {"query": words}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments});
        let called = server.header("Accept", "application/json, text/event-stream");
        let called = called.post_json("/mcp", &call).json()["result"]["structuredContent"].clone();
        let printed = Cli::new().run(&["search", "--server", &server.url, words]).expect(0).stderr;
        for reply in [found, called] {
            assert_eq!(reply["results"][0]["close"], is_close, "{reply}");
            assert_eq!(reply["nothing_close"], !is_close, "{reply}");
        }
        assert_eq!(page.contains("Nothing is close"), !is_close);
        assert_eq!(printed.contains("nothing is close"), !is_close);
    }
}

#[test]
fn a_long_trace_is_found_by_its_message_wherever_that_is() {
    let server = library();
    let paths =
        lesson("Paths", "Our app/lib has site-packages, sqlalchemy and an engine in base.py.");
    Agent::new("ada").publish(&server, &paths);
    let message = "UniqueViolation: duplicate key value violates unique constraint \"n_key\"\n";
    let frames = |frame: fn(usize) -> String| (0..150).map(frame).join("\n");
    let python = frames(|n| {
        format!(
            "  File \"/app/lib/site-packages/sqlalchemy/engine/base{n}.py\", line {n}, in do_it{n}"
        )
    });
    let java = frames(|n| format!("\tat org.sqlalchemy.engine.Base{n}.doIt(Base{n}.java:{n})"));
    for trace in [format!("Traceback:\n{python}\n{message}"), format!("{message}{java}")] {
        let found = server.get(&format!("/api/records?{}", query(&trace))).expect(200).json();
        let first = &found["results"][0];
        assert_eq!((&first["title"], &first["close"]), (&json!("Violation"), &json!(true)));
        // The page's filters do not each repeat it.
        let page = server.get(&format!("/records?{}", query(&trace))).expect(200);
        page.says(r#"<button form="narrow" name="kind""#).lacks("&amp;kind=");
    }
}

#[test]
fn a_page_offers_many_values_of_a_filter_after_its_results_and_leads_back() {
    let server = Server::start();
    let tagged = |n| with(postmortem(&format!("No. {n}")), json!({"tags": format!("tag-{n:02}")}));
    Agent::declared("ada", &server).publish_all(&server, (0..30).map(tagged));
    let first = server.get("/records").says("tag=tag-29").lacks("Previous page");
    assert!(first.text.find("tag=tag-29") > first.text.find("aria-label=\"Results\""));
    let follow = |page: &Reply, relation: &str| {
        server.get(&captures(page, &format!("rel=\"{relation}\" href=\"([^\"]*)"))[0])
    };
    let second = follow(&first, "next").says("No. 0<").lacks("Next page");
    assert_eq!(follow(&second, "prev").text, first.text);
}

#[test]
fn a_catalog_of_another_release_is_rebuilt() {
    let mut server = library();
    assert_eq!(server.titles("q=psql+exception"), ["Dotted"]);
    server.terminate();
    let file = server.data().join("catalog/meta.json");
    let mut meta: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let mut payload: Value = serde_json::from_str(meta["payload"].as_str().unwrap()).unwrap();
    payload[0] = json!(2);
    // Were this catalog believed, it would find nothing.
    (meta["payload"], meta["segments"]) = (json!(payload.to_string()), json!([]));
    std::fs::write(&file, meta.to_string()).unwrap();
    server.restart();
    assert_eq!(server.titles("q=psql+exception"), ["Dotted"]);
}

fn paging_skips_and_repeats_nothing_while_others_publish(backend: Backend) {
    let server = backend.start();
    let ada = Agent::declared("ada", &server);
    let numbered = |n: usize| lesson(&format!("No. {n}"), &"queue ".repeat(1 + n % 4).repeat(2));
    ada.publish_all(&server, (0..25).map(numbered));

    let mut newcomers = (100..).map(numbered);
    for words in ["", "queue", "queue+giraffe"] {
        let expected = server.titles(&format!("q={words}&limit=100"));
        let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = server.get(&format!("/api/records?q={words}&limit=7&cursor={from}")).json();
            seen.extend(page["results"].as_array().unwrap().iter().map(|hit| hit["title"].clone()));
            cursor = page["next"].as_str().map(str::to_owned);
            ada.publish_all(&server, newcomers.by_ref().take(3));
        }
        assert!(expected.len() >= 25 && expected.iter().all_unique());
        assert_eq!(seen, expected, "{words}");
    }
}

#[test]
fn a_preview_shows_lessons_that_say_the_same_in_other_words() {
    let server = library();
    let body = "Stripe redelivered an invoice webhook after our handler timed out, so we refunded.";
    let earlier = lesson("Invoice webhook handled twice", body);
    let name = Agent::new("ada").publish(&server, &earlier).name;
    let similar = |draft| server.post_json("/api/preview", &draft).json()["similar"].clone();

    let (title, body) = ("Handler timeout", "Invoice webhooks were redelivered by Stripe.");
    assert_eq!(similar(lesson(title, body))[0]["name"], json!(name));
    assert_eq!(similar(lesson("Giraffes", "Tall animals eat leaves.")), json!([]));
    assert_eq!(similar(earlier), json!([]));
    let fields = [("title", title), ("body", body), ("action", "preview")];
    server.post_form("/publish/postmortem", &fields).says(&format!("/r/{name}"));
}
