//! What the libraries offer, and under which paths.

use std::collections::HashMap;

use rustdoc_types::{Crate, Id, Item, ItemEnum};

/// One item under one of its public paths.
pub(super) struct Export<'a> {
    /// Without the crate's name.
    pub(super) path: String,
    /// The item itself or, if another crate defines it, the `use`.
    pub(super) item: &'a Item,
    /// The `use` items on the way to it, which may each depend on a feature.
    pub(super) through: Vec<&'a Item>,
}

/// Everything that a crate's documentation shows outside of types and traits, sorted by path.
pub(super) fn of_crate(documented: &Crate) -> Vec<Export<'_>> {
    let mut found = Vec::new();
    visit_children(documented, &documented.index[&documented.root], "", &[], &mut found);
    found.sort_by(|a, b| (a.path.contains("::"), &a.path).cmp(&(b.path.contains("::"), &b.path)));
    found
}

fn visit_children<'a>(
    documented: &'a Crate,
    parent: &'a Item,
    prefix: &str,
    through: &[&'a Item],
    found: &mut Vec<Export<'a>>,
) {
    let ItemEnum::Module(module) = &parent.inner else { return };
    let local = |id: &Id| documented.index.get(id).filter(|item| item.crate_id == 0);
    for child in module.items.iter().filter_map(local) {
        let mut through = through.to_vec();
        let (name, item) = match &child.inner {
            ItemEnum::Use(import) => match (import.id.as_ref().and_then(local), import.is_glob) {
                (Some(source), true) if matches!(source.inner, ItemEnum::Module(_)) => {
                    through.push(child);
                    visit_children(documented, source, prefix, &through, found);
                    continue;
                }
                (Some(source), false) => {
                    through.push(child);
                    (&import.name[..], source)
                }
                (_, is_glob) => (if is_glob { "*" } else { &import.name[..] }, child),
            },
            _ => (child.name.as_deref().unwrap_or_default(), child),
        };
        let path = format!("{prefix}{name}");
        visit_children(documented, item, &format!("{path}::"), &[], found);
        found.push(Export { path, item, through });
    }
}

/// From where an item is defined to its first public path, for all the libraries. Both start with the crate's name.
pub(super) struct Exports(HashMap<Vec<String>, String>);

impl Exports {
    pub(super) fn of(crates: &[Crate]) -> Self {
        let mut paths = HashMap::new();
        for documented in crates {
            for Export { path, item, .. } in of_crate(documented) {
                if let Some(summary) = documented.paths.get(&item.id) {
                    paths.entry(summary.path.clone()).or_insert_with(|| format!("{}::{path}", summary.path[0]));
                }
            }
        }
        Self(paths)
    }

    pub(super) fn public_path(&self, definition: &[String]) -> Option<&str> {
        self.0.get(definition).map(String::as_str)
    }
}
