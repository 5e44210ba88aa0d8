//! What is wrong with a submitted form, said in the same words at its top and at each field.

use maud::{Markup, html};

use crate::record::FieldError;
use crate::templates::parts::Text;
use crate::wire::Problem;

#[derive(Default)]
pub struct Faults(Option<Problem>);

impl From<Problem> for Faults {
    fn from(problem: Problem) -> Self {
        Self(Some(problem))
    }
}

impl Faults {
    fn errors(&self) -> &[FieldError] {
        self.0.as_ref().map_or(&[], Problem::errors)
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
        format!("{}{title}", if self.0.is_some() { "Error: " } else { "" })
    }

    pub(in crate::templates) fn summary(&self) -> Markup {
        let Some(problem) = &self.0 else { return Markup::default() };
        html! {
            div.notice.fail role="alert" {
                @if problem.errors().is_empty() {
                    h2 { (problem.title()) }
                    p { (Text(problem.detail())) }
                    @if let Some(code) = problem.code() { p { (code.remedy()) } }
                } @else {
                    h2 { "There is a problem" }
                    ul {
                        @for error in problem.errors() {
                            li { a href={ "#" (Text(&error.field)) } { (Text(&error.to_string())) } }
                        }
                    }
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
                        p { (Text(&error.to_string())) }
                    }
                }
            }
        }
    }
}
