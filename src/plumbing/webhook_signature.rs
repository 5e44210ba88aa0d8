//! Signs a webhook request as each provider does. `cairn watch` signs what it posts, and a live
//! trial signs its messages so that the handler's own signature check can stay on.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::Sha256;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    Stripe,
    Github,
    Shopify,
    StandardWebhooks,
}

impl Scheme {
    pub fn key(self, secret: &str) -> Result<Vec<u8>, String> {
        match self {
            Self::StandardWebhooks => STANDARD
                .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
                .map_err(|_| "a Standard Webhooks secret is base64, after its whsec_".into()),
            _ => Ok(secret.into()),
        }
    }

    /// The headers that sign `body`, the signature last. `id` is the message's, and `now` a Unix time.
    pub fn headers(
        self,
        secret: &str,
        body: &str,
        id: &str,
        now: i64,
    ) -> Vec<(&'static str, String)> {
        let mac = |text: &str| {
            let key = self.key(secret).unwrap_or_default();
            let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
            mac.chain_update(text).finalize().into_bytes()
        };
        match self {
            Self::Stripe => {
                let signature = hex::encode(mac(&format!("{now}.{body}")));
                vec![("stripe-signature", format!("t={now},v1={signature}"))]
            }
            Self::Github => {
                vec![("x-hub-signature-256", format!("sha256={}", hex::encode(mac(body))))]
            }
            Self::Shopify => vec![("x-shopify-hmac-sha256", STANDARD.encode(mac(body)))],
            Self::StandardWebhooks => vec![
                ("webhook-id", id.into()),
                ("webhook-timestamp", now.to_string()),
                (
                    "webhook-signature",
                    format!("v1,{}", STANDARD.encode(mac(&format!("{id}.{now}.{body}")))),
                ),
            ],
        }
    }
}
