//! A plan as it is written. docs/live-trials.md explains every key.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess, Visitor};

use crate::plumbing::webhook_signature::Scheme;
use crate::trial::transcript::Promise;

/// What to run on each service, by its name, or under `command` in the shell.
pub type Actions = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub waive: Vec<String>,
    #[serde(default)]
    pub ignore: Vec<String>,
    #[serde(default)]
    pub worker: Worker,
    pub consumer: Option<Consumer>,
    #[serde(default)]
    pub services: BTreeMap<String, TextOr<StandIn>>,
    pub message: Message,
    #[serde(default)]
    pub effects: BTreeMap<String, Effect>,
    #[serde(default)]
    pub time: Time,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Worker {
    pub run: Option<String>,
    pub env: BTreeMap<String, Scalar>,
    pub ignore: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consumer {
    pub run: String,
    #[serde(default)]
    pub env: BTreeMap<String, Scalar>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct StandIn {
    pub reply: Option<String>,
    pub status: Option<u16>,
    pub headers: BTreeMap<String, Scalar>,
    pub routes: BTreeMap<String, TextOr<Reply>>,
    pub host: Option<toml::Value>,
    pub protocol: Option<String>,
    pub url: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub reply: Option<String>,
    pub status: Option<u16>,
    #[serde(default)]
    pub headers: BTreeMap<String, Scalar>,
}

/// It repeats the keys of [`Sending`], since a flattened table could not name a misspelt key.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Message {
    pub prepare: Actions,
    pub request: Option<String>,
    pub headers: BTreeMap<String, Scalar>,
    pub body: Option<String>,
    pub body_file: Option<String>,
    pub sign: Option<Sign>,
    pub ack: Option<Vec<u16>>,
    pub command: Option<String>,
    pub drain: Option<String>,
    pub twin: Option<Sending>,
    pub later: Option<Sending>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sending {
    pub request: Option<String>,
    pub headers: BTreeMap<String, Scalar>,
    pub body: Option<String>,
    pub body_file: Option<String>,
    pub sign: Option<Sign>,
    pub ack: Option<Vec<u16>>,
    pub command: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub scheme: Scheme,
    pub secret: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Effect {
    pub on: Option<String>,
    pub count: Option<String>,
    pub command: Option<String>,
    pub request: Option<String>,
    pub key_header: Option<String>,
    pub to: Option<String>,
    pub subject: Option<String>,
    pub promise: Promise,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Time {
    pub lease: Option<Scalar>,
    pub advance: Actions,
    pub silence: Option<Scalar>,
    pub limit: Option<Scalar>,
}

/// Text, or a number or boolean that was written without quotes.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Scalar(pub String);

impl TryFrom<toml::Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Integer(number) => Ok(Self(number.to_string())),
            toml::Value::Boolean(truth) => Ok(Self(truth.to_string())),
            _ => Err("expected text in quotes"),
        }
    }
}

/// Serde's own untagged enums would hide which key of the table was misspelt.
pub enum TextOr<T> {
    Text(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("text in quotes, or a table such as { reply = '{}' }")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.into()))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(TextOr::Table)
            }
        }

        deserializer.deserialize_any(Either(std::marker::PhantomData))
    }
}
