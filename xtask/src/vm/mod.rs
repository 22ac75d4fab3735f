//! Runs end-to-end tests, or any command, on Debian's kernels under QEMU.

mod kernel;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::build::{self, Built};
use crate::setup::{self, Purpose};
use kernel::{Kernel, Series};

/// Emulation is some twenty times slower, so guests run only the tests that a kernel can make a difference to.
const TESTS: [&str; 3] = ["kernels::", "monitor::a_namespace_that_ended", "with_lockdown::"];
/// A guest that runs for longer than this has hung.
const TIME_LIMIT: &str = "60m";

#[derive(Default, clap::Args)]
pub struct Args {
    /// Boot only this kernel
    #[arg(long)]
    kernel: Option<Series>,
    /// Run this shell command, and no tests
    #[arg(long, value_name = "COMMAND", conflicts_with = "filters")]
    run: Option<String>,
    /// Run the end-to-end tests that have one of these in their name, and not the usual set
    filters: Vec<String>,
}

impl Args {
    pub fn execute(self, sh: &Shell) -> Result<()> {
        if let Some(command) = &self.run {
            return self.boot(sh, command);
        }
        setup::install(sh, &[Purpose::Build, Purpose::Test])?;
        self.test(sh, &build::with_tests(sh)?)
    }

    pub fn test(&self, sh: &Shell, built: &Built) -> Result<()> {
        let tests =
            built.tests.iter().find(|test| test.target.name == "e2e").context("cargo built no e2e")?;
        let filters =
            if self.filters.is_empty() { TESTS.map(String::from).into() } else { self.filters.clone() };
        let filters: Vec<String> = filters.iter().map(quote).collect();
        let (navel, tests) = (quote(&built.navel), quote(&tests.executable));
        self.boot(
            sh,
            &format!(
                "NAVEL_GUEST=1 NAVEL={navel} {tests} --include-ignored --test-threads=1 {}",
                filters.join(" ")
            ),
        )
    }

    /// Runs `command` as root in each guest, side by side.
    fn boot(&self, sh: &Shell, command: &str) -> Result<()> {
        let job =
            format!("export HOME=/root PATH=/usr/sbin:/usr/bin\ncd {}\n{command}\n", quote(crate::root()));
        let series = self.kernel.as_ref().map_or(Series::value_variants(), std::slice::from_ref);
        let kernels: Vec<Kernel> =
            series.iter().map(|series| Kernel::fetch(sh, *series)).collect::<Result<_>>()?;
        let archives = sh.create_temp_dir()?;
        let failed: Vec<&str> = std::thread::scope(|scope| {
            let mut guests = Vec::new();
            for kernel in &kernels {
                let initramfs = archives.path().join(&kernel.release);
                kernel.write_initramfs(sh, &job, &initramfs)?;
                let guest = start(sh, kernel, &initramfs, self.kernel.is_some())?;
                guests.push((&*kernel.release, scope.spawn(|| follow(guest, &kernel.release))));
            }
            let ends = guests.into_iter().map(|(release, guest)| (release, guest.join().unwrap_or(false)));
            anyhow::Ok(ends.filter(|(_, succeeded)| !succeeded).map(|(release, _)| release).collect())
        })?;
        ensure!(failed.is_empty(), "failed on Linux {}", failed.join(" and "));
        Ok(())
    }
}

/// Starts a guest that has no network device, and can't write to the host's files.
///
/// It has one processor: with two, QEMU 7.2 now and then runs code that the kernel has just patched away.
fn start(sh: &Shell, kernel: &Kernel, initramfs: &Path, with_input: bool) -> Result<Child> {
    let image = kernel.image();
    let qemu = cmd!(
        sh,
        "timeout --foreground {TIME_LIMIT} qemu-system-x86_64 -accel tcg -cpu qemu64 -smp 1 -m 2G
         -nodefaults -nic none -display none -serial stdio -no-reboot
         -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
         -kernel {image} -initrd {initramfs}
         -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests'"
    );
    let input = if with_input { Stdio::inherit() } else { Stdio::null() };
    Command::from(qemu).stdin(input).stdout(Stdio::piped()).spawn().context("can't start QEMU")
}

/// Shows a guest's console until it is off. True if its job succeeded.
fn follow(mut guest: Child, release: &str) -> bool {
    let (start, mut succeeded) = (Instant::now(), false);
    let console = guest.stdout.take().into_iter().flat_map(|console| BufReader::new(console).split(b'\n'));
    for line in console.map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        succeeded |= line.trim_end().ends_with("guest status 0");
        println!("[{release} {:3} s] {}", start.elapsed().as_secs(), line.trim_end());
    }
    guest.wait().is_ok_and(|status| status.success()) && succeeded
}

fn quote(word: impl AsRef<Path>) -> String {
    format!("'{}'", word.as_ref().to_string_lossy().replace('\'', r"'\''"))
}
