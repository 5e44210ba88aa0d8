//! `cairn id delegate`

use std::io::IsTerminal;
use std::path::PathBuf;

use serde_json::json;

use super::options::home;
use super::profile::standing_profile;
use super::statement::{about, only_in};
use super::{Failure, Options, delivery, output};
use crate::client::Home;
use crate::identity::Identity;
use crate::log::Time;
use crate::plumbing::durable;
use crate::record::{Draft, Kind, Span};

#[derive(clap::Args)]
pub struct Args {
    /// How long the new key may sign for you, such as 1h
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    ttl: u32,
    /// The file to write its private key in, which must not exist [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// What to call it [default: your own name]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { ttl, out, name, options }: Args) -> Result<(), Failure> {
    let out = out.filter(|path| path.as_os_str() != "-");
    if out.is_none() && (options.json || std::io::stdout().is_terminal()) {
        return Err(Failure::usage(
            "this writes a private key: give --out FILE, or redirect the output",
        ));
    }
    if let Some(path) = out.as_ref().filter(|path| path.exists()) {
        return Err(
            Failure::refused("it exists, and a key is never overwritten").about(path.display())
        );
    }
    let (client, parent, delegate) =
        (options.client()?, options.identity()?, Identity::generate()?);
    let (key, until) = (delegate.key(), Time::from_unix(Time::now().unix() + i64::from(ttl)));
    let own = standing_profile(&client, &Home::at(home()?), parent.key())?;
    let name =
        name.or_else(|| own.map(|profile| profile.title().to_owned())).unwrap_or("delegate".into());
    let profile = Draft::new(Kind::Profile)
        .with("name", name)
        .with("parent", parent.key().to_string())
        .normalise()?;
    let delegation =
        only_in(&client, about(Kind::Delegation, key).with("until", until.to_string()))?;

    // Save the key before publishing it, so that a failed write cannot lose a declared key.
    if let Some(path) = &out {
        durable::create(path, delegate.to_pem().as_bytes())
            .map_err(|error| Failure::refused(error).about(path.display()))?;
    }
    // The delegation must come first. If the profile did, the key would be declared as an ordinary
    // key, for good.
    for (record, signer) in [(delegation, &parent), (profile, &delegate)] {
        if let Err(error) = client.publish(record, signer) {
            // Remove the key, so that a job does not use one that cannot sign. The publishing error
            // is the one to report.
            out.iter().for_each(|path| drop(std::fs::remove_file(path)));
            return Err(delivery::stopped(error, &client));
        }
    }
    let Some(path) = out else {
        output::notice(format_args!("{key} may sign for you until {until}"));
        return output::exact(&delegate.to_pem());
    };
    if options.json {
        return output::json(
            &json!({"key": key, "parent": parent.key(), "until": until, "file": path}),
        );
    }
    output::notice(format_args!(
        "it may sign for you until {until}. Give a job CAIRN_KEY={}",
        path.display()
    ));
    output::line(key)
}

fn seconds(text: &str) -> Result<u32, String> {
    match Span::read(text).map_err(|error| error.to_string())? {
        Span::Seconds(seconds) => u32::try_from(seconds).map_err(|_| "give a shorter time".into()),
        Span::Forever => {
            Err("a delegation must end. For a key that lasts, use `cairn vouch`".into())
        }
    }
}
