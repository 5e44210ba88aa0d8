//! The top-level `--help`, which lists the commands by task. clap can only list them in one run.

use std::fmt::Write;

use clap::Command;

/// Each heading, and the commands under it. Every command must be here once.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Try your code", &["trial", "review"]),
    ("Find lessons", &["search", "get", "verify", "watch"]),
    ("Publish lessons", &["publish", "sync", "name", "attest", "retract", "outbox"]),
    ("Manage keys", &["id", "vouch", "revoke"]),
    ("Run a commons", &["serve", "audit", "export", "restore", "repair", "takedown", "ban"]),
    ("Set up agents and shells", &["agent", "mcp", "completions"]),
];

pub fn grouped(cairn: Command) -> Command {
    let (heading, literal) = (cairn.get_styles().get_header(), cairn.get_styles().get_literal());
    let width = cairn.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or(0);
    let mut groups = String::new();
    for (title, names) in GROUPS {
        let _ = writeln!(groups, "\n{heading}{title}:{heading:#}");
        for name in names {
            let about = cairn.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(groups, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{groups}\n\
         {heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    cairn.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_command_is_listed_once_on_a_line_that_fits_a_terminal() {
        let cairn = crate::cli::Command::command();
        let commands = cairn.get_subcommands().map(Command::get_name).sorted().collect_vec();
        let listed = GROUPS.iter().flat_map(|(_, names)| *names).copied().sorted().collect_vec();
        assert_eq!(listed, commands, "put each command in one of GROUPS");

        let help = grouped(cairn.clone()).render_help().to_string();
        for command in cairn.get_subcommands() {
            let (name, about) = (command.get_name(), command.get_about().unwrap().to_string());
            let line = help.lines().find(|line| line.starts_with(&format!("  {name} "))).unwrap();
            assert!(line.ends_with(&about) && line.len() <= 80, "{line}");
        }
    }
}
