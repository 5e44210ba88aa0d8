//! The body that each kind of receiver takes, and which kind an address belongs to.

use std::fmt;

use clap::ValueEnum;
use regex::Regex;
use serde_json::json;
use url::Url;

use super::Alert;
use super::quote::{for_card, for_markdown};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Webhook,
    Slack,
    Mattermost,
    GoogleChat,
    Teams,
    Discord,
}

/// Matched against an address' host and path. A path alone counts where it is unmistakable, since
/// Mattermost runs on any host and Microsoft has several.
const ADDRESSES: [(Format, &str); 9] = [
    (Format::Slack, r"^hooks\.slack(-gov)?\.com/services/"),
    (Format::Slack, r"/services/T[A-Z0-9]+/B[A-Z0-9]+/\w+$"),
    (Format::Slack, r"^(\w+\.)?discord(app)?\.com/api/.*/slack$"),
    (Format::Mattermost, r"/hooks/[a-z0-9]{26}$"),
    (Format::GoogleChat, r"/v1/spaces/[^/]+/messages$"),
    (Format::Teams, r"/workflows/[^/]+/triggers/manual/paths/invoke$"),
    (Format::Teams, r"/webhook(b2)?/[^/]+/IncomingWebhook/"),
    (Format::Discord, r"^(\w+\.)?discord(app)?\.com/api(/v\d+)?/webhooks/\d+/[^/]+$"),
    (Format::Discord, r"/api(/v\d+)?/webhooks/\d{17,}/[^/]+$"),
];

/// Discord's flag for a message whose links get no preview.
const SUPPRESS_EMBEDS: u8 = 1 << 2;

impl Format {
    pub(super) fn of(url: &Url) -> Self {
        let address =
            [url.host_str().unwrap_or_default(), url.path().trim_end_matches('/')].concat();
        let fits = |pattern| Regex::new(pattern).expect("a valid pattern").is_match(&address);
        ADDRESSES.iter().find(|(_, pattern)| fits(pattern)).map_or(Self::Webhook, |it| it.0)
    }

    /// A chat gets only fields that it documents: Google Chat refuses any other, and Mattermost has
    /// its own meaning for `type`.
    pub(super) fn body(self, alert: &Alert) -> String {
        let markdown = || format!("{}\n{}", alert.sentence(for_markdown), alert.lesson_url());
        let body = match self {
            Self::Webhook => return serde_json::to_string(alert).expect("only string keys"),
            Self::Slack => json!({"text": alert.text, "unfurl_links": false}),
            Self::Mattermost | Self::GoogleChat => json!({"text": markdown()}),
            Self::Discord => json!({
                "content": markdown(),
                "allowed_mentions": {"parse": []},
                "flags": SUPPRESS_EMBEDS,
            }),
            Self::Teams => json!({
                "type": "message",
                "attachments": [{
                    "contentType": "application/vnd.microsoft.card.adaptive",
                    "contentUrl": null,
                    "content": {
                        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                        "type": "AdaptiveCard",
                        "version": "1.2",
                        "body": [{
                            "type": "RichTextBlock",
                            "inlines": [{"type": "TextRun", "text": alert.sentence(for_card)}],
                        }],
                        "actions": [{
                            "type": "Action.OpenUrl",
                            "title": "Read the lesson",
                            "url": alert.lesson_url(),
                        }],
                    },
                }],
            }),
        };
        body.to_string()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("none is hidden").get_name())
    }
}

#[cfg(test)]
mod tests {
    use super::Format::*;
    use super::*;

    #[test]
    fn a_chat_is_known_by_its_address_and_any_other_receiver_gets_the_event() {
        let flow = "workflows/643e/triggers/manual/paths/invoke?api-version=1&sig=x";
        for (format, address) in [
            (Slack, "hooks.slack.com/services/a/b/c"),
            (Mattermost, "example.org/chat/hooks/abcdefghijklmnopqrstuvwxy1"),
            (GoogleChat, "chat.googleapis.com/v1/spaces/AAAA-b_c/messages?key=k&token=t%3D"),
            (Teams, &format!("prod-1.westeurope.logic.azure.com:443/{flow}")),
            (Teams, &format!("a.api.powerplatform.com/powerautomate/automations/direct/{flow}")),
            (Teams, "example.webhook.office.com/webhookb2/a@b/IncomingWebhook/c/d"),
            (Discord, "discord.com/api/webhooks/1/a-b_c?thread_id=2"),
            (Discord, "canary.discordapp.com/api/v10/webhooks/1/a/"),
            (Slack, "discord.com/api/webhooks/1/a/slack"),
            // A Slack workflow takes its variables from the event's fields.
            (Webhook, "hooks.slack.com/triggers/T1/2/c"),
            (Webhook, "example.org/hooks/cairn"),
            (Webhook, "example.org/api/webhooks/7/cairn"),
            (Webhook, "example.org/?next=/v1/spaces/a/messages"),
        ] {
            let url = Url::parse(&format!("https://{address}")).unwrap();
            assert_eq!(Format::of(&url), format, "{address}");
        }
    }
}
