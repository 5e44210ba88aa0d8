//! `cairn outbox`

use serde_json::json;

use super::delivery::Tally;
use super::{Failure, Options, output};
use crate::client::{Letter, Outbox};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List what is waiting and what was refused (the default)
    List {
        #[command(flatten)]
        options: Options,
    },
    /// Send all that is waiting, or the records that are chosen
    Send {
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        options: Options,
    },
    /// Forget the records that are chosen
    #[command(mut_group("Choice", |choice| choice.required(true)))]
    Drop {
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Choice {
    /// Names, or their first digits
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Every record that was refused
    #[arg(long)]
    dead: bool,
    /// Every record, waiting or refused
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.action.unwrap_or(Action::List { options: args.options }) {
        Action::List { options } => list(&options),
        Action::Send { choice, options } => send(&choice, &options),
        Action::Drop { choice, options } => {
            let outbox = options.client()?.outbox();
            for letter in choice.among(&outbox)? {
                outbox.discard(&letter)?;
                print("dropped", &letter, &options)?;
            }
            Ok(())
        }
    }
}

impl Choice {
    fn among(&self, outbox: &Outbox) -> Result<Vec<Letter>, Failure> {
        match self {
            Self { all: true, .. } => everything(outbox),
            Self { dead: true, .. } => Ok(outbox.dead()?),
            Self { names, .. } if names.is_empty() => Ok(outbox.waiting()?),
            Self { names, .. } => named(names, everything(outbox)?),
        }
    }
}

fn everything(outbox: &Outbox) -> Result<Vec<Letter>, Failure> {
    Ok([outbox.dead()?, outbox.waiting()?].concat())
}

fn named(names: &[String], mut letters: Vec<Letter>) -> Result<Vec<Letter>, Failure> {
    let begins = |letter: &Letter, digits: &String| {
        letter.envelope.record.name().to_string().starts_with(&digits.trim().to_ascii_lowercase())
    };
    for digits in names {
        if digits.trim().len() < 8 {
            return Err(Failure::usage("give at least the first 8 digits of each name"));
        }
        if !letters.iter().any(|letter| begins(letter, digits)) {
            return Err(Failure::refused(format_args!("{digits} is not in the outbox")));
        }
    }
    letters.retain(|letter| names.iter().any(|digits| begins(letter, digits)));
    Ok(letters)
}

fn list(options: &Options) -> Result<(), Failure> {
    let client = options.client()?;
    let letters = everything(&client.outbox())?;
    if letters.is_empty() {
        output::notice(format_args!("the outbox for {} is empty", client.server()));
    }
    letters.iter().try_for_each(|letter| {
        print(if letter.problem.is_some() { "dead" } else { "waiting" }, letter, options)
    })
}

fn send(choice: &Choice, options: &Options) -> Result<(), Failure> {
    let client = options.client()?;
    let label = |letter: Letter| (letter.envelope.record.title().to_owned(), letter);
    let letters = choice.among(&client.outbox())?.into_iter().map(label).collect();
    // The letters are signed already: the key is needed only if it has yet to be declared.
    let wanted = options.key.is_some() || options.key_file()?.is_some_and(|it| it.exists());
    let identity = wanted.then(|| options.identity()).transpose()?;
    let mut tally = Tally::default();
    tally.send(letters, identity.as_ref(), &client, options)?;
    tally.conclude(&client)
}

fn print(state: &str, letter: &Letter, options: &Options) -> Result<(), Failure> {
    let Letter { envelope, problem, .. } = letter;
    let (name, title) = (envelope.record.name(), envelope.record.title());
    if options.json {
        let letter =
            json!({"state": state, "name": name, "envelope": envelope, "problem": problem});
        return output::json(&letter);
    }
    output::line(format_args!("{state:<7} {} {title}", name.short()))?;
    let reason = problem.as_ref().map(|problem| output::inline(&problem.to_string()));
    reason.map_or(Ok(()), |reason| output::line(format_args!("        {reason}")))
}
