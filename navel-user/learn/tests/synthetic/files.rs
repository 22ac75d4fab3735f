//! Folders of profiles, and model files.

use std::fs;
use std::path::Path;

use navel_learn::{DataSet, Error, Model, Options, train};

use crate::runs::{failing_in_own_function, runs, trained, write};

fn load(folder: &Path) -> Result<DataSet, Error> {
    DataSet::load(folder, &|_, _| ())
}

#[test]
fn the_model_depends_on_the_data_alone() {
    let mut profiles = runs(&["disk", "net", "normal"], 6, failing_in_own_function);
    let expected = trained(profiles.clone()).to_json();
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        random.shuffle(&mut profiles);
        profiles.iter_mut().for_each(|profile| random.shuffle(&mut profile.features));
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &profiles);
        fs::write(folder.path().join("notes.txt"), "Not a profile.").unwrap();
        assert_eq!(train(&load(folder.path()).unwrap(), &Options::default()).unwrap().to_json(), expected);
    }
}

#[test]
fn a_folder_that_cannot_be_learnt_from_is_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let complaint = || load(folder.path()).err().unwrap().to_string();
    assert!(complaint().contains("holds no profiles"));

    let mut profiles = runs(&["net"], 2, failing_in_own_function);
    write(folder.path(), &profiles);
    assert!(complaint().contains("every profile is labelled \"net\""));

    profiles[0].header.label = None;
    write(folder.path(), &profiles);
    assert!(complaint().contains("none-0.navel has no label"));

    let path = folder.path().join("none-0.navel");
    fs::write(&path, &fs::read(&path).unwrap()[..100]).unwrap();
    assert!(complaint().contains("none-0.navel is cut off"));
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let json = trained(runs(&["disk", "net"], 5, failing_in_own_function)).to_json();
    let complaint = |json: &str| Model::from_json(json).unwrap_err().to_string();
    assert!(complaint(&json[..json.len() / 2]).contains("not a Navel model"));
    assert!(complaint(&json.replacen("\"net\"", "\"other\"", 1)).contains("do not belong together"));
    assert!(complaint(&json.replace("\"format\": 1", "\"format\": 2")).contains("format 2"));
    assert!(Model::read(Path::new("/dev/zero")).unwrap_err().to_string().contains("larger than 64 MiB"));
}
