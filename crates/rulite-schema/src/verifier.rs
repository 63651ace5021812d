//! What `cargo xtask codegen` has the generated verifiers call in place of FlatBuffers' own methods.
//!
//! Most are the same but never inlined: otherwise each of the format's tables and fields would have a copy.

use flatbuffers::{Follow, InvalidFlatbuffer, TableVerifier, VOffsetT, Verifiable, Verifier};

type Result<T = ()> = std::result::Result<T, InvalidFlatbuffer>;

pub(crate) trait VerifyTables<'opts, 'buf> {
    fn table(&mut self, position: usize) -> Result<TableVerifier<'_, 'opts, 'buf>>;

    /// It leaves the variant's name out of the error's trace, which is never shown.
    fn variant<T: Verifiable>(&mut self, name: &str, position: usize) -> Result;
}

impl<'opts, 'buf> VerifyTables<'opts, 'buf> for Verifier<'opts, 'buf> {
    #[inline(never)]
    fn table(&mut self, position: usize) -> Result<TableVerifier<'_, 'opts, 'buf>> {
        self.visit_table(position)
    }

    #[inline(always)]
    fn variant<T: Verifiable>(&mut self, _: &str, position: usize) -> Result {
        verify::<T>(self, position)
    }
}

/// Tables with the same layout compile to the same function, of which one is kept.
#[inline(never)]
fn verify<T: Verifiable>(verifier: &mut Verifier<'_, '_>, position: usize) -> Result {
    T::run_verifier(verifier, position)
}

pub(crate) trait VerifyFields<'buf>: Sized {
    fn field<T: Verifiable>(self, name: &'static str, field: VOffsetT, required: bool) -> Result<Self>;

    /// A union is a tag and a table. Rust's verifier wants both or neither, but files that LiteRT runs have a tag without
    /// a table (the zero that `ForceDefaults` writes, too) or a table without a tag. Half a union is as good as none: the
    /// generated readers follow a table only under its own tag.
    fn union<Key: Follow<'buf> + Verifiable, Check>(
        self,
        tag_name: &'static str,
        tag: VOffsetT,
        table_name: &'static str,
        table: VOffsetT,
        required: bool,
        check: Check,
    ) -> Result<Self>
    where
        Check: FnOnce(Key::Inner, &mut Verifier<'_, '_>, usize) -> Result;
}

impl<'buf> VerifyFields<'buf> for TableVerifier<'_, '_, 'buf> {
    #[inline(never)]
    fn field<T: Verifiable>(self, name: &'static str, field: VOffsetT, required: bool) -> Result<Self> {
        self.visit_field::<T>(name, field, required)
    }

    fn union<Key: Follow<'buf> + Verifiable, Check>(
        mut self,
        tag_name: &'static str,
        tag: VOffsetT,
        table_name: &'static str,
        table: VOffsetT,
        required: bool,
        check: Check,
    ) -> Result<Self>
    where
        Check: FnOnce(Key::Inner, &mut Verifier<'_, '_>, usize) -> Result,
    {
        match (self.deref(tag)?, self.deref(table)?) {
            (Some(_), Some(_)) => self.visit_union::<Key, _>(tag_name, tag, table_name, table, required, check),
            _ => self.field::<Key>(tag_name, tag, required),
        }
    }
}
