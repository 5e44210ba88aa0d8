//! Folders in a Git checkout.

use std::process::Command;

use super::{Team, report};
use crate::support::*;

impl Team {
    /// Runs git in the working folder, at this second of one minute.
    #[track_caller]
    fn git_at(&self, second: u8, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]);
        git.args(["-c", "protocol.file.allow=always"]).args(args).current_dir(self.cli.folder());
        git.env("GIT_COMMITTER_DATE", format!("2026-01-01T00:00:{second:02}Z"));
        run(git.env("GIT_CONFIG_GLOBAL", "/dev/null")).expect(0).stdout.trim().to_owned()
    }

    #[track_caller]
    fn git(&self, args: &[&str]) -> String {
        self.git_at(0, args)
    }

    fn commit(&self, second: u8) -> String {
        self.git(&["add", "docs"]);
        self.git_at(second, &["commit", "-m", "Reports"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Syncs a new clone that has only this commit, as a CI job does.
    fn job(&self, commit: &str, flags: &[&str]) -> Ran {
        let clone = tempfile::tempdir().unwrap();
        let (here, there) = (self.cli.folder().to_str().unwrap(), clone.path().to_str().unwrap());
        self.git(&["init", there]);
        self.git(&["-C", there, "fetch", "--depth=1", &format!("file://{here}"), commit]);
        self.git(&["-C", there, "checkout", commit]);
        let flags = [&["--prune", "--force"], flags].concat();
        run(self.command(&self.delegate(), &self.server.url, &flags).current_dir(there))
    }
}

#[test]
#[ignore = "needs git"]
fn a_job_for_an_old_commit_changes_nothing() {
    // Commits are often made within one second.
    for seconds in [[1, 2, 3], [0, 0, 0]] {
        let team = Team::new();
        team.git(&["init"]);
        team.write("a.md", report("Alpha", "First."));
        team.write("b.md", report("Beta", ""));
        let first = team.commit(seconds[0]);
        team.job(&first, &[]).expect(0).says("2 new");
        team.write("a.md", report("Alpha", "Second."));
        team.write("c.md", report("Gamma", ""));
        let second = team.commit(seconds[1]);
        team.job(&second, &[]).expect(0).says("1 new, 1 revised, 0 retracted, 1 unchanged");
        team.job(&first, &[]).expect(1).warns("nothing was changed").warns(&second);
        team.delete("b.md");
        let third = team.commit(seconds[2]);
        team.job(&third, &[]).expect(0).says("1 retracted");

        for old in [&first, &second] {
            team.job(old, &[]).expect(1).warns(&third);
            team.git(&["checkout", old]);
            team.run(&["--prune"]).expect(1).warns(&third);
        }
        assert_eq!(
            (team.titles(), team.versions("a.md")),
            (vec!["Alpha".into(), "Gamma".into()], 2)
        );
        team.job(&third, &[]).expect(0).says("0 new, 0 revised, 0 retracted, 2 unchanged");
        team.job(&first, &["--rewind"]).expect(0).says("0 new, 2 revised, 1 retracted");
        team.job(&second, &[]).expect(0).says("0 new, 2 revised, 0 retracted");
    }
}

#[test]
#[ignore = "needs git"]
fn a_revert_a_slow_clock_and_a_rewritten_history_are_all_newer() {
    let team = Team::new();
    team.git(&["init"]);
    team.write("a.md", report("Alpha", "Before any commit."));
    team.sync([1, 0, 0, 0]);
    for (second, ending) in [(30, "First."), (31, "Second."), (32, "First.")] {
        team.write("a.md", report("Alpha", ending));
        team.job(&team.commit(second), &[]).expect(0).says("1 revised");
    }
    for second in [20, 10] {
        team.write("a.md", report("Alpha", &format!("At {second}.")));
        team.commit(second);
    }
    team.sync([0, 1, 0, 0]);
    team.write("a.md", report("Alpha", "Amended."));
    team.git_at(40, &["commit", "--all", "--amend", "--no-edit"]);
    team.sync([0, 1, 0, 0]);
}

#[test]
#[ignore = "needs git"]
fn git_decides_what_is_ignored() {
    let team = Team::new();
    team.git(&["init"]);
    for file in ["a.md", "old/b.md", "c.local.md"] {
        team.write(file, report(file, ""));
    }
    team.commit(0);
    team.sync([3, 0, 0, 0]);
    team.cli.write(".gitignore", "old/\n*.local.md\n");
    team.cli.write(".git/info/exclude", "mine.md\n");
    for file in ["old/d.md", "e.local.md", "mine.md"] {
        team.write(file, report(file, ""));
    }
    team.sync([0, 0, 0, 3]).warns("3 ignored by Git");
    let key = team.cli.key_file(&team.owner);
    let publish = |folder| {
        team.cli.run(&["publish", folder, "--dry-run", "--key", &key, "--server", &team.server.url])
    };
    publish("docs").expect(0).warns("3 new").warns("3 ignored by Git");

    team.cli.write(".gitignore", "build/\n");
    team.cli.write("build/out/f.md", report("Generated", ""));
    publish("build").expect(0).warns("1 new");
    publish("build/out").expect(0).warns("1 new");
}

#[test]
#[ignore = "needs git"]
fn what_is_only_not_checked_out_keeps_its_lessons() {
    let team = Team::new();
    team.cli.write("shared/b.local.md", report("Beta", ""));
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "Reports"]] {
        team.git(&[&["-C", "shared"], args].concat());
    }
    team.git(&["init"]);
    team.git(&["submodule", "add", "./shared", "docs/shared"]);
    team.cli.write(".gitignore", "*.local.md\n");
    team.write("a.md", report("Alpha", ""));
    team.write("2023/c.md", report("Gamma", ""));
    team.commit(0);
    team.sync([3, 0, 0, 0]);

    team.write("a.md", format!("---\nfixes: shared/b.local.md\n---\n{}", report("Alpha", "")));
    team.job(&team.commit(1), &[])
        .expect(0)
        .says("1 revised, 0 retracted")
        .warns("1 not checked out (shared)");
    team.git(&["sparse-checkout", "set", "--no-cone", "/*", "!/docs/2023/"]);
    team.sync([0, 0, 0, 2]).warns("1 not checked out (2023/c.md)");
    assert_eq!(team.titles(), ["Alpha", "Beta", "Gamma"]);

    team.git(&["rm", "docs/shared"]);
    team.write("a.md", report("Alpha", ""));
    team.sync([0, 1, 1, 0]);
}
