//! What is wrong with a submitted form, said in the same words at its top and at each field.

use maud::{Markup, html};

use crate::record::{FieldError, Kind};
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

#[derive(Default)]
pub struct Faults {
    problem: Option<Problem>,
    /// Whose fields the form has.
    kind: Option<Kind>,
}

impl Faults {
    pub fn new(problem: Problem, kind: Option<Kind>) -> Self {
        Self { problem: Some(problem), kind }
    }

    fn errors(&self) -> &[FieldError] {
        self.problem.as_ref().map_or(&[], Problem::errors)
    }

    /// The error, under the label that its control has on the page.
    fn in_words(&self, FieldError { field, message, .. }: &FieldError) -> String {
        let of_record = self.kind.and_then(|kind| kind.field(field)).map(|known| known.label);
        let of_form = CONTROLS.iter().find(|(name, _)| name == field).map(|(_, label)| *label);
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
