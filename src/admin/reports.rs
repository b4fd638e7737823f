//! `/reports/<name>.xml` and `.json`: the files that the reports last wrote.

use actix_web::http::StatusCode;
use actix_web::http::header::{CACHE_CONTROL, ETag, EntityTag, IfNoneMatch};
use actix_web::{HttpResponse, web};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use super::Console;
use super::refusal::Refusal;
use crate::reports::{self, Published};
use crate::util::task::blocking;

const FORMATS: [(&str, &str); 2] =
    [(".xml", "application/rss+xml; charset=utf-8"), (".json", "application/json")];

pub(super) async fn serve(
    console: web::Data<Console>,
    file: web::Path<String>,
    known: Option<web::Header<IfNoneMatch>>,
) -> Result<HttpResponse, Refusal> {
    let config = &console.app.config;
    let configured = FORMATS.into_iter().find_map(|(extension, content_type)| {
        let name = file.strip_suffix(extension)?;
        Some((config.reports.iter().find(|report| report.name == name)?, content_type))
    });
    let (report, content_type) = configured.ok_or_else(|| {
        let problem = "there is no such report. Ask for the name of one of the settings' \
                       [[reports]], followed by .xml or .json";
        Refusal::NotFound(problem.into())
    })?;
    let path = config.reports_dir().join(&*file);
    let Some(Published { content, age }) = blocking(|| reports::read_published(path)).await? else {
        return Err(Refusal::NotFound(format!(
            "report {} has not finished a run yet. `feedkeeper status` shows whether it fails",
            report.name
        )));
    };

    let tag = EntityTag::new_strong(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&content)));
    let unchanged = known.is_some_and(|known| match &*known {
        IfNoneMatch::Any => true,
        IfNoneMatch::Items(tags) => tags.iter().any(|known| known.weak_eq(&tag)),
    });
    let audience = if config.admin.token.is_empty() { "public" } else { "private" };
    let until_next_run = report.every.saturating_sub(age).as_secs();
    let mut response = HttpResponse::Ok();
    response.insert_header(ETag(tag));
    response.insert_header((CACHE_CONTROL, format!("{audience}, max-age={until_next_run}")));
    Ok(if unchanged {
        response.status(StatusCode::NOT_MODIFIED).finish()
    } else {
        response.content_type(content_type).body(content)
    })
}
