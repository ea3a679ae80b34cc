//! IP addresses in the values of parameters.

use std::net::{IpAddr, Ipv6Addr};

use crate::prelude::*;

/// A value such as `192.0.2.1` or `2001:db8::1/64`.
#[derive(Clone, Copy)]
pub struct AddressValue<'a> {
    pub address: IpAddr,
    /// What follows the slash.
    pub prefix: Option<&'a str>,
}

impl<'a> AddressValue<'a> {
    pub fn parse(value: &'a str) -> Option<Self> {
        let mut parts = value.splitn(2, '/');
        let address = parts.next()?.parse().ok()?;
        Some(Self {
            address,
            prefix: parts.next(),
        })
    }
}

pub fn with_prefix(address: impl ToString, prefix: Option<&str>) -> String {
    let address = address.to_string();
    match prefix {
        Some(prefix) => format!("{address}/{prefix}"),
        None => address,
    }
}

pub fn with_leading_zeros(address: Ipv6Addr) -> String {
    address
        .segments()
        .map(|segment| format!("{segment:04x}"))
        .join(":")
}

pub fn is_prefix_length(parameter: &Parameter) -> bool {
    ["mask", "prefix", "cidr"]
        .iter()
        .any(|word| parameter.name.contains(word))
}
