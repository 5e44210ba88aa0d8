//! One actor's way to other machines: a proxy that finds out where each connection was bound, and
//! gives it to the service that the plan has at that host. Only loopback is ever dialled for a host
//! that the plan does not name.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::body::Bytes;
use hyper::header::HOST;
use hyper::http::uri::Authority;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Egress;
use super::opening::{self, Destination, Opening};
use super::refused::{MAIL_PORTS, Why};
use crate::trial::live::plan::Plan;
use crate::trial::live::service::http::{self, HttpRequest};
use crate::trial::live::service::link::{Link, Notice};
use crate::trial::live::service::{Front, Stream, pass_through};

const TLS_HANDSHAKE: u8 = 0x16;
/// On these, mail is sent over TLS from the first byte.
const SMTPS_PORTS: [u16; 2] = [465, 2465];
/// A client that says nothing for this long is waiting to be greeted, so it does not speak HTTP.
const TO_SPEAK: Duration = Duration::from_secs(1);

pub struct Gateway {
    pub plan: Arc<Plan>,
    pub egress: Arc<Egress>,
    /// For each of the plan's services.
    pub fronts: Vec<Option<Front>>,
    /// The actor's. Its `service` means nothing here.
    pub link: Link,
}

impl Gateway {
    pub async fn serve(self: Arc<Self>, program: TcpStream) -> io::Result<()> {
        program.set_nodelay(true)?;
        tokio::select! {
            served = self.open(BufReader::new(program)) => served,
            () = self.link.death() => Ok(()),
        }
    }

    async fn open(&self, mut program: BufReader<TcpStream>) -> io::Result<()> {
        if !program.fill_buf().await?.first().is_some_and(|byte| opening::begins_with(*byte)) {
            return self.serve_as_proxy(Box::new(program)).await;
        }
        let mut bytes = Vec::new();
        loop {
            bytes.push(program.read_u8().await?);
            match opening::read(&bytes).ok_or(io::ErrorKind::InvalidData)? {
                Opening::Unfinished(reply) => program.write_all(reply).await?,
                Opening::Finished(reply, to) => {
                    program.write_all(reply).await?;
                    return self.tunnel(Box::new(program), to).await;
                }
            }
        }
    }

    /// For a client that has read `HTTPS_PROXY`.
    async fn serve_as_proxy(&self, program: Stream) -> io::Result<()> {
        let connected = Mutex::new(None);
        let answer = |mut request: HttpRequest| async {
            let to = addressee(
                &request,
                if request.uri().scheme_str() == Some("https") { 443 } else { 80 },
            )?;
            if request.method() != Method::CONNECT {
                return self.answer(request, to).await;
            }
            *connected.lock() = Some((hyper::upgrade::on(&mut request), to));
            drop(request);
            Some(Response::default())
        };
        http::serve(program, answer).await.map_err(io::Error::other)?;
        let Some((upgraded, to)) = connected.into_inner() else { return Ok(()) };
        self.tunnel(Box::new(TokioIo::new(upgraded.await.map_err(io::Error::other)?)), to).await
    }

    /// Carries a connection whose bytes are meant for `to`.
    async fn tunnel(&self, mut program: Stream, to: Destination) -> io::Result<()> {
        // Not every client reads NO_PROXY.
        if let Some(addresses) = self.loopback(&to) {
            return pass_through(program, &addresses).await;
        }
        match self.front(&to) {
            Some((Front::Smtp(smtp), link)) => {
                let is_tls = SMTPS_PORTS.contains(&to.port);
                let served = smtp.serve(program, &to.host, is_tls, link.session()).await;
                served.inspect_err(|error| self.note_distrust(&to, error))
            }
            Some((Front::Unseen(addresses), _)) => pass_through(program, addresses).await,
            None if MAIL_PORTS.contains(&to.port) => {
                self.refuse(&to, Why::Mail, None);
                program.write_all(b"554 5.7.1 The trial's plan does not name this host\r\n").await
            }
            _ => self.serve_http(program, to).await,
        }
    }

