//! Publishing with nothing but forms.

use cairn::identity::Identity;
use serde_json::json;

use super::html::Form;
use crate::support::*;

on_both_journals!(
    joining_twice_makes_one_identity,
    a_form_a_post_and_a_file_give_one_name,
    a_signature_can_be_made_elsewhere_and_pasted,
);

/// Returns the secret of a new hosted key.
pub fn join(server: &Http, name: &str) -> String {
    let form = Form::at(server, "/join").fill("name", name);
    form.press(server, "publish").expect(303);
    form.values("secret")[0].to_owned()
}

pub fn written(server: &Http) -> Form {
    let form = Form::at(server, "/publish/postmortem");
    form.fill("title", "By form").fill("body", "A retry ran the job again.")
}

/// Previews, signs with a hosted key, and returns the receipt's page.
pub fn publish(server: &Http, form: &Form, secret: &str) -> Reply {
    let preview = server.storing_nothing(|| form.press(server, "preview")).expect(200);
    let done = Form::on(&preview).fill("secret", secret).press(server, "publish").expect(303);
    server.get(done.location()).expect(200)
}

fn joining_twice_makes_one_identity(backend: Backend) {
    let server = backend.start();
    let page = server.get("/join");
    assert_eq!(page.header("Cache-Control"), Some("no-store"));
    let form = Form::on(&page).fill("name", "Grace");
    let secret = form.values("secret")[0];
    assert_ne!(Form::at(&server, "/join").values("secret"), [secret]);

    let [first, second] = [(); 2].map(|()| form.press(&server, "publish").expect(303));
    server.get(first.location()).says("<h1>Published").says("hosted key").lacks(secret);
    server.get(second.location()).says("nothing changed").says("entry 0");

    let seed = hex::FromHex::from_hex(&secret["cairn-secret-".len()..][..64]).unwrap();
    let [line] = &server.feed()[..] else { panic!("{:?}", server.feed()) };
    assert_eq!(line["entry"]["signer"], json!(Identity::from_seed(seed).key()));
    assert_eq!(line["record"]["custody"], "server");
}

fn a_form_a_post_and_a_file_give_one_name(backend: Backend) {
    let server = backend.start();
    let (secret, body) = (join(&server, "Grace"), "It ran \"twice\" & <more>.\n\n    retry()");
    let form = written(&server).fill("body", body).fill("tags", "Retry, billing");
    let form =
        form.fill("occurred", "8 Feb 2019").tick("causes", "other").tick("causes", "early-ack");
    let draft = json!({
        "kind": "postmortem", "title": "By form", "body": body, "occurred": "2019-02-08",
        "tags": ["billing", "retry"], "causes": ["early-ack", "other"],
    });

    publish(&server, &form, &secret).says("<h1>Published").says(&name_of(&draft));
    server.storing_nothing(|| publish(&server, &form, &secret)).says("nothing changed");
    let name = Agent::declared("ada", &server).publish(&server, &draft).name;
    assert_eq!(server.titles(""), ["By form"]);
    server.page(name).says("hosted key");

    let cli = Cli::new();
    let head = "date: 2019-02-08\ntags: [retry, Billing]\ncauses: [other, early-ack]";
    cli.write("typed.md", format!("---\n{head}\n---\n# By form\n\n{body}\n").replace('\n', "\r\n"));
    cli.write("saved.md", server.get(&format!("/r/{name}.md")).bytes);
    for file in ["typed.md", "saved.md"] {
        assert_eq!(cli.run(&["name", file]).expect(0).stdout, format!("{name}\n"));
    }
}

