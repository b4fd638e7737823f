use super::TIMEOUT;

/// The header that goes with a body from [`multipart`].
pub const MULTIPART: (&str, &str) = ("Content-Type", "multipart/form-data; boundary=next-part");

#[derive(Debug)]
pub struct Reply {
    /// 0 if no whole reply came, and then `body` says why.
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn is_acknowledgement(&self) -> bool {
        self.status == 200 && self.body.trim() == "XML_RECEIVED_OK"
    }
}

/// One request on a connection of its own.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(TIMEOUT))
        .build()
        .new_agent();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let reply = agent.run(request.body(body).unwrap()).and_then(|reply| {
        let (head, mut body) = reply.into_parts();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_string()?,
        })
    });
    reply.unwrap_or_else(|error| Reply {
        status: 0,
        headers: Default::default(),
        body: error.to_string(),
    })
}

/// A form with the field `xml`, which is a file upload if it has a file name.
pub fn multipart(content: impl AsRef<[u8]>, file_name: Option<&str>) -> Vec<u8> {
    let upload = file_name.map_or(String::new(), |name| {
        format!("; filename=\"{name}\"\r\nContent-Type: application/octet-stream")
    });
    let head =
        format!("--next-part\r\nContent-Disposition: form-data; name=\"xml\"{upload}\r\n\r\n");
    [head.as_bytes(), content.as_ref(), b"\r\n--next-part--\r\n"].concat()
}
