//! The bindings as data. bindgen's output and the committed files are both read into these types,
//! so that they can be compared and checked against C.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Cuda,
    Hip,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Cuda,
    Cudart,
    Hip,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Cudart, Self::Hip];

    pub fn vendor(self) -> Vendor {
        match self {
            Self::Cuda | Self::Cudart => Vendor::Cuda,
            Self::Hip => Vendor::Hip,
        }
    }

    /// The name of the generated file.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda.rs",
            Self::Cudart => "cudart.rs",
            Self::Hip => "hip.rs",
        }
    }
}

/// An SDK's major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The number that CUDA gives this version.
    pub fn cuda_code(self) -> u32 {
        self.0 * 1000 + self.1 * 10
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

pub struct Module {
    pub api: Api,
    /// The SDK that the items were generated from.
    pub version: Version,
    pub items: Vec<Item>,
}

impl Module {
    /// The symbols of its functions.
    pub fn function_names(&self) -> impl Iterator<Item = String> {
        self.items.iter().filter_map(|item| match &item.kind {
            Kind::Function { form, .. } => {
                Some(form.as_ref().map_or(&item.name, |form| &form.0).clone())
            }
            _ => None,
        })
    }
}

#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub kind: Kind,
}

impl Item {
    /// Whether `ty` is the name that we gave to the unnamed type of one of this item's fields.
    pub fn has_field_of_unnamed_type(&self, ty: &str) -> bool {
        let Kind::Struct { fields, .. } = &self.kind else { return false };
        fields.iter().any(|field| field.ty == ty && ty == format!("{}_{}", self.name, field.c_name))
    }
}

/// What an item is. Types are spelled as in Rust.
///
/// - A `tag` is the name that follows `struct` or `enum` in C.
/// - If a field's type has no name in C, it is given the name `Owner_field`.
/// - A function has a `form` if its signature depends on the version. That holds the exported
///   symbol, and the versions of CUDA in which the symbol has this signature.
#[derive(Clone)]
pub enum Kind {
    Opaque,
    Alias { target: String },
    Enum { tag: String, constants: Vec<(String, u32)> },
    Struct { tag: String, fields: Vec<Field>, is_union: bool },
    Constant { ty: String, value: u64 },
    Function { parameters: Vec<String>, output: String, form: Option<(String, Range<u32>)> },
}

#[derive(Clone)]
pub struct Field {
    pub c_name: String,
    pub ty: String,
}

impl Field {
    /// The type and the number of the elements, if the field is an array.
    pub fn array(&self) -> Option<(&str, usize)> {
        let (element, len) = self.ty.strip_prefix('[')?.strip_suffix(']')?.split_once(';')?;
        Some((element.trim(), len.trim().parse().ok()?))
    }
}
