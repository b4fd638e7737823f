//! A request's body as it arrives, within the limits on size, time and disk space.
//!
//! Until a form shows an `xml` field, the body is also kept as sent, so that whatever it turns
//! out to be can still be stored whole.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use actix_web::error::PayloadError;
use actix_web::web::Bytes;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::form::Label;
use super::intake::{Intake, room_for};
use super::refusal::Refusal;
use super::slots::Slot;
use crate::spool::Upload;

/// A body may not have declared its size, so the disk is measured again after this many bytes.
const MEASURE_EVERY: u64 = 1024 * 1024;

/// Clones read from the same place, so one reader can take over from another that gave up.
#[derive(Clone)]
pub(super) struct Body {
    chunks: Rc<RefCell<LocalBoxStream<'static, Result<Bytes, Refusal>>>>,
    state: Rc<State>,
}

struct State {
    intake: Arc<Intake>,
    slot: Slot,
    limit: u64,
    received: Cell<u64>,
    opening: RefCell<Vec<u8>>,
    /// Whether the sender's last byte came. A stream also ends after an error.
    complete: Cell<bool>,
    keeping: Cell<bool>,
    as_sent: Cell<Option<Upload>>,
}

impl Body {
    pub fn new(
        intake: Arc<Intake>,
        slot: Slot,
        label: Label,
        payload: impl Stream<Item = Result<Bytes, PayloadError>> + Unpin + 'static,
    ) -> Self {
        let state = Rc::new(State {
            limit: label.longest_body(intake.settings.max_size),
            as_sent: Cell::new(Some(Upload::new(intake.spool.clone()))),
            intake,
            slot,
            received: Cell::new(0),
            opening: RefCell::default(),
            complete: Cell::new(false),
            keeping: Cell::new(true),
        });
        let chunks = stream::try_unfold((state.clone(), payload), |(state, mut payload)| async {
            let next = state.slot.wait(state.intake.settings.timeout, payload.next()).await?;
            let Some(chunk) = next.transpose().map_err(|_| Refusal::Cut)? else {
                state.slot.finished();
                state.complete.set(true);
                return Ok(None);
            };
            state.take_in(&chunk).await?;
            Ok(Some((chunk, (state, payload))))
        });
        Self { chunks: Rc::new(RefCell::new(chunks.fuse().boxed_local())), state }
    }

    pub fn intake(&self) -> &Intake {
        &self.state.intake
    }

    /// Whether the body opens with these two bytes, as far as it has been read.
    pub fn opens_with(&self, bytes: [u8; 2]) -> bool {
        *self.state.opening.borrow() == bytes
    }

    /// The feed is in a field, so the copy of the whole body can go.
    pub fn stop_keeping(&self) {
        self.state.keeping.set(false);
        self.state.as_sent.take();
    }

    /// Reads to the end, which is the only proof that the sender finished.
    pub async fn finish(&self) -> Result<(), Refusal> {
        self.clone().try_for_each(|_| std::future::ready(Ok(()))).await?;
        if self.state.complete.get() { Ok(()) } else { Err(Refusal::Cut) }
    }

    /// The whole body, as it was sent.
    pub async fn whole(&self) -> Result<Upload, Refusal> {
        let (max_size, mut rest) = (self.intake().settings.max_size, self.clone());
        while self.state.received.get() <= max_size.as_u64() {
            if rest.try_next().await?.is_none() {
                self.finish().await?;
                return self.state.as_sent.take().ok_or(Refusal::BrokenForm);
            }
        }
        Err(Refusal::TooLarge(max_size))
    }
}

impl Stream for Body {
    type Item = Result<Bytes, Refusal>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.chunks.borrow_mut().poll_next_unpin(context)
    }
}

impl State {
    async fn take_in(&self, chunk: &[u8]) -> Result<(), Refusal> {
        self.slot.received(chunk.len());
        let before = self.received.replace(self.received.get() + chunk.len() as u64);
        if self.received.get() > self.limit {
            return Err(Refusal::TooLarge(self.intake.settings.max_size));
        }
        self.opening.borrow_mut().extend(chunk.iter().take(2 - before.min(2) as usize));
        if let Some(mut as_sent) = self.as_sent.take() {
            append(&self.intake, &mut as_sent, chunk).await?;
            self.as_sent.set(self.keeping.get().then_some(as_sent));
        }
        Ok(())
    }
}

/// Adds to an upload, while the disk has room.
pub(super) async fn append(
    intake: &Intake,
    upload: &mut Upload,
    bytes: &[u8],
) -> Result<(), Refusal> {
    let added = bytes.len() as u64;
    if upload.size() / MEASURE_EVERY != (upload.size() + added) / MEASURE_EVERY {
        room_for(added, &intake.settings, &intake.spool)?;
    }
    Ok(upload.write(bytes).await?)
}
