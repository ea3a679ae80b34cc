//! Percent-encoding, with which text keeps to one word of a request or an attribute.

/// Writes each byte as `%XX`, unless it `is_plain`. Only ASCII may be that.
pub fn encode(text: &str, is_plain: impl Fn(u8) -> bool) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if is_plain(byte) {
            encoded.push(byte.into());
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}
