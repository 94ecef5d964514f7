//! The names of the options, so that no binding keeps a list of them.

use indusagi_mcp::auth::OAuthOptions;
use indusagi_mcp::json::Object;
use indusagi_mcp::server::{HttpOptions, ServerOptions, TOOL_FIELDS};
use indusagi_mcp::{
    CALLBACKS, CallOptions, ClientOptions, Limits, Policy, PoolOptions, ServerConfig, option_names,
};

use super::{Operation, done, row};

pub(super) const FUNCTIONS: &[Operation] =
    &[row("listOptions", "{}", "{group: [option], callbacks: [[option, event type]]}", |_| {
        let groups = [
            ("client", option_names::<ClientOptions>()),
            ("config", option_names::<ServerConfig>()),
            ("limits", option_names::<Limits>()),
            ("policy", option_names::<Policy>()),
            ("oauth", option_names::<OAuthOptions>()),
            ("pool", option_names::<PoolOptions>()),
            ("call", option_names::<CallOptions>()),
            ("server", option_names::<ServerOptions>()),
            ("http", option_names::<HttpOptions>()),
        ];
        let groups = groups.iter().fold(Object::new(), |all, (group, names)| all.value(group, names));
        done(groups.value("tool", &TOOL_FIELDS).value("callbacks", CALLBACKS).finish())
    })];
