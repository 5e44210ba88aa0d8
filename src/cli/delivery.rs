//! Sends signed records, and prints the result of each.

use serde_json::json;

use super::{Failure, Options, advice, output};
use crate::client::{Client, Error, Letter, Receipt};
use crate::identity::Identity;
use crate::wire::Problem;

/// Counts of the results so far.
#[derive(Default)]
pub struct Tally {
    pub published: usize,
    pub unchanged: usize,
    pub failed: usize,
    /// How many of the failed records are kept in the outbox as dead letters.
    dead: usize,
    /// Lessons that were accepted but are not listed, because their first author withdrew them.
    unlisted: usize,
    /// Why each record failed. These are printed last, so that other output does not hide them.
    failures: Vec<String>,
}

/// Prints the failures, even if the command returns early with an error.
impl Drop for Tally {
    fn drop(&mut self) {
        self.failures.iter().for_each(output::notice);
    }
}

impl Tally {
    /// Sends each letter, and prints its result under its label. Returns each receipt with its
    /// letter's position in `labelled`.
    pub fn send(
        &mut self,
        labelled: Vec<(String, Letter)>,
        identity: Option<&Identity>,
        client: &Client,
        options: &Options,
    ) -> Result<Vec<(usize, Receipt)>, Failure> {
        let (labels, letters): (Vec<_>, Vec<_>) = labelled.into_iter().unzip();
        let bar = output::progress("publishing", letters.len() as u64);
        let (mut accepted, mut printed) = (Vec::new(), Ok(()));
        let sent = client.send(letters, identity, |position, outcome| {
            bar.inc(1);
            let printed_now = match outcome {
                Ok(receipt) => {
                    *(if receipt.replayed { &mut self.unchanged } else { &mut self.published }) +=
                        1;
                    accepted.push((position, receipt.clone()));
                    print(&labels[position], &receipt, client, options)
                }
                Err(problem) => {
                    self.dead += usize::from(!Letter::is_dropped_for(&problem));
                    self.refuse(&labels[position], problem, options)
                }
            };
            if printed.is_ok() {
                printed = printed_now;
            }
        });
        sent.map_err(|error| stopped(error, client))?;
        printed?;
        for (position, why) in advice::unlisted(&accepted, client) {
            self.unlisted += 1;
            self.report(
                json!({"source": labels[position]}),
                &Failure::refused(why).about(&labels[position]),
                options,
            )?;
        }
        Ok(accepted)
    }

    pub fn refuse(
        &mut self,
        label: &str,
        problem: Problem,
        options: &Options,
    ) -> Result<(), Failure> {
        let failure = Failure::from(problem.clone()).about(label);
        self.failed += 1;
        self.report(json!({"source": label, "problem": problem}), &failure, options)
    }

    /// `failure` already names the file.
    pub fn skip(
        &mut self,
        label: &str,
        failure: &Failure,
        options: &Options,
    ) -> Result<(), Failure> {
        self.failed += 1;
        self.report(json!({"source": label}), failure, options)
    }

    fn report(
        &mut self,
        mut result: serde_json::Value,
        failure: &Failure,
        options: &Options,
    ) -> Result<(), Failure> {
        self.failures.push(failure.to_string());
        result["error"] = failure.to_string().into();
        if options.json { output::json(&result) } else { Ok(()) }
    }

    pub fn conclude_dry_run(self) -> Result<(), Failure> {
        let Self { published, unchanged, failed, .. } = self;
        let summary = format!("{published} new, {unchanged} unchanged");
        output::notice("this was a dry run: nothing was written");
        if failed > 0 {
            return Err(Failure::refused(format_args!("{summary}, {failed} failed")));
        }
        output::notice(summary);
        Ok(())
    }

    pub fn conclude(self, client: &Client) -> Result<(), Failure> {
        let Self { published, unchanged, failed, dead, unlisted, .. } = self;
        let mut summary = format!("{published} published, {unchanged} unchanged");
        if failed + unlisted == 0 {
            if published + unchanged != 1 {
                output::notice(summary);
            }
            return Ok(());
        }
        for (count, what) in [(unlisted, "of them not listed"), (failed, "failed")] {
            summary.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        let failure = Failure::refused(summary);
        let list = format_args!("cairn outbox --server {}", client.server());
        let kept = format!("What the commons refused is kept with the reason. To see it: {list}");
        Err(if dead > 0 { failure.advise(kept) } else { failure })
    }
}

pub fn print(
    label: &str,
    receipt: &Receipt,
    client: &Client,
    options: &Options,
) -> Result<(), Failure> {
    let Receipt { entry, replayed } = receipt;
    let url = format!("{}/r/{}", client.server(), entry.name);
    if options.json {
        return output::json(&json!({
            "source": label, "name": entry.name, "url": url, "replayed": replayed, "receipt": entry,
        }));
    }
    let what = if *replayed { "unchanged" } else { "published" };
    output::line(format_args!("{what} {url} {}", output::inline(label)))
}

/// The failure for an error in sending, with a reminder if records still wait in the outbox.
pub fn stopped(error: Error, client: &Client) -> Failure {
    match client.outbox().count_waiting() {
        Ok(waiting @ 1..) => Failure::from(error).advise(reminder(waiting, client)),
        _ => error.into(),
    }
}

pub fn reminder(waiting: usize, client: &Client) -> String {
    let (waiting, server) =
        (output::count(waiting, "record waits", "records wait"), client.server());
    format!("{waiting} in the outbox. To try again: cairn outbox send --server {server}")
}
