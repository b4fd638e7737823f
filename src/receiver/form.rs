//! Finds the feed in a body: a form's `xml` field, or else the body itself.
//!
//! Nothing that is acknowledged is dropped, apart from the fields beside an `xml` field. A body
//! with no such field is stored as sent, and a form with several becomes several files.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use actix_multipart::{Multipart, MultipartError};
use actix_web::error::PayloadError;
use actix_web::http::header::{CONTENT_LENGTH, HeaderMap};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::body::{Body, Chunks, append};
use super::content_type::{self, BodyType, FEED_FIELD};
use super::decoding::{self, Feed};
use super::part_endings::{PartEndings, Tail};
use super::refusal::Refusal;
use super::urlencoded::{Decoder, Piece};
use crate::feed::GZIP_MAGIC;
use crate::spool::Upload;

/// The provider sends one. Each holds a buffer and a file until the form ends.
const MAX_FEEDS: usize = 8;

/// Reads the body to its end. There is at least one feed, and none is empty.
pub(super) async fn extract_feeds(body: &Body, headers: &HeaderMap) -> Result<Vec<Feed>, Refusal> {
    let (context, body_type) = (body.context(), BodyType::of(headers));
    let max_size = context.settings.max_size;
    let mut chunks = body.peek().await?;
    let is_gzip = body.starts_with(GZIP_MAGIC);
    let coding = decoding::content_encoding(headers, is_gzip);
    // A body that may be compressed is stored first, and then read back to find its fields.
    let mut stored = None;
    if !coding.is_empty() || (body_type != BodyType::Other && is_gzip) {
        let limit = body_type.max_body_size(max_size);
        let mut whole =
            decoding::inflate(context, body.whole(limit).await?, &coding, limit).await?;
        chunks = decoding::read_back(context, &mut whole, limit).await?;
        stored = Some(whole);
    }
    let mut fields = Fields { body, found: Vec::new() };
    let read = match body_type {
        BodyType::Multipart => fields.read_multipart(chunks, headers).await,
        BodyType::UrlEncoded => fields.read_urlencoded(chunks).await,
        BodyType::Other => Ok(()),
    };
    match read {
        Ok(()) | Err(Refusal::BrokenForm) if fields.found.is_empty() => {
            let mut upload = match stored {
                Some(whole) if whole.size() <= max_size.as_u64() => whole,
                Some(_) => return Err(Refusal::TooLarge(max_size)),
                None => body.whole(max_size.as_u64()).await?,
            };
            if let Some(fault) = decoding::compression_fault(&mut upload, &coding).await? {
                return Ok(vec![Feed { upload, fault: Some(fault) }]);
            }
            fields.found.push(Field { upload, charset: None, has_escapes: false });
        }
        Ok(()) => body.finish().await?,
        Err(refusal) => return Err(refusal),
    }
    let mut feeds = Vec::new();
    for field in fields.found.into_iter().filter(|field| field.upload.size() > 0) {
        feeds.push(match field.charset.or_else(|| content_type::charset(headers)) {
            _ if field.has_escapes => {
                decoding::reject_partly_encoded(context, field.upload).await?
            }
            Some(charset) => decoding::apply_charset(context, field.upload, charset).await?,
            None => Feed { upload: field.upload, fault: None },
        });
    }
    if feeds.is_empty() { Err(Refusal::Empty) } else { Ok(feeds) }
}

/// The `xml` fields so far.
struct Fields<'a> {
    body: &'a Body,
    found: Vec<Field>,
}

struct Field {
    upload: Upload,
    /// From a multipart field's own `Content-Type`.
    charset: Option<String>,
    /// See [`Piece::Escapes`].
    has_escapes: bool,
}

