//! `cairn agent init`

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::mcp::{Mcp, Piped};
use crate::support::{Agent, Cli, Ran, Server, assert_contains, assert_lacks, run, schema};

fn repository() -> Cli {
    let user = Cli::new();
    fs::create_dir(user.folder().join(".git")).unwrap();
    user
}

fn init(user: &Cli, flags: &[&str]) -> Ran {
    user.run(&[&["agent", "init"], flags].concat())
}

fn read(user: &Cli, file: &str) -> String {
    fs::read_to_string(user.folder().join(file)).unwrap()
}

/// Every path, with a file's bytes.
fn contents(user: &Cli) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(user.folder()).into_iter().map(|it| it.unwrap().into_path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}

#[test]
fn each_host_gets_an_entry_that_starts_the_server_and_a_second_run_changes_nothing() {
    let (server, user) = (Server::start(), repository());
    Agent::declared("ada", &server).publish(&server, &schema("Inbox"));
    let mut command = user.command(&["agent", "init", "--server", &server.url]);
    let below = user.write("src/main.py", "").with_file_name("");
    run(command.current_dir(below).env("CAIRN_TOKEN", "ada-0123456789-abcdefghij")).expect(0);

    let args = json!(["mcp", "--server", server.url]);
    let parsed = |file| serde_json::from_str::<Value>(&read(&user, file)).unwrap();
    let entry = json!({"cairn": {"type": "stdio", "command": "cairn", "args": args}});
    assert_eq!(parsed(".mcp.json"), json!({"mcpServers": entry}));
    assert_eq!(parsed(".cursor/mcp.json"), json!({"mcpServers": entry}));
    assert_eq!(parsed(".vscode/mcp.json"), json!({"servers": entry}));
    assert_eq!(parsed(".gemini/settings.json")["mcpServers"]["cairn"]["args"], args);
    let codex: Value = toml::from_str(&read(&user, ".codex/config.toml")).unwrap();
    assert_eq!(codex["mcp_servers"]["cairn"]["args"], args);
    let args: Vec<&str> = args.as_array().unwrap().iter().filter_map(Value::as_str).collect();
    let found = Piped::start(user.command(&args)).call("search", json!({}));
    assert_eq!(found["results"][0]["title"], "Inbox");

    let skill = read(&user, ".agents/skills/cairn/SKILL.md");
    assert_eq!(skill, read(&user, ".claude/skills/cairn/SKILL.md"));
    let description = skill.strip_prefix("---\nname: cairn\ndescription: ").unwrap();
    assert!(description.find('\n').unwrap() <= 1_024);
    let written = contents(&user);
    for text in written.values().map(|bytes| String::from_utf8_lossy(bytes)) {
        assert_lacks(&text, "ada-0123456789");
        assert_lacks(&text, user.folder().to_str().unwrap());
    }
    for flags in [&["--server", &server.url][..], &[]] {
        init(&user, flags).expect(0).says("unchanged AGENTS.md").lacks("created").lacks("added");
        assert_eq!(contents(&user), written);
    }
    init(&user, &["--drafts", "lessons"]).expect(1).warns("lacks `--drafts lessons`");
}

#[test]
fn an_entry_is_laid_out_as_its_file_is_and_nothing_else_moves() {
    let flat = r#""cairn": {"type":"stdio","command":"cairn","args":["mcp"]}"#;
    let tall = "\"cairn\": {\n>\"type\": \"stdio\",\n>\"command\": \"cairn\",\n>\"args\": [\n>>\"mcp\"\n>]\n}";
    let tall = |step: &str| format!("\n{tall}").replace('\n', "\n>>").replace('>', step);
    // «» holds what is added.
    for marked in [
        format!(
            "{{\n\t\"z\": 1.0,\n\t\"servers\": {{\n\t\t\"é\": {{}}«,» // ours«{}»\n\t}}\n}}",
            tall("\t")
        ),
        format!(
            "\u{feff}// top\n{{\n    \"servers\": {{\n        \"a\": {{}},«{}»\n    }},\n}}\n",
            tall("    ")
        )
        .replace('\n', "\r\n"),
        format!("{{\n  \"servers\": {{«{}\n  »}}\n}}\n", tall("  ")),
        format!("{{\n  \"inputs\": []«,\n  \"servers\": {{{}\n  }}»\n}}\n", tall("  ")),
        format!("{{ \"servers\": {{ \"a\": {{}}«,» /* }} */« {flat}» }} }}"),
        format!("// none yet«\n\n{{\n  \"servers\": {{{}\n  }}\n}}\n»", tall("  ")),
    ] {
        let user = repository();
        user.write(".vscode/mcp.json", marked.split(['«', '»']).step_by(2).collect::<String>());
        init(&user, &["--host", "vscode"]).expect(0);
        assert_eq!(read(&user, ".vscode/mcp.json"), marked.replace(['«', '»'], ""));
        assert!(!user.folder().join(".mcp.json").exists());
    }
}

