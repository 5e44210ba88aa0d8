//! Thefts, takedowns, bans and delegations.

use serde_json::json;

use super::{Stage, assert_in_order, await_time_after, revision, trial};
use crate::support::*;

fn a_parent_undoes_a_theft(backend: Backend) {
    let mut stage = Stage::new(backend);
    let (bot, thief) = (stage.child("bot", &stage.team), Agent::declared("thief", &stage));
    stage.team.publish(&stage, &vouch(&stage, &bot));
    let [one, two] = ["One", "Two"].map(|title| bot.publish(&stage, &postmortem(title)));
    let since = await_time_after(&two).to_string();
    let forgery = bot.publish(&stage, &revision(one.name, postmortem("Forgery"))).name;
    bot.publish_all(&stage, [retraction(two.name), vouch(&stage, &thief)]);
    thief.publish(&stage, &postmortem("Planted"));
    let fleet = format!("fleet={}", bot.did());
    assert_eq!(stage.titles(&fleet), ["Planted", "Forgery"]);

    // The key's own word on when it was stolen would let a thief erase the owner's past.
    let past = json!({"reason": "compromised", "since": "2020-01-01T00:00:00Z"});
    bot.refused(&stage, &with(revocation(&bot), past), 422, "invalid-record");
    bot.publish(&stage, &with(revocation(&bot), json!({"reason": "compromised"})));
    assert_eq!(stage.titles(&format!("signer={}", bot.did())), ["Forgery"]);
    stage.page(forgery).says("compromised key");

    let ran = stage.run(&Cli::new(), &stage.team, &["revoke", &bot.did(), "--since", &since]);
    ran.expect(0).warns("postmortem: Forgery").warns("void");
    stage.holds(|commons| {
        assert_eq!(commons.titles(&fleet), ["Two", "One"]);
        assert_eq!(commons.titles(""), ["Planted", "Two", "One"]);
        assert_eq!(commons.about(one.name)["standing"]["state"], "current");
        assert_eq!(commons.about(one.name)["trusted"], false);
        commons.page(forgery).says("This is void").says("had been stolen");
        commons.get(&format!("/id/{}", bot.did())).says("stolen since").says(&since);
        commons.get("/feed.atom").says("[stolen]");
    });
}

fn a_takedown_brings_no_earlier_version_back(backend: Backend) {
    const NUMBER: &str = "5550142";
    let mut stage = Stage::new(backend);
    let ada = Agent::declared("ada", &stage);
    let first = ada.publish(&stage, &postmortem(&format!("Call {NUMBER}"))).name;
    let second = ada.publish(&stage, &revision(first, postmortem(&format!("Ring {NUMBER}")))).name;
    let unrelated = ada.publish(&stage, &postmortem("Unrelated")).name;
    let false_claim = with(takedown(&stage, second), json!({"superseded": [unrelated]}));
    stage.moderator.refused(&stage, &false_claim, 422, "invalid-record").says("did not replace");

    let order = ["takedown", &second.to_string(), "--reason", "personal-data"];
    let ran = stage.run(&Cli::new(), &stage.moderator, &order).expect(0);
    ran.warns("1 other version").warns(&first.to_string()[..12]);
    stage.holds(|commons| {
        assert_eq!(commons.titles(""), ["Unrelated"]);
        assert!(commons.titles(&format!("q={NUMBER}")).is_empty());
        assert_eq!(commons.about(first)["standing"]["state"], "superseded");
        commons.get("/").lacks(NUMBER);
        commons.get("/feed.atom").lacks(NUMBER);
    });
}

fn a_takedown_turns_no_verdict_and_orphans_no_key(backend: Backend) {
    let mut stage = Stage::new(backend);
    let (ada, bob) = (Agent::declared("ada", &stage), Agent::declared("bob", &stage));
    let lesson = ada.publish(&stage, &postmortem("Charged twice")).name;
    bob.publish(&stage, &attestation(lesson, "confirmed"));
    let rude = bob.publish(&stage, &with(attestation(lesson, "disputed"), json!({"body": "Rude"})));

    let real = Agent::new("billing");
    let first = with(real.profile(), json!({"parent": ada.key(), "summary": "Call 5550142"}));
    let first = real.publish(&stage, &first).name;
    let impostor = Agent::declared("bi11ing", &stage);
    real.publish(&stage, &real.profile());
    let reals = real.publish(&stage, &postmortem("Real")).name;

    let order = ["takedown", &rude.name.to_string(), &first.to_string(), "--reason", "abuse"];
    stage.run(&Cli::new(), &stage.moderator, &order).expect(0);
    stage.holds(|commons| {
        let tally = &commons.about(lesson)["tally"];
        assert_eq!([&tally["confirmed"], &tally["disputed"]], [0, 0]);
        assert_eq!(commons.about(reals)["publisher"]["resembles"], json!(null));
        commons.get(&format!("/id/{}", impostor.did())).says("look like this one");
        commons.get(&format!("/id/{}", real.did())).says(&ada.key().fingerprint());
    });
    ada.publish(&stage, &revocation(&real));
}

