//! Requests to a hub.

use std::io::Read;

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Remote, Upload};

/// A proxy's error page can be long.
const LONGEST_REASON: usize = 400;
/// Of anything but a download. A monitor uploads as root, and no server may fill its memory.
const MOST_ANSWER_BYTES: u64 = 16 << 20;

/// The hub's word that an upload is in its store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    /// The upload's number in the store.
    pub id: u64,
    /// False if the hub had it already.
    pub new: bool,
}

/// The body of every refusal.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Complaint {
    pub error: String,
}

pub struct Client {
    http: reqwest::blocking::Client,
    base: String,
    token: Option<String>,
}

impl Client {
    pub fn new(remote: &Remote) -> Result<Self, Error> {
        Ok(Self { base: remote.base()?, token: remote.token()?, http: remote.http()? })
    }

    pub fn url(&self) -> &str {
        &self.base
    }

    pub fn send(&self, upload: &Upload) -> Result<Receipt, Error> {
        // The hub hangs up on these, which would pass for an outage.
        if upload.body.len() > upload.most_bytes() {
            return Err(Error::TooLarge(upload.most_bytes()));
        }
        parse(&self.request(Method::POST, &upload.target, upload.body.clone())?)
    }

    pub fn put_pack(&self, path: &str, bytes: impl Into<Vec<u8>>) -> Result<(), Error> {
        self.request(Method::PUT, &format!("packs/{path}"), bytes.into()).map(drop)
    }

    pub fn get(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.request(Method::GET, path, Vec::new())
    }

    /// Sends JSON, and reads JSON.
    pub fn post<T: DeserializeOwned>(&self, path: &str, document: &impl Serialize) -> Result<T, Error> {
        parse(&self.request(Method::POST, path, serde_json::to_vec(document)?)?)
    }

    fn request(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Vec<u8>, Error> {
        let is_download = method == Method::GET;
        let mut request = self.http.request(method, format!("{}/{path}", self.base)).body(body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let unreachable = |error: reqwest::Error| Error::Unreachable(error.without_url());
        let response = request.send().map_err(unreachable)?;
        let (status, mut body) = (response.status(), Vec::new());
        let limit = if is_download && status.is_success() { u64::MAX } else { MOST_ANSWER_BYTES };
        response.take(limit).read_to_end(&mut body).map_err(Error::CutShort)?;
        if status.is_success() {
            return Ok(body);
        }
        let reason = match serde_json::from_slice(&body) {
            Ok(Complaint { error }) => error,
            Err(_) => String::from_utf8_lossy(&body).chars().take(LONGEST_REASON).collect(),
        };
        Err(Error::Refused { status, reason })
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(Error::Answer)
}
