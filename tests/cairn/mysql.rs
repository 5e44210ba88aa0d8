//! Live trials of real handlers on MariaDB, which `.ci/install.d/mysql` installs with their drivers.

use std::process::Command;

use serde_json::Value;

use crate::support::{Cli, Ran, binary, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a script with a MariaDB of its own, among the handlers. In it, `$0` is the binary.
fn with_mariadb(script: &str) -> Ran {
    let (cairn, mut command) = (binary(), Command::new(format!("{ROOT}/.ci/with-mariadb")));
    cairn.get_envs().for_each(|(name, _)| _ = command.env_remove(name));
    command
        .args(["sh", "-c", &format!("mariadb < tables.sql && {script}")])
        .arg(cairn.get_program());
    run(command.current_dir(format!("{ROOT}/tests/outside/mysql"))).lacks("hunter2")
}

/// Tries a driver's handlers in turn, on one server.
fn assert_verdicts(driver: &str) {
    let all: toml::Table = include_str!("../outside/mysql/cases.toml").parse().unwrap();
    let (command, cases) =
        (all[driver]["run"].as_str().unwrap(), all[driver]["cases"].as_table().unwrap());
    let handlers = cases.keys().cloned().collect::<Vec<_>>().join(" ");
    let ran = with_mariadb(&format!(
        r#"for handler in {handlers}; do
            RUN="{command}" HANDLER=$handler "$0" trial --json plan.toml 2>&1; echo "exit status $?."
        done"#
    ));
    let printed: Vec<_> = ran.stdout.split("exit status ").collect();
    assert_eq!(printed.len(), cases.len() + 1, "{}", ran.stderr);
    for ((handler, case), pair) in cases.iter().zip(printed.windows(2)) {
        let report =
            pair[0].lines().find_map(|line| line.parse::<Value>().ok().filter(Value::is_object));
        let report = report.unwrap_or_default();
        let scenarios = report["scenarios"].as_array().into_iter().flatten();
        let first = scenarios.filter(|it| it["failures"] != 0).find_map(|it| it["name"].as_str());
        let verdict = report["verdict"].as_str().unwrap_or("none");
        for (key, expected) in case.as_table().unwrap() {
            let expected = expected.as_str().unwrap();
            let holds = match key.as_str() {
                "verdict" => {
                    verdict == expected && pair[1].starts_with("0.") == (expected == "once")
                }
                "first" => first == Some(expected),
                "cause" => report["cause"]["word"] == expected,
                _ => pair[0].contains(expected),
            };
            assert!(holds, "{key} of {handler} is not {expected}: {}", pair[0]);
        }
    }
}

#[test]
#[ignore = "needs what .ci/install.d/mysql installs"]
fn handlers_on_pymysql() {
    assert_verdicts("pymysql");
}

#[test]
#[ignore = "needs what .ci/install.d/mysql installs"]
fn handlers_on_mysql2() {
    assert_verdicts("mysql2");
}

#[test]
#[ignore = "needs what .ci/install.d/mysql installs"]
fn the_server_tells_of_a_wait_for_a_row_and_for_a_named_lock() {
    let script = r#"for handler in inbox named_lock; do
        RUN="python3 with_pymysql.py" HANDLER=$handler "$0" trial plan.toml --replay=A1,send-B,B
    done"#;
    let printed = with_mariadb(script).expect(0).stdout;
    assert_eq!(printed.matches("(blocked)").count(), 2, "{printed}");
}

#[test]
#[ignore = "needs what .ci/install.d/mysql installs"]
fn time_passes_only_in_what_the_trial_has_stored() {
    let plan = r#"
        services.db = "{{env.DATABASE_URL}}"
        message.command = """mariadb --port {{db.port}} -e "
            UPDATE users SET seen = now() + INTERVAL 1 SECOND, touched = touched WHERE id = 1;
            INSERT IGNORE INTO users SELECT 2, joined, joined, '2001-01-01', was FROM users WHERE id = 1;
            INSERT IGNORE INTO slots VALUES (now()); REPLACE INTO watched VALUES (1, now());
            INSERT IGNORE INTO inbox VALUES ('{{key}}')" """
        effects.row = { on = "db", count = "SELECT count(*) FROM inbox WHERE id = '{{key}}'" }"#;
    let cli = Cli::new();
    let plan = cli.write("plan.toml", plan);
    let script = format!(
        r#"mariadb -e "
            CREATE TABLE users (id int PRIMARY KEY, joined datetime, seen datetime,
                touched timestamp ON UPDATE CURRENT_TIMESTAMP, was text);
            INSERT INTO users VALUES (1, now(), now(), now(), now());
            CREATE TABLE slots (starts datetime PRIMARY KEY);
            CREATE TABLE watched (id int PRIMARY KEY, at datetime);
            CREATE TRIGGER watch AFTER UPDATE ON watched FOR EACH ROW DELETE FROM inbox" &&
        "$0" trial '{0}' --replay=A,stall &&
        mariadb -Ne "SELECT concat_ws('|', id, timestampdiff(MINUTE, joined, was), touched = was,
            seen < now() - INTERVAL 4 MINUTE) FROM users" &&
        "$0" trial '{0}'"#,
        plan.display()
    );
    // The new row's times equal the old row's, and move without them.
    with_mariadb(&script)
        .says("1|0|1|1")
        .says("2|5|0|1")
        .says("slots.starts (it is part of a unique key)")
        .says("watched.at (its table has a trigger)");
}

#[test]
#[ignore = "needs what .ci/install.d/mysql installs"]
fn suggested_effects_can_be_pasted() {
    let cli = Cli::new();
    let (plan, _) = include_str!("../outside/mysql/plan.toml").split_once("[effects").unwrap();
    let plan =
        cli.write("plan.toml", plan.replace("../live", &format!("{ROOT}/tests/outside/live")));
    let script = format!(
        r#"export RUN="python3 $PWD/with_pymysql.py" HANDLER=inbox
        "$0" trial '{0}' 2>&1 | sed -n '/^$/,$p' | tee -a '{0}'; "$0" trial '{0}' --replay=A,send-B"#,
        plan.display()
    );
    with_mariadb(&script)
        .expect(0)
        .says("no duplicate.\n[effects.inbox]")
        .says("[effects.shipments]");
}
