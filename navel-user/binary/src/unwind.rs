//! Walking a stack with `.eh_frame`, since distribution binaries have no frame pointers.

use gimli::{CfaRule, EhFrame, RegisterRule, UnwindContext, UnwindSection};

use crate::frames::Tables;
use crate::{Binary, Elf, Graph, x86};

const MAX_FRAMES: usize = 256;

/// The registers that unwinding starts from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    /// 0 if it is not known.
    pub frame: u64,
}

/// The address of the current instruction, then one within each call that led to it.
///
/// `locate` gives the binary mapped at an address and its bias; `read` gives a word of the stack.
pub fn unwind<'a>(
    mut registers: Registers,
    locate: impl Fn(u64) -> Option<(&'a Binary, u64)>,
    read: impl Fn(u64) -> Option<u64>,
) -> Vec<u64> {
    let mut addresses = Vec::new();
    while addresses.len() < MAX_FRAMES {
        let innermost = addresses.is_empty();
        let address = registers.instruction.wrapping_sub(u64::from(!innermost));
        let place = locate(address);
        if place.is_none() && !innermost {
            break;
        }
        addresses.push(address);
        let described = place.and_then(|(binary, bias)| rules(&binary.file, address.wrapping_sub(bias)));
        // Without a table: a wild call has just pushed its return address, and Go keeps frame pointers.
        let guess = || match place {
            None => Rules { from_frame: false, size: 8, saved_frame: None, outermost: false },
            Some(_) => Rules { from_frame: true, size: 16, saved_frame: Some(-16), outermost: false },
        };
        let mut rules = described.unwrap_or_else(guess);
        if let Some((binary, bias)) = place.filter(|_| rules.from_frame && registers.frame == 0) {
            let Some(size) = frame_size(binary, address.wrapping_sub(bias)) else { break };
            // A function with no frame has not saved the frame pointer.
            let saved_frame = rules.saved_frame.filter(|offset| *offset >= -size);
            rules = Rules { from_frame: false, size, saved_frame, ..rules };
        }
        match rules.apply(registers, &read) {
            Some(caller) if caller.stack > registers.stack => registers = caller,
            _ => break,
        }
    }
    addresses
}

/// How far the stack pointer is below its value before the call, from the function's own instructions.
fn frame_size(binary: &Binary, address: u64) -> Option<i64> {
    let function = &binary.analysis.functions[binary.analysis.function_at(address)? as usize];
    let graph = (!function.is_oversized()).then(|| Graph::of(binary, function))?;
    let instruction =
        graph.code.iter().find(|instruction| (instruction.address..instruction.end()).contains(&address))?;
    Some(i64::from(instruction.height?) + i64::from(x86::RETURN_SLOT))
}

/// How to find the caller's registers at one address.
struct Rules {
    /// Whether the frame's size counts from the frame pointer, not the stack pointer.
    from_frame: bool,
    size: i64,
    saved_frame: Option<i64>,
    outermost: bool,
}

impl Rules {
    fn apply(&self, registers: Registers, read: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        let stack =
            if self.from_frame { registers.frame } else { registers.stack }.checked_add_signed(self.size)?;
        let frame = self
            .saved_frame
            .and_then(|offset| read(stack.wrapping_add_signed(offset)))
            .unwrap_or(registers.frame);
        let instruction = read(stack.checked_sub(x86::RETURN_SLOT.into())?).filter(|_| !self.outermost)?;
        Some(Registers { instruction, stack, frame })
    }
}

fn rules(file: &Elf, address: u64) -> Option<Rules> {
    let Tables { section, bases, index } = Tables::find(file)?;
    let entry = match index.as_ref().and_then(|index| index.table()) {
        Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset),
        None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
    };
    let mut context = UnwindContext::new();
    let row = entry.ok()?.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;
    let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
    let saved = |register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => Some(offset),
        _ => None,
    };
    Some(Rules {
        from_frame: register == x86::FRAME_POINTER,
        size: offset,
        saved_frame: saved(x86::FRAME_POINTER),
        outermost: saved(x86::RETURN_ADDRESS).is_none(),
    })
}
