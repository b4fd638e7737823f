//! Posts the outbox to a Slack-style webhook in order, and retries until each post is accepted.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use ureq::tls::TlsConfig;

use super::news::News;
use crate::config::Secret;
use crate::sender::{self, root_certificates};
use crate::status::monitor::Monitor;
use crate::util::backoff::Backoff;
use crate::util::task::blocking;
use crate::util::text::{printable, shortened};
use crate::util::wording::{age, roughly};

/// Enough for days of alerts. After a longer outage the oldest posts are dropped.
const MAX_OUTBOX: usize = 100;
/// Keeps a post within the 2,000 characters that the strictest chat service accepts.
const CAUSE_CHARACTERS: usize = 1000;
const POST_TIMEOUT: Duration = Duration::from_secs(10);
/// Slack takes one post a second.
const POST_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

struct PostError {
    message: String,
    /// Zero unless the webhook asked for a pause.
    retry_after: Duration,
}

pub(super) fn enqueue(outbox: &mut VecDeque<String>, news: &News, now: Timestamp) {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let text = match news {
        News::Raised(alert) => format!(
            "{}: {} (feedkeeper on {host}, {}, since {})\n{}.\n{}.",
            alert.severity.as_str().to_uppercase(),
            alert.title,
            alert.kind.as_str(),
            alert.since.strftime("%F %T UTC"),
            shortened(&printable(&alert.cause), CAUSE_CHARACTERS),
            alert.next_step,
        ),
        News::Recovered(alert) => format!(
            "RECOVERED: {}{} (feedkeeper on {host}, {}, after {})",
            alert.title,
            if alert.subject.is_empty() { "".into() } else { format!(", {}", alert.subject) },
            alert.kind.as_str(),
            roughly(age(alert.since, now)),
        ),
    };
    if outbox.len() >= MAX_OUTBOX {
        outbox.pop_front();
    }
    outbox.push_back(text);
}

pub async fn run(monitor: &Monitor, stop: &CancellationToken) {
    let Some(url) = &monitor.app.config.alerts.webhook else { return };
    let (mut pause, mut backoff) =
        (POST_INTERVAL, Backoff::new(2 * POST_INTERVAL, MAX_RETRY_DELAY));
    while stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
        let Some(text) = monitor.state.lock().outbox.front().cloned() else { continue };
        let (url, body) = (url.clone(), body(&text));
        let posting = std::pin::pin!(blocking(move || post(&url, &body)));
        // A post that is under way gets a moment to finish, or the next start would repeat it.
        let stopped = async {
            stop.cancelled().await;
            tokio::time::sleep(POST_INTERVAL).await;
        };
        let refusal = tokio::select! {
            posted = posting => posted.err(),
            () = stopped => return,
        };
        let state = &mut *monitor.state.lock();
        if let Some(PostError { message, retry_after }) = refusal {
            pause = backoff.fail().max(retry_after);
            if state.webhook_error.replace(message.clone()).as_ref() != Some(&message) {
                tracing::error!("{message}");
            }
        } else {
            state.outbox.pop_front_if(|first| *first == text);
            (pause, state.webhook_error) = (POST_INTERVAL, None);
            backoff.reset();
        }
        monitor.save_now.notify_one();
    }
}

/// Turns markup off, so that feed text cannot format, link or mention.
fn body(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // Some services take a bare @channel for a mention; a space of no width breaks it.
    let text = text.replace('@', "@\u{200b}");
    serde_json::json!({ "text": text, "mrkdwn": false, "unfurl_links": false }).to_string()
}

fn post(url: &Secret, body: &str) -> Result<(), PostError> {
    // Read for each post, so that a new certificate authority needs no restart.
    let tls = TlsConfig::builder().root_certs(root_certificates()).build();
    let settings = ureq::Agent::config_builder().timeout_global(Some(POST_TIMEOUT)).tls_config(tls);
    // A redirect would turn the post into a GET, which looks like success.
    let agent = settings.max_redirects(0).http_status_as_error(false).build().new_agent();
    let mut retry_after = Duration::ZERO;
    let mut request = agent.post(url.expose()).content_type("application/json");
    if let Some(basic) = url.expose().parse().ok().as_ref().and_then(sender::basic_authorization) {
        request = request.header("authorization", basic);
    }
    let cause = match request.send(body) {
        Ok(reply) if reply.status().is_success() => return Ok(()),
        Ok(reply) => {
            retry_after = sender::retry_after(reply.headers());
            format!("it answered {}", reply.status())
        }
        Err(ureq::Error::Io(error)) => error.to_string(),
        Err(ureq::Error::Rustls(error)) => error.to_string(),
        Err(error @ (ureq::Error::Timeout(_) | ureq::Error::HostNotFound)) => error.to_string(),
        // Other messages can quote the URL.
        Err(_) => "the request could not be made".to_owned(),
    };
    let message =
        format!("cannot post to the webhook: {cause}. Check alerts.webhook; it is tried again");
    Err(PostError { message, retry_after })
}
