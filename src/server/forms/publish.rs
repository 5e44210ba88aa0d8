//! Publishing by form: write, preview, then sign with a hosted secret or one's own key.

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;

use super::signing::{self, Custody};
use super::{Form, again, at_origin, fault, to_receipt};
use crate::commons::{Address, Commons, DraftContext, Linked, check_since};
use crate::log::Time;
use crate::record::{Draft, Kind, Name, Record, credentials};
use crate::server::caller::Segments;
use crate::server::{App, Parameters, reply};
use crate::templates::Site;
use crate::templates::form::Faults;
use crate::templates::form::publish::{self as pages, Unsigned};
use crate::templates::form::signing::Signing;
use crate::wire::{Code, Preview, Problem};

/// The button that was pressed.
#[derive(Clone, Copy)]
enum Action {
    Edit,
    Preview,
    Download,
    /// For a record whose bytes depend on who signs it.
    DownloadAsSigner,
    Publish(Option<Custody>),
}

impl Action {
    fn from_word(word: &str) -> Self {
        match word {
            "edit" => Self::Edit,
            "download" => Self::Download,
            "download-as-signer" => Self::DownloadAsSigner,
            "publish" => Self::Publish(None),
            "publish-hosted" => Self::Publish(Some(Custody::Hosted)),
            "publish-signed" => Self::Publish(Some(Custody::Own)),
            _ => Self::Preview,
        }
    }
}

pub async fn kinds(site: Site, uri: Uri) -> Response {
    at_origin(&site, &uri).unwrap_or_else(|| reply::page(pages::kinds(&site)))
}

/// The form, filled from the record that `revise` names and from parameters named for fields.
pub async fn open(
    State(app): State<App>,
    site: Site,
    uri: Uri,
    Segments(kind): Segments<String>,
    query: Parameters,
) -> Result<Response, Problem> {
    let kind = Kind::from_word(&kind).ok_or_else(reply::no_such_page)?;
    if let Some(elsewhere) = at_origin(&site, &uri) {
        return Ok(elsewhere);
    }
    let page = app.commons.blocking(move |commons| {
        let earlier = query.get("revise").map(|digits| commons.record(commons.complete(digits)?));
        let earlier = earlier.transpose()?;
        let mut draft = earlier.as_deref().map_or_else(|| Draft::new(kind), revision);
        for field in kind.fields() {
            if let Some(value) = query.get(field.name) {
                draft = draft.with(field.name, value);
            }
        }
        let draft = for_this_commons(commons, kind, draft);
        let revise = earlier.filter(|_| kind == Kind::Profile).map(|profile| profile.name());
        let signing = Signing { revise, ..Signing::default() };
        let draft_context = draft_context(commons, kind, &draft, &signing)?;
        Ok(pages::editor(&site, kind, &draft, &draft_context, &signing, &Faults::default()))
    });
    page.await.map(reply::page)
}

fn revision(earlier: &Record) -> Draft {
    let draft = Draft::from(earlier).without("supersedes");
    // What a statement supersedes depends on who signs it, which is not known yet.
    let is_lesson = earlier.kind().is_some_and(Kind::is_lesson);
    if is_lesson { draft.with("supersedes", earlier.name().to_string()) } else { draft }
}

fn draft_context(
    commons: &Commons,
    kind: Kind,
    draft: &Draft,
    signing: &Signing,
) -> Result<DraftContext, Problem> {
    let mut draft_context = commons.draft_context(kind, draft)?;
    // Several keys may share a profile, and then it is no one key's.
    if let Some(profile) = signing.revise
        && let Linked::Here(brief) = commons.linked(profile)?
        && brief.signers == 1
    {
        draft_context.key = Some(brief.backing.publisher);
    }
    Ok(draft_context)
}

fn for_this_commons(commons: &Commons, kind: Kind, draft: Draft) -> Draft {
    if kind.field("commons").is_some() && draft.is_blank("commons") {
        return draft.with("commons", commons.log_key().key().to_string());
    }
    draft
}

