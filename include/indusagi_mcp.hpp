/* indusagi-mcp for C++17: a header-only wrapper over indusagi_mcp.h.
 *
 * Ownership  Queue, Client, Pool, Server and Request are move-only, and release their handle when destroyed.
 * Errors     A failure throws imcp::Error. That includes using an object that was moved from, or whose queue is gone.
 * Threads    A queue and the objects made on it are used by one thread at a time; make a queue per thread.
 *            Lambdas run on that thread, inside Queue::pump or a blocking call, which pumps while it waits.
 *            They may make blocking calls of their own.
 */

#ifndef INDUSAGI_MCP_HPP
#define INDUSAGI_MCP_HPP

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "indusagi_mcp.h"
#include "indusagi_mcp/json.hpp"

namespace imcp {

/// How a call ended.
struct Outcome {
    /// IMCP_OK, or the kind of failure.
    imcp_status status;
    /// The result, or the error.
    Json json;

    /// The result. Throws if the call failed.
    const Json &value() const & { return status == IMCP_OK ? json : throw Error(status, json); }
    /// Moves the result out. Throws if the call failed.
    Json value() && { return status == IMCP_OK ? std::move(json) : throw Error(status, std::move(json)); }
};

class Request;

/// Answers a request. An exception becomes an error for the peer.
using Handler = std::function<Json(Request &)>;
/// Handlers by the type of request, such as "elicitation", "sampling" or "approval".
using Handlers = std::map<std::string, Handler>;
/// Takes a notification, `{type, serverName, params}`.
using Listener = std::function<void(const Json &)>;
/// Takes the end of a submitted call.
using Completion = std::function<void(Outcome)>;

namespace detail {

inline Outcome adopt(imcp_status status, char *text) {
    const std::unique_ptr<char, void (*)(char *)> owned(text, imcp_string_free);
    return {status, text ? Json(text) : Json()};
}

/// Runs a C function whose last parameter takes a reply or an error.
template <class Function, class... Arguments> Json checked(Function function, Arguments... arguments) {
    char *text = nullptr;
    const imcp_status status = function(arguments..., &text);
    return adopt(status, text).value();
}

inline void require(bool usable) {
    if (!usable) {
        throw Error(IMCP_MISUSE,
                    R"({"name":"MCPError","message":"the object or its queue is closed","code":"MISUSE"})");
    }
}

struct Callbacks {
    Handlers handlers;
    Listener listener;
};

/// What a queue shares with its objects, which refer to it weakly: lambdas kept here may own them.
struct Loop : std::enable_shared_from_this<Loop> {
    imcp_handle queue = 0;
    std::map<uint64_t, Completion> calls;
    /// The objects that are open. A request leaves when it is withdrawn.
    std::map<imcp_handle, std::shared_ptr<Callbacks>> objects;

    Loop() { checked(imcp_queue_new, &queue); }
    Loop(const Loop &) = delete;
    Loop &operator=(const Loop &) = delete;
    ~Loop() { imcp_close(queue); }

    uint64_t submit(imcp_handle target, const char *operation, const Json &params, Completion done) {
        uint64_t call = 0;
        checked(imcp_submit, queue, target, operation, params.text().c_str(), &call);
        calls.emplace(call, std::move(done));
        return call;
    }

    Json call(imcp_handle target, const char *operation, const Json &params) {
        std::optional<Outcome> outcome;
        const uint64_t call = submit(target, operation, params, [&](Outcome ended) { outcome = std::move(ended); });
        try {
            while (!outcome) pump(-1);
        } catch (...) {
            calls.erase(call);
            imcp_cancel(queue, call);
            throw;
        }
        return std::move(*outcome).value();
    }

