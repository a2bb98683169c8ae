use serde::{Deserialize, Serialize};

/// A picture from a thread, for a model that can see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The URL under which the thread's text shows it.
    pub source: String,
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
    pub media_type: String,
    pub base64: String,
}
