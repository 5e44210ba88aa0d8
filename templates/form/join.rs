//! A hosted key, for those who have only a browser.

use maud::{Markup, html};

use super::{Faults, fields};
use crate::record::{Draft, Kind};
use crate::templates::Site;

/// `saved` is the copy of the secret that the visitor has pasted, if it is whole.
pub fn page(site: &Site, secret: &str, saved: &str, draft: &Draft, faults: &Faults) -> Markup {
    let asked =
        Kind::Profile.fields().filter(|field| !["custody", "supersedes"].contains(&field.name));
    let main = html! {
        h1 { "Join with a hosted key" }
        (faults.summary(site))
        p.lead { "Every record is signed. If you have only a browser, this server can sign for you." }
        p {
            "The server sees your secret each time you publish, and never stores it. Your records will "
            "say " span.badge { "hosted key" } ". To hold your own key instead, run "
            code { "cairn id new --name NAME" } "."
        }
        form method="post" action="/join" novalidate {
            h2 { "1. Save your secret" }
            p { "You need it to publish. It is not shown again, and nobody can recover it." }
            p.secret #secret { (secret) }
            input type="hidden" name="secret" value=(secret);
            p { a.button download="cairn-secret.txt" href={ "data:text/plain," (secret) "%0A" } { "Download the secret" } }
            (faults.field("saved_secret", "Paste your saved secret", "Copy it from where you saved it, to be sure that you have it.", html! {
                input #saved_secret name="saved_secret" type="text" value=(saved) spellcheck="false" autocomplete="off"
                    aria-describedby=(faults.described_by("saved_secret")) aria-invalid=[faults.invalid("saved_secret")];
            }))
            h2 { "2. Say who you are" }
            @for field in asked { (fields::control(field, draft, faults)) }
            p { button.primary name="action" value="join" { "Join" } }
        }
        p { "Joined before? " a href="/id" target="_blank" { "Find your page (in a new tab)" } "." }
    };
    site.page(&faults.title("Join with a hosted key"), main)
}
