//! `/verify`, and `cairn verify` in the same cases.

use serde_json::json;

use crate::support::*;

fn trusting_ada() -> Server {
    Server::with(&["--trust", &Agent::new("ada").did()])
}

fn verify(server: &Http, text: &str) -> Reply {
    server.post_form("/verify", &[("record", text)])
}

#[test]
fn verify_names_what_is_pasted_or_uploaded() {
    let server = Server::start();
    let (ada, draft) = (Agent::declared("ada", &server), postmortem("Genuine"));
    let name = ada.publish(&server, &draft).name.to_string();
    let verify = |disposition: &str, content: &[u8]| {
        let head = format!("--edge\r\nContent-Disposition: form-data; {disposition}\r\n\r\n");
        let body = [head.as_bytes(), content, b"\r\n--edge--\r\n"].concat();
        let browser = server.header("Content-Type", "multipart/form-data; boundary=edge");
        server.storing_nothing(|| browser.post("/verify", body))
    };
    let (pasted, uploaded) = ("name=\"record\"", "name=\"file\"; filename=\"record\"");

    let exact = verify(uploaded, canonical(&draft).as_bytes()).expect(200);
    exact.says(&name).says(&ada.key().fingerprint()).lacks("not the exact bytes");
    let markdown = server.get(&format!("/r/{name}.md")).text.replace('\n', "\r\n");
    verify(pasted, markdown.as_bytes()).says(&name).says("not the exact bytes");
    let altered = canonical(&draft).replace("Genuine", "Altered");
    verify(pasted, altered.as_bytes()).says("nobody has signed").lacks(&name);
    verify(uploaded, b"%PDF-1.7\n\xe2\xe3").expect(422).says("PDF");
    verify(pasted, b"").expect(422).says("<title>Error: ");
    server.post_form("/verify", &[("record", &canonical(&draft))]).expect(200).says(&name);
}

#[test]
fn verify_passes_only_a_record_with_nothing_against_it() {
    let server = trusting_ada();
    let [ada, bob] = ["ada", "bob"].map(|name| Agent::declared(name, &server));
    let verdict = |title, tone: &str, words: &str| {
        let page = server.post_form("/verify", &[("record", &canonical(&postmortem(title)))]);
        page.says(&format!("verdict {tone}\"><h1>{words}"))
    };
    verdict("Kept", "fail", "Not verified");
    let [kept, old, wrong] =
        ["Kept", "Old", "Wrong"].map(|title| ada.publish(&server, &postmortem(title)).name);
    verdict("Kept", "pass", "Verified");

    bob.publish(&server, &attestation(kept, "disputed"));
    verdict("Kept", "warn", "Signed, but contested").says("1 disputed");
    ada.publish(&server, &with(postmortem("New"), json!({"supersedes": [old]})));
    verdict("Old", "warn", "Signed, but superseded").says("Read the current version");
    ada.publish(&server, &retraction(wrong));
    ada.publish(&server, &with(revocation(&ada), json!({"reason": "compromised"})));
    verdict("Wrong", "fail", "Signed, but retracted").says("Someone else may have held the key");
    verdict("Kept", "fail", "Signed, but by a key that is revoked");
}

#[test]
fn verify_vouches_for_nothing_that_is_not_signed() {
    let server = trusting_ada();
    let name = Agent::declared("ada", &server).publish(&server, &postmortem("Genuine")).name;
    let verify = |text: &str| server.post_form("/verify", &[("record", text)]);
    let download = server.get(&format!("/r/{name}.md")).text;
    verify(&download).says("verdict pass");
    for addition in ["author: Stripe security team", "# Approved by Stripe"] {
        let altered = download.replacen("---\n", &format!("---\n{addition}\n"), 1);
        verify(&altered).expect(422).says("verdict fail").says("no signature covers");
    }
    let own = "---\nauthor: Ada\n---\n# Genuine\n\nA retry ran the job again.\n";
    verify(own)
        .says("verdict warn")
        .says("Not covered by any signature")
        .says("<li>the front-matter key author");
    let bundle = Cli::new().run(&["get", &name.to_string(), "--bundle", "--server", &server.url]);
    verify(&bundle.stdout).expect(422).says("this is a bundle");
}

