//! The starter library's handlers, fetched from a demo and run as a reader would.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::library::read_library;
use crate::live::on_empty_services;
use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The six share one database, as they would on a reader's machine.
fn six_pass(language: &str) {
    let (server, cli) = (Server::with(&["--demo"]), Cli::new());
    let examples = format!("{ROOT}/examples/reproductions");
    symlink(format!("{examples}/node_modules"), cli.folder().join("node_modules")).unwrap();
    let installed = ["requirements.txt", "package.json"]
        .map(|file| fs::read_to_string(format!("{examples}/{file}")).unwrap())
        .concat()
        .replace("\": \"", "@");

    let mut designs = Vec::new();
    for (name, lesson) in read_library() {
        let about = server.about(name.parse().unwrap());
        let mut listed = about["reproductions"]["items"].as_array().unwrap().iter();
        let Some(found) = listed.find(|it| it["language"] == language) else { continue };
        let design = lesson.file.replace("runnable-", "").replace(".md", "");
        let name = found["name"].as_str().unwrap();
        cli.run(&["get", name, "--into", &design, "--server", &server.url]).expect(0);

        let plan = fs::read_to_string(cli.folder().join(&design).join("plan.toml")).unwrap();
        let install = plan.lines().find(|line| line.contains(" install ")).unwrap();
        for package in install.split([' ', '\'']).filter(|word| word.contains(['=', '@'])) {
            assert!(installed.contains(package), "{design} is not tested with {package}");
        }
        designs.push(design);
    }
    assert_eq!(designs.len(), 6);

    let script = r#"for design in $DESIGNS; do
        python3 "$ANSWERS" "$design" >&2 && "$0" trial --json "$design/plan.toml" || exit
    done"#;
    let answers = format!("{ROOT}/tests/outside/reproductions/answers.py");
    let variables = [("DESIGNS", &*designs.join(" ")), ("ANSWERS", &answers)];
    let ran = on_empty_services(script, &cli, &variables).expect(0);
    let reports = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<serde_json::Value>();
    let verdicts: Vec<_> = reports.map(|report| report.unwrap()["verdict"].clone()).collect();
    assert_eq!(json!(verdicts), json!(vec!["once"; 6]));
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn the_python_handlers_pass() {
    six_pass("Python");
}

#[test]
#[ignore = "needs what .ci/install.d/live installs"]
fn the_node_handlers_pass() {
    six_pass("JavaScript");
}
