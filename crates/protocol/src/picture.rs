//! Whether bytes are a picture that a model takes. When it refuses one, the run loses them all.

use anyhow::{Context, bail, ensure};
use imagesize::ImageType;

/// The largest that providers take: 5 MB in base64.
pub const MOST_BYTES: usize = 3_750_000;
const MOST_PIXELS: usize = 8_000;

const BROKEN: &str = "it is broken or cut off";

/// The media type of a picture. An error says why a model would refuse it.
pub fn media_type(bytes: &[u8]) -> anyhow::Result<&'static str> {
    let (media_type, is_whole) = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => ("image/png", is_whole_png(bytes)),
        Ok(ImageType::Jpeg) => ("image/jpeg", is_whole_jpeg(bytes)),
        Ok(ImageType::Gif) => ("image/gif", bytes.ends_with(b"\0;")),
        Ok(ImageType::Webp) => ("image/webp", is_whole_webp(bytes)),
        _ => bail!("it is not a PNG, JPEG, GIF or WebP"),
    };
    ensure!(is_whole, BROKEN);
    let size = imagesize::blob_size(bytes).ok().context(BROKEN)?;
    ensure!(size.width > 0 && size.height > 0, BROKEN);
    ensure!(
        size.width.max(size.height) <= MOST_PIXELS,
        "it is over {MOST_PIXELS} pixels wide or high"
    );
    Ok(media_type)
}

/// Whether a PNG has sound chunks up to the one that ends it.
fn is_whole_png(bytes: &[u8]) -> bool {
    const SIGNATURE_BYTES: usize = 8;
    let mut rest = bytes.get(SIGNATURE_BYTES..).unwrap_or_default();
    while let Some((chunk, after)) = split_png_chunk(rest) {
        if chunk == b"IEND" {
            return true;
        }
        rest = after;
    }
    false
}

/// The first chunk's type and data, and the bytes after it. `None` if it is cut off or fails its checksum.
fn split_png_chunk(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    const TYPE_BYTES: usize = 4;
    let (data_length, rest) = bytes.split_first_chunk()?;
    let data_length = u32::from_be_bytes(*data_length) as usize;
    let (chunk, rest) = rest.split_at_checked(data_length.checked_add(TYPE_BYTES)?)?;
    let (checksum, rest) = rest.split_first_chunk()?;
    if crc32fast::hash(chunk) != u32::from_be_bytes(*checksum) {
        return None;
    }
    Some((chunk, rest))
}

/// Whether a JPEG's end marker follows its last scan. An embedded thumbnail has both too.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: [u8; 2] = [0xff, 0xda];
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    let last = |marker: [u8; 2]| bytes.windows(2).rposition(|pair| pair == marker);
    last(END_OF_IMAGE) > last(START_OF_SCAN)
}

/// Whether a WebP is as long as its header says.
fn is_whole_webp(bytes: &[u8]) -> bool {
    let Some(after_name) = bytes.get("RIFF".len()..) else {
        return false;
    };
    let Some((length, content)) = after_name.split_first_chunk() else {
        return false;
    };
    u32::from_le_bytes(*length) as usize <= content.len()
}