fn a_moderator_stops_and_undoes_a_flood(backend: Backend) {
    let mut stage = Stage::new(backend);
    stage.team.publish(&stage, &postmortem("Ours, on retries"));
    Agent::declared("ada", &stage).publish(&stage, &postmortem("Hers, on retries"));
    let spam = |key| (0..17).map(|n| postmortem(&format!("Spam {key}-{n}, on retries"))).collect();
    let flooders = stage.crowd(250, json!({}), spam);
    let front = stage.get("/").text;
    assert_in_order(&front, "Ours, on retries", "Spam 249");
    assert_eq!(front.matches("Spam 249-").count(), 3);

    let dids: Vec<_> = flooders.iter().map(Agent::did).collect();
    let order = ["ban", "--reason", "spam"].into_iter().chain(dids.iter().map(String::as_str));
    stage.run(&Cli::new(), &stage.moderator, &order.collect::<Vec<_>>()).expect(0);
    flooders[0].refused(&stage, &postmortem("More"), 403, "banned");
    stage.holds(|commons| {
        assert_eq!(commons.titles(""), ["Hers, on retries", "Ours, on retries"]);
        assert_eq!(commons.titles("q=retries")[0], "Ours, on retries");
        commons.get("/").lacks("Spam");
        commons.page(record(&spam(7)[0]).name()).says("This is void").says("is banned");
    });

    stage.run(&Cli::new(), &stage.moderator, &["ban", "--lift", &dids[7]]).expect(0);
    assert_eq!(stage.titles("q=spam").len(), 17);
}

fn jobs_are_one_author_and_their_keys_expire(backend: Backend) {
    let mut stage = Stage::new(backend);
    let [monday, tuesday] =
        ["monday", "tuesday"].map(|job| stage.delegate(job, &stage.team, 3_600));
    let first = monday.publish(&stage, &postmortem("Draft")).name;
    let second = tuesday.publish(&stage, &revision(first, postmortem("Final"))).name;
    monday.publish(&stage, &attestation(second, "confirmed"));
    tuesday.refused(&stage, &vouch(&stage, &monday), 403, "not-allowed");

    let brief = stage.delegate("brief", &stage.team, 3);
    eventually("the delegation ends", || {
        brief.send(&stage, &retraction(record(&postmortem("None")).name())).status == 403
    });
    brief.refused(&stage, &postmortem("Late"), 403, "expired");
    stage.team.publish(&stage, &stage.delegation(&brief, 3_600));
    brief.publish(&stage, &schema("Extended"));

    let team = stage.team.key();
    stage.holds(|commons| {
        assert_eq!(commons.titles(&format!("fleet={team}")), ["Extended", "Final"]);
        let about = commons.about(second);
        assert_eq!(about["publisher"]["key"], tuesday.did());
        assert_eq!((&about["author"]["key"], &about["trusted"]), (&json!(team), &json!(true)));
        assert_eq!(about["tally"]["confirmed"], 0, "an author cannot confirm its own lesson");
        commons.get(&format!("/id/{}", monday.did())).says("Delegated to by").says("First seen");
    });
    stage.team.publish(&stage, &revocation(&stage.team));
    tuesday.refused(&stage, &postmortem("Orphaned"), 403, "expired");
}

on_both_journals!(
    a_parent_undoes_a_theft,
    a_takedown_brings_no_earlier_version_back,
    a_takedown_turns_no_verdict_and_orphans_no_key,
    a_moderator_stops_and_undoes_a_flood,
    jobs_are_one_author_and_their_keys_expire,
);

#[test]
fn a_thief_cannot_void_the_past_of_the_owners_jobs() {
    let (stage, cli) = (Stage::new(Backend::Embedded), Cli::new());
    let bot = stage.child("bot", &stage.team);
    let job = stage.delegate("job", &bot, 3_600);
    let since = await_time_after(&job.publish(&stage, &postmortem("Honest")));
    stage.run(&cli, &bot, &["revoke", &job.did(), "--since", "2020-01-01T00:00:00Z"]).expect(0);
    assert!(stage.titles("").is_empty());

    let revoke =
        |more: &[&str]| stage.run(&cli, &stage.team, &[&["revoke", &bot.did()], more].concat());
    revoke(&["--since", &since.to_string()]).expect(0);
    assert_eq!(stage.titles(""), ["Honest"]);
    job.refused(&stage, &postmortem("More"), 403, "revoked");

    // The latest revocation decides, which must not undo an earlier one by accident, or be a replay.
    stage.storing_nothing(|| revoke(&["--reason", "compromised"])).expect(1).warns("count again");
    revoke(&["--since", "2020-01-01T00:00:00Z"]).expect(0);
    revoke(&["--since", &since.to_string()]).expect(1).warns("a second earlier");
}

