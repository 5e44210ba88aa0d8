//! A stand-in for a mail server. A whole mail is one call, held once its last line has come.

mod dialogue;

use std::io;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use self::dialogue::{Dialogue, MAX_MAIL_BYTES, Mail, Next};
use super::http::Hit;
use super::link::Session;
use super::{Front, Proxy, Service, ServiceError, Stream};
use crate::trial::live::call::{Access, Countable, Outcome, Purpose, Request};
use crate::trial::live::egress::authority::Authority;
use crate::trial::live::plan::{Counter, Plan};
use crate::trial::live::template::Values;
use crate::trial::moves::Fault;

const ACCEPTED: &str = "250 2.0.0 OK: queued";
const TRY_LATER: &str = "451 4.3.0 Try again later";
const CLOSING: &str = "421 4.3.2 Service not available";

#[derive(Clone)]
pub struct Smtp {
    plan: Arc<Plan>,
    /// Its place among the plan's services.
    place: usize,
    /// Whether its own port speaks TLS from the first byte.
    is_tls: bool,
    authority: Arc<Authority>,
    hits: Arc<Mutex<Vec<Hit>>>,
}

impl Service for Smtp {
    fn proxy(&self) -> Proxy {
        let service = self.clone();
        Arc::new(move |program, session| {
            let service = service.clone();
            Box::pin(async move {
                program.set_nodelay(true)?;
                service.serve(Box::new(program), "localhost", service.is_tls, session).await
            })
        })
    }

    fn front(&self) -> Option<Front> {
        Some(Front::Smtp(self.clone()))
    }

    fn access(&mut self, request: &Request) -> Access {
        Access::to(&format!("smtp/{}/", self.plan.services[self.place].name), request.purpose)
    }

    fn begin_schedule(&mut self) -> Result<(), ServiceError> {
        self.hits.lock().clear();
        Ok(())
    }

    fn hits(&self) -> Vec<Hit> {
        self.hits.lock().clone()
    }
}

impl Smtp {
    pub fn new(plan: &Arc<Plan>, place: usize, is_tls: bool, authority: &Arc<Authority>) -> Self {
        Self {
            plan: plan.clone(),
            place,
            is_tls,
            authority: authority.clone(),
            hits: Arc::default(),
        }
    }

    /// Serves one connection, as the server called `host`.
    pub async fn serve(
        &self,
        program: Stream,
        host: &str,
        is_tls: bool,
        session: Session,
    ) -> io::Result<()> {
        let served = async {
            let (program, mut dialogue) = match is_tls {
                true => (self.authority.accept(program, host).await?, Dialogue::encrypted()),
                false => (program, Dialogue::default()),
            };
            let (mut program, mut line) = (BufReader::new(program), Vec::new());
            say(&mut program, "220 cairn ESMTP").await?;
            loop {
                line.clear();
                (&mut program).take(MAX_MAIL_BYTES as u64).read_until(b'\n', &mut line).await?;
                if !line.ends_with(b"\n") {
                    return Ok(());
                }
                match dialogue.hear(&line) {
                    Next::Listen => {}
                    Next::Say(reply) => say(&mut program, reply).await?,
                    Next::StartTls => {
                        say(&mut program, "220 2.0.0 Ready for TLS").await?;
                        program = BufReader::new(
                            self.authority.accept(program.into_inner(), host).await?,
                        );
                    }
                    Next::Take(mail) => match self.carry(&mail, &session).await {
                        None => return Ok(()),
                        Some(CLOSING) => return say(&mut program, CLOSING).await,
                        Some(reply) => say(&mut program, reply).await?,
                    },
                    Next::Quit => {
                        say(&mut program, "221 2.0.0 Bye").await?;
                        return program.shutdown().await;
                    }
                }
            }
        };
        tokio::select! {
            served = served => served,
            () = session.death() => Ok(()),
        }
    }

    /// The reply to a mail. `None` drops the connection.
    async fn carry(&self, mail: &Mail, session: &Session) -> Option<&'static str> {
        let permit = session.ask(self.describe(mail), &mail.searchable, None).await?;
        let release = permit.release;
        let reply = match release.fault {
            Some(Fault::Refused) => CLOSING,
            Some(Fault::Error) => TRY_LATER,
            _ => ACCEPTED,
        };
        if let Some((message, key)) = permit.owner.filter(|_| reply == ACCEPTED) {
            let hit = |effect| Hit { effect, message, call: release.call, key: None };
            self.hits.lock().extend(self.effects_of(mail, &key.values()).into_iter().map(hit));
        }
        let outcome = Outcome { is_error: reply != ACCEPTED, ..Outcome::new(&reply[..3]) };
        session.tell(release, outcome, Vec::new(), false).await?;
        match release.fault {
            Some(Fault::ReplyLost) => None,
            Some(Fault::ErrorAfter) => Some(TRY_LATER),
            _ => Some(reply),
        }
    }

    /// The places in the plan of the effects that a mail is.
    fn effects_of(&self, mail: &Mail, key: &Values) -> Vec<usize> {
        let effects = self.plan.effects.iter().positions(|effect| match &effect.counter {
            Counter::Mails { service, filter } => {
                *service == self.place && filter.matches(&mail.recipients, &mail.subject, key)
            }
            _ => false,
        });
        effects.collect()
    }

    fn describe(&self, mail: &Mail) -> Request {
        let text = format!("mail to {}: {}", mail.recipients.join(", "), mail.subject);
        Request {
            countable: Some(Box::new(Countable::Mail {
                to: mail.recipients.first().cloned().unwrap_or_default(),
                subject: mail.subject.clone(),
            })),
            purpose: Purpose::Write,
            // A subject may differ in any word from one delivery to the next.
            shapes: vec![format!("mail {:?}", self.effects_of(mail, &Values::any_key()))],
            shown: text.clone(),
            brief: text.clone(),
            text,
            ..Request::default()
        }
    }
}

async fn say(program: &mut BufReader<Stream>, reply: &str) -> io::Result<()> {
    program.write_all(format!("{reply}\r\n").as_bytes()).await?;
    program.flush().await
}
