//! `cairn get`

use super::{Failure, Options, output, target};
use crate::client::SignedRecord;

#[derive(clap::Args)]
pub struct Args {
    /// A record's name, at least 8 of its first digits, or its URL
    name: String,
    /// Print the bytes that are hashed and signed, instead of Markdown
    #[arg(long, conflicts_with_all = ["bundle", "json"])]
    canonical: bool,
    /// Print the record with its entries and proofs, for `cairn verify FILE` to check offline
    #[arg(long)]
    bundle: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (client, name) = target::locate(&args.name, &args.options)?;
    if args.bundle {
        let bundle = client.verify(name)?;
        warn(bundle.signed());
        return output::json(&bundle);
    }
    let signed = client.get(name)?;
    warn(&signed);
    let (record, entries) = (signed.record(), signed.entries());
    if args.options.json {
        let cautions = signed.cautions();
        output::json(&serde_json::json!({
            "name": name, "record": record, "entries": entries, "cautions": cautions,
        }))
    } else if args.canonical {
        output::exact(record.as_str())
    } else {
        let (first, all) =
            (entries[0].signer, output::count(entries.len(), "signature", "signatures"));
        output::notice(format_args!("checked the hash and {all}; first signed by {first}"));
        output::exact(&record.to_markdown())
    }
}

pub fn warn(signed: &SignedRecord) {
    if !signed.cautions().is_empty() {
        let cautions = output::inline(&signed.cautions().join("; "));
        output::notice(format_args!("the commons says: {cautions}"));
    }
}
