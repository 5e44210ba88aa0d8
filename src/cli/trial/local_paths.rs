//! Finds paths of the author's machine in a reproduction. Such a path leaks details of that
//! machine, does not work for readers, and could let the trial run code that is not published.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Top-level folders that every machine has.
const SYSTEM: [&str; 8] = ["bin", "dev", "etc", "lib", "proc", "sbin", "sys", "usr"];
/// Where interpreters look for modules.
const SEARCH_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"];

/// An absolute path of two parts or more that does not directly follow a host name, a word or a
/// placeholder.
static ABSOLUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|[^\w.})\]])((/([\w.@+-]+)/[\w.@+-]+)(?:/[\w.@+-]+)*)"));
static IN_A_HOME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^/(?:(?:home|Users)/[^/]+|root)/"));
static FROM_HOME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:[\s"'=:]~|\$HOME|\$\{HOME\}|env\.HOME\s*\}\})/"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// The first local path in a text, with its line number. A route such as `/v1/charges` looks like a
/// path too, so one counts only if it exists on this machine or is in a home folder. `folder` is
/// the plan's folder.
pub fn first_in<'a>(text: &'a str, is_plan: bool, folder: &Path) -> Option<(usize, &'a str)> {
    let in_line = |line: &'a str| {
        let paths = ABSOLUTE.captures_iter(line).map(|found| found.extract::<3>().1);
        let mut local = paths.filter(|&[path, start, top]| {
            let is_here = Path::new(start).is_dir() || top != "tmp" && Path::new(path).is_file();
            IN_A_HOME.is_match(path)
                || folder.parent().is_some()
                    && Path::new(path).starts_with(folder)
                    && Path::new(path).exists()
                || is_here && !SYSTEM.contains(&top)
        });
        // `~/` counts only in a plan. In a program it often means the root of its own sources.
        let from_home = || FROM_HOME.find(line).filter(|_| is_plan).map(|_| "the home folder");
        local.next().map(|[path, ..]| path).or_else(from_home)
    };
    (1..).zip(text.lines()).find_map(|(number, line)| Some((number, in_line(line)?)))
}

/// The first variable, such as `PYTHONPATH`, that would let the trial import code which is neither
/// published nor an installed package.
pub fn variable_with_own_code() -> Option<&'static str> {
    let has_own_code = |entry: &Path| {
        let has_packages = entry.ends_with("node_modules") || entry.ends_with("site-packages");
        entry.is_absolute() && entry.exists() && !has_packages
    };
    SEARCH_PATHS.into_iter().find(|name| {
        std::env::split_paths(&std::env::var_os(name).unwrap_or_default())
            .any(|it| has_own_code(&it))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_routes_and_from_what_every_machine_has() {
        let scratch = tempfile::tempdir().unwrap();
        let here = format!("python3 {}/new.py", scratch.path().display());
        let found = |text: &str| first_in(text, true, Path::new("/")).map(|(line, _)| line);
        for local in [
            &here,
            "sqlite:////home/ada/shop.db",
            "'/Users/ada/x'",
            "run = '~/bin/shop'",
            "$HOME/x",
        ] {
            assert_eq!(found(&format!("first\n{local}")), Some(2), "{local}");
        }
        for portable in [
            "#!/usr/bin/env python3",
            "POST /v1/charges 2>/dev/null",
            "http://{{api}}/home/ada/feed and https://a.example/Users/1/groups",
            "./home/ada/x and /home/feed and /tmp/shop.db",
        ] {
            assert_eq!(found(portable), None, "{portable}");
        }
    }
}
