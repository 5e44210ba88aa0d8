//! Paste or upload a record, and learn its name and who signed it.

use maud::{Markup, html};

use super::form::{Faults, textarea};
use super::layout::Site;
use super::parts::{self, Text};
use super::record::signers;
use crate::commons::Dossier;
use crate::record::Name;

pub struct Identified {
    pub name: Name,
    /// Whether what was given is the very bytes that have this name, and not a draft of them.
    pub exact: bool,
    pub whereabouts: Whereabouts,
}

pub enum Whereabouts {
    Here(Box<Dossier>),
    Erased,
    Absent,
}

pub fn form(site: &Site, pasted: &str, faults: &Faults) -> Markup {
    let main = html! {
        h1 { "Verify a record" }
        (faults.summary())
        p.lead { "Learn a record's name, and who has signed it here. Nothing is stored." }
        form method="post" action="/verify" enctype="multipart/form-data" novalidate {
            (faults.field("record", "Paste it", "JSON or Markdown, up to 1 MiB.", textarea("record", pasted, 10, faults)))
            (faults.field("file", "Or upload it", "A file is used in place of pasted text.", html! {
                input #file type="file" name="file" aria-describedby="file-hint";
            }))
            p { button.primary { "Verify" } }
        }
    };
    site.page(&faults.title("Verify a record"), main)
}

pub fn result(site: &Site, Identified { name, exact, whereabouts }: &Identified) -> Markup {
    let title = match whereabouts {
        Whereabouts::Here(_) => "This record is published here",
        Whereabouts::Erased => "This record was taken down",
        Whereabouts::Absent => "Nobody has signed this record here",
    };
    let main = html! {
        h1 { (title) }
        dl.facts { dt { "Name" } dd { code { (name) } } }
        @if !exact {
            p.notice {
                "What you gave is not the exact bytes of a record. This is the name that it gets "
                "once it is normalised, as it would be on publishing."
            }
        }
        @match whereabouts {
            Whereabouts::Here(dossier) => {
                p.lead { a href=(parts::record_url(site, *name)) { (Text(&dossier.record.shown_title())) } }
                (signers(site, dossier))
                p {
                    "That is this server's word. The record's page shows how to "
                    a href={ (parts::record_url(site, *name)) "#check" } { "check it yourself" } "."
                }
            }
            Whereabouts::Erased => p { a href=(parts::record_url(site, *name)) { "Its page gives the reason" } "." },
            Whereabouts::Absent => p { "If you expected to find it, your copy differs: one changed character gives another name." },
        }
        p { a href="/verify" { "Verify another" } }
    };
    site.page(title, main)
}
