//! `cairn watch`

use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::filters::Filters;
use super::{Failure, Options, access, output};
use crate::watch::{Alert, Format, Hook, Place, Subscription, Undelivered, Watch, WatchError};
use crate::wire::Occasion;

#[derive(clap::Args)]
pub struct Args {
    /// Only lessons that are a close match for these words, or "a phrase"
    words: Vec<String>,
    /// What to report: some of new, revised, disputed and failed-trial [default: all four]
    #[arg(long, value_name = "EVENTS", value_delimiter = ',')]
    on: Vec<Occasion>,
    #[command(flatten)]
    filters: Filters,
    /// Only what a key that the commons trusts has done
    #[arg(long)]
    trusted: bool,
    /// Send each event to this address: a chat's incoming webhook, or a receiver of your own
    #[arg(long, env = "CAIRN_POST", value_name = "URL", hide_env_values = true)]
    post: Option<String>,
    /// The body to send there [default: that of the chat whose address it is, or else webhook]
    #[arg(long, env = "CAIRN_POST_FORMAT")]
    format: Option<Format>,
    /// A file with the whsec_ secret that signs those requests. Or set CAIRN_WEBHOOK_SECRET
    #[arg(long, value_name = "FILE", requires = "post")]
    secret_file: Option<PathBuf>,
    /// The file that keeps the place [default: one under CAIRN_HOME, for these filters and --post]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// The entry to begin with, if no place is saved. 0 is the first [default: where this watch
    /// was before its filters or address changed, or else the next entry]
    #[arg(long, value_name = "INDEX")]
    from: Option<u64>,
    /// Report what has happened since the last run, and exit
    #[arg(long)]
    once: bool,
    /// Give up the event of this entry, which was set aside; may be repeated
    #[arg(long, value_name = "INDEX", value_delimiter = ',')]
    skip: Vec<u64>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (client, interest, hook) = (args.options.client()?, args.interest(), args.hook()?);
    // Each combination of filters and address has its own file. If two shared one, the first would
    // move past events that the second has yet to report.
    let own_file = || client.watch_file(&serde_json::json!([interest, args.post]).to_string());
    let subscription = Subscription::new(&interest, args.post.as_deref());
    let file = args.state.clone().unwrap_or_else(own_file);
    let mut place = Place::take(file, args.from, subscription)?;
    if args.state.is_none() {
        place.inherit()?;
    }
    for &index in &args.skip {
        let said = if place.settle(index)? { "is given up" } else { "is not set aside" };
        output::notice(format_args!("entry {index} {said}"));
    }
    let deliver = |alert: &Alert| match &hook {
        // The printed line is only a log. If printing fails, the event must not be posted again.
        Some(hook) => hook.post(alert).map(|()| drop(print(alert, &args.options))),
        None => print(alert, &args.options)
            .map_err(|why| Undelivered::Closed(format!("standard output: {why}"))),
    };
    let watch = Watch::new(client.clone(), &interest, place, &deliver, args.options.retries);
    if !args.once {
        return Err(watch.forever().into());
    }
    match watch.once()? {
        0 => Ok(()),
        aside => Err(Failure::unreachable(format_args!(
            "{} not delivered. The next run tries again, unless you give --skip and the entry",
            output::count(aside, "event was", "events were")
        ))),
    }
}

impl Args {
    /// The filters as query parameters. They are sorted, so that the order of the flags does not
    /// change which file keeps the place.
    fn interest(&self) -> Vec<(&'static str, String)> {
        let on = if self.on.is_empty() { &Occasion::ALL[..] } else { &self.on[..] };
        let on = on.iter().sorted().dedup().map(|occasion| occasion.as_str()).join(",");
        let filters = self.filters.parameters().map(|(name, value)| (name, value.to_owned()));
        let own = [("on", on), ("q", self.words.join(" ")), ("trusted", self.trusted.to_string())];
        filters.chain(own).sorted().collect()
    }

    fn hook(&self) -> Result<Option<Hook>, Failure> {
        let Some(url) = &self.post else { return Ok(None) };
        let in_file = self.secret_file.as_deref().map(secret_in).transpose()?;
        let secret = in_file.or_else(|| access::variable("CAIRN_WEBHOOK_SECRET"));
        let secret = secret.as_deref().map(|it| it.trim_start_matches('\u{feff}').trim());
        let hook = Hook::new(url, self.format, secret).map_err(Failure::usage)?;
        if hook.format != Format::Webhook {
            output::notice(format_args!("posting with --format {}", hook.format));
        } else if secret.is_none() {
            output::notice("requests are not signed: to sign them, set CAIRN_WEBHOOK_SECRET");
        }
        Ok(Some(hook))
    }
}

/// The file's name is never shown, in case it is the secret itself.
fn secret_in(file: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(file).map_err(|error| {
        Failure::usage(format_args!("--secret-file: the file cannot be read: {error}"))
    })
}

fn print(alert: &Alert, options: &Options) -> io::Result<()> {
    output::line_or_error(&if options.json { output::as_json(alert)? } else { alert.line() })
}

impl From<WatchError> for Failure {
    fn from(error: WatchError) -> Self {
        match error {
            WatchError::Client(error) => error.into(),
            WatchError::Place(_) | WatchError::Closed(_) => Self::refused(error),
        }
    }
}
