//! The files that people exchange: crash reports, packs, models and profiles.

use std::fs;
use std::io::Write;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;
use navel_bundle::{Bundle, Index, PublicKey};
use navel_crashes::{Event, Reader};
use navel_diagnose::Pack;
use navel_learn::Model;
use navel_profile::Profile;

use crate::file_of;

const PROFILE_ROOM: usize = 64 << 20;

static MODEL: LazyLock<Model> =
    LazyLock::new(|| Model::from_json(include_str!("../../tests/formats/1/model")).unwrap());
static PROFILE: LazyLock<Profile> = LazyLock::new(|| {
    let bytes = include_bytes!("../../tests/formats/1/profile.navel");
    Profile::from_bytes(bytes.to_vec().into(), PROFILE_ROOM).unwrap()
});

/// Crash reports in any format. What is read must survive the journal.
pub fn crashes(bytes: &[u8]) {
    let read = |bytes: &[u8]| {
        let mut reader = Reader::new(None, false);
        reader.read(file_of(bytes).path()).map(|()| reader.events).unwrap_or_default()
    };
    let events = read(bytes);
    let journal: String = events.iter().map(Event::to_line).collect();
    assert_eq!(read(journal.as_bytes()).len(), events.len());
}

/// A signed pack before it is compressed, an index of packs, or a key.
pub fn bundle(bytes: &[u8]) {
    let mut archive = GzEncoder::new(Vec::new(), Compression::none());
    archive.write_all(bytes).unwrap();
    if let Ok(bundle) = Bundle::from_archive(&archive.finish().unwrap()) {
        bundle.seal().signer();
        _ = bundle.to_archive();
    }
    _ = Index::parse(bytes);
    _ = String::from_utf8_lossy(bytes).parse::<PublicKey>().map(|key| key.id());
}

/// A `pack.toml`, whose texts are rendered too.
pub fn pack(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pack.toml"), bytes).unwrap();
    _ = Pack::open(folder.path()).and_then(|pack| {
        pack.applies_to("xtables-nft-multi");
        pack.validated_manifest()
    });
}

/// A model, which then judges a run.
pub fn model(bytes: &[u8]) {
    let Ok(model) = Model::from_json(&String::from_utf8_lossy(bytes)) else { return };
    model.predict(&PROFILE);
    model.labels().for_each(|label| _ = model.trees(label));
}

/// A profile, which is then judged and written again.
pub fn profile(bytes: &[u8]) {
    let Ok(profile) = Profile::from_bytes(bytes.to_vec().into(), PROFILE_ROOM) else { return };
    profile.features.iter().for_each(|feature| _ = profile.name(feature));
    MODEL.predict(&profile);
    assert_eq!(Profile::from_bytes(profile.to_bytes().into(), PROFILE_ROOM).unwrap(), profile);
}
