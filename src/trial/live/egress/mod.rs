//! What a program sends to other machines.
//!
//! Each actor has a [`gateway`] on loopback, to which its [`environment`] leads every client that it
//! can. A host that the plan names goes on to its service, with a certificate from the trial's
//! [`authority`]. Any other is [`refused`].

pub mod authority;
mod environment;
pub mod gateway;
mod opening;
pub mod refused;

use std::io;
use std::sync::Arc;

use self::authority::Authority;
use self::environment::Environment;
pub use self::environment::keeping_preloads;
use self::refused::Refusals;
use super::plan::Plan;

/// What the gateways of one trial share.
pub struct Egress {
    pub authority: Arc<Authority>,
    pub environment: Environment,
    pub refusals: Refusals,
    /// The names that stand for loopback on this machine.
    local_names: Vec<String>,
}

impl Egress {
    pub fn new(plan: &Plan) -> io::Result<Self> {
        let authority = Arc::new(Authority::new()?);
        // No name server is asked, since a trial must also work, and quickly, without one.
        let mut local_names =
            loopback_names(&std::fs::read_to_string("/etc/hosts").unwrap_or_default());
        local_names.retain(|name| plan.service_at(name, None).is_none());
        let environment = Environment::new(&authority, &local_names)?;
        Ok(Self { authority, environment, refusals: Refusals::default(), local_names })
    }
}

fn loopback_names(hosts: &str) -> Vec<String> {
    // A list that blocks advertisers may give thousands, and they must fit in a variable.
    const MAX_NAMES: usize = 200;
    let lines = hosts.lines().map(|line| line.split('#').next().unwrap_or_default());
    let names = lines.flat_map(|line| {
        let mut words = line.split_whitespace();
        let address = words.next().and_then(|word| word.parse::<std::net::IpAddr>().ok());
        words.filter(move |_| address.is_some_and(|it| it.is_loopback()))
    });
    names.take(MAX_NAMES).map(str::to_ascii_lowercase).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_names_for_loopback_are_local() {
        let hosts = "127.0.0.1\tlocalhost DB # old\r\n10.0.0.5 api\n# 127.0.0.1 gone\n::1 six\n";
        assert_eq!(super::loopback_names(hosts), ["localhost", "db", "six"]);
    }
}
