//! An ExternalTenant's URL, and the hosts that the administrator allows.
//!
//! A browser's URL parser repairs what it is given. This one refuses, so that the host that is checked is the host that
//! is called.

use std::{
    fmt,
    net::{Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use crate::names::{is_dns_label, scheme, service_port};

/// A scheme, a host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Whether the scheme is `https`.
    pub tls: bool,
    /// A name in lower case, or an IP address with no brackets.
    pub host: String,
    /// The URL's port, or else the scheme's.
    pub port: u16,
}

impl Endpoint {
    /// The error completes "spec.endpoint ...". It never quotes `url`, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let url = url.trim().to_ascii_lowercase();
        let (tls, rest) = match url.split_once("://") {
            Some(("https", rest)) => (true, rest),
            Some(("http", rest)) => (false, rest),
            _ => return Err("is not a URL; write it as https://host or http://host:port"),
        };
        if rest.contains('@') {
            return Err("holds credentials; move them to the Secret that credentialsSecret names");
        }
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        if authority.contains(['/', '?', '#']) {
            return Err("has more than a scheme, host and port; remove the rest, since MinIO serves at the root");
        }
        let (host, port) = host_and_port(authority)?;
        Ok(Self { tls, host, port: port.unwrap_or(service_port(tls)) })
    }

    /// `host:port`, as `--external-endpoints` takes it.
    pub fn authority(&self) -> String {
        format!("{}:{}", bracketed(&self.host), self.port)
    }
}

/// The URL, without the port if that is the scheme's own.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = if self.port == service_port(self.tls) { bracketed(&self.host) } else { self.authority() };
        write!(f, "{}://{authority}", scheme(self.tls))
    }
}

/// The value of `--external-endpoints`. It is empty by default, which allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowedHosts(Vec<AllowedHost>);

impl AllowedHosts {
    /// Whether some entry lets the operator call `endpoint`.
    pub fn allow(&self, endpoint: &Endpoint) -> bool {
        self.0.iter().any(|entry| entry.allows(endpoint))
    }
}

impl FromStr for AllowedHosts {
    type Err = &'static str;

    /// Reads entries with commas between them.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split(',').filter(|entry| !entry.trim().is_empty()).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// One entry of `--external-endpoints`: `host`, `host:port`, or either with `*.` for every name below a domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowedHost {
    host: String,
    is_domain: bool,
    /// `None` allows every port.
    port: Option<u16>,
}

impl AllowedHost {
    /// Whether the operator may call `endpoint`. Names are compared as text, and nothing is resolved.
    pub fn allows(&self, endpoint: &Endpoint) -> bool {
        let is_below = || endpoint.host.strip_suffix(&self.host).is_some_and(|rest| rest.ends_with('.'));
        self.port.is_none_or(|port| port == endpoint.port)
            && if self.is_domain { is_below() } else { endpoint.host == self.host }
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let domain = text.strip_prefix("*.");
        let parsed = host_and_port(domain.unwrap_or(&text)).ok().filter(|(host, _)| domain.is_none() || is_name(host));
        let (host, port) = parsed
            .ok_or("give a host with no scheme, such as nas.example.com, 192.0.2.7:9000 or *.storage.example.com")?;
        Ok(Self { host, is_domain: domain.is_some(), port })
    }
}

fn host_and_port(authority: &str) -> Result<(String, Option<u16>), &'static str> {
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => {
            let number = port.parse().ok().filter(|number| *number != 0 && !port.starts_with('+'));
            (host, Some(number.ok_or("has no valid port; give one from 1 to 65535, or none")?))
        }
        None => (authority, None),
    };
    let host = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().ok().map(|it| it.to_string()),
        None => (is_name(host) || host.parse::<Ipv4Addr>().is_ok()).then(|| host.into()),
    };
    Ok((host.ok_or("has no valid host; give a DNS name, an IPv4 address, or an IPv6 address in brackets")?, port))
}

/// HTTP clients read a host that ends in a number, such as `0x7f.1`, as an address.
fn is_name(host: &str) -> bool {
    let is_number = |label: &str| label.starts_with("0x") || label.chars().all(|c| c.is_ascii_digit());
    host.len() <= 253 && host.split('.').all(is_dns_label) && !host.rsplit('.').next().is_some_and(is_number)
}

fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_spelling() {
        for (url, expected) in [
            (" HTTPS://NAS.example.com:443/\n", "https://nas.example.com"),
            ("http://nas:443", "http://nas:443"),
            ("http://192.0.2.7:9000", "http://192.0.2.7:9000"),
            ("https://[2001:DB8:0::1]", "https://[2001:db8::1]"),
        ] {
            assert_eq!(Endpoint::parse(url).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn anything_but_a_scheme_a_host_and_a_port_is_refused_unquoted() {
        let hosts =
            ["", "a:hunter2@nas", "nas/b", "nas//", "nas?a", "nas#a", "nas\\.a", "na s", "n%61s", "näs", "nas."];
        let more = ["nas:", "nas:0", "nas:+1", "nas:65536", "::1", "[nas]", "0x7f.1", "2130706433", "010.0.0.1", "*.a"];
        let urls = hosts.into_iter().chain(more).map(|rest| format!("https://{rest}"));
        for url in urls.chain(["nas:9000", "ftp://nas"].map(String::from)) {
            assert!(!Endpoint::parse(&url).expect_err(&url).contains("hunter2"));
        }
    }

    #[test]
    fn an_entry_allows_only_what_it_names() {
        for (entry, url, expected) in [
            ("NAS.example.com", "http://nas.example.com:9000", true),
            ("nas.example.com", "https://a.nas.example.com", false),
            ("nas.example.com", "https://nas.example.com.example.org", false),
            ("nas:443", "https://nas", true),
            ("nas:443", "http://nas", false),
            ("*.example.com", "https://a.b.example.com", true),
            ("*.example.com", "https://example.com", false),
            ("*.example.com", "https://badexample.com", false),
            ("*.example.com:9000", "https://a.example.com", false),
            ("[2001:db8::1]:9000", "http://[2001:db8:0:0::1]:9000", true),
        ] {
            let allowed: AllowedHost = entry.parse().unwrap();
            assert_eq!(allowed.allows(&Endpoint::parse(url).unwrap()), expected, "{entry} {url}");
        }
        for mistake in ["", "*", "*.", "*.0.2.7", "*.192.0.2.7", "a.*.com", "https://nas", "192.0.2.0/24"] {
            assert!(mistake.parse::<AllowedHost>().is_err(), "{mistake}");
        }
    }
}
