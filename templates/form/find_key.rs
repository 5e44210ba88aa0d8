//! The way to one's own page.

use maud::{Markup, html};

use super::{Faults, fields};
use crate::templates::{Site, parts};
use crate::wire::Signer;

/// `found` are the keys that go by `name`, if several do.
pub fn page(site: &Site, name: &str, found: &[Signer], faults: &Faults) -> Markup {
    // A mirror's operator has no need to see a secret.
    let takes_secrets = site.hosted_keys && site.origin.is_none();
    let main = html! {
        h1 { "Find a key's page" }
        (faults.summary(site))
        p.lead { "It lists all that the key has signed, and is where you update your profile or revoke your key." }
        @if !found.is_empty() {
            h2 { "Several keys go by that name" }
            p { "Anyone can take any name, so go by the fingerprint." }
            ul.briefs { @for signer in found { li { (parts::signer(site, signer)) } } }
        }
        form method="post" action="/id" novalidate {
            (faults.field("name", "Name", "The whole name in its profile, its fingerprint, or its did:key.", fields::input("name", name, false, faults)))
            @if takes_secrets { (fields::secret("Or give a hosted key's secret. Nothing is signed or stored.", faults)) }
            p { button.primary { "Find" } }
        }
        @if takes_secrets { p { "No key yet? " a href="/join" { "Join" } "." } }
    };
    site.page(&faults.title("Find a key's page"), main)
}
