//! What would make a signed verdict untrue, or tell strangers too much, publishes nothing.

use super::*;

#[test]
fn what_cannot_be_published_is_refused_before_anything_runs() {
    let server = Server::start();
    let ada = Person::new("ada", &server).with_plan(PLAN);
    let (lesson, size) = (ada.agent.publish(&server, &schema("Inbox")).name, server.size());
    let refused = |ran: Ran, status, words| {
        drop(ran.expect(status).warns(words).lacks("playing").lacks("Q7Q7"))
    };
    ada.cli.write("shop/.env", "A=1");
    ada.cli.write("shop/logo.png", b"\x89PNG");
    ada.cli.write("shop/pay.py", format!("\ntoken = '{}'", made_up_token()));
    ada.cli.write("shop/big.py", "#\n".repeat(70_000));
    ada.cli.write("elsewhere.py", "");
    for (more, status, words) in [
        (" shop/.env", 1, ".env: hidden files"),
        (" shop/logo.png", 1, "not UTF-8"),
        (" shop/pay.py", 1, "pay.py: line 2 holds what looks like a GitHub token"),
        (" shop/big.py", 1, "must fit in"),
        (" shop/bin", 1, "name each one"),
        (" shop/../elsewhere.py", 1, "outside the plan's folder"),
        (" --replay", 2, "run the whole trial"),
    ] {
        refused(ada.publish(lesson, more), status, words);
    }
    refused(ada.run("trial shop/try.toml --publish"), 2, "--about NAME");
    refused(ada.publish(Name::of(b"absent"), ""), 1, "--about: ");
    refused(ada.publish(record(&ada.agent.profile()).name(), ""), 2, "must name a dedup schema");
    let mut importing = ada.command(&format!("trial shop/try.toml --publish --about {lesson}"));
    refused(run(importing.env("PYTHONPATH", ada.cli.folder().join("shop"))), 1, "PYTHONPATH leads");
    let elsewhere = tempfile::tempdir().unwrap();
    refused(run(importing.env("PYTHONPATH", elsewhere.path())), 1, "PYTHONPATH leads");
    let local = format!("message.drain = 'sh {}/shop/drain.sh'", ada.cli.folder().display());
    for (line, words) in [
        ("services.db = 'postgres://ada:Q7Q7Q7Q7@127.0.0.1/shop'", "{{env.DATABASE_URL}}"),
        (&local, "shop/try.toml: line 6 names"),
        ("message.body_file = 'event.json'", "add it to --with"),
    ] {
        ada.cli.write("shop/event.json", "{}");
        ada.cli.write("shop/try.toml", format!("{PLAN}{line}"));
        refused(ada.publish(lesson, ""), 1, words);
    }
    refused(ada.run(&format!("get {lesson} --into new")), 2, "this is a dedup-schema");
    assert_eq!(server.size(), size);
}

#[test]
fn only_a_trial_of_just_the_published_files_is_signed() {
    let server = Server::start();
    let plan = PLAN.replace("bin/", "ls node_modules/a && echo >> prices.txt && bin/");
    let ada = Person::new("ada", &server).with_plan(&plan);
    let (lesson, size) = (ada.agent.publish(&server, &schema("Inbox")).name, server.size());
    ada.cli.write("node_modules/a", "");
    ada.run(&format!("trial shop/try.toml --publish --about {lesson} --with shop/prices.txt"))
        .expect(1)
        .warns("holds only plan.toml, prices.txt");
    ada.publish(lesson, "").expect(1).says("Verdict").warns("the program changed prices.txt");
    assert_eq!(server.size(), size);
}
