//! Who signed a record, and how to check that without trusting the server.

use maud::{Markup, html};

use super::paging::more;
use crate::commons::{List, RecordDetails};
use crate::log::Entry;
use crate::templates::{Site, parts};

pub fn signers(site: &Site, details: &RecordDetails) -> Markup {
    html! {
        h2 #entries { "Signers" }
        ul.briefs {
            @for (entry, signed) in details.entries.iter().zip(&details.signers) {
                @let index = entry.index;
                li {
                    (parts::signed_by(site, &signed.signer, None)) (parts::standing(site, signed.standing, signed.void)) " "
                    span.meta {
                        @if index == details.first.index { strong { "Publisher" } } @else { "Co-signer" }
                        " · " time { (entry.time) } " · "
                        @if site.is_live() { a href={ "/receipt/" (index) } { "entry " (index) } " · " }
                        a href={ (site.root) "/log/proof/" (index) } { "proof of entry " (index) }
                    }
                }
            }
        }
        @if details.signers.iter().any(|signed| signed.signer.hosted) {
            p.meta { "A hosted key is one that a server has handled, so that server's operator could have signed with it." }
        }
        (more(site, details.record.name(), List::Signers, details.next.as_ref()))
    }
}

pub fn check(site: &Site, details: &RecordDetails) -> Markup {
    let (name, entry) = (details.record.name(), &details.first);
    let address = parts::record_url(site, name);
    html! {
        h2 #check { "Check it yourself" }
        dl.facts {
            dt { "Name" } dd { code { (name) } }
            dt { "Publisher's key" } dd { code { (entry.signer) } }
            dt { "Download" }
            dd {
                a href={ (address) ".json" } { "the signed bytes" } " or "
                a href={ (address) ".md" } { "Markdown" }
            }
        }
        @if let Some(base) = &site.base {
            p { "Cairn checks the hash, the signature and the record's place in " a href="/log" { "the log" } ". For this server's copy, and for yours:" }
            (parts::code_block(&format!("cairn verify {base}/r/{name}\ncairn verify --server {base} record.json")))
        }
        details.fold {
            summary { "Check it without Cairn" " " span.meta { "with b3sum and OpenSSL" } }
            p {
                "These lines check the copy that you have as " code { "record.json" } ", and never change it. "
                @if site.is_live() { "If you have none, they fetch one. " } @else { "If you have none, save the signed bytes under that name. " }
                "They work the key out from the " code { "did:key" } " above, and must end in "
                code { "Signature Verified Successfully" } "."
            }
            (parts::code_block(&commands(site, entry)))
        }
    }
}

/// For any POSIX shell. `awk` decodes the base58, so that there is no second spelling of the key
/// to take on trust, and `printf` puts the DER header of an Ed25519 key before it.
fn commands(site: &Site, Entry { name, signer, signature, .. }: &Entry) -> String {
    let fetch =
        |base| format!("[ -e record.json ] || curl -fsS -o record.json {base}/r/{name}.json\n");
    let fetch = site.base.as_ref().map(fetch).unwrap_or_default();
    format!(
        r#"{fetch}signer={signer}
key=$(echo "${{signer#did:key:z}}" | awk '{{
  for (i = 1; i <= length($0); i++) {{
    c = index("123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", substr($0, i, 1)) - 1
    for (j = 0; j < 32; j++) {{ c += 58 * b[j]; b[j] = c % 256; c = int(c / 256) }}
  }}
  for (j = 31; j >= 0; j--) printf "\\%03o", b[j]
}}')
scratch=$(mktemp -d)
printf "\060\052\060\005\006\003\053\145\160\003\041\000$key" > "$scratch/key"
echo {signature} | openssl base64 -d -A > "$scratch/signature"
echo "{name}  record.json" | b3sum --check &&
  openssl pkeyutl -verify -rawin -pubin -keyform DER -inkey "$scratch/key" -sigfile "$scratch/signature" -in record.json"#
    )
}
