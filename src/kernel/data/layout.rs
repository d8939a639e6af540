//! Where the numbers of a struct lie, as a device's compiler has placed them.

use crate::kernel::source::Scalar;

#[derive(Debug, PartialEq)]
pub struct Layout {
    /// In the order of their declarations. Those of a union overlap.
    pub slots: Vec<Slot>,
}

/// One number in a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// As C would reach it, such as `gain`, `inner.weights[2]` or `position.s1`.
    pub name: String,
    pub offset: usize,
    pub scalar: Scalar,
}

#[derive(Debug, thiserror::Error)]
#[error("it has no field {path:?}; it has {}", known.join(", "))]
pub struct NoSuchField {
    path: String,
    known: Vec<String>,
}

impl Slot {
    /// Its bytes within those of one struct.
    pub fn of<'a>(&self, element: &'a [u8]) -> &'a [u8] {
        &element[self.offset..][..self.scalar.bytes()]
    }

    pub fn of_mut<'a>(&self, element: &'a mut [u8]) -> &'a mut [u8] {
        &mut element[self.offset..][..self.scalar.bytes()]
    }

    /// Whether it is the field that `path` names, or lies within that.
    pub fn is_in(&self, path: &str) -> bool {
        let rest = self.name.strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

impl Layout {
    /// The numbers that make up a field. A vector's lanes may be called `x`, `y`, `z` and `w`.
    pub fn field(&self, path: &str) -> Result<Vec<&Slot>, NoSuchField> {
        let within = |path: &str| Vec::from_iter(self.slots.iter().filter(|slot| slot.is_in(path)));
        let mut found = within(path);
        if found.is_empty()
            && let Some((vector, lane)) = path.rsplit_once('.')
            && let Some(lane) = ["x", "y", "z", "w"].iter().position(|name| *name == lane)
        {
            found = within(&format!("{vector}.s{lane}"));
        }
        if found.is_empty() {
            return Err(NoSuchField { path: path.into(), known: self.fields_near(path) });
        }
        Ok(found)
    }

    /// The fields beside the one that `path` misses.
    fn fields_near(&self, path: &str) -> Vec<String> {
        let parents = path.rmatch_indices('.').map(|(dot, _)| &path[..=dot]).chain([""]);
        let children = |parent: &str| {
            let child = |slot: &Slot| {
                let name = slot.name.strip_prefix(parent)?.split(['.', '[']).next()?;
                Some(format!("{parent}{name}"))
            };
            let mut names: Vec<_> = self.slots.iter().filter_map(child).collect();
            names.dedup();
            names
        };
        parents.map(children).find(|names| !names.is_empty()).unwrap_or_default()
    }
}
