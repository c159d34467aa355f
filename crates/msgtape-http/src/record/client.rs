//! The client's side of one relayed call.

use bytes::Bytes;
use hyper::HeaderMap;
use msgtape_protocol::Ending;
use tokio::sync::{oneshot, watch};

use crate::server::{Body, BodySender, HungUp, Response};

/// Queues the response, and sends what is queued on each [`flush`](Self::flush).
pub(super) struct Client {
    /// The waiting handler, until it has been given the head.
    handler: Option<oneshot::Sender<Response>>,
    head: Option<Response>,
    body: Option<BodySender>,
    chunks: Vec<Bytes>,
    closed: watch::Receiver<bool>,
}

impl Client {
    /// `closed` turns true when the recording ends, which counts as hanging up.
    pub fn new(handler: oneshot::Sender<Response>, closed: watch::Receiver<bool>) -> Self {
        Self { handler: Some(handler), head: None, body: None, chunks: Vec::new(), closed }
    }

    pub fn queue_head(&mut self, status: u16, headers: HeaderMap) {
        let (sender, body) = Body::live();
        self.head = Some(Response { headers, ..Response::new(status, body) });
        self.body = Some(sender);
    }

    pub fn queue(&mut self, chunk: Bytes) {
        self.chunks.push(chunk);
    }

    pub async fn flush(&mut self) -> Result<(), HungUp> {
        if let Some((handler, head)) = self.handler.take().zip(self.head.take()) {
            handler.send(head).map_err(|_| HungUp)?;
        }
        let body = self.body.as_ref().ok_or(HungUp)?;
        for chunk in self.chunks.drain(..) {
            tokio::select! {
                biased;
                sent = body.send(chunk) => sent?,
                _ = self.closed.changed() => return Err(HungUp),
            }
        }
        Ok(())
    }

    /// What `future` gives, unless the client hangs up first.
    pub async fn while_waiting<T>(&mut self, future: impl Future<Output = T>) -> Result<T, HungUp> {
        let hung_up = async {
            match (&mut self.handler, &self.body) {
                (Some(handler), _) => handler.closed().await,
                (None, Some(body)) => body.hung_up().await,
                (None, None) => {}
            }
        };
        // What is ready comes first: after the last chunk, that is the body's end.
        tokio::select! {
            biased;
            output = future => Ok(output),
            () = hung_up => Err(HungUp),
            _ = self.closed.changed() => Err(HungUp),
        }
    }

    /// Sends what is queued, and ends the body.
    pub async fn finish(mut self, ending: Ending) {
        if let (Ok(()), Some(body)) = (self.flush().await, self.body) {
            tokio::select! {
                biased;
                () = body.finish(ending) => {}
                _ = self.closed.changed() => {}
            }
        }
    }

    /// Answers with `refusal` in place of what is queued. If the head has gone, it breaks off.
    pub fn refuse(self, refusal: Response) {
        if let Some(handler) = self.handler {
            // A client that has gone needs no answer.
            let _ = handler.send(refusal);
        }
    }
}
