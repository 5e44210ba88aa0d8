//! The commands and the library with a token, and where a token never goes.

use std::sync::Arc;

use cairn::client::{Client, Error};
use cairn::wire::Code;
use parking_lot::Mutex;

use super::{OTHER_TOKEN, Private, TOKEN};
use crate::client::proxy::{Answer, Proxy};
use crate::support::*;

#[track_caller]
fn with_env(user: &Cli, variables: &[(&str, &str)], args: &[&str]) -> Ran {
    run(user.command(args).envs(variables.iter().copied())).lacks("0123456789")
}

#[test]
fn the_commands_work_with_a_token_and_lose_nothing_without_one() {
    let (Private { server, reader, .. }, user) = (&Private::start(), Cli::new());
    let at = ("CAIRN_SERVER", server.url.as_str());
    user.run(&["id", "new", "--name", "Ada"]).expect(0);
    user.write("incident.md", "# Charged twice\n\nA retry.\n");
    user.write("token", format!("\u{feff}{TOKEN}\r\n"));

    with_env(&user, &[at, ("CAIRN_TOKEN", "")], &["publish", "incident.md"])
        .expect(1)
        .warns("is private, and no token was sent")
        .warns("CAIRN_TOKEN")
        .warns("1 record waits");
    with_env(&user, &[at, ("CAIRN_TOKEN", OTHER_TOKEN)], &["outbox", "send"])
        .expect(1)
        .warns("does not accept the token");
    with_env(&user, &[at, ("CAIRN_TOKEN", TOKEN)], &["outbox", "send"]).expect(0);
    assert_eq!(reader.titles(""), ["Charged twice"]);

    let page = format!("{}/r/{}", server.url, user.run(&["name", "incident.md"]).stdout.trim());
    with_env(&user, &[at, ("CAIRN_TOKEN_FILE", "token")], &["verify", &page]).expect(0);
    with_env(&user, &[at], &["search", "--token-file", "token"]).expect(0).says("Charged twice");
    let respelled = format!("{}/", server.url.to_uppercase());
    with_env(&user, &[at, ("CAIRN_TOKEN", TOKEN)], &["audit", &respelled]).expect(0);
    with_env(&user, &[("CAIRN_TOKEN", TOKEN)], &["audit", "--server", &server.url]).expect(0);
}

#[test]
fn a_token_and_a_header_go_to_no_other_server() {
    let (public, user, heard) = (Server::start(), Cli::new(), Arc::new(Mutex::new(String::new())));
    let ada = Agent::declared("ada", &public);
    let name = ada.publish(&public, &postmortem("Elsewhere")).name;
    let (real, ear) = (Http::clone(&public), heard.clone());
    let other = Proxy::start(move |request| {
        ear.lock().push_str(&request.head.join("\n"));
        request.forward(&real)
    });
    let headers = format!("Location: {}/log/key\r\n", other.url);
    let ours =
        Proxy::start(move |_| Some(Answer { headers: headers.clone(), ..Answer::new(307, "") }));
    let secrets = [
        ("CAIRN_SERVER", ours.url.as_str()),
        ("CAIRN_TOKEN", TOKEN),
        ("CAIRN_HEADER", "X-Login: 0123456789"),
        ("CAIRN_KEY", &user.key_file(&ada)),
    ];
    user.write("token", TOKEN);
    let page = format!("{}/r/{name}", other.url);
    for args in [
        &["get", &page][..],
        &["verify", &page, "--token-file", "token", "--header", "X-Login: 0123456789"],
        &["attest", &page, "disputed"],
        &["audit", &other.url],
        &["search", "--server", &other.url],
    ] {
        with_env(&user, &secrets, args).expect(0);
    }
    with_env(&user, &secrets, &["audit"]).expect(1).warns("it has moved");
    let heard = heard.lock();
    assert_contains(&heard, "POST /api/batch");
    assert!(!heard.contains("0123456789"), "{heard}");
}

