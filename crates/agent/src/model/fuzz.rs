//! The private parsers, for `tests/fuzz`. Nothing is sent anywhere.

use hyper::body::Bytes;
use reqwest::Response;

use super::{Client, Images, Prompt, Provider, Relay, Reply, anthropic, chat, responses};

impl Client {
    pub async fn read_reply(&self, response: Response) -> Option<Reply> {
        let (images, progress) = (Images::None, &drop);
        match self.endpoint.provider {
            Provider::Anthropic => self
                .read::<anthropic::Stream>(response, images, progress)
                .await
                .ok(),
            Provider::Openai => self
                .read::<responses::Stream>(response, images, progress)
                .await
                .ok(),
            _ => self
                .read::<chat::Stream>(response, images, progress)
                .await
                .ok(),
        }
    }

    pub fn write_request(&self, prompt: Prompt<'_>) -> Bytes {
        match self.endpoint.provider {
            Provider::Anthropic => anthropic::request(&self.options, prompt),
            Provider::Openai => responses::request(&self.options, prompt),
            _ => chat::request(&self.options, prompt),
        }
    }

    /// What a CLI gets of `response`.
    pub async fn relayed(&self, response: Response) -> Vec<u8> {
        let (mut relay, mut bytes) = (Relay::new(self, response), Vec::new());
        while let Some(piece) = relay.next().await {
            bytes.extend(piece.bytes);
        }
        bytes
    }
}