    async fn serve_http(&self, program: Stream, to: Destination) -> io::Result<()> {
        let (is_named, is_web) = (self.front(&to).is_some(), [80, 443].contains(&to.port));
        // A client may open a connection long before it has a request.
        let patience = if is_named || is_web { Duration::MAX } else { TO_SPEAK };
        let has_asked = AtomicBool::new(false);
        let answer = |request: HttpRequest| {
            has_asked.store(true, Ordering::Relaxed);
            // A client that looked the name up by itself has told us only an address.
            let is_nameless = !is_named && to.host.parse::<IpAddr>().is_ok();
            let said = addressee(&request, to.port)
                .filter(|it| is_nameless && self.loopback(it).is_none());
            self.answer(request, said.unwrap_or(to.clone()))
        };
        let served = async {
            let mut program = BufReader::new(program);
            if timeout(patience, program.fill_buf()).await??.first() == Some(&TLS_HANDSHAKE) {
                let accepted = self.egress.authority.accept(Box::new(program), &to.host).await;
                program =
                    BufReader::new(accepted.inspect_err(|error| self.note_distrust(&to, error))?);
                timeout(patience, program.fill_buf()).await??;
            }
            io::Result::Ok(http::serve(Box::new(program), answer).await)
        };
        let why = match served.await {
            _ if has_asked.load(Ordering::Relaxed) => return Ok(()),
            Ok(Err(error)) if error.is_parse_version_h2() || is_named && error.is_parse() => {
                Why::Unreadable { is_named }
            }
            _ if is_named => return Ok(()),
            _ if is_web => Why::Http,
            _ => Why::OtherProtocol { port: to.port },
        };
        self.refuse(&to, why, None);
        Ok(())
    }

    /// `None` drops the connection.
    async fn answer(&self, request: HttpRequest, to: Destination) -> Option<Response<Bytes>> {
        if let Some(addresses) = self.loopback(&to) {
            return http::exchange(&addresses, request).await.ok();
        }
        match self.front(&to) {
            Some((Front::Http(service), link)) => service.carry(request, &link.session()).await,
            Some((Front::Unseen(addresses), _)) => http::exchange(addresses, request).await.ok(),
            _ => {
                self.refuse(&to, Why::Http, Some(&request));
                // No client tries this status again.
                let why = format!("The trial's plan does not name {}", to.host);
                Some(http::error(&request, StatusCode::FORBIDDEN, "api_error", &why))
            }
        }
    }

    fn front(&self, to: &Destination) -> Option<(&Front, Link)> {
        // A mail client that looked its server up by itself never says the name.
        let is_nameless_mail = MAIL_PORTS.contains(&to.port) && to.host.parse::<IpAddr>().is_ok();
        let for_mail = || {
            let mut services = self.plan.services.iter();
            services.position(|it| is_nameless_mail && it.kind.is_mail() && !it.hosts.is_empty())
        };
        let service = self.plan.service_at(&to.host, Some(to.port)).or_else(for_mail)?;
        let front = self.fronts[service].as_ref()?;
        // An HTTP stand-in for `*.example.com` does not take that provider's mail.
        let fits = !(MAIL_PORTS.contains(&to.port) && matches!(front, Front::Http(_)));
        fits.then(|| (front, Link { service, ..self.link.clone() }))
    }

    fn loopback(&self, Destination { host, port }: &Destination) -> Option<Vec<SocketAddr>> {
        let is_local =
            host.rsplit('.').next() == Some("localhost") || self.egress.local_names.contains(host);
        match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(it) => (it.is_loopback() || it.is_unspecified()).then(|| vec![(it, *port).into()]),
            Err(_) => is_local.then(|| {
                vec![(Ipv4Addr::LOCALHOST, *port).into(), (Ipv6Addr::LOCALHOST, *port).into()]
            }),
        }
    }

    /// Only an alert shows distrust. A client that just hangs up may have been killed.
    fn note_distrust(&self, to: &Destination, error: &io::Error) {
        if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) {
            self.refuse(to, Why::Unreadable { is_named: self.front(to).is_some() }, None);
        }
    }

    fn refuse(&self, to: &Destination, why: Why, request: Option<&HttpRequest>) {
        self.egress.refusals.add(to, why);
        let notice = Notice::Refused {
            actor: self.link.actor,
            host: to.host.clone(),
            bytes: request.map(http::searchable).unwrap_or_default(),
            only_reads: request.is_some_and(|it| it.method().is_safe()),
        };
        let _ = self.link.notices.as_ref().map(|notices| notices.send(notice));
    }
}

/// Where a request says that it is bound.
fn addressee(request: &HttpRequest, usual_port: u16) -> Option<Destination> {
    let from_header = || Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok();
    let authority = request.uri().authority().cloned().or_else(from_header)?;
    Destination::new(authority.host(), authority.port_u16().unwrap_or(usual_port))
}
