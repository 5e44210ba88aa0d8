//! What a refused form gives back.

use serde_json::json;

use super::forms::{join, publish, written};
use super::html::Form;
use crate::support::*;

#[test]
fn a_browser_may_keep_a_refused_form_unless_it_shows_a_secret() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let preview = Form::on(&written(&server).press(&server, "preview"));
    for page in [
        written(&server).fill("title", "").fill("body", &secret).press(&server, "preview"),
        preview.clone().fill("secret", &secret[..80]).press(&server, "publish"),
        preview.fill("signer", &secret).fill("signature", &secret).press(&server, "publish"),
        server.post_form("/id", &[("name", "Nobody"), ("secret", &secret)]),
        server.post_form("/verify", &[("record", &format!("{{{secret}"))]),
    ] {
        let page = page.expect(422).lacks(&secret[13..40]);
        assert_eq!(page.header("Cache-Control"), Some("no-cache"));
    }
    let joining = server.post_form("/join", &[("secret", &secret)]).expect(422).says(&secret);
    assert_eq!(joining.header("Cache-Control"), Some("no-store"));
}

#[test]
fn a_log_with_colour_codes_comes_back_without_them_to_be_sent_again() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let (log, plain) = ("\x1b[31mERROR\x1b[0m café\n\x1b[2Kretry\x07", "ERROR café\nretry");
    let form = written(&server).fill("body", log).fill("title", "\x1b[1mTwice");
    let page = form.press(&server, "preview").expect(422).says("Body: it had colour codes");
    let mended = Form::on(&page.lacks("\x1b").lacks("remove it"));
    assert_eq!(mended.values("body"), [plain.replace('\n', "\r\n")]);
    let mended = mended.fill("body", plain);
    let draft = with(postmortem("Twice"), json!({"body": plain}));
    publish(&server, &mended, &secret).says(&name_of(&draft));

    // Nothing is signed that its writer has not seen.
    let unseen = form.tick("secret", &secret);
    server.storing_nothing(|| unseen.press(&server, "publish")).expect(422);
    let hidden = written(&server).fill("body", &format!("\x1b[1m{}", made_up_token()));
    hidden.press(&server, "preview").lacks(&made_up_token());
}

#[test]
fn a_url_comes_back_with_its_host_and_without_its_password() {
    let server = Server::start();
    let secret = join(&server, "Grace");
    let url = |password| format!("postgres://app:{password}@db.internal:5432/orders");
    let page = written(&server).fill("body", &url("Q7Q7Q7Q7")).press(&server, "preview");
    let mended = Form::on(&page.expect(422).lacks("Q7Q7"));
    assert_eq!(mended.values("body"), [url("[credential removed]")]);
    publish(&server, &mended, &secret).says("notice pass");
}
