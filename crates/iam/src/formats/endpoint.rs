//! The parts of an S3 URL, which some programs want one by one.

#[derive(Debug, Default, PartialEq)]
pub struct Endpoint<'a> {
    /// The whole URL, with no slash at its end.
    pub url: &'a str,
    /// The host, and the port if the URL has one.
    pub authority: &'a str,
    /// An IPv6 address keeps its brackets, so that a port can follow it.
    pub host: &'a str,
    /// The URL's port, or else the scheme's.
    pub port: &'a str,
    pub is_tls: bool,
}

impl<'a> Endpoint<'a> {
    pub fn parse(url: &'a str) -> Result<Self, String> {
        let invalid = || "the server's URL is not http(s)://host[:port]; ask its administrator to correct it";
        let url = url.trim_end_matches('/');
        let (is_tls, usual_port, authority) = match url.split_once("://") {
            Some(("https", authority)) => (true, "443", authority),
            Some(("http", authority)) => (false, "80", authority),
            _ => return Err(invalid().into()),
        };
        let (host, port) =
            authority.rsplit_once(':').filter(|it| !it.1.ends_with(']')).unwrap_or((authority, usual_port));
        if host.is_empty() || host.contains(['/', '@', '?', '#']) || port.parse::<u16>().is_err() {
            return Err(invalid().into());
        }
        Ok(Self { url, authority, host, port, is_tls })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_the_urls_or_else_the_schemes() {
        for (url, expected) in [
            ("https://minio.storage.svc", ("minio.storage.svc", "minio.storage.svc", "443", true)),
            ("http://minio/", ("minio", "minio", "80", false)),
            ("https://minio:9000", ("minio:9000", "minio", "9000", true)),
            ("http://[::1]", ("[::1]", "[::1]", "80", false)),
            ("https://[::1]:9000", ("[::1]:9000", "[::1]", "9000", true)),
        ] {
            let it = Endpoint::parse(url).unwrap();
            assert_eq!((it.authority, it.host, it.port, it.is_tls), expected);
        }
    }

    #[test]
    fn anything_but_a_scheme_a_host_and_a_port_is_refused() {
        for url in ["", "minio", "s3://minio", "https://", "https://:1", "http://a:b", "http://a/b", "http://u:p@a:1"] {
            assert!(Endpoint::parse(url).is_err(), "{url}");
        }
    }
}
