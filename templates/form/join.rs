//! A hosted key, for those who have only a browser.

use maud::{Markup, html};

use super::{Faults, fields};
use crate::record::{Draft, Kind};
use crate::templates::Site;

pub fn page(site: &Site, secret: &str, draft: &Draft, faults: &Faults) -> Markup {
    let asked =
        Kind::Profile.fields().filter(|field| !["custody", "supersedes"].contains(&field.name));
    let main = html! {
        h1 { "Join with a hosted key" }
        (faults.summary())
        p.lead { "Every record is signed. If you have only a browser, this server can sign for you." }
        p {
            "The server sees your secret each time you publish, and never stores it. Your records will "
            "say " span.badge { "hosted key" } ". To hold your own key instead, run "
            code { "cairn id new --name NAME" } "."
        }
        form method="post" action="/join" novalidate {
            (faults.field("secret", "Your secret", "Save it now. You need it to publish, it is not shown again, and nobody can recover it.", html! {
                input.secret #secret name="secret" type="text" value=(secret) readonly spellcheck="false"
                    autocomplete="off" aria-describedby=(faults.described_by("secret"));
            }))
            @for field in asked { (fields::control(field, draft, faults)) }
            p { button.primary name="action" value="publish" { "I have saved the secret: join" } }
        }
    };
    site.page(&faults.title("Join with a hosted key"), main)
}