fn a_signature_can_be_made_elsewhere_and_pasted(backend: Backend) {
    let server = backend.with(&["--no-hosted-keys"]);
    let ada = Agent::declared("ada", &server);
    let preview = Form::on(&written(&server).press(&server, "preview").lacks("name=\"secret\""));
    let download = server.storing_nothing(|| preview.press(&server, "download")).expect(200);
    assert_eq!(download.text, canonical(&postmortem("By form")));
    assert!(download.header("Content-Disposition").unwrap().starts_with("attachment"));

    let wrong = preview.fill("signer", &ada.did()).fill("signature", &ada.sign("other bytes"));
    let refusal = server.storing_nothing(|| wrong.press(&server, "publish")).expect(403);
    let again = Form::on(&refusal.says("<title>Error: ").says("signature"));
    assert_eq!(again.values("signer"), [ada.did()]);

    let pasted = format!(" {} ", ada.sign(&download.text));
    let done = again.fill("signature", &pasted).press(&server, "publish").expect(303);
    let receipt = ada.send(&server, &postmortem("By form"));
    assert!(receipt.replayed());
    server.get(done.location()).says(&maud::html! { (receipt.text) }.into_string());
}

#[test]
fn a_faulty_form_comes_back_with_its_answers() {
    let server = Server::start();
    let typed = [("title", "\"Quoted\" <b>"), ("body", "\n</textarea>"), ("retention", "3 months")];
    let form = Form::at(&server, "/publish/dedup-schema").fill("gate", "lock");
    let form = typed.iter().fold(form, |form, (name, value)| form.fill(name, value));

    let page = form.press(&server, "preview").expect(422).says("<title>Error: ");
    let page = page.says("href=\"#key\"").says("href=\"#retention\"").lacks("href=\"#title\"");
    let kept = Form::on(&page);
    for (name, value) in typed.into_iter().chain([("gate", "lock")]) {
        assert_eq!(kept.values(name)[0].replace("\r\n", "\n"), value);
    }
    let preview =
        kept.fill("key", "order id").fill("retention", "90 days").press(&server, "preview");
    let editing = Form::on(&Form::on(&preview.expect(200)).press(&server, "edit").expect(200));
    assert_eq!((editing.values("retention"), editing.values("gate")), (vec!["90d"], vec!["lock"]));
    assert_eq!(server.size(), 0);
}

#[test]
fn a_failed_join_keeps_the_secret_that_was_saved() {
    let server = Server::start();
    let form = Form::at(&server, "/join").fill("summary", "No name yet");
    let page = form.press(&server, "publish").expect(422).says("href=\"#name\"");
    assert_eq!(page.header("Cache-Control"), Some("no-store"));
    for field in ["secret", "summary"] {
        assert_eq!(Form::on(&page).values(field), form.values(field));
    }
}

#[test]
fn a_wrong_secret_loses_no_work_and_is_not_shown() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let unjoined = Form::at(&server, "/join").values("secret")[0].to_owned();
    let preview = Form::on(&written(&server).press(&server, "preview"));
    let mistyped = format!("{}{}", &secret[..84], if secret.ends_with('0') { 1 } else { 0 });

    for (given, status, words) in [
        (&*mistyped, 422, "checksum"),
        (&secret[..60], 422, "72 hex"),
        (&unjoined, 403, "no profile"),
    ] {
        let form = preview.clone().fill("secret", given);
        let page = server.storing_nothing(|| form.press(&server, "publish"));
        assert_eq!(page.status, status);
        let kept = Form::on(&page.says("<title>Error: ").says(words).lacks(&given[13..40]));
        assert_eq!(kept.values("title"), ["By form"]);
    }
    preview.press(&server, "publish").expect(422).says("<title>Error: ");
}

#[test]
fn a_secret_pasted_into_the_text_is_refused_and_not_shown() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let form = written(&server).fill("body", &format!("Kept line\n{secret}"));
    for (form, action) in [(form.clone(), "preview"), (form.tick("secret", &secret), "publish")] {
        let page = server.storing_nothing(|| form.press(&server, action));
        page.expect(422).says("line 2").says("Kept line").lacks(&secret);
    }
}

