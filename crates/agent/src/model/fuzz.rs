//! The private parsers, for `tests/fuzz`. Nothing is sent anywhere.

use hyper::body::Bytes;
use reqwest::Response;

use super::{Client, ImageState, Prompt, Relay, Reply};

impl Client {
    pub async fn read_reply(&self, response: Response) -> Option<Reply> {
        self.read(response, ImageState::None, &drop).await.ok()
    }

    pub fn write_request(&self, prompt: Prompt<'_>) -> Bytes {
        self.protocol.request(&self.options(), prompt)
    }

    /// What a CLI gets of `response`.
    pub async fn relayed(&self, response: Response) -> Vec<u8> {
        let mut relay = Relay::new(self, response);
        let mut bytes = Vec::new();
        while let Some(piece) = relay.next().await {
            bytes.extend(piece.bytes);
        }
        bytes
    }
}
