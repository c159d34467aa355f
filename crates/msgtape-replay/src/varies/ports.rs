//! Ports of loopback addresses.

use super::Kind;
use super::site::{Found, Site, Start, leading};

const HOSTS: [&str; 4] = ["localhost:", "127.0.0.1:", "[::1]:", "0.0.0.0:"];

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    site.find("65535".len(), |Start { before, old, new, .. }| {
        let [old, new] = [old, new].map(|text| leading(text, u8::is_ascii_digit));
        let are_ports = old.parse::<u16>().is_ok() && new.parse::<u16>().is_ok();
        (are_ports && HOSTS.iter().any(|host| before.ends_with(host))).then_some((
            Kind::Port,
            old.len(),
            new.len(),
        ))
    })
}
