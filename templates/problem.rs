//! Trouble, as a page tells it: in the words of the forms, with a link to the next step.

use maud::{Markup, html};

use super::layout::Site;
use super::parts::Text;
use crate::wire::{Code, Problem};

pub fn page(site: &Site, problem: &Problem) -> Markup {
    let main = html! {
        h1 { (problem.title()) }
        p.lead { (Text(problem.detail())) }
        (next_step(site, problem))
        p { a href="/" { "Go to the front page" } }
    };
    site.page(&format!("Error: {}", problem.title()), main)
}

/// A code's own remedy is written for programs, which send envelopes and read headers.
pub(super) fn next_step(site: &Site, problem: &Problem) -> Markup {
    let Some(code) = problem.code() else { return Markup::default() };
    // A form may be waiting below, with all that was typed in it.
    let aside = |path, label| html! { a href=(path) target="_blank" { (label) " (in a new tab)" } };
    let new_key = || match site.hosted_keys {
        true => aside("/join", "get a new key"),
        false => aside("/publish/profile", "declare a new key"),
    };
    let wait = problem.retry_after().map_or("a moment".into(), |seconds| format!("{seconds} s"));
    html! {
        p {
            @match code {
                Code::Malformed => "Check the address, or go back and send the form again.",
                Code::BadSignature => {
                    "Fill in Signer, download record.json again, and sign that file just as it is. "
                    "Then paste the new Signature."
                }
                Code::Undeclared => {
                    "Check that this is the key you meant. If it is new, "
                    @if site.hosted_keys { (aside("/join", "join")) " with its secret, or " }
                    (aside("/publish/profile", "publish its profile")) ". Then sign here again."
                }
                Code::Revoked => { "This key can sign nothing new. You can " (new_key()) ", then sign here again." }
                Code::NotAdmitted => {
                    "This commons takes only certain keys. Ask someone who has one to "
                    (aside("/publish/vouch", "vouch for yours")) ", then sign here again."
                }
                Code::NotAllowed => { "Check that this is the key you meant: " (aside("/id", "find your key's page")) "." }
                Code::ReadOnly if site.origin.is_some() => (site.form_link("/publish", "Publish", None)),
                Code::ReadOnly => "Tell its operator.",
                Code::NotFound => { "Check the address, or " a href="/records" { "search the lessons" } "." }
                Code::WrongMethod => "Reach this page by a link or a form.",
                Code::UnknownSubject => {
                    "Check what it is about for a slip, or " (aside("/records", "look for it")) "."
                }
                Code::InvalidRecord => "Mend it, and send the form again.",
                Code::SecretFound => "Nothing was stored. Remove the credential, and change it, since it has left your machine.",
                Code::KeyReused => "The first attempt was published. If this was a retry, you are done.",
                Code::RateLimited | Code::Unavailable => {
                    "Wait " (wait) ", then try again. Sending a form twice changes nothing."
                }
                _ => (code.remedy()),
            }
        }
    }
}

/// The page that a problem's `type` names.
pub fn explanation(site: &Site, code: Code) -> Markup {
    let main = html! {
        p.kind { "Problem " code { (code.as_str()) } ", status " (code.status()) }
        h1 { (code.title()) }
        p.lead { (code.remedy()) }
    };
    site.page(code.title(), main)
}