#[test]
fn text_is_only_appended_and_links_and_modes_stay() {
    let user = repository();
    let (notes, settings) =
        ("\u{feff}# Ours\r\n\r\nBe kind.", "# Ours\r\n[mcp_servers.a]\r\nb=1 # c\r\n");
    let file = user.write("CLAUDE.md", notes);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    user.write(".codex/config.toml", settings);
    user.write(".cursor/mcp.json", "{}");
    user.write(".agents/skills/cairn/SKILL.md", "Our own.");
    symlink("CLAUDE.md", user.folder().join("AGENTS.md")).unwrap();
    symlink(".cursor/mcp.json", user.folder().join(".mcp.json")).unwrap();
    init(&user, &[]).expect(0).says("differs from this release's skill");

    for (file, before, added) in [
        ("CLAUDE.md", notes, "\r\n\r\n<!-- cairn -->\r\n"),
        (".codex/config.toml", settings, "\r\n[mcp_servers.cairn]\r\n"),
    ] {
        let after = read(&user, file);
        assert!(after.starts_with(&format!("{before}{added}")), "{after}");
        assert_lacks(&after.replace("\r\n", ""), "\n");
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(["AGENTS.md", ".mcp.json"].iter().all(|it| user.folder().join(it).is_symlink()));
    assert_eq!(read(&user, ".mcp.json").matches("\"cairn\":").count(), 1);
    assert_eq!(read(&user, ".agents/skills/cairn/SKILL.md"), "Our own.");
}

#[test]
fn what_cannot_be_edited_is_refused_before_anything_is_written() {
    let refuses = |user: &Cli, flags: &[&str], status, why| {
        let before = contents(user);
        let ran = init(user, flags).expect(status).warns(why).lacks("hunter2");
        assert_eq!(contents(user), before);
        ran
    };
    for (file, bytes, why) in [
        (".gemini/settings.json", &b"{\"a\": 1 \"b\": 2}"[..], "not valid JSON"),
        (".vscode/mcp.json", b"[]", "not an object"),
        (".cursor/mcp.json", b"{\"mcpServers\": null}", "mcpServers is not an object"),
        (".cursor/mcp.json", b"{\"mcpServers\": {}, \"mcpServers\": {}}", "twice"),
        (".codex/config.toml", b"\ntoken = \"hunter2", "line 2 is not valid TOML"),
        (".codex/config.toml", b"mcp_servers = { a = {} }", "[mcp_servers.NAME]"),
        ("AGENTS.md", b"\xff\xfe#\0", "not UTF-8"),
        ("AGENTS.md/inside", b"", "not a regular file"),
    ] {
        let user = repository();
        user.write(file, bytes);
        assert_contains(&refuses(&user, &[], 1, why).stderr, file.trim_end_matches("/inside"));
    }
    let (user, elsewhere) = (repository(), Cli::new());
    refuses(&user, &["--server", "https://me:hunter2@commons.example"], 2, "no user");
    refuses(&user, &["--drafts", user.folder().to_str().unwrap()], 2, "from the top");
    let notes = user.write("AGENTS.md", "");
    fs::set_permissions(notes, fs::Permissions::from_mode(0o444)).unwrap();
    refuses(&user, &[], 1, "read-only");
    symlink(elsewhere.folder(), user.folder().join(".cursor")).unwrap();
    refuses(&user, &[], 1, "out of the repository");
    symlink("missing", user.folder().join(".mcp.json")).unwrap();
    refuses(&user, &[], 1, "leads nowhere");
}
