//! `navel top`: a live view of what a running service does.

mod screen;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use navel_trace::Options;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};

use crate::terminal;
use crate::tracing::{self, Interruption, Service};
use screen::Screen;

#[derive(clap::Args)]
#[command(mut_group("service", |service| service.required(true)))]
pub struct Args {
    #[command(flatten)]
    service: Service,
    /// Probe only the functions whose name, or object:name, matches
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Catch every failing system call, even if that slows a busy service by a tenth
    #[arg(long)]
    every_failure: bool,
    /// How often to refresh
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = tracing::duration)]
    interval: Duration,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(
            std::io::stdout().is_terminal(),
            "top needs a terminal; for a file, use `navel record -p`"
        );
        let interruption = Interruption::catch()?;
        let target = self.service.target().expect("clap requires one");
        let options =
            Options { only: self.only, every_failure: self.every_failure, ..tracing::default_options() };
        let mut attachment = tracing::attach(target, &options, &interruption)?;
        let alive = ratatui::run(|terminal| {
            let mut screen = Screen::new();
            let mut quit = false;
            loop {
                terminal.draw(|frame| screen.draw(frame))?;
                let started = Instant::now();
                let alive = attachment.watch(|| {
                    quit |= interruption.has_come() || asked_to_quit();
                    quit || started.elapsed() >= self.interval
                });
                if quit || !alive {
                    return std::io::Result::Ok(alive);
                }
                screen.update(&attachment.take(), attachment.cost(), attachment.processes());
            }
        })?;
        if !alive {
            terminal::note("it has ended");
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn asked_to_quit() -> bool {
    match event::poll(Duration::ZERO).and_then(|ready| ready.then(event::read).transpose()) {
        Ok(Some(Event::Key(key))) => {
            matches!(key.code, KeyCode::Char('q') | KeyCode::Esc)
                || key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL
        }
        other => other.is_err(),
    }
}