    bool pump(int32_t timeout_ms) {
        imcp_event event;
        const imcp_status status = imcp_queue_next(queue, timeout_ms, &event);
        if (status == IMCP_TIMEOUT) return false;
        require(status == IMCP_OK);
        Outcome outcome = adopt(event.status, event.json);
        const auto found = objects.find(event.source);
        const auto source = found == objects.end() ? nullptr : found->second;
        if (event.kind == IMCP_EVENT_COMPLETION) {
            const auto call = calls.extract(event.call);
            if (call && call.mapped()) call.mapped()(std::move(outcome));
        } else if (event.kind == IMCP_EVENT_NOTIFICATION) {
            // A copy, since a lambda may replace itself.
            if (const Listener listener = source ? source->listener : nullptr) listener(outcome.json);
        } else if (event.kind == IMCP_EVENT_REQUEST) {
            answer(event.request, std::move(outcome.json), source.get());
        } else if (event.kind == IMCP_EVENT_WITHDRAWN) {
            objects.erase(event.request);
        }
        return true;
    }

    void answer(imcp_handle handle, Json question, const Callbacks *source);
};

/// A hosted tool's, prompt's or resource's place among the handlers, from its definition or a request for it.
inline std::string key(const std::string &type, const Json &described) {
    const auto name = type == "readResource" ? described["uriTemplate"].is_null() ? "uri" : "uriTemplate" : "name";
    return type + ' ' + described[name].as_string().value_or("");
}

} // namespace detail

/// Carries completions, notifications and requests to their lambdas. Destroying it cancels its calls.
class Queue {
public:
    /// Makes an empty queue. Give it to each Client, Pool or Server that this thread uses.
    Queue() : loop_(std::make_shared<detail::Loop>()) {}
    /// Takes over another queue, whose objects keep working.
    Queue(Queue &&) noexcept = default;
    /// Takes over another queue, and cancels the calls of this one.
    Queue &operator=(Queue &&) noexcept = default;

    /// Waits for one event and runs its lambda. An exception from a Listener or a Completion comes out here.
    void pump() { loop()->pump(-1); }
    /// The same, but false if no event came in time.
    bool pump(std::chrono::milliseconds timeout) {
        return loop()->pump(static_cast<int32_t>(std::clamp<int64_t>(timeout.count(), 0, INT32_MAX)));
    }
    /// Pumps until every submitted call has ended.
    void run() {
        for (const auto running = loop(); !running->calls.empty();) running->pump(-1);
    }
    /// Cancels a submitted call, whose Completion then gets IMCP_CANCELLED unless it had already ended.
    void cancel(uint64_t call) { imcp_cancel(loop()->queue, call); }
    /// A descriptor that is readable while events wait; on Windows, a SOCKET. Do not read it or close it.
    int fd() const {
        int descriptor = -1;
        const imcp_status status = imcp_queue_fd(loop()->queue, &descriptor);
        if (status != IMCP_OK) throw Error(status, R"({"message":"cannot make the queue's descriptor"})");
        return descriptor;
    }

private:
    friend class Object;

    std::shared_ptr<detail::Loop> loop() const {
        detail::require(loop_ != nullptr);
        return loop_;
    }

    std::shared_ptr<detail::Loop> loop_;
};

/// An owned handle, which takes any operation by name.
class Object {
public:
    /// Takes over another object's handle, and leaves that object unusable.
    Object(Object &&other) noexcept : loop_(std::move(other.loop_)), handle_(std::exchange(other.handle_, 0)) {}
    /// Releases this handle, and takes over another object's.
    Object &operator=(Object &&other) noexcept {
        Object taken(std::move(other));
        std::swap(loop_, taken.loop_);
        std::swap(handle_, taken.handle_);
        return *this;
    }
    /// Releases the handle without blocking.
    ~Object() {
        // The entry leaves the map before it is destroyed, since its lambdas may own other objects.
        if (const auto loop = loop_.lock()) loop->objects.extract(handle_);
        imcp_close(handle_);
    }

    /// The handle, for the C functions. This object still owns it.
    imcp_handle get() const noexcept { return handle_; }
    /// Runs an operation, and pumps the queue until it ends.
    Json call(const char *operation, const Json &params = {}) { return loop()->call(handle_, operation, params); }
    /// Starts an operation, and returns the id that Queue::cancel takes.
    uint64_t submit(const char *operation, const Json &params, Completion done) {
        return loop()->submit(handle_, operation, params, std::move(done));
    }

protected:
    using Create = imcp_status (*)(const char *, imcp_handle *, char **);

