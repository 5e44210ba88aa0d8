//! Which of an HTTP service's requests were effects, and which only repeated an earlier one.
//!
//! A stand-in decides that itself, as Stripe documents. A real service gets every request, so there
//! it is read from the replies.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use hyper::body::Bytes;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Method, Response, StatusCode};
use itertools::Itertools;
use serde_json::Value;

use super::{HttpRequest, error, is_on};
use crate::trial::live::call::KeyReuse;
use crate::trial::live::plan::{Counter, Plan};
use crate::trial::live::scheduler::CallId;
use crate::trial::live::service::link::Permit;
use crate::trial::moves::Message;

const REPLAYED: &str = "idempotent-replayed";

/// A request that was an effect.
#[derive(Clone)]
pub struct Hit {
    /// The effect's place in the plan.
    pub effect: usize,
    pub message: Message,
    pub call: CallId,
    pub key: Option<HeaderValue>,
}

pub struct Handled {
    pub response: Response<Bytes>,
    pub key_reuse: Option<KeyReuse>,
    /// The request is in flight until this is dropped.
    pub under_way: Option<Arc<()>>,
}

impl From<Response<Bytes>> for Handled {
    fn from(response: Response<Bytes>) -> Self {
        Self { response, key_reuse: None, under_way: None }
    }
}

/// What a stand-in remembers of the first request with a key.
struct First {
    /// Its method, path and parameters.
    request: String,
    response: Response<Bytes>,
    under_way: Weak<()>,
}

pub struct Ledger {
    plan: Arc<Plan>,
    service: usize,
    pub hits: Vec<Hit>,
    firsts: HashMap<HeaderValue, First>,
    /// For a real service: the key that each effect's replies were first given for. It is kept
    /// for the whole trial, to see whether two keys ever get the same one.
    replies: HashMap<(usize, String), HeaderValue>,
    pub uncountable: BTreeSet<usize>,
}

impl Ledger {
    pub fn new(plan: Arc<Plan>, service: usize) -> Self {
        let (hits, firsts, replies, uncountable) = Default::default();
        Self { plan, service, hits, firsts, replies, uncountable }
    }

    pub fn begin_schedule(&mut self) {
        self.hits.clear();
        self.firsts.clear();
    }

