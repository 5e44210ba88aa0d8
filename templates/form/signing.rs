//! The end of a preview: sign with a hosted secret, or with one's own key.

use maud::{Markup, html};

use super::{Faults, fields};
use crate::record::{Kind, Name, Record};
use crate::templates::{Site, parts};

/// What a form carries besides its record. A secret is never put back.
#[derive(Clone, Default)]
pub struct Signing {
    pub signer: String,
    pub signature: String,
    /// A takedown is to leave `superseded` empty.
    pub bring_back: bool,
    /// A takedown is meant for every key that has signed its subject.
    pub all_signers: bool,
    /// The profile that the form was filled from. Only its own key may sign the update.
    pub revise: Option<Name>,
}

pub(super) fn form(site: &Site, record: &Record, signing: &Signing, faults: &Faults) -> Markup {
    let carried = record.fields().filter(|(name, _)| !["format", "kind"].contains(name));
    let needs_signer = record.kind().is_some_and(Kind::is_restated);
    let download = if needs_signer { "download-as-signer" } else { "download" };
    html! {
        form method="post" action={ "/publish/" (record.kind_word()) } novalidate {
            // Enter presses a form's first button. This one signs with whichever key was filled in.
            button.default-button name="action" value="publish" tabindex="-1" aria-hidden="true" {}
            @for (name, value) in carried {
                @for item in value.items() { input type="hidden" name=(name) value=(item); }
            }
            @if signing.bring_back { input type="hidden" name="bring_back" value="yes"; }
            @if signing.all_signers { input type="hidden" name="all_signers" value="yes"; }
            @if let Some(profile) = signing.revise { input type="hidden" name="revise" value=(profile); }
            @if site.hosted_keys {
                h3 { "With a hosted key" }
                (fields::secret("It starts with cairn-secret-.", faults))
                p { "No key yet? " a href="/join" target="_blank" { "Join in a new tab" } ", then come back." }
                p { button.primary name="action" value="publish-hosted" { "Publish" } }
            }
            h3 { "With your own key" }
            (faults.field("signer", "Signer", "Your did:key, or your public key in 64 hex digits. Fill it in before you download.", fields::input("signer", &signing.signer, false, faults)))
            p { button name="action" value=(download) { "Download record.json" } " and sign it:" }
            (parts::preformatted("openssl pkeyutl -sign -rawin -inkey key.pem -in record.json | openssl base64 -A"))
            (faults.field("signature", "Signature", "What that command prints.", fields::input("signature", &signing.signature, false, faults)))
            p { button.primary name="action" value="publish-signed" { "Publish with this signature" } }
            h3 { "Not ready?" }
            p { button name="action" value="edit" { "Back to editing" } }
        }
    }
}
