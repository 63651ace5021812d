//! Makes the C header from the source of rulite-c and rulite-plugin.
//!
//! cbindgen cannot: the crate's enums are declared by a macro, and a shared reference may be `T *` or `const T *`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use syn::{Attribute, Expr, ExprLit, Field, FnArg, Ident, Item, ItemEnum, ItemFn, Lit, Meta, Pat, ReturnType, Type};

use super::declaration::{Speller, c_name, number};
use crate::shell::root;

const WIDTH: usize = 120;

/// The files whose enums and structs the header spells out, each after those that it uses.
const LAYOUTS: [&str; 5] =
    ["abi/enums.rs", "abi/structs.rs", "abi/classic.rs", "abi/params.rs", "abi/params_with_lists.rs"];

#[derive(Default)]
pub(crate) struct Header {
    speller: Speller,
    enums: String,
    typedefs: String,
    /// The types in those two. All others are structs or unions.
    plain_types: BTreeSet<String>,
    structs: String,
    prototypes: String,
    pub(super) functions: Vec<Function>,
}

pub(super) struct Function {
    pub(super) name: String,
    /// Their types, in C.
    pub(super) parameters: Vec<String>,
    pub(super) output: String,
}

impl Header {
    pub(crate) fn read() -> Result<Self> {
        let (folder, mut header) = (root().join("crates/rulite-plugin/src"), Self::default());
        let paths = [
            sources(&root().join("crates/rulite-c/src"))?,
            sources(&folder.join("abi"))?,
            sources(&folder.join("boundary"))?,
            sources(&folder.join("graph"))?,
        ];
        let files = paths.concat().iter().map(|path| parse(path)).collect::<Result<Vec<_>>>()?;
        for item in files.iter().flat_map(|file| &file.items) {
            if let Item::Type(alias) = item
                && matches!(*alias.ty, Type::FnPtr(_))
            {
                header.speller.callbacks.insert(alias.ident.to_string(), alias.clone());
            }
        }
        header.add_builtins()?;
        for name in LAYOUTS {
            header.add_layouts(&parse(&folder.join(name))?.items).with_context(|| format!("in {name}"))?;
        }
        files.iter().try_for_each(|file| header.add_exports(file))?;
        Ok(header)
    }

