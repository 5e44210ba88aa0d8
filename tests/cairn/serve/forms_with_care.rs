//! What the forms tell a careful person, before and after they sign.

use serde_json::json;

use super::forms::{join, publish, written};
use super::html::{Form, captures};
use crate::support::*;

fn last_signer(server: &Http) -> String {
    server.feed().last().unwrap()["entry"]["signer"].as_str().unwrap().to_owned()
}

pub fn preview_of(server: &Http, path: &str) -> Reply {
    Form::at(server, path).press(server, "preview").expect(200)
}

/// Downloads, signs and publishes with the buttons for one's own key, and returns the receipt.
pub fn sign_oneself(server: &Http, preview: &Reply, agent: &Agent) -> Reply {
    let form = Form::on(preview).fill("signer", &agent.did());
    let download = form.click(server, preview, "Download record.json").expect(200);
    let signed = form.fill("signature", &agent.sign(&download.text));
    server.get(signed.click(server, preview, "Publish with this signature").expect(303).location())
}

#[test]
fn join_declares_only_a_key_whose_secret_was_saved() {
    let server = Server::start();
    let saved = Form::at(&server, "/join").values("secret")[0].to_owned();
    // Back fetches the page again, and it has another secret.
    let page = server.get("/join");
    let form = Form::on(&page).fill("name", "Grace");
    let shown = form.values("secret")[0].to_owned();
    assert_eq!(captures(&page, r#"download="[^"]*" href="data:text/plain,([^%]*)"#), [&*shown]);

    let again = server.storing_nothing(|| {
        form.enter(&server, &page).expect(422).says("Paste your saved secret: ").says(&shown);
        let cut = form.clone().fill("saved_secret", &saved[..60]);
        cut.click(&server, &page, "Join").expect(422).says("72 hex").says(&shown);
        let earlier = form.clone().fill("saved_secret", &saved);
        earlier.click(&server, &page, "Join").expect(422).says("earlier visit").lacks(&shown)
    });
    for _ in 0..2 {
        Form::on(&again).click(&server, &again, "Join").expect(303);
    }
    publish(&server, &written(&server), &saved).says("Grace");

    let renaming = Form::on(&again).fill("name", "Someone new");
    let refusal = server.storing_nothing(|| renaming.click(&server, &again, "Join"));
    refusal.expect(403).says("already joined, as Grace");
    server.post_form("/join", &[("secret", &shown), ("name", "A program")]).expect(303);
}

#[test]
fn what_cannot_be_undone_says_so_and_names_its_subject() {
    let server = Server::start();
    let ada = Agent::declared("Ada Lovelace", &server);
    let lesson = ada.publish(&server, &postmortem("Charged twice")).name;
    for (path, subject) in [
        (format!("retraction?subject={lesson}"), "Charged twice"),
        (format!("takedown?subject={lesson}&reason=legal"), "Charged twice"),
        (format!("revocation?subject={}", ada.did()), "Ada Lovelace"),
    ] {
        let preview =
            preview_of(&server, &format!("/publish/{path}")).lacks("revised or retracted");
        assert_contains(&captures(&preview, "(?s)This is for good(.*?)</p>")[0], subject);
    }
    written(&server).press(&server, "preview").says("revised or retracted").lacks("for good");
}

#[test]
fn each_button_signs_with_the_key_that_it_names() {
    let server = Server::start();
    let (secret, grace) = (join(&server, "Grace"), last_signer(&server));
    let ada = Agent::declared("ada", &server);
    let filled = |title| {
        let page = written(&server).fill("title", title).press(&server, "preview");
        let form = Form::on(&page).fill("secret", &secret).fill("signer", &ada.did());
        (form.fill("signature", &ada.sign(&canonical(&postmortem(title)))), page)
    };
    for (button, signer) in [("Publish with this signature", ada.did()), ("Publish", grace)] {
        let (form, page) = filled(button);
        form.click(&server, &page, button).expect(303);
        assert_eq!(last_signer(&server), signer);
    }
    let (form, page) = filled("By Enter");
    server.storing_nothing(|| {
        let unsigned = form.clone().fill("signature", "");
        unsigned.enter(&server, &page).expect(422).says("Signature: ");
        unsigned
            .fill("signer", "")
            .click(&server, &page, "Publish with this signature")
            .expect(422);
    });
    form.enter(&server, &page).expect(303);
    assert_eq!(last_signer(&server), ada.did());
}

#[test]
fn without_hosted_keys_enter_publishes() {
    let server = Server::with(&["--no-hosted-keys"]);
    let ada = Agent::declared("ada", &server);
    let page = written(&server).press(&server, "preview");
    let form = Form::on(&page).fill("signer", &ada.did());
    let form = form.fill("signature", &ada.sign(&canonical(&postmortem("By form"))));
    form.enter(&server, &page).expect(303);
    assert_eq!(server.titles(""), ["By form"]);
}

#[test]
fn only_its_own_key_can_update_a_profile() {
    let server = Server::start();
    let (secret, grace) = (join(&server, "Grace"), last_signer(&server));
    let ada = Agent::declared("Ada", &server);
    let updating = |key: &str| {
        let link = captures(&server.get(&format!("/id/{key}")), r#"href="([^"]*)">Update profile"#);
        let form = Form::on(&server.get(&link[0]).says("This updates the profile of"));
        form.fill("summary", "New").press(&server, "preview")
    };
    let page = updating(&ada.did());
    // By way of the editor again, too.
    let page = Form::on(&Form::on(&page).press(&server, "edit")).press(&server, "preview");
    let form = Form::on(&page).fill("secret", &secret);
    let refusal = server.storing_nothing(|| form.click(&server, &page, "Publish"));
    refusal.expect(403).says("another key's profile");

    sign_oneself(&server, &page, &ada).says("<h1>Published");
    let page = updating(&grace);
    Form::on(&page).fill("secret", &secret).click(&server, &page, "Publish").expect(303);
}

#[test]
fn a_revision_says_what_it_will_do() {
    let server = Server::start();
    let [ada, bob] = ["Ada", "Bob"].map(|name| Agent::declared(name, &server));
    let first = ada.publish(&server, &postmortem("First")).name;
    let path = format!("/publish/postmortem?revise={first}");
    let editor = server.get(&path).says("<h1>Revise").says("only proposes").lacks("fork");
    editor.lacks("changes nothing");
    preview_of(&server, &path).says("This revision changes nothing");
    let retitled = |title| Form::at(&server, &path).fill("title", title).press(&server, "preview");
    let second = retitled("Second").lacks("changes nothing");
    sign_oneself(&server, &second, &ada).lacks("proposal").lacks("forked");

    let current = name_of(&with(postmortem("Second"), json!({"supersedes": [first]})));
    server.get(&path).says("would fork").says(&format!("?revise={current}"));
    sign_oneself(&server, &retitled("Bob's"), &bob).says("only a proposal");
    sign_oneself(&server, &retitled("Third").says("would fork"), &ada).says("has forked");
}

#[test]
fn with_ones_own_key_a_verdict_can_be_changed_back() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let name = Agent::declared("bob", &server).publish(&server, &schema("Inbox")).name;
    let saying = |verdict| {
        let page =
            preview_of(&server, &format!("/publish/attestation?subject={name}&verdict={verdict}"));
        page.says("depends on who signs").lacks("Its name will be")
    };
    for verdict in ["confirmed", "disputed", "confirmed"] {
        let page = saying(verdict);
        Form::on(&page).click(&server, &page, "Download record.json").expect(422).says("Signer: ");
        sign_oneself(&server, &page, &ada).says("<h1>Published").lacks("since replaced");
        assert_eq!(server.about(name)["tally"][verdict], 1);
    }
    preview_of(&server, "/publish/profile?name=Ada").lacks("Its name will be");
}

#[test]
fn a_replayed_receipt_says_what_stands_instead_and_leads_back() {
    let server = Server::start();
    let ada = Agent::declared("ada", &server);
    let lesson = ada.publish(&server, &postmortem("First"));
    let design = Agent::declared("bob", &server).publish(&server, &schema("Inbox")).name;
    let confirmed = ada.publish(&server, &attestation(design, "confirmed"));
    ada.publish(&server, &attestation(design, "disputed"));
    let go_back = |index| {
        let receipt = server.get(&format!("/receipt/{index}?replayed=1")).lacks("notice pass");
        let link = captures(&receipt.says("later one still stands"), r#"href="([^"]*)">Go back"#);
        sign_oneself(&server, &preview_of(&server, &link[0]), &ada).says("notice pass");
    };
    go_back(confirmed.index);
    assert_eq!(server.about(design)["tally"]["confirmed"], 1);

    ada.publish(&server, &with(postmortem("Second"), json!({"supersedes": [lesson.name]})));
    go_back(lesson.index);
    assert_eq!(server.titles("kind=postmortem"), ["First"]);
}

#[test]
fn nothing_is_promised_of_a_record_that_is_withdrawn_or_erased() {
    let moderator = Agent::new("moderator");
    let server = Server::with(&["--moderator", &moderator.did()]);
    moderator.publish(&server, &moderator.profile());
    let entry = moderator.publish(&server, &postmortem("By form"));
    let preview = || written(&server).press(&server, "preview").expect(200);
    let receipt = || server.get(&format!("/receipt/{}", entry.index)).expect(200);
    preview().says("adds your signature");
    receipt().says("on disk");

    moderator.publish(&server, &retraction(entry.name));
    preview().says("has retracted it").lacks("adds your signature");
    receipt().says("has been retracted").lacks("notice pass");
    moderator.publish(&server, &takedown(&server, entry.name));
    preview().says("was taken down").lacks("adds your signature").lacks("<form");
    receipt().says("since taken down").lacks("on disk");
}

#[test]
fn any_address_of_a_lesson_names_it() {
    let server = Server::start();
    let name = Agent::declared("ada", &server).publish(&server, &postmortem("Addressed")).name;
    for ending in ["/", "#trials", "/#check", "?list=entries", ".json", ".md", "/index.html"] {
        let form = Form::at(&server, "/publish/attestation").tick("verdict", "confirmed");
        let form = form.fill("subject", &format!("{}/r/{name}{ending}", server.url));
        form.press(&server, "preview").expect(200).says("Addressed");
    }
    assert_eq!(server.get(&format!("/r/{name}/")).location(), format!("/r/{name}"));
}

#[test]
fn errors_use_the_forms_words_and_lead_on() {
    let server = Server::start();
    let faulty = Form::at(&server, "/publish/dedup-schema").fill("retry_horizon", "soon");
    faulty.press(&server, "preview").says(">Retry horizon: ").lacks("retry_horizon: ");

    let (stranger, page) = (Agent::new("stranger"), written(&server).press(&server, "preview"));
    let signed = |text: &str| {
        let form = Form::on(&page).fill("signer", &stranger.did());
        form.fill("signature", &stranger.sign(text)).enter(&server, &page).expect(403)
    };
    let undeclared = signed(&canonical(&postmortem("By form"))).says("href=\"/publish/profile\"");
    for page in [undeclared, signed("other"), server.get("/records?cursor=x&kind=nonsense")] {
        page.says("Error: ")
            .lacks("nvelope")
            .lacks("batch")
            .lacks("POST /")
            .lacks("canonical field");
    }
}

#[test]
fn a_secret_a_name_or_a_fingerprint_leads_to_a_keys_page() {
    let server = Server::start();
    let (secret, grace) = (join(&server, "Grace Hopper"), last_signer(&server));
    server.get("/").says("href=\"/id\"");
    let find = |field, text: &str| Form::at(&server, "/id").fill(field, text).press(&server, "");
    for (field, text) in [
        ("secret", &*secret),
        ("name", &secret),
        ("name", "grace hopper"),
        ("name", &grace),
        ("name", &grace[44..]),
    ] {
        assert_eq!(find(field, text).expect(303).location(), format!("/id/{grace}"));
    }
    find("name", "Nobody").expect(422).says("no key here is called that");
    find("name", &secret[..50]).expect(422).lacks(&secret[13..50]);

    let namesake = Agent::declared("Grace Hopper", &server);
    find("name", "Grace Hopper").says("Several keys").says(&grace).says(&namesake.did());
    let page = || server.get(&format!("/id/{}", namesake.did()));
    page().says("/publish/revocation");
    namesake.publish(&server, &revocation(&namesake));
    page().lacks("/publish/");
}
