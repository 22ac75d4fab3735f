//! A maintainer's work: looking into a group, and labelling or dismissing its runs.

use std::fs;
use std::sync::Arc;

use axum::http::StatusCode;
use bytes::Bytes;
use navel_bundle::Release;
use navel_learn::{Table, cluster};
use navel_profile::{Kind, Kinds, Profile};
use navel_store::{Label, Labels};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use utoipa::ToSchema;

use crate::catalog::{Catalog, Entry, spread};
use crate::{Error, Group, Hub, intake};

/// A group's variants are looked for among this many of its open runs.
const LOOKED_AT: usize = 100;
const MOST_TRAITS: usize = 20;

/// What some runs are.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct Decision {
    /// A cause, `normal` or `unknown`. Null dismisses the runs, so that nothing learns from them.
    // With this attribute, a misspelt key is an error and not a dismissal.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required = true)]
    pub label: Option<String>,
    /// For a group, by default the pack that answered, or else the program's name.
    pub pack: Option<String>,
    #[serde(flatten)]
    pub runs: Selection,
}

/// Each field narrows the runs further.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct Selection {
    /// None that arrived after this upload.
    pub through: Option<u64>,
    /// Only those whose feedback claims this.
    pub claim: Option<String>,
    /// Only these.
    pub uploads: Option<Vec<u64>>,
}

/// Runs of one group that also behave alike.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Variant {
    /// The most typical first.
    pub uploads: Vec<u64>,
    /// What sets it apart from the other variants.
    pub marks: Vec<String>,
    /// The stack, the failed system calls and the messages of its most typical run.
    pub traits: Vec<String>,
}

impl Hub {
    /// Unknown failures first, by how many machines await an answer.
    pub fn groups(&self) -> Vec<Group> {
        self.catalog().groups()
    }

    pub fn group(&self, id: &str) -> Result<Group, Error> {
        let catalog = self.catalog();
        Ok(catalog.counted(entry(&catalog, id)?))
    }

