//! Why a request was not served. The API says so in JSON, and the console in a page.

use actix_web::http::StatusCode;
use actix_web::http::header::{ALLOW, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::{HttpResponse, ResponseError};
use serde_json::json;

use crate::backup::BackupError;
use crate::changes::Missed;
use crate::db::DbError;
use crate::spool::SpoolError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error(
        "the Host header names another site. If that name is this daemon's, add it to admin.hosts"
    )]
    ForeignHost,
    #[error(
        "the request came from another site's page. Use the console itself; a proxy must pass the \
         Host header on unchanged"
    )]
    CrossSite,
    #[error(
        "the token is missing or wrong. Give admin.token as the password, with any user name, or \
         as a Bearer token. admin.read_token opens only the data routes"
    )]
    Token,
    #[error("this address does not take that method. Use {0}")]
    Method(&'static str),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Busy(String),
    #[error(transparent)]
    Missed(Missed),
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl From<BackupError> for Refusal {
    fn from(error: BackupError) -> Self {
        match error {
            BackupError::Database(error) => error.into(),
            BackupError::UnreadableTime { .. } => Self::Usage(error.to_string()),
            _ => Self::NotFound(error.to_string()),
        }
    }
}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::ForeignHost | Self::CrossSite => StatusCode::FORBIDDEN,
            Self::Token => StatusCode::UNAUTHORIZED,
            Self::Method(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::Usage(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) | Self::Spool(SpoolError::NoSuchFile { .. }) => StatusCode::NOT_FOUND,
            Self::Spool(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Missed(_) => StatusCode::GONE,
            Self::Unavailable(_) | Self::Busy(_) | Self::Database(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        }
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code()).json(self.to_json());
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(5));
        }
        if let Self::Method(allowed) = self {
            response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
        }
        self.add_challenge(&mut response);
        response
    }
}

impl Refusal {
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Missed(missed) => missed.to_json(),
            _ => json!({ "error": self.to_string() }),
        }
    }

    /// Makes a browser ask for the token.
    pub fn add_challenge(&self, response: &mut HttpResponse) {
        if let Self::Token = self {
            let basic = HeaderValue::from_static(r#"Basic realm="feedkeeper", charset="UTF-8""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, basic);
        }
    }
}
