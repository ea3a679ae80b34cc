//! IP addresses in the values of parameters.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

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

/// The addresses that share a prefix.
#[derive(Clone, Copy, PartialEq)]
pub struct Network {
    first: u128,
    last: u128,
    pub prefix_length: u32,
}

impl Network {
    /// That of an address such as `192.0.2.1/24`. One without a prefix length is alone in its own.
    pub fn around(cidr: &str) -> Option<Self> {
        let AddressValue { address, prefix } = AddressValue::parse(cidr)?;
        let width: u32 = if address.is_ipv4() { 32 } else { 128 };
        let prefix_length = match prefix {
            Some(prefix) => prefix.parse().ok()?,
            None => width,
        };
        let host_bits = width.checked_sub(prefix_length)?;
        let host_mask = u128::MAX.unbounded_shr(128 - host_bits);
        Some(Self {
            first: to_number(address) & !host_mask,
            last: to_number(address) | host_mask,
            prefix_length,
        })
    }

    /// Whether a host of it may have the address. The first and the last are reserved.
    pub fn contains(self, address: IpAddr) -> bool {
        let number = to_number(address);
        self.first < number && number < self.last
    }

    /// A few addresses beside this one, those of the network first.
    pub fn hosts_near(self, address: IpAddr) -> impl Iterator<Item = IpAddr> {
        let mut hosts = [1, -1, 2, -2, 3, -3].map(|offset| shifted(address, offset));
        hosts.sort_by_key(|host| !self.contains(*host));
        hosts.into_iter()
    }
}

fn to_number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// The address that comes so many places after this one.
fn shifted(address: IpAddr, offset: i32) -> IpAddr {
    match address {
        IpAddr::V4(address) => {
            Ipv4Addr::from_bits(address.to_bits().wrapping_add_signed(offset)).into()
        }
        IpAddr::V6(address) => {
            Ipv6Addr::from_bits(address.to_bits().wrapping_add_signed(offset.into())).into()
        }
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