    /// This service's effects: each one's place in the plan, whether the request is it, and its header.
    fn effects<'a>(
        &'a self,
        request: &'a HttpRequest,
    ) -> impl Iterator<Item = (usize, bool, Option<&'a HeaderName>)> {
        self.plan.effects.iter().enumerate().filter_map(|(place, effect)| match &effect.counter {
            Counter::Requests { service, route, key_header } if *service == self.service => {
                Some((place, is_on(route, request), key_header.as_ref()))
            }
            _ => None,
        })
    }

    /// The effects that a request is, each with the key that it carries for that effect.
    pub fn effects_of(&self, request: &HttpRequest) -> Vec<(usize, Option<HeaderValue>)> {
        let key = |header: Option<&HeaderName>| request.headers().get(header?).cloned();
        self.effects(request)
            .filter(|it| it.1)
            .map(|(place, _, header)| (place, key(header)))
            .collect()
    }

    /// A key is the service's, so it counts on any path, unless that is an effect that takes none.
    pub fn key_of(&self, request: &HttpRequest) -> Option<HeaderValue> {
        match self.effects_of(request) {
            own if !own.is_empty() => own.into_iter().find_map(|(_, key)| key),
            _ if request.method() != Method::POST => None,
            _ => self
                .effects(request)
                .find_map(|(.., header)| request.headers().get(header?).cloned()),
        }
    }

    pub fn stand_in(
        &mut self,
        request: &HttpRequest,
        canned: Response<Bytes>,
        permit: &Permit,
    ) -> Handled {
        let (key, asked) = (self.key_of(request), parameters(request));
        if let Some(first) = key.as_ref().and_then(|key| self.firsts.get(key)) {
            let (response, reuse) = if first.request != asked {
                let why = "this key was first used with other parameters, or on another path";
                (
                    error(request, StatusCode::BAD_REQUEST, "idempotency_error", why),
                    KeyReuse::OtherRequest,
                )
            } else if first.under_way.strong_count() > 0 {
                let why = "another request with this key is still in progress";
                (error(request, StatusCode::CONFLICT, "idempotency_error", why), KeyReuse::InUse)
            } else {
                let mut response = first.response.clone();
                response.headers_mut().insert(REPLAYED, HeaderValue::from_static("true"));
                (response, KeyReuse::Repeat)
            };
            return Handled { response, key_reuse: Some(reuse), under_way: None };
        }
        let under_way = Arc::new(());
        if canned.status().as_u16() < 400 {
            let first = First {
                request: asked,
                response: canned.clone(),
                under_way: Arc::downgrade(&under_way),
            };
            self.firsts.extend(key.map(|key| (key, first)));
            self.effects_of(request)
                .into_iter()
                .for_each(|(effect, key)| self.count(effect, key, permit));
        }
        Handled { response: canned, key_reuse: None, under_way: Some(under_way) }
    }

    pub fn real(
        &mut self,
        request: &HttpRequest,
        response: Response<Bytes>,
        permit: &Permit,
    ) -> Handled {
        let mut key_reuse = None;
        for (effect, key) in
            self.effects_of(request).into_iter().filter(|_| response.status().as_u16() < 400)
        {
            match key.as_ref().is_some_and(|key| self.is_repeat(effect, key, &response, permit)) {
                true => key_reuse = Some(KeyReuse::Repeat),
                false => self.count(effect, key, permit),
            }
        }
        Handled { response, key_reuse, under_way: None }
    }

    /// A reply is a repeat's if it says so, or is what this key got before. That shows something
    /// only while other keys get other replies, so what merely echoes the request is left out.
    fn is_repeat(
        &mut self,
        effect: usize,
        key: &HeaderValue,
        response: &Response<Bytes>,
        permit: &Permit,
    ) -> bool {
        if response.headers().get(REPLAYED).is_some_and(|said| said == "true") {
            return true;
        }
        let body = String::from_utf8_lossy(response.body());
        let id = serde_json::from_str::<Value>(&body)
            .ok()
            .and_then(|json| Some(json.get("id")?.to_string()));
        let reply =
            id.unwrap_or(body.into_owned()).replace(&*String::from_utf8_lossy(key.as_bytes()), "");
        let reply = permit.owner.as_ref().map(|(_, own)| own.unfill(&reply, "")).unwrap_or(reply);
        let was_sent =
            self.hits.iter().any(|hit| hit.effect == effect && hit.key.as_ref() == Some(key));
        match self.replies.insert((effect, reply), key.clone()) {
            None => false,
            Some(earlier) if earlier == key => true,
            Some(_) => {
                self.uncountable.insert(effect);
                was_sent
            }
        }
    }

    fn count(&mut self, effect: usize, key: Option<HeaderValue>, permit: &Permit) {
        let call = permit.release.call;
        self.hits.extend(permit.owner.as_ref().map(|&(message, _)| Hit {
            effect,
            message,
            call,
            key,
        }));
    }
}

/// The same for two requests that differ only in the order of their parameters.
fn parameters(request: &HttpRequest) -> String {
    let body = String::from_utf8_lossy(request.body());
    let body = match serde_json::from_str::<Value>(&body) {
        Ok(mut json) => {
            json.sort_all_objects();
            json.to_string()
        }
        Err(_) => body.split('&').sorted().join("&"),
    };
    // A multipart body is divided by a new random text each time.
    let kind = request.headers().get(hyper::header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let boundary = kind.and_then(|kind| Some(kind.split_once("boundary=")?.1.trim_matches('"')));
    let body = boundary.map(|boundary| body.replace(boundary, "")).unwrap_or(body);
    let query = request.uri().query().unwrap_or_default().split('&').sorted().join("&");
    format!("{} {} {query} {body}", request.method(), request.uri().path())
}
