//! What is wrong with a submitted form, said in the same words at its top and at each field.

use maud::{Markup, html};

use crate::record::{Draft, FieldError, Kind, terminal};
use crate::templates::parts::Text;
use crate::templates::{Site, problem};
use crate::wire::{Code, Problem};

/// The labels of the controls that are no field of a record.
const CONTROLS: [(&str, &str); 7] = [
    ("secret", "Secret"),
    ("saved_secret", "Paste your saved secret"),
    ("signer", "Signer"),
    ("signature", "Signature"),
    ("record", "Paste it"),
    ("file", "Or upload it"),
    ("name", "Name"),
];

const CLEANED: &str = "it had colour codes or other control characters, which a record cannot hold. \
                       They have been taken out: check the text, and send the form again";

#[derive(Default)]
pub struct Faults {
    problem: Option<Problem>,
    /// Whose fields the form has.
    kind: Option<Kind>,
    /// The fields that were refused for control characters, which their controls now leave out.
    cleaned: Vec<&'static str>,
}

impl Faults {
    pub fn new(problem: Problem, draft: Option<&Draft>) -> Self {
        let kind = draft.and_then(|draft| draft.kind().ok());
        let has_codes = |field: &&str| {
            draft.iter().flat_map(|it| it.given(field)).any(|it| it.contains(terminal::is_refused))
        };
        let fields = kind.into_iter().flat_map(Kind::fields).map(|field| field.name);
        Self { problem: Some(problem), kind, cleaned: fields.filter(has_codes).collect() }
    }

    pub(in crate::templates) fn is_empty(&self) -> bool {
        self.problem.is_none()
    }

    fn errors(&self) -> &[FieldError] {
        self.problem.as_ref().map_or(&[], Problem::errors)
    }

    /// The error, under the label that its control has on the page.
    fn in_words(&self, FieldError { field, message, .. }: &FieldError) -> String {
        let of_record = self.kind.and_then(|kind| kind.field(field)).map(|known| known.label);
        let of_form = CONTROLS.iter().find(|(name, _)| name == field).map(|(_, label)| *label);
        let message = if self.cleaned.contains(&field.as_str()) { CLEANED } else { message };
        format!("{}: {message}", of_record.or(of_form).unwrap_or(field))
    }

    /// The value of a control's `aria-invalid`.
    pub(super) fn invalid(&self, field: &str) -> Option<&'static str> {
        self.errors().iter().any(|error| error.field == field).then_some("true")
    }

    pub(super) fn described_by(&self, field: &str) -> String {
        let error = self.invalid(field).map(|_| format!(" {field}-error"));
        format!("{field}-hint{}", error.unwrap_or_default())
    }

    pub(in crate::templates) fn title(&self, title: &str) -> String {
        format!("{}{title}", if self.problem.is_some() { "Error: " } else { "" })
    }

    pub(in crate::templates) fn summary(&self, site: &Site) -> Markup {
        let Some(problem) = &self.problem else { return Markup::default() };
        html! {
            div.notice.fail role="alert" {
                @if problem.errors().is_empty() {
                    h2 { (problem.title()) }
                    p { (Text(problem.detail())) }
                    (problem::next_step(site, problem))
                } @else {
                    h2 { "There is a problem" }
                    ul {
                        @for error in problem.errors() {
                            li { a href={ "#" (Text(&error.field)) } { (Text(&self.in_words(error))) } }
                        }
                    }
                    @if problem.code() != Some(Code::InvalidRecord) { (problem::next_step(site, problem)) }
                }
            }
        }
    }

    /// A control with its label, hint and errors.
    pub(in crate::templates) fn field(
        &self,
        name: &str,
        label: &str,
        hint: &str,
        control: Markup,
    ) -> Markup {
        html! {
            div.field.faulty[self.invalid(name).is_some()] {
                label for=(name) { (label) }
                (self.notes(name, hint))
                (control)
            }
        }
    }

    pub(super) fn notes(&self, name: &str, hint: &str) -> Markup {
        html! {
            p.hint id={ (name) "-hint" } { (hint) }
            @if self.invalid(name).is_some() {
                div.error id={ (name) "-error" } {
                    @for error in self.errors().iter().filter(|error| error.field == name) {
                        p { (Text(&self.in_words(error))) }
                    }
                }
            }
        }
    }
}