    Object(const std::shared_ptr<detail::Loop> &loop, imcp_handle handle, std::shared_ptr<detail::Callbacks> callbacks)
        : loop_(loop), handle_(handle) {
        loop->objects.emplace(handle, std::move(callbacks));
    }
    Object(Queue &queue, Create create, const Json &options, const Handlers &handlers)
        : Object(queue.loop(), open(queue.loop()->queue, create, options, handlers),
                 std::make_shared<detail::Callbacks>(detail::Callbacks{handlers, nullptr})) {}

    std::shared_ptr<detail::Loop> loop() const {
        auto loop = loop_.lock();
        detail::require(loop != nullptr);
        return loop;
    }
    std::shared_ptr<detail::Callbacks> callbacks() const { return loop()->objects.at(handle_); }

private:
    static imcp_handle open(imcp_handle queue, Create create, const Json &options, const Handlers &handlers) {
        auto types = options["handles"].elements();
        for (const auto &handler : handlers) types.push_back(Json::string(handler.first));
        const Json given = options.is_null() ? Json("{}") : options;
        const Json complete = given.with("queue", std::to_string(queue)).with("handles", Json::array(types));
        imcp_handle handle = 0;
        detail::checked(create, complete.text().c_str(), &handle);
        return handle;
    }

    std::weak_ptr<detail::Loop> loop_;
    imcp_handle handle_;
};

/// A question for this program. A handler that moves it elsewhere answers later, and its own return value is
/// ignored. Destroying it unanswered declines. A hosted tool's also takes "progress", "log", "elicit" and "sample".
class Request : public Object {
public:
    /// The whole question, as `{type, serverName, params}`.
    const Json &json() const noexcept { return json_; }
    /// What is being asked. Its shape depends on the type of request.
    Json params() const { return json_["params"]; }
    /// The arguments of a tool or a prompt.
    Json arguments() const { return params()["arguments"]; }
    /// Whether the queue has brought word that the answer is no longer wanted.
    bool withdrawn() const { return loop()->objects.count(get()) == 0; }

    /// Answers with a result. Call it on a request that a handler kept to answer later.
    void respond(const Json &result) { send(Json::object({{"result", result}})); }
    /// Answers with an error that has this message.
    void fail(std::string_view message) {
        send(Json::dict({{"error", Json::dict({{"message", message}})}}));
    }

private:
    friend struct detail::Loop;

    Request(const std::shared_ptr<detail::Loop> &loop, imcp_handle handle, Json json)
        : Object(loop, handle, nullptr), json_(std::move(json)) {}

    void send(const Json &answer) {
        detail::require(get() != 0);
        detail::checked(imcp_call, get(), "respond", answer.text().c_str());
    }

    Json json_;
};

inline void detail::Loop::answer(imcp_handle handle, Json question, const Callbacks *source) {
    Request request(shared_from_this(), handle, std::move(question));
    if (!source) return;
    const std::string type = request.json()["type"].as_string().value_or("");
    auto found = source->handlers.find(type);
    if (found == source->handlers.end()) found = source->handlers.find(key(type, request.params()));
    if (found == source->handlers.end()) return;
    try {
        const Json result = Handler(found->second)(request);
        try {
            if (request.get() != 0) request.respond(result);
        } catch (const Error &error) {
            if (error.code() != IMCP_INVALID_PARAMETERS) throw;
            request.fail("the handler's result is not JSON; Json::string makes JSON of plain text");
        }
    } catch (const std::exception &error) {
        if (request.get() == 0) throw;
        request.fail(error.what());
    }
}

/// A client of one server.
class Client : public Object {
public:
    /// Takes options such as `{"name":"fs","config":{"command":"..."}}`. Nothing starts until it connects.
    Client(Queue &queue, const Json &options, const Handlers &handlers = {})
        : Object(queue, imcp_client_new, options, handlers) {}

