//! The parts of a base URL.

use std::fmt;
use std::net::IpAddr;

#[derive(Clone)]
pub(crate) struct BaseUrl {
    pub is_secure: bool,
    /// With any user name, password and port.
    pub authority: String,
    /// In lower case.
    pub host: String,
    /// Without a slash at its end.
    pub path: String,
    pub query: String,
}

impl BaseUrl {
    /// `None` unless `url` is an HTTP or HTTPS URL with a host.
    pub(crate) fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split('#').next()?.split_once("://")?;
        let is_secure = scheme.eq_ignore_ascii_case("https");
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let address = authority.rsplit('@').next()?;
        let host = match address.find(']') {
            Some(end) => &address[..=end],
            None => address.split(':').next()?,
        };
        let is_http = is_secure || scheme.eq_ignore_ascii_case("http");
        (is_http && !host.is_empty()).then(|| Self {
            is_secure,
            authority: authority.to_owned(),
            host: host.trim_end_matches('.').to_ascii_lowercase(),
            path: path.trim_end_matches('/').to_owned(),
            query: query.to_owned(),
        })
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.is_secure { "https" } else { "http" }
    }
}

/// Leaves out the password and the query, since either can hold a key.
impl fmt::Display for BaseUrl {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let address = self.authority.rsplit('@').next().unwrap_or_default();
        write!(out, "{}://{address}{}", self.scheme(), self.path)
    }
}

/// Whether a URL's host is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}
