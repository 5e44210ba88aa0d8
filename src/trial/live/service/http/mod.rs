//! HTTP as a service: the proxy for a real one, and the stand-in for an absent one.

mod aws;
mod ledger;
mod transport;

use std::io;
use std::sync::Arc;

use hyper::body::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Response, StatusCode};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use url::Position;

pub use self::ledger::Hit;
use self::ledger::{Handled, Ledger};
use self::transport::Dialler;
pub use self::transport::{exchange, serve};
use super::link::{Permit, Session};
use super::{Front, PATIENCE, Proxy, Service, ServiceError};
use crate::trial::live::call::{Access, Countable, EVERYTHING, Outcome, Purpose, Request, shape};
use crate::trial::live::plan::{Canned, Kind, Plan, Route};
use crate::trial::moves::Fault;

pub type HttpRequest = hyper::Request<Bytes>;

#[derive(Clone)]
pub struct Http {
    plan: Arc<Plan>,
    /// Its place among the plan's services.
    place: usize,
    ledger: Arc<Mutex<Ledger>>,
    /// A stand-in has none.
    real: Option<Arc<Dialler>>,
}

impl Service for Http {
    fn proxy(&self) -> Proxy {
        let service = self.clone();
        Arc::new(move |program, session| Box::pin(service.clone().serve(program, session)))
    }

    fn front(&self) -> Option<Front> {
        Some(Front::Http(self.clone()))
    }

    /// A real service may share a database with the program.
    fn access(&mut self, request: &Request) -> Access {
        let service = &self.plan.services[self.place];
        match service.kind {
            Kind::StandIn(_) => Access::to(&format!("http/{}/", service.name), request.purpose),
            _ => Access::to(EVERYTHING, request.purpose),
        }
    }

    fn begin_schedule(&mut self) -> Result<(), ServiceError> {
        self.ledger.lock().begin_schedule();
        Ok(())
    }

    fn hits(&self) -> Vec<Hit> {
        self.ledger.lock().hits.clone()
    }

    fn uncountable(&self) -> Vec<usize> {
        self.ledger.lock().uncountable.iter().copied().collect()
    }
}

impl Http {
    pub fn connect(plan: &Arc<Plan>, place: usize, runtime: &Handle) -> io::Result<Self> {
        let real = plan.services[place].kind.upstream().map(Dialler::new).transpose()?;
        if let Some(real) = &real {
            runtime
                .block_on(async { tokio::time::timeout(PATIENCE, real.dial()).await?.map(drop) })?;
        }
        let ledger = Arc::new(Mutex::new(Ledger::new(plan.clone(), place)));
        Ok(Self { plan: plan.clone(), place, ledger, real: real.map(Arc::new) })
    }

    async fn serve(self, program: TcpStream, session: Session) -> io::Result<()> {
        program.set_nodelay(true)?;
        tokio::select! {
            served = serve(Box::new(program), |request| self.carry(request, &session)) => served.map_err(io::Error::other),
            () = session.death() => Ok(()),
        }
    }

    /// `None` drops the connection.
    pub async fn carry(&self, request: HttpRequest, session: &Session) -> Option<Response<Bytes>> {
        let permit = session.ask(self.describe(&request), &searchable(&request), None).await?;
        let Handled { response, key_reuse, under_way } = match permit.release.fault {
            Some(Fault::Refused) => {
                error(&request, StatusCode::SERVICE_UNAVAILABLE, "api_error", "unavailable").into()
            }
            Some(Fault::Error) => error(
                &request,
                StatusCode::TOO_MANY_REQUESTS,
                "rate_limit_error",
                "too many requests",
            )
            .into(),
            _ => self.respond(&request, &permit).await,
        };
        let remark = key_reuse.map_or("", |it| it.remark());
        let words = format!("{}{remark}", response.status().as_u16());
        let outcome = Outcome {
            words,
            found_nothing: response.status() == StatusCode::NOT_FOUND,
            is_error: response.status().is_server_error(),
            key_reuse,
        };
        session.tell(permit.release, outcome, response.body().to_vec(), false).await?;
        drop(under_way);
        match permit.release.fault {
            Some(Fault::ReplyLost) => None,
            Some(Fault::ErrorAfter) => {
                Some(error(&request, StatusCode::GATEWAY_TIMEOUT, "api_error", "timed out"))
            }
            _ => Some(response),
        }
    }

