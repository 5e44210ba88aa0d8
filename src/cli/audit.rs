//! `cairn audit`

use itertools::Itertools;

use super::copy::CommonsCopy;
use super::{Failure, Options, output};
use crate::client::audit::{Finding, Report, Source, retry_if_log_grew};
use crate::identity::Key;
use crate::log::Time;

const FINDINGS_SHOWN: usize = 20;
/// A log that is less than this far ahead of our clock gets no warning.
const CLOCK_SLACK_SECONDS: i64 = 60 * 60;

#[derive(clap::Args)]
pub struct Args {
    /// A commons or static site, an export, a data or site folder, or a postgres:// URL
    /// [default: --server]
    #[arg(value_name = "URL|PATH")]
    target: Option<String>,
    /// Refuse a takedown or a ban by anyone else; may be repeated [default: the policy's moderators]
    #[arg(long, value_name = "KEY")]
    moderator: Vec<Key>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { target, moderator, options }: Args) -> Result<(), Failure> {
    let audit = |source: Source| {
        let bar = output::progress("auditing", source.size);
        source.audit(&moderator, |items| {
            bar.inc(items.len() as u64);
            Ok(())
        })
    };
    let copy = CommonsCopy::named(target.as_deref().unwrap_or(options.server()), &options)?;
    let audit_latest = || retry_if_log_grew(|| copy.open(), audit);
    let is_unerased = |finding: &Finding| matches!(finding, Finding::Unerased { .. });
    let report = match &copy {
        CommonsCopy::Export(_) => audit(copy.open()?)?,
        CommonsCopy::Served(_) | CommonsCopy::SiteFolder(_) => audit_latest()?,
        CommonsCopy::DataFolder(_) | CommonsCopy::Database(_) => match audit_latest()? {
            // A running server may have logged a takedown and not yet erased the text, so look
            // again.
            first if first.findings.iter().any(is_unerased) => audit_latest()?,
            first => first,
        },
    };
    let is_pinned = matches!(copy, CommonsCopy::Served(_));
    if !is_pinned && (report.signed > 0 || options.log_key.is_some()) {
        options.check_log_key(&report.log_key)?;
    }
    if report.findings.is_empty() {
        return print("audited", &report, &options);
    }
    if options.json {
        output::json(&report)?;
    }
    let failure = Failure::refused(listed(&report.findings));
    Err(if report.findings.iter().any(is_unerased) {
        failure
            .advise("A server erases such text when it starts. Replace any other copy that has it")
    } else {
        failure
    })
}

fn listed(findings: &[Finding]) -> String {
    let more =
        findings.len().checked_sub(FINDINGS_SHOWN + 1).map(|it| format!("and {} more", it + 1));
    findings.iter().take(FINDINGS_SHOWN).map(Finding::to_string).chain(more).join("\n")
}

pub fn print(done: &str, report: &Report, options: &Options) -> Result<(), Failure> {
    let Report { log_key, entries, signed, root, erasures, unchecked_orders, latest, findings } =
        report;
    if !findings.is_empty() {
        output::notice(format_args!("what was read would fail an audit:\n{}", listed(findings)));
    }
    if let Some(latest) = latest.filter(|it| it.unix() > Time::now().unix() + CLOCK_SLACK_SECONDS) {
        output::notice(format_args!(
            "the log is ahead of this machine's clock: it has reached {latest}"
        ));
    }
    if *unchecked_orders > 0 {
        output::notice(format_args!(
            "no policy says who could moderate at the time of {}, so any key's was accepted. To \
             check them, audit with --moderator",
            output::count(unchecked_orders, "takedown or ban", "takedowns or bans")
        ));
    }
    if options.json {
        return output::json(report);
    }
    let count = output::count(entries, "entry", "entries");
    output::line(format_args!("{done} {count} of {}\n  root {root}", log_key.origin()))?;
    if signed < entries {
        output::line(format_args!("  {signed} of them are under a checkpoint saved there"))?;
    }
    erasures.iter().try_for_each(|(moderator, erased)| {
        let erased = output::count(erased, "record", "records");
        output::line(format_args!("  {erased} erased by {moderator}"))
    })
}
