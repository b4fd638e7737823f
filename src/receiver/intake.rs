//! One request, from its headers to its reply.

use std::net::IpAddr;
use std::sync::Arc;

use actix_web::dev::RequestHead;
use actix_web::http::Method;
use actix_web::http::header::{CONTENT_LENGTH, ContentType};
use actix_web::{HttpRequest, HttpResponse, web};
use bytesize::ByteSize;

use super::access::Access;
use super::body::Body;
use super::form::{self, Label};
use super::refusal::{Refusal, RefusalLog};
use super::slots::Slots;
use crate::config::Push;
use crate::metrics::Metrics;
use crate::spool::Spool;

const ACKNOWLEDGEMENT: &str = "XML_RECEIVED_OK";

pub(super) struct Intake {
    pub settings: Push,
    pub spool: Arc<Spool>,
    pub slots: Arc<Slots>,
    metrics: Arc<Metrics>,
    access: Access,
    log: RefusalLog,
}

impl Intake {
    pub fn new(settings: &Push, spool: Arc<Spool>, metrics: Arc<Metrics>) -> Self {
        Self {
            settings: settings.clone(),
            spool,
            slots: Arc::new(Slots::new(settings.max_uploads)),
            metrics,
            access: Access::new(settings),
            log: RefusalLog::default(),
        }
    }

    pub async fn answer(self: Arc<Self>, request: HttpRequest, body: web::Payload) -> HttpResponse {
        let sender = match self.screen(request.head()) {
            Ok(sender) => sender,
            Err(reply) => return *reply,
        };
        match self.receive(sender, &request, body).await {
            Ok(()) => {
                HttpResponse::Ok().insert_header(ContentType::plaintext()).body(ACKNOWLEDGEMENT)
            }
            Err(refusal) => self.refuse(sender, &refusal),
        }
    }

    /// The sender's address, or the refusal that the headers alone call for.
    pub fn screen(&self, head: &RequestHead) -> Result<Option<IpAddr>, Box<HttpResponse>> {
        let sender = self.access.sender(head);
        let screened = self.check(sender, head).map(|()| sender);
        screened.map_err(|refusal| Box::new(self.refuse(sender, &refusal)))
    }

    fn check(&self, sender: Option<IpAddr>, head: &RequestHead) -> Result<(), Refusal> {
        self.access.check_address(sender)?;
        if head.method != Method::POST {
            return Err(Refusal::Method);
        }
        self.access.check_token(head)?;
        let declared = head.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok());
        let declared = declared.and_then(|text| text.parse().ok()).unwrap_or(0);
        if declared > Label::of(&head.headers).longest_body(self.settings.max_size) {
            return Err(Refusal::TooLarge(self.settings.max_size));
        }
        room_for(declared, &self.settings, &self.spool)?;
        self.slots.check_room(sender)
    }

    async fn receive(
        self: &Arc<Self>,
        sender: Option<IpAddr>,
        request: &HttpRequest,
        payload: web::Payload,
    ) -> Result<(), Refusal> {
        let slot = self.slots.take(sender)?;
        let body = Body::new(self.clone(), slot, Label::of(request.headers()), payload);
        for upload in form::feeds_in(&body, request.headers()).await? {
            let size = upload.size();
            let file = upload.commit().await?;
            self.metrics.pushes.inc();
            self.metrics.push_bytes.inc_by(size);
            self.metrics.last_push_at.set(file.arrived.as_second());
            tracing::debug!(file = file.name, size, "stored a push");
        }
        Ok(())
    }

    fn refuse(&self, sender: Option<IpAddr>, refusal: &Refusal) -> HttpResponse {
        self.metrics.pushes_refused.get_or_create(&[("reason", refusal.label())]).inc();
        self.log.record(sender, refusal);
        refusal.reply()
    }
}

/// Refuses `bytes` more if they would eat into the space that draining the inbox needs.
pub(super) fn room_for(bytes: u64, settings: &Push, spool: &Spool) -> Result<(), Refusal> {
    let disk = spool.disk()?;
    let reserve = settings.min_free_of(disk.total);
    // Some network file systems report no size at all.
    if disk.total > 0 && disk.free <= reserve.saturating_add(bytes) {
        return Err(Refusal::DiskLow { free: ByteSize(disk.free), reserve: ByteSize(reserve) });
    }
    Ok(())
}
