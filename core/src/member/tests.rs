//! The machine under seeded random events, with a driver that lags as one on another thread would.

use fastrand::Rng;
use tokio::time::Instant;

use super::machine::{Action, Machine, Restart};
use crate::{Error, ErrorCode, State};

#[derive(Default)]
struct Simulation {
    work: Option<Action<(), usize>>,
    running: bool,
    /// How often each caller has been answered, or has left.
    endings: Vec<u32>,
}

impl Simulation {
    fn act(&mut self, machine: &mut Machine<(), usize>) {
        match machine.next_action() {
            Some(Action::Answer(callers, _)) => callers.into_iter().for_each(|at| self.endings[at] += 1),
            Some(Action::Announce(..)) | None => {}
            Some(action @ (Action::Open | Action::Recall)) => {
                assert!(!std::mem::replace(&mut self.running, true), "two servers at once");
                self.work = Some(action);
            }
            work => self.work = work,
        }
    }

    fn report(&mut self, machine: &mut Machine<(), usize>, succeeds: bool) {
        let failure = Error::new(ErrorCode::ConnectionFailed, "crashed");
        match self.work.take() {
            Some(Action::Recall) if succeeds => {
                self.running = false;
                machine.recalled();
            }
            Some(Action::Watch(())) if succeeds => machine.retire(),
            Some(Action::Open | Action::Recall) => {
                machine.opened(succeeds.then_some(()).ok_or(failure), Instant::now())
            }
            Some(Action::Watch(())) => machine.lost(failure, Instant::now()),
            Some(Action::Close(_)) => {
                self.running = false;
                machine.gone();
            }
            Some(_) => machine.rested(),
            None => {}
        }
    }

    fn caller(&mut self) -> usize {
        self.endings.push(0);
        self.endings.len() - 1
    }
}

#[test]
fn whoever_stays_is_answered_once_and_two_servers_never_run_together() {
    for seed in 0..3000 {
        let (mut rng, mut world) = (Rng::with_seed(seed), Simulation::default());
        let restart = [Restart::Never, Restart::OnceReady, Restart::Always][rng.usize(..3)];
        let (mut machine, mut tickets, mut excused) = (Machine::new(restart), Vec::new(), Vec::new());
        for _ in 0..100 {
            match rng.u8(..14) {
                0 => {
                    let caller = world.caller();
                    tickets.push((machine.connect(caller, rng.bool()), caller));
                }
                1 => {
                    let caller = world.caller();
                    match machine.demand(caller) {
                        Some(ticket) => tickets.push((ticket, caller)),
                        None => excused.push(caller),
                    }
                }
                2 if !tickets.is_empty() => {
                    let (ticket, caller) = tickets.swap_remove(rng.usize(..tickets.len()));
                    excused.push(caller);
                    machine.leave(ticket);
                }
                3 if machine.state() != State::Idle && rng.bool() => machine.stop(Some(world.caller())),
                4..=6 => world.report(&mut machine, rng.bool()),
                _ => world.act(&mut machine),
            }
        }
        machine.stop(None);
        while machine.has_actions() || world.work.is_some() {
            world.act(&mut machine);
            world.report(&mut machine, true);
        }
        assert!(machine.is_down() && !world.running, "seed {seed}");
        for (caller, endings) in world.endings.iter().enumerate() {
            assert!(*endings == 1 || *endings == 0 && excused.contains(&caller), "seed {seed}");
        }
    }
}