    /// Sets the lambda that gets every notification, in place of any earlier one.
    void on_event(Listener listener) { callbacks()->listener = std::move(listener); }
    /// Starts or reaches the server, and blocks until it is ready.
    void connect() { call("connect"); }
    /// Stops the server or ends the session, and blocks until that is done.
    void disconnect() { call("disconnect"); }
    /// Gives an array of the tools that the options let through.
    Json list_tools() { return call("listTools"); }
    /// Calls a tool, and blocks. A failure that the tool reports does not throw: the result has `"isError":true`.
    Json call_tool(std::string_view name, const Json &arguments = {}) {
        return call("callTool", Json::dict({{"name", name}, {"arguments", arguments}}));
    }

private:
    friend class Pool;
    using Object::Object;
};

/// Clients of several servers, of which any may fail without harm to the rest.
class Pool : public Object {
public:
    /// `options` is `{"servers":[...]}`. Nothing starts until it connects.
    Pool(Queue &queue, const Json &options, const Handlers &handlers = {})
        : Object(queue, imcp_pool_new, options, handlers) {}

    /// Sets the lambda that gets every server's notifications, in place of any earlier one.
    void on_event(Listener listener) { callbacks()->listener = std::move(listener); }
    /// Connects all servers in parallel. One that fails is left out; the operation "getFailures" says why.
    void connect_all() { call("connectAll"); }
    /// Stops every server, and blocks until all have gone.
    void disconnect_all() { call("disconnectAll"); }
    /// Every server's tools, under the names that `call_tool` takes.
    /// `format` is "mcp", "openai", "openai-responses", "anthropic" or "gemini".
    Json get_tools(std::string_view format = "mcp") {
        return call("getTools", Json::dict({{"format", format}}));
    }
    /// Makes a model's call, by a name from `get_tools`. A failure that the tool reports does not throw.
    Json call_tool(std::string_view name, const Json &arguments = {}) {
        return call("callTool", Json::dict({{"name", name}, {"arguments", arguments}}));
    }
    /// One server's client, which shares the pool's handlers and listener.
    std::optional<Client> get_client(std::string_view name) {
        const auto handle = call("getClient", Json::dict({{"name", name}}))["handle"].as_number();
        if (!handle) return std::nullopt;
        return Client(loop(), static_cast<imcp_handle>(*handle), callbacks());
    }
};

/// A server whose tools, resources and prompts are lambdas.
class Server : public Object {
public:
    /// Takes options such as `{"name":"notes"}`. It takes no requests until it is started.
    Server(Queue &queue, const Json &options, const Handlers &handlers = {})
        : Object(queue, imcp_server_new, options, handlers) {}

    /// Adds `{name, description?, inputSchema?}`, or replaces the tool of that name. `handler` gives its result.
    void add_tool(const Json &tool, Handler handler) { add("addTool", "callTool", tool, std::move(handler)); }
    /// Adds `{name, description?, arguments?}`. `handler` gives the prompt's messages.
    void add_prompt(const Json &prompt, Handler handler) { add("addPrompt", "getPrompt", prompt, std::move(handler)); }
    /// Adds `{uri or uriTemplate, name?, mimeType?}`. `handler` gives its contents.
    void add_resource(const Json &resource, Handler handler) {
        add("addResource", "readResource", resource, std::move(handler));
    }
    /// Serves on descriptors 0 and 1, and pumps the queue until the input ends or the server stops.
    void start_stdio() { call("startStdio"); }
    /// Listens, and returns the URL. Requests are answered while the queue is pumped.
    std::string start_http(const Json &options = {}) {
        return call("startHttp", options)["url"].as_string().value_or("");
    }
    /// Refuses new calls, gives running ones `limits.stopTimeout` to finish, and closes every transport.
    void stop() { call("stop"); }

private:
    // It does not pump, so no request for the new entry can find its handler missing.
    void add(const char *operation, const char *type, const Json &definition, Handler handler) {
        const auto own = callbacks();
        detail::checked(imcp_call, get(), operation, definition.text().c_str());
        own->handlers[detail::key(type, definition)] = std::move(handler);
    }
};

/// Runs a pure function, such as "inspectMCPConfig" or "renderToolResults".
inline Json call(const char *operation, const Json &params = {}) {
    return detail::checked(imcp_call, imcp_handle{0}, operation, params.text().c_str());
}

/// The servers of a config file, or of the usual files under a directory.
inline Json load_config(const std::string &path = ".") { return detail::checked(imcp_load_config, path.c_str()); }

} // namespace imcp

#endif // INDUSAGI_MCP_HPP