#[test]
fn only_a_moderator_bans_and_a_ban_reaches_delegates() {
    let stage = Stage::new(Backend::Embedded);
    let eve = Agent::declared("eve", &stage);
    let job = stage.delegate("job", &eve, 3_600);
    job.publish(&stage, &postmortem("Spam"));
    stage.team.refused(&stage, &stage.ban(&eve), 403, "not-allowed");
    stage.moderator.refused(&stage, &stage.ban(&stage.moderator), 403, "not-allowed");
    let ban = stage.moderator.publish(&stage, &stage.ban(&eve)).name;
    job.refused(&stage, &postmortem("More"), 403, "banned");
    stage.team.refused(&stage, &retraction(ban), 403, "not-allowed");
    assert!(stage.titles("").is_empty());
    stage.get("/log").says("kind=ban").says("kind=takedown");

    let audit =
        |moderator: &Agent| Cli::new().run(&["audit", &stage.url, "--moderator", &moderator.did()]);
    audit(&stage.moderator).expect(0);
    audit(&stage.team).expect(1).warns("ban");
}

#[test]
fn the_takedown_form_fills_in_what_it_keeps() {
    let stage = Stage::new(Backend::Embedded);
    let first = stage.team.publish(&stage, &postmortem("First")).name;
    let second = stage.team.publish(&stage, &revision(first, postmortem("Second"))).name;
    let (subject, commons) = (second.to_string(), stage.log_key().key().to_string());
    let fields =
        [("subject", &*subject), ("commons", &commons), ("reason", "abuse"), ("action", "preview")];
    let preview = |more: &[(&str, &str)]| {
        stage.post_form("/publish/takedown", &[&fields, more].concat()).expect(200)
    };
    let kept = format!(r#"name="superseded" value="{first}""#);
    preview(&[]).says(&kept);
    preview(&[("bring_back", "yes")]).lacks(&kept);
}

#[test]
fn revoking_a_key_does_not_silence_its_bad_news() {
    let stage = Stage::new(Backend::Embedded);
    let (job, design) = (
        stage.delegate("job", &stage.team, 3_600),
        stage.team.publish(&stage, &schema("Inbox")).name,
    );
    stage.team.publish(&stage, &trial(design, "once", "Held."));
    job.publish(&stage, &trial(design, "duplicated", "Raced."));
    job.publish(&stage, &with(revocation(&job), json!({"reason": "compromised"})));
    assert!(stage.titles("trial=once").is_empty());
    stage.get("/feed.atom").says("a trusted trial says duplicated");
    stage.page(design).lacks(r#"class="badge pass">effect"#);
}

#[test]
fn signing_anothers_text_gives_no_power_to_erase_it_or_shed_its_disputes() {
    let (stage, cli) = (Stage::new(Backend::Embedded), Cli::new());
    let [bob, eve] = ["bob", "eve"].map(|name| Agent::declared(name, &stage));
    let first = stage.team.publish(&stage, &postmortem("Precious")).name;
    bob.publish(&stage, &attestation(first, "disputed"));

    let planned = revision(first, postmortem("Planned"));
    let second = eve.publish(&stage, &planned).name;
    eve.publish(&stage, &retraction(second));
    cli.write("planned.json", planned.to_string());
    stage.run(&cli, &stage.team, &["publish", "planned.json"]).expect(1).warns("signed this first");
    assert_eq!(stage.about(second)["tally"]["disputed_earlier"], 1);
    assert_eq!(stage.about(first)["current"], json!([]));

    eve.publish(&stage, &postmortem("Precious"));
    let abuse = eve.publish(&stage, &revision(first, postmortem("Abuse"))).name.to_string();
    let order = ["takedown", &abuse, "--all-versions", "--reason", "abuse"];
    stage.run(&cli, &stage.moderator, &order).expect(0).warns("someone else's work");
    stage.page(first);

    stage.moderator.publish(&stage, &stage.ban(&eve));
    let about = stage.about(second);
    assert_eq!(
        [&about["publisher"]["name"], &about["author"]["name"]],
        [&json!(null), &json!("team")]
    );
    assert_eq!(stage.titles(""), ["Planned"]);
}
