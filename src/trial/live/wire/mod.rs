//! The proxies that stand between a worker and its services. Each protocol is one file.

pub mod http;
mod postgres;
mod protocol;
pub mod redis;
mod relay;

use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::http::Door;
use self::postgres::Postgres;
use self::redis::Redis;
use self::relay::relay;
use super::plan::Kind;

/// Serves until it is aborted, which closes every connection.
pub async fn serve(listener: TcpListener, door: Door) {
    let mut connections = JoinSet::new();
    while let Ok((worker, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let door = door.clone();
        // A connection that fails is closed, and the worker then says what it makes of that.
        connections.spawn(async move {
            match &door.plan.services[door.service].kind {
                Kind::Postgres(to) => {
                    relay::<Postgres>(worker, &to.addresses, door.session()).await
                }
                Kind::Redis(to) => relay::<Redis>(worker, &to.addresses, door.session()).await,
                Kind::Http(_) | Kind::StandIn(_) => door.serve_http(worker).await,
            }
        });
    }
}