    pub(crate) fn text(&self) -> String {
        let Self { enums, typedefs, structs, prototypes, .. } = self;
        let keyword = |name| if structs.contains(&format!("union {name} ")) { "union" } else { "struct" };
        let names = self.speller.mentioned.difference(&self.plain_types);
        let names = String::from_iter(names.map(|name| format!("typedef {} {name} {name};\n", keyword(name))));
        let (prelude, ending) = (include_str!("prelude.h"), "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
        let (enums, structs) = (heading("Enums") + enums, heading("Structs") + "\n" + &names + typedefs + structs);
        format!("{prelude}{enums}{structs}{prototypes}\n{ending}")
    }

    /// LiteRT's constant for `CONV_2D` is `kTfLiteBuiltinConv2d`.
    fn add_builtins(&mut self) -> Result<()> {
        let table = parse(&root().join("crates/rulite-schema/src/builtin.rs"))?.items.into_iter().find_map(|item| {
            if let Item::Macro(call) = item {
                call.mac.path.is_ident("builtins").then_some(call.mac.tokens)
            } else {
                None
            }
        });
        let tokens = table.context("rulite-schema has no table of operators")?.into_iter();
        let names = tokens.filter_map(|token| syn::parse_str::<syn::LitStr>(&token.to_string()).ok());
        let capitalized = |word: &str| word[..1].to_owned() + &word[1..].to_lowercase();
        let constant = |name: syn::LitStr| {
            format!("kTfLiteBuiltin{}", String::from_iter(name.value().split('_').map(capitalized)))
        };
        self.add_enum(
            "TfLiteBuiltinOperator",
            "// An operator's code in the file format.\n",
            names.map(constant).zip(0..),
        );
        Ok(())
    }

    fn add_enum(&mut self, name: &str, comment: &str, constants: impl IntoIterator<Item = (String, i64)>) {
        let constants = String::from_iter(constants.into_iter().map(|(name, value)| format!("  {name} = {value},\n")));
        self.enums += &format!("\n{comment}typedef enum {name} {{\n{constants}}} {name};\n");
        self.plain_types.insert(name.into());
    }

    fn add_layouts(&mut self, items: &[Item]) -> Result<()> {
        let is_public = |name: &Ident| name.to_string().trim_start_matches('k').starts_with("TfLite");
        for item in items {
            match item {
                Item::Macro(call) if call.mac.path.is_ident("c_enums") || call.mac.path.is_ident("plain_params") => {
                    self.add_layouts(&call.mac.parse_body::<syn::File>()?.items)?;
                }
                Item::Enum(ItemEnum { attrs, ident, variants, .. }) if !variants.is_empty() => {
                    let constants = variants.iter().map(|variant| {
                        let (_, value) = variant.discriminant.as_ref().context("a constant has no value")?;
                        Ok((variant.ident.to_string(), number(value)?))
                    });
                    self.add_enum(&ident.to_string(), &comment(attrs), constants.collect::<Result<Vec<_>>>()?);
                }
                Item::Struct(it) if is_public(&it.ident) && matches!(it.fields, syn::Fields::Named(_)) => {
                    self.add_struct("struct", &it.ident, &it.attrs, it.fields.iter())?;
                }
                Item::Union(it) => self.add_struct("union", &it.ident, &it.attrs, it.fields.named.iter())?,
                Item::Type(it) if is_public(&it.ident) => {
                    let declaration = self.speller.declare(&it.ty, &it.ident.to_string())?;
                    self.typedefs += &format!("\n{}typedef {declaration};\n", comment(&it.attrs));
                    self.plain_types.insert(it.ident.to_string());
                }
                Item::Const(it) if is_public(&it.ident) => {
                    self.typedefs +=
                        &format!("\n{}enum {{ {} = {} }};\n", comment(&it.attrs), it.ident, number(&it.expr)?);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_struct<'a>(
        &mut self,
        keyword: &str,
        name: &Ident,
        attributes: &[Attribute],
        fields: impl Iterator<Item = &'a Field>,
    ) -> Result<()> {
        self.structs += &format!("\n{}{keyword} {name} {{\n", comment(attributes));
        for Field { ident, ty, .. } in fields {
            let declaration = self.speller.declare(ty, &ident.as_ref().map(c_name).unwrap_or_default())?;
            self.structs += &wrapped(&format!("  {declaration};"));
        }
        self.structs += "};\n";
        self.speller.mentioned.insert(name.to_string());
        Ok(())
    }

    fn add_exports(&mut self, file: &syn::File) -> Result<()> {
        let is_exported = |attributes: &[Attribute]| {
            attributes.iter().any(|it| it.parse_args::<Ident>().is_ok_and(|inner| inner == "no_mangle"))
        };
        let mut exports = String::new();
        for item in &file.items {
            match item {
                Item::Fn(it) if is_exported(&it.attrs) => exports += &self.prototype(it)?,
                Item::Static(it) if is_exported(&it.attrs) => {
                    exports += &format!("\n{}extern const char {}[];\n", comment(&it.attrs), it.ident);
                }
                _ => {}
            }
        }
        if !exports.is_empty() {
            let about = comment(&file.attrs);
            let (title, more) = about.split_once('\n').context("a file with exports has no heading")?;
            self.prototypes += &format!("{}{more}{exports}", heading(title.trim_start_matches("// ")));
        }
        Ok(())
    }

    fn prototype(&mut self, ItemFn { attrs, sig, .. }: &ItemFn) -> Result<String> {
        let (name, mut parameters, mut types) = (sig.ident.to_string(), Vec::new(), Vec::new());
        for input in &sig.inputs {
            let FnArg::Typed(input) = input else { bail!("{name} is a method") };
            let Pat::Ident(pattern) = &*input.pat else { bail!("a parameter of {name} has no name") };
            parameters.push(self.speller.declare(&input.ty, &c_name(&pattern.ident))?);
            types.push(self.speller.declare(&input.ty, "")?);
        }
        let declaration = self.speller.function(&name, &parameters, &sig.output)?;
        let output = match &sig.output {
            ReturnType::Default => "void".into(),
            ReturnType::Type(_, ty) => self.speller.declare(ty, "")?,
        };
        self.functions.push(Function { name, parameters: types, output });
        Ok(format!("\n{}{}", comment(attrs), wrapped(&(declaration + ";"))))
    }
}

/// The Rust files in a folder, and then those below it.
fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()?;
    let mut files = Vec::from_iter(paths.iter().filter(|path| path.extension() == Some("rs".as_ref())).cloned());
    for inner in paths.iter().filter(|path| path.is_dir()) {
        files.extend(sources(inner)?);
    }
    Ok(files)
}

fn parse(path: &Path) -> Result<syn::File> {
    syn::parse_file(&fs::read_to_string(path)?).with_context(|| format!("cannot parse {}", path.display()))
}

fn comment(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(syn::MetaNameValue { value: Expr::Lit(ExprLit { lit: Lit::Str(text), .. }), .. }) => {
            Some(format!("//{}\n", text.value()))
        }
        _ => None,
    };
    attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(line).collect()
}

fn heading(title: &str) -> String {
    format!("\n{:-<WIDTH$}\n", format!("// ---- {title} "))
}

/// A declaration as lines, broken after commas.
fn wrapped(declaration: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for piece in declaration.split_inclusive(',') {
        match lines.last_mut() {
            Some(line) if line.len() + piece.len() <= WIDTH => *line += piece,
            Some(_) => lines.push(format!("     {piece}")),
            None => lines.push(piece.into()),
        }
    }
    lines.join("\n") + "\n"
}
