//! A pool whose members, failed ones included, are seen as endpoints.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::Endpoint;
use crate::catalog::Definitions;
use crate::{ClientOptions, Error, ErrorCode, Pool, PoolOptions, Result};

/// Many endpoints. One that fails stays in the fleet, faulted, and harms no other.
#[derive(Debug, Default)]
pub struct Fleet {
    run: Mutex<Run>,
    /// What the tool box offers.
    pub(super) mounted: Mutex<Arc<Definitions>>,
}

/// One start of the fleet.
#[derive(Debug, Clone, Default)]
struct Run {
    pool: Option<Pool>,
    /// Each with the position of its config.
    endpoints: Vec<(usize, Endpoint)>,
    /// Counts starts and closes, so that a start learns that it was overtaken.
    turn: u64,
}

impl Run {
    async fn close(self) {
        join_all(self.endpoints.iter().map(|(_, endpoint)| endpoint.close())).await;
        if let Some(pool) = self.pool {
            pool.disconnect_all().await;
        }
    }
}

impl Fleet {
    /// Closes any earlier endpoints, then connects these servers in parallel.
    /// It fails only if the fleet is closed or started again meanwhile.
    pub async fn start(&self, servers: Vec<ClientOptions>) -> Result<()> {
        let positions: HashMap<_, _> =
            servers.iter().enumerate().map(|(at, server)| (server.name.clone(), at)).collect();
        let pool = Pool::new(PoolOptions::new(servers));
        let earlier = self.next_turn();
        let turn = earlier.turn;
        earlier.close().await;
        self.during(turn, |run| run.pool = Some(pool.clone()))?;
        pool.connect_all().await?;
        let endpoints = pool
            .members()
            .into_iter()
            .filter_map(|client| Some((*positions.get(client.name())?, Endpoint::new(client))));
        self.during(turn, |run| run.endpoints = endpoints.collect())
    }

    /// Closes every endpoint, and waits until their servers have gone.
    pub async fn close(&self) {
        self.next_turn().close().await;
    }

    /// Every endpoint with the position of its config, in order.
    pub fn endpoints(&self) -> Vec<(usize, Endpoint)> {
        self.run.lock().endpoints.clone()
    }

    pub(super) fn endpoint(&self, id: &str) -> Option<Endpoint> {
        self.run
            .lock()
            .endpoints
            .iter()
            .map(|(_, endpoint)| endpoint)
            .find(|endpoint| endpoint.id() == id)
            .cloned()
    }

    fn next_turn(&self) -> Run {
        let mut run = self.run.lock();
        run.turn += 1;
        run.clone()
    }

    fn during(&self, turn: u64, change: impl FnOnce(&mut Run)) -> Result<()> {
        let mut run = self.run.lock();
        if run.turn != turn {
            return Err(Error::new(
                ErrorCode::Cancelled,
                "the fleet was closed or started again while it was starting",
            ));
        }
        change(&mut run);
        Ok(())
    }
}
