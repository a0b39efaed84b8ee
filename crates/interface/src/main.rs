//! Prints a line for each thing that a crate promises, from its rustdoc JSON.
//!
//! `public-api` writes the items. This drops what can change without breaking a user, and adds the
//! promises that an addition can break.
//!
//! Usage: `vkarray-interface CRATE.json`

use public_api::PublicItem;
use public_api::tokens::Token;
use rustdoc_types::{Attribute, Crate, Id, Impl, Item, ItemEnum, StructKind, VariantKind};
use std::collections::BTreeSet;
use std::error::Error;

/// These come and go with the toolchain.
const UNSTABLE_TRAITS: [&str; 4] = ["Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"];

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: vkarray-interface CRATE.json")?;
    let document: Crate = serde_json::from_str(&std::fs::read_to_string(&path)?)?;
    let own_name = document.index[&document.root].name.as_deref().unwrap_or_default();
    let api = public_api::Builder::from_rustdoc_json(&path).omit_blanket_impls(true).build()?;

    let mut lines = BTreeSet::new();
    for listed in api.items() {
        let item = &document.index[&listed.id()];
        let parent = listed.parent_id().map(|id| &document.index[&id].inner);
        if is_promised(item, parent) {
            let is_export = matches!(parent, None | Some(ItemEnum::Module(_)));
            let line = shortened(listed, own_name, is_export);
            lines.extend(notes(&document, item).iter().map(|note| format!("{line} // {note}")));
            lines.insert(line);
        }
    }
    for line in lines {
        println!("{line}");
    }
    Ok(())
}

fn is_promised(item: &Item, parent: Option<&ItemEnum>) -> bool {
    match (&item.inner, parent) {
        (ItemEnum::Impl(Impl { trait_: Some(implemented), is_negative, .. }), _) => {
            let name = implemented.path.rsplit("::").next().unwrap_or_default();
            !is_negative && !UNSTABLE_TRAITS.contains(&name)
        }
        // Without type parameters it has no bounds, and so says nothing that its methods do not.
        (ItemEnum::Impl(block), _) => {
            block.generics.params.iter().any(|parameter| !parameter.name.starts_with('\''))
        }
        // The trait declares these, and it makes no difference which of them an impl overrides.
        (ItemEnum::Function(_), Some(ItemEnum::Impl(block))) => block.trait_.is_none(),
        _ => true,
    }
}

/// The item without the modules in its paths, so that a type can move or be exported once more.
/// An export keeps the path that users write.
fn shortened(listed: &PublicItem, own_name: &str, is_export: bool) -> String {
    let tokens: Vec<_> = listed.tokens().collect();
    let is_separator = |at: usize| tokens.get(at).is_some_and(|token| token.text() == "::");
    let is_module = |at: usize| matches!(tokens[at], Token::Identifier(_)) && is_separator(at + 1);
    // `impl<'a> Call<'a>` and `impl Call<'_>` are the same to a method that does not use `'a`.
    let is_lone_lifetime = |token: &Token| {
        matches!(token, Token::Lifetime(name) if name != "'static")
            && tokens.iter().filter(|&&other| other == token).count() == 1
    };

    let (mut line, mut keeps_path, mut at) = (String::new(), is_export, 0);
    while at < tokens.len() {
        let start = at;
        while is_module(at) {
            at += 2;
        }
        if at > start && keeps_path {
            line.extend(tokens[start..at].iter().map(|token| token.text()));
            keeps_path = false;
        } else if at > start {
            match tokens[start].text() {
                "alloc" | "core" | "std" => line += "std::",
                name if name == own_name => {}
                name => line.extend([name, "::"]),
            }
        }
        line += if is_lone_lifetime(tokens[at]) { "'_" } else { tokens[at].text() };
        at += 1;
    }
    line
}

/// What users can rely on about the whole set of an item's members.
fn notes(document: &Crate, item: &Item) -> Vec<String> {
    let names = |ids: &[Id]| -> Vec<&str> {
        ids.iter().filter_map(|id| document.index.get(id)?.name.as_deref()).collect()
    };
    let sorted = |ids: &[Id]| Vec::from_iter(BTreeSet::from_iter(names(ids))).join(", ");
    let is_exhaustive = !item.attrs.contains(&Attribute::NonExhaustive);
    let exactly = |ids: &[Id]| is_exhaustive.then(|| format!("has exactly [{}]", sorted(ids)));

    let notes = match &item.inner {
        ItemEnum::Trait(declared) => {
            let mut required = declared.items.clone();
            required.retain(|id| is_required(&document.index[id]));
            [
                Some(format!("requires at most [{}]", sorted(&required))),
                declared.is_dyn_compatible.then(|| "is dyn compatible".to_owned()),
            ]
        }
        ItemEnum::Enum(declared) => [
            Some(format!("has in order [{}]", names(&declared.variants).join(", "))),
            exactly(&declared.variants),
        ],
        ItemEnum::Struct(declared) => match &declared.kind {
            StructKind::Plain { fields, has_stripped_fields: false } => [exactly(fields), None],
            StructKind::Unit => [exactly(&[]), None],
            _ => [None, None],
        },
        ItemEnum::Variant(declared) => match &declared.kind {
            VariantKind::Struct { fields, .. } => [exactly(fields), None],
            _ => [None, None],
        },
        _ => [None, None],
    };
    notes.into_iter().flatten().collect()
}

fn is_required(member: &Item) -> bool {
    match &member.inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        ItemEnum::AssocType { type_, .. } => type_.is_none(),
        _ => false,
    }
}
