//! Stands between a CLI and its model: holds it to the limits, adds the key, and counts what is
//! used.

use anyhow::Result;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Request,
    body::{Bytes, Frame},
    header::HeaderMap,
};
use pullwright_protocol::Event;
use tokio::sync::{mpsc, oneshot};

use super::{
    Invocation, Shutdown,
    images::strip,
    server::{Response, refuse, respond},
    transcript::{Entry, RESUME},
};
use crate::{
    Directive, Meter, Outcome,
    billing::Bill,
    images,
    model::{ImageState, Relay, RelayError, Reply, Stop, Tokens, estimate},
};

/// A CLI's request for the model.
pub struct ModelRequest {
    pub request: Request<Bytes>,
    /// Where the response goes. The server turns one that is dropped into a refusal.
    pub responder: oneshot::Sender<Response>,
}

/// The only way from one CLI process to the model.
pub struct Broker<'a> {
    invocation: &'a Invocation<'a>,
    pub meter: &'a mut Meter,
    /// Why the last request got no reply.
    pub last_error: Option<String>,
    /// What the user is told, where the last reply was a refusal.
    pub refusal: Option<String>,
    /// The model that was last asked.
    model: Option<String>,
    errors_in_a_row: u32,
}

impl<'a> Broker<'a> {
    pub fn new(invocation: &'a Invocation<'a>, meter: &'a mut Meter) -> Self {
        Self {
            invocation,
            meter,
            last_error: None,
            refusal: None,
            model: None,
            errors_in_a_row: 0,
        }
    }

    /// Serves one request at a time, so that none can pass a limit that another has reached.
    pub async fn serve(&mut self, mut requests: mpsc::Receiver<ModelRequest>) -> Result<()> {
        while let Some(request) = requests.recv().await {
            let _ = self.invocation.first_request.set(());
            if self.may_go_on().await? {
                self.forward(request).await?;
            }
        }
        Ok(())
    }

    /// Whether the limits and the host allow another model call. Begins the shutdown if not.
    async fn may_go_on(&mut self) -> Result<bool> {
        let invocation = self.invocation;
        if invocation.is_shutting_down() {
            return Ok(false);
        }
        let directive = match self.meter.exhausted() {
            Some(limit) => Directive::Stop(limit),
            None => invocation.host.directive().await?,
        };
        match directive {
            Directive::Continue => {
                if let Some(warning) = self.meter.take_warning(invocation.tools.goal) {
                    invocation.shut_down(Shutdown::Restart(warning));
                }
            }
            Directive::Guidance(text) | Directive::Notice(text) => {
                invocation.shut_down(Shutdown::Restart(text))
            }
            Directive::Stop(cause) => invocation.stop(cause),
            Directive::Pause => invocation.shut_down(Shutdown::Finish(Outcome::Paused)),
        }
        Ok(!invocation.is_shutting_down())
    }

    async fn forward(&mut self, model_request: ModelRequest) -> Result<()> {
        let ModelRequest { request, responder } = model_request;
        let invocation = self.invocation;
        match invocation.cli.client.admit(request.body()) {
            Ok(model) => self.turn_to(model).await?,
            Err(objection) => {
                let _ = responder.send(refuse(400, objection));
                return Ok(());
            }
        }
        let narrated = invocation.cli.client.narrates();
        // Before the save, which holds the transcript.
        let images = image_state(invocation).await;
        // The last turn's checkpoint is taken while the model thinks.
        let save = async {
            if invocation.has_reply() {
                invocation.save(None).await?;
            }
            Ok(())
        };
        let (relayed, ()) = tokio::try_join!(relay(invocation, &request, images), save)?;
        match relayed {
            Ok(relay) => {
                let (response, sender) = streamed_response(relay.headers());
                let _ = responder.send(response);
                self.stream(relay, sender, request.body()).await?;
            }
            Err(_) if narrated && !invocation.cli.client.narrates() => {
                invocation.shut_down(Shutdown::Restart(RESUME.into()));
            }
            Err(error) => {
                if self.count_error(&error).await? == Retry::Allowed {
                    let mut response = respond(error.status, error.body);
                    response.headers_mut().extend(error.headers);
                    let _ = responder.send(response);
                }
            }
        }
        Ok(())
    }

    /// Notes which model is asked. Claude Code turns to another where one refuses.
    async fn turn_to(&mut self, model: String) -> Result<()> {
        if self.refusal.is_some() && self.model.as_ref() != Some(&model) {
            let note = format!("The work goes on with {model}.");
            self.invocation.host.emit(Event::note(note)).await?;
        }
        self.model = Some(model);
        Ok(())
    }

