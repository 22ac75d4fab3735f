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
            let (mut screen, mut taken) = (Screen::new(), Instant::now());
            loop {
                terminal.draw(|frame| screen.draw(frame))?;
                let mut order = None;
                let alive = attachment.watch(|| {
                    order = if interruption.has_come() { Some(Order::Quit) } else { Order::read() };
                    order.is_some() || !screen.is_paused && taken.elapsed() >= self.interval
                });
                match order {
                    _ if !alive => return Ok(false),
                    Some(Order::Quit) => return std::io::Result::Ok(true),
                    Some(Order::Pause) => screen.is_paused ^= true,
                    Some(Order::Redraw) => {}
                    None => {
                        screen.update(&attachment.take(), attachment.cost(), attachment.processes());
                        taken = Instant::now();
                    }
                }
            }
        })?;
        if !alive {
            terminal::note("it has ended");
        }
        Ok(ExitCode::SUCCESS)
    }
}

enum Order {
    Quit,
    Pause,
    Redraw,
}

impl Order {
    fn read() -> Option<Self> {
        match event::poll(Duration::ZERO).and_then(|ready| ready.then(event::read).transpose()) {
            Ok(Some(Event::Key(key))) => match (key.code, key.modifiers) {
                (KeyCode::Char('q') | KeyCode::Esc, _) | (KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                    Some(Self::Quit)
                }
                (KeyCode::Char(' '), _) => Some(Self::Pause),
                _ => None,
            },
            Ok(other) => other.map(|_| Self::Redraw),
            Err(_) => Some(Self::Quit),
        }
    }
}
