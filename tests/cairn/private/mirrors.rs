//! Mirrors of a private commons.

use std::fs;

use super::{OTHER_TOKEN, Private, TOKEN};
use crate::support::*;

fn following(origin: &Private) -> Launch {
    Launch::new().flags(&["--follow", &origin.server.url])
}

#[test]
fn a_mirror_follows_with_a_token_and_is_public_only_if_told() {
    let origin = Private::start();
    Agent::declared("ada", &origin.reader).publish(&origin.reader, &postmortem("Charged twice"));
    following(&origin).refused().expect(1).warns("is private, and no token was sent");
    let with_token = || following(&origin).env("CAIRN_TOKEN", TOKEN);
    with_token().refused().expect(2).warns("would now be open to anyone");
    following(&origin).flags(&["--header", "X-Login: abc"]).refused().expect(2).warns("--public");

    let public = with_token().flags(&["--public"]).start();
    eventually("the public mirror has the lesson", || public.titles("") == ["Charged twice"]);

    let mut mirror = Private::of(with_token().env("CAIRN_LOG_FILTER", "trace"));
    eventually("the private one has it", || mirror.reader.titles("") == ["Charged twice"]);
    mirror.server.get("/records").expect(401);
    assert!(!mirror.server.log().contains(TOKEN));
    assert_eq!(files_holding(mirror.server.data(), TOKEN), [""; 0].map(std::path::PathBuf::from));

    // As when it is promoted, and given none of its flags.
    mirror.server.kill();
    mirror.server.launch.flags.clear();
    mirror.server.launch.refused().expect(2).warns("has been private");
}

#[test]
fn a_mirror_whose_token_is_withdrawn_says_so_and_resumes_when_it_is_back() {
    let origin = Private::start();
    let ada = Agent::declared("ada", &origin.reader);
    let token_file = origin.file.to_str().unwrap();
    let mirror = Private::of(following(&origin).flags(&["--token-file", token_file]));
    fs::write(&origin.file, OTHER_TOKEN).unwrap();
    ada.publish(&super::bearing(&origin.server, OTHER_TOKEN), &postmortem("Meanwhile"));
    mirror.server.await_health(503).says("does not accept the token");
    fs::write(&origin.file, TOKEN).unwrap();
    eventually("the mirror has caught up", || mirror.reader.titles("") == ["Meanwhile"]);
}
