//! The names of operations, each with a number that is the same in all inputs.

use std::collections::HashMap;

use crate::model::Run;

#[derive(Default)]
pub struct Names {
    names: Vec<String>,
    ids: HashMap<Vec<u8>, u16>,
}

impl Names {
    pub fn id(&mut self, name: &[u8]) -> Option<u16> {
        // A real JVM has a dozen, and comparing with those is faster than hashing.
        if let Some(id) = self.names.iter().take(24).position(|known| known.as_bytes() == name) {
            return Some(id as u16);
        }
        if let Some(&id) = self.ids.get(name) {
            return Some(id);
        }
        let id = u16::try_from(self.names.len()).ok().filter(|_| !name.is_empty())?;
        self.names.push(String::from_utf8_lossy(name).into_owned());
        self.ids.insert(name.to_vec(), id);
        Some(id)
    }

    /// Gives the run a list of its own operations only, and numbers them by it.
    pub fn hand_over(&self, run: &mut Run) {
        let mut own = vec![None; self.names.len()];
        for operation in run.safepoints.iter_mut().filter_map(|safepoint| safepoint.operation.as_mut()) {
            let shared = usize::from(*operation);
            *operation = *own[shared].get_or_insert_with(|| {
                run.operations.push(self.names[shared].clone());
                (run.operations.len() - 1) as u16
            });
        }
    }
}
