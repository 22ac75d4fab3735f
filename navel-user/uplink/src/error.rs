//! What can go wrong on the way to a hub.

use std::io;
use std::path::{Path, PathBuf};

use reqwest::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is not a hub's address, such as https://hub.example.com:7470")]
    Address(String),
    #[error(
        "{0} is on another machine and has no TLS: use https://, or allow plain HTTP if you trust the network"
    )]
    PlainHttp(String),
    #[error("{0} holds no certificate in PEM form")]
    NoCertificate(PathBuf),
    #[error("can't use {path}: {error}")]
    File { path: PathBuf, error: io::Error },
    #[error("can't reach the hub: {}", with_causes(.0))]
    Unreachable(reqwest::Error),
    #[error("the hub's answer broke off: {0}")]
    CutShort(io::Error),
    #[error("the hub answered {status}: {reason}")]
    Refused { status: StatusCode, reason: String },
    #[error("a hub takes at most {} MiB in such an upload", .0 >> 20)]
    TooLarge(usize),
    #[error("the answer is not a hub's: {0}")]
    Answer(serde_json::Error),
    #[error("can't encode the upload: {0}")]
    Encoding(#[from] serde_json::Error),
}

impl Error {
    /// Whether the fault is in the upload itself, so that no retry can help. A wrong token or address can be mended.
    pub fn is_final(&self) -> bool {
        matches!(
            self,
            Self::TooLarge(_)
                | Self::Refused {
                    status: StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY,
                    ..
                }
        )
    }

    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |error| Self::File { path: path.into(), error }
    }
}

/// reqwest's own text says only that a request failed; the reason is at the end of its chain.
fn with_causes(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