#[test]
fn a_header_passes_a_proxy_that_asks_for_a_login() {
    let (Private { server, .. }, user) = (&Private::start(), Cli::new());
    let real = Http::clone(server);
    let proxy = Proxy::start(move |request| {
        if (request.header("x-id"), request.header("x-secret")) != (Some("ci"), Some("a: b")) {
            return Some(Answer::new(401, "Sign in"));
        }
        request.forward(&real.header("Authorization", request.header("authorization")?))
    });
    let usual = [("CAIRN_SERVER", proxy.url.as_str()), ("CAIRN_TOKEN", TOKEN)];
    with_env(&user, &usual, &["audit"]).expect(1).warns("asks for a login").warns("--header");
    with_env(&user, &usual, &["audit", "--header", "X-Id:ci", "--header", "X-Secret: a: b"])
        .expect(0);
    let lines = [usual[0], usual[1], ("CAIRN_HEADER", "X-Id: ci\r\nX-Secret: a: b\n")];
    with_env(&user, &lines, &["audit"]).expect(0);
}

#[test]
fn a_faulty_token_or_header_is_named_and_not_quoted() {
    let (server, user) = (Server::start(), Cli::new());
    user.write("readers", format!("{TOKEN}\n{OTHER_TOKEN}\n"));
    for (token, flags, why) in [
        ("0123456789", &[][..], "CAIRN_TOKEN: a token needs at least 20"),
        (&format!("Bearer {TOKEN}"), &[], "CAIRN_TOKEN: a token is one word"),
        ("", &["--token-file", TOKEN], "--token-file: the file cannot be read"),
        ("", &["--token-file", "readers"], "exactly one token"),
        ("", &["--header", TOKEN], "--header: give a name, a colon and a value"),
        ("", &["--header", "X-Login: "], "x-login header has no value"),
        ("", &["--header", "Content-Length: 5"], "sets the content-length header itself"),
        (TOKEN, &["--header", "Authorization: 0123456789"], "a request has only one"),
    ] {
        let variables = [("CAIRN_SERVER", server.url.as_str()), ("CAIRN_TOKEN", token)];
        with_env(&user, &variables, &[&["search"], flags].concat()).expect(2).warns(why);
    }
}

#[test]
fn the_library_takes_a_token() {
    let (Private { server, .. }, user) = (&Private::start(), Cli::new());
    let client = Client::new(&server.url, user.home()).unwrap();
    let Err(Error::Refused(problem)) = client.checkpoint() else { panic!("it was not refused") };
    assert_eq!(problem.code(), Some(Code::Unauthorized));
    assert_eq!(client.with_token(TOKEN).unwrap().checkpoint().unwrap().1.size(), 0);
}

/// As oauth2-proxy does: 401 for a client that asks for JSON, and otherwise 403 with a login page.
/// It answers 403 to anyone whom its rules refuse.
#[test]
fn a_proxys_login_page_is_called_a_login_and_not_a_missing_record() {
    let name = name_of(&postmortem("Charged twice"));
    for heeds_accept in [true, false] {
        let statuses = Arc::new(Mutex::new(Vec::new()));
        let sent = statuses.clone();
        let proxy = Proxy::start(move |request| {
            let mut accepted = request.header("accept").unwrap_or_default().split(',');
            let answer = match heeds_accept && accepted.any(|it| it.trim() == "application/json") {
                true => Answer::new(401, "{}"),
                false => Answer::new(403, "<!DOCTYPE html><title>Sign In</title>"),
            };
            sent.lock().push(answer.status);
            Some(answer)
        });
        let (user, at) = (Cli::new(), [("CAIRN_SERVER", &*proxy.url)]);
        user.run(&["id", "new", "--name", "Ada"]).expect(0);
        user.write("incident.md", "# Charged twice\n\nA retry.\n");
        for command in [&["search", "twice"][..], &["get", &name], &["verify", &name], &["audit"]] {
            with_env(&user, &at, command).expect(1).warns("asks for a login").lacks("not-found");
        }
        with_env(&user, &at, &["publish", "incident.md"]).expect(1).warns("1 record waits");
        assert_eq!(statuses.lock().contains(&403), !heeds_accept);
    }
}
