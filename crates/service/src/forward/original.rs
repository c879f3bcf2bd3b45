//! The request that a proxy is asking about, with one spelling for each of its parts.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::http::{HeaderMap, HeaderName};
use percent_encoding::percent_decode;

const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
const URI: HeaderName = HeaderName::from_static("x-forwarded-uri");

/// Why a request cannot be counted. To guess would let its caller choose the limit.
#[derive(Debug, thiserror::Error)]
pub enum Unclear {
    #[error("the proxy did not send {0}")]
    Missing(HeaderName),
    #[error("{0} was sent more than once")]
    Repeated(HeaderName),
    /// Apps differ on whether `/a/../b` is under `/a`, and on when they decode and merge slashes.
    #[error("the path has a `..` segment")]
    Climbs,
}

/// The value of a header, unless it is absent or empty.
pub fn header<'h>(headers: &'h HeaderMap, name: &HeaderName) -> Result<Option<&'h [u8]>, Unclear> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (_, Some(_)) => Err(Unclear::Repeated(name.clone())),
        (value, None) => Ok(value.map(|it| it.as_bytes()).filter(|it| !it.is_empty())),
    }
}

/// The caller's address, or on IPv6 its /64. Each proxy appends its peer to `X-Forwarded-For`, so
/// it is read from the end, past `trusted_hops` of the operator's own. The caller wrote the rest.
pub fn address(headers: &HeaderMap, trusted_hops: u8) -> Result<String, Unclear> {
    let lines = headers.get_all(FOR).iter().rev();
    let hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let hop = hops.take(usize::from(trusted_hops) + 1).last().ok_or(Unclear::Missing(FOR))?;
    Ok(match parse_address(hop).map(|address| address.to_canonical()) {
        Some(IpAddr::V4(address)) => address.to_string(),
        Some(IpAddr::V6(address)) => {
            format!("{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64))
        }
        None => "unknown".into(),
    })
}

/// Some proxies add a port, or an IPv6 zone.
fn parse_address(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim().split('%').next()?;
    text.parse().or_else(|_| text.parse().map(|it: SocketAddr| it.ip())).ok()
}

pub fn method(headers: &HeaderMap) -> Result<Vec<u8>, Unclear> {
    Ok(header(headers, &METHOD)?.ok_or(Unclear::Missing(METHOD))?.to_ascii_uppercase())
}

/// The path, decoded, with single slashes and with no query or `.` segment.
pub fn path(headers: &HeaderMap) -> Result<Vec<u8>, Unclear> {
    let uri = header(headers, &URI)?.ok_or(Unclear::Missing(URI))?;
    let encoded = uri.split(|byte| b"?#".contains(byte)).next().unwrap_or_default();
    let decoded = Vec::from_iter(percent_decode(encoded));
    let mut path = Vec::with_capacity(decoded.len() + 1);
    for segment in decoded.split(|byte| b"/\\".contains(byte)) {
        if !path.ends_with(b"/") {
            path.push(b'/');
        }
        // To a servlet container, `..;x` is `..` too.
        match segment.split(|&byte| byte == b';').next() {
            Some(b"..") => return Err(Unclear::Climbs),
            Some(b"" | b".") => {}
            _ => path.extend(segment),
        }
    }
    Ok(path)
}
