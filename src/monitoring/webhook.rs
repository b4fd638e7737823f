//! Posts the outbox to a Slack-style webhook, in order, until each post is taken.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::announcer::News;
use super::wording::{age, roughly};
use crate::app::{App, blocking};
use crate::config::Secret;
use crate::text::{printable, shortened};

/// Days of alerts. A webhook that is away for longer gets the latest.
const MOST_WAITING: usize = 100;
/// With the rest of a post, within the 2,000 characters that the strictest chat service takes.
const CAUSE_CHARACTERS: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Slack takes one post a second.
const BETWEEN_POSTS: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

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
    if outbox.len() >= MOST_WAITING {
        outbox.pop_front();
    }
    outbox.push_back(text);
}

pub(super) async fn run(app: &App, stop: &CancellationToken) {
    let Some(url) = &app.config.alerts.webhook else { return };
    let mut pause = BETWEEN_POSTS;
    while stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
        let Some(text) = app.monitor.notes.lock().outbox.front().cloned() else { continue };
        let (url, body) = (url.clone(), body(&text));
        let posting = std::pin::pin!(blocking(move || post(&url, &body)));
        // A post that is under way gets a moment to finish, or the next start would repeat it.
        let stopped = async {
            stop.cancelled().await;
            tokio::time::sleep(BETWEEN_POSTS).await;
        };
        let error = tokio::select! {
            posted = posting => posted.err(),
            () = stopped => return,
        };
        let notes = &mut *app.monitor.notes.lock();
        match &error {
            None => _ = notes.outbox.pop_front_if(|first| *first == text),
            Some(error) if notes.webhook_error.as_ref() != Some(error) => {
                tracing::error!("{error}")
            }
            Some(_) => {}
        }
        pause = if error.is_some() { (pause * 2).min(LONGEST_RETRY) } else { BETWEEN_POSTS };
        notes.webhook_error = error;
        app.monitor.save_now.notify_one();
    }
}

/// No markup is wanted, so that feed text can neither format, link nor mention.
fn body(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // Some services take a bare @channel for a mention; a space of no width breaks it.
    let text = text.replace('@', "@\u{200b}");
    serde_json::json!({ "text": text, "mrkdwn": false, "unfurl_links": false }).to_string()
}

fn post(url: &Secret, body: &str) -> Result<(), String> {
    let settings = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT));
    // A redirect would turn the post into a GET, which looks like success.
    let agent = settings.max_redirects(0).http_status_as_error(false).build().new_agent();
    let cause = match agent.post(url.expose()).content_type("application/json").send(body) {
        Ok(reply) if reply.status().is_success() => return Ok(()),
        Ok(reply) => format!("it answered {}", reply.status()),
        Err(ureq::Error::Io(error)) => error.to_string(),
        Err(error @ (ureq::Error::Timeout(_) | ureq::Error::HostNotFound)) => error.to_string(),
        // Other messages can quote the URL.
        Err(_) => "the request could not be made".to_owned(),
    };
    Err(format!("cannot post to the webhook: {cause}. Check alerts.webhook; it is tried again"))
}
