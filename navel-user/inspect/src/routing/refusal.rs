//! Finding the refused request that a process failed over.

use navel_scene::{KernelEvent, NetlinkRequest, Scene};
use netlink_packet_core::{NLM_F_CREATE, NLM_F_EXCL};
use nix::errno::Errno;

use super::command::Command;
use crate::netlink::Message;

pub struct Refusal<'a> {
    pub message: Message<'a>,
    pub errno: Errno,
    /// The extended acknowledgement in lower case; empty if there was none.
    reason: String,
}

impl<'a> Refusal<'a> {
    /// Programs shrug off many refusals, so this is the last one that the process itself reported.
    pub fn behind_failure(scene: &'a Scene, command: &Command) -> Option<Self> {
        let (request, message) = requests(scene)
            .rev()
            .filter(|(request, _)| request.errno != 0)
            .find(|(request, _)| was_reported(scene, command, request))?;

        // After a clean-up, the state is no longer the one that the kernel judged.
        let cleaned_up = requests(scene).any(|(later, message)| {
            later.sequence > request.sequence
                && later.errno == 0
                && matches!(message.kind, libc::RTM_DELLINK | libc::RTM_DELADDR | libc::RTM_DELQDISC)
        });
        let reason = reason(scene, command, request).unwrap_or_default().to_lowercase();
        (!cleaned_up).then_some(Self { message, errno: Errno::from_raw(request.errno.abs()), reason })
    }

    /// Whether the request may make something new, as `add` and `replace` do.
    pub fn creates(&self) -> bool {
        self.message.flags & NLM_F_CREATE != 0
    }

    /// Whether it may only make something new, as `add` does.
    pub fn adds(&self) -> bool {
        self.creates() && self.message.flags & NLM_F_EXCL != 0
    }

    pub fn has_reason(&self) -> bool {
        !self.reason.is_empty()
    }

    pub fn says(&self, phrase: &str) -> bool {
        self.reason.contains(phrase)
    }

    /// Whether the kernel's reason, if it gave one, has this phrase.
    pub fn allows(&self, phrase: &str) -> bool {
        !self.has_reason() || self.says(phrase)
    }
}

/// The rtnetlink requests of a scene, oldest first.
pub fn requests(scene: &Scene) -> impl DoubleEndedIterator<Item = (&NetlinkRequest, Message<'_>)> {
    let routing = scene.netlink.iter().filter(|request| request.protocol == libc::NETLINK_ROUTE);
    routing.filter_map(|request| Some((request, Message::truncated(&request.message)?)))
}

/// A program that did not ask for the reason was not sent it, but the tracepoint still saw it.
fn reason<'a>(scene: &'a Scene, command: &'a Command, request: &'a NetlinkRequest) -> Option<&'a str> {
    let traced = scene.kernel.iter().find_map(|event| match event {
        KernelEvent::ExtendedAck { sequence, text, .. } if *sequence == request.sequence => {
            Some(text.as_str())
        }
        _ => None,
    });
    // The reason follows the echo of the request, so it is lost if that was too long to keep.
    let cut_short = Message::all(&request.message).next().is_none();
    let printed = command.complaint.lines().find_map(|line| line.strip_prefix("Error: "));
    request.reason.as_deref().or(printed.filter(|_| cut_short && command.is_iproute2())).or(traced)
}

fn was_reported(scene: &Scene, command: &Command, request: &NetlinkRequest) -> bool {
    let errno = request.errno.abs();
    let complaint = command.complaint.to_lowercase();
    if complaint.trim().is_empty() {
        return scene.netlink.last().is_some_and(|last| std::ptr::eq(last, request));
    }
    let description = &crate::message::in_words(Errno::from_raw(errno));
    let name = format!("{:?}", Errno::from_raw(errno));
    let mentions = |text: &str| complaint.contains(&text.to_lowercase());
    let from_elsewhere = || {
        !command.is_iproute2()
            && scene.calls.iter().any(|call| call.sequence > request.sequence && call.errno() == Some(errno))
    };
    reason(scene, command, request).is_some_and(mentions)
        || ((mentions(description) || mentions(&name)) && !from_elsewhere())
}
