//! Learning a pack's model from the labelled runs, and comparing it with the one in use.

use std::collections::BTreeMap;
use std::path::Path;

use navel_bundle::{Bundle, Index};
use navel_diagnose::Pack;
use navel_learn::{Answers, DataSet, Doubt, Model, Options, Plan, Prediction, Verdict, evaluate, train};
use navel_profile::{Kinds, Profile};
use navel_store::read_profile;
use serde::Serialize;
use utoipa::ToSchema;

use crate::catalog::machines;
use crate::review::folder_of;
use crate::{Error, Hub};

/// More runs of one label than this add time, and little that the counts over the whole store don't.
const RUNS_PER_LABEL: usize = 200;
/// With fewer machines, holding one out would hold out most of a label.
const MACHINES_TO_HOLD_OUT: usize = 3;
const PLAN: Plan = Plan { folds: 5, thorough: false };

#[derive(Debug, Serialize, ToSchema)]
pub struct Retraining {
    pub pack: String,
    /// Which model `before` is about; null if the pack has none.
    pub baseline: Option<String>,
    pub all: Score,
    pub labels: BTreeMap<String, Score>,
    /// Causes that the model in use knows, and that have no runs here. If there are any, the new model is not offered.
    pub forgotten: Vec<String>,
}

/// The shares of answers that are `right`, `among_candidates`, `unknown` and `wrong`.
#[derive(Debug, Serialize, ToSchema)]
pub struct Score {
    pub runs: usize,
    #[schema(value_type = BTreeMap<String, f64>)]
    pub before: Answers,
    /// Cross-validated.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub after: Answers,
}

impl Hub {
    /// A sample of a pack's labelled runs, as files of profiles with their names.
    pub fn training_runs(&self, pack: &str) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let sample = self.catalog().sample(pack, RUNS_PER_LABEL);
        if sample.is_empty() {
            return Err(Error::absent(format!("run labelled for the pack {pack}")));
        }
        let mut wanted = BTreeMap::new();
        for (label, members) in &sample {
            let by_machine = machines(members) >= MACHINES_TO_HOLD_OUT;
            let group = |machine| by_machine.then(|| format!("machine {machine:016x}"));
            wanted.extend(members.iter().map(|member| (member.number, (label, group(member.machine)))));
        }
        let files = self.store.profiles(&Vec::from_iter(wanted.keys().copied()))?;
        let labelled = files.into_iter().map(|(number, file)| {
            let mut profile = read_profile(file).map_err(navel_store::Error::from)?;
            let (label, machine) = wanted[&number].clone();
            profile.header.label = Some(label.clone());
            profile.header.group = profile.header.group.or(machine);
            Ok((format!("{label}-{number}.navel"), profile.to_bytes()))
        });
        labelled.collect()
    }

    /// Changes no pack: the model only waits for a maintainer to fetch and sign it.
    pub fn retrain(&self, pack: &str) -> Result<Retraining, Error> {
        let mut models = self.models.lock().unwrap();
        models.remove(pack);
        let folder = folder_of(self.training_runs(pack)?.into_iter())?;
        let mut data = DataSet::load(folder.path(), &|_, _| ())?;
        let options = Options { portable: true, ..Options::default() };
        // Before the census is consulted, since that has seen the runs that are held out.
        let after = evaluate(&data, &options, &PLAN, &|_, _| ())?;

        let (baseline, old) = self.model_in_use(pack)?.unzip();
        let before = predictions(old.as_ref(), folder.path())?;
        let score = |label: Option<&str>, runs, after| {
            let trials = before.iter().filter(|(truth, _)| label.is_none_or(|label| label == truth));
            Score {
                runs,
                before: Answers::of(trials.map(|(truth, prediction)| (&**truth, prediction))),
                after,
            }
        };
        let labels =
            after.classes.iter().map(|it| (it.label.clone(), score(Some(&it.label), it.runs, it.answers)));
        let known = old.iter().flat_map(Model::labels);
        let forgotten: Vec<String> =
            known.filter(|label| data.runs_of(label) == 0).map(String::from).collect();
        if forgotten.is_empty() {
            data.consult(&self.store.census(pack)?);
            models.insert(pack.into(), train(&data, &options)?);
        }
        let all = score(None, after.runs, after.answers);
        Ok(Retraining { pack: pack.into(), baseline, all, labels: labels.collect(), forgotten })
    }

    /// The file of the model that [`Hub::retrain`] made last.
    pub fn retrained_model(&self, pack: &str) -> Result<String, Error> {
        let json = self.models.lock().unwrap().get(pack).map(Model::to_json);
        json.ok_or_else(|| Error::absent(format!("retrained model of {pack}")))
    }

    /// That of the newest published pack, or else of the built-in one, after words that say which.
    fn model_in_use(&self, name: &str) -> Result<Option<(String, Model)>, Error> {
        let index = self.store.pack_file(Index::FILE_NAME)?.map(|json| Index::parse(&json)).transpose()?;
        let Some(release) = index.as_ref().and_then(|index| index.newest(name)) else {
            let pack = self.built_in.packs().iter().find(|pack| pack.name == name);
            let model = pack.map(Pack::model).transpose()?.flatten();
            return Ok(model.map(|model| (format!("the built-in {name}"), model)));
        };
        let file = self.store.pack_file(&release.file_name())?;
        let folder = tempfile::tempdir()?;
        Bundle::from_archive(&file.ok_or_else(|| Error::absent(release.file_name()))?)?
            .unpack(folder.path())?;
        Ok(Pack::open(folder.path())?.model()?.map(|model| (release.to_string(), model)))
    }
}

/// Each run's label, and what `model` makes of the run. Without a model, everything is unknown.
fn predictions(
    model: Option<&Model>,
    folder: &Path,
) -> Result<Vec<(String, Prediction)>, navel_learn::Error> {
    let unknown = Prediction {
        verdict: Verdict::Unknown(Doubt::NoFit),
        causes: Vec::new(),
        kinds: Kinds::ALL,
        applies: 1.0,
    };
    let predict = |file: &std::path::PathBuf| {
        let profile = Profile::read(file)?;
        let prediction = model.map_or_else(|| unknown.clone(), |model| model.predict(&profile));
        Ok((profile.header.label.unwrap_or_default(), prediction))
    };
    navel_learn::profile_files(&[folder.into()])?.iter().map(predict).collect()
}
