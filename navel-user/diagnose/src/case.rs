//! Takes one run from its profile and facts to its diagnosis.

use navel_learn::{Model, Prediction, Verdict};
use navel_profile::{Outcome, Profile};
use navel_scene::{Fact, Scene};
use navel_trace::{Recording, WENT_ON};

use crate::decision::{Decision, ESTABLISHED, Suspect, decide, favoured, takes_a_vote};
use crate::pack::{Cause, Manifest, NORMAL, Pack};
use crate::texts::{Values, called_name};
use crate::{Candidate, Diagnosis, Error, Evidence, EvidenceKind, Library, Status, evidence};

const WAITS_PACK: &str = "hang";
/// The most confidence in the failure of a command that its script did not stop at, or in a wait that may be meant.
const DOUBTFUL: f64 = 0.7;
/// The waits that a healthy process can show too, in a long poll or until a signal comes.
const MAY_BE_MEANT: [&str; 2] = ["wait.unanswered", "wait.standstill"];
const SET_ID: &str =
    "The command gained privileges, as sudo does, and Navel had none with which to follow it from there.";
const AS_ROOT: &str = "Put sudo in front of Navel: `sudo navel run -- CMD`.";
const LOCKOUT: &str = "This could cut off a remote login. Have another way in before you run it.";

impl Library {
    /// Diagnoses a run that has just ended, naming the things involved.
    pub fn diagnose_recording(&self, recording: &Recording) -> Result<Diagnosis, Error> {
        Case::new(&recording.profile, Some(&recording.scene), &recording.facts).diagnose(self)
    }

    pub fn diagnose_profile(&self, profile: &Profile) -> Result<Diagnosis, Error> {
        Case::new(profile, None, &[]).diagnose(self)
    }

    /// Says what a live process is stuck on, from a fact for each of its threads.
    pub fn diagnose_waits(&self, program: &str, facts: &[Fact]) -> Result<Diagnosis, Error> {
        let (pack, profile) = (self.find(WAITS_PACK)?, Profile::default());
        let scene = Scene { program: program.into(), argv: vec![program.into()], ..Scene::default() };
        let case = Case::new(&profile, Some(&scene), facts);
        Ok(match decide(&pack.manifest()?, &case.fact_names, true, None) {
            Decision::One(suspect) => case.diagnosed(Some(&pack), suspect, None),
            Decision::Open(_) => {
                let evidence = case.evidence(&facts.iter().collect::<Vec<_>>());
                Diagnosis {
                    title: "nothing that Navel knows holds it up".into(),
                    evidence,
                    ..case.ok(Some(&pack))
                }
            }
        })
    }

    /// Takes the word of `model` alone. A pack only lends its texts to the labels that it knows.
    pub fn diagnose_by_model(&self, profile: &Profile, model: &Model) -> Result<Diagnosis, Error> {
        let case = Case::new(profile, None, &[]);
        let pack = self.for_program(case.program());
        let manifest = pack.map(Pack::manifest).transpose()?.unwrap_or_default();
        let prediction = model.predict(profile);
        let causes: Vec<_> = (favoured(&prediction).iter())
            .map(|voted| manifest.cause(&voted.label).cloned().unwrap_or_else(|| Cause::bare(&voted.label)))
            .collect();
        let suspects: Vec<_> =
            causes.iter().zip(prediction.causes.iter().map(|voted| voted.confidence)).collect();
        let pack = pack.filter(|_| causes.iter().any(|cause| manifest.cause(&cause.name).is_some()));
        Ok(match suspects[..] {
            [(cause, confidence)] if cause.name == NORMAL => Diagnosis { confidence, ..case.ok(pack) },
            [suspect] => case.diagnosed(pack, suspect, Some(&prediction)),
            _ => case.unknown(pack, &suspects, Some(&prediction)),
        })
    }
}

/// What is known of the run. A stored profile has no scene, and only the names of its facts.
struct Case<'a> {
    profile: &'a Profile,
    scene: Option<&'a Scene>,
    facts: &'a [Fact],
    fact_names: Vec<&'a str>,
}

impl<'a> Case<'a> {
    fn new(profile: &'a Profile, scene: Option<&'a Scene>, facts: &'a [Fact]) -> Self {
        let fact_names = match scene {
            Some(_) => facts.iter().map(|fact| fact.name).collect(),
            None => evidence::fact_names(profile),
        };
        Self { profile, scene, facts, fact_names }
    }

    fn diagnose(&self, library: &Library) -> Result<Diagnosis, Error> {
        let pack = library.for_program(self.program());
        let failed = self.failed();
        if !failed && !library.has_silent_causes(self.program()) {
            return Ok(self.ok(pack));
        }
        let manifest = pack.map(Pack::manifest).transpose()?.unwrap_or_default();
        let facts = &self.fact_names;
        let model = pack.filter(|_| takes_a_vote(&manifest, facts, failed)).map(Pack::model).transpose()?;
        let prediction = model.flatten().map(|model| model.predict(self.profile));
        let prediction = prediction.as_ref();
        Ok(match decide(&manifest, facts, failed, prediction) {
            Decision::One(suspect) => self.diagnosed(pack, suspect, prediction),
            Decision::Open(_) if !failed => self.ok(pack),
            Decision::Open(suspects) => match self.cause_for_any_program(library, &manifest) {
                Some((pack, cause)) => self.diagnosed(Some(pack), (&cause, ESTABLISHED), None),
                None => self.unknown(pack, &suspects, prediction),
            },
        })
    }

