//! The rules of handles and queues, which hold whatever the operation.

use super::*;
use crate::route::Route;

/// It never answers, so a connect stays in flight.
const MUTE: &str = r#"{"name":"mute","config":{"command":"sleep","args":["60"]}}"#;
const SOON: Option<Duration> = Some(Duration::from_secs(20));

fn next(queue: Handle, kind: EventKind) -> Event {
    std::iter::repeat_with(|| queue_take(queue, 1, SOON).unwrap().pop().unwrap())
        .find(|event| event.kind == kind)
        .unwrap()
}

fn route(queue: Handle) -> Route {
    Route { queue: handles::get_as(queue).unwrap(), source: 7, call: 0 }
}

#[test]
fn a_closed_handle_a_wrong_kind_and_an_unknown_operation_are_misuse() {
    let (client, queue) = (create("client", MUTE).unwrap(), queue_new(None));
    assert!(call(client, "fly", "").unwrap_err().message().contains("\"fly\""));
    assert!(submit(client, client, "connect", "").unwrap_err().message().contains("is a client"));
    close(client);
    assert_eq!(submit(queue, client, "connect", "").unwrap_err().code(), ErrorCode::Misuse);
    assert!(queue_take(queue, 9, Some(Duration::ZERO)).unwrap().is_empty());
}

#[test]
fn a_call_that_is_cancelled_twice_completes_once() {
    let (client, queue) = (create("client", MUTE).unwrap(), queue_new(None));
    let id = submit(queue, client, "connect", "").unwrap();
    cancel(queue, id).unwrap();
    cancel(queue, id).unwrap();
    call(client, "disconnect", "").unwrap();
    let mut events = queue_take(queue, 99, SOON).unwrap();
    events.retain(|event| event.kind == EventKind::Completion);
    assert_eq!(
        events.iter().map(|event| (event.call, event.source, event.status)).collect::<Vec<_>>(),
        [(id, client, Status::Cancelled)]
    );
}

#[test]
fn a_call_that_panics_completes_as_internal() {
    let queue = queue_new(None);
    let task = Task::new(handles::get_as(queue).unwrap(), 0);
    task.run(Box::pin(async {
        tokio::time::sleep(Duration::from_millis(1)).await;
        panic!("on purpose")
    }))
    .unwrap();
    let event = next(queue, EventKind::Completion);
    assert_eq!(event.status, Status::Internal);
    assert!(event.json.as_str().contains("on purpose"));
}

#[test]
fn a_withdrawn_request_is_announced_and_its_late_answer_ignored() {
    let queue = queue_new(None);
    let asked = route(queue).ask(&Json::of("approval"), "s", &Json::null(), None);
    let request = next(queue, EventKind::Request).request;
    drop(asked);
    assert_eq!(next(queue, EventKind::Withdrawn).request, request);
    assert_eq!(call(request, "respond", r#"{"result":true}"#), Ok(Json::null()));
}

#[test]
fn a_request_withdrawn_before_the_host_saw_it_leaves_no_event() {
    let queue = queue_new(None);
    drop(route(queue).ask(&Json::of("approval"), "s", &Json::null(), None));
    assert!(queue_take(queue, 9, Some(Duration::ZERO)).unwrap().is_empty());
}

#[test]
fn closing_a_queue_declines_its_requests_and_cancels_its_calls() {
    let (client, queue) = (create("client", MUTE).unwrap(), queue_new(None));
    let asked = route(queue).ask(&Json::of("approval"), "s", &Json::null(), None);
    next(queue, EventKind::Request);
    submit(queue, client, "connect", "").unwrap();
    close(queue);
    assert_eq!(engine::runtime().unwrap().block_on(asked).unwrap_err().code(), ErrorCode::Cancelled);
    assert_eq!(call(client, "getState", "").unwrap().get("state"), Some(Json::of("closed")));
}

#[test]
fn events_go_to_the_queue_option_and_else_to_the_live_queue_that_last_used_the_object() {
    let [first, second] = [queue_new(None), queue_new(None)];
    let fixed = create("client", format!(r#"{{"name":"x","queue":{first}}}"#)).unwrap();
    submit(second, fixed, "connect", "").unwrap();
    assert_eq!(next(first, EventKind::Notification).source, fixed);

    let (free, third, fourth) =
        (create("client", r#"{"name":"y"}"#).unwrap(), queue_new(None), queue_new(None));
    for queue in [third, fourth] {
        submit(queue, free, "isConnected", "").unwrap();
    }
    close(fourth);
    call(free, "connect", "").unwrap_err();
    assert_eq!(next(third, EventKind::Notification).source, free);
}

#[test]
fn only_a_thread_with_a_large_stack_lingers() {
    let worker = engine::worker().unwrap();
    let lingers = |stack| {
        let thread = std::thread::Builder::new().stack_size(stack).spawn(|| worker.linger(|| Some(())));
        thread.unwrap().join().unwrap().is_some()
    };
    assert_eq!((lingers(128 << 10), lingers(8 << 20)), (false, true));
}

#[test]
fn a_thread_that_was_held_up_while_it_lingered_pauses_and_then_lingers_again() {
    let worker = engine::worker().unwrap();
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(|| {
        let started = std::time::Instant::now();
        let held_up = || {
            std::thread::sleep(Duration::from_millis(3));
            Some(())
        };
        assert!(worker.linger(held_up).is_some());
        while worker.linger(|| Some(())).is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        started.elapsed()
    });
    assert!(thread.unwrap().join().unwrap() >= linger::PAUSE);
}

#[test]
fn a_call_that_wakes_itself_lets_other_tasks_run_between_its_steps() {
    let (queue, mut steps, mut other) = (queue_new(None), 0, None);
    let task = Task::new(handles::get_as(queue).unwrap(), 0);
    let restless = std::future::poll_fn(move |context| {
        steps += 1;
        // The first step is on this thread, and the second on the runtime's.
        if steps > 1 && other.get_or_insert_with(|| tokio::spawn(async {})).is_finished() {
            return std::task::Poll::Ready(Ok(Json::of(&steps)));
        }
        context.waker().wake_by_ref();
        std::task::Poll::Pending
    });
    task.run(Box::pin(restless)).unwrap();
    assert!(next(queue, EventKind::Completion).json.decode::<u32>().unwrap() < 10);
}
