//! The cookies of one session with one origin, by which a load balancer finds that session. They live in memory.
//! Every URL here has that origin, since no redirect or endpoint may leave it.

use std::time::{Duration, SystemTime};

use http::header::{ACCEPT, CONTENT_TYPE, COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use url::Url;

use crate::network::is_loopback;
use crate::wire::header::SESSION_ID;

/// Both are what RFC 6265 asks a client to hold for a host.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Cookies(Mutex<Jar>);

#[derive(Default)]
struct Jar {
    /// Oldest first.
    cookies: Vec<Cookie>,
    /// A session that the server has lost. Its last requests must not disturb the next one's cookies.
    lost: Option<HeaderValue>,
}

struct Cookie {
    name: String,
    value: String,
    path: String,
    expires: Option<SystemTime>,
}

impl Cookies {
    /// Adds the cookies for `url` to a request's headers. A cookie that is already among them stays as it is.
    pub(super) fn add_to(&self, headers: &mut HeaderMap, url: &Url) {
        let jar = self.0.lock();
        if jar.cookies.is_empty() || jar.has_lost(headers) {
            return;
        }
        let given = headers
            .get_all(COOKIE)
            .into_iter()
            .flat_map(|value| value.as_bytes().split(|byte| *byte == b';'));
        let mut pairs: Vec<_> =
            given.map(|pair| pair.trim_ascii().to_vec()).filter(|pair| !pair.is_empty()).collect();
        let is_given = |name: &str| {
            pairs.iter().any(|pair| pair.split(|byte| *byte == b'=').next() == Some(name.as_bytes()))
        };
        let now = SystemTime::now();
        let applies =
            |cookie: &&Cookie| cookie.is_live(now) && cookie.covers(url.path()) && !is_given(&cookie.name);
        let mut ours: Vec<_> = jar.cookies.iter().filter(applies).collect();
        ours.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        pairs.extend(ours.iter().map(|cookie| format!("{}={}", cookie.name, cookie.value).into_bytes()));
        if !ours.is_empty()
            && let Ok(mut value) = HeaderValue::from_bytes(&pairs.join(&b"; "[..]))
        {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }

    /// Keeps what a response sets. `request` holds the headers that it answers.
    pub(super) fn keep(&self, request: &HeaderMap, response: &HeaderMap, url: &Url) {
        let mut jar = self.0.lock();
        if jar.has_lost(request) {
            return;
        }
        if jar.has_lost(response) {
            // The server has given the new session the old one's id.
            jar.lost = None;
        }
        for header in response.get_all(SET_COOKIE) {
            let now = SystemTime::now();
            let Some(cookie) = Cookie::read(header, url, now) else { continue };
            jar.cookies
                .retain(|old| old.is_live(now) && (&old.name, &old.path) != (&cookie.name, &cookie.path));
            if cookie.is_live(now) {
                let excess = (jar.cookies.len() + 1).saturating_sub(MAX_COOKIES);
                jar.cookies.drain(..excess);
                jar.cookies.push(cookie);
            }
        }
    }

    /// Forgets the cookies of the session that these headers name.
    pub(super) fn forget(&self, session: &HeaderMap) {
        *self.0.lock() = Jar { cookies: Vec::new(), lost: session.get(SESSION_ID).cloned() };
    }
}

/// Whether a request has headers of its caller's own. They may stand for a user, and a cookie that is set
/// for one user must not go out with another's calls.
pub(super) fn is_personal(headers: &HeaderMap) -> bool {
    let is_ours = |name: &http::HeaderName| {
        name == ACCEPT
            || name == CONTENT_TYPE
            || name.as_str().starts_with("mcp-")
            || name.as_str() == "last-event-id"
    };
    !headers.keys().all(is_ours)
}

impl Jar {
    fn has_lost(&self, headers: &HeaderMap) -> bool {
        self.lost.is_some() && self.lost.as_ref() == headers.get(SESSION_ID)
    }
}

impl Cookie {
    fn read(header: &HeaderValue, url: &Url, now: SystemTime) -> Option<Self> {
        let text = str::from_utf8(header.as_bytes()).ok().filter(|text| text.len() <= MAX_COOKIE_BYTES)?;
        let set = cookie::Cookie::parse(text).ok()?;
        let host = format!(".{}", url.host_str()?);
        let is_foreign =
            set.domain().is_some_and(|domain| !host.ends_with(&format!(".{}", domain.to_lowercase())));
        let is_exposed = set.secure() == Some(true) && url.scheme() != "https" && !is_loopback(url);
        if is_foreign || is_exposed {
            return None;
        }
        let after = |start: SystemTime, seconds: i64| {
            start.checked_add(Duration::from_secs(seconds.max(0).unsigned_abs()))
        };
        let expires = match set.max_age() {
            Some(age) => after(now, age.whole_seconds()),
            None => {
                set.expires_datetime().and_then(|date| after(SystemTime::UNIX_EPOCH, date.unix_timestamp()))
            }
        };
        let folder =
            url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
        let path = set.path().filter(|path| path.starts_with('/')).or(folder).unwrap_or("/");
        Some(Self {
            name: set.name().to_owned(),
            value: set.value().to_owned(),
            path: path.to_owned(),
            expires,
        })
    }

    fn is_live(&self, now: SystemTime) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }

    fn covers(&self, path: &str) -> bool {
        let rest = path.strip_prefix(self.path.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "http://mcp.example.test/team/mcp";

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in pairs {
            headers.append(*name, value.parse().unwrap());
        }
        headers
    }

    impl Cookies {
        fn set(&self, request: &[(&'static str, &str)], cookies: &[&str]) {
            let response: Vec<_> = cookies.iter().map(|cookie| ("set-cookie", *cookie)).collect();
            self.keep(&headers(request), &headers(&response), &URL.parse().unwrap());
        }

        fn sent(&self, request: &[(&'static str, &str)]) -> String {
            let mut request = headers(request);
            self.add_to(&mut request, &URL.parse().unwrap());
            request.get(COOKIE).map_or("", |value| value.to_str().unwrap()).to_owned()
        }
    }

    #[test]
    fn a_cookie_is_sent_only_where_and_while_it_applies() {
        for (cookie, sent) in [
            ("LB=node1", "LB=node1"),
            ("LB=\"a%20b==\"; HttpOnly; SameSite=None", "LB=\"a%20b==\""),
            ("a=1; path=/; Domain=.Example.test", "a=1"),
            ("a=1; Path=/team/mcp", "a=1"),
            ("a=1; Expires=Fri, 01-Jan-2100 00:00:00 GMT", "a=1"),
            ("a=1; Max-Age=99999999999999999999; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "a=1"),
            ("a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT", ""),
            ("a=1; Max-Age=-1", ""),
            ("a=1; Path=/te", ""),
            ("a=1; Path=/other", ""),
            ("a=1; Domain=ample.test", ""),
            ("a=1; Secure", ""),
            ("no pair", ""),
        ] {
            let cookies = Cookies::default();
            cookies.set(&[], &[cookie]);
            assert_eq!(cookies.sent(&[]), sent, "{cookie}");
        }
    }

    #[test]
    fn a_server_replaces_and_removes_its_own_cookies_but_not_the_configured_ones() {
        let cookies = Cookies::default();
        cookies.set(&[], &["wide=0; Path=/", "a=1", "b=1", "c=1"]);
        cookies.set(&[], &["a=2", "b=; Max-Age=0"]);
        assert_eq!(cookies.sent(&[]), "c=1; a=2; wide=0");
        assert_eq!(cookies.sent(&[("cookie", "c=mine; key=k;")]), "c=mine; key=k; a=2; wide=0");
    }

    #[test]
    fn the_oldest_cookies_make_room_and_an_oversized_one_is_ignored() {
        let cookies = Cookies::default();
        (0..60).for_each(|number| cookies.set(&[], &[&format!("c{number}=1")]));
        cookies.set(&[], &[&format!("big={}", "x".repeat(MAX_COOKIE_BYTES))]);
        assert_eq!(
            cookies.sent(&[]),
            (10..60).map(|number| format!("c{number}=1")).collect::<Vec<_>>().join("; ")
        );
    }

    #[test]
    fn a_lost_session_neither_gets_nor_sets_the_cookies_of_the_next() {
        let (cookies, old) = (Cookies::default(), [("mcp-session-id", "old")]);
        cookies.set(&old, &["LB=node1"]);
        cookies.forget(&headers(&old));
        assert_eq!(cookies.sent(&[]), "");
        cookies.set(&[], &["LB=node2"]);
        cookies.set(&old, &["LB=node3"]);
        assert_eq!([cookies.sent(&old), cookies.sent(&[("mcp-session-id", "new")])], ["", "LB=node2"]);

        cookies.keep(&HeaderMap::new(), &headers(&old), &URL.parse().unwrap());
        assert_eq!(cookies.sent(&old), "LB=node2");
    }
}
