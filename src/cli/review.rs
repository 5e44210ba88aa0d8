//! `cairn review`

use super::{Failure, Options, output, target};
use crate::record::Kind;
use crate::review::{Finding, Outcome, Review};

#[derive(clap::Args)]
pub struct Args {
    /// A dedup schema: a file, which is judged offline, or a name or URL
    #[arg(value_name = "FILE|NAME")]
    target: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { target, options }: Args) -> Result<(), Failure> {
    let record = target::record(&target, Some(Kind::DedupSchema), &options)?;
    let review = Review::of(&record).ok_or_else(|| {
        let kind = output::inline(record.kind_word());
        Failure::refused(format_args!("its kind is {kind}, and only a dedup-schema has a review"))
    })?;
    if options.json {
        output::json(&review)?;
    } else {
        for Finding { outcome, question, why, cause, .. } in &review.findings {
            let (outcome_word, why) = (outcome.in_words(), output::inline(why));
            output::line(format_args!("{outcome_word:<11}  {question}\n{:13}{why}", ""))?;
            if *outcome >= Outcome::Warn {
                output::line(format_args!("{:13}Incidents: cairn search --cause {cause}", ""))?;
            }
        }
    }
    if review.outcome == Outcome::Fail {
        return Err(Failure::refused(review.tally()));
    }
    output::notice(review.tally());
    Ok(())
}
