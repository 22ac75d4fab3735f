//! The routes that take a maintainer's token.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use super::api::File;
use crate::{Decision, Error, Group, Hub, Retraining, Variant};

type Shared = State<Arc<Hub>>;

#[derive(Serialize, ToSchema)]
pub(super) struct Groups {
    groups: Vec<Group>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Changed {
    runs: usize,
}

/// List the groups of profiles
#[utoipa::path(
    get, path = "/v1/groups", tag = "maintain", security(("maintain" = [])),
    responses((status = OK, body = Groups, description = "Unknown failures first, by how many machines they hit"))
)]
pub(super) async fn groups(State(hub): Shared) -> Result<Json<Groups>, Error> {
    hub.run(|hub| Ok(Json(Groups { groups: hub.groups() }))).await
}

/// Cluster a sample of a group's open runs
#[utoipa::path(
    get, path = "/v1/groups/{id}/variants", tag = "maintain", security(("maintain" = [])), params(("id" = String, Path)),
    responses((status = OK, body = [Variant], description = "The largest first"))
)]
pub(super) async fn variants(
    State(hub): Shared,
    Path(id): Path<String>,
) -> Result<Json<Vec<Variant>>, Error> {
    hub.run(move |hub| hub.variants(&id)).await.map(Json)
}

/// Label or dismiss a group's open runs
#[utoipa::path(
    post, path = "/v1/groups/{id}/label", tag = "maintain", security(("maintain" = [])), params(("id" = String, Path)),
    request_body = Decision,
    responses((status = OK, body = Changed, description = "Runs that arrive later await another decision"))
)]
pub(super) async fn label_group(
    State(hub): Shared,
    Path(id): Path<String>,
    json: Bytes,
) -> Result<Json<Changed>, Error> {
    hub.run(move |hub| hub.decide_group(&id, decision(&json)?)).await.map(changed)
}

/// Take back every decision about a group
#[utoipa::path(
    post, path = "/v1/groups/{id}/reopen", tag = "maintain", security(("maintain" = [])), params(("id" = String, Path)),
    responses((status = OK, body = Changed, description = "The runs are open again"))
)]
pub(super) async fn reopen(State(hub): Shared, Path(id): Path<String>) -> Result<Json<Changed>, Error> {
    hub.run(move |hub| hub.reopen(&id)).await.map(changed)
}

/// Label or dismiss uploads by their numbers; `pack` and `uploads` are required
#[utoipa::path(
    post, path = "/v1/labels", tag = "maintain", security(("maintain" = [])), request_body = Decision,
    responses((status = OK, body = Changed, description = "Their earlier labels are replaced"))
)]
pub(super) async fn label_uploads(State(hub): Shared, json: Bytes) -> Result<Json<Changed>, Error> {
    hub.run(move |hub| hub.decide_uploads(decision(&json)?)).await.map(changed)
}

/// Fetch one profile
#[utoipa::path(
    get, path = "/v1/profiles/{number}", tag = "maintain", security(("maintain" = [])), params(("number" = u64, Path)),
    responses((status = OK, body = File, content_type = "application/octet-stream", description = "As it was sent"))
)]
pub(super) async fn profile(State(hub): Shared, Path(number): Path<u64>) -> Result<Bytes, Error> {
    hub.run(move |hub| hub.profile(number)).await
}

/// Fetch a sample of a pack's labelled runs
#[utoipa::path(
    get, path = "/v1/packs/{pack}/profiles", tag = "maintain", security(("maintain" = [])), params(("pack" = String, Path)),
    responses((status = OK, body = File, content_type = "application/octet-stream", description = "A tar archive"))
)]
pub(super) async fn training_runs(State(hub): Shared, Path(pack): Path<String>) -> Result<Vec<u8>, Error> {
    let archive = move |hub: &Hub| {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, file) in hub.training_runs(&pack)? {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, &*file)?;
        }
        Ok(archive.into_inner()?)
    };
    hub.run(archive).await
}

/// Train a model on a pack's labelled runs
#[utoipa::path(
    post, path = "/v1/packs/{pack}/retrain", tag = "maintain", security(("maintain" = [])), params(("pack" = String, Path)),
    responses((status = OK, body = Retraining, description = "The accuracy before and after"))
)]
pub(super) async fn retrain(State(hub): Shared, Path(pack): Path<String>) -> Result<Json<Retraining>, Error> {
    hub.run(move |hub| hub.retrain(&pack)).await.map(Json)
}

/// Fetch the model of the last retraining
#[utoipa::path(
    get, path = "/v1/packs/{pack}/model", tag = "maintain", security(("maintain" = [])), params(("pack" = String, Path)),
    responses((status = OK, body = File, content_type = "application/octet-stream", description = "A pack's `model` file"))
)]
pub(super) async fn model(State(hub): Shared, Path(pack): Path<String>) -> Result<Vec<u8>, Error> {
    hub.run(move |hub| hub.retrained_model(&pack)).await.map(String::into_bytes)
}

/// Publish a signed pack as `NAME-VERSION.navelpack`, and list it in `index.json`
#[utoipa::path(
    put, path = "/packs/{file}", tag = "maintain", security(("maintain" = [])), params(("file" = String, Path)),
    request_body(content = File, content_type = "application/octet-stream"),
    responses(
        (status = NO_CONTENT, description = "Machines check the signature; the hub does not"),
        (status = CONFLICT, description = "The hub has a version that is at least as new"),
    )
)]
pub(super) async fn publish(
    State(hub): Shared,
    Path(name): Path<String>,
    file: Bytes,
) -> Result<StatusCode, Error> {
    hub.run(move |hub| hub.publish(&name, &file)).await.map(|()| StatusCode::NO_CONTENT)
}

fn decision(json: &[u8]) -> Result<Decision, Error> {
    serde_json::from_slice(json).map_err(Error::invalid)
}

fn changed(runs: usize) -> Json<Changed> {
    Json(Changed { runs })
}
