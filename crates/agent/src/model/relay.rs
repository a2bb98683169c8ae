//! Passes another program's request on with our key, and reads the reply as it goes by.

use hyper::body::Bytes;
use reqwest::{Method, Response, header::HeaderMap};
use serde_json::Value;

use super::fault::{Fault, RETRIES};
use super::refusal::{ImageState, Refusal};
use super::wire::ReplyBuilder;
use super::{Client, Endpoint, ModelError, Reply, sse};

/// How the names of the request headers that go on begin. None picks an account or an encoding.
const REQUEST_HEADERS: &[&str] = &[
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "openai-beta",
    "originator",
    "session-id",
    "thread-id",
    "user-agent",
    "x-app",
    "x-claude-",
    "x-client-request-id",
    "x-codex-",
    "x-openai-",
    "x-stainless-",
];
/// How the names of the response headers that come back begin.
const RESPONSE_HEADERS: &[&str] = &[
    "content-type",
    "request-id",
    "retry-after",
    "x-codex-",
    "x-request-id",
    "x-should-retry",
];
const MAX_EVENT_BYTES: usize = 32 << 20;

/// Why a relayed request got no reply, and the HTTP answer that tells the program so.
pub struct RelayError {
    /// The cause and the remedy, for the user.
    pub message: String,
    /// How many such errors in a row are worth another try.
    pub retries: u32,
    /// The server's reason, where the request may pass without its images.
    pub images_refused: Option<String>,
    pub status: u16,
    pub headers: HeaderMap,
    /// The server's body, without the key.
    pub body: Vec<u8>,
}

/// The next whole events of a relayed reply.
#[derive(Default)]
pub struct Piece {
    /// What the program is sent.
    pub bytes: Vec<u8>,
    /// The model's text in those bytes.
    pub text: String,
    /// The whole reply, on the piece that completes it.
    pub reply: Option<Reply>,
}

/// A reply on its way from the provider to the program.
pub struct Relay<'a> {
    endpoint: &'a Endpoint,
    response: Response,
    reader: sse::Reader,
    /// `None` once the reply is whole.
    builder: Option<Box<dyn ReplyBuilder>>,
    /// What an error event in the stream has said.
    pub error: Option<RelayError>,
}

impl Client {
    /// The one route that is relayed, under `/v1`.
    pub fn relayed_route(&self) -> &'static str {
        self.protocol.route()
    }

    /// Whether a program is to ask for summaries of the model's thinking. A server may refuse them.
    pub fn narrates(&self) -> bool {
        self.options().narrates
    }

    /// Sends a program's request with our key, and returns once its reply has begun.
    pub async fn relay(
        &self,
        headers: &HeaderMap,
        is_beta: bool,
        body: Bytes,
        images: ImageState,
    ) -> Result<Relay<'_>, RelayError> {
        let mut url = self.endpoint.route(self.relayed_route());
        if is_beta {
            url.query_pairs_mut().append_pair("beta", "true");
        }
        let mut headers = keep_headers(headers, REQUEST_HEADERS);
        // The program's headers replace ours of the same name, and both sets of features are wanted.
        for features in self.headers.get_all("anthropic-beta") {
            headers.append("anthropic-beta", features.clone());
        }
        let response = self
            .request(Method::POST, url)
            .headers(headers)
            .body(body)
            .send()
            .await
            .map_err(|error| Fault::transport(&self.endpoint, error))?;
        if !response.status().is_success() {
            let refusal = Refusal::read(response).await;
            if refusal.status == 400
                && regex::regex!("reasoning.summar").is_match(&refusal.explanation())
            {
                self.options().narrates = false;
            }
            return Err(RelayError::refused(&refusal, &self.endpoint, images));
        }
        Ok(Relay::new(self, response))
    }
}

impl<'a> Relay<'a> {
    pub(super) fn new(client: &'a Client, response: Response) -> Self {
        Self {
            endpoint: &client.endpoint,
            response,
            reader: sse::Reader::default(),
            builder: Some(client.protocol.reply_builder()),
            error: None,
        }
    }

    /// The headers that the program is sent.
    pub fn headers(&self) -> HeaderMap {
        keep_headers(self.response.headers(), RESPONSE_HEADERS)
    }

    /// The next piece, or `None` once the stream has ended, whole or not.
    pub async fn next(&mut self) -> Option<Piece> {
        let Ok(Some(chunk)) = self.response.chunk().await else {
            return None;
        };
        if self.reader.held_bytes() >= MAX_EVENT_BYTES {
            return None;
        }
        let mut piece = Piece::default();
        for event in self.reader.push(&chunk) {
            self.pass_on(&event, &mut piece);
        }
        Some(piece)
    }

    /// Adds one event to `piece`. Errors lose the key, and so does whatever we cannot read.
    fn pass_on(&mut self, event: &sse::Event, piece: &mut Piece) {
        let Ok(data) = serde_json::from_slice::<Value>(&event.data) else {
            piece.bytes.extend(self.endpoint.without_key(&event.raw));
            return;
        };
        if let Some(refusal) = Refusal::in_event(&data) {
            self.error = Some(refusal.fault(self.endpoint, ImageState::None).into());
            piece.bytes.extend(self.endpoint.without_key(&event.raw));
            return;
        }
        piece.bytes.extend(&event.raw);
        let Some(mut builder) = self.builder.take() else {
            return;
        };
        piece.text += &builder.push(&data);
        if !builder.is_whole() {
            self.builder = Some(builder);
        } else {
            piece.reply = builder.finish().ok();
        }
    }
}

impl RelayError {
    /// The error for an HTTP refusal, which the program gets as the server sent it.
    fn refused(refusal: &Refusal, endpoint: &Endpoint, images: ImageState) -> Self {
        let mut error = Self::from(refusal.fault(endpoint, ImageState::None));
        if let Fault::Permanent(ModelError::ImagesRefused(reason)) = refusal.fault(endpoint, images)
        {
            error.images_refused = Some(reason);
        }
        let is_final = refusal.is_about_spending() || refusal.is_policy_block();
        if matches!(refusal.status, 400 | 413) && !is_final {
            // The program may mend its own request: it compacts, or drops what a gateway does not
            // know.
            error.retries = RETRIES;
        }
        error.status = refusal.status;
        error.headers = keep_headers(&refusal.headers, RESPONSE_HEADERS);
        error.body = endpoint.without_key(&refusal.body);
        error
    }
}

impl From<Fault> for RelayError {
    fn from(fault: Fault) -> Self {
        let retries = match &fault {
            Fault::Transient(fault) => fault.retries,
            Fault::Permanent(ModelError::ContextOverflow | ModelError::StaleThinking) => 2,
            Fault::Permanent(ModelError::Fatal(_) | ModelError::ImagesRefused(_)) => 0,
        };
        let message = fault.into_error().to_string();
        Self {
            body: message.clone().into(),
            message,
            retries,
            images_refused: None,
            status: 502,
            headers: HeaderMap::new(),
        }
    }
}

/// The headers whose names start with one of `prefixes`.
fn keep_headers(headers: &HeaderMap, prefixes: &[&str]) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers {
        if prefixes
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
        {
            kept.append(name, value.clone());
        }
    }
    kept
}
