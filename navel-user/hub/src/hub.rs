//! A hub's state, which every request shares.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use navel_bundle::{Bundle, Index};
use navel_crashes::Event;
use navel_diagnose::Library;
use navel_learn::Model;
use navel_store::{Location, Size, Store};

use crate::Error;
use crate::catalog::Catalog;
use crate::metrics::Metrics;

/// A hub reports itself unhealthy for this long after its store has failed.
const RECOVERY: Duration = Duration::from_secs(10);

pub struct Hub {
    pub(crate) store: Store,
    pub(crate) catalog: RwLock<Catalog>,
    /// The packs that machines have until others are published.
    pub(crate) built_in: Library,
    /// Held while the labels are rewritten.
    pub(crate) deciding: Mutex<()>,
    /// Held while the index of packs is rewritten.
    publishing: Mutex<()>,
    /// The last retrained model of each pack. Held during a retraining.
    pub(crate) models: Mutex<BTreeMap<String, Model>>,
    pub(crate) metrics: Metrics,
    last_failure: Mutex<Option<Instant>>,
    warn: fn(&str),
}

impl Hub {
    /// `warn` is told of the failures that no maintainer's request would bring to light.
    pub fn open(location: &Location, built_in: Library, warn: fn(&str)) -> Result<Arc<Self>, Error> {
        let mut catalog = Catalog::default();
        let store = Store::open(location, |record| catalog.add(record))?;
        catalog.labels = store.labels()?;
        // If the newest uploads were removed by hand, their labels must not pass to the next ones.
        if !catalog.labels.split_off(&store.size().uploads).is_empty() {
            store.put_labels(&catalog.labels)?;
        }
        Ok(Arc::new(Self {
            store,
            catalog: catalog.into(),
            built_in,
            deciding: Mutex::default(),
            publishing: Mutex::default(),
            models: Mutex::default(),
            metrics: Metrics::new(),
            last_failure: Mutex::default(),
            warn,
        }))
    }

    /// Does `work` on a thread that may block.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let hub = self.clone();
        tokio::task::spawn_blocking(move || work(&hub)).await.map_err(std::io::Error::from)?
    }

    pub fn size(&self) -> Size {
        self.store.size()
    }

    /// The newest crash and usage events.
    pub fn events(&self, most: usize) -> Result<Vec<Event>, Error> {
        let parse = |json: String| Ok(serde_json::from_str(&json).map_err(std::io::Error::from)?);
        self.store.events(most)?.into_iter().rev().map(parse).collect()
    }

    /// Stores a bundle that was sent as the file `name`, and lists it in the index.
    pub(crate) fn publish(&self, name: &str, archive: &[u8]) -> Result<(), Error> {
        let bundle = Bundle::from_archive(archive).map_err(Error::invalid)?;
        if bundle.release().file_name() != name {
            return Err(Error::invalid(format!("{name:?} holds {}", bundle.release())));
        }
        let _one_at_a_time = self.publishing.lock().unwrap();
        let get = |file: &str| Ok(self.store.pack_file(file)?.map(Vec::from));
        let put = |file: &str, bytes: Vec<u8>| Ok(self.store.put_pack_file(file, bytes.into())?);
        Index::publish(&bundle, get, put).map_err(|error| match error {
            Error::Bundle(refusal) => Error::Refused(StatusCode::CONFLICT, refusal.to_string()),
            error => error,
        })
    }

    pub(crate) fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.catalog.read().unwrap()
    }

    pub(crate) fn check_health(&self) -> Result<(), Error> {
        if self.has_just_failed() {
            Err(Error::unavailable())
        } else {
            self.store.check_writer().map_err(|it| self.failed(it))
        }
    }

    /// Notes a failure of the store, and gives the error that anyone may see.
    pub(crate) fn failed(&self, error: navel_store::Error) -> Error {
        self.metrics.store_failures.inc();
        if !self.has_just_failed() {
            *self.last_failure.lock().unwrap() = Some(Instant::now());
            (self.warn)(&error.to_string());
        }
        Error::unavailable()
    }

    fn has_just_failed(&self) -> bool {
        self.last_failure.lock().unwrap().is_some_and(|time| time.elapsed() < RECOVERY)
    }
}