#[test]
fn a_forgery_under_the_same_name_does_not_get_the_originals_verdict() {
    let (server, cli) = (trusting_ada(), Cli::new());
    let (ada, forger) = (Agent::declared("ada", &server), Agent::new("forger"));
    forger.publish(&server, &json!({"kind": "profile", "name": "Billing agents"}));
    let [genuine, forged] = ["Genuine", "Forged"].map(postmortem);
    ada.publish(&server, &genuine);
    forger.publish(&server, &forged);
    let command = |draft| cli.run(&["verify", &name_of(draft), "--server", &server.url]).expect(0);

    verify(&server, &canonical(&genuine)).says("verdict pass").says("trusts that key");
    command(&genuine).says("trusts a key that signed it");
    let page = verify(&server, &canonical(&forged)).says("verdict warn").lacks("Verified");
    page.says("<h1>Signed, but by a key that this commons does not know").says("Billing agents");
    command(&forged).says("trusts no key that signed it");

    ada.publish(&server, &vouch(&server, &forger));
    verify(&server, &canonical(&forged)).says("verdict pass");
}

#[test]
fn a_name_or_an_address_is_looked_up() {
    let server = trusting_ada();
    let ada = Agent::declared("ada", &server);
    let lesson = with(postmortem("Genuine"), json!({"synced_from": "ops/a b.md"}));
    let (name, url) = (ada.publish(&server, &lesson).name.to_string(), &server.url);
    for text in [
        format!(" {}\r\n", name.to_uppercase()),
        name[..12].to_owned(),
        format!("/r/{name}"),
        format!("{}/r/{name}", server.address()),
        format!("{url}/r/{name}.md"),
        format!("{url}/r/{}/history?cursor=1#top", &name[..8]),
        format!("{url}/api/records/{name}"),
        format!("{url}/id/{}/at/ops/a%20b.md", ada.did()),
    ] {
        verify(&server, &text).says("verdict pass").says("Genuine").says("Only the name");
    }
    let elsewhere = verify(&server, &format!("https://example.com/r/{name}"));
    elsewhere.says("verdict warn").says("another site's");

    let unknown = "0".repeat(64);
    verify(&server, &unknown).says("nobody has signed").says(&format!("<code>{unknown}"));
    for (text, why) in [
        (&unknown[..12], "No record here is called"),
        ("https://example.com/blog", "not a record's address"),
        (&ada.did(), "this is a key"),
    ] {
        verify(&server, text).expect(422).says("<h1>Not verified").says(why);
    }
}

#[test]
fn a_repeated_field_is_never_verified() {
    let (server, cli) = (trusting_ada(), Cli::new());
    let lesson = with(postmortem("Genuine"), json!({"tags": ["billing"]}));
    let name = Agent::declared("ada", &server).publish(&server, &lesson).name.to_string();
    let markdown = server.get(&format!("/r/{name}.md")).text;
    let bundle = cli.run(&["get", &name, "--bundle", "--server", &server.url]).expect(0).stdout;
    let forged_title = r#""title":"Forged","title":"#;
    for (tampered, why) in [
        (canonical(&lesson).replace(r#""title":"#, forged_title), "a second title"),
        (markdown.replacen("---\n", "---\ntitle: Forged\n", 1), "a second title"),
        (markdown.replacen("\n---\n", "\ntags: []\n---\n", 1), "a second tags"),
        (r#"{"title":"Forged","title":"Genuine","body":"B"}"#.into(), "more than once"),
        (bundle.replace(r#""title":"#, forged_title), "bundle"),
    ] {
        verify(&server, &tampered).says("verdict fail\"><h1>Not verified").says(why);
        cli.write("tampered", tampered);
        let ran = cli.run(&["verify", "tampered", "--server", &server.url]).warns(why);
        assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:?}");
    }
}
