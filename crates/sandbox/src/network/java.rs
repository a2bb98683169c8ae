//! The JVM reads neither the proxy's variables nor a PEM file, so it gets options and a key store.

use base64::prelude::*;

use super::PROXY_PORT;

/// Where a sandbox finds the operator's certificates, in Java's format.
pub const TRUST_STORE: &str = "/var/tmp/.pullwright-certificates.jks";

/// The value of `JAVA_TOOL_OPTIONS`.
pub fn options(has_certificates: bool) -> String {
    let mut options = Vec::new();
    for scheme in ["http", "https"] {
        options.push(format!(
            "-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}"
        ));
    }
    // Since version 3.9, Maven heeds those only when it is told to.
    options.push("-Daether.connector.http.useSystemProperties=true".into());
    if has_certificates {
        options.push(format!("-Djavax.net.ssl.trustStore={TRUST_STORE}"));
    }
    options.join(" ")
}

/// A JKS file that trusts the certificates of a PEM bundle. It has no password, so it needs no checksum.
pub fn trust_store(pem: &[u8]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;

    let pem = String::from_utf8_lossy(pem);
    let decode = |block: &str| {
        let text = block.split('-').next()?;
        BASE64_STANDARD
            .decode(String::from_iter(text.split_whitespace()))
            .ok()
    };
    let mut certificates =
        Vec::from_iter(pem.split("-----BEGIN CERTIFICATE-----").filter_map(decode));
    // One that is not even a sequence in DER would make Java refuse them all.
    certificates.retain(|der| der.starts_with(&[0x30, 0x82]));

    let mut store = Vec::new();
    for number in [MAGIC, VERSION, certificates.len() as u32] {
        store.extend(number.to_be_bytes());
    }
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    for (alias, der) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias.to_string()));
        let date = 0u64;
        store.extend(date.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((der.len() as u32).to_be_bytes());
        store.extend(der);
    }
    store
}
