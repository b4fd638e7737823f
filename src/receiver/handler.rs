//! Handles one request: checks its headers, stores its feeds and replies.

use std::net::IpAddr;
use std::sync::Arc;

use actix_web::dev::RequestHead;
use actix_web::http::header::{CONTENT_LENGTH, ContentType};
use actix_web::http::{ConnectionType, Method};
use actix_web::{HttpRequest, HttpResponse, web};
use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::body::Body;
use super::content_type::BodyType;
use super::context::{UploadContext, check_disk_space};
use super::decoding::Feed;
use super::refusal::{Refusal, RefusalLog};
use super::{form, server};
use crate::config::Push;
use crate::metrics::Metrics;
use crate::sender::NODE_HEADER;
use crate::spool::{Spool, SpoolError};

const ACKNOWLEDGEMENT: &str = "XML_RECEIVED_OK";

pub(super) struct Handler {
    pub stop: CancellationToken,
    node: String,
    context: Arc<UploadContext>,
    metrics: Arc<Metrics>,
    access: Access,
    log: RefusalLog,
}

impl Handler {
    pub fn new(
        settings: &Push,
        spool: Arc<Spool>,
        metrics: Arc<Metrics>,
    ) -> Result<Self, SpoolError> {
        Ok(Self {
            stop: CancellationToken::new(),
            node: spool.node_id()?,
            context: Arc::new(UploadContext::new(settings, spool)),
            metrics,
            access: Access::new(settings),
            log: RefusalLog::default(),
        })
    }

    pub async fn handle(self: Arc<Self>, request: HttpRequest, body: web::Payload) -> HttpResponse {
        let sender = match self.check_headers(request.head()) {
            Ok(sender) => sender,
            Err(reply) => return *reply,
        };
        let received = tokio::select! {
            received = self.receive(sender, &request, body) => received,
            () = server::after(self.stop.clone(), server::UPLOAD_GRACE) => Err(Refusal::Stopping),
        };
        if let Err(refusal) = received {
            return self.refuse(sender, request.head(), &refusal);
        }
        if let Some(number) = self.access.token_number(request.head()) {
            self.metrics.token_uses.get_or_create(&[("token", number)]).inc();
        }
        let mut reply =
            HttpResponse::Ok().insert_header(ContentType::plaintext()).body(ACKNOWLEDGEMENT);
        if self.stop.is_cancelled() {
            // The sender's next push then takes a new connection, and none is closed under it.
            reply.head_mut().set_connection_type(ConnectionType::Close);
        }
        reply
    }

    /// Returns the sender's address, or a refusal if the headers are enough to refuse the push.
    pub fn check_headers(&self, head: &RequestHead) -> Result<Option<IpAddr>, Box<HttpResponse>> {
        let sender = self.access.sender(head);
        let screened = self.check(sender, head).map(|()| sender);
        screened.map_err(|refusal| Box::new(self.refuse(sender, head, &refusal)))
    }

    fn check(&self, sender: Option<IpAddr>, head: &RequestHead) -> Result<(), Refusal> {
        self.access.check_address(sender)?;
        if head.method != Method::POST {
            return Err(Refusal::Method);
        }
        self.access.check_token(head)?;
        if head.headers.get(NODE_HEADER).is_some_and(|node| *node == *self.node) {
            return Err(Refusal::Loop);
        }
        let declared = head.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok());
        let declared = declared.and_then(|text| text.parse().ok()).unwrap_or(0);
        if declared > BodyType::of(&head.headers).max_body_size(self.context.settings.max_size) {
            return Err(Refusal::TooLarge(self.context.settings.max_size));
        }
        check_disk_space(declared, &self.context.settings, &self.context.spool)?;
        self.context.slots.check_available(sender)
    }

    async fn receive(
        &self,
        sender: Option<IpAddr>,
        request: &HttpRequest,
        payload: web::Payload,
    ) -> Result<(), Refusal> {
        let slot = self.context.slots.take_in_turn(sender, self.context.settings.timeout).await?;
        let body = Body::new(self.context.clone(), slot, BodyType::of(request.headers()), payload);
        for Feed { upload, fault } in form::extract_feeds(&body, request.headers()).await? {
            let size = upload.size();
            let file = match fault {
                None => upload.commit().await?,
                Some(fault) => {
                    let file = upload.reject(fault.reason()).await?;
                    self.metrics.files_failed.inc();
                    tracing::warn!(file = file.name, "put a push into Error/: {fault}");
                    file
                }
            };
            self.metrics.pushes.inc();
            *self.metrics.refused.lock() = None;
            self.metrics.push_bytes.inc_by(size);
            self.metrics.last_push_at.set(file.arrived.as_second());
            tracing::debug!(file = file.name, size, "stored a push");
        }
        Ok(())
    }

    fn refuse(
        &self,
        sender: Option<IpAddr>,
        head: &RequestHead,
        refusal: &Refusal,
    ) -> HttpResponse {
        self.metrics.pushes_refused.get_or_create(&[("reason", refusal.label())]).inc();
        self.log.record(sender, refusal);
        let reply = refusal.reply();
        // Probes and crawlers only read.
        if !head.method.is_safe() {
            let status = reply.status().as_u16();
            self.metrics.add_refused(refusal.label(), sender, status, refusal.for_operator());
        }
        reply
    }
}
