//! Where each host looks in a repository, and what it expects there.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Host {
    #[value(alias = "claude-code")]
    Claude,
    Cursor,
    Vscode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

/// The options of `cairn mcp` that a team may share.
pub struct Options {
    pub server: Option<String>,
    pub also: Option<String>,
    pub drafts: Option<String>,
}

/// A server in a host's JSON file.
#[derive(Serialize)]
pub struct Entry {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    transport: Option<&'static str>,
    command: &'static str,
    args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<&'static str, String>,
}

/// Codex passes on only the variables that an entry names.
pub const CODEX_VARIABLES: [&str; 9] = [
    "CAIRN_SERVER",
    "CAIRN_HOME",
    "CAIRN_KEY",
    "CAIRN_LOG_KEY",
    "CAIRN_TOKEN",
    "CAIRN_TOKEN_FILE",
    "CAIRN_HEADER",
    "CAIRN_POSTGRES",
    "XDG_DATA_HOME",
];

/// Gemini CLI withholds variables with `TOKEN` in their names, unless an entry refers to them.
const GEMINI_VARIABLES: [&str; 2] = ["CAIRN_TOKEN", "CAIRN_TOKEN_FILE"];

impl Host {
    pub fn config_file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    /// The key of that file's table of servers.
    pub fn servers_key(self) -> &'static str {
        match self {
            Self::Claude | Self::Cursor | Self::Gemini => "mcpServers",
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
        }
    }

    pub fn skill_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills/cairn/SKILL.md",
            _ => ".agents/skills/cairn/SKILL.md",
        }
    }

    /// `mcp`, and then each option's flag and value.
    pub fn args(self, options: &Options) -> Vec<String> {
        // An editor may start the server in another folder.
        let top =
            if matches!(self, Self::Cursor | Self::Vscode) { "${workspaceFolder}/" } else { "" };
        let given = [
            ("--server", options.server.clone()),
            ("--also", options.also.clone()),
            ("--drafts", options.drafts.as_ref().map(|folder| format!("{top}{folder}"))),
        ];
        let given = given.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        std::iter::once("mcp".to_owned()).chain(given.flatten()).collect()
    }

    pub fn entry(self, options: &Options) -> Entry {
        let referred = GEMINI_VARIABLES.into_iter().filter(|_| self == Self::Gemini);
        Entry {
            transport: (self != Self::Gemini).then_some("stdio"),
            command: "cairn",
            args: self.args(options),
            env: referred.map(|name| (name, format!("${name}"))).collect(),
        }
    }
}
