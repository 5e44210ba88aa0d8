//! The control for each type of field. Text is put back in one without credentials or colour codes.

use maud::{Markup, html};

use super::Faults;
use crate::record::credentials::redact;
use crate::record::field::{Field, MAX_LINE, Type};
use crate::record::{Draft, terminal};

pub fn control(field: &Field, draft: &Draft, faults: &Faults) -> Markup {
    let (name, given) = (field.name, draft.given(field.name));
    let label = format!("{}{}", field.label, if field.required { " (required)" } else { "" });
    let control = match field.holds {
        Type::Choice(choices) if field.many || field.required => {
            return boxes(field, &label, choices, given, faults);
        }
        Type::Choice(choices) => html! {
            select id=(name) name=(name) aria-describedby=(faults.described_by(name)) {
                option value="" { "Not stated" }
                @for (word, meaning) in choices {
                    option value=(word) selected[given.iter().any(|given| given == word)] { (word) ": " (meaning) }
                }
            }
        },
        Type::Markdown | Type::Plan | Type::Files => textarea(name, &given.join("\n"), 12, faults),
        Type::Sql => textarea(name, &given.join("\n"), 4, faults),
        Type::Line(most) if most > MAX_LINE => textarea(name, &given.join("\n"), 2, faults),
        Type::Url | Type::Name if field.many => textarea(name, &given.join("\n"), 2, faults),
        holds => input(name, &given.join(", "), matches!(holds, Type::Line(_)), faults),
    };
    faults.field(name, &label, &field.guidance(), control)
}

pub fn input(name: &str, value: &str, is_prose: bool, faults: &Faults) -> Markup {
    html! {
        input id=(name) name=(name) type="text" value=(shown(value)) spellcheck=(is_prose)
            aria-describedby=(faults.described_by(name)) aria-invalid=[faults.invalid(name)];
    }
}

/// It is never filled in again.
pub fn secret(hint: &str, faults: &Faults) -> Markup {
    let control = html! {
        input #secret name="secret" type="password" autocomplete="current-password"
            aria-describedby=(faults.described_by("secret")) aria-invalid=[faults.invalid("secret")];
    };
    faults.field("secret", "Secret", hint, control)
}

pub fn textarea(name: &str, value: &str, rows: u8, faults: &Faults) -> Markup {
    html! {
        textarea id=(name) name=(name) rows=(rows) spellcheck=(matches!(name, "body" | "summary"))
            aria-describedby=(faults.described_by(name)) aria-invalid=[faults.invalid(name)] {
            // The parser drops one line break here.
            "\n" (shown(value))
        }
    }
}

/// The codes go first, since one can hide a credential's shape.
fn shown(value: &str) -> String {
    redact(&terminal::without_codes(value)).into_owned()
}

fn boxes(
    field: &Field,
    label: &str,
    choices: &[(&str, &str)],
    given: &[String],
    faults: &Faults,
) -> Markup {
    let name = field.name;
    html! {
        fieldset.field.faulty[faults.invalid(name).is_some()] id=(name) aria-describedby=(faults.described_by(name)) {
            legend { (label) }
            (faults.notes(name, &field.guidance()))
            @for (word, meaning) in choices {
                div {
                    label.choice {
                        input type=(if field.many { "checkbox" } else { "radio" }) name=(name) value=(word)
                            checked[given.iter().any(|given| given == word)];
                        " " span { (word) span.meaning { ": " (meaning) } }
                    }
                }
            }
        }
    }
}
