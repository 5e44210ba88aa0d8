//! Trust, takedowns, mirrors, static copies and forms.

use super::*;
use crate::client::await_copy;
use crate::client::proxy::{Answer, Proxy};

fn reproduction(about: Name, code: &str) -> Value {
    json!({"kind": "reproduction", "subject": about, "plan": PLAN, "files": format!("==> shop.py <==\n{code}")})
}

fn trial(of: Name, verdict: &str) -> Value {
    json!({"kind": "trial", "subject": of, "engine": "the running program", "verdict": verdict, "suite": "3"})
}

fn listed(server: &Server, lesson: Name) -> Vec<Name> {
    server.about(lesson)["reproductions"]["items"].as_array().unwrap().iter().map(name_in).collect()
}

#[test]
fn only_a_trusted_pass_is_green_and_a_flood_hides_no_trusted_reproduction() {
    let server = Server::with(&["--trust", &Agent::new("team").did()]);
    let [team, eve] = ["team", "eve"].map(|name| Agent::declared(name, &server));
    let lesson = team.publish(&server, &schema("Inbox")).name;
    let ours = team.publish(&server, &reproduction(lesson, "ours")).name;
    server.page(lesson).says("not tried");
    eve.publish(&server, &trial(ours, "once"));
    for name in [lesson, ours] {
        server.page(name).says("claimed: effect happened once").lacks(r#"pass">effect"#);
    }
    team.publish(&server, &trial(ours, "once"));
    server.page(lesson).says(r#"pass">effect happened once"#);
    assert!(server.titles("trial=once").is_empty());

    eve.publish_all(&server, (0..250).map(|number| reproduction(lesson, &number.to_string())));
    let revised =
        team.publish(&server, &with(schema("Inbox 2"), json!({"supersedes": [lesson]}))).name;
    for version in [lesson, revised] {
        let names = listed(&server, version);
        assert_eq!((names[0], names.len()), (ours, 20));
    }
    server.page(revised).says("about an earlier version");
    assert_eq!(server.get("/api/records?q=inbox").json()["results"][0]["reproductions"], 201);
}

#[test]
fn it_is_listed_while_any_signer_stands_by_it_and_a_takedown_holds() {
    let server = Server::with(&["--moderator", &Agent::new("mod").did()]);
    let [ada, bob, moderator] = ["ada", "bob", "mod"].map(|name| Person::new(name, &server));
    let [lesson, other] = ["A", "B"].map(|title| ada.agent.publish(&server, &schema(title)).name);
    let draft = reproduction(lesson, "# Ask Grace Hopper\ncharge()");
    let name = ada.agent.publish(&server, &draft).name;
    bob.agent.publish(&server, &draft);
    let tried = bob.agent.publish(&server, &trial(name, "lost")).name;
    ada.agent.publish(&server, &retraction(name));
    assert_eq!(listed(&server, lesson), [name]);
    let mirror = Server::with(&["--follow", &server.url]);
    await_copy(&mirror, &server);
    assert_eq!(listed(&mirror, lesson), [name]);

    moderator.run(&format!("takedown {name} --reason personal-data")).expect(0).warns("1 trial");
    await_copy(&mirror, &server);
    for commons in [&server, &mirror] {
        assert_eq!(listed(commons, lesson), []);
        commons.get(&format!("/r/{tried}")).expect(410);
        eventually("it is erased", || files_holding(commons.data(), "Hopper").is_empty());
    }
    bob.agent.refused(&server, &with(draft, json!({"subject": other})), 410, "taken-down");
    let mended = bob.agent.publish(&server, &reproduction(lesson, "charge()")).name;
    bob.agent.publish(&server, &retraction(mended));
    assert_eq!(listed(&server, lesson), []);
}

#[test]
fn the_form_the_markdown_and_a_static_copy_have_the_same_record() {
    let server = Server::start();
    let ada = Person::new("ada", &server);
    let lesson = ada.agent.publish(&server, &postmortem("Charged twice")).name;
    let name = ada.agent.publish(&server, &reproduction(lesson, "if a:\n\tb() ")).name;
    server.get("/publish").says("/publish/reproduction");
    let fields = [
        ("subject", &*lesson.to_string()),
        ("plan", PLAN),
        ("files", "==> shop.py <==\r\nif a:\r\n\tb()"),
    ];
    server
        .post_form("/publish/reproduction", &fields)
        .expect(200)
        .says(&name.to_string())
        .says("\tb()");
    ada.cli.write("copy.md", ada.run(&format!("get {name}")).expect(0).stdout);
    ada.run("name copy.md").expect(0).says(&name.to_string());

    ada.run("export --site site").expect(0);
    let folder = ada.cli.folder().join("site");
    let site = Proxy::start(move |request| {
        let file = fs::read(folder.join(&request.path[1..]));
        Some(file.map_or(Answer::new(404, ""), |bytes| Answer::new(200, bytes)))
    });
    Http::new(&site.url)
        .get(&format!("/r/{lesson}/index.html"))
        .says("Python reproduction: shop.py");
    ada.run(&format!("get {lesson} --server {}", site.url)).expect(0).warns("shop.py: not tried");
    ada.run(&format!("get {name} --into mine --server {}", site.url))
        .expect(0)
        .says("mine/shop.py");
}
