use std::os::unix::fs::PermissionsExt;

use super::*;

fn of(plan: &str, files: &[(&str, &str)]) -> Result<Record, DraftError> {
    record(Name::of(b"lesson"), plan, files.iter().copied())
}

#[test]
fn the_same_files_have_one_name_and_come_back_as_they_were() {
    let files = [
        ("run", "#!/bin/sh\n\texec python3 -m shop  \n\n# é\n"),
        ("shop/__init__.py", ""),
        ("shop/__main__.py", "\n\n  x = '-- a.py --'\n"),
    ];
    let plain = of("[worker]\n", &files).unwrap();
    let saved = files.map(|(path, text)| {
        (path, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n").replace('é', "e\u{301}")))
    });
    let from_windows = record(Name::of(b"lesson"), "\u{feff}[worker]", saved.into_iter().rev());
    assert_eq!(from_windows.unwrap(), plain);

    let scratch = tempfile::tempdir().unwrap();
    let (folder, reproduction) = (scratch.path().join("a/b"), Reproduction::of(&plain).unwrap());
    reproduction.write_into(&folder).unwrap();
    for (path, text) in files.into_iter().chain([("plan.toml", "[worker]\n")]) {
        assert_eq!(fs::read_to_string(folder.join(path)).unwrap(), text);
        let mode = fs::metadata(folder.join(path)).unwrap().permissions().mode();
        assert_eq!(mode & 0o100 != 0, path == "run");
    }
    assert!(matches!(reproduction.write_into(&folder), Err(WriteError::Exists)));
    assert_eq!(reproduction.title(), "Python reproduction: shop/__main__.py");
}

#[test]
fn a_fault_names_its_file_and_line() {
    for (text, words) in [
        ("a\r==> b.py <== \rb", "a.py: line 2 looks like the start of another file"),
        ("a\n# \u{202e}", "a.py: line 2 has a character that readers cannot see"),
        ("\u{1b}[2J", "a.py: line 1 has the control character U+001B"),
        (
            "\n\nconnect('postgres://app:Q7Q7Q7Q7@db/app')",
            "a.py: line 3 holds what looks like a password",
        ),
    ] {
        let error = of("x", &[("a.py", text)]).unwrap_err().to_string();
        assert!(error.starts_with(words) && !error.contains("Q7"), "{error}");
    }
}

#[test]
fn nothing_of_an_unfit_record_is_written() {
    let scratch = tempfile::tempdir().unwrap();
    let outside = scratch.path().join("outside").display().to_string();
    let many = (0..=MAX_FILES).map(|it| format!("{it:02}")).join(" ");
    let paths = [
        "../outside",
        &outside,
        "a/../../outside",
        "a//b",
        "a/",
        "./a",
        ".git/config",
        "a/.envrc",
        "x/HEAD",
        "node_modules/a.js",
        "-rf",
        "a\\b",
        "$(id)",
        "é.py",
        "a\u{1b}[2J",
        "a a",
        "A.py a.py",
        "a a/b",
        "Plan.toml",
        "plan.toml/a",
        "b a",
        &many,
    ];
    for paths in paths {
        let files = files::join(paths.split(' ').map(|path| File { path, text: "x" }));
        let json = serde_json::json!({
            "format": "cairn/1", "kind": "reproduction", "subject": Name::of(b"lesson"),
            "plan": "x", "files": files,
        });
        let hostile: Record = serde_json::from_value(json).unwrap();
        let written = Reproduction::of(&hostile).unwrap().write_into(&scratch.path().join("new"));
        assert!(matches!(written, Err(WriteError::Unfit(_))), "{paths}");
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0, "{paths}");
    }
}
