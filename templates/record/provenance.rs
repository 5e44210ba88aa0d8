//! Who signed a record, and how to check that without trusting the server.

use maud::{Markup, html};

use super::more;
use crate::commons::{Dossier, List};
use crate::templates::{Site, parts};

pub fn signers(site: &Site, dossier: &Dossier) -> Markup {
    html! {
        h2 #entries { "Signers" }
        ul.briefs {
            @for (entry, signed) in dossier.entries.iter().zip(&dossier.signers) {
                @let index = entry.index;
                li {
                    (parts::signed_by(site, &signed.signer, None)) (parts::standing(site, signed.standing, signed.void)) " "
                    span.meta {
                        @if index == dossier.first.index { strong { "Publisher" } } @else { "Co-signer" }
                        " · " time { (entry.time) } " · "
                        @if site.is_live() {
                            a href={ "/receipt/" (index) } { "entry " (index) } " · "
                            a href={ "/log/proof/" (index) } { "proof of entry " (index) }
                        } @else {
                            "entry " (index)
                        }
                    }
                }
            }
        }
        (more(site, dossier.record.name(), List::Signers, dossier.next.as_ref()))
    }
}

pub fn check(site: &Site, dossier: &Dossier) -> Markup {
    let (name, entry) = (dossier.record.name(), &dossier.first);
    let address = parts::record_url(site, name);
    let download =
        site.base.as_ref().map(|base| format!("curl -fsS -o record.json {base}/r/{name}.json\n"));
    let commands = format!(
        "{}b3sum record.json\n\
         echo {} | openssl base64 -d -A > signer.der\n\
         echo {} | openssl base64 -d -A > signature.bin\n\
         openssl pkeyutl -verify -rawin -pubin -keyform DER -inkey signer.der -in record.json -sigfile signature.bin",
        download.unwrap_or_default(),
        entry.signer.to_der_base64(),
        entry.signature,
    );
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
        p {
            @if !site.is_live() { "Save the signed bytes as " code { "record.json" } ". " }
            code { "b3sum" } " must print the name, and " code { "openssl" } " must accept the signature."
        }
        (parts::code_block(&commands))
        @if let Some(base) = &site.base {
            p { "Or check both, and the record's place in " a href="/log" { "the log" } ", at once:" }
            (parts::code_block(&format!("cairn verify {base}/r/{name}")))
        }
    }
}