    /// Passes a reply on and counts it. Reads to the end even where the CLI has hung up, since the
    /// reply is paid for.
    async fn stream(
        &mut self,
        mut relay: Relay<'_>,
        cli: mpsc::UnboundedSender<Bytes>,
        request: &Bytes,
    ) -> Result<()> {
        let mut text_bytes = 0;
        let mut is_counted = false;
        while let Some(piece) = relay.next().await {
            text_bytes += piece.text.len();
            if !piece.text.is_empty() {
                let content = piece.text;
                self.invocation.host.emit(Event::Delta { content }).await?;
            }
            // Before the CLI has the reply's end, on which it may leave.
            if let Some(reply) = piece.reply {
                is_counted = true;
                self.count_reply(&reply, request, text_bytes).await?;
            }
            let _ = cli.send(piece.bytes.into());
        }
        if let Some(error) = relay.error {
            self.count_error(&error).await?;
        } else if !is_counted {
            self.count_reply(&Reply::default(), request, text_bytes)
                .await?;
        }
        Ok(())
    }

    async fn count_reply(
        &mut self,
        reply: &Reply,
        request: &Bytes,
        text_bytes: usize,
    ) -> Result<()> {
        let invocation = self.invocation;
        invocation.note_reply();
        self.last_error = None;
        self.errors_in_a_row = 0;
        let catalog = &invocation.cli.client.catalog;
        let price = self
            .model
            .as_ref()
            .and_then(|model| catalog.facts(model).price);
        let bill = Bill {
            reply,
            // It reads the whole request, so it is made only where it is needed.
            estimate: reply
                .tokens
                .unwrap_or_else(|| estimate_usage(request, text_bytes)),
            price: price.or(self.meter.price()),
            catalog,
        };
        bill.settle(self.meter, invocation.host).await?;

        let refusal = (reply.stop == Stop::Refused).then(|| reply.refusal());
        if let Some(new) = refusal.as_ref().filter(|_| self.refusal.is_none()) {
            invocation.host.emit(Event::note(new)).await?;
        }
        self.refusal = refusal;
        Ok(())
    }

    /// Counts an error, with a note unless it repeats the last. One too many stops the work.
    async fn count_error(&mut self, error: &RelayError) -> Result<Retry> {
        self.errors_in_a_row += 1;
        if self.errors_in_a_row > error.retries {
            let outcome = Outcome::Unserved(error.message.clone());
            self.invocation.shut_down(Shutdown::Finish(outcome));
            return Ok(Retry::Refused);
        }
        if self.last_error.as_ref() != Some(&error.message) {
            self.last_error = Some(error.message.clone());
            let note = Event::note(error.message.clone());
            self.invocation.host.emit(note).await?;
        }
        Ok(Retry::Allowed)
    }
}

/// Whether the CLI may try again after an error.
#[derive(PartialEq)]
enum Retry {
    Allowed,
    Refused,
}

/// The state of the images in the next request: `None` once the model has refused them.
async fn image_state(invocation: &Invocation<'_>) -> ImageState {
    let transcript = invocation.transcript.lock().await;
    if transcript.images_refused {
        ImageState::None
    } else if transcript.session.is_some() || invocation.has_reply() {
        ImageState::Seen
    } else {
        ImageState::Untried
    }
}

/// Sends a request, and again without its images if they are refused. A CLI's session keeps its
/// images, so from then on they are taken out of each request.
async fn relay<'a>(
    invocation: &'a Invocation<'_>,
    request: &Request<Bytes>,
    images: ImageState,
) -> Result<Result<Relay<'a>, RelayError>> {
    let client = &invocation.cli.client;
    let is_beta = request.uri().query() == Some("beta=true");
    let send = |body, images| client.relay(request.headers(), is_beta, body, images);
    if images == ImageState::None {
        return Ok(send(strip(request.body()).body, images).await);
    }
    let error = match send(request.body().clone(), images).await {
        Ok(relay) => return Ok(Ok(relay)),
        Err(error) => error,
    };
    let Some(reason) = &error.images_refused else {
        return Ok(Err(error));
    };
    let stripped = strip(request.body());
    if stripped.images == 0 {
        return Ok(Err(error));
    }
    match send(stripped.body, ImageState::None).await {
        Ok(relay) => {
            invocation
                .transcript
                .lock()
                .await
                .append(Entry::ImagesRefused);
            invocation.host.emit(images::dropped(reason)).await?;
            Ok(Ok(relay))
        }
        // The images were not the cause, and the CLI may know what to do about the first refusal.
        Err(second) if second.status == 400 => Ok(Err(error)),
        Err(second) => Ok(Err(second)),
    }
}

/// A response, and the sender of its body. The body ends when the sender is dropped.
fn streamed_response(headers: HeaderMap) -> (Response, mpsc::UnboundedSender<Bytes>) {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let pieces = stream::poll_fn(move |context| receiver.poll_recv(context));
    let frames = pieces.map(|bytes: Bytes| Ok(Frame::data(bytes)));
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    *response.headers_mut() = headers;
    (response, sender)
}

/// The usage of a reply that reports none.
fn estimate_usage(request: &Bytes, reply_bytes: usize) -> Tokens {
    let stripped = strip(request);
    Tokens {
        input: estimate::tokens(stripped.body.len()) + stripped.images * estimate::IMAGE_TOKENS,
        output: estimate::tokens(reply_bytes),
        ..Tokens::default()
    }
}
