//! HTTP/1.1 with whole bodies, as a server and as a client.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full, Limited};
use hyper::Response;
use hyper::body::{Bytes, Incoming};
use hyper::header::TRANSFER_ENCODING;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::HttpRequest;
use crate::plumbing::tls::provider;
use crate::trial::live::plan::Upstream;
use crate::trial::live::service::Stream;

const MAX_BODY_BYTES: usize = 16 << 20;

/// Serves one connection. An answer of `None` drops it.
pub async fn serve<F>(program: Stream, answer: impl Fn(HttpRequest) -> F) -> hyper::Result<()>
where
    F: Future<Output = Option<Response<Bytes>>>,
{
    let service = service_fn(|request: hyper::Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let response = answer(HttpRequest::from_parts(head, whole(body).await?)).await;
        response
            .map(|it| it.map(Full::new))
            .ok_or(io::Error::from(io::ErrorKind::ConnectionAborted))
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    // A request that was sent is carried out, even if its sender stops waiting.
    builder.half_close(true);
    builder.serve_connection(TokioIo::new(program), service).with_upgrades().await
}

/// The way to a real HTTP service.
pub struct Dialler {
    addresses: Vec<SocketAddr>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialler {
    pub fn new(Upstream { url, addresses, .. }: &Upstream) -> io::Result<Self> {
        let tls = (url.scheme() == "https").then(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            let config = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions();
            let config = config
                .map_err(io::Error::other)?
                .with_root_certificates(roots)
                .with_no_client_auth();
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
            io::Result::Ok((Arc::new(config).into(), host.try_into().map_err(io::Error::other)?))
        });
        Ok(Self { addresses: addresses.clone(), tls: tls.transpose()? })
    }

    pub async fn dial(&self) -> io::Result<Stream> {
        let stream = TcpStream::connect(&*self.addresses).await?;
        stream.set_nodelay(true)?;
        Ok(match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), stream).await?),
            None => Box::new(stream),
        })
    }

    /// Sends one request on a connection of its own, and reads the whole response.
    pub async fn exchange(&self, mut request: HttpRequest) -> io::Result<Response<Bytes>> {
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(self.dial().await?));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        // What is sent to a proxy has the whole URL in it.
        if let Some(path) = request.uri().path_and_query().cloned() {
            *request.uri_mut() = path.into();
        }
        // Bodies are passed on whole, so their length is known.
        request.headers_mut().remove(TRANSFER_ENCODING);
        let response =
            sender.send_request(request.map(Full::new)).await.map_err(io::Error::other)?;
        let (mut head, body) = response.into_parts();
        head.headers.remove(TRANSFER_ENCODING);
        Ok(Response::from_parts(head, whole(body).await?))
    }
}

/// [`Dialler::exchange`], without TLS.
pub async fn exchange(server: &[SocketAddr], request: HttpRequest) -> io::Result<Response<Bytes>> {
    Dialler { addresses: server.into(), tls: None }.exchange(request).await
}

async fn whole(body: Incoming) -> io::Result<Bytes> {
    Ok(Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(io::Error::other)?.to_bytes())
}
