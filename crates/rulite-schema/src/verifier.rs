//! Unions as C++ verifies them.
//!
//! A union is a tag and a table. Rust's verifier wants both or neither, but files that LiteRT runs have a tag without a
//! table (the zero that `ForceDefaults` writes, too) or a table without a tag. `cargo xtask codegen` has the generated
//! code call this in its place.

use flatbuffers::{Follow, InvalidFlatbuffer, TableVerifier, VOffsetT, Verifiable, Verifier};

pub(crate) trait LooseUnions<'buf>: Sized {
    /// Half a union is as good as none: the generated readers follow a table only under its own tag.
    fn visit_loose_union<Key: Follow<'buf> + Verifiable, Check>(
        self,
        tag_name: &'static str,
        tag: VOffsetT,
        table_name: &'static str,
        table: VOffsetT,
        required: bool,
        check: Check,
    ) -> Result<Self, InvalidFlatbuffer>
    where
        Check: FnOnce(Key::Inner, &mut Verifier<'_, '_>, usize) -> Result<(), InvalidFlatbuffer>;
}

impl<'buf> LooseUnions<'buf> for TableVerifier<'_, '_, 'buf> {
    fn visit_loose_union<Key: Follow<'buf> + Verifiable, Check>(
        mut self,
        tag_name: &'static str,
        tag: VOffsetT,
        table_name: &'static str,
        table: VOffsetT,
        required: bool,
        check: Check,
    ) -> Result<Self, InvalidFlatbuffer>
    where
        Check: FnOnce(Key::Inner, &mut Verifier<'_, '_>, usize) -> Result<(), InvalidFlatbuffer>,
    {
        match (self.deref(tag)?, self.deref(table)?) {
            (Some(_), Some(_)) => self.visit_union::<Key, _>(tag_name, tag, table_name, table, required, check),
            _ => self.visit_field::<Key>(tag_name, tag, required),
        }
    }
}
