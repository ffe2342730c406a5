//! The address of another site. Only MinIO connects to it: no client is ever made from one.

use std::fmt;

use reqwest::Url;

/// Two addresses are equal when they lead to the same place, however they were spelled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    pub secure: bool,
    /// In lower case, with the port unless that is the scheme's own.
    pub host: String,
}

impl Remote {
    /// The error says what is wrong without quoting `url`, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("is not a URL; write it as https://host or http://host:port")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("holds credentials; move them to the Secret");
        }
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err("has more than a scheme, host and port; give the bucket in its own field");
        }
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Self { secure: url.scheme() == "https", host: format!("{}{port}", url.host_str().unwrap_or_default()) })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.secure { "https" } else { "http" }, self.host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_does_not_matter_but_scheme_and_port_do() {
        let text = |url| Remote::parse(url).unwrap().to_string();
        assert_eq!(text(" HTTPS://DR.example.com:443/\n"), "https://dr.example.com");
        assert_eq!(text("http://dr.example.com:443"), "http://dr.example.com:443");
        assert_eq!(text("http://[::1]:9000"), "http://[::1]:9000");
    }

    #[test]
    fn only_a_scheme_host_and_port_are_taken() {
        for url in ["", "dr.example.com", "dr:9000", "ftp://dr", "https://", "https://a:b@dr", "https://dr/logs"] {
            assert!(Remote::parse(url).is_err(), "{url}");
        }
    }
}
