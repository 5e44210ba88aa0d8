//! The modules that read untrusted bytes, compiled from Cairn's own files.
//!
//! Depending on the whole crate would instrument the server, the search engine and two databases,
//! none of which a target reaches, and would need the journal to be public.

// The rest of Cairn uses what seems unused here.
#![allow(dead_code, unused_imports, private_interfaces)]
#![forbid(unsafe_code)]

#[path = "../../src/identity/mod.rs"]
pub mod identity;
#[path = "../../src/log/mod.rs"]
pub mod log;
#[path = "../../templates/markdown/mod.rs"]
mod markdown;
#[path = "../../src/record/mod.rs"]
pub mod record;
#[path = "../../src/review/mod.rs"]
mod review;
#[path = "../../src/wire/mod.rs"]
pub mod wire;

#[path = "../../src/plumbing"]
mod plumbing {
    pub mod durable;
    pub mod spelled;
}

#[path = "../../src/store"]
mod store {
    mod error;
    pub mod journal;

    pub use error::{AtPath, StoreError, if_whole};
}

#[path = "../../src/trial"]
mod trial {
    mod error;

    pub mod live {
        mod call;

        pub mod egress {
            pub mod opening;
        }

        pub mod service {
            pub mod protocol;

            pub mod mysql {
                mod commits;
                mod login;
                pub mod packet;
                mod prepared;
                mod reply;
                mod session;
                mod shared;
                mod statement;
                pub mod wire;
            }

            pub mod postgres {
                mod statement;
                pub mod wire;
            }

            pub mod sql {
                pub mod catalog;
                pub mod statement;
            }

            pub mod redis {
                mod resp;
                pub mod wire;
            }

            pub mod smtp {
                pub mod dialogue;
            }
        }
    }

    pub mod schema {
        pub mod sql;
    }
}

/// Stands in for the one type that a trial's error takes from the PostgreSQL client.
mod postgres {
    pub type BadUrl = std::convert::Infallible;
}

pub mod drafts;
pub mod gateway;
pub mod journal;
pub mod mysql;
pub mod proxies;
pub mod render;
mod safe_html;
pub mod sql;
