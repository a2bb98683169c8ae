//! Passes another program's request on with our key, and reads the reply as it goes by.

use bstr::ByteSlice;
use hyper::body::Bytes;
use reqwest::{Method, Response, header::HeaderMap};
use serde_json::Value;

use super::fault::{Fault, Images, error_body, is_about_spending};
use super::wire::{Fold, list, text};
use super::{Client, ModelError, Provider, Tokens, anthropic, responses};

/// How the names of the headers that go on begin. None picks an account or an encoding.
const SENT: &str = "anthropic-beta anthropic-version content-type openai-beta originator session-id thread-id \
    user-agent x-app x-claude- x-client-request-id x-codex- x-openai- x-stainless-";
const RETURNED: &str = "content-type request-id retry-after x-codex- x-request-id x-should-retry";
const MAX_LINE_BYTES: usize = 32 << 20;

/// A request that got no reply.
pub struct Setback {
    /// With its remedy.
    pub cause: String,
    /// How many in a row are worth another try.
    pub retries: u32,
    /// What the server said, where the request may pass without its images.
    pub about_images: Option<String>,
    pub status: u16,
    pub headers: HeaderMap,
    /// Without the key.
    pub body: Vec<u8>,
}

/// Whole lines of a reply.
#[derive(Default)]
pub struct Piece {
    pub bytes: Vec<u8>,
    pub text: String,
    /// On the piece that completes the reply.
    pub tokens: Option<Tokens>,
}

pub struct Relay<'a> {
    client: &'a Client,
    response: Response,
    unread: Vec<u8>,
    fold: Option<Reading>,
    /// What an error event in the stream has said.
    pub setback: Option<Setback>,
}

enum Reading {
    Messages(anthropic::Stream),
    Responses(responses::Stream),
}

impl Client {
    /// The one route that is relayed, under `/v1`.
    pub fn relayed_route(&self) -> &'static str {
        if self.endpoint.provider == Provider::Anthropic {
            "messages"
        } else {
            "responses"
        }
    }

    /// Why a request may not go on: we could not price it, or it would get round the network policy.
    pub fn objection(&self, body: &[u8]) -> Option<&'static str> {
        fn is_hosted(tool: &Value) -> bool {
            !matches!(
                text(&tool["type"]),
                "" | "custom" | "function" | "namespace" | "tool_search"
            ) || list(&tool["tools"]).iter().any(is_hosted)
        }
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let mut tools = list(&body["input"])
            .iter()
            .chain([&body])
            .flat_map(|holder| list(&holder["tools"]));
        if body["model"] != self.options.model || body["stream"] != true {
            Some("Only streamed requests for the run's model are passed on.")
        } else if tools.any(is_hosted) || !list(&body["mcp_servers"]).is_empty() {
            Some("Tools that run at the provider are not passed on.")
        } else {
            None
        }
    }

    pub async fn relay(
        &self,
        headers: &HeaderMap,
        is_beta: bool,
        body: Bytes,
        images: Images,
    ) -> Result<Relay<'_>, Setback> {
        let mut url = self.endpoint.route(self.relayed_route());
        if is_beta {
            url.query_pairs_mut().append_pair("beta", "true");
        }
        let sent = self
            .request(Method::POST, url)
            .headers(only(SENT, headers))
            .body(body)
            .send()
            .await;
        let mut response =
            sent.map_err(|error| Setback::from(Fault::transport(&self.endpoint, error)))?;
        if response.status().is_success() {
            return Ok(Relay::new(self, response));
        }
        let body = error_body(&mut response).await;
        let (status, headers, said) = (
            response.status().as_u16(),
            response.headers(),
            body.to_str_lossy(),
        );
        let mut setback = Setback::from(Fault::refusal(
            &self.endpoint,
            status,
            headers,
            &said,
            Images::None,
        ));
        if let Fault::Lasting(ModelError::Blind(said)) =
            Fault::refusal(&self.endpoint, status, headers, &said, images)
        {
            setback.about_images = Some(said);
        }
        if matches!(status, 400 | 413) && !is_about_spending(&said) {
            // The program may mend its own request: it compacts, or drops what a gateway does not know.
            setback.retries = 8;
        }
        Err(Setback {
            status,
            headers: only(RETURNED, headers),
            body: self.endpoint.without_key(&body),
            ..setback
        })
    }
}

impl<'a> Relay<'a> {
    pub(super) fn new(client: &'a Client, response: Response) -> Self {
        let fold = match client.endpoint.provider {
            Provider::Anthropic => Reading::Messages(Default::default()),
            _ => Reading::Responses(Default::default()),
        };
        Self {
            client,
            response,
            unread: Vec::new(),
            fold: Some(fold),
            setback: None,
        }
    }

    pub fn headers(&self) -> HeaderMap {
        only(RETURNED, self.response.headers())
    }

    /// `None` once the stream has ended, whole or not.
    pub async fn next(&mut self) -> Option<Piece> {
        let chunk = self
            .response
            .chunk()
            .await
            .ok()?
            .filter(|_| self.unread.len() < MAX_LINE_BYTES)?;
        let whole = chunk
            .rfind_byte(b'\n')
            .map_or(0, |last| self.unread.len() + last + 1);
        self.unread.extend(chunk);
        let (lines, mut piece) = (Vec::from_iter(self.unread.drain(..whole)), Piece::default());
        for line in lines.lines_with_terminator() {
            let data = line
                .strip_prefix(b"data:")
                .and_then(|data| serde_json::from_slice(data).ok());
            let event: Value = data.unwrap_or_default();
            if let Some(fault) = Fault::in_event(&self.client.endpoint, &event, Images::None) {
                self.setback = Some(fault.into());
                piece.bytes.extend(self.client.endpoint.without_key(line));
                continue;
            }
            piece.bytes.extend(line);
            self.fold = match self.fold.take() {
                Some(Reading::Messages(fold)) => piece.read(fold, &event).map(Reading::Messages),
                Some(Reading::Responses(fold)) => piece.read(fold, &event).map(Reading::Responses),
                None => None,
            };
        }
        Some(piece)
    }
}

impl Piece {
    /// Gives the fold back until the reply is whole.
    fn read<F: Fold>(&mut self, mut fold: F, event: &Value) -> Option<F> {
        self.text += &fold.push(event);
        if !fold.is_whole() {
            return Some(fold);
        }
        self.tokens = fold.finish().ok().and_then(|reply| reply.tokens);
        None
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        let retries = match fault {
            Fault::Passing { retries, .. } => retries,
            Fault::Lasting(ModelError::ContextOverflow) => 2,
            Fault::Lasting(ModelError::Fatal(_) | ModelError::Blind(_)) => 0,
        };
        let cause = fault.into_error().to_string();
        Self {
            body: cause.clone().into(),
            cause,
            retries,
            about_images: None,
            status: 502,
            headers: HeaderMap::new(),
        }
    }
}

fn only(starts: &str, headers: &HeaderMap) -> HeaderMap {
    (headers.iter())
        .filter(|(name, _)| {
            starts
                .split_whitespace()
                .any(|start| name.as_str().starts_with(start))
        })
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
