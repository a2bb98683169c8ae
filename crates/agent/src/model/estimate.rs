//! Token counts for what no provider has counted.

pub const BYTES_PER_TOKEN: u64 = 4;
/// The cost of an image. Providers scale it down, so a screenshot costs about this whatever its
/// bytes.
pub const IMAGE_TOKENS: u64 = 1600;

pub fn tokens(bytes: usize) -> u64 {
    bytes as u64 / BYTES_PER_TOKEN
}
