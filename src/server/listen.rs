//! Connections: how many there may be, how slow, and how they end.

use std::convert::Infallible;
use std::io::Write;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::App;
use super::connections::{Connections, Open, SharedTurn, Turn};
use super::guard::Guard;
use crate::wire::{Code, Problem};

const MAX_CONNECTIONS: usize = 2_048;
/// Descriptors left for the journal, the index and the catalog.
const RESERVED_FILES: u64 = 256;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// Also how long a connection may idle between requests.
const HEAD_TIME: Duration = Duration::from_secs(10);
/// To make a reply, long polls included, and again to send it.
const EXCHANGE_TIME: Duration = Duration::from_secs(120);
const DRAIN_TIME: Duration = Duration::from_secs(2);
const STOP_TIME: Duration = Duration::from_secs(30);

/// Serves until `stop` resolves, then finishes the requests in flight.
pub async fn serve(
    listener: TcpListener,
    app: App,
    most_by_address: usize,
    stop: impl Future<Output = ()>,
) {
    let (guard, mut connections) =
        (Guard::new(app.clone()), Connections::new(connection_limit(), most_by_address));
    let mut tasks = JoinSet::new();
    let mut stop = pin!(stop);
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stop => break,
            Some(ended) = tasks.join_next_with_id() => {
                connections.remove(ended.map_or_else(|error| error.id(), |(id, ())| id));
                continue;
            }
            accepted = connections.await_room().then(|()| listener.accept()) => accepted,
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "accept failed"))
        else {
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let from = (!app.hosts.is_trusted(peer.ip())).then(|| peer.ip().into());
        if !connections.make_room_for(from) {
            app.commons.metrics().connections_refused.inc();
            turn_away(stream);
            continue;
        }
        let turn = Arc::new(Mutex::new(Turn::peers()));
        let task = tasks.spawn(converse(stream, peer.ip(), guard.clone(), turn.clone()));
        connections.add(Open { from, turn, task });
    }
    drop(listener);
    app.stopping.send_replace(true);
    if timeout(STOP_TIME, async { while tasks.join_next().await.is_some() {} }).await.is_err() {
        tracing::warn!(connections = tasks.len(), "stopped before every request had finished");
    }
}

/// Says why, without reading the request: waiting for that would hold the place that is refused.
fn turn_away(stream: TcpStream) {
    let problem = Problem::new(Code::RateLimited, "Too many connections from this address.");
    let body = serde_json::to_string(&problem.with_retry_after(1)).unwrap_or_default();
    let reply = format!(
        "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/problem+json\r\n\
         Retry-After: 1\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    // It fits in any socket's buffer, and a peer that has gone needs no reason.
    let _ = stream.into_std().and_then(|mut stream| stream.write_all(reply.as_bytes()));
}

fn connection_limit() -> usize {
    let limit = getrlimit(Resource::Nofile);
    // macOS reports no ceiling, and yet refuses a limit above 10,240.
    let raised = limit.maximum.unwrap_or(10_240).max(limit.current.unwrap_or(u64::MAX));
    // If that is refused, the server makes do with the limit that it has.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let spare = files.saturating_sub(RESERVED_FILES).max(files / 2);
    MAX_CONNECTIONS.min(usize::try_from(spare).unwrap_or(usize::MAX))
}

async fn converse(mut stream: TcpStream, peer: IpAddr, guard: Guard, turn: SharedTurn) {
    // Without it replies are only slower.
    let _ = stream.set_nodelay(true);
    let service = hyper::service::service_fn(|request: hyper::Request<Incoming>| {
        guard.answer(request.map(|body| noting_its_end(body, &turn)), peer).map(|response| {
            *turn.lock() = Turn::peers();
            Ok::<_, Infallible>(response)
        })
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(&mut stream), service);
    let overdue = async {
        let deadline = || turn.lock().since + EXCHANGE_TIME;
        while deadline() > Instant::now() {
            sleep_until(deadline()).await;
        }
    };
    let mut connection = Box::pin(connection);
    // An error here is the peer's: it hung up, stalled, or did not speak HTTP.
    tokio::select! {
        biased;
        _ = connection.as_mut() => {}
        () = overdue => return,
        () = guard.app().stopping() => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            return;
        }
    }
    drop(connection);
    let _ = timeout(DRAIN_TIME, drain(&stream)).await;
}

/// The turn is the peer's until the last of its request has been read.
fn noting_its_end(body: Incoming, turn: &SharedTurn) -> Body {
    *turn.lock() = Turn { is_ours: body.is_end_stream(), ..Turn::peers() };
    if body.is_end_stream() {
        return Body::empty();
    }
    let turn = turn.clone();
    Body::new(body.with_trailers(async move {
        turn.lock().is_ours = true;
        None
    }))
}

/// Closing with bytes unread resets the connection, and the peer would never see its refusal.
async fn drain(stream: &TcpStream) {
    let mut discarded = vec![0; 16 * 1024];
    while stream.readable().await.is_ok() {
        match stream.try_read(&mut discarded) {
            Ok(1..) => tokio::task::yield_now().await,
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => return,
        }
    }
}
