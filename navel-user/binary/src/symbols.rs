//! Function symbols, from wherever a distribution keeps them.

use std::collections::BTreeMap;

use object::elf::{self, Sym64};
use object::read::elf::Sym;
use object::{LittleEndian, Object, ObjectSection};

use crate::dynamic::{Dynamic, name_at};
use crate::elf::Parsed;
use crate::{Elf, debug, go};

#[derive(Clone, Debug)]
pub(crate) struct Symbol {
    pub name: String,
    pub size: u64,
    /// Whether it survives `strip`.
    pub exported: bool,
    pub standing: Standing,
    /// Whether the address is that of a resolver, which picks the real function.
    pub indirect: bool,
}

/// From the likeliest to be a function's main name to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Global,
    Weak,
    Local,
    Superseded,
    /// A name from assembly that has no type. It may as well be that of data, so it reveals no function.
    Label,
}

pub(crate) type Symbols = BTreeMap<u64, Vec<Symbol>>;

impl Symbol {
    pub fn is_label(&self) -> bool {
        self.standing == Standing::Label
    }

    /// What an entry of a symbol table defines in the code of `file`, with its address.
    fn read(file: &Elf, entry: &Sym64<LittleEndian>, name: &str) -> Option<(u64, Self)> {
        let (address, kind) = (entry.st_value(LittleEndian), entry.st_type());
        let in_code = matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
            && !entry.is_undefined(LittleEndian)
            && file.is_code(address);
        let name = name.split('@').next().filter(|name| in_code && !name.is_empty())?;
        let standing = match entry.st_bind() {
            _ if kind == elf::STT_NOTYPE => Standing::Label,
            elf::STB_LOCAL => Standing::Local,
            elf::STB_WEAK => Standing::Weak,
            _ => Standing::Global,
        };
        let (size, indirect) = (entry.st_size(LittleEndian), kind == elf::STT_GNU_IFUNC);
        Some((address, Self { name: name.into(), size, exported: false, standing, indirect }))
    }
}

/// The symbols that survive `strip`: the dynamic ones, and those that the Go runtime keeps.
pub(crate) fn exported(file: &Elf) -> Symbols {
    let dynamic = Dynamic::of(file);
    let linked = dynamic.symbols().iter().enumerate().filter_map(|(index, entry)| {
        let (address, symbol) =
            Symbol::read(file, entry, dynamic.string(entry.st_name(LittleEndian).into())?)?;
        let standing = if dynamic.is_superseded(index) { Standing::Superseded } else { symbol.standing };
        (!symbol.is_label()).then_some((address, Symbol { exported: true, standing, ..symbol }))
    });
    let in_go = go::functions(file).into_iter().flatten().map(|(range, name)| {
        let size = range.end - range.start;
        (range.start, Symbol { name, size, exported: true, standing: Standing::Global, indirect: false })
    });
    let mut symbols = Symbols::new();
    add(&mut symbols, linked.chain(in_go), file.data());
    symbols
}

/// Adds the symbols that `strip` removes, from wherever they are kept, and says whether there were any.
pub(crate) fn add_private(symbols: &mut Symbols, file: &Elf, separate: Option<&Elf>) -> bool {
    let mini = debug::embedded(file).unwrap_or_default();
    let mut any = false;
    for source in [file.parsed(), separate.and_then(Elf::parsed), Parsed::parse(&*mini).ok()].iter().flatten()
    {
        let table = source.elf_symbol_table();
        let Ok(strings) = source.section_by_index(table.string_section()).and_then(|it| it.data()) else {
            continue;
        };
        let read = |entry: &Sym64<_>| {
            Symbol::read(file, entry, name_at(strings, entry.st_name(LittleEndian).into())?)
        };
        add(symbols, table.iter().filter_map(read), source.data());
        any |= !table.is_empty();
    }
    any
}

/// Names may share their bytes in `source`, so they are copied only until they outweigh it by far.
fn add(symbols: &mut Symbols, more: impl Iterator<Item = (u64, Symbol)>, source: &[u8]) {
    let mut room = 2 * source.len();
    for (address, symbol) in more {
        let Some(left) = room.checked_sub(symbol.name.len()) else { return };
        room = left;
        symbols.entry(address).or_default().push(symbol);
    }
}

/// Of several names for one address, the one that a programmer would have written.
pub(crate) fn best<'a>(symbols: impl IntoIterator<Item = &'a Symbol>) -> Option<&'a Symbol> {
    symbols.into_iter().min_by_key(|symbol| {
        let underscores = symbol.name.bytes().take_while(|byte| *byte == b'_').count();
        (symbol.is_label(), !symbol.exported, underscores, symbol.standing, symbol.name.len(), &symbol.name)
    })
}
