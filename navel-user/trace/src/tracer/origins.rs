//! When it is worth probing the kernel's own functions.

use navel_binary::Binary;
use navel_profile::Kind;

use super::Tracer;
use crate::ebpf::origin::{Origins, configures_network};

impl Tracer {
    /// Gets ready to name the kernel function that refuses `program`, which is about to start.
    pub(super) fn probe_origins(&mut self, program: &Binary) {
        let asked = self.tools.options.origin;
        // These probes slow the kernel's networking for everyone, for as long as Navel runs.
        let is_worth_it = || configures_network(program) && !self.tools.options.attached;
        if !self.tools.options.kinds.contains(Kind::Kernel) || !asked && !is_worth_it() {
            return;
        }
        match self.try_origins(asked) {
            Err(problem) if asked => {
                self.gap(&format!("where in the kernel errors began, because {problem}"))
            }
            Err(problem) => log::info!("{problem}"),
            Ok(()) => {}
        }
    }

    fn try_origins(&mut self, even_slowly: bool) -> Result<(), String> {
        self.await_kernel();
        let Some(control) = &self.kernel else { return Ok(()) };
        let control = control.as_ref().map_err(ToString::to_string)?;
        let origins = self.origins.get_or_insert_with(|| Origins::load(&control.programs));
        if (origins.as_ref().map_err(ToString::to_string)?.is_quick || even_slowly)
            && self.start_uprobes()
            && let (Some(Ok(origins)), Some(keeper)) = (&mut self.origins, &mut self.tools.keeper)
        {
            origins.probe(keeper, &self.tools.catalogue.cache).map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
