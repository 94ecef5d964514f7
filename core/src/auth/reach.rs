//! Where a server may send us. The URLs of discovery come from the server, which must not be able
//! to aim our requests at a network that it cannot reach itself. No I/O happens here.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::network::is_loopback;

/// How far inside an address is. A server may send us to its own zone, or outwards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Zone {
    Public,
    Private,
    Loopback,
    /// Link-local, which is where clouds keep credentials, and addresses of no single host.
    Forbidden,
}

impl Zone {
    pub(super) fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [127, ..] => Self::Loopback,
            [0 | 224..=255, ..] | [169, 254, ..] => Self::Forbidden,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            // Carrier-grade NAT, protocol assignments and benchmarking, all used for inner networks.
            [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let embedded = |high: u16, low: u16| Self::of_v4((u32::from(high) << 16 | u32::from(low)).into());
        match address.segments() {
            _ if address.is_loopback() => Self::Loopback,
            // NAT64 and 6to4 lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [0x2000..=0x3fff, ..] => Self::Public,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] | [0x64, 0xff9b, 1, ..] => Self::Private,
            _ => Self::Forbidden,
        }
    }

    /// The zone that a URL's host is in, if that shows without a lookup.
    pub(super) fn written_in(url: &Url) -> Option<Self> {
        match url.host()? {
            Host::Ipv4(address) => Some(Self::of(address.into())),
            Host::Ipv6(address) => Some(Self::of(address.into())),
            Host::Domain(_) => is_loopback(url).then_some(Self::Loopback),
        }
    }

    /// The zone of a server known by name. Its owner controls the name's addresses, so the outermost
    /// one counts, and no name earns the trust of loopback.
    pub(super) fn of_named(addresses: impl IntoIterator<Item = IpAddr>) -> Self {
        addresses.into_iter().map(Self::of).min().unwrap_or(Self::Public).min(Self::Private)
    }

    pub(super) fn may_reach(self, target: Self) -> bool {
        target <= self && target != Self::Forbidden
    }
}

/// Whether credentials may travel to `url`.
pub(crate) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zone(address: &str) -> Zone {
        Zone::of(address.parse().unwrap())
    }

    #[test]
    fn addresses_fall_in_their_zones_however_they_are_wrapped() {
        let cases = [
            (Zone::Public, "203.0.113.9 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::cb00:7109"),
            (Zone::Private, "10.1.2.3 172.16.0.1 172.31.9.9 192.168.1.1 100.64.0.1 fd00::1 ::ffff:10.0.0.1"),
            (Zone::Private, "64:ff9b::a00:1 2002:c0a8:101::"),
            (Zone::Loopback, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"),
            (Zone::Forbidden, "169.254.1.1 0.0.0.0 224.0.0.1 255.255.255.255 :: fe80::1 ff02::1 ::10.0.0.1"),
        ];
        for (expected, addresses) in cases {
            addresses.split(' ').for_each(|address| assert_eq!(zone(address), expected, "{address}"));
        }
    }

    #[test]
    fn a_server_can_send_us_outwards_but_never_inwards() {
        let zones = [Zone::Public, Zone::Private, Zone::Loopback, Zone::Forbidden];
        let reachable = |from: Zone| zones.into_iter().filter(|to| from.may_reach(*to)).collect::<Vec<_>>();
        assert_eq!(reachable(Zone::Public), zones[..1]);
        assert_eq!(reachable(Zone::Private), zones[..2]);
        assert_eq!(reachable(Zone::Loopback), zones[..3]);
        assert_eq!(reachable(Zone::Forbidden), zones[..3]);
    }

    #[test]
    fn a_name_gains_nothing_by_also_pointing_inwards() {
        let named = |addresses: &[&str]| Zone::of_named(addresses.iter().map(|it| it.parse().unwrap()));
        assert_eq!(named(&["10.0.0.1", "203.0.113.9"]), Zone::Public);
        assert_eq!(named(&["127.0.0.1"]), Zone::Private);
        assert_eq!(named(&[]), Zone::Public);
    }

    #[test]
    fn odd_spellings_of_an_address_are_seen_through() {
        for url in
            ["https://2130706433/", "https://0x7f.1/", "https://[::ffff:7f00:1]/", "https://a.localhost/"]
        {
            assert_eq!(Zone::written_in(&url.parse().unwrap()), Some(Zone::Loopback), "{url}");
        }
    }
}
