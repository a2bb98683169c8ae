//! Stands between a CLI and its model: holds it to the limits, adds the key, and counts what is used.

use anyhow::Result;
use futures::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Request,
    body::{Bytes, Frame},
};
use pullwright_protocol::Event;
use tokio::sync::mpsc;

use super::{
    Ending, Work,
    images::strip,
    server::{Asked, Response, refuse, respond},
    transcript::Entry,
};
use crate::{
    Directive, Meter, Outcome, images,
    model::{Images, Relay, Setback, Tokens, estimate},
};

pub struct Broker<'a> {
    work: &'a Work<'a>,
    pub meter: &'a mut Meter,
    /// Why the last request got no reply.
    pub setback: Option<String>,
    setbacks: u32,
}

impl<'a> Broker<'a> {
    pub fn new(work: &'a Work<'a>, meter: &'a mut Meter) -> Self {
        Self {
            work,
            meter,
            setback: None,
            setbacks: 0,
        }
    }

    /// One request at a time, so that none can pass a limit that another has reached.
    pub async fn serve(&mut self, mut requests: mpsc::Receiver<Asked>) -> Result<()> {
        while let Some(asked) = requests.recv().await {
            let _ = self.work.asked.set(());
            self.check().await?;
            if self.work.ending.get().is_none() {
                self.forward(asked).await?;
            }
        }
        Ok(())
    }

    async fn check(&mut self) -> Result<()> {
        if self.work.ending.get().is_some() {
            return Ok(());
        }
        let cue = match self.meter.exhausted() {
            Some(limit) => Directive::Stop(limit),
            None => self.work.host.directive().await?,
        };
        match cue {
            Directive::Continue => {}
            Directive::Guidance(text) => self.work.end(Ending::Guidance(text)),
            Directive::Stop(cause) => self.work.end(Ending::Outcome(Outcome::Stopped(cause))),
            Directive::Pause => self.work.end(Ending::Outcome(Outcome::Paused)),
        }
        Ok(())
    }

    /// Where the work ends, `answer` is dropped, which the server turns into a refusal.
    async fn forward(&mut self, (request, answer): Asked) -> Result<()> {
        let (work, body) = (self.work, request.body());
        if let Some(objection) = work.cli.client.objection(body) {
            drop(answer.send(refuse(400, objection)));
            return Ok(());
        }
        let (is_blind, images) = {
            let transcript = work.transcript.lock().await;
            let has_replied = transcript.session.is_some() || work.answered.get().is_some();
            (
                transcript.is_blind,
                if has_replied {
                    Images::Seen
                } else {
                    Images::Untried
                },
            )
        };
        // The last turn's checkpoint is taken while the model thinks.
        let save = async {
            if work.answered.get().is_some() {
                work.save(None).await
            } else {
                Ok(())
            }
        };
        let relay = relay(work, &request, is_blind, images);
        match tokio::try_join!(relay, save)?.0 {
            Ok(relay) => {
                let (sender, mut pieces) = mpsc::unbounded_channel();
                let frames = stream::poll_fn(move |context| pieces.poll_recv(context));
                let frames = futures::StreamExt::map(frames, |bytes: Bytes| Ok(Frame::data(bytes)));
                let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
                *response.headers_mut() = relay.headers();
                drop(answer.send(response));
                self.stream(relay, sender, body).await
            }
            Err(setback) => {
                if self.may_retry(&setback).await? {
                    let mut response = respond(setback.status, setback.body);
                    response.headers_mut().extend(setback.headers);
                    drop(answer.send(response));
                }
                Ok(())
            }
        }
    }

    /// Reads to the end even where the CLI has hung up, since the reply is paid for.
    async fn stream(
        &mut self,
        mut relay: Relay<'_>,
        cli: mpsc::UnboundedSender<Bytes>,
        sent: &Bytes,
    ) -> Result<()> {
        let (host, mut written, mut counted) = (self.work.host, 0, false);
        while let Some(piece) = relay.next().await {
            written += piece.text.len();
            if !piece.text.is_empty() {
                host.emit(Event::Delta {
                    content: piece.text,
                })
                .await?;
            }
            // Before the CLI has the reply's end, on which it may leave.
            if let Some(tokens) = piece.tokens {
                counted = true;
                self.count(tokens).await?;
            }
            drop(cli.send(piece.bytes.into()));
        }
        match relay.setback {
            Some(setback) => self.may_retry(&setback).await.map(drop),
            None if counted => Ok(()),
            None => {
                let (words, images) = strip(sent);
                let input = estimate::tokens(words.len()) + images * estimate::IMAGE_TOKENS;
                self.count(Tokens {
                    input,
                    output: estimate::tokens(written),
                    ..Tokens::default()
                })
                .await
            }
        }
    }

    async fn count(&mut self, tokens: Tokens) -> Result<()> {
        let _ = self.work.answered.set(());
        (self.setback, self.setbacks) = (None, 0);
        self.work
            .host
            .emit(Event::Usage(self.meter.count(tokens)))
            .await
    }

    async fn may_retry(&mut self, Setback { cause, retries, .. }: &Setback) -> Result<bool> {
        self.setbacks += 1;
        if self.setbacks > *retries {
            self.work
                .end(Ending::Outcome(Outcome::Stopped(cause.clone())));
            return Ok(false);
        }
        if self.setback.replace(cause.clone()).as_ref() != Some(cause) {
            self.work.host.emit(Event::note(cause.clone())).await?;
        }
        Ok(true)
    }
}

/// A CLI's session keeps its images, so where the model cannot see, they are taken out of each request.
async fn relay<'a>(
    work: &'a Work<'_>,
    request: &Request<Bytes>,
    is_blind: bool,
    images: Images,
) -> Result<Result<Relay<'a>, Setback>> {
    let is_beta = request.uri().query() == Some("beta=true");
    let send = |body, images| {
        work.cli
            .client
            .relay(request.headers(), is_beta, body, images)
    };
    if is_blind {
        return Ok(send(strip(request.body()).0, Images::None).await);
    }
    let first = send(request.body().clone(), images).await;
    let Err(Setback {
        about_images: Some(said),
        ..
    }) = &first
    else {
        return Ok(first);
    };
    let (words, 1..) = strip(request.body()) else {
        return Ok(first);
    };
    match send(words, Images::None).await {
        Ok(relay) => {
            work.transcript.lock().await.append(Entry::Blind);
            work.host.emit(images::dropped(said)).await?;
            Ok(Ok(relay))
        }
        // The images were not the cause, and the CLI may know what to do about the first refusal.
        Err(Setback { status: 400, .. }) => Ok(first),
        second => Ok(second),
    }
}
