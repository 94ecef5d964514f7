//! The declarations of one request as they are written, with what each one loses.

use super::adapt::adapt;
use super::strict::Strict;
use super::{Format, Loss};
use crate::Json;
use crate::catalog::parameters::Parameters;

pub(super) struct Draft {
    pub format: Format,
    /// If tools are to be strict where they can be. The first to be declared get what room there is.
    pub strict: Option<Strict>,
    pub losses: Vec<Loss>,
}

impl Draft {
    /// `None` if the tool's schema cannot be adapted. The pool's own tools have no server.
    pub(super) fn declare(
        &mut self,
        server: Option<&str>,
        name: &str,
        description: Option<&Json>,
        parameters: &Parameters,
    ) -> Option<Json> {
        let loss = |(path, message)| Loss {
            server_name: server.map(str::to_owned),
            name: Some(name.to_owned()),
            path,
            message,
        };
        let mut adapted = adapt(parameters, self.format)
            .map_err(|why| self.losses.push(loss((String::new(), format!("the tool is left out: {why}")))))
            .ok()?;
        let mut is_strict = false;
        match self.strict.as_mut().map(|strict| strict.admit(&adapted, parameters)) {
            Some(Ok(strict)) => {
                (adapted.schema, is_strict) = (strict.schema, true);
                adapted.losses.extend(strict.losses);
            }
            Some(Err((path, why))) => adapted.losses.push((path, format!("the tool is not strict: {why}"))),
            None => {}
        }
        self.losses.extend(adapted.losses.into_iter().map(loss));
        Some(self.format.declare(name, description, &adapted.schema.into(), is_strict))
    }
}
