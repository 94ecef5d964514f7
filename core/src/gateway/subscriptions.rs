//! Who watches which resource, and on which server. Two users can mean different servers by one URI.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::Client;
use crate::server::User;

/// By URI.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<String, Vec<Watch>>>);

struct Watch {
    user: Option<String>,
    client: Client,
    /// How many of the user's sessions and streams have it.
    count: usize,
}

impl Watch {
    fn is_of(&self, user: Option<&User>) -> bool {
        self.user.as_deref() == user.map(User::name)
    }
}

impl Subscriptions {
    pub(super) fn has(&self, uri: &str, user: Option<&User>, server: u64) -> bool {
        let all = self.0.lock();
        all.get(uri).into_iter().flatten().any(|watch| watch.is_of(user) && watch.client.id() == server)
    }

    /// Whether anyone watches the URI on this server.
    pub(super) fn is_taken_by(&self, uri: &str, client: &Client) -> bool {
        self.0.lock().get(uri).into_iter().flatten().any(|watch| watch.client.id() == client.id())
    }

    /// Gives the server on which the user watched it before, if they did.
    pub(super) fn add(&self, uri: &str, user: Option<&User>, client: &Client) -> Option<Client> {
        let mut all = self.0.lock();
        let watches = all.entry(uri.to_owned()).or_default();
        if let Some(watch) = watches.iter_mut().find(|watch| watch.is_of(user)) {
            watch.count += 1;
            return Some(std::mem::replace(&mut watch.client, client.unowned()));
        }
        watches.push(Watch {
            user: user.map(|user| user.name().to_owned()),
            client: client.unowned(),
            count: 1,
        });
        None
    }

    /// Gives the server, if that was the user's last watch of the URI.
    pub(super) fn remove(&self, uri: &str, user: Option<&User>) -> Option<Client> {
        let mut all = self.0.lock();
        let watches = all.get_mut(uri)?;
        watches.iter_mut().find(|watch| watch.is_of(user))?.count -= 1;
        let ended = watches.extract_if(.., |watch| watch.count == 0).next()?;
        if watches.is_empty() {
            all.remove(uri);
        }
        Some(ended.client)
    }
}
