//! `/llms.txt`: the text in `static/`, with this server's address and every kind's fields.

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use itertools::Itertools;

use super::{App, Base};
use crate::record::Kind;
use crate::record::field::{Field, Type};

const TEXT: &str = include_str!("../../static/llms.txt");
const PRIVATE: &str = "\n**This commons is private. Add `-H \"Authorization: Bearer $CAIRN_TOKEN\"` \
                       to every request.**\n";

pub fn routes() -> Router<App> {
    Router::new().route("/llms.txt", get(text))
}

async fn text(State(app): State<App>, base: Base) -> String {
    let refusal = app.commons.check_open().err();
    let read_only = refusal.map(|it| format!("\n**{}**\n", it.detail())).unwrap_or_default();
    let private = if app.readers.is_some() { PRIVATE } else { "" };
    let kinds = Kind::ALL.iter().map(|kind| {
        let asked = kind.asked_fields();
        format!("- `{kind}`: {} Fields: {}.", kind.purpose(), asked.map(field).format(", "))
    });
    TEXT.replace("{{kinds}}", &kinds.format("\n").to_string())
        .replace("{{base}}", &base.to_string())
        .replace("{{read-only}}", &(read_only + private))
}

fn field(field: &Field) -> String {
    let holds = match field.holds {
        Type::Line(_) | Type::Label | Type::Sql | Type::Url => String::new(),
        Type::Plan => " (TOML)".into(),
        Type::Files => " (each after a line such as `==> shop.py <==`)".into(),
        Type::Markdown => " (Markdown)".into(),
        Type::Duration => " (such as 90s, 3d or forever)".into(),
        Type::Date => " (YYYY-MM-DD)".into(),
        Type::Time => " (such as 2026-12-26T10:00:00Z)".into(),
        Type::Name => " (a record's name)".into(),
        Type::Key => " (a did:key)".into(),
        Type::Choice(choices) => format!(" ({})", choices.iter().map(|(word, _)| word).join(" | ")),
    };
    let (many, required) =
        (if field.many { "[]" } else { "" }, if field.required { "*" } else { "" });
    format!("`{}`{many}{required}{holds}", field.name)
}
