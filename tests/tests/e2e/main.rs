//! Navel's end-to-end tests: the real binary, real programs and the real kernel.
//!
//! They are modules of one binary because each binary takes seconds to link.
mod accuracy;
mod crashes;
mod engines;
mod fix;
mod fleet_loop;
mod formats;
mod hub;
mod iptables;
mod kernels;
mod learn;
mod manual;
mod monitor;
mod names;
mod oracle;
mod packs;
mod paper;
mod pitfalls;
mod routing;
mod service;
mod show;
mod signing;
mod suite;
mod system;
mod untouched;
mod with_lockdown;
