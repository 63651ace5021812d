//! Operators that call subgraphs or keep state.

mod branch;
mod call;
mod callee;
mod table;
#[cfg(test)]
mod tests;
mod updates;
mod variable;
mod while_loop;

use rulite_graph::Builtin;

pub use self::updates::updates;
use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::AssignVariable, variable::assign),
    Entry::Builtin(Builtin::CallOnce, call::once),
    Entry::Builtin(Builtin::Hashtable, table::handle),
    Entry::Builtin(Builtin::HashtableFind, table::find),
    Entry::Builtin(Builtin::HashtableImport, table::import),
    Entry::Builtin(Builtin::HashtableSize, table::size),
    Entry::Builtin(Builtin::If, branch::if_else),
    Entry::Builtin(Builtin::ReadVariable, variable::read),
    Entry::Builtin(Builtin::StablehloCase, branch::case),
    Entry::Builtin(Builtin::StablehloComposite, call::composite),
    Entry::Builtin(Builtin::VarHandle, variable::handle),
    Entry::Builtin(Builtin::While, while_loop::new),
];