    /// Clusters a sample of a group's open runs, since one message may have several causes.
    pub fn variants(&self, id: &str) -> Result<Vec<Variant>, Error> {
        let open = {
            let catalog = self.catalog();
            catalog.open(entry(&catalog, id)?).collect()
        };
        let mut numbers: Vec<u64> = spread(open, LOOKED_AT).iter().map(|member| member.number).collect();
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        numbers.sort_unstable();
        let files = self.store.profiles(&numbers)?;
        let folder = folder_of(files.into_iter().map(|(number, file)| (number.to_string(), file)))?;
        let table = Table::load(&[folder.path().into()], &|_, _| ())?;
        let variant = |group: navel_learn::Group| {
            let typical = Profile::read(&group.members[0]).map_err(navel_learn::Error::from)?;
            let numbers = group.members.iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok());
            let marks = group.marks.iter().map(|mark| intake::shortened(&mark.evidence.to_string()));
            Ok(Variant { uploads: numbers.collect(), marks: marks.collect(), traits: traits(&typical) })
        };
        cluster(&table, Kinds::ALL, None)?.groups.into_iter().map(variant).collect()
    }

    /// The file of one uploaded profile.
    pub fn profile(&self, number: u64) -> Result<Bytes, Error> {
        let file = self.store.profiles(&[number])?.pop().map(|(_, file)| file);
        file.filter(|file| !file.is_empty()).ok_or_else(|| Error::absent(format!("profile {number}")))
    }

    /// Decides a group's open runs, and says how many those were. Runs that arrive later await another decision.
    pub fn decide_group(&self, id: &str, decision: Decision) -> Result<usize, Error> {
        let Selection { through, claim, mut uploads } = decision.runs;
        uploads.iter_mut().for_each(|uploads| uploads.sort_unstable());
        self.change_labels(|catalog, labels| {
            let entry = entry(catalog, id)?;
            let pack = decision.pack.or(entry.group.pack.clone()).unwrap_or(entry.group.program.clone());
            let label = label(pack, decision.label)?;
            let is_chosen = |number: &u64| {
                through.is_none_or(|through| *number <= through)
                    && claim.as_ref().is_none_or(|claim| entry.claims.get(number) == Some(claim))
                    && uploads.as_ref().is_none_or(|uploads| uploads.binary_search(number).is_ok())
            };
            let before = labels.len();
            let chosen = catalog.open(entry).map(|member| member.number).filter(is_chosen);
            labels.extend(chosen.map(|number| (number, label.clone())));
            match labels.len() - before {
                0 => Err(Error::Refused(StatusCode::CONFLICT, "none of those runs awaits a decision".into())),
                runs => Ok(runs),
            }
        })
    }

    /// Decides the listed uploads, whatever their groups and their labels so far.
    pub fn decide_uploads(&self, decision: Decision) -> Result<usize, Error> {
        let needed = decision.pack.zip(decision.runs.uploads);
        let (pack, uploads) = needed.ok_or_else(|| Error::invalid("this takes `pack` and `uploads`"))?;
        let (label, end) = (label(pack, decision.label)?, self.size().uploads);
        if let Some(number) = uploads.iter().find(|number| **number >= end) {
            return Err(Error::absent(format!("upload {number}")));
        }
        self.change_labels(|_, labels| {
            labels.extend(uploads.iter().map(|number| (*number, label.clone())));
            Ok(uploads.len())
        })
    }

    /// Takes back every decision about a group.
    pub fn reopen(&self, id: &str) -> Result<usize, Error> {
        self.change_labels(|catalog, labels| {
            Ok(entry(catalog, id)?.members.iter().filter_map(|member| labels.remove(&member.number)).count())
        })
    }

    /// The change shows only once it is in the store.
    fn change_labels<T>(
        &self,
        change: impl FnOnce(&Catalog, &mut Labels) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _alone = self.deciding.lock().unwrap();
        let mut labels = self.catalog().labels.clone();
        let result = change(&self.catalog(), &mut labels)?;
        self.store.put_labels(&labels)?;
        self.catalog.write().unwrap().labels = labels;
        Ok(result)
    }
}

fn entry<'a>(catalog: &'a Catalog, id: &str) -> Result<&'a Entry, Error> {
    catalog.entries.get(id).ok_or_else(|| Error::absent(format!("group {id}")))
}

/// Both names become parts of paths, so a label follows the rule for a pack's name.
fn label(pack: String, name: Option<String>) -> Result<Option<Arc<Label>>, Error> {
    let Some(name) = name else { return Ok(None) };
    let (pack, name) = (pack.trim(), name.trim());
    match [pack, name].into_iter().find(|text| Release::new(text, 0).is_err()) {
        Some(text) => Err(Error::invalid(format!(
            "{text:?} can't be a pack or a label: use up to 64 letters, digits and hyphens, as in disk-full"
        ))),
        None => Ok(Some(Label { pack: pack.into(), name: name.into() }.into())),
    }
}

fn traits(profile: &Profile) -> Vec<String> {
    let telling = profile.subject_features().filter(|feature| match feature.kind {
        Kind::Syscall => feature.template.contains(":E"),
        Kind::Message => !feature.detail.is_empty(),
        _ => false,
    });
    let frames = profile.subject_features().filter(|feature| intake::is_frame(feature));
    let frames: Vec<_> = frames.map(|frame| profile.name(frame).replacen("in ", "", 1)).collect();
    let stack =
        (!frames.is_empty()).then(|| intake::shortened(&format!("on the stack: {}", frames.join(", "))));
    stack
        .into_iter()
        .chain(telling.take(MOST_TRAITS).map(|feature| intake::describe(profile, feature)))
        .collect()
}

/// The learner reads files a few at a time, where profiles in memory would all be unpacked at once.
pub(crate) fn folder_of(files: impl Iterator<Item = (String, impl AsRef<[u8]>)>) -> Result<TempDir, Error> {
    let folder = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()?;
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::write(&path, bytes).map_err(Error::at(&path))?;
    }
    Ok(folder)
}