    /// Packs made for one program know their subsystem best, so the general ones come last.
    /// A name that the program's `own` pack has ruled out is not claimed in another sense.
    fn cause_for_any_program<'l>(&self, library: &'l Library, own: &Manifest) -> Option<(&'l Pack, Cause)> {
        self.fact_names.first()?;
        let (general, special): (Vec<_>, Vec<_>) = library.packs().iter().partition(|pack| pack.is_general());
        special.into_iter().chain(general).find_map(|pack| {
            let causes = pack.manifest().ok()?.causes;
            let fits = |cause: &Cause| {
                cause.any_program
                    && own.cause(&cause.name).is_none()
                    && cause.is_established_by(&self.fact_names)
            };
            Some((pack, causes.into_iter().find(fits)?))
        })
    }

    fn program(&self) -> &'a str {
        let header = &self.profile.header;
        header.subject().map_or(&header.program, |subject| &subject.program)
    }

    fn outcome(&self) -> Outcome {
        let header = &self.profile.header;
        header.subject().map_or(header.outcome, |subject| subject.outcome)
    }

    /// A script may expect its commands to fail, so the whole command's status is what counts.
    fn failed(&self) -> bool {
        match self.profile.header.outcome {
            Outcome::Running => self.outcome().failed(),
            outcome => outcome.failed(),
        }
    }

    fn ok(&self, pack: Option<&Pack>) -> Diagnosis {
        Diagnosis {
            program: self.scene.map_or_else(|| self.program().into(), called_name),
            pack: pack.map(|pack| pack.name.clone()),
            title: "nothing went wrong".into(),
            ..Diagnosis::default()
        }
    }

    fn diagnosed(&self, pack: Option<&Pack>, suspect: Suspect, prediction: Option<&Prediction>) -> Diagnosis {
        let (cause, confidence) = suspect;
        let facts = self.facts_for(cause);
        let values = Values::new(&self.fact_names, &facts, self.scene);
        let command = cause.command.as_deref().and_then(|command| values.command(command));
        let advice = values.text_or_plain(&cause.fix);
        let warning = values.is_true("lockout").then(|| LOCKOUT.to_owned());
        let fix: Vec<&str> =
            [Some(&*advice), command.as_deref(), warning.as_deref()].into_iter().flatten().collect();
        let is_doubtful = self.fact_names.contains(&WENT_ON)
            || facts.first().is_some_and(|fact| MAY_BE_MEANT.contains(&fact.name));
        let confidence = if is_doubtful { confidence.min(DOUBTFUL) } else { confidence };
        let mut evidence = self.evidence(&facts);
        // Of a script's many commands, this says which one failed.
        if pack.is_some_and(|pack| pack.head.show_command) && self.program() != self.profile.header.program {
            let words = values.command("{{ argv }}");
            evidence.splice(..0, words.map(|words| Evidence::new(EvidenceKind::Command, words)));
        }
        let voted =
            prediction.into_iter().flat_map(|all| &all.causes).find(|voted| voted.label == cause.name);
        evidence.extend(voted.into_iter().flat_map(|voted| evidence::of_features(&voted.evidence)));
        Diagnosis {
            status: Status::Diagnosed,
            cause: Some(cause.name.clone()),
            confidence,
            title: values.text_or_plain(&cause.title),
            explanation: values.text_or_plain(&cause.explanation),
            fix: fix.join("\n"),
            advice,
            command,
            warning,
            values,
            evidence,
            ..self.ok(pack)
        }
    }

    fn unknown(
        &self,
        pack: Option<&Pack>,
        suspects: &[Suspect],
        prediction: Option<&Prediction>,
    ) -> Diagnosis {
        let candidate = |&(cause, confidence): &Suspect| {
            let values = Values::new(&self.fact_names, &self.facts_for(cause), self.scene);
            let (title, fix) = (values.text_or_plain(&cause.title), values.text_or_plain(&cause.fix));
            Candidate { cause: cause.name.clone(), confidence, title, fix }
        };
        let mut evidence = vec![Evidence::new(EvidenceKind::Outcome, evidence::ending(self.outcome()))];
        evidence.extend(self.evidence(&self.facts.iter().collect::<Vec<_>>()));
        evidence.extend(self.scene.into_iter().flat_map(evidence::of_calls));
        evidence.extend(self.scene.and_then(evidence::of_stack));
        let was_let_go = self.profile.header.gaps.keys().any(|gap| gap.contains("set-user-ID"));
        let (title, explanation) = match (suspects, prediction.map(|prediction| &prediction.verdict), pack) {
            ([], _, None) if was_let_go => ("only root can see why it failed", SET_ID.into()),
            ([_, ..], ..) => ("the trace doesn't settle the cause", String::new()),
            (_, Some(Verdict::Unknown(doubt)), _) => ("no known cause fits", evidence::sentence(doubt)),
            (_, None, None) => (
                "the cause is unknown",
                format!("Navel has no pack for {}, and none of its general causes fits.", self.program()),
            ),
            _ => ("no known cause fits", String::new()),
        };
        let advice = if was_let_go { AS_ROOT } else { "" };
        Diagnosis {
            status: Status::Unknown,
            title: title.into(),
            explanation,
            fix: advice.into(),
            advice: advice.into(),
            candidates: suspects.iter().map(candidate).collect(),
            evidence,
            ..self.ok(pack)
        }
    }

    /// The facts, with those that `cause` rests on first.
    fn facts_for(&self, cause: &Cause) -> Vec<&'a Fact> {
        let mut facts: Vec<_> = self.facts.iter().collect();
        facts.sort_by_key(|fact| !cause.rests_on(fact.name));
        facts
    }

    fn evidence(&self, facts: &[&Fact]) -> Vec<Evidence> {
        match self.scene {
            Some(scene) => evidence::of_facts(facts).chain(evidence::of_kernel(scene)).collect(),
            None => evidence::of_profile(self.profile),
        }
    }
}
