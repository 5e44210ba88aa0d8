//! HTTP: the proxy for a real service, the stand-in for an absent one, and the count of the requests
//! that are effects.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::Position;

use crate::trial::live::board::{Board, CallId, ReplicaId};
use crate::trial::live::call::{Call, Purpose};
use crate::trial::live::plan::{Counter, Kind, Plan};
use crate::trial::live::session::Session;
use crate::trial::live::template::Values;
use crate::trial::moves::{Fault, Message};

const MAX_BODY_BYTES: usize = 16 << 20;

/// What the HTTP services have taken in during one schedule.
#[derive(Default)]
pub struct Received {
    pub hits: Vec<Hit>,
    /// The first reply for each effect and value of its `key_header`.
    replies: HashMap<(usize, HeaderValue), Response<Bytes>>,
}

/// A request that was an effect.
pub struct Hit {
    /// The effect's place in the plan.
    pub effect: usize,
    pub message: Message,
    pub step: Option<CallId>,
    pub key: Option<HeaderValue>,
}

/// One replica's way to one service.
#[derive(Clone)]
pub struct Door {
    pub plan: Arc<Plan>,
    pub board: Arc<Board>,
    pub received: Arc<Mutex<Received>>,
    pub replica: ReplicaId,
    pub service: usize,
}

impl Door {
    pub fn session(&self) -> Session {
        Session::new(self.board.clone(), self.replica, self.service)
    }

    pub async fn serve_http(&self, worker: TcpStream) -> io::Result<()> {
        worker.set_nodelay(true)?;
        let service = service_fn(async |request: Request<Incoming>| {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, whole(body).await?);
            // A request that was sent is carried out, even if its sender stops waiting.
            match tokio::spawn(self.clone().carry_out(request)).await? {
                (Some(Fault::Unheard), _) => std::future::pending().await,
                (Some(Fault::ReplyLost), _) => {
                    Err(io::Error::from(io::ErrorKind::ConnectionAborted))
                }
                (_, response) => Ok(response.map(Full::new)),
            }
        });
        let connection = hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(worker), service);
        connection.await.map_err(io::Error::other)
    }

    async fn carry_out(self, request: Request<Bytes>) -> (Option<Fault>, Response<Bytes>) {
        let unavailable = || {
            json(StatusCode::SERVICE_UNAVAILABLE, r#"{"error": {"message": "unavailable"}}"#.into())
        };
        let reads = [Method::GET, Method::HEAD].contains(request.method());
        // The query is left out, since that is where tokens go.
        let text = format!("{} {}", request.method(), request.uri().path());
        let call = Call::new(if reads { Purpose::Read } else { Purpose::Write }, text);
        let head = format!("{} {:?}", request.uri(), request.headers());
        let bytes = [head.as_bytes(), request.body()].concat();
        let Some(mut ticket) = self.session().admit(call, &bytes).await else {
            return (None, unavailable());
        };
        if ticket.fault == Some(Fault::Refused) {
            ticket.outcome = Some("503".into());
            return (ticket.fault, unavailable());
        }
        let (response, is_repeat) = self.respond(request, &bytes, ticket.id).await;
        let repeat = if is_repeat { ", as a repeat" } else { "" };
        ticket.outcome = Some(format!("{}{repeat}", response.status().as_u16()));
        (ticket.fault, response)
    }

    /// The response, and whether it is that of an earlier request with the same key.
    async fn respond(
        &self,
        request: Request<Bytes>,
        bytes: &[u8],
        step: Option<CallId>,
    ) -> (Response<Bytes>, bool) {
        let effects = self.effects_of(&request);
        let earlier = |received: &Received| {
            let mut keyed =
                effects.iter().filter_map(|(effect, key)| Some((*effect, key.clone()?)));
            keyed.find_map(|keyed| received.replies.get(&keyed).cloned())
        };
        if let Some(response) = earlier(&self.received.lock()) {
            return (response, true);
        }
        let owner = self.board.attribute(self.replica, bytes);
        let values = owner.as_ref().map(|(_, key)| key.values()).unwrap_or_default();
        let response = self.fetch(request, values).await;

        let mut received = self.received.lock();
        // Its twin may have been under way at the same time.
        if let Some(response) = earlier(&received) {
            return (response, true);
        }
        for (effect, key) in effects.into_iter().filter(|_| response.status().as_u16() < 400) {
            received.replies.extend(key.clone().map(|key| ((effect, key), response.clone())));
            received.hits.extend(owner.as_ref().map(|&(message, _)| Hit {
                effect,
                message,
                step,
                key,
            }));
        }
        (response, false)
    }

    /// The effects that a request is, each with the key that it carries for that effect.
    fn effects_of(&self, request: &Request<Bytes>) -> Vec<(usize, Option<HeaderValue>)> {
        let effects = self.plan.effects.iter().enumerate();
        let matching = effects.filter_map(|(index, effect)| match &effect.counter {
            Counter::Requests { service, route, key_header }
                if *service == self.service
                    && route.matches(request.method(), request.uri().path()) =>
            {
                Some((
                    index,
                    key_header.as_ref().and_then(|name| request.headers().get(name).cloned()),
                ))
            }
            _ => None,
        });
        matching.collect()
    }

    async fn fetch(&self, mut request: Request<Bytes>, values: Values) -> Response<Bytes> {
        match &self.plan.services[self.service].kind {
            Kind::StandIn(replies) => {
                let matching = replies
                    .iter()
                    .find(|(route, _)| route.matches(request.method(), request.uri().path()));
                let values = values.with("unique", format!("{:016x}", fastrand::u64(..)));
                matching.map_or_else(
                    || json(StatusCode::NOT_FOUND, "{}".into()),
                    |(_, reply)| json(reply.status, values.fill(&reply.body)),
                )
            }
            Kind::Http(upstream) | Kind::Postgres(upstream) | Kind::Redis(upstream) => {
                if let Ok(host) = upstream.url[Position::BeforeHost..Position::AfterPort].parse() {
                    request.headers_mut().insert(header::HOST, host);
                }
                let sent = exchange(&upstream.addresses, request).await;
                sent.unwrap_or_else(|_| json(StatusCode::BAD_GATEWAY, "{}".into()))
            }
        }
    }
}

/// Sends one request on a connection of its own, and reads the whole response.
pub async fn exchange(
    server: &[SocketAddr],
    mut request: Request<Bytes>,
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

fn json(status: StatusCode, body: String) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
