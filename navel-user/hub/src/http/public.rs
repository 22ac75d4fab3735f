//! The routes that take no token.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use bytes::Bytes;

use super::api::File;
use crate::{Error, Hub};

const LONGEST_FILE_NAME: usize = 128;

/// Whether the hub can store uploads
#[utoipa::path(
    get, path = "/healthz", tag = "public",
    responses((status = OK, description = "It can"), (status = SERVICE_UNAVAILABLE, description = "Its store is failing"))
)]
pub(super) async fn health(State(hub): State<Arc<Hub>>) -> Result<&'static str, Error> {
    hub.run(Hub::check_health).await.map(|()| "ok\n")
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "public", responses((status = OK, body = String, description = "OpenMetrics text")))]
pub(super) async fn metrics(State(hub): State<Arc<Hub>>) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        hub.metrics.text(hub.size()),
    )
}

/// Fetch a signed pack, or `index.json`
#[utoipa::path(
    get, path = "/packs/{file}", tag = "public", params(("file" = String, Path)),
    responses((status = OK, body = File, content_type = "application/octet-stream", description = "As it was published"))
)]
pub(super) async fn pack_file(State(hub): State<Arc<Hub>>, Path(name): Path<String>) -> Result<Bytes, Error> {
    let absent = || Error::absent("such pack file");
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c));
    if !is_plain || name.starts_with('.') || name.len() > LONGEST_FILE_NAME {
        return Err(absent());
    }
    hub.run(move |hub| hub.store.pack_file(&name).map_err(|error| hub.failed(error)))
        .await?
        .ok_or_else(absent)
}
