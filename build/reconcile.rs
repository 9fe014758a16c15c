//! Compares bindgen's fresh output with the committed bindings, so that the public API never
//! changes.

use super::Result;
use super::exceptions::as_declared;
use super::model::{Item, Kind, Module};
use super::sdk::Headers;

/// Replaces each committed item with the regenerated one, and returns the names that the headers
/// lack. It fails if an item differs.
pub fn reconcile(
    committed: &mut [Module],
    fresh: &[Module],
    headers: &Headers,
) -> Result<Vec<String>> {
    let (mut absent, mut differences) = (Vec::new(), Vec::new());
    for module in committed {
        let Some(fresh) = fresh.iter().find(|fresh| fresh.api == module.api) else { continue };
        for ours in &mut module.items {
            let Some(expected) = as_declared(ours, headers.version) else { continue };
            let Some(mut theirs) =
                fresh.items.iter().find(|item| item.name == expected.name).cloned()
            else {
                if headers.version < module.version {
                    absent.push(ours.name.clone());
                } else {
                    differences.push(format!("{} is not declared", ours.name));
                }
                continue;
            };
            if let (Kind::Enum { constants: kept, .. }, Kind::Enum { constants, .. }) =
                (&ours.kind, &mut theirs.kind)
            {
                *constants = regenerated_constants(kept, constants, &mut absent);
            }
            differences.extend(difference(&expected, &theirs));
            // An item that this SDK declares in another way keeps its committed form.
            if difference(ours, &theirs).is_none() {
                *ours = theirs;
            }
        }
    }
    if differences.is_empty() { Ok(absent) } else { Err(headers.mismatch(&differences)) }
}

/// The committed set of constants, with the header's value for each that it has.
fn regenerated_constants(
    committed: &[(String, u32)],
    fresh: &[(String, u32)],
    absent: &mut Vec<String>,
) -> Vec<(String, u32)> {
    let regenerate = |constant: &(String, u32)| {
        fresh.iter().find(|(name, _)| *name == constant.0).cloned().unwrap_or_else(|| {
            absent.push(constant.0.clone());
            constant.clone()
        })
    };
    committed.iter().map(regenerate).collect()
}

fn difference(ours: &Item, theirs: &Item) -> Option<String> {
    let (expected, found) = (parts(&ours.kind), parts(&theirs.kind));
    let index = (0..expected.len().max(found.len()))
        .find(|&index| expected.get(index) != found.get(index))?;
    let [expected, found] = [&expected, &found]
        .map(|parts| parts.get(index).map_or("nothing".into(), |part| format!("`{part}`")));
    Some(format!("{}: the header has {found} where the bindings have {expected}", ours.name))
}

/// An item's definition, in pieces small enough to quote.
fn parts(kind: &Kind) -> Vec<String> {
    match kind {
        Kind::Opaque => vec!["an opaque struct".into()],
        // `stringify!` may break a long type over lines.
        Kind::Alias { target } => vec![target.split_whitespace().collect::<Vec<_>>().join(" ")],
        Kind::Enum { constants, .. } => {
            constants.iter().map(|(name, value)| format!("{name} = {value}")).collect()
        }
        Kind::Struct { fields, is_union, .. } => {
            let fields = fields.iter().map(|field| format!("{}: {}", field.c_name, field.ty));
            fields.chain(is_union.then(|| "the end of a union".into())).collect()
        }
        Kind::Constant { value, .. } => vec![value.to_string()],
        Kind::Function { parameters, output, .. } => {
            vec![format!("fn({}) -> {output}", parameters.join(", "))]
        }
    }
}