pub async fn submit(
    State(app): State<App>,
    site: Site,
    from: Address,
    Segments(kind): Segments<String>,
    headers: HeaderMap,
    mut form: Form,
) -> Result<Response, Problem> {
    let kind = Kind::from_word(&kind).ok_or_else(reply::no_such_page)?;
    let (action, secret) = (Action::from_word(&form.take("action")?), form.take("secret")?);
    let signing = Signing {
        signer: form.take("signer")?,
        signature: form.take("signature")?,
        bring_back: !form.take("bring_back")?.is_empty(),
        all_signers: !form.take("all_signers")?.is_empty(),
        revise: form.take("revise")?.parse::<Name>().ok().filter(|_| kind == Kind::Profile),
    };
    let key = form.take_idempotency_key(&headers)?;
    let draft = for_this_commons(&app.commons, kind, Draft::from_form(kind, form.into_text()?));
    let filled = Filled { site, kind, draft, signing };
    if matches!(action, Action::Edit) {
        return filled.editor(&app, None).await;
    }
    let record = match filled.record(&app).await {
        Ok(record) => record,
        Err(problem) => return filled.editor(&app, Some(problem)).await,
    };
    let signing = &filled.signing;
    let outcome = match action {
        Action::Edit | Action::Preview => {
            match app.commons.preview(record.clone(), None, from).await {
                Ok(preview) => return filled.preview(&app, record, Ok(preview)).await,
                Err(problem) => Err(problem),
            }
        }
        Action::DownloadAsSigner if signing.signer.is_empty() => {
            let advice = "fill this in first, since the record replaces what this key last said";
            Err(fault(Code::InvalidRecord, "signer", advice))
        }
        Action::Download | Action::DownloadAsSigner => {
            signing::download(&app, record.clone(), signing).await
        }
        Action::Publish(custody) => {
            let custody = custody.unwrap_or_else(|| Custody::implied(&app, &secret, signing));
            let done =
                signing::publish(&app, record.clone(), (custody, &secret), signing, key, from);
            done.await.map(|receipt| to_receipt(&receipt))
        }
    };
    match outcome {
        Ok(response) => Ok(response),
        Err(problem) if problem.errors().iter().any(|it| kind.field(&it.field).is_some()) => {
            filled.editor(&app, Some(problem)).await
        }
        Err(problem) => filled.preview(&app, record, Err(problem)).await,
    }
}

/// A form as it was submitted, which can be shown again as the editor or as the preview.
struct Filled {
    site: Site,
    kind: Kind,
    draft: Draft,
    signing: Signing,
}

impl Filled {
    async fn record(&self, app: &App) -> Result<Record, Problem> {
        let record = self.draft.normalise()?;
        // Refused here already, since a preview would repeat the credential.
        let found = credentials::find(&record);
        if !found.is_empty() {
            return Err(Problem::in_fields(Code::SecretFound, found));
        }
        check_since(&record, None, Time::now())
            .map_err(|error| Problem::in_fields(Code::InvalidRecord, vec![error]))?;
        let Signing { bring_back, all_signers, .. } = self.signing;
        let complete = move |commons: &Commons| {
            if let Some(why) = commons.reach(&record)?.and_then(|reach| reach.objection())
                && !all_signers
            {
                let why = format!("{why}. Or tick “Erase it though several keys have signed it”");
                return Err(fault(Code::InvalidRecord, "subject", &why));
            }
            commons.complete_takedown(record, bring_back)
        };
        app.commons.blocking(complete).await
    }

    async fn editor(self, app: &App, refusal: Option<Problem>) -> Result<Response, Problem> {
        let Self { site, kind, draft, signing } = self;
        let page = app.commons.blocking(move |commons| {
            // A store that is failing must not also cost the visitor what they typed.
            let draft_context = draft_context(commons, kind, &draft, &signing).unwrap_or_default();
            let page =
                |faults: &_| pages::editor(&site, kind, &draft, &draft_context, &signing, faults);
            Ok(match refusal {
                Some(problem) => again(problem, Some(&draft), page),
                None => reply::page(page(&Faults::default())),
            })
        });
        page.await
    }

    async fn preview(
        self,
        app: &App,
        record: Record,
        outcome: Result<Preview, Problem>,
    ) -> Result<Response, Problem> {
        let Self { site, kind, draft, signing } = self;
        let page = app.commons.blocking(move |commons| {
            let draft_context = draft_context(commons, kind, &draft, &signing).unwrap_or_default();
            let held = commons.linked(record.name()).unwrap_or(Linked::Absent(record.name()));
            let (preview, refusal) = match outcome {
                Ok(preview) => (Some(preview), None),
                Err(problem) => (None, Some(problem)),
            };
            let file = commons.revised_file(&record).unwrap_or_default();
            let unsigned = Unsigned { kind, record, held, file, preview };
            let page =
                |faults: &_| pages::preview(&site, &unsigned, &draft_context, &signing, faults);
            Ok(match refusal {
                Some(problem) => again(problem, Some(&draft), page),
                None => reply::page(page(&Faults::default())),
            })
        });
        page.await
    }
}
