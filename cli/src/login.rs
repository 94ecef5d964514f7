//! `login` and `logout`: OAuth, into the file store that the other commands read.

use std::io::{self, BufRead, IsTerminal, Read};
use std::process::{Command, Stdio};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indusagi_mcp::auth::{OAuthGrant, SignOut};
use indusagi_mcp::json::Object;
use indusagi_mcp::{ClientOptions, Handler, Json, Request, Result, ServerConfig, Source, auth, sys};

use crate::failure::{Done, Failure};
use crate::options::{Options, Target};
use crate::output::{self, line, plain, say};
use crate::selection::Selection;
use crate::signals::until_signal;

const LONGEST_PASTE: u64 = 64 << 10;

pub(crate) async fn login(options: &Options, target: &Target, open_browser: bool, device: bool) -> Done {
    let mut server = the_server(options, target)?;
    if device {
        let grant = &mut server.oauth.get_or_insert_default().grant;
        if !matches!(grant, OAuthGrant::AuthorizationCode | OAuthGrant::DeviceCode) {
            return Err(Failure::misuse("--device is for a person, and this server's oauth.grant asks none"));
        }
        *grant = OAuthGrant::DeviceCode;
    }
    until_signal(async { Ok(auth::sign_in(&server, Arc::new(Person { open_browser })).await?) }).await?;
    tell(options, &server, Object::new().value("signedIn", &true), "Signed in to")
}

pub(crate) async fn logout(options: &Options, target: &Target) -> Done {
    let server = the_server(options, target)?;
    let outcome = auth::sign_out_with_outcome(&server).await?;
    let removed = !matches!(outcome, SignOut::NotSignedIn);
    let mut facts = Object::new().value("removed", &removed);
    match outcome {
        SignOut::Revoked => facts = facts.value("revoked", &true),
        SignOut::NotRevoked(error) => {
            output::warning(format_args!("the login is removed, but a copy of it may still work: {error}"));
            facts = facts.value("revoked", &false);
        }
        SignOut::Removed if !options.json => {
            say("Nothing was revoked, so a copy of the login works until it expires.")
        }
        _ => {}
    }
    tell(options, &server, facts, if removed { "Signed out of" } else { "Was not signed in to" })
}

fn tell(options: &Options, server: &ClientOptions, facts: Object, text: &str) -> Done {
    if options.json {
        output::print_json(&Object::new().text("server", &server.name).extend(&facts.finish()).finish())
    } else {
        output::print(format_args!("{text} {}.", line(&server.name)))
    }
}

fn the_server(options: &Options, target: &Target) -> Done<ClientOptions> {
    let mut servers = Selection::usable(options, target)?.servers;
    if servers.len() > 1 {
        servers.retain(|server| matches!(server.config, ServerConfig::Http(_)));
    }
    match &*servers {
        [] | [ClientOptions { config: ServerConfig::Stdio(_), .. }] => {
            Err(Failure::misuse("only a server with a url can be signed in to"))
        }
        [server] => Ok(server.clone()),
        _ => {
            let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
            Err(Failure::misuse(format_args!("name the server: {}", names.join(", "))))
        }
    }
}

struct Person {
    open_browser: bool,
}

impl Handler for Person {
    /// The core listens for the redirect meanwhile, and withdraws the request if that comes first.
    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let url = plain(request.params.get("url"));
        if let Some(code) = request.params.get("userCode") {
            let (name, url, code) = (line(&from.name), line(&url), line(&plain(Some(code))));
            say(format_args!("To sign in to {name}, open this address on any device:\n\n  {url}\n"));
            say(format_args!("Enter this code there, or check that the page shows it: {code}"));
            return Box::pin(async { Ok(Json::null()) });
        }
        say(format_args!("To sign in to {}, open this address:\n\n  {}\n", line(&from.name), line(&url)));
        if self.open_browser {
            open(&url);
        }
        say("If the browser is on another machine, paste the address that it ends up at here.");
        Box::pin(async { Ok(Json::of(&tokio::task::spawn_blocking(pasted).await.ok().flatten())) })
    }
}

/// `None` at the end of input, which leaves the redirect to the listener.
fn pasted() -> Option<String> {
    let lines = io::stdin().lock().take(LONGEST_PASTE).lines().map_while(io::Result::ok);
    lines.map(|line| line.trim().to_owned()).find(|line| !line.is_empty())
}

/// The address is on the screen, so a browser that will not start is no failure.
fn open(url: &str) {
    let (usual, its_args) = sys::BROWSER;
    let chosen = std::env::var_os("BROWSER").filter(|browser| !browser.is_empty());
    let usual = || io::stderr().is_terminal().then(|| (usual.into(), its_args));
    let Some((browser, args)) = chosen.map(|browser| (browser, &[][..])).or_else(usual) else { return };
    // The address comes from the server, and another scheme could start any program.
    if url.starts_with("https://") || url.starts_with("http://") {
        let _ = Command::new(browser)
            .args(args)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
}
