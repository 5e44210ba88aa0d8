//! A takedown erases what quotes its subject, and nothing that its moderator did not mean.

use serde_json::json;

use super::{Stage, await_time_after, revision, trial};
use crate::support::*;

const SECRET: &str = "zq7xk4vw9";

fn take_down(stage: &Stage, args: &[&str]) -> Ran {
    stage.run(&Cli::new(), &stage.moderator, &[&["takedown"], args].concat())
}

/// A schema whose SQL has the secret, and two trials that quote it, of which one is retracted.
fn tried_schema(stage: &Stage) -> (cairn::record::Name, [cairn::record::Name; 2]) {
    let sql = format!("INSERT INTO {SECRET} VALUES (1)");
    let name = stage.team.publish(stage, &with(schema("Inbox"), json!({"sql_handler": sql}))).name;
    let bob = Agent::declared("bob", stage);
    let trials = ["duplicated", "lost"].map(|it| bob.publish(stage, &trial(name, it, &sql)).name);
    bob.publish(stage, &retraction(trials[1]));
    assert_eq!(stage.titles(&format!("q={SECRET}&kind=trial&all=yes")).len(), 2);
    (name, trials)
}

fn the_command_erases_a_schemas_trials_with_it(backend: Backend) {
    let stage = Stage::new(backend);
    let other = stage.team.publish(&stage, &schema("Other")).name;
    let kept = stage.team.publish(&stage, &trial(other, "once", "Held.")).name;
    let (name, _) = tried_schema(&stage);
    take_down(&stage, &[&name.to_string(), "--reason", "secret"]).expect(0).warns("2 trials");
    stage.get("/api/entries").lacks(SECRET);
    eventually("the text is gone", || files_holding(stage.server.data(), SECRET).is_empty());
    stage.page(kept);
    Cli::new().run(&["audit", &stage.url]).expect(0).says("3 records erased");
}

fn a_trial_of_a_schema_that_was_erased_alone_is_not_shown_or_found(backend: Backend) {
    let (mut stage, cli) = (Stage::new(backend), Cli::new());
    let (name, trials) = tried_schema(&stage);
    let site = ["export", "--server", &stage.url.clone(), "--site", "site"].map(String::from);
    let export = || cli.run(&site.each_ref().map(String::as_str)).expect(0);
    export();
    stage.page(trials[0]).says(SECRET);
    let form = [("subject", &*name.to_string()), ("reason", "secret")];
    stage
        .post_form("/publish/takedown", &form)
        .says(&format!("cairn takedown {name} --reason secret"));

    stage.moderator.publish(&stage, &takedown(&stage, name));
    stage.holds(|commons| {
        assert!(commons.titles(&format!("q={SECRET}&kind=any&all=yes")).is_empty());
        for path in ["/r/NAME", "/r/NAME.json", "/r/NAME.md", "/api/records/NAME"] {
            commons.get(&path.replace("NAME", &trials[0].to_string())).expect(410).lacks(SECRET);
        }
        commons.get("/records?kind=any&all=yes").expect(200).lacks(SECRET);
    });
    export();
    let left = files_holding(&cli.folder().join("site"), SECRET);
    assert!(left.len() == 2 && left.iter().all(|it| it.extension().unwrap() == "json"), "{left:?}");
    cli.run(&["audit", "site"]).expect(0);

    take_down(&stage, &[&name.to_string(), "--reason", "secret"]).expect(0).warns("2 trials");
    export();
    assert!(files_holding(&cli.folder().join("site"), SECRET).is_empty());
}

fn a_takedown_that_hits_a_trusted_signer_too_must_be_meant(backend: Backend) {
    let stage = Stage::new(backend);
    let [impostor, copier] = ["impostor", "copier"].map(Agent::new);
    let ada = Agent::declared("ada", &stage);
    let profile = impostor.publish(&stage, &stage.team.profile()).name.to_string();
    let untrusted = copier.publish(&stage, &ada.profile()).name.to_string();
    let [lesson, _] =
        [&impostor, &stage.team].map(|it| it.publish(&stage, &postmortem("Ours")).name);
    let alone = stage.team.publish(&stage, &postmortem("Alone")).name.to_string();

    for (name, loser) in
        [(&profile, &stage.team), (&lesson.to_string(), &stage.team), (&untrusted, &ada)]
    {
        let refusal =
            stage.storing_nothing(|| take_down(&stage, &[&alone, name, "--reason", "abuse"]));
        refusal.expect(1).warns(&loser.did()).warns("cairn ban").warns("--all-signers");
        let form = [("subject", &**name), ("reason", "abuse"), ("all_signers", "yes")];
        stage.post_form("/publish/takedown", &form[..2]).expect(422).says("ban its key instead");
        stage.post_form("/publish/takedown", &form).expect(200).says(r#"name="all_signers""#);
    }
    take_down(&stage, &[&alone, "--reason", "secret"]).expect(0);
    take_down(&stage, &[&lesson.to_string(), "--reason", "secret", "--all-signers"]).expect(0);
    assert!(stage.titles("").is_empty());
}

fn after_a_theft_the_owners_records_are_neither_offered_nor_erased(backend: Backend) {
    let stage = Stage::new(backend);
    let bot = stage.child("bot", &stage.team);
    let originals =
        [1, 2, 3, 4, 5].map(|it| bot.publish(&stage, &postmortem(&format!("Real {it}"))));
    let since = await_time_after(&originals[4]).to_string();
    let forged = originals.each_ref().map(|real| {
        let forgery = revision(real.name, postmortem(&format!("Forged {}", real.index)));
        bot.publish(&stage, &forgery).name.to_string()
    });
    let erase = |number: usize, flags: &[&str]| {
        let ran = take_down(&stage, &[&[&*forged[number]], flags].concat()).expect(0);
        ran.lacks(&originals[number].name.to_string()[..8])
    };
    let revoke = |flags: &[&str]| {
        stage.run(&Cli::new(), &stage.team, &[&["revoke", &bot.did()], flags].concat()).expect(0)
    };
    erase(0, &["--reason", "abuse"]);
    revoke(&["--reason", "compromised"]);
    erase(1, &["--reason", "secret"]).warns("--since");
    revoke(&["--since", &since]);
    erase(2, &["--reason", "secret"]).warns("the key's owner");
    erase(3, &["--reason", "secret", "--all-versions"]);
    take_down(&stage, &["--signer", &bot.did(), "--reason", "abuse"]).expect(0).warns("6 records");
    assert_eq!(stage.titles("all=yes"), ["Real 5", "Real 4", "Real 3", "Real 2", "Real 1"]);
}

on_both_journals!(
    the_command_erases_a_schemas_trials_with_it,
    a_trial_of_a_schema_that_was_erased_alone_is_not_shown_or_found,
    a_takedown_that_hits_a_trusted_signer_too_must_be_meant,
    after_a_theft_the_owners_records_are_neither_offered_nor_erased,
);
