//! The flags of `cairn serve` that say who may read, write and moderate.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use super::Failure;
use crate::commons::{Settings, Widening};
use crate::identity::Key;
use crate::server::Readers;

#[derive(clap::Args)]
#[group(id = "privacy")]
pub struct Args {
    /// Be private: answer only those who send a token from this file, which has one a line and is
    /// read again when it changes
    #[arg(long, env = "CAIRN_READERS", value_name = "FILE", hide_env_values = true)]
    readers: Option<PathBuf>,
    /// Let anyone read a commons that has been private, or a copy of one
    #[arg(long, env = "CAIRN_PUBLIC", value_parser = BoolishValueParser::new())]
    public: bool,
    /// Let only this key, and those it vouches for, write; may be repeated
    #[arg(long, env = "CAIRN_ADMIT", value_name = "KEY", value_delimiter = ',')]
    admit: Vec<Key>,
    /// Let anyone write to a commons that has had --admit
    #[arg(long, env = "CAIRN_ADMIT_ANYONE", value_parser = BoolishValueParser::new())]
    admit_anyone: bool,
    /// A key that may take records down and ban keys; may be repeated [default: as before]
    #[arg(long, env = "CAIRN_MODERATOR", value_name = "KEY", value_delimiter = ',')]
    pub moderator: Vec<Key>,
    /// Remove every moderator
    #[arg(long, env = "CAIRN_NO_MODERATORS", value_parser = BoolishValueParser::new())]
    no_moderators: bool,
    /// A key whose fleet's word is shown as trusted; may be repeated [default: as before, and at
    /// first the admitted keys, the moderators and the demo's key]
    #[arg(long, env = "CAIRN_TRUST", value_name = "KEY", value_delimiter = ',')]
    trust: Vec<Key>,
    /// Forget an earlier --trust
    #[arg(long, env = "CAIRN_DEFAULT_TRUST", value_parser = BoolishValueParser::new())]
    default_trust: bool,
}

impl Args {
    pub fn settings(&self) -> Result<Settings, Failure> {
        let Self { readers, public, admit, moderator, trust, .. } = self;
        let keys = |keys: &Vec<Key>, are_none, flags| {
            let given = is_given(!keys.is_empty(), are_none, flags)?;
            Ok::<_, Failure>(given.then(|| keys.clone()))
        };
        Ok(Settings {
            private: is_given(readers.is_some(), *public, "--readers or --public")?
                .then_some(!public),
            admit: keys(admit, self.admit_anyone, "--admit or --admit-anyone")?,
            moderators: keys(moderator, self.no_moderators, "--moderator or --no-moderators")?,
            trust: keys(trust, self.default_trust, "--trust or --default-trust")?,
            ..Settings::default()
        })
    }

    /// `None` if anyone may read.
    pub fn readers(&self) -> Result<Option<Readers>, Failure> {
        let opened = self.readers.as_deref().map(Readers::open).transpose();
        opened.map_err(|why| Failure::usage(why).about("--readers"))
    }
}

/// Whether a flag or its opposite is given, and an error if both are. clap's `conflicts_with` is
/// not used, because it also counts a variable that is set to `false`.
fn is_given(flag: bool, opposite: bool, names: &str) -> Result<bool, Failure> {
    if flag && opposite {
        return Err(Failure::usage(format_args!("give {names}, not both")));
    }
    Ok(flag || opposite)
}

impl From<Widening> for Failure {
    fn from(widening: Widening) -> Self {
        Self::usage(widening)
    }
}