impl Fields<'_> {
    async fn read_multipart(&mut self, chunks: Chunks, headers: &HeaderMap) -> Result<(), Refusal> {
        // The parser reads ahead, and on an error it would drop the fields before that error. So it
        // only sees the stream end, and the error is passed in `stream_error`.
        let stream_error = Rc::new(Cell::new(None));
        let error_slot = stream_error.clone();
        let chunks = Rc::new(RefCell::new(chunks));
        let reader = || {
            let chunks = chunks.clone();
            stream::poll_fn(move |task| chunks.borrow_mut().poll_next_unpin(task))
        };
        let endings = Rc::new(RefCell::new(PartEndings::default()));
        let recorder = endings.clone();
        let recorded = reader().inspect_ok(move |chunk| recorder.borrow_mut().watch(chunk));
        let parsed = recorded.filter_map(move |chunk| {
            let chunk = chunk.map_err(|refusal| error_slot.set(Some(refusal))).ok();
            std::future::ready(chunk.map(Ok::<_, PayloadError>))
        });
        let body = self.body;
        let is_open_form =
            || body.starts_with(*b"--") && !endings.borrow().ends_with_final_boundary();
        let refusal = |error| match (stream_error.take(), error) {
            (Some(refusal), _) => refusal,
            (None, MultipartError::Incomplete) if is_open_form() => Refusal::Truncated,
            (None, _) => Refusal::BrokenForm,
        };
        let (mut form, mut has_fields) =
            (Multipart::new(&content_type::for_multipart(headers), parsed), false);
        let mut with_content_length = Vec::new();
        while let Some(mut field) = form.try_next().await.map_err(refusal)? {
            has_fields = true;
            let is_feed = field.name().is_some_and(|name| name.eq_ignore_ascii_case(FEED_FIELD));
            if is_feed {
                self.begin(content_type::charset(field.headers()))?;
            }
            let mut tail = Tail::default();
            while let Some(chunk) = field.try_next().await.map_err(refusal)? {
                if is_feed {
                    tail.extend(&chunk);
                    self.extend(&chunk).await?;
                }
            }
            if is_feed && field.headers().contains_key(CONTENT_LENGTH) {
                with_content_length.push(tail);
            }
        }
        stream_error.take().map_or(Ok(()), Err)?;
        if !with_content_length.iter().all(|tail| endings.borrow().has_delimiter_after(tail)) {
            return Err(Refusal::WrongFieldLength);
        }
        // The parser stops at the last boundary, and a compressed form's checksum comes after it.
        reader().try_for_each(|_| std::future::ready(Ok(()))).await?;
        if !has_fields && body.starts_with(*b"--") { Err(Refusal::Empty) } else { Ok(()) }
    }

    async fn read_urlencoded(&mut self, mut chunks: Chunks) -> Result<(), Refusal> {
        let mut decoder = Decoder::default();
        while !decoder.is_not_a_form() {
            let chunk = chunks.try_next().await?;
            for piece in decoder.decode(chunk.as_deref()) {
                match piece {
                    Piece::Begin => self.begin(None)?,
                    Piece::Escapes => {
                        if let Some(field) = self.found.last_mut() {
                            field.has_escapes = true;
                        }
                    }
                    Piece::Bytes(bytes) => self.extend(&bytes).await?,
                }
            }
            if chunk.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn begin(&mut self, charset: Option<String>) -> Result<(), Refusal> {
        if self.found.len() == MAX_FEEDS {
            return Err(Refusal::TooManyFeeds(MAX_FEEDS));
        }
        self.body.drop_raw_copy();
        let upload = Upload::new(self.body.context().spool.clone());
        self.found.push(Field { upload, charset, has_escapes: false });
        Ok(())
    }

    async fn extend(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let context = self.body.context();
        let size =
            self.found.iter().map(|field| field.upload.size()).sum::<u64>() + bytes.len() as u64;
        match self.found.last_mut() {
            Some(Field { upload, .. }) if size <= context.settings.max_size.as_u64() => {
                append(context, upload, bytes).await
            }
            _ => Err(Refusal::TooLarge(context.settings.max_size)),
        }
    }
}
