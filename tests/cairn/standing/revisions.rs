//! What a revision keeps of its earlier versions' trials, and who may revise a revoked key's lessons.

use serde_json::{Value, json};

use super::{Stage, await_time_after, revision, trial};
use crate::serve::forms_with_care::{preview_of, sign_oneself};
use crate::serve::html::{Form, captures};
use crate::support::*;

const SQL: &str = "INSERT INTO inbox VALUES (:key)";

fn design(title: &str, changes: Value) -> Value {
    with(with(schema(title), json!({"sql_handler": SQL, "retention": "7d"})), changes)
}

#[test]
fn a_revision_keeps_its_trials_while_the_sql_and_its_facts_are_the_same() {
    let mut stage = Stage::new(Backend::Embedded);
    let [ada, eve] = ["ada", "eve"].map(|name| Agent::declared(name, &stage));
    let [failing, passing] =
        ["Failing", "Passing"].map(|title| ada.publish(&stage, &design(title, json!({}))).name);
    let revise =
        |of, title, changes| ada.publish(&stage, &revision(of, design(title, changes))).name;
    let reworded = revise(failing, "Reworded", json!({"summary": "Safe.", "tags": ["billing"]}));
    let retitled = revise(passing, "Retitled", json!({"body": "More words."}));
    let mended = revise(failing, "Mended", json!({"sql_handler": format!("{SQL} RETURNING 1")}));
    let shortened = revise(passing, "Shortened", json!({"retention": "1h"}));
    // These come after the revisions, and count for them all the same.
    stage.team.publish_all(
        &stage,
        [trial(failing, "duplicated", "Raced."), trial(passing, "once", "Held.")],
    );
    eve.publish_all(&stage, [trial(reworded, "once", "Mine."), design("Passing", json!({}))]);
    let borrowed = eve.publish(&stage, &revision(passing, design("Borrowed", json!({})))).name;
    stage.holds(|commons| {
        assert_eq!(commons.titles("trial=duplicated"), ["Reworded"]);
        assert_eq!(commons.titles("trial=once"), ["Retitled"]);
        assert_eq!(
            commons.about(reworded)["trials"]["items"][0]["earlier_version"],
            json!(failing)
        );
        commons
            .page(reworded)
            .says(r#"fail">effect duplicated"#)
            .says("Raced.")
            .says("tried on an earlier version");
        assert_eq!(commons.about(retitled)["verdicts"][0]["trusted"], true);
        for untried in [mended, shortened, borrowed] {
            assert_eq!(commons.about(untried)["trials"]["items"], json!([]));
        }
    });
}

#[test]
fn a_parent_hands_a_stolen_keys_lessons_to_a_new_key() {
    let (mut stage, cli) = (Stage::new(Backend::Embedded), Cli::new());
    let [bot, heir, eve] = ["bot", "heir", "eve"].map(|name| stage.child(name, &stage.team));
    let [one, two] = ["One", "Two"].map(|title| bot.publish(&stage, &postmortem(title)));
    stage.team.publish(&stage, &attestation(one.name, "disputed"));
    let since = await_time_after(&two).to_string();
    let forgery = bot.publish(&stage, &postmortem("Forgery")).name;
    let hand_to = |successor: &Agent| with(revocation(&bot), json!({"successor": successor.key()}));
    bot.refused(&stage, &hand_to(&eve), 422, "invalid-record").says("only its parent");
    stage
        .team
        .refused(&stage, &hand_to(&Agent::new("nobody")), 422, "invalid-record")
        .says("no profile");
    let outsider = Agent::declared("outsider", &stage);
    stage.team.refused(&stage, &hand_to(&outsider), 422, "invalid-record").says("has not agreed");

    let revoke =
        |more: &[&str]| stage.run(&cli, &stage.team, &[&["revoke", &bot.did()], more].concat());
    revoke(&["--reason", "compromised"]).expect(0);
    stage.page(one.name).says("Someone else may have held");
    revoke(&["--since", &since]).expect(0).warns("--successor");
    stage.page(one.name).says("signed before the theft").lacks("Someone else may have held");
    heir.refused(&stage, &retraction(two.name), 403, "not-allowed");

    revoke(&["--successor", &heir.did()]).expect(0);
    let revised = heir.publish(&stage, &revision(one.name, postmortem("One, revised")));
    let retracted = heir.publish(&stage, &retraction(two.name));
    for entry in [&revised, &retracted] {
        stage.get(&format!("/receipt/{}", entry.index)).says("notice pass");
    }
    eve.refused(&stage, &retraction(one.name), 403, "not-allowed");
    revoke(&["--successor", &eve.did()]).expect(1).warns("already have a successor");
    let feed = stage.get("/feed.atom?q=two").says("The key that took over this lesson");
    feed.says(&heir.key().fingerprint()).lacks(&bot.key().fingerprint());
    stage.holds(|commons| {
        assert_eq!(commons.titles(""), ["One, revised"]);
        assert_eq!(commons.about(one.name)["current"], json!([revised.name]));
        assert_eq!(commons.about(one.name)["author"]["successors"], json!([heir.key()]));
        assert_eq!(commons.about(revised.name)["tally"]["disputed_earlier"], 1);
        commons.page(revised.name).lacks("proposed revision");
        commons.page(two.name).says("has retracted this").says("were handed to");
        commons.page(forgery).says("This is void");
    });
}

#[test]
fn only_a_trusted_authors_review_is_green_and_a_stolen_delegate_is_not_trusted() {
    let stage = Stage::new(Backend::Embedded);
    let sound = crate::library::read_library()
        .into_values()
        .find(|it| it.file == "runnable-get-or-create.md");
    let sound: Value = sound.unwrap().record.as_str().parse().unwrap();
    let name = Agent::declared("eve", &stage).publish(&stage, &sound).name;
    let green = r#"badge pass">review"#;
    for path in [format!("/r/{name}"), "/records".into()] {
        stage.get(&path).says("review: pass").lacks(green);
    }
    stage.team.publish(&stage, &sound);
    stage.page(name).says(green);

    let job = stage.delegate("job", &stage.team, 3_600);
    let lesson = job.publish(&stage, &postmortem("By a job")).name;
    let verdict = || stage.post_form("/verify", &[("record", &lesson.to_string())]);
    verdict().says("This commons trusts that key");
    stage.team.publish(&stage, &with(revocation(&job), json!({"reason": "compromised"})));
    verdict().says("That key is revoked").lacks("This commons trusts that key");
}

#[test]
fn a_revoked_keys_page_leads_to_the_form_that_hands_its_lessons_on() {
    let stage = Stage::new(Backend::Embedded);
    let [bot, heir] = ["bot", "heir"].map(|name| stage.child(name, &stage.team));
    let lesson = bot.publish(&stage, &postmortem("One"));
    let theft = json!({"reason": "compromised", "since": await_time_after(&lesson).to_string()});
    stage.team.publish(&stage, &with(revocation(&bot), theft));

    let page = || stage.get(&format!("/id/{}", bot.did()));
    let link = captures(&page(), r#"href="([^"]*)">Hand its lessons"#).remove(0);
    let preview = Form::at(&stage, &link).fill("successor", &heir.did()).press(&stage, "preview");
    sign_oneself(&stage, &preview, &stage.team).says("notice pass").says("can revise and retract");
    page().says("stolen since").says(&heir.key().fingerprint());
    let preview = preview_of(&stage, &format!("/publish/retraction?subject={}", lesson.name));
    sign_oneself(&stage, &preview, &heir).says("notice pass");
    assert!(stage.titles("").is_empty());
}
