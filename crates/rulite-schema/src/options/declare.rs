//! The macro that turns one declaration of an options table into its struct, reader and writer.

use super::Options;

/// Finds a table in [`Options`]. Other crates cannot name it, which seals [`super::OptionTable`].
pub trait Variant {
    fn within(options: &Options) -> Option<&Self>;

    /// A table of which a file states no field.
    fn blank() -> Self;
}

/// Stands for the fields that a table may gain. Unlike `#[non_exhaustive]`, it lets other crates write
/// `..Default::default()`.
#[derive(Clone, Copy, PartialEq)]
pub struct More;

/// Takes, for each of an operator's two unions, the union's name and accessors and then its
/// tables: `Table(generated builder arguments) { field: Type = the format's default unless zero => a valid one, }`.
macro_rules! option_tables {
    (@default) => { Default::default() };
    (@default $default:expr $(, $_overruled:expr)?) => { $default };
    ($($union:ident in $value:ident, $tag:ident {
        $($(#[$doc:meta])* $table:ident($args:ident) { $($field:ident: $type:ty $(= $default:expr $(=> $valid:expr)?)?,)* })*
    })*) => {
        use $crate::generated as fb;
        use $crate::{error::Fault, field::Field};

        /// What a node carries besides its tensors.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub enum Options {
            /// No table, or one without fields.
            #[default]
            None,
            /// A custom operator's bytes.
            Custom(std::sync::Arc<[u8]>),
            $($($(#[$doc])* $table($table),)*)*
        }

        $($(
            $(#[$doc])*
            #[derive(Clone, PartialEq)]
            pub struct $table {
                $(#[doc = concat!("The format's `", stringify!($field), "`.")] pub $field: $type,)*
                #[doc(hidden)]
                pub _more: $crate::options::declare::More,
            }

            impl std::fmt::Debug for $table {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.debug_struct(stringify!($table))$(.field(stringify!($field), &self.$field))*.finish()
                }
            }

            impl Default for $table {
                fn default() -> Self {
                    Self { $($field: option_tables!(@default $($($valid,)? $default)?),)* _more: $crate::options::declare::More }
                }
            }

            impl From<$table> for Options {
                fn from(table: $table) -> Self {
                    Self::$table(table)
                }
            }

            impl $crate::options::declare::Variant for $table {
                fn within(options: &Options) -> Option<&Self> {
                    if let Options::$table(table) = options { Some(table) } else { None }
                }

                fn blank() -> Self {
                    Self { $($field: option_tables!(@default $($default)?),)* _more: $crate::options::declare::More }
                }
            }

            impl $crate::options::OptionTable for $table {}
        )*)*

        impl Options {
            /// The table that a verified operator carries in either of its unions.
            #[expect(unsafe_code, reason = "does what the generated union accessors do")]
            pub(crate) fn read_table(operator: fb::Operator<'_>) -> Result<Self, Fault> {
                $(match operator.$tag() {
                    $(fb::$union::$table => if let Some(table) = operator.$value() {
                        // SAFETY: the verifier checked `table` as the type that the union's tag names.
                        let table = unsafe { fb::$table::init_from_table(table) };
                        return Ok($table { $($field: Field::read(table.$field())?,)* _more: $crate::options::declare::More }.into());
                    })*
                    _ => {}
                })*
                Ok(Self::None)
            }

            /// Writes the table, if there is one, and enters it in the union that it belongs to.
            #[allow(clippy::needless_update, reason = "only some tables have fields that rulite ignores")]
            pub(crate) fn write_table<'a>(
                &self,
                builder: &mut flatbuffers::FlatBufferBuilder<'a>,
                operator: &mut fb::OperatorArgs<'a>,
            ) {
                match self {
                    Self::None | Self::Custom(_) => {}
                    $($(Self::$table(table) => {
                        let args = fb::$args { $($field: table.$field.write(builder),)* ..Default::default() };
                        operator.$tag = fb::$union::$table;
                        operator.$value = Some(fb::$table::create(builder, &args).as_union_value());
                    })*)*
                }
            }
        }

        /// Every table, as a file has it that states no field.
        #[cfg(test)]
        pub(crate) fn defaults() -> Vec<Options> {
            vec![$($(<$table as $crate::options::declare::Variant>::blank().into(),)*)*]
        }
    };
}

pub(super) use option_tables;
