//! `navel pack build` and `calibrate`: from reproducers to profiles, and from profiles to a model.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use navel_diagnose::pack::{MODEL_FILE, NORMAL, OTHER};
use navel_diagnose::reproduce::{Mode, Script};
use navel_diagnose::{ending, fact_names};
use navel_learn::{DataSet, Model, Options, UNKNOWN};
use navel_profile::{Header, Kinds, Profile, write_atomically};

use super::workshop::{Limits, Workshop, for_each};
use crate::{packs, progress, terminal};

/// The folder of a pack that holds profiles which people recorded and labelled.
const OWN_PROFILES: &str = "profiles";

#[derive(clap::Args)]
pub struct Args {
    /// The pack's name or folder
    pack: String,
    #[command(flatten)]
    limits: Limits,
    /// Keep the profiles here, and run again only the scripts that have changed and those of --cause
    #[arg(long, value_name = "DIR")]
    profiles: Option<PathBuf>,
    /// Record these kinds, so that `navel eval` can compare them on the kept profiles
    #[arg(long, value_name = "LIST", default_value_t = Kinds::DEFAULT, requires = "profiles")]
    kinds: Kinds,
}

impl Args {
    pub fn build(self) -> anyhow::Result<()> {
        let workshop = Workshop::open(&self.pack)?;
        let Some(folder) = workshop.pack.folder() else {
            bail!("{0} is built in: use `navel pack calibrate {0}`, or write ./{0} for a folder", self.pack);
        };
        self.train(&workshop, &Options { portable: true, ..Options::default() }, folder)
    }

    pub fn calibrate(self) -> anyhow::Result<()> {
        let workshop = Workshop::open(&self.pack)?;
        let own = || Some(packs::folder()?.join(&workshop.pack.name));
        let folder =
            workshop.pack.folder().map(PathBuf::from).or_else(own).context("you have no data folder")?;
        self.train(&workshop, &Options::default(), &folder)
    }

    fn train(&self, workshop: &Workshop, options: &Options, target: &Path) -> anyhow::Result<()> {
        let mut files = own_profiles(workshop)?;
        let scratch = tempfile::tempdir()?;
        let store = self.profiles.as_deref().unwrap_or(scratch.path());
        fs::create_dir_all(store).with_context(|| format!("can't make {}", store.display()))?;

        let mut scripts =
            workshop.scripts(None, &self.limits, 0, |label, _| Some(workshop.manifest.runs(label)))?;
        let path = |script: &Script| store.join(script.profile_name());
        let at_hand = |script: &Script| self.limits.admit(&script.label) || path(script).exists();
        let mut labels = scripts.chunk_by(|a, b| a.label == b.label);
        let missing = labels.find(|runs| !runs.iter().any(at_hand)).map(|runs| runs[0].label.clone());
        if self.limits.runs.is_none() {
            forget_outdated(store, &scripts)?;
        }
        scripts.retain(at_hand);
        files.extend(for_each("Reproducing", &scripts, |script| {
            let kept = path(script).exists() && !self.limits.names(&script.label);
            Ok((kept || record(workshop, script, self.kinds, &path(script))?).then(|| path(script)))
        })?);

        let mut out = terminal::stdout();
        write!(out, "{}: {} runs", terminal::safe(&workshop.pack.name), files.len())?;
        if let Some(label) = missing {
            writeln!(out, " went as declared. With no profiles of {label}, the model stays as it was.")?;
        } else if workshop.pack.is_general() {
            writeln!(out, " went as declared. A pack for every program has no model.")?;
        } else {
            let (data, path) = (load(&files)?, target.join(MODEL_FILE));
            let model = progress::timed("Growing trees", || navel_learn::train(&data, options))?;
            if !options.portable {
                keeps_its_causes(workshop, &model)?;
            }
            fs::create_dir_all(target).with_context(|| format!("can't make {}", target.display()))?;
            model.write(&path)?;
            writeln!(out, " trained {}", path.display())?;
        }
        Ok(out.flush()?)
    }
}

/// A signed pack comes without its profiles, so calibrating could lose the causes that only they taught.
fn keeps_its_causes(workshop: &Workshop, new: &Model) -> anyhow::Result<()> {
    let Some(old) = workshop.pack.model()? else { return Ok(()) };
    let is_lost =
        |label: &&str| workshop.manifest.cause(label).is_some() && !new.labels().any(|kept| kept == *label);
    match old.labels().find(is_lost) {
        Some(lost) => bail!("there are no runs of {lost} here, so the model stays as it was"),
        None => Ok(()),
    }
}

pub fn load(files: &[PathBuf]) -> anyhow::Result<DataSet> {
    Ok(progress::shown("Reading profiles", |progress| DataSet::from_files(files, progress))?)
}

fn own_profiles(workshop: &Workshop) -> anyhow::Result<Vec<PathBuf>> {
    let folder = workshop.folder().join(OWN_PROFILES);
    let has_some = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    let files = if has_some { navel_learn::profile_files(&[folder])? } else { Vec::new() };
    for file in &files {
        let label = Header::read(file)?.label.unwrap_or_default();
        ensure!(
            [NORMAL, UNKNOWN].contains(&&*label) || workshop.manifest.cause(&label).is_some(),
            "{}: its label {label:?} is not {NORMAL}, {UNKNOWN} or a cause in pack.toml",
            file.display()
        );
    }
    Ok(files)
}

/// Runs `script` and keeps its profile at `path`. False if the run was discarded.
fn record(workshop: &Workshop, script: &Script, kinds: Kinds, path: &Path) -> anyhow::Result<bool> {
    let Some(run) = workshop.sandbox.run(script, Mode::Record(kinds))? else { return Ok(false) };
    if let Some(complaint) = deviation(workshop, &script.label, &Profile::read(&run.result())?) {
        return Err(script.error(run.with_log(&complaint)).into());
    }
    let copied = write_atomically(path, |out| io::copy(&mut fs::File::open(run.result())?, out).map(drop));
    copied.with_context(|| format!("can't write {}", path.display()))?;
    Ok(true)
}

/// How a run differs from what its label declares.
fn deviation(workshop: &Workshop, label: &str, profile: &Profile) -> Option<String> {
    let (outcome, facts) = (profile.header.outcome, fact_names(profile));
    let program = profile.header.subject().map_or("", |subject| &subject.program);
    if outcome.failed() == (label == NORMAL) && !workshop.manifest.is_silent(label) {
        let expected = if label == NORMAL { "succeed" } else { "fail" };
        return Some(format!("the command should {expected}, and it {}", ending(outcome)));
    }
    if !workshop.pack.applies_to(program) && (outcome.failed() || label != NORMAL) && label != OTHER {
        return Some(format!(
            "the process to diagnose is {program}, which is not one of the pack's programs"
        ));
    }
    let need = workshop.manifest.cause(label)?.unmet_need(&facts)?;
    Some(format!("{label} needs `{need}`, and the facts are [{}]", facts.join(", ")))
}

/// Removes the kept profiles of scripts that have changed or are gone, which would mislead `navel eval`.
fn forget_outdated(store: &Path, scripts: &[Script]) -> io::Result<()> {
    let current: HashSet<_> = scripts.iter().map(Script::profile_name).collect();
    for entry in store.read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if Script::is_profile_name(&name) && !current.contains(&name) {
            fs::remove_file(store.join(name))?;
        }
    }
    Ok(())
}
