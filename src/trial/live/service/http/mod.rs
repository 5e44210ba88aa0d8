//! HTTP as a service: the proxy for a real one, and the stand-in for an absent one.

mod ledger;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::Position;

pub use self::ledger::Hit;
use self::ledger::{Handled, Ledger};
use super::link::{Permit, Session};
use super::{Proxy, Service, ServiceError};
use crate::trial::live::call::{Access, EVERYTHING, Outcome, Purpose, Request, shape};
use crate::trial::live::plan::{Kind, Plan};
use crate::trial::moves::Fault;

const MAX_BODY_BYTES: usize = 16 << 20;

type HttpRequest = hyper::Request<Bytes>;

#[derive(Clone)]
pub struct Http {
    plan: Arc<Plan>,
    /// Its place among the plan's services.
    place: usize,
    ledger: Arc<Mutex<Ledger>>,
}

impl Service for Http {
    fn proxy(&self) -> Proxy {
        let service = self.clone();
        Arc::new(move |program, session| Box::pin(service.clone().serve(program, session)))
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
    pub fn new(plan: &Arc<Plan>, place: usize) -> Self {
        let ledger = Arc::new(Mutex::new(Ledger::new(plan.clone(), place)));
        Self { plan: plan.clone(), place, ledger }
    }

    async fn serve(self, program: TcpStream, session: Session) -> io::Result<()> {
        program.set_nodelay(true)?;
        let service = service_fn(|request: hyper::Request<Incoming>| async {
            let (head, body) = request.into_parts();
            let request = HttpRequest::from_parts(head, whole(body).await?);
            let response = self.carry(request, &session).await;
            response
                .map(|it| it.map(Full::new))
                .ok_or(io::Error::from(io::ErrorKind::ConnectionAborted))
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        // A request that was sent is carried out, even if its sender stops waiting.
        builder.half_close(true);
        tokio::select! {
            served = builder.serve_connection(TokioIo::new(program), service) => served.map_err(io::Error::other),
            () = session.death() => Ok(()),
        }
    }

    /// `None` drops the connection.
    async fn carry(&self, request: HttpRequest, session: &Session) -> Option<Response<Bytes>> {
        let head = format!("{} {:?}", request.uri(), request.headers());
        let bytes = [head.as_bytes(), request.body()].concat();
        let permit = session.ask(self.describe(&request), &bytes, None).await?;
        let Handled { response, remark, under_way } = match permit.release.fault {
            Some(Fault::Refused) => {
                error(StatusCode::SERVICE_UNAVAILABLE, "api_error", "unavailable").into()
            }
            Some(Fault::Error) => {
                error(StatusCode::TOO_MANY_REQUESTS, "rate_limit_error", "too many requests").into()
            }
            _ => self.respond(request, &permit).await,
        };
        let words = format!("{}{remark}", response.status().as_u16());
        let outcome = Outcome {
            words,
            found_nothing: response.status() == StatusCode::NOT_FOUND,
            is_error: response.status().is_server_error(),
        };
        session.tell(permit.release, outcome, response.body().to_vec(), false).await?;
        drop(under_way);
        match permit.release.fault {
            Some(Fault::ReplyLost) => None,
            Some(Fault::ErrorAfter) => {
                Some(error(StatusCode::GATEWAY_TIMEOUT, "api_error", "timed out"))
            }
            _ => Some(response),
        }
    }

    fn describe(&self, request: &HttpRequest) -> Request {
        let ledger = self.ledger.lock();
        let reads = [Method::GET, Method::HEAD].contains(request.method())
            && ledger.effects_of(request).is_empty();
        let is_stand_in = matches!(self.plan.services[self.place].kind, Kind::StandIn(_));
        // The query is left out, since that is where tokens go.
        let text = format!("{} {}", request.method(), request.uri().path());
        Request {
            purpose: if reads { Purpose::Read } else { Purpose::Write },
            shapes: vec![shape(&text)],
            shown: text.clone(),
            brief: text.clone(),
            text,
            can_overlap: is_stand_in && ledger.key_of(request).is_some(),
            ..Request::default()
        }
    }

    async fn respond(&self, mut request: HttpRequest, permit: &Permit) -> Handled {
        match &self.plan.services[self.place].kind {
            Kind::StandIn(replies) => {
                let matching = replies
                    .iter()
                    .find(|(route, _)| route.matches(request.method(), request.uri().path()));
                let values = permit.owner.as_ref().map(|(_, key)| key.values()).unwrap_or_default();
                let values = values.with("unique", format!("{:016x}", fastrand::u64(..)));
                let canned = matching.map_or_else(
                    || json(StatusCode::NOT_FOUND, "{}".into()),
                    |(_, reply)| json(reply.status, values.fill(&reply.body)),
                );
                self.ledger.lock().stand_in(&request, canned, permit)
            }
            Kind::Http(upstream) | Kind::Postgres(upstream) | Kind::Redis(upstream) => {
                if let Ok(host) = upstream.url[Position::BeforeHost..Position::AfterPort].parse() {
                    request.headers_mut().insert(header::HOST, host);
                }
                // The reply is read for keys and ids, so it must not be compressed.
                request.headers_mut().remove(header::ACCEPT_ENCODING);
                let sent = exchange(&upstream.addresses, request.clone()).await;
                let response = sent.unwrap_or_else(|_| json(StatusCode::BAD_GATEWAY, "{}".into()));
                self.ledger.lock().real(&request, response, permit)
            }
        }
    }
}

/// Sends one request on a connection of its own, and reads the whole response.
pub async fn exchange(
    server: &[SocketAddr],
    mut request: HttpRequest,
) -> io::Result<Response<Bytes>> {
    let stream = TcpStream::connect(server).await?;
    stream.set_nodelay(true)?;
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    // Bodies are passed on whole, so their length is known.
    request.headers_mut().remove(header::TRANSFER_ENCODING);
    let response = sender.send_request(request.map(Full::new)).await.map_err(io::Error::other)?;
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::TRANSFER_ENCODING);
    Ok(Response::from_parts(head, whole(body).await?))
}

async fn whole(body: Incoming) -> io::Result<Bytes> {
    Ok(Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(io::Error::other)?.to_bytes())
}

/// In the form that Stripe's clients read.
fn error(status: StatusCode, kind: &str, message: &str) -> Response<Bytes> {
    json(status, serde_json::json!({"error": {"type": kind, "message": message}}).to_string())
}

fn json(status: StatusCode, body: String) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
