//! The manual's page for teams, run as it stands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::*;

#[test]
#[ignore = "needs bash and openssl"]
fn the_page_leads_from_nothing_to_a_private_commons_that_ci_syncs() {
    let page = fs::read_to_string("docs/teams.md").unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let free = format!("127.0.0.1:{}", free_port());
    let script = blocks.collect::<String>().replace("127.0.0.1:7420", &free);
    let script = format!(
        "umask 022\ntrap 'kill $!' EXIT\n{script}\nCAIRN_TOKEN= cairn search card || echo shut"
    );

    let folder = tempfile::tempdir().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_cairn")).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-euc", &script]).current_dir(folder.path()).env("CAIRN_HOME", folder.path());
    bash.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    run(&mut bash)
        .expect(0)
        .says("1 new, 0 revised, 0 retracted, 0 unchanged")
        .says("0 new, 1 revised, 0 retracted, 0 unchanged")
        .says("Cards charged twice")
        .says("shut");
    for secret in ["readers", "ada.token", "ci.token"] {
        let mode = folder.path().join(secret).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{secret}");
    }
}
