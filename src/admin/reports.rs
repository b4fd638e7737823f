//! `/reports/<name>.xml` and `.json`: the files that the reports last wrote.

use actix_web::http::header::{CACHE_CONTROL, EntityTag};
use actix_web::{HttpRequest, HttpResponse, web};

use super::refusal::Refusal;
use super::{Console, etag};
use crate::reports::{self, Published};
use crate::util::task::blocking;
use crate::util::text::digest;

const FORMATS: [(&str, &str); 2] =
    [(".xml", "application/rss+xml; charset=utf-8"), (".json", "application/json")];

/// The last result of one of the settings' reports.
#[utoipa::path(get, path = "/reports/{file}", operation_id = "report",
    params(("file" = String, Path, description = "The report's name, and `.json` or `.xml`")),
    responses((status = 200, description = "The columns are those of the report's query",
        content((Object = "application/json"), (String = "application/rss+xml")))))]
pub(super) async fn serve(
    console: web::Data<Console>,
    file: web::Path<String>,
    request: HttpRequest,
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

    // Weak, because two runs with the same rows differ in their time.
    let tag = EntityTag::new_weak(digest(&reports::without_run_time(&content)));
    let audience = if config.admin.token.is_empty() { "public" } else { "private" };
    let until_next_run = report.every.saturating_sub(age).as_secs();
    let mut response = HttpResponse::Ok();
    response.insert_header((CACHE_CONTROL, format!("{audience}, max-age={until_next_run}")));
    Ok(etag::reply(response, &request, tag, content_type, content.into()))
}
