//! Keeps the catalogue of a server that starts on demand up to date while it runs, so that it can be
//! listed while it does not.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{FusedFuture, join_all};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::saved::Saver;
use crate::catalog::List;
use crate::session::{Call, Lists, Session, Setup, change_of};
use crate::tasks::Tasks;
use crate::{Json, Listing};

/// How long the call that started a server waits for its lists, which tell whether the tool is still there.
const HEAD_START: Duration = Duration::from_secs(1);
/// Changes that come close together are listed once.
const SETTLE: Duration = Duration::from_millis(200);

/// Returns once the tools are listed and saved. If the server was not started `for_listing`, it may return sooner.
pub(super) async fn start(session: &Arc<Session>, setup: &Arc<Setup>, tasks: &Tasks, for_listing: bool) {
    *setup.handshake.lock() = Some(session.connection.terms().handshake.clone());
    let before = List::ALL.map(|list| setup.known(list).listing);
    setup.tools_before.lock().clone_from(&before[List::Tools as usize]);
    setup.is_borrowed.store(false, Ordering::Relaxed);
    let (session, setup, stop) = (session.clone(), setup.clone(), tasks.stop.clone());
    let (listed, is_listed) = oneshot::channel::<()>();
    let at_work = setup.activity.at_work();
    tasks.spawn_to_end(async move {
        let mut saver = Saver::default();
        let keeping = async {
            let mut all = pin!(list_all(&session, &setup, &before).fuse());
            let tools_and_a_moment = async {
                let _ = Lists(&session).survey(List::Tools, &Call::timed(&setup, None, None)).await;
                sleep(HEAD_START).await;
            };
            // A server that hangs on its prompts or resources must not hold up its tools.
            tokio::select! {
                () = &mut all => {}
                () = tools_and_a_moment => {}
            }
            let listed = Some(listed).filter(|_| for_listing);
            saver.save(&setup).await;
            drop(listed);
            if !all.is_terminated() {
                all.await;
                saver.save(&setup).await;
            }
            drop(at_work);
            loop {
                session.lists_outdated().await;
                let _at_work = setup.activity.at_work();
                sleep(SETTLE).await;
                list_all(&session, &setup, &Default::default()).await;
                saver.save(&setup).await;
            }
        };
        stop.run_until_cancelled(keeping).await;
        // A caller may have listed since, or the token may have been refreshed.
        saver.save(&setup).await;
    });
    let _ = timeout(if for_listing { Duration::MAX } else { HEAD_START }, is_listed).await;
}

/// Tells the host of each list that is not what it was `before`.
async fn list_all(session: &Arc<Session>, setup: &Setup, before: &[Option<Arc<Listing>>; 4]) {
    let call = &Call::timed(setup, None, None);
    join_all(List::ALL.into_iter().zip(before).map(|(list, before)| async move {
        if let (Ok(now), Some(before)) = (Lists(session).survey(list, call).await, before)
            && !now.iter().eq(before.iter())
        {
            // A host that takes no events sees the change at its next listing.
            let _ = setup.host.notify(change_of(list), Json::empty_object());
        }
    }))
    .await;
}