#[test]
fn a_key_that_the_server_has_handled_is_marked_for_good() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let renaming = Form::at(&server, "/publish/profile").fill("name", "Admiral");
    publish(&server, &renaming, &secret).says("Admiral").says("hosted key");

    // A secret for a key that declared itself, and so has never said `custody: server`.
    Agent::declared("ada", &server);
    let seed = blake3::hash(b"ada");
    let secret = format!("cairn-secret-{seed}{}", &blake3::hash(seed.as_bytes()).to_hex()[..8]);
    let form = written(&server).tick("secret", &secret);
    server
        .storing_nothing(|| form.press(&server, "publish"))
        .expect(403)
        .says("not marked as hosted");
    publish(&server, &renaming, &secret);
    publish(&server, &written(&server), &secret).says("hosted key");
}

#[test]
fn hosted_keys_can_be_turned_off() {
    let mut server = Server::start();
    let (secret, joining) = (join(&server, "Grace"), Form::at(&server, "/join").fill("name", "N"));
    server.launch.flags.push("--no-hosted-keys".into());
    server.restart();

    let refusals = server.storing_nothing(|| {
        let lesson = written(&server).tick("secret", &secret).press(&server, "publish");
        [server.get("/join"), joining.press(&server, "publish"), lesson]
    });
    for refusal in refusals {
        refusal.expect(403).says("hosts no keys").lacks("cairn-secret-");
    }
}

#[test]
fn revise_opens_a_filled_form() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    publish(&server, &written(&server).fill("tags", "a, b").tick("outcomes", "lost"), &secret);
    let old = server.feed()[1]["entry"]["name"].as_str().unwrap().to_owned();
    let path = format!("/publish/postmortem?revise={old}");
    server.get(&format!("/r/{old}")).says(&path);

    publish(&server, &Form::at(&server, &path).fill("title", "Revised"), &secret);
    let expected =
        with(server.feed()[1]["record"].clone(), json!({"title": "Revised", "supersedes": [old]}));
    assert_eq!(server.feed()[2]["record"], expected);
    assert_eq!(server.titles(""), ["Revised"]);
}

#[test]
fn a_form_can_go_back_to_an_earlier_verdict() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let name = Agent::declared("ada", &server).publish(&server, &schema("Inbox")).name;
    let path = format!("/publish/attestation?subject={name}");
    server.page(name).says(&path);
    let attest =
        |verdict| publish(&server, &Form::at(&server, &path).tick("verdict", verdict), &secret);

    for verdict in ["confirmed", "disputed", "confirmed"] {
        attest(verdict).says("<h1>Published");
        assert_eq!(server.about(name)["tally"][verdict], 1);
    }
    attest("confirmed").says("nothing changed");
}

#[test]
fn a_reworded_retry_under_one_idempotency_header_is_refused() {
    let server = Server::start();
    let form = written(&server).tick("secret", &join(&server, "Grace"));
    let keyed = server.header("Idempotency-Key", "\"first\"");
    form.press(&keyed, "publish").expect(303);
    let joining = Form::at(&server, "/join").fill("name", "Ada");
    joining.press(&keyed, "publish").expect(303);

    server.storing_nothing(|| {
        form.press(&keyed, "publish").expect(303);
        let reworded = form.clone().fill("title", "Reworded");
        reworded.press(&keyed, "publish").expect(422).says("first published");
        reworded.tick("idempotency_key", "second").press(&keyed, "publish").expect(400);
        joining.fill("name", "Ada L.").press(&keyed, "publish").expect(422);
    });
}

#[test]
fn a_program_that_prefers_json_gets_a_problem_from_every_form() {
    let server = Server::start();
    let program = server.header("Accept", "application/json");
    for (path, field) in
        [("/publish/postmortem", "title"), ("/join", "name"), ("/verify", "record")]
    {
        let problem = program.post_form(path, &[]).problem(422, "invalid-record").json();
        let errors = problem["errors"].as_array().unwrap();
        assert!(errors.iter().any(|error| error["field"] == field), "{problem}");
        server.post_form(path, &[]).expect(422).says("<form");
    }
}