    fn describe(&self, request: &HttpRequest) -> Request {
        let ledger = self.ledger.lock();
        let reads = [Method::GET, Method::HEAD].contains(request.method())
            && ledger.effects_of(request).is_empty();
        // The query is left out, since that is where tokens go.
        let text = format!("{} {}", request.method(), path(request));
        let is_key = |name: &str| name.contains("idempotency") || name == "paypal-request-id";
        let key = request.headers().iter().find(|(name, _)| is_key(name.as_str()));
        let key = key.map(|(name, value)| (as_written(name), hex::encode(value)));
        Request {
            countable: Some(Countable::Request { route: text.clone(), key }.into()),
            purpose: if reads { Purpose::Read } else { Purpose::Write },
            shapes: vec![shape(&text)],
            shown: text.clone(),
            brief: text.clone(),
            text,
            can_overlap: self.real.is_none() && ledger.key_of(request).is_some(),
            ..Request::default()
        }
    }

    async fn respond(&self, request: &HttpRequest, permit: &Permit) -> Handled {
        let kind = &self.plan.services[self.place].kind;
        if let Some((upstream, real)) = kind.upstream().zip(self.real.as_ref()) {
            let mut sent = request.clone();
            if let Ok(host) = upstream.url[Position::BeforeHost..Position::AfterPort].parse() {
                sent.headers_mut().insert(header::HOST, host);
            }
            // The reply is read for keys and ids, so it must not be compressed.
            sent.headers_mut().remove(header::ACCEPT_ENCODING);
            let response = real.exchange(sent).await;
            let response = response.unwrap_or_else(|_| reply(StatusCode::BAD_GATEWAY, "{}".into()));
            return self.ledger.lock().real(request, response, permit);
        }
        let planned = match kind {
            Kind::StandIn(replies) => replies.iter().find(|(route, _)| is_on(route, request)),
            _ => None,
        };
        let response = planned.map_or_else(
            || reply(StatusCode::NOT_FOUND, "{}".into()),
            |(_, canned)| fill(canned, request, permit),
        );
        self.ledger.lock().stand_in(request, response, permit)
    }
}

fn fill(canned: &Canned, request: &HttpRequest, permit: &Permit) -> Response<Bytes> {
    let unique = format!("{:016x}", fastrand::u64(..));
    let values = permit.owner.as_ref().map(|(_, key)| key.values()).unwrap_or_default();
    let values = values.with("unique", &unique);
    let body = aws::reply(request, canned.body.as_ref().map(|body| values.fill(body)), &unique);
    let mut response = reply(canned.status, body.unwrap_or("{}".into()));
    for (name, value) in &canned.headers {
        if let Ok(value) = values.fill(value).try_into() {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

/// All of a request, in which to look for a key.
pub fn searchable(request: &HttpRequest) -> Vec<u8> {
    [format!("{} {:?}", request.uri(), request.headers()).as_bytes(), request.body()].concat()
}

/// As a plan and a report have it. An AWS operation stands in for the `/` that it is sent to.
fn path(request: &HttpRequest) -> String {
    let path = request.uri().path();
    format!("{path}{}", aws::operation(request).filter(|_| path == "/").unwrap_or_default())
}

fn is_on(route: &Route, request: &HttpRequest) -> bool {
    [request.uri().path(), &path(request)].iter().any(|path| route.matches(request.method(), path))
}

/// In the form that the request's client reads, if that is AWS's, and otherwise in Stripe's.
pub fn error(
    request: &HttpRequest,
    status: StatusCode,
    kind: &str,
    message: &str,
) -> Response<Bytes> {
    let body = match aws::dialect(request) {
        Some(dialect) => aws::error(dialect, status, message),
        None => serde_json::json!({"error": {"type": kind, "message": message}}).to_string(),
    };
    reply(status, body)
}

fn reply(status: StatusCode, body: String) -> Response<Bytes> {
    let kind = match body.trim_start().chars().next() {
        Some('<') => "application/xml",
        Some('{' | '[') => "application/json",
        _ if serde_json::from_str::<serde_json::Value>(&body).is_ok() => "application/json",
        _ => "text/plain; charset=utf-8",
    };
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

/// A header's name as people write it, such as `Idempotency-Key`.
pub fn as_written(header: &HeaderName) -> String {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.len().min(1));
        first.to_ascii_uppercase() + rest
    };
    header.as_str().split('-').map(capitalised).join("-")
}
